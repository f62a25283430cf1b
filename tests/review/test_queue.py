import random
from dataclasses import replace

import pytest

import fishannot
from fishannot import edits
from fishannot.edits import Kind
from fishannot.errors import EditError
from fishannot.evaluation.identity import identity_score
from fishannot.jobs.track import link_again
from fishannot.model import Answer, BoxTable, Doubt, Origin, Question, Spot, Status, Track
from fishannot.review import links
from fishannot.review.queue import Queue, get_answered_fraction, share_reviewed
from tests.helpers import contents, lines_of, stock, swimmer, tracks_of


def doubt(clip, a, a_frame, b, b_frame, yes=True, question=Question.CONTINUES, swap=False):
    spots = (Spot(frame, clip.detections_on(frame)[track].box) for track, frame in ((a, a_frame), (b, b_frame)))
    return Doubt(Answer(question, *spots, yes), 0.5, 0.5, swap)


@pytest.fixture
def spoiled(school, tmp_path):
    """The school's true tracks as a model's, with one fault of each kind."""
    tracks = sorted(tracks_of(school[1].table, Status.PROPOSED), key=lambda track: -len(track.detections))
    broken, doubled, weak, *rest = (track.detections for track in tracks)
    near = (
        (x.box.iou(y.box), one, other, x.frame)
        for one in range(len(rest))
        for other in range(one)
        for x in rest[one][5:-5]
        for y in rest[other][5:-5]
        if x.frame == y.frame and x.box.iou(y.box) < 0.3
    )
    _, one, other, frame = max(near)
    rest[one], rest[other] = (
        [x for x in rest[a] if x.frame < frame] + [x for x in rest[b] if x.frame >= frame]
        for a, b in ((one, other), (other, one))
    )
    double = [replace(state, box=state.box.moved(1, 1)) for state in doubled[10:30]]
    false = swimmer(0, range(12), y=250, step=1).detections
    rated = [*((x, 0.95) for x in (broken[:30], broken[32:], doubled, double, *rest)), (weak, 0.4), (false, 0.55)]
    with fishannot.Project(tmp_path / "school.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(school[0]))
        edits.RunResults(clip).add([Track(0, x, confidence=sure, status=Status.PROPOSED) for x, sure in rated], 70)
        yield clip


def test_the_first_items_are_the_faults_and_accepting_them_restores_the_truth(spoiled, school):
    queue = fishannot.review_queue(spoiled)

    def score():
        return identity_score(school[1].table, BoxTable.of(edits.export_annotations(spoiled)[0].tracks))

    kinds = []
    for _ in range(7):
        fix, before = queue.open[0], score().idf1
        fix.accept(spoiled)
        if score().idf1 > before:
            kinds.append(fix.kind)
        else:
            spoiled.history.undo()
            fix.reject(spoiled)
        queue.refresh()
    assert sorted(kinds) == sorted(Kind)
    assert score().switches == 0 and score().idf1 > 99.5


def test_a_long_video_is_searched_in_windows_with_the_same_result(spoiled, monkeypatch):
    def likely():
        return {fix.title for fix in fishannot.review_queue(spoiled).open if fix.doubt.chance > 0.7}

    whole = likely()
    monkeypatch.setattr(links, "_WINDOW_BOXES", 10)
    assert likely() == whole != set()


def test_answers_are_undoable_and_outlast_the_queue(spoiled):
    queue, before = fishannot.review_queue(spoiled), contents(spoiled)
    join = next(fix for fix in queue.open if fix.kind is Kind.BREAK)
    join.reject(spoiled)
    assert join not in Queue.saved(spoiled).open and join not in fishannot.review_queue(spoiled).open
    assert get_answered_fraction(spoiled) == pytest.approx(1 / queue.total) and share_reviewed(spoiled) == 0
    spoiled.history.undo()
    assert contents(spoiled) == before and join in Queue.saved(spoiled).open
    edits.import_annotations(spoiled, fishannot.Annotations([swimmer(0, [1])], 5))
    assert Queue.saved(spoiled) is None and get_answered_fraction(spoiled) is None


def test_linking_again_mends_the_rest_and_obeys_the_user(spoiled):
    queue = fishannot.review_queue(spoiled)
    join, swap = (next(fix for fix in queue.open if fix.kind is kind) for kind in (Kind.BREAK, Kind.SWITCH))
    join.reject(spoiled)
    own = next(
        track for track in spoiled.summaries() if track.id not in (join.a, join.b, swap.a, swap.b) and track.states > 9
    )
    pieces = [spoiled.track(piece) for piece in edits.split_track(spoiled, own.id, own.start + 5).tracks]
    assert not [x for x in fishannot.review_queue(spoiled).open if {x.a, x.b} == {piece.id for piece in pieces}]

    settings = fishannot.AnnotateSettings(
        tracking=fishannot.TrackingSettings(constraints=edits.constraints_of(spoiled))
    )
    proposed, results = [x for x in spoiled.tracks() if x.status is Status.PROPOSED], edits.RunResults(spoiled)
    for progress in link_again(proposed, spoiled.video, settings):
        results.add(progress.tracks, progress.settled)
    assert [spoiled.track(piece.id) for piece in pieces] == pieces
    owners = [[spoiled.owner(spot).id for spot in fix.doubt.answer[1:3]] for fix in (join, swap)]
    assert [a == b for a, b in owners] == [False, True]


def test_carrying_on_as_another_track_fills_the_gap_and_keeps_both_loose_ends(clip):
    stock(clip, swimmer(0, range(8)), swimmer(1, range(2, 12), y=50))
    fix = edits.plan_fix(clip, doubt(clip, 0, 4, 1, 6), 0.5)
    assert [fix.identity(*each) for each in ((0, 4), (0, 5), (1, 5), (1, 6))] == [0, -1, 1, 0]
    fix.accept(clip)
    assert lines_of(clip) == {
        0: dict.fromkeys(range(5), 10) | {5: 30} | dict.fromkeys(range(6, 12), 50),
        1: dict.fromkeys(range(2, 6), 50),
        2: dict.fromkeys(range(5, 8), 10),
    }
    with pytest.raises(EditError, match="have changed"):
        fix.accept(clip)


@pytest.mark.parametrize("seed", range(8))
def test_random_answers_lose_no_detected_box_and_undo_exactly(clip, seed):
    rng = random.Random(seed)
    stock(clip, *(swimmer(k, range(k, k + 12), y=14 * k) for k in range(6)))

    def detected():
        return sorted(
            (x.frame, x.box) for t in clip.tracks() for x in t.detections if x.origin is not Origin.INTERPOLATED
        )

    history, boxes = [contents(clip)], detected()
    for _ in range(40):
        states = [(t.id, x.frame) for t in clip.tracks() for x in t.detections if x.origin is not Origin.INTERPOLATED]
        a, b = sorted(rng.sample(states, 2), key=lambda state: state[1])
        fix = a[1] < b[1] and edits.plan_fix(clip, doubt(clip, *a, *b, a[0] != b[0], swap=rng.random() < 0.5), 0.5)
        if fix:
            rng.choice([fix.accept, fix.accept, fix.reject])(clip)
            history.append(contents(clip))
            assert detected() == boxes
            assert all(len({x.frame for x in t.detections}) == s.states for t, s in zip(*history[-1][:2], strict=True))
    assert len(history) > 15
    for earlier in reversed(history[:-1]):
        clip.history.undo()
        assert contents(clip) == earlier
