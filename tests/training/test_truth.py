"""Which frames count as truth, from files and from projects."""

import json
import shutil

import numpy as np
import pytest

from fishannot import edits
from fishannot.errors import FormatError
from fishannot.formats import write_annotations
from fishannot.jobs.footage import footage_in
from fishannot.model import Box, Status
from fishannot.training import gathering, holdout
from fishannot.training.examples import Example
from fishannot.training.suggestions import frames_worth_correcting
from fishannot.training.truth import Footage, footage_of, truth_of
from fishannot.video import open_video
from tests.helpers import contents, lines_of, stock, swimmer, write_images

HEADER = "# metadata,fps: 5\n"


def counts(footage):
    return {
        frame: (each.complete, len(each.fish), len(each.unsure), len(each.decoys))
        for frame, each in footage.truth.items()
    }


@pytest.fixture
def beside(tmp_path, numbered):
    video = shutil.copy(numbered, tmp_path / "Dive.mp4")

    def read(text=None, name="Dive.csv", no_labels=False):
        if text is not None:
            (tmp_path / name).write_text(text)
        (footage,) = footage_in([video], no_labels, print)
        return counts(footage)

    return read


def row(frame, label="cod", left=10):
    return f"{frame}{left},,{frame},{left},10,{left + 20},30,1,-1,{label},1\n"


def test_a_frame_without_labels_is_not_taken_for_empty(beside):
    assert beside(HEADER + row(3)) == {3: (True, 1, 0, 0)}


def test_reviewed_frames_count_even_when_empty(beside):
    assert beside(HEADER + "# reviewed frames: 0-1\n" + row(1), "DIVE.CSV") == {0: (True, 0, 0, 0), 1: (True, 1, 0, 0)}


def test_bait_is_a_decoy_and_does_not_complete_a_frame(beside):
    rows = row(1, "non_fish_bait") + row(2, "Non_Fish") + row(2, left=80)
    assert beside(HEADER + rows) == {1: (False, 0, 0, 1), 2: (True, 1, 0, 1)}


def test_no_labels_reads_none(beside):
    assert beside("not, a, label, file", no_labels=True) == {}


def test_a_missing_rate_is_not_guessed(beside):
    with pytest.raises(FormatError, match="convert --rate"):
        beside(row(3))


def test_labels_may_lie_in_a_folder_of_images(tmp_path):
    folder = write_images(tmp_path / "stills", ["a.png", "b.png"])
    (folder / "boxes.csv").write_text("0,b.png,0,1,1,20,20,1,-1,cod,1\n")
    assert counts(footage_in([folder], False, print)[0]) == {1: (True, 1, 0, 0)}


def test_our_own_results_are_truth_only_where_reviewed(clip, beside, tmp_path):
    stock(clip, swimmer(0, range(8)), swimmer(1, range(8), y=50, confidence=0.2))

    def both_ways():
        write_annotations(tmp_path / "Dive.csv", edits.export_annotations(clip, 0)[0])
        assert beside() == counts(footage_of(clip))
        return beside()

    assert both_ways() == {}
    edits.draw_track(clip, 2, Box(100, 70, 130, 90))
    assert both_ways() == {2: (True, 1, 1, 0)}
    edits.mark_reviewed(clip, range(5, 6))
    assert both_ways() == {2: (True, 1, 1, 0), 5: (True, 1, 0, 0)}


def test_a_deleted_track_is_a_decoy_unless_it_lay_on_another(clip):
    stock(clip, swimmer(0, range(3)), swimmer(1, range(3), y=12), swimmer(2, range(5, 7), y=50))
    for track_id in (1, 2):
        edits.delete_track(clip, track_id)
    assert counts(footage_of(clip)) == {5: (False, 0, 0, 1), 6: (False, 0, 0, 1)}


