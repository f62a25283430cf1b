import csv
import json
import math
from fractions import Fraction

import numpy as np
import pytest

from fishannot import (
    Annotations,
    Project,
    convert,
    count,
    edits,
    evaluate,
    open_video,
    read_annotations,
    write_annotations,
)
from fishannot.model import Box, Detection, Track
from tests.video.tagging import FISH_BOX, find_fish, write_fish_video

ANAMORPHIC = {"pixel_aspect": Fraction(4, 3)}
DISPLAYS = [
    (ANAMORPHIC, (256, 96), Box(160, 12, 224, 36)),
    ({"pixel_aspect": Fraction(2, 3)}, (128, 96), Box(80, 12, 112, 36)),
    (ANAMORPHIC | {"rotation": 90}, (72, 192), Box(9, 24, 27, 72)),
    ({"hflip": True}, (192, 96), Box(24, 12, 72, 36)),
    ({"vflip": True}, (192, 96), Box(120, 60, 168, 84)),
    ({"rotation": 90, "hflip": True}, (96, 192), Box(60, 24, 84, 72)),
    ({"rotation": 90, "vflip": True}, (96, 192), Box(12, 120, 36, 168)),
]
DISPLAYED_BOX = DISPLAYS[0][2]


@pytest.fixture
def anamorphic(tmp_path):
    return write_fish_video(tmp_path / "reef.mp4", **ANAMORPHIC)


def write_csv(path, header, box):
    path.write_text(f"{header}\n1,,1,{','.join(map(str, box))},1,-1,cod,1\n")
    return path


def read_first_box(path):
    return read_annotations(path).tracks[0].detections[0].box


def read_column(path, name):
    return [float(row[name]) for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]


@pytest.mark.parametrize(("tags", "expected_size", "expected_box"), DISPLAYS)
def test_frames_have_their_displayed_shape(tmp_path, tags, expected_size, expected_box):
    video = open_video(write_fish_video(tmp_path / "reef.mp4", **tags))
    assert video.size == video.read(3).shape[1::-1] == expected_size
    assert find_fish(video.read(3)) == pytest.approx(expected_box, abs=1)


@pytest.mark.parametrize(
    ("header", "box"),
    [
        ('# metadata,fps: 5,"exported_by: ""dive:python"""', DISPLAYED_BOX),
        ("# Written on Sat Mar 13 20:01:16 2021 by: dive:python", DISPLAYED_BOX),
        ("#meta fps=5", DISPLAYED_BOX),
        ("# coordinates: displayed", DISPLAYED_BOX),
        ('# metadata,fps: 5,"exported_by: ""fishannot"""', FISH_BOX),
        ("# metadata, fps: 5, exported_by: write_object_track_set_viame_csv", FISH_BOX),
        ('# coordinates: stored\n# metadata,"exported_by: ""dive:python"""', FISH_BOX),
    ],
)
@pytest.mark.parametrize("intermediate", ["same.csv", "same.json", "same.dive.json"])
def test_each_writers_boxes_land_on_the_fish(tmp_path, anamorphic, header, box, intermediate):
    convert(write_csv(tmp_path / "in.csv", header, box), tmp_path / intermediate, rate=5)
    convert(tmp_path / intermediate, tmp_path / "out.csv", video=anamorphic)
    convert(tmp_path / "out.csv", tmp_path / "again.dive.json", video=anamorphic)
    assert read_first_box(tmp_path / "out.csv") == read_first_box(tmp_path / "again.dive.json") == DISPLAYED_BOX


def test_a_box_beyond_the_stored_picture_shows_that_a_file_has_displayed_coordinates(tmp_path, anamorphic):
    source = write_csv(tmp_path / "in.csv", "# metadata,fps: 5", Box(200, 10, 250, 40))
    convert(source, tmp_path / "out.csv", video=anamorphic)
    assert read_first_box(tmp_path / "out.csv") == Box(200, 10, 250, 40)


@pytest.mark.parametrize(("width", "box"), [(192, FISH_BOX), (256, DISPLAYED_BOX)])
def test_a_declared_size_says_which_coordinates_a_file_has(tmp_path, anamorphic, width, box):
    coco = {
        "images": [{"id": 1, "frame_index": 1, "width": width, "height": 96}],
        "categories": [{"id": 1, "name": "cod"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [*box[:2], box.width, box.height]}],
    }
    (tmp_path / "in.json").write_text(json.dumps(coco))
    convert(tmp_path / "in.json", tmp_path / "out.csv", video=anamorphic, rate=5)
    assert read_first_box(tmp_path / "out.csv") == DISPLAYED_BOX


