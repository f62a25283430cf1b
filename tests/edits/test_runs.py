import pytest

from fishannot import edits
from fishannot.errors import EditError
from fishannot.model import Annotations, Box, Status
from tests.helpers import contents, lines_of, swimmer


def results():
    return [swimmer(k, range(10), y=20 * k) for k in range(4)]


def test_a_rerun_leaves_a_persons_work_and_replaces_the_rest(clip):
    edits.RunResults(clip).add(results(), 20)
    edits.swap_tails(clip, 0, 1, 5)
    edits.delete_track(clip, 2)
    before = contents(clip)
    edits.RunResults(clip).add(results(), 20)
    assert list(clip.tracks(deleted=True))[:3] == before[0][:3]
    assert sorted(lines_of(clip)) == [0, 1, 4]
    clip.history.undo()
    assert contents(clip) == before


def test_a_rerun_adds_nothing_to_reviewed_frames_or_over_imported_boxes(clip):
    imported = swimmer(0, range(10), y=0, status=Status.IMPORTED)
    edits.import_annotations(clip, Annotations([imported], 5, [range(3)]))
    edits.RunResults(clip).add(results()[:2], 20)
    assert {track_id: min(line) for track_id, line in lines_of(clip).items()} == {0: 0, 1: 3}


def test_a_run_is_one_step_even_when_a_person_edits_meanwhile(clip):
    run = edits.RunResults(clip)
    run.add(results()[:2], 0)
    edits.split_track(clip, 0, 5)
    run.add(results()[2:], 20)
    assert clip.history.undo().title == "Split 0"
    assert [len(line) for line in lines_of(clip).values()] == [10] * 4
    clip.history.undo()
    assert lines_of(clip) == {}
    with pytest.raises(EditError, match="undone"):
        run.add(results(), 20)


def test_a_cancelled_rerun_keeps_the_proposals_it_had_not_reached(clip):
    edits.RunResults(clip).add([swimmer(0, range(4)), swimmer(1, range(12, 18))], 20)
    edits.RunResults(clip).add([swimmer(0, range(5))], 8)
    assert {track_id: len(line) for track_id, line in lines_of(clip).items()} == {1: 6, 2: 5}


def test_a_track_edited_during_a_rerun_is_kept(clip):
    edits.RunResults(clip).add(results()[:1], 20)
    run = edits.RunResults(clip)
    edits.reshape(clip, 0, 3, Box(100, 60, 130, 70).turned())
    run.add(results()[:1], 20)
    assert list(lines_of(clip)) == [0] and lines_of(clip)[0][3] == 60


def test_a_rerun_at_a_finer_rate_still_leaves_edited_and_deleted_tracks(clip):
    edits.RunResults(clip).add(results()[:2], 20)
    edits.set_species(clip, 0, "cod")
    edits.delete_track(clip, 1)
    edits.change_rate(clip, 10)
    edits.RunResults(clip).add([swimmer(k, range(19), y=20 * k, step=3) for k in range(2)], 40)
    assert {track_id: len(line) for track_id, line in lines_of(clip).items()} == {0: 19}


def test_deleted_boxes_stay_deleted(clip):
    edits.RunResults(clip).add(results()[:1], 20)
    for frame in range(2, 10):
        edits.delete_state(clip, 0, frame)
    edits.RunResults(clip).add(results()[:1], 20)
    assert lines_of(clip) == {0: {0: 0, 1: 0}}


def test_a_track_that_undo_gives_back_during_a_rerun_is_replaced_not_doubled(clip):
    edits.RunResults(clip).add(results()[:1], 20)
    edits.set_species(clip, 0, "cod")
    run = edits.RunResults(clip)
    clip.history.undo()
    run.add(results()[:1], 20)
    assert list(lines_of(clip)) == [1]
