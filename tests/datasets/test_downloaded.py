"""Dataset directories as they are downloaded, and our exports in the programs that read them."""

import json
import math
import re

import pytest

from fishannot import Project, convert, evaluate, open_video, read_annotations, write_annotations
from fishannot.cli import main
from fishannot.errors import FormatError, OutputError
from fishannot.jobs.footage import footage_in
from fishannot.model import Annotations, Box, Details, Detection, Origin, Polygons, Track
from tests.formats.foreign_files import format_voc
from tests.helpers import write_images

BOX = 48, 24, 96, 72
YOLO_ROW = "1 0.375 0.5 0.25 0.5\n"
SPLITS = {"train": "Train", "valid": "Test", "test": "Test"}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_dataset(root, layout):
    """Each split has an image with a fish, and one without."""
    image_pattern, label_pattern = layout
    write_file(root / "data.yaml", "train: ../train/images\nnc: 2\nnames: [no, 'cod']\n")
    write_file(root / "README.roboflow.txt", "Exported on March 3, 2024\n")
    for split in SPLITS:
        write_images(root / image_pattern.format(split), [f"{split}1.png", f"{split}2.png"])
        for stem, boxes in ((f"{split}1", [BOX]), (f"{split}2", [])):
            path = root / label_pattern.format(split, stem)
            if path.suffix != ".json":
                write_file(path, YOLO_ROW * len(boxes) if path.suffix == ".txt" else format_voc(boxes))
        if path.suffix == ".json":
            data = {
                "categories": [{"id": 0, "name": "fish"}, {"id": 1, "name": "cod", "supercategory": "fish"}],
                "images": [{"id": k, "file_name": f"{split}{k}.png"} for k in (2, 1)],
                "annotations": [{"image_id": 1, "category_id": 1, "bbox": [48, 24, 48, 48]}],
            }
            write_file(path, json.dumps(data))
    return root


LAYOUTS = {
    "roboflow-yolo": ("{0}/images", "{0}/labels/{1}.txt"),
    "ultralytics": ("images/{0}", "labels/{0}/{1}.txt"),
    "darknet": ("{0}", "{0}/{1}.txt"),
    "roboflow-coco": ("{0}", "{0}/_annotations.coco.json"),
    "cvat-coco": ("images/{0}", "annotations/instances_{0}.json"),
    "roboflow-voc": ("{0}", "{0}/{1}.xml"),
    "voc": ("{0}/JPEGImages", "{0}/Annotations/{1}.xml"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dataset_keeps_its_boxes_and_splits(tmp_path, layout):
    root = write_dataset(tmp_path / "data", LAYOUTS[layout])
    report = convert(root / "data.yaml", tmp_path / "a.fishannot")
    assert (report.boxes, report.failures) == (3, [])
    with Project(tmp_path / "a.fishannot") as project:
        clips = [project.clip(open_video(path)) for path in project.video_paths()]
        assert {clip.video.image_names[0][:-5]: clip.placing.split for clip in clips} == SPLITS
        tracks = [track for clip in clips for track in clip.tracks()]
    assert {(x.labels[0][0], x.detections[0].frame, x.detections[0].box) for x in tracks} == {("cod", 0, BOX)}
    [footage] = footage_in([root], False, print)
    assert (footage.video.image_names[0], len(footage.truth[0].fish)) == ("train1.png", 1)
    scores = evaluate(root, tmp_path / "a.fishannot").figures()
    assert (scores["recall"], scores["precision"]) == (100, 100)


def test_images_that_voc_lists_for_validation_are_not_learned_from(tmp_path):
    write_images(tmp_path / "JPEGImages", ["a.png", "b.png"])
    for stem in "ab":
        write_file(tmp_path / "Annotations" / f"{stem}.xml", format_voc([BOX]))
    write_file(tmp_path / "ImageSets" / "Main" / "val.txt", "a\n")
    assert [list(footage.truth) for footage in footage_in([tmp_path], False, print)] == [[1]]


@pytest.mark.parametrize("format_name", ["yolo", "yolo-obb", "yolo-seg"])
def test_a_yolo_export_reads_back_and_is_replaced_despite_the_ultralytics_cache(tmp_path, numbered, format_name):
    rotated = Box(60, 40, 120, 60).turned(math.radians(20))
    outline = Polygons.from_flat([[[60, 40, 120, 40, 125, 50, 120, 60, 60, 60]]])
    detection = {
        "yolo": Detection(1, Box(*BOX)),
        "yolo-obb": Detection(1, rotated.upright(), rotated=rotated),
        "yolo-seg": Detection(1, outline.extent, shape=outline),
    }[format_name]
    write_annotations(tmp_path / "a.csv", Annotations([Track(0, [detection], (("no", 1.0),))], 5))
    options = {"video": numbered, "format": format_name, "overwrite": True}
    convert(tmp_path / "a.csv", tmp_path / "yolo", **options)
    write_file(tmp_path / "yolo" / "labels" / "train.cache", "")
    convert(tmp_path / "a.csv", tmp_path / "yolo", **options)
    convert(tmp_path / "yolo", tmp_path / "b.csv")
    [track] = read_annotations(tmp_path / "b.csv").tracks
    actual = track.detections[0]
    assert (track.labels[0][0], actual.shape) == ("no", detection.shape)
    assert [*actual.box, *(actual.rotated or ())] == pytest.approx(
        [*detection.box, *(detection.rotated or ())], abs=0.01
    )
    write_file(tmp_path / "yolo" / "labels" / "notes.cache", "")
    with pytest.raises(OutputError, match=r"notes\.cache"):
        convert(tmp_path / "a.csv", tmp_path / "yolo", **options)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("images/a.json", '{"shapes": []}', r"a\.json: is not COCO"),
        ("labels/a.txt", "0 10 10 50 30\n", r"a\.txt: line 1: coordinates must be fractions"),
        ("labels/b.txt", "0 0.5 0.5 0.2 0.2\n", r"b\.txt"),
        ("annotations/a.xml", format_voc([BOX], (640, 480)), r"a\.xml: is for a picture of 640 x 480"),
    ],
)
def test_labels_that_are_not_understood_are_named_with_the_reason(tmp_path, capsys, name, text, reason):
    root = write_images(tmp_path / "data" / "images", ["a.png"]).parent
    write_file(root / name, text)
    for command in (["convert", root, tmp_path / "a.fishannot"], ["count", root, "--out", tmp_path / "counts"]):
        assert main(list(map(str, command))) == 1
        assert re.search(reason, capsys.readouterr().err)
    with pytest.raises(FormatError, match=reason):
        footage_in([root], False, print)


