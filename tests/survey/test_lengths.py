import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fishannot import FishannotError, count, edits, read_annotations, write_annotations
from fishannot.model import Box, Details
from fishannot.survey.calibration import Calibration, read_calibration
from fishannot.survey.stereo import epipolar_line, measure, proposed_match
from fishannot.video.geometry import PictureGeometry
from tests.helpers import RIG, seen_by, stereo_pictures, stock, swimmer
from tests.survey.test_counts import picked

FISH = (-50, 60, 2000), (250, 20, 2100)


def rig_from(tmp_path, values=RIG):
    (tmp_path / "rig.json").write_text(json.dumps(values))
    return read_calibration(tmp_path / "rig.json")


def test_exact_points_give_the_length_and_the_range_and_lie_on_their_lines(tmp_path):
    left, right = seen_by(rig := rig_from(tmp_path), FISH)
    found = measure(rig, left, right)
    assert found == pytest.approx((np.linalg.norm(np.subtract(*FISH)), 2047, 0), abs=1)
    assert np.hypot(*(epipolar_line(rig, left[0], (640, 360)) - right[0]).T).min() < 0.5
    assert measure(rig, left, right + np.array([0, 10])).ray_miss_mm == pytest.approx(23, abs=1.5)
    with pytest.raises(FishannotError, match="which video is the left"):
        measure(rig, right, left + np.array([200, 0]))


def test_the_proposed_match_is_the_same_fish_or_none(tmp_path):
    (left, right), pictures = seen_by(rig := rig_from(tmp_path), FISH), stereo_pictures(rig, FISH)
    assert abs(np.subtract(proposed_match(rig, *pictures, left), right)).max() < 1.5
    assert proposed_match(rig, pictures[0], np.full_like(pictures[1], 90), left) is None


def test_opencvs_and_viames_files_give_one_calibration(tmp_path):
    rig = rig_from(tmp_path)
    parts = dict(zip(("M1", "D1", "M2", "D2", "R", "T"), rig, strict=False))
    for name, keys in (("intrinsics.yml", list(parts)[:4]), ("extrinsics.yml", "RT"), ("a.xml", parts)):
        storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
        for key in keys:
            storage.write(key, np.atleast_2d(parts[key]))
        storage.release()
    names = "cameraMatrixL", "distCoeffsL", "cameraMatrixR", "distCoeffsR", "R", "T"
    np.savez(tmp_path / "a.npz", **dict(zip(names, rig, strict=False)))
    viame = {"R": rig.turn.ravel().tolist(), "T": RIG["T"]}
    for side, matrix, distortion in (("left", *rig[:2]), ("right", *rig[2:4])):
        values = *matrix.diagonal()[:2], *matrix[:2, 2], *distortion
        viame |= {
            f"{key}_{side}": x
            for key, x in zip(("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"), values, strict=True)
        }
    (tmp_path / "a.json").write_text(json.dumps(viame))
    assert all(
        read_calibration(tmp_path / x).saved() == rig.saved() for x in ("intrinsics.yml", "a.xml", "a.npz", "a.json")
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"T": [-0.3, 0, 0]}, "may not be in millimetres"),
        ({"T": [-80, 0, 0]}, "80 apart, so it may not be in millimetres"),
        ({"T": [-140, 0, 0]}, "140 apart, so it may not be in millimetres"),
        ({"T": [-9000, 0, 0]}, "is not in millimetres"),
        ({"R": None}, "has no turn"),
        ({"mtx_L": [1, 2]}, "damaged"),
        ({"image_width": 1280, "image_height": 720}, "for pictures of 1280 x 720, but the left video's are 640 x 360"),
        ({"mtx_L": [[1800, 0, 644], [0, 1810, 356], [0, 0, 1]]}, "for pictures of about 1290 x 710"),
    ],
)
def test_a_calibration_that_would_give_wrong_lengths_is_refused(tmp_path, change, cause):
    with pytest.raises(FishannotError, match=cause):
        rig_from(tmp_path, RIG | change).check_size("left", (640, 360))


@pytest.mark.parametrize("baseline_mm", [160, 199.5, 700, 1400])
def test_a_usual_rig_in_millimetres_needs_no_unit(tmp_path, baseline_mm):
    assert rig_from(tmp_path, RIG | {"T": [-baseline_mm, 0, 0]}).shift[0] == -baseline_mm


