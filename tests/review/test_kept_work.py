"""Neither a fix nor linking again may lose a person's work, or a box that was shown."""

from dataclasses import replace

import pytest

import fishannot
from fishannot import edits
from fishannot.edits.runs import RELINK
from fishannot.jobs.track import link_again
from fishannot.model import Answer, Doubt, Origin, Question, Spot, Status
from fishannot.review.queue import Queue, get_answered_fraction
from fishannot.store import Workspace
from tests.helpers import lines_of, stock, swimmer, write_images, write_numbered, write_stills


def doubt(question, a, b, yes=True):
    return Doubt(Answer(question, Spot(a.frame, a.box), Spot(b.frame, b.box), yes), 0.5, 0.5)


def relink(clip):
    results, proposed = edits.RunResults(clip, RELINK), [x for x in clip.tracks() if x.status is Status.PROPOSED]
    *under_way, last = link_again(proposed, clip.video, fishannot.AnnotateSettings(clip.grid.rate))
    assert not any(progress.settled or progress.tracks for progress in under_way)
    results.add(last.tracks, last.settled)


def shown_boxes(clip):
    return sorted((x.frame, x.box) for track in edits.export_annotations(clip)[0].tracks for x in track.detections)


def test_a_merge_keeps_the_boxes_that_a_person_drew(clip):
    long, short = swimmer(0, range(12)), swimmer(1, range(4, 7), y=12, status=Status.EDITED)
    stock(clip, long, replace(short, detections=[replace(x, origin=Origin.HUMAN) for x in short.detections]))
    edits.plan_fix(clip, doubt(Question.DUPLICATE, long.detections[5], short.detections[1]), 0.5).accept(clip)
    assert lines_of(clip) == {0: dict.fromkeys(range(12), 10) | dict.fromkeys(range(4, 7), 12)}


def test_confirmed_boxes_are_neither_called_false_nor_cut_away(clip):
    states = swimmer(0, range(12)).detections
    stock(
        clip,
        replace(
            swimmer(0, [0]), detections=[replace(x, origin=Origin.INTERPOLATED) if x.frame == 5 else x for x in states]
        ),
    )
    edits.mark_reviewed(clip, range(11))
    before = shown_boxes(clip)
    assert edits.plan_fix(clip, doubt(Question.FISH, states[0], states[0], False), 0.5) is None
    edits.plan_fix(clip, doubt(Question.CONTINUES, states[4], states[6], False), 0.5).accept(clip)
    assert shown_boxes(clip) == before and len(lines_of(clip)) == 2


def test_linking_again_shows_the_same_boxes(reef, tmp_path):
    with fishannot.Project(tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(reef[0]))
        fish = [[replace(x, origin=Origin.MODEL) for x in track.detections] for track in reef[1].tracks]
        rated = (fish[0], 0.9), (fish[1][:8], 0.8), (fish[1][8:], 0.2)
        stock(clip, *(replace(swimmer(k, [0], confidence=sure), detections=x) for k, (x, sure) in enumerate(rated)))
        edits.mark_reviewed(clip, range(30))
        before = shown_boxes(clip)
        relink(clip)
        assert shown_boxes(clip) == before


def test_unrelated_photographs_are_never_linked(tmp_path):
    write_stills(tmp_path / "stills", 6)
    with fishannot.Project(tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(tmp_path / "stills"))
        stock(clip, *(swimmer(k, [k], step=1) for k in range(6)))
        assert fishannot.review_queue(clip).open == []
        relink(clip)
        assert [track.states for track in clip.summaries()] == [1] * 6


def test_a_rejection_holds_where_several_frames_show_one_picture(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 60, ticks=[*range(30), *range(75, 105)])
    with fishannot.Project(tmp_path / "a.fishannot", create=True) as project:
        clip, a, b = project.clip(fishannot.open_video(path)), swimmer(0, range(8)), swimmer(1, range(8, 14))
        assert clip.grid.video_frame(7) == clip.grid.video_frame(8)
        stock(clip, a, b)
        queue = Queue(clip, [doubt(Question.CONTINUES, a.detections[-1], b.detections[0])])
        queue.open[0].reject(clip)
        queue.refresh()
        assert queue.open == []


@pytest.fixture
def answered(tmp_path):
    folder, workspace = write_images(tmp_path / "images", [f"{name}.png" for name in "bcde"]), Workspace()
    clip, a, b = workspace.clip(fishannot.open_video(folder)), swimmer(0, [0, 1]), swimmer(1, [2, 3])
    edits.RunResults(clip).add([a, b], 4)
    queue = Queue(clip, [doubt(Question.CONTINUES, a.detections[-1], b.detections[0])])
    queue.open[0].reject(clip)
    queue.refresh()
    queue.save()
    yield workspace, folder
    workspace.close()


def test_the_queue_moves_into_a_project(answered, tmp_path, numbered):
    workspace, video = answered[0], fishannot.open_video(answered[1])
    other = fishannot.open_video(numbered)
    stock(workspace.clip(other), swimmer(0, [0]))
    workspace.gather([other, video], tmp_path / "all.fishannot")
    assert get_answered_fraction(workspace.clip(video)) == 1 and Queue.saved(workspace.clip(video)).open == []


def test_answers_keep_to_their_images(answered):
    workspace, folder = answered
    (folder / "a.png").write_bytes((folder / "e.png").read_bytes())
    [answer] = workspace.clip(fishannot.open_video(folder)).reviews.answers()
    assert (answer.a.frame, answer.b.frame) == (2, 3)
