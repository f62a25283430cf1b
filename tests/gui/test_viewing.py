import multiprocessing
import shutil

import pytest

from fishannot import Project
from tests.helpers import number_on, write_images, write_numbered


def on_screen(user):
    return number_on(user.window.player.shown.still.pixels)


def test_stepping_scrubbing_and_playing_show_the_exact_frame(user, numbered):
    user.drop(numbered)
    player, timeline, seen = user.window.player, user.window.timeline, []
    player.frame_shown.connect(lambda: seen.append((player.shown.position * 6, on_screen(user))))
    for key, picture in (("End", 114), ("Left", 108), ("Shift+Left", 107), ("Left", 102), ("Home", 0), ("F", 6)):
        user.press(key)
        user.wait(lambda picture=picture: on_screen(user) == picture)
    middle = user.on_widget(timeline)
    user.drag(middle, user.on_widget(timeline, timeline.rect().topRight()))
    user.wait(lambda: on_screen(user) == 114)
    user.press("Space")
    user.wait(lambda: 8 < on_screen(user) < 100)
    user.click("play")
    user.wait(lambda: player.shown.position % 1 == 0)
    assert not player.playing and any(picture % 6 for _, picture in seen)
    assert all(position == pytest.approx(picture) for position, picture in seen)


def test_zoom_holds_the_point_under_the_pointer_and_drag_pans(user, numbered):
    user.drop(numbered)
    place, corner = user.on_video(100, 50), user.on_video(0, 0)
    user.wheel(user.window.canvas, place, 5)
    assert (user.on_video(100, 50) - place).manhattanLength() <= 2 and user.window.canvas.surface.zoom > 2
    target = user.on_video(90, 45)
    user.drag(place, target)
    assert (user.on_video(100, 50) - target).manhattanLength() <= 2
    user.press("R")
    assert user.on_video(0, 0) == corner


def test_a_folder_opens_past_its_bad_file_and_lists_the_rest(user, numbered, tmp_path):
    write_images(tmp_path / "card" / "stills", ["1.png", "2.png"])
    (tmp_path / "card" / "a.mp4").touch()
    shutil.copy(numbered, tmp_path / "card" / "b.mp4")
    user.drop(tmp_path / "card")
    user.told("a.mp4: is empty")
    videos = user.window.videos.list
    assert user.clip.video.name == "b" and videos.count() == 2
    user.click(user.on_widget(videos.viewport(), videos.visualItemRect(videos.item(1)).center()))
    user.wait(lambda: user.clip.video.name == "stills")
    user.press("Right")
    user.wait(lambda: user.window.player.frame == 1 and on_screen(user) == 1)


def test_a_failed_open_keeps_what_was_open(user, numbered, tmp_path):
    user.drop(numbered)
    user.drop(tmp_path / "<b>gone.mp4")
    user.told("<b>gone.mp4: does not exist")
    assert user.clip.video.path == numbered


def test_cancel_stops_the_job_and_its_process(user, reef):
    user.drop(reef[0])
    user.click("annotate")
    user.wait(multiprocessing.active_children)
    user.click("cancel")
    user.told("cancelled")
    user.wait(lambda: not multiprocessing.active_children())
    assert not user.window.job.isVisible() and user.window.commands["annotate"].isEnabled()


def test_annotating_all_videos_passes_a_bad_one_and_a_project_gathers_the_work(user, reef, tmp_path):
    first, bad = write_numbered(tmp_path / "first.mp4", 10), write_numbered(tmp_path / "bad.mp4", 11)
    user.drop(first, bad, reef[0])
    bad.write_text("?")
    user.press("Ctrl+Shift+R")
    user.told("bad.mp4: is not a video")
    user.answer("survey 2026.06")
    user.window.commands["project"].trigger()
    user.told("now kept in")
    user.quit()
    with Project(tmp_path / "survey 2026.06.fishannot") as project:
        assert project.video_paths() == [first, reef[0]]
    user.start()
    user.drop(reef[0])
    assert len(user.window.session.shown) == 3