def test_lengths_follow_their_scale_and_their_points_and_doubtful_ones_stay_out_of_the_archive(clip, tmp_path):
    stock(clip, swimmer(0, range(4)), swimmer(1, range(4), 50), swimmer(2, range(4), 70))
    for track_id in (0, 2):
        edits.set_head_and_tail(clip, track_id, 1, ((10, 10), (40, 50)))
    with pytest.raises(FishannotError, match="no scale yet"):
        edits.measure_by_scale(clip, 0, 1)
    edits.set_scale(clip, ((0, 0), (100, 0)), 100)
    edits.measure_by_scale(clip, [0, 2], 1)
    edits.set_scale(clip, ((0, 0), (100, 0)), 400)
    edits.set_head_and_tail(clip, 2, 1, None)
    for frame, found in enumerate([(300, 2000, 3), (310, 2100, 4), (900, 9000, 25)]):
        edits.keep_stereo_length(clip, 1, frame, ((10, 55), (30, 55)), found)
    edits.set_species(clip, [0, 1, 2], "Labridae")
    write_annotations(tmp_path / "a.csv", edits.export_annotations(clip)[0])
    count(tmp_path / "a.csv", tmp_path / "out")
    rows = picked(tmp_path / "out" / "lengths.csv", "track", "length_mm", "method", "doubts")
    assert rows[0] == ("0", "200", "scale", "") and rows[3:] == [
        ("1", "900", "stereo", "beyond 8 m; ray miss over 20 mm")
    ]
    assert picked(tmp_path / "out" / "a_Length.csv", "length_mm") == [("200",), ("305",)]


def test_the_error_on_the_shared_rig_is_under_one_percent(shared):
    rig, random, errors = read_calibration(shared / "survey" / "stereo-calibration.json"), np.random.default_rng(0), []
    rig.check_size("left", (4272, 2848))
    for _ in range(1000):
        middle, way = np.r_[random.uniform(-0.25, 0.25, 2), 1] * random.uniform(1000, 3000), random.normal(size=3)
        half = way / np.linalg.norm(way) * random.uniform(100, 600) / 2
        left, right = seen_by(rig, [middle - half, middle + half]) + random.normal(0, 0.5, (2, 2, 2))
        errors.append(abs(measure(rig, left, right).length_mm / (2 * np.linalg.norm(half)) - 1))
    print(f"median error {np.median(errors):.2%}")
    assert np.median(errors) < 0.01


def test_a_length_of_nothing_is_refused(clip):
    stock(clip, swimmer(0, range(4)))
    edits.set_head_and_tail(clip, 0, 1, ((10, 10), (13, 10)))
    edits.set_scale(clip, ((0, 0), (100, 0)), 1)
    with pytest.raises(FishannotError, match="0 mm long"):
        edits.measure_by_scale(clip, 0, 1)


def get_length(clip, track_id=0, frame=1):
    return clip.detections_on(frame)[track_id].details.length


def test_a_scales_length_follows_its_ends(clip):
    stock(clip, swimmer(0, range(4)))
    edits.set_head_and_tail(clip, 0, 1, ((12, 15), (13, 16)))
    edits.set_scale(clip, ((0, 0), (100, 0)), 400)
    edits.measure_by_scale(clip, 0, 1)
    edits.set_head_and_tail(clip, 0, 1, ((12, 15), (42, 15)))
    assert get_length(clip) == 120
    edits.flip_heads(clip, 0)
    assert get_length(clip) == 120
    edits.reshape(clip, 0, 1, Box(100, 50, 162, 63).turned())
    assert get_length(clip) == pytest.approx(4 * math.dist(*clip.detections_on(1)[0].head_and_tail), abs=0.1)
    assert get_length(clip) == pytest.approx(240, abs=1)


def test_a_stereo_length_follows_a_correction_but_not_a_move_to_another_fish(clip):
    stock(clip, swimmer(0, range(4)))
    edits.keep_stereo_length(clip, 0, 1, ((10, 15), (40, 15)), (300, 2000, 3))
    edits.set_head_and_tail(clip, 0, 1, ((10, 15), (43, 15)))
    assert get_length(clip) == 330
    edits.set_head_and_tail(clip, 0, 1, ((110, 15), (143, 15)))
    assert (get_length(clip), clip.detections_on(1)[0].details.attributes) == (None, {})


def test_an_imported_length_follows_its_ends_in_both_of_its_cells(clip, tmp_path):
    track = swimmer(0, range(1, 2))
    details = Details(0.25, attributes={"length": 0.25}, points={"head": (10, 15), "tail": (30, 15)})
    stock(clip, replace(track, detections=[replace(track.detections[0], details=details)]))
    edits.set_head_and_tail(clip, 0, 1, ((10, 15), (40, 15)))
    write_annotations(tmp_path / "a.csv", edits.export_annotations(clip)[0])
    assert read_annotations(tmp_path / "a.csv").tracks[0].detections[0].details.length == 0.375


