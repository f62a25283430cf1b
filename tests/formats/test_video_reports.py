"""CVAT, Label Studio, BIIGLE and SharkTrack: files whose frames or coordinates are relative to their video."""

import csv
import json
import math
import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fishannot import convert, count, evaluate, open_video, read_annotations, read_videos, write_annotations
from fishannot.errors import FormatError
from fishannot.formats import describe_video, fit_to_video
from fishannot.jobs.footage import footage_in
from fishannot.model import Annotations, Box, Details, Detection, Origin, Status, Track
from tests.formats.foreign_files import (
    format_biigle,
    format_cvat,
    format_cvat_box,
    format_cvat_task,
    format_label_studio,
    format_sharktrack,
)
from tests.helpers import write_images, write_numbered

BOX = 10, 10, 50, 30
CORNERS = [10, 10, 50, 10, 50, 30, 10, 30]
TWO_FISH = {
    "annotations.xml": format_cvat(
        "".join(f'<track id="{k}" label="cod">{format_cvat_box(30, (10, 10 + k, 50, 30 + k))}</track>' for k in (0, 40))
    ),
    "export.json": format_label_studio([[(31, False, 10, y, 25, 25, 0)] for y in (10, 60)]),
    "report.csv": format_biigle([(k, "cod", "Circle", [[30, 20 + k, 9]], [1.0]) for k in (0, 40)]),
    "output.csv": format_sharktrack([("/bruvs/reef.mp4", 30, k, (10, 10 + k, 50, 30 + k)) for k in (0, 40)]),
}


@pytest.fixture(scope="module")
def source_video(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("reports") / "reef.mp4", 60)


@pytest.fixture
def video_path(tmp_path, source_video):
    (tmp_path / "in").mkdir()
    return Path(shutil.copy(source_video, tmp_path / "in"))


def convert_text(video_path, name, text, rate=None):
    """Return the converted annotations, and each track's boxes by video frame."""
    source = video_path.with_name(name)
    source.write_text(text)
    output_path = video_path.parents[1] / "out.csv"
    convert(source, output_path, video=video_path, rate=rate, overwrite=True)
    annotations = read_annotations(output_path)
    grid = open_video(video_path).grid(annotations.rate)
    return annotations, [
        {grid.video_frame(x.frame): tuple(round(edge, 1) for edge in x.box) for x in track.detections}
        for track in annotations.tracks
    ]


@pytest.mark.parametrize("name", TWO_FISH)
def test_a_report_beside_its_video_is_converted_counted_scored_and_learned_from(tmp_path, video_path, name):
    video_path.with_name(name).write_text(TWO_FISH[name])
    write_numbered(video_path.with_name("other.mp4"), 6)
    assert convert(video_path.parent, tmp_path / "a.fishannot").boxes == 2
    count(video_path.parent, tmp_path / "counts")
    with (tmp_path / "counts" / "maxn.csv").open(encoding="utf-8-sig") as file:
        assert [(row["opcode"], row["maxn"]) for row in csv.DictReader(file)] == [("reef", "2")]
    convert(video_path.with_name(name), tmp_path / "results" / "reef.csv", video=video_path)
    for truth in (video_path.parent, video_path.with_name(name)):
        assert evaluate(truth, tmp_path / "results").figures()["recall"] == 100
    footage = next(x for x in footage_in([video_path.parent], False, print) if x.video.name == "reef")
    grid = footage.video.grid(footage.rate)
    assert {grid.video_frame(frame): len(truth.fish) for frame, truth in footage.truth.items()} == {30: 2}


