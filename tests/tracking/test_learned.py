import random
from dataclasses import replace

import numpy as np
import pytest

import fishannot
from fishannot.evaluation.identity import IdentityScore, identity_score
from fishannot.model import Box, BoxTable, Detection, FrameDetections, Origin, Spot
from fishannot.simulation import School, simulate_school
from fishannot.simulation.faults import Faults, detect
from fishannot.tracking import TRACKERS, Linker, TrackingSettings
from fishannot.tracking.constraints import Constraints
from tests.helpers import f1_against, write_boxes


def tracked(video, boxes, out, tracker="learned"):
    fishannot.track(video, boxes, out, TrackingSettings(tracker), overwrite=True)
    return BoxTable.of(fishannot.read_annotations(out).tracks)


def linked(detections, frames, rate=5, **settings):
    linker, tracks = Linker(TrackingSettings(**settings), rate, (4000, 1000)), []
    for frame in range(frames):
        settled = linker.settled
        new = linker.update(FrameDetections(frame, [each for each in detections if each.frame == frame]))
        assert all(track.detections[-1].frame >= settled for track in new)
        tracks += new
    return sorted(tracks + linker.finish(), key=lambda track: (track.detections[0].frame, track.detections[0].box))


def line(frames, y=100, x=100, speed=8):
    return [Detection(k, Box(x + speed * k, y, x + speed * k + 60, y + 25), 0.9, Origin.MODEL) for k in frames]


@pytest.mark.parametrize(
    "school", [School(rate=2), School(), School(pan=0.15, shake=0.01), School(150, rate=30)], ids=str
)
def test_it_makes_far_fewer_switches_than_bytetrack(tmp_path, school):
    scores = {"learned": [], "bytetrack": []}
    for seed in (1_000_601, 1_000_602):
        truth = simulate_school(tmp_path / "a.mp4", replace(school, fish=14, seed=seed))
        found, _ = detect(np.random.default_rng(seed), truth, school.size, Faults(hiding=0.5, misses=0.15))
        boxes = write_boxes(tmp_path / "boxes.csv", found, school.rate)
        for tracker, each in scores.items():
            each.append(identity_score(truth.table, tracked(tmp_path / "a.mp4", boxes, tmp_path / "a.csv", tracker)))
    ours, theirs = map(IdentityScore.total, scores.values())
    assert ours.switches <= 0.6 * theirs.switches and ours.idf1 > theirs.idf1


def test_the_tank_figure_holds(shared, tmp_path):
    tank = shared / "footage" / "tank"
    found = tracked(tank / "tank.mp4", tank / "detections" / "tank.csv", tmp_path / "a.csv")
    assert identity_score(BoxTable.of(fishannot.read_annotations(tank / "tank.csv").tracks), found).idf1 >= 92


def test_tracks_run_on_through_many_windows_and_keep_their_gaps():
    fish = [line([k for k in range(10 * n, 400) if k % 17 > 1], y=100 + 150 * n) for n in range(3)]
    tracks = linked([state for each in fish for state in each], 420)
    detected = [[state.frame for state in track.detections if state.origin is Origin.MODEL] for track in tracks]
    assert detected == [[state.frame for state in each] for each in fish]
    assert all(np.diff([state.frame for state in track.detections]).max() == 1 for track in tracks)


def test_a_lone_fish_keeps_its_id_after_a_second_and_a_half_unseen():
    assert [len(track.detections) for track in linked(line([*range(15), *range(22, 40)]), 40)] == [40]


def test_smoothing_takes_out_jitter_and_leaves_exact_boxes_alone():
    rng, true = np.random.default_rng(0), line(range(80))
    curved = [replace(state, box=state.box.moved(0, 30 * np.sin(state.frame / 3))) for state in true]
    for path, jitter, most in ((true, 2.0, 1.1), (curved, 0.0, 0.1)):
        noisy = [replace(state, box=Box(*np.add(state.box, rng.normal(0, jitter, 4)))) for state in path]
        [track] = linked(noisy, 80)
        assert np.abs(np.subtract([x.box for x in track.detections], [x.box for x in path])).mean() < most


@pytest.mark.parametrize("tracker", TRACKERS)
def test_what_a_person_parted_or_claimed_is_obeyed(tracker):
    fish = line(range(30))
    apart = Constraints(apart=[(Spot(9, fish[9].box), Spot(10, fish[10].box))])
    assert [len(x.detections) for x in linked(fish, 30, tracker=tracker, constraints=apart)] == [10, 20]
    claimed = Constraints({state.frame: np.array([state.box]) for state in fish[:22]})
    assert [len(x.detections) for x in linked(fish, 30, tracker=tracker, constraints=claimed)] == [8]


def test_what_a_person_joined_is_obeyed():
    fish = line(range(10)) + line(range(10, 20), y=700)
    together = Constraints(together=[(Spot(9, fish[9].box), Spot(10, fish[10].box))])
    assert [len(linked(fish, 20, constraints=each)) for each in (Constraints(), together)] == [2, 1]


@pytest.mark.parametrize("seed", range(12))
def test_any_boxes_give_sound_tracks(seed):
    rng, rate = random.Random(seed), (0.05, 1, 5, 60)[seed % 4]

    def odd_box():
        x, y = rng.choice([0, -50, 10, 3990, 1e6]), rng.choice([0, 10, 500])
        return Box(x, y, x + rng.choice([0, 1e-3, 40, 5000]), y + rng.choice([0, 20, 20]))

    boxes = [odd_box() for _ in range(6)]
    found = [
        Detection(rng.randrange(150), rng.choice(boxes), rng.choice([0, 0.6, 1, 37, -1]), Origin.MODEL)
        for _ in range(rng.choice([1, 2, 30, 400]))
    ]
    tracks = linked(found, 150, rate, min_states=1, keep_still=True, start_confidence=-1)
    assert 0 < sum(state.origin is Origin.MODEL for track in tracks for state in track.detections) <= len(found)
    for track in tracks:
        assert [x.frame for x in track.detections] == list(
            range(track.detections[0].frame, track.detections[-1].frame + 1)
        )
        assert all(np.isfinite(x.box).all() and x.box.width >= 0 and x.box.height >= 0 for x in track.detections)


def test_the_detector_can_look_at_one_frame_in_four(reef, tmp_path):
    settings = fishannot.AnnotateSettings(rate=5, detect_every=4)
    assert fishannot.annotate(reef[0], tmp_path / "a.csv", settings).tracks == 3
    states = [state for track in fishannot.read_annotations(tmp_path / "a.csv").tracks for state in track.detections]
    assert all((state.origin is Origin.MODEL) <= (state.frame % 4 == 0) and state.shape for state in states)
    assert f1_against(reef[1], tmp_path / "a.csv") > 0.8
    with pytest.raises(fishannot.FishannotError, match="needs a trained model and the learned tracker"):
        replace(settings, model="motion")


def test_a_jerk_of_the_camera_is_not_a_cut(tmp_path):
    school = School.random(1_000_044)
    assert school.shake
    truth = simulate_school(tmp_path / "a.mp4", school).table
    found = tracked(tmp_path / "a.mp4", write_boxes(tmp_path / "boxes.csv", truth, 25), tmp_path / "a.csv")
    assert identity_score(truth, found).switches < 40