def test_a_reviewed_frame_keeps_its_boxes_through_a_new_run_and_can_be_undone(clip):
    stock(clip, swimmer(0, range(8)))
    before = contents(clip)
    edits.mark_reviewed(clip, range(2, 7))
    edits.mark_unreviewed(clip, range(4, 5))
    assert clip.reviewed() == [range(2, 4), range(5, 7)]
    edits.RunResults(clip).add([], settled=20)
    assert counts(footage_of(clip)) == dict.fromkeys((2, 3, 5, 6), (True, 1, 0, 0))
    for _ in range(3):
        clip.history.undo()
    assert contents(clip) == before


def test_suggestions_go_to_doubt_first_and_leave_reviewed_frames_alone(clip):
    stock(clip, swimmer(0, range(3), confidence=0.99), swimmer(1, range(15, 20), confidence=0.5))
    first, second = frames_worth_correcting(clip)
    assert first in range(15, 20) and second in range(3)
    edits.mark_reviewed(clip, range(first, first + 1))
    assert frames_worth_correcting(clip) == [second]


@pytest.mark.parametrize("old_one_goes_first", [False, True])
def test_a_better_track_replaces_a_proposed_one_and_keeps_its_reviewed_box(clip, old_one_goes_first):
    stock(clip, swimmer(0, range(8)))
    edits.mark_reviewed(clip, range(5, 6))
    for y in (11, 12):
        run = edits.RunResults(clip)
        run.add([], settled=20 * old_one_goes_first)
        run.add([swimmer(0, range(12), y=y)], settled=0)
        run.add([], settled=20)
        assert list(lines_of(clip).values()) == [dict.fromkeys(range(12), y) | {5: 10}]
        assert counts(footage_of(clip)) == {5: (True, 1, 0, 0)}


def test_a_reviewed_box_outlasts_a_change_of_rate(clip):
    stock(clip, swimmer(0, range(8)))
    edits.mark_reviewed(clip, range(5, 6))
    edits.change_rate(clip, 10)
    assert counts(footage_of(clip)) == {10: (True, 1, 0, 0)}


def test_a_few_frames_with_fish_are_not_lost_among_empty_ones(numbered):
    truth = truth_of([swimmer(0, range(7, 18_000, 600), status=Status.EDITED, step=0)], [range(18_000)])
    pieces = gathering.labelled_pieces([Footage(open_video(numbered), 5, truth)], 512 * 288)
    assert sum(bool(truth[frame].fish) for piece in pieces[:30] for frame in piece.frames) == 30


@pytest.mark.parametrize(("first", "second"), [(3, 5), (20, 20), (20, 25), (20, 40), (300, 100)])
def test_a_second_training_is_tested_on_frames_that_the_first_did_not_learn(numbered, first, second):
    footage = [Footage(open_video(numbered))]
    examples = [Example(None, None, np.ones((1, 4)), index=index) for index in range(max(first, second))]
    held = holdout.held_out(examples[:first], ())
    assert len(held) == max(1, round(first / 7))
    record = holdout.recorded(None, footage, [each for each in examples[:first] if (0, each.index) not in held])
    learned = holdout.learned_in(json.loads(json.dumps(record)), footage)
    again = holdout.held_out(examples[:second], learned)
    assert again and not again & learned and len(learned) == first - len(held)


@pytest.mark.parametrize("seed", range(12))
def test_reviews_amid_runs_lose_no_box_and_undo_exactly(clip, seed):
    rng, start, run = np.random.default_rng(seed), contents(clip), None
    stock(clip, swimmer(0, range(20)))
    for _ in range(14):
        choice, frame = rng.integers(5), int(rng.integers(20))
        if choice == 0:
            edits.mark_unreviewed(clip, range(frame, frame + 2))
        elif choice < 3:
            edits.mark_reviewed(clip, range(frame, frame + 1))
        else:
            before = counts(footage_of(clip))
            run = run if run and choice == 3 else edits.RunResults(clip)
            run.add([swimmer(0, range(20), y=int(rng.choice([10, 11, 60])))], settled=int(rng.choice([0, 21])))
            assert counts(footage_of(clip)) == before
    while clip.history.undo():
        stored = sum(len(clip.detections_on(frame)) for frame in range(20))
        assert stored == sum(track.states for track in clip.summaries(deleted=True))
    assert contents(clip) == start