@pytest.mark.parametrize(
    ("keys", "box"), [(("version", "groups", "tracks"), FISH_BOX), (("version", "tracks", "groups"), DISPLAYED_BOX)]
)
def test_our_earlier_dive_json_is_told_from_dives_own(tmp_path, anamorphic, keys, box):
    feature = {"frame": 1, "bounds": box, "attributes": {"fishannot_origin": "model"}}
    values = {"version": 2, "groups": {}, "tracks": {"1": {"id": 1, "features": [feature]}}}
    (tmp_path / "in.json").write_text(json.dumps({key: values[key] for key in keys}))
    convert(tmp_path / "in.json", tmp_path / "out.csv", video=anamorphic, rate=5)
    assert read_first_box(tmp_path / "out.csv") == DISPLAYED_BOX


def test_mot_files_have_stored_pixels_in_both_directions(tmp_path, anamorphic):
    convert(write_csv(tmp_path / "in.csv", "#meta fps=5", DISPLAYED_BOX), tmp_path / "mot.txt", video=anamorphic)
    convert(tmp_path / "mot.txt", tmp_path / "out.csv", video=anamorphic, rate=5)
    assert (read_first_box(tmp_path / "mot.txt"), read_first_box(tmp_path / "out.csv")) == (FISH_BOX, DISPLAYED_BOX)


def test_scoring_compares_files_in_one_coordinate_system(tmp_path, anamorphic):
    truth = write_csv(tmp_path / "reef.csv", "#meta fps=5", DISPLAYED_BOX)
    results = write_csv(tmp_path / "results.csv", "# metadata,fps: 5", FISH_BOX)
    assert evaluate(truth, results).boxes["ap50"] == evaluate(truth, truth).boxes["ap50"] > 0


def test_fish_of_one_length_measure_alike_in_every_direction(tmp_path, anamorphic):
    """In stored pixels, each is 40 pixel heights long."""
    diagonal = 40 / math.sqrt(2)
    tails = [(10 + 30, 10), (10, 10 + 40), (10 + 0.75 * diagonal, 10 + diagonal)]
    rows = (f"{k},,1,5,5,60,60,1,-1,cod,1,(kp) head 10 10,(kp) tail {x} {y}\n" for k, (x, y) in enumerate(tails))
    (tmp_path / "in.csv").write_text("# metadata,fps: 5\n" + "".join(rows))
    with Project(tmp_path / "work.fishannot", create=True) as project:
        clip = project.clip(open_video(anamorphic))
        edits.import_annotations(clip, read_annotations(tmp_path / "in.csv"))
        edits.set_scale(clip, ((0, 0), (0, 50)), 500)
        edits.measure_by_scale(clip, [0, 1, 2], 1)
    count(tmp_path / "work.fishannot", tmp_path / "out")
    assert read_column(tmp_path / "out" / "lengths.csv", "length_mm") == [400, 400, 400]


def test_headings_and_speeds_are_those_of_the_displayed_picture(tmp_path, anamorphic):
    """Each frame, the fish moves 3 stored pixels right and 4 down."""
    rows = (f"1,,{k},{10 + 3 * k},{10 + 4 * k},{40 + 3 * k},{30 + 4 * k},1,-1,cod,1\n" for k in range(4))
    (tmp_path / "reef.csv").write_text("# metadata,fps: 5\n" + "".join(rows))
    count(anamorphic, tmp_path / "out")
    table = tmp_path / "out" / "trajectories.csv"
    assert read_column(table, "heading_deg") == [135] * 4
    assert read_column(table, "speed_px_s") == pytest.approx([5 * np.hypot(4, 4)] * 4, abs=0.01)


def test_ordinary_video_needs_no_conversion(tmp_path):
    path = write_fish_video(tmp_path / "reef.mp4", rotation=180)
    write_annotations(tmp_path / "in.txt", Annotations([Track(1, [Detection(1, FISH_BOX)])], 5))
    report = convert(tmp_path / "in.txt", tmp_path / "out.csv", video=path, rate=5)
    assert (read_first_box(tmp_path / "out.csv"), report.warnings) == (FISH_BOX, [])