def test_unrelated_files_do_not_stop_unlabelled_footage(tmp_path):
    root = write_images(tmp_path / "data", ["a.png"])
    write_file(root / "notes.txt", "Visibility was poor\n")
    result = Track(0, [Detection(0, Box(*BOX), origin=Origin.MODEL)])
    write_annotations(root / "results" / "data.csv", Annotations([result], 5))
    write_file(root / "MEDIAPRO.XML", "<MediaProfile/>")
    assert convert(root, tmp_path / "a.fishannot").failures == []


def test_mot_truth_gives_ignored_boxes_a_distractor_class(tmp_path, numbered):
    tracks = [Track(k, [Detection(0, Box(*BOX))], ((label, 1.0),)) for k, label in enumerate(["cod", "ignore"], 1)]
    write_annotations(tmp_path / "a.csv", Annotations(tracks, 5))
    convert(tmp_path / "a.csv", tmp_path / "mot", video=numbered, format="mot-truth")
    [path] = (tmp_path / "mot").rglob("gt.txt")
    assert [line.split(",")[6:] for line in path.read_text().split()] == [["1", "1", "1"], ["0", "8", "1"]]
    assert read_annotations(path).tracks[1].labels == (("ignore", 1),)


def test_coco_gives_dive_the_largest_polygon_the_length_and_no_false_point(tmp_path):
    shape = Polygons.from_flat([[[0, 0, 2, 0, 2, 2]], [[10, 10, 50, 10, 50, 30]]])
    points = [{"head": (1, 2), "tail": (3, 4)}, {"head": (1, 2)}, {"tail": (3, 4)}]
    detections = [
        Detection(frame, Box(*BOX), 1, Origin.IMPORTED, shape=shape, details=Details(length=312.5, points=each))
        for frame, each in enumerate(points)
    ]
    write_annotations(tmp_path / "a.json", Annotations([Track(0, detections)], 5))
    data = json.loads((tmp_path / "a.json").read_text())
    both, head, tail = data["annotations"]
    assert (both["segmentation"][0], both["attributes"]["length"]) == ([10, 10, 50, 10, 50, 30], 312.5)
    assert (both["keypoints"], head["keypoints"]) == ([1, 2, 2, 3, 4, 2], [1, 2, 2])
    names = {each["id"]: each["name"] for each in data["keypoint_categories"]}
    assert [(names[each["keypoint_category_id"]], each["xy"]) for each in tail["keypoints"]] == [("tail", [3, 4])]