FISHEYE_MATRIX = np.array([[500, 2, 960], [0, 505, 540], [0, 0, 1]], float)
FISHEYE_TERMS = np.array([0.05, 0.02, -0.01, 0.002])
FISHEYE_RIG = RIG | {"mtx_L": FISHEYE_MATRIX.tolist(), "mtx_R": FISHEYE_MATRIX.tolist()}
FISHEYE_RIG |= {"dist_L": FISHEYE_TERMS.tolist(), "dist_R": FISHEYE_TERMS.tolist()}


@pytest.mark.parametrize("head", [(0, 0, 2000), (900, 500, 1200), (-2500, 300, 700)])
@pytest.mark.parametrize(
    ("keys", "lens_model"), [({}, "fisheye"), ({"distortion_model": "equidistant"}, None), ({"fisheye": True}, None)]
)
def test_a_fisheye_rig_measures_what_opencv_projects(tmp_path, head, keys, lens_model):
    (tmp_path / "rig.json").write_text(json.dumps(FISHEYE_RIG | keys))
    rig = Calibration.of(read_calibration(tmp_path / "rig.json", lens_model=lens_model).saved())
    fish = np.array([[head, np.add(head, (300, 0, 0))]], float)
    poses = (np.zeros(3), np.zeros(3)), (cv2.Rodrigues(rig.turn)[0], rig.shift)
    left, right = (
        cv2.fisheye.projectPoints(fish, *pose, FISHEYE_MATRIX, FISHEYE_TERMS, alpha=2 / 500)[0][0] for pose in poses
    )
    measurement = measure(rig, left, right)
    assert (measurement.length_mm, measurement.ray_miss_mm) == pytest.approx((300, 0), abs=0.1)
    assert np.hypot(*(epipolar_line(rig, left[0], (1920, 1080)) - right[0]).T).min() < 0.5


@pytest.mark.parametrize(("key", "value"), [("fisheye_model", 1), ("distortion_model", "fisheye")])
def test_yaml_can_name_its_lens_model(tmp_path, key, value):
    storage = cv2.FileStorage(str(tmp_path / "rig.yml"), cv2.FILE_STORAGE_WRITE)
    for name, values in FISHEYE_RIG.items():
        storage.write(name, np.array(values, float, ndmin=2))
    storage.write(key, value)
    storage.release()
    assert read_calibration(tmp_path / "rig.yml").lens_model == "fisheye"


def test_four_distortion_terms_are_never_guessed(tmp_path):
    with pytest.raises(FishannotError, match="choose its lens model"):
        rig_from(tmp_path, FISHEYE_RIG | {"camera_model": "pinhole"})
    saved = read_calibration(tmp_path / "rig.json", lens_model="pinhole").saved()
    del saved["lens_model"]
    with pytest.raises(FishannotError, match="choose its lens model"):
        measure(Calibration.of(saved), ((900, 500), (950, 500)), ((800, 500), (850, 500)))


@pytest.mark.parametrize(
    ("geometry", "scale", "offset"),
    [
        (PictureGeometry(640, 360, 0, False, 854, 360), (854 / 640, 1), (0, 0)),
        (PictureGeometry(480, 360, 0, False, 640, 360), (1, 1), (0, 0)),
        (PictureGeometry(640, 360, 0, True, 640, 360), (1, -1), (0, 360)),
    ],
)
def test_a_calibration_of_stored_or_displayed_pixels_measures_the_displayed_picture(tmp_path, geometry, scale, offset):
    rig = rig_from(tmp_path)
    left, right = np.array(seen_by(rig, FISH)) * scale + offset
    fitted = rig.fit_to_picture("left", geometry).fit_to_picture("right", geometry)
    assert measure(fitted, left, right).length_mm == pytest.approx(math.dist(*FISH))
    assert np.hypot(*(epipolar_line(fitted, left[0], geometry.size) - right[0]).T).min() < 0.7


def test_a_proposed_match_off_its_line_shows_a_ray_miss(tmp_path):
    rig = rig_from(tmp_path)
    left_pixels, right_pixels = stereo_pictures(rig, FISH)
    left, right = seen_by(rig, FISH)
    match = proposed_match(rig, left_pixels, np.roll(right_pixels, 3, axis=0), left)
    assert np.abs(np.subtract(match, right) - (0, 3)).max() < 1.5
    assert measure(rig, left, match).ray_miss_mm == pytest.approx(7, abs=3)
