import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fishannot
from fishannot import edits
from fishannot.errors import EditError, FishannotError
from fishannot.ml.hub import SAM
from fishannot.model import Box, Details, Detection, Mask, Origin, Polygons, Region, RotatedBox, Spot, Status, Track
from fishannot.model.painting import painted, pixels_of, with_ring
from tests.helpers import contents, lines_of, overlap_of, stock, swimmer

PICTURE = Box(0, 0, 64, 48)
places = st.lists(st.tuples(st.floats(-20, 90), st.floats(-20, 70)), min_size=1, max_size=4).map(np.array)


def drawn(clip, last=4):
    edits.draw_track(clip, 0, Box(0, 0, 40, 10))
    edits.add_state(clip, 0, last, Box(0, 40, 40, 50))


def test_a_long_box_turns_the_short_way_and_keeps_its_length(clip):
    drawn(clip)
    edits.reshape(clip, 0, 0, RotatedBox(20, 5, 40, 10, math.radians(80)))
    edits.reshape(clip, 0, 4, RotatedBox(20, 45, 40, 10, math.radians(-80)))
    middle = clip.track(0).detections[2].rotated
    assert (*middle[:4], abs(math.degrees(middle.angle))) == pytest.approx((20, 25, 40, 10, 90))


def test_interpolation_keeps_notes_and_stops_at_a_reviewed_frame(clip):
    drawn(clip, last=16)
    edits.set_note(clip, 0, 15, "kept")
    edits.mark_reviewed(clip, range(2, 3))
    edits.add_state(clip, 0, 16, Box(0, 19, 40, 29))
    assert [lines_of(clip)[0][frame] for frame in (0, 2, 3, 15)] == [0, 5, 6, 18]
    assert clip.track(0).detections[15].details.notes == ("kept",)


def test_moving_a_detected_box_leaves_its_detected_neighbours(clip):
    stock(clip, swimmer(0, range(3)))
    before = clip.track(0).detections
    edits.reshape(clip, 0, 1, RotatedBox(100, 50, 30, 12, 0))
    assert clip.track(0).detections[::2] == before[::2]


def test_a_trim_never_takes_the_whole_track_and_a_run_does_not_bring_it_back(clip):
    stock(clip, swimmer(0, range(2, 12)))
    with pytest.raises(EditError, match="frames 2 to 11"):
        edits.trim_start(clip, 0, 15)
    edits.trim_end(clip, 0, 4)
    edits.RunResults(clip).add([swimmer(0, range(2, 12))], 20)
    assert lines_of(clip) == {0: {2: 10, 3: 10, 4: 10}}


@given(places, places, st.floats(1, 12))
def test_a_stroke_only_adds_and_rubbing_it_out_leaves_the_rest(first, second, radius):
    def cells(shape):
        whole = np.zeros((48, 64), bool)
        if shape:
            left, top, right, bottom = map(round, shape.extent)
            whole[top:bottom, left:right] = shape.cells()
        return whole

    one, two = (painted(None, stroke, radius, False, (64, 48)) for stroke in (first, second))
    both, rest = (painted(one, second, radius, erase, (64, 48)) for erase in (False, True))
    assert (cells(both) != cells(one) | cells(two)).sum() <= 0.1 * cells(both).sum() + 4
    assert not (cells(one) > cells(both)).any() and not (cells(rest) > cells(one)).any()


def test_a_ring_across_the_outline_cuts_a_notch():
    square, bite = (box.turned().corners() for box in (Box(10, 10, 30, 30), Box(25, 15, 40, 25)))
    cut, joined = (with_ring(Polygons.of([[square]]), bite, way, (64, 48)) for way in (True, False))
    assert [pixels_of(shape.polygons(), PICTURE).sum() for shape in (cut, joined)] == pytest.approx([350, 500], abs=4)


def test_heads_point_the_way_that_simulated_fish_swim_and_a_persons_own_stay(clip, reef):
    for track in reef[1].tracks:
        stock(clip, replace(track, detections=[x for x in track.detections if x.frame < 20], status=Status.PROPOSED))
    edits.find_heads(clip, list(clip.index()))
    for track in clip.tracks():
        travel = np.sign(track.detections[-1].box.centre[0] - track.detections[0].box.centre[0])
        assert np.mean([np.sign(np.subtract(*x.head_and_tail)[0]) == travel for x in track.detections]) > 0.9
        assert track.status is Status.PROPOSED
    stock(clip, swimmer(9, range(6), step=0))
    edits.set_head_and_tail(clip, 9, 2, ((5.0, 16.0), (30.0, 17.0)))
    edits.find_heads(clip, 9)
    heads = [state.head_and_tail[0] for state in clip.track(9).detections]
    assert heads[2] == (5, 16) and all(x < 8 for x, _ in heads)


@pytest.mark.parametrize(("keep_passing", "left"), [(True, range(12)), (False, [0, 1, 2, 8, 9, 10, 11])])
def test_regions_hold_for_later_runs_and_spare_a_persons_tracks(clip, keep_passing, left):
    stock(clip, swimmer(0, range(4, 7), y=30, status=Status.EDITED))
    edits.set_regions(clip, [Region(((35, 0), (65, 0), (65, 96), (35, 96)), keep_passing)])
    edits.RunResults(clip).add([swimmer(0, range(12)), swimmer(0, range(3, 8), y=60)], 20)
    assert {key: list(line) for key, line in lines_of(clip).items()} == {0: [4, 5, 6], 1: list(left)}


