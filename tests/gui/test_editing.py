import pytest
from PySide6.QtCore import QPoint

from fishannot import edits
from tests.helpers import lines_of, write_numbered


def test_swap_in_the_timeline_is_previewed_and_esc_calls_it_off(editor):
    before = lines_of(editor.clip)
    editor.hold(editor.on_bar(0, 3), editor.on_bar(1, 3))
    assert editor.window.session.preview == edits.Link(0, 1, 3)
    editor.press("Esc")
    editor.let_go()
    assert lines_of(editor.clip) == before and editor.window.session.preview is None
    editor.drag(editor.on_bar(0, 3), editor.on_bar(1, 3))
    assert [lines_of(editor.clip)[0][frame] for frame in (2, 3, 15)] == [10, 50, 50]


def joined(editor):
    return list(lines_of(editor.clip)[0]) == [*range(6), *range(9, 16)] and 2 not in lines_of(editor.clip)


def test_join_in_the_timeline(editor):
    editor.drag(editor.on_bar(0, 5.4), editor.on_bar(2, 8.6))
    assert joined(editor)
    assert editor.window.timeline.places.counts[4:10].tolist() == [2, 2, 1, 1, 1, 2]


def test_join_by_dragging_the_end_of_a_track_onto_a_fish(editor):
    editor.go_to(10)
    editor.drag(editor.on_fish(0, 5), editor.on_fish(2))
    assert joined(editor)


def test_join_by_dragging_a_fish_onto_a_start_to_come(editor):
    editor.go_to(5)
    editor.drag(editor.on_fish(0), editor.on_fish(2, 9))
    assert joined(editor)


def test_move_then_resize(editor):
    editor.go_to(2)
    editor.drag(editor.on_video(32, 56), editor.on_video(122, 36))
    assert editor.clip.detections_on(2)[1].box == pytest.approx((107, 30, 138, 43), abs=0.5)
    editor.drag(editor.on_video(138, 43), editor.on_video(160, 60))
    assert editor.clip.detections_on(2)[1].box == pytest.approx((107, 30, 160, 60), abs=0.5)


def test_a_click_selects_without_editing(editor):
    editor.drag(editor.on_fish(1), editor.on_fish(1) + QPoint(1, 1))
    assert editor.window.session.selected == 1 and editor.clip.history.next_undo().title == "Stock"
    editor.click(editor.on_video(150, 30))
    assert editor.window.session.selected is None


def test_split_and_delete(editor):
    editor.go_to(4)
    editor.click(editor.on_fish(1))
    editor.press("X")
    assert (max(lines_of(editor.clip)[1]), min(lines_of(editor.clip)[4])) == (3, 4)
    editor.press("Shift+Del")
    assert min(lines_of(editor.clip)[4]) == 5
    editor.press("Del")
    assert 4 not in lines_of(editor.clip)
    editor.go_to(0)
    editor.click(editor.on_fish(1))
    editor.press("X")
    editor.told("can be split on frames 1 to 3")


def test_draw_a_track_over_several_frames(editor):
    editor.press("N")
    editor.drag(editor.on_video(150, 20), editor.on_video(170, 40))
    editor.press("Right", "Right")
    editor.wait(lambda: editor.window.player.frame == 2)
    editor.drag(editor.on_video(170, 50), editor.on_video(150, 30))
    assert lines_of(editor.clip)[4] == {0: 20, 1: 25, 2: 30}


def test_a_species_typed_before_clicking_another_fish_goes_to_the_first(editor):
    editor.click(editor.on_fish(0))
    editor.press("Shift+Return")
    editor.type("<b>cod</b>")
    editor.click(editor.on_fish(1))
    assert [editor.clip.summary(each).species for each in (0, 1)] == ["<b>cod</b>", "unspecified_fish"]


def test_a_species_being_typed_is_dropped_by_esc_and_kept_on_leaving_the_video(editor, numbered, tmp_path):
    editor.click(editor.on_fish(0))
    editor.press("Shift+Return")
    editor.type("ling")
    editor.press("Esc")
    assert editor.clip.summary(0).species == "unspecified_fish"
    editor.press("Shift+Return")
    editor.type("cod")
    editor.drop(write_numbered(tmp_path / "other.mp4", 9))
    editor.drop(numbered)
    assert editor.clip.summary(0).species == "cod"


def test_the_slider_shows_weak_tracks_and_the_list_goes_to_one(editor):
    slider = editor.window.tracks.slider
    editor.drag(
        editor.on_widget(slider, QPoint(round(slider.width() * 0.475), 8)), editor.on_widget(slider, QPoint(2, 8))
    )
    assert sorted(editor.window.session.shown) == [0, 1, 2, 3]
    editor.click(editor.on_row(4))
    editor.wait(lambda: editor.window.player.frame == 9)
    assert editor.window.session.selected == 2


@pytest.mark.parametrize("overlay", ["masks", "boxes", "ids", "trails"])
def test_each_overlay_can_be_switched(editor, overlay):
    editor.go_to(4)
    shown = editor.window.canvas.grab().toImage()
    editor.click(overlay)
    assert editor.window.canvas.grab().toImage() != shown
    editor.click(overlay)
    assert editor.window.canvas.grab().toImage() == shown


def test_boxes_glide_between_annotation_frames(editor):
    editor.press("Shift+Right", "Shift+Right")
    editor.wait(lambda: editor.window.player.shown.video_frame == 2)
    assert [fish.box.x for fish in editor.window.canvas.surface.fish()] == pytest.approx([22.5, 22.5], abs=0.01)


def test_changing_the_rate_can_be_undone(editor):
    before, rate = lines_of(editor.clip), editor.window.rate
    rate.activated.emit(rate.findData(10.0))
    assert (editor.window.session.grid.rate, editor.window.session.tracks) == (10, {})
    editor.press("Ctrl+Z")
    assert rate.currentText() == "5 Hz" and lines_of(editor.clip) == before
