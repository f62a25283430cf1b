"""Measure the CPU time of each reader of another tool's labels, against a bare parse of the same files.

python -m tests.benchmarks.readers [--boxes N...] [--formats NAME...]
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fishannot import open_video
from fishannot.formats.layout import read_labels
from fishannot.formats.resolution import resolve_annotations
from fishannot.model import PackedTracks
from fishannot.model.packed import in_bulk
from tests.formats import foreign_files
from tests.helpers import write_images, write_numbered

TRACK_LENGTH = 50
BOXES_PER_IMAGE = 10


def generate_tracks(box_count):
    corners = np.random.default_rng(0).uniform(0, 50, (box_count // TRACK_LENGTH, TRACK_LENGTH, 2))
    return np.concatenate((corners, corners + 20), axis=2).round(2).tolist()


def format_cvat(tracks):
    bodies = ("".join(foreign_files.format_cvat_box(*row) for row in enumerate(boxes)) for boxes in tracks)
    return foreign_files.format_cvat("".join(f'<track id="{k}" label="cod">{x}</track>' for k, x in enumerate(bodies)))


def format_cvat_coco(tracks):
    images = [{"id": frame, "file_name": f"frame_{frame:06}.png"} for frame in range(TRACK_LENGTH)]
    items = [
        {"image_id": frame, "category_id": 1, "bbox": box, "attributes": {"occluded": False, "track_id": track_id}}
        for track_id, boxes in enumerate(tracks)
        for frame, box in enumerate(boxes)
    ]
    return json.dumps({"categories": [{"id": 1, "name": "cod"}], "images": images, "annotations": items})


def format_label_studio(tracks):
    return foreign_files.format_label_studio(
        [[(k, k < TRACK_LENGTH, *box[:2], 9, 9, 0) for k, box in enumerate(boxes, 1)] for boxes in tracks]
    )


def format_biigle(tracks):
    times = [round(frame / 30, 4) for frame in range(TRACK_LENGTH)]
    return foreign_files.format_biigle(
        (track_id, "cod", "Rectangle", [[a, b, c, b, c, d, a, d] for a, b, c, d in boxes], times)
        for track_id, boxes in enumerate(tracks)
    )


def format_sharktrack(tracks):
    rows = (("reef.mp4", frame, k, box) for k, boxes in enumerate(tracks) for frame, box in enumerate(boxes))
    return foreign_files.format_sharktrack(rows)


def format_yolo(boxes):
    return "".join(f"0 {box[0] / 100:.6f} {box[1] / 100:.6f} 0.100000 0.200000\n" for box in boxes)


def parse_csv(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def parse_biigle(path):
    return [(json.loads(row[11]), json.loads(row[12])) for row in parse_csv(path)[1:]]


FORMATS = {
    "cvat": (".xml", format_cvat, ElementTree.parse),
    "cvat-coco": (".json", format_cvat_coco, lambda path: json.loads(path.read_text())),
    "label-studio": (".json", format_label_studio, lambda path: json.loads(path.read_text())),
    "biigle": (".csv", format_biigle, parse_biigle),
    "sharktrack": (".csv", format_sharktrack, parse_csv),
    "yolo": (".txt", format_yolo, lambda path: [list(map(float, x.split())) for x in path.read_text().splitlines()]),
    "voc": (".xml", foreign_files.format_voc, ElementTree.parse),
}


def measure_format(name, box_count, directory):
    """Return the CPU seconds of the reader and of the bare parse."""
    suffix, format_text, parse = FORMATS[name]
    tracks = generate_tracks(box_count)
    if name in ("yolo", "voc"):
        source = write_images(directory / "images", ["0.png"])
        video_path = source
        paths = [source / f"{index}{suffix}" for index in range(box_count // BOXES_PER_IMAGE)]
        for path, boxes in zip(paths, np.reshape(tracks, (-1, BOXES_PER_IMAGE, 4)).tolist(), strict=True):
            path.write_text(format_text(boxes))
            if path.stem != "0":
                path.with_suffix(".png").write_bytes((source / "0.png").read_bytes())
        video = None
    else:
        video_path = write_numbered(directory / "reef.mp4", 60)
        video = open_video(video_path)
        source = directory / f"labels{suffix}"
        source.write_text(format_text(tracks))
        paths = [source]
    del tracks
    start = time.process_time()
    with in_bulk():
        for path in paths:
            parse(path)
    middle = time.process_time()
    annotations = resolve_annotations(read_labels(source, video_path), video, source)
    assert PackedTracks.of(annotations.tracks).box_count == box_count
    return time.process_time() - middle, middle - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boxes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    options = parser.parse_args()
    for box_count in options.boxes:
        for name in options.formats:
            with tempfile.TemporaryDirectory() as directory:
                reader_s, parse_s = measure_format(name, box_count, Path(directory))
            per_box = f"{1e6 * reader_s / box_count:.1f} us per box"
            print(f"{name}, {box_count} boxes: {reader_s:.2f} s, {per_box}, {reader_s / parse_s:.1f}x", flush=True)


if __name__ == "__main__":
    main()
