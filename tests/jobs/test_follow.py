from dataclasses import replace

import pytest

import fishannot
from fishannot import edits
from fishannot.errors import EditError
from fishannot.jobs.follow import follow_fish
from fishannot.model import Origin, Status
from fishannot.simulation import Scene, simulate
from tests.helpers import contents, recall_and_precision, stock


@pytest.fixture
def clip(reef, tmp_path):
    with fishannot.Project(tmp_path / "work.fishannot", create=True) as project:
        yield project.clip(fishannot.open_video(reef[0]))


def on(track, frame):
    return next(state for state in track.detections if state.frame == frame)


def proposal(track_id, states):
    states = [replace(state, origin=Origin.MODEL) for state in states]
    return fishannot.model.Track(track_id, states, confidence=0.9, status=Status.PROPOSED)


@pytest.mark.parametrize("by", ["click", "box"])
def test_one_gesture_follows_a_fish_both_ways_with_masks(clip, reef, by):
    fish, empty = reef[1].tracks[1], contents(clip)
    box = on(fish, 20).box
    fishannot.follow(clip, 20, box if by == "box" else box.centre)
    [track] = clip.tracks()
    assert min(recall_and_precision([fish], [track])) > 0.9
    assert all(state.shape and state.rotated for state in track.detections)
    assert (on(track, 20).box == box) == (by == "box")
    clip.history.undo()
    assert contents(clip) == empty


def test_it_joins_the_tracks_that_it_meets_and_leaves_the_others(clip, reef):
    fish, other = reef[1].tracks[1], proposal(2, reef[1].tracks[0].detections)
    early, late = ([x for x in fish.detections if x.frame in span] for span in (range(12), range(28, 40)))
    stock(clip, proposal(0, early), proposal(1, late), other)
    edits.set_species(clip, 1, "cod")
    fishannot.follow(clip, 20, on(fish, 20).box)
    untouched, joined = clip.tracks()
    assert untouched == other and joined.labels[0][0] == "cod"
    assert [state.frame for state in joined.detections] == [state.frame for state in fish.detections]
    assert on(joined, 30).box == on(fish, 30).box


def test_it_starts_again_from_a_correction_and_sets_the_wrong_part_aside(clip, reef):
    fish, other = reef[1].tracks[1], reef[1].tracks[0]
    stock(clip, proposal(0, [on(fish if k < 20 else other, k) for k in range(10, 30)]))
    edits.reshape(clip, 0, 20, on(fish, 20).outline_box)
    fishannot.follow(clip, 20, 0)
    track, rest = clip.tracks()
    assert recall_and_precision([fish], [track])[1] > 0.95 and track.detections[-1].frame > 35
    assert track.detections[0].frame == 10
    assert [state.box for state in rest.detections] == [on(other, k).box for k in range(21, 30)]


@pytest.mark.parametrize("proposed", [False, True])
def test_it_stops_at_the_next_box_that_a_person_drew(clip, reef, proposed):
    fish = reef[1].tracks[1]
    [track_id] = edits.draw_track(clip, 10, on(fish, 10).box).tracks
    edits.add_state(clip, track_id, 25, on(fish, 25).box)
    stock(clip, *[proposal(1, [on(fish, k) for k in range(16, 35)])] * proposed)
    fishannot.follow(clip, 10, track_id)
    track = clip.track(track_id)
    assert track.detections[-1].frame == 25 and on(track, 25).origin is Origin.HUMAN and on(track, 18).shape


def test_it_stops_at_a_cut_and_when_the_fish_leaves(tmp_path):
    truth = simulate(tmp_path / "a.mp4", Scene(seconds=30, size=(320, 180), fish=1, cut_at_s=27, seed=2))
    fish = truth.tracks[0]
    middle = fish.detections[len(fish.detections) // 2]
    with fishannot.Project(tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(tmp_path / "a.mp4"))
        *_, last = follow_fish(clip.video, 5, edits.plan_follow(clip, middle.frame, middle.box))
        assert {leg.reason for leg in last.followed[1:]} <= {"it left the picture", "the picture cuts to another scene"}
        edits.add_followed(clip, last.followed)
        assert min(recall_and_precision([fish], list(clip.tracks()))) > 0.85


def test_a_click_on_open_water_is_refused(clip):
    with pytest.raises(EditError, match="No fish can be made out"):
        fishannot.follow(clip, 20, (240, 8))
    assert not clip.summaries()
