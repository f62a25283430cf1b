from fishannot import read_annotations
from fishannot.model import Status
from tests.helpers import recall_and_precision


def test_open_annotate_fix_restart_rerun_export_and_import(user, reef, tmp_path):
    path, truth = reef
    user.drop(path)
    user.click("annotate")
    assert user.window.job.isVisible() and not user.window.commands["annotate"].isEnabled()
    user.told("found 3 new tracks")
    session = user.window.session
    assert min(recall_and_precision(truth.tracks, [user.clip.track(each) for each in session.shown])) > 0.85
    assert len(user.window.tracks.table.order) == len(user.window.timeline.places.bars) == 3

    # Scrub to a frame, and drag one fish onto another.
    a, b, c = session.shown
    user.click(user.on_bar(a, 30))
    user.wait(lambda: user.window.player.frame == 30)
    before = user.clip.detections_on(30)
    user.hold(user.on_fish(a), user.on_fish(b))
    assert session.identity(a, 30) == b and user.clip.detections_on(30) == before
    user.let_go()
    swapped = user.clip.detections_on(30)
    assert (swapped[a], swapped[b]) == (before[b], before[a])
    user.press("Shift+Return")
    user.type("Gadus d x")  # keys that are commands elsewhere
    user.press("Return")
    user.click(user.on_fish(c))
    user.click("delete")

    # The edits and their history are there after a restart.
    user.quit()
    user.start()
    user.drop(path)
    session = user.window.session
    assert {track.id: track.species for track in session.shown.values()} == {a: "Gadus d x", b: "unspecified_fish"}
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert user.clip.detections_on(30) == before and len(session.shown) == 3
    for _ in range(3):
        user.click("redo")
    mine = [user.clip.track(a), user.clip.track(b)]
    assert user.clip.detections_on(30) == swapped

    user.click("annotate")
    user.told("found 0 new tracks")
    assert [user.clip.track(each) for each in sorted(session.shown)] == sorted(mine, key=lambda track: track.id)

    for name in ("out.csv", "out.json"):
        user.answer(tmp_path / name)
        user.click("export")
        user.told(name)
        exported = read_annotations(tmp_path / name)
        assert {track.id: track.labels[0][0] for track in exported.tracks} == {a: "Gadus d x", b: "unspecified_fish"}
        assert exported.rate == 5 and recall_and_precision(mine, exported.tracks) == (1, 1)
        assert all(state.shape and state.rotated for track in exported.tracks for state in track.detections)
        user.drop(tmp_path / name)
        with user.dialog() as preview:
            assert "2 of its tracks start on tracks that are here already" in preview.notes.toPlainText()
        assert [track.status for track in session.shown.values()] == [Status.EDITED] * 4
        user.press("Ctrl+Z")
