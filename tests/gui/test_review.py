import shutil
from dataclasses import replace

import pytest

from fishannot import edits
from fishannot.edits import Kind
from fishannot.model import Answer, Doubt, Origin, Question, Spot, Status, Track
from fishannot.review.queue import Queue
from fishannot_app.canvas.overlays import question
from tests.helpers import lines_of, recall_and_precision, swimmer


def run_gives(user, *rated):
    tracks = [
        Track(0, [replace(x, origin=Origin.MODEL) for x in states], confidence=sure, status=Status.PROPOSED)
        for states, sure in rated
    ]
    user.window.session.refresh(edits.RunResults(user.clip).add(tracks, 40))


@pytest.fixture
def reviewing(user, reef, numbered, tmp_path):
    """One fish is in two tracks, and another is too weak to show."""
    user.drop(reef[0], shutil.copy(numbered, tmp_path / "other.mp4"))
    weak, broken, _ = (track.detections for track in reef[1].tracks)
    run_gives(user, (broken[:18], 0.95), (broken[19:], 0.95), (weak, 0.3))
    user.press("Q")
    user.wait(lambda: user.window.session.in_review and not user.window.reviewer.busy)
    return user


def test_each_item_loops_zoomed_in_and_one_key_answers_it(reviewing):
    user, window, session = reviewing, reviewing.window, reviewing.window.session
    fix = session.in_review
    assert fix.kind is Kind.BREAK and session.identity(fix.b, 30) == fix.a
    assert window.player.playing and window.canvas.surface.zoom > 1.5 and window.tabs.currentWidget() is window.review
    user.wait(lambda: window.player.frame > fix.doubt.answer.b.frame)
    user.wait(lambda: window.player.frame < fix.doubt.answer.a.frame)
    user.press("Y")
    assert fix.b not in lines_of(user.clip) and session.in_review.kind is Kind.MISSED
    assert "50% answered" in window.review.status.text() and "50% answered" in window.videos.list.item(0).text()
    hidden = session.in_review.a
    user.wait(lambda: hidden in [fish.track_id for fish in window.canvas.surface.fish()])

    user.press("Ctrl+Z")
    assert session.in_review == fix
    user.press("N", "N")
    user.told("last item")
    assert set(lines_of(user.clip)) == {fix.a, fix.b} and window.canvas.tool == "select"
    assert not window.player.playing and window.canvas.surface.zoom == 1


def test_the_queue_and_its_answers_are_there_after_a_restart(reviewing, reef, tmp_path):
    user = reviewing
    user.click(user.on_widget(user.window.review.reject))
    user.quit()
    user.start()
    user.drop(tmp_path / "other.mp4", reef[0])
    user.wait(lambda: "50% answered" in user.window.videos.list.item(1).text())
    user.drop(reef[0])
    user.press("Q")
    assert user.window.session.in_review.kind is Kind.MISSED and not user.window.reviewer.busy
    user.press("Esc", "N")
    assert user.window.session.in_review is None and user.window.canvas.tool == "draw"


def test_linking_again_replaces_the_tracks_and_their_queue(reviewing):
    user = reviewing
    user.window.commands["link_again"].trigger()
    user.told("Link again found 1 new track")
    assert len(user.window.session.tracks) == 2
    assert user.window.session.in_review is None and user.window.reviewer.queue is None


def test_a_click_and_a_box_follow_two_fish_in_the_background(user, reef):
    user.drop(reef[0])
    user.go_to(20)
    fish = reef[1].tracks[:2]
    clicked, boxed = (next(x.box for x in track.detections if x.frame == 20) for track in fish)
    user.press("G")
    user.click(user.on_video(*clicked.centre))
    user.drag(user.on_video(*boxed[:2]), user.on_video(*boxed[2:]))
    assert user.window.following.busy
    user.wait(lambda: len(user.window.session.tracks) == 2)
    user.told("Followed")
    assert min(recall_and_precision(fish, list(user.clip.tracks()))) > 0.85


def test_a_stopped_search_and_a_moved_slider_do_not_count_as_answered(reviewing):
    user, status = reviewing, reviewing.window.review.status
    user.window.tracks.slider.setValue(99)
    assert "0% answered: 2 of 2 left" in status.text()
    user.press("Esc", "Q")
    user.window.reviewer.stop()
    assert "stopped before the end" in status.text()


@pytest.mark.parametrize(("key", "expected_status"), [("Y", Status.EDITED), ("N", Status.DELETED)])
def test_y_keeps_and_n_deletes_both_a_false_track_and_a_missed_fish(user, numbered, key, expected_status):
    user.drop(numbered)
    user.stock(swimmer(0, range(9), confidence=0.6), swimmer(1, range(9), y=50, confidence=0.3))
    shown, hidden = (Spot(0, user.state(track_id, 0).box) for track_id in (0, 1))
    answers = Answer(Question.FISH, shown, shown, False), Answer(Question.FISH, hidden, hidden, True)
    Queue(user.clip, [Doubt(answer, 0.4, 1) for answer in answers]).save()
    user.press("Q")
    user.wait(lambda: user.window.session.in_review and not user.window.reviewer.busy)
    for kind in (Kind.FALSE, Kind.MISSED):
        fix = user.window.session.in_review
        assert (fix.kind, fix.question, user.window.review.accept.text()) == (kind, f"Keep {fix.a}?", "Keep  (Y)")
        assert question(fix) == f"Is this a fish?     Y: keep {fix.a}     N: delete it"
        user.press(key)
        assert user.clip.track(fix.a).status is expected_status


def test_a_long_saved_queue_opens_in_the_background(user, numbered):
    user.drop(numbered)
    user.stock(*(swimmer(k, [k % 20], y=k // 20 * 7, confidence=0.6, step=0) for k in range(260)))
    spots = user.clip.spots(range(260))
    Queue(user.clip, [Doubt(Answer(Question.FISH, x, x, False), 0.4, place) for place, x in enumerate(spots)]).save()
    user.press("Q")
    assert user.window.reviewer.busy and user.window.session.in_review
    user.press("N")
    user.wait(lambda: "259 of 260 left" in user.window.review.status.text())
    assert user.window.reviewer.items[0].doubt.gain == 259