def test_a_rename_reaches_every_label_and_merges_scores(clip):
    state = Detection(0, Box(0, 0, 9, 9), details=Details(labels=(("sp1", 0.7),)))
    stock(clip, Track(0, [state], (("cod", 0.6), ("sp1", 0.3))), Track(1, [state], (("sp10", 1.0),)))
    edits.rename_species(clip, "sp1", " cod ")
    assert [track.labels for track in clip.tracks()] == [(("cod", 0.6),), (("sp10", 1.0),)]
    assert clip.track(1).detections[0].details.labels == (("cod", 0.7),)
    assert edits.rename_species(clip, "sp1", "ling") is None


def test_masks_that_arrive_while_a_person_edits_undo_in_order(clip):
    drawn(clip, last=2)
    spots, history, results = clip.spots([0]), [contents(clip)], edits.OutlineResults(clip, "grabcut")

    def arrive(spot):
        results.add([(spot, Mask.from_cells(np.ones((2, 2)), spot.box))])

    for edit in (lambda: arrive(spots[0]), lambda: edits.set_note(clip, 0, 1, "x"), lambda: arrive(spots[1])):
        edit()
        history.append(contents(clip))
    arrive(Spot(2, Box(1, 1, 5, 5)))  # its box has moved since
    assert [bool(state.shape) for state in clip.track(0).detections] == [True, True, False]
    for earlier in reversed(history[:-1]):
        clip.history.undo()
        assert contents(clip) == earlier
    with pytest.raises(EditError, match="undone"):
        arrive(spots[2])


def mean_overlap(tmp_path, video, tracks, method):
    with fishannot.Project(tmp_path / "boxes.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(video))
        bare = [[Detection(x.frame, x.box, origin=Origin.IMPORTED) for x in track.detections] for track in tracks]
        stock(clip, *(replace(track, detections=states) for track, states in zip(tracks, bare, strict=True)))
        assert fishannot.boxes_to_masks(clip, method=method) == sum(map(len, bare))
        pairs = [pair for x in tracks for pair in zip(x.detections, clip.track(x.id).detections, strict=True)]
        assert all(
            made.box == true.box and made.details.attributes["fishannot_outline"] == method for true, made in pairs
        )
        return np.mean([overlap_of(true.shape, made.shape) for true, made in pairs])


def test_grabcut_outlines_simulated_fish(tmp_path, reef, clip):
    assert mean_overlap(tmp_path, reef[0], reef[1].tracks, "grabcut") > 0.78
    with pytest.raises(FishannotError, match="choose from grabcut, sam"):
        fishannot.boxes_to_masks(clip, method="magic")


@pytest.mark.parametrize(("method", "least"), [("grabcut", 0.73), ("sam", 0.75)])
def test_boxes_to_masks_on_real_outlines(tmp_path, shared, needs, method, least):
    needs(*[SAM] * (method == "sam"))
    folder = shared / "footage" / "contours"
    rows = ((x, state) for x in fishannot.read_annotations(folder / "contours.csv").tracks for state in x.detections)
    fish = [state for track, state in rows if (state.details.labels or track.labels)[0][0] != "ignore"]
    tracks = [Track(number, [state]) for number, state in enumerate(fish)]
    assert len(tracks) == 66
    overlap = mean_overlap(tmp_path, folder / "contours.mp4", tracks, method)
    print(f"{method}: mean IoU {overlap:.3f}")
    assert overlap >= least


def test_a_click_segments_a_fish(tmp_path, reef, needs):
    needs(SAM)
    state = next(x for x in reef[1].tracks[0].detections if x.frame == 20)
    with fishannot.Project(tmp_path / "clicks.fishannot", create=True) as project:
        mask = fishannot.segment(project.clip(fishannot.open_video(reef[0])), 20, [state.box.centre])
    assert overlap_of(mask, state.shape) > 0.6


def test_nudging_a_keyframe_keeps_the_masks_between_and_moving_it_frees_them_for_new_ones(clip):
    drawn(clip)
    fishannot.boxes_to_masks(clip)
    before = clip.track(0).detections
    edits.reshape(clip, 0, 0, before[0].rotated._replace(x=before[0].rotated.x + 0.01))
    after = clip.track(0).detections
    assert after[1:] == before[1:] and after[0].box == pytest.approx(before[0].box, abs=0.3)
    edits.add_state(clip, 0, 4, Box(100, 40, 140, 50))
    assert fishannot.boxes_to_masks(clip, clip.index().columns.ids) == 4


def test_a_redrawn_box_takes_its_head_and_tail_along(clip):
    drawn(clip)
    edits.set_head_and_tail(clip, 0, 0, ((40, 5), (0, 5)))
    edits.add_state(clip, 0, 0, Box(100, 60, 120, 70))
    assert np.allclose(clip.track(0).detections[0].head_and_tail, [(120, 65), (100, 65)])


def test_a_gap_is_refused_where_it_would_lose_an_attribute(clip):
    drawn(clip)
    edits.set_attribute(clip, 0, "occluded", True, range(2, 3))
    with pytest.raises(EditError, match="Frame 2 has a note or an attribute"):
        edits.toggle_interpolation(clip, 0, 1)