@pytest.mark.parametrize(("step", "rate"), [(1, None), (1, 5), (6, None)])
def test_cvat_frames_are_video_frames_whatever_rate_is_given(video_path, step, rate):
    shapes = format_cvat_box(6, occluded=1, children='<attribute name="sex">f</attribute>')
    shapes += format_cvat_box(6 + step, outside=1) + format_cvat_box(30) + format_cvat_box(36, (22, 10, 62, 30))
    text = format_cvat(f'<track id="4" label="cod">{shapes}</track>', format_cvat_task(step=step, size=60 // step))
    annotations, [boxes] = convert_text(video_path, "annotations.xml", text, rate)
    expected = {30 + k: (10 + 2 * k, 10, 50 + 2 * k, 30) for k in range(0, 7, step)}
    assert boxes == {6: BOX} | expected
    assert annotations.rate == 30 / step
    assert annotations.tracks[0].detections[0].details.attributes == {"occluded": True, "sex": "f"}


def test_cvat_images_keep_rotations_polygons_and_masks(tmp_path):
    images = write_images(tmp_path / "data" / "images", ["a.png", "b.png"])
    shapes = format_cvat_box(0, (50, 45, 130, 65), label="cod", rotation=90)
    shapes += '<polygon label="cod" points="1,2;9,2;5,8"/><tag label="murky"/>'
    shapes += '<mask label="cod" rle="1, 4, 1" left="20" top="30" width="3" height="2"/>'
    body = f'<image id="0" name="b.png" width="192" height="96">{shapes}</image>'
    (tmp_path / "data" / "annotations.xml").write_text(format_cvat(body, "<task><mode>annotation</mode></task>"))
    convert(images.parent, tmp_path / "out.csv")
    detections = [track.detections[0] for track in read_annotations(tmp_path / "out.csv").tracks]
    assert [(x.frame, x.box) for x in detections] == [(1, (80, 15, 100, 95)), (1, (1, 2, 9, 8)), (1, (20, 30, 23, 32))]
    mask = read_annotations(tmp_path / "data" / "annotations.xml").tracks[2].detections[0].shape
    assert mask.cells().tolist() == [[0, 1, 1], [1, 1, 0]]


def test_a_cvat_project_numbers_frames_across_its_tasks(tmp_path):
    tasks = "".join(format_cvat_task(f"{name}.mp4", extra=f"<id>{k}</id>") for k, name in enumerate("ab"))
    body = "".join(f'<track id="{k}" label="cod" task_id="{k}">{format_cvat_box(5 + 60 * k)}</track>' for k in (0, 1))
    path = tmp_path / "annotations.xml"
    path.write_text(format_cvat(body, f"<project><tasks>{tasks}</tasks></project>"))
    assert [(x.name, x.tracks[0].detections[0].frame) for x in read_videos(path)] == [("a", 5), ("b", 5)]


def test_cvat_coco_has_track_ids_degrees_frame_names_and_masks_that_are_no_crowd(video_path):
    def create_item(image_id, track_id, **attributes):
        attributes = {"occluded": False, "track_id": track_id} | attributes
        return {"image_id": image_id, "category_id": 1, "bbox": [50, 45, 80, 20], "attributes": attributes}

    mask = {"iscrowd": 1, "segmentation": {"size": [96, 192], "counts": [0, 4, 96 * 192 - 4]}}
    items = [create_item(12, 0), create_item(18, 0, rotation=90), create_item(12, 1) | mask]
    data = {
        "categories": [{"id": 1, "name": "cod"}],
        "images": [{"id": frame, "file_name": f"frame_{frame:06}.PNG"} for frame in (12, 18)],
        "annotations": [*items, create_item(18, 1, outside=True)],
    }
    annotations, boxes = convert_text(video_path, "instances_default.json", json.dumps(data))
    assert boxes == [{12: (50, 45, 130, 65), 18: (80, 15, 100, 95)}, {12: (50, 45, 130, 65)}]
    assert annotations.tracks[1].detections[0].details.attributes == {}


@pytest.mark.parametrize("definition", ['"cod"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_never_expanded(tmp_path, definition):
    path = tmp_path / "a.xml"
    path.write_text(
        f"<!DOCTYPE annotations [<!ENTITY name {definition}>]><annotations><meta>&name;</meta></annotations>"
    )
    with pytest.raises(FormatError, match="entities are never expanded"):
        read_annotations(path)


@st.composite
def cvat_tracks(draw):
    texts = st.sampled_from(["cod", 'a "b" <c> & d', "é;ü"])
    tracks = []
    for track_id in sorted(draw(st.sets(st.integers(0, 99), max_size=3))):
        detections = []
        for frame in sorted(draw(st.sets(st.integers(0, 9), min_size=1, max_size=4))):
            left = draw(st.integers(0, 400)) / 4
            box = Box(left, 10, left + 40, 30)
            rotated = draw(st.sampled_from([None, box.turned(math.radians(30))]))
            details = Details(attributes=draw(st.sampled_from([{}, {"occluded": True}, {"tag": "007", "age": 2.5}])))
            origin = draw(st.sampled_from(Origin))
            confidence = draw(st.integers(1, 100)) / 100
            box = rotated.upright() if rotated else box
            detections.append(Detection(frame, box, confidence, origin, rotated, details=details))
        labels = ((draw(texts), draw(st.sampled_from([1.0, 0.25]))),)
        status = draw(st.sampled_from([Status.IMPORTED, Status.EDITED]))
        tracks.append(Track(track_id, detections, labels, 1, status, {"note": draw(texts)}))
    return tracks


def summarize_tracks(tracks):
    def summarize_detection(x):
        geometry = [round(value, 2) for value in (*x.box, *(x.rotated or ()))]
        return x.frame, geometry, x.confidence, x.origin, x.details

    return [(x.id, x.labels, x.status, x.attributes, list(map(summarize_detection, x.detections))) for x in tracks]


@pytest.fixture(scope="module")
def video(source_video):
    return open_video(source_video)


@settings(max_examples=30)
@given(cvat_tracks())
def test_cvat_xml_round_trips_and_shows_each_box_on_its_video_frame(video, tracks):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "reef.xml")
        write_annotations(path, describe_video(Annotations(tracks, 5, [range(2, 4)]), video))
        actual = fit_to_video(read_annotations(path), video, path)
        elements = ElementTree.parse(path).findall("track")
    assert (summarize_tracks(actual.tracks), actual.rate, actual.reviewed) == (
        summarize_tracks(tracks),
        5,
        [range(2, 4)],
    )
    for track, element in zip(tracks, elements, strict=True):
        frames = [x.frame for x in track.detections]
        expected = [(6 * k, "0") for k in frames] + [(6 * k + 1, "1") for k in frames if k + 1 not in frames]
        assert [(int(box.get("frame")), box.get("outside")) for box in element] == sorted(expected)


def test_label_studio_counts_from_1_at_its_own_rate_and_rotates_about_the_corner(video_path):
    moving = [(1, True, 0, 0, 25, 25, 0), (5, False, 50, 0, 25, 25, 0), (45, True, 0, 0, 25, 25, 0)]
    text = format_label_studio([moving, [(25, False, 50, 0, 25, 25, 90)]], fps=24, frame_count=48)
    _, boxes = convert_text(video_path, "export.json", text)
    expected = {k: (round(19.2 * k, 1), 0, round(19.2 * k + 48, 1), 24) for k in range(6)}
    assert boxes == [expected | dict.fromkeys(range(55, 59), (0, 0, 48, 24)), {30: (72, 0, 96, 48)}]
    with pytest.raises(FormatError, match="needs its video"):
        convert(video_path.with_name("export.json"), video_path.with_name("no video.csv"))


def test_biigle_keeps_gaps_shapes_and_every_label_of_an_annotation(video_path):
    shifted = [value + 12 * (index % 2 == 0) for index, value in enumerate(CORNERS)]
    rectangle = "Rectangle", [CORNERS, shifted, [], CORNERS], [0.2, 0.6, None, 1.0333]
    rows = [(1, "cod", *rectangle), (1, "juvenile", *rectangle), (2, "cod", "Point", [[40, 40]], [1.5])]
    rows += [(3, "cod", "Polygon", [[1, 2, 9, 2, 5, 8, 1, 2]], [0]), (4, "murky", "WholeFrame", [], [0, 1])]
    annotations, boxes = convert_text(video_path, "report.csv", format_biigle(rows))
    expected = {6 + k: (10 + k, 10, 50 + k, 30) for k in range(13)}
    assert boxes == [expected | {31: BOX}, {45: (28, 28, 52, 52)}, {0: (1, 2, 9, 8)}]
    assert annotations.tracks[0].labels == (("cod", 1), ("juvenile", 1))
    assert convert_text(video_path, "report.csv", format_biigle(rows[:1]), 5)[1] == [
        {frame: expected[frame] for frame in (6, 12, 18)} | {30: BOX}
    ]


def test_sharktrack_keeps_its_frame_step_and_tells_namesakes_apart(tmp_path):
    (tmp_path / "site 2").mkdir()
    video_path = write_numbered(tmp_path / "site 2" / "left.mp4", 50, fps=25)
    rows = [("site 1\\left.mp4", 8, 0, BOX), *(("site 2\\left.mp4", k, 1, BOX) for k in (8, 16, 40))]
    annotations, boxes = convert_text(video_path, "output.csv", format_sharktrack(rows, fps=25))
    assert (annotations.rate, boxes) == (3.125, [dict.fromkeys((8, 16, 40), BOX)])
    convert(video_path.with_name("output.csv"), tmp_path / "bare.csv", video="site 2/left")
    assert (tmp_path / "bare.csv").read_text() == (tmp_path / "out.csv").read_text().replace("displayed", "stored")


def test_a_report_that_a_spreadsheet_saved_reads_the_same_and_a_bad_row_is_named(video_path):
    text = TWO_FISH["output.csv"]
    saved = "\ufeffSurvey 3\n\n" + text.replace(",", ";").replace("0.9", "0,9") + ";;;\n"
    assert (
        convert_text(video_path, "output.csv", saved)[0].tracks
        == convert_text(video_path, "output.csv", text)[0].tracks
    )
    with pytest.raises(FormatError, match="line 3: ymin must be a number, not 'x'"):
        convert_text(video_path, "output.csv", text.replace(",10,50,50,70", ",10,x,50,70"))


def test_a_report_is_counted_without_its_videos_and_keeps_namesakes_apart(tmp_path):
    rows = [("a/left.mp4", 10, 0, BOX), ("b/left.mp4", 10, 1, BOX), ("b/left.mp4", 10, 2, (60, 10, 90, 30))]
    (tmp_path / "output.csv").write_text(format_sharktrack(rows))
    count(tmp_path / "output.csv", tmp_path / "counts")
    with (tmp_path / "counts" / "maxn.csv").open(encoding="utf-8-sig") as file:
        assert [(row["opcode"], row["maxn"]) for row in csv.DictReader(file)] == [("a/left", "1"), ("b/left", "2")]


def test_cvat_tracks_land_on_the_frames_that_it_exported_as_images(tmp_path):
    write_images(tmp_path / "data" / "images", ["frame_000000.png", "frame_000006.png"])
    text = format_cvat(f'<track id="0" label="cod">{format_cvat_box(6)}</track>', format_cvat_task(step=6, size=2))
    (tmp_path / "data" / "annotations.xml").write_text(text)
    convert(tmp_path / "data", tmp_path / "out.csv")
    assert read_annotations(tmp_path / "out.csv").image_names == {1: "frame_000006.png"}


def test_cvat_mot_has_class_names_and_occlusion_and_offers_the_native_rate(tmp_path, video_path):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt" / "labels.txt").write_text("ling\ncod\n")
    (tmp_path / "gt" / "gt.txt").write_text("7,1,10.0,10.0,40.0,20.0,1,2,0.0\n")
    with pytest.raises(FormatError, match="suggest 30"):
        convert(tmp_path, tmp_path / "a.json", video=video_path)
    convert(tmp_path, tmp_path / "a.json", rate=30)
    [track] = read_annotations(tmp_path / "a.json").tracks
    [detection] = track.detections
    assert (track.labels[0][0], detection.frame, detection.details.attributes) == ("cod", 6, {"occluded": True})
