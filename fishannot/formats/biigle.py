"""Reading BIIGLE's video annotation report: one row per label of an annotation, with keyframes in seconds."""

import json
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any

import numpy as np

from fishannot import defaults
from fishannot.errors import FormatError
from fishannot.formats import json_values, values
from fishannot.formats.keyframes import Keyframes, sample_keyframes
from fishannot.formats.named_columns import compile_signature, read_columns
from fishannot.formats.records import Remarks
from fishannot.formats.resolution import defer_tracks, locate_times
from fishannot.formats.rows import fit_rectangle, get_ring_box
from fishannot.formats.video_names import group_rows
from fishannot.model import UNSPECIFIED_FISH, Annotations, Polygons, RotatedBox
from fishannot.video import Video

SIGNATURE = compile_signature("video_filename", "shape_name", "points", "frames")


@dataclass
class _VideoKeyframes:
    track_ids: list[int] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    boxes: list[RotatedBox] = field(default_factory=list)
    is_linked: list[bool] = field(default_factory=list)
    remarks: list[Remarks] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def read(file: IO[str]) -> list[Annotations]:
    """Return one `Annotations` for each video that has a row. A track's id is its annotation's."""
    table = read_columns(file, SIGNATURE)
    labels, shapes, points, times = map(table.get_texts, ("label_name", "shape_name", "points", "frames"))
    id_texts = table.get_texts("annotation_id", "video_annotation_label_id")
    track_ids = table.parse_cells(partial(values.whole_number, what="annotation_id", lowest=0, highest=2**53), id_texts)
    attributes = table.get_texts("attributes") if table.has_column("attributes") else None
    videos = []
    for name, indices in group_rows(table.get_texts("video_filename")).items():
        rows_by_track: dict[int, list[int]] = {}
        for index in indices:
            rows_by_track.setdefault(track_ids[index], []).append(index)
        keyframes = _VideoKeyframes()
        with json_values.placed_errors() as location:
            for track_id, rows in rows_by_track.items():
                first = rows[0]
                location.now = f"line {table.line_numbers[first]}: points and frames"
                names = dict.fromkeys([labels[row] or UNSPECIFIED_FISH for row in rows])
                remarks = Remarks(tuple([(label, 1.0) for label in names]))
                _read_annotation(keyframes, track_id, remarks, shapes[first].lower(), points[first], times[first])
        annotations = defer_tracks(name, partial(_resolve, keyframes))
        annotations.size = _parse_size(attributes[indices[0]]) if attributes else None
        annotations.warnings += json_values.told(keyframes.skipped)
        videos.append(annotations)
    return videos or [Annotations([], name="")]


def _parse_size(text: str) -> tuple[int, int] | None:
    """BIIGLE records the size only once it has processed the video."""
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
        attributes = json.loads(text)
        return int(attributes["width"]), int(attributes["height"])
    return None


def _read_annotation(
    keyframes: _VideoKeyframes, track_id: int, remarks: Remarks, shape: str, points_text: str, times_text: str
) -> None:
    if shape.replace(" ", "") == "wholeframe":
        keyframes.skipped["whole-frame annotations were left out, since they have no box"] += 1
        return
    if shape == "point":
        keyframes.skipped[f"point annotations were given boxes of {defaults.POINT_BOX_PX} pixels"] += 1
    previous: tuple[float, RotatedBox] | None = None
    for coordinates, time in zip(json.loads(points_text), json.loads(times_text), strict=True):
        if time is None or not coordinates:  # a gap
            previous = None
            continue
        time_s = max(values.number(time, "a time"), 0)
        box, outline = _read_shape(shape, coordinates)
        if previous:
            if time_s < previous[0]:
                raise FormatError(f"the times must be in ascending order, but {time_s:g} follows {previous[0]:g}")
            keyframes.is_linked[-1] = True
            box = box.nearest_to(previous[1].angle) if abs(box.angle - previous[1].angle) > math.pi / 4 else box
        keyframes.track_ids.append(track_id)
        keyframes.times_s.append(time_s)
        keyframes.boxes.append(box)
        keyframes.is_linked.append(False)
        keyframes.remarks.append(remarks._replace(shape=outline) if outline else remarks)
        previous = time_s, box


def _read_shape(shape: str, coordinates: list[Any]) -> tuple[RotatedBox, Polygons | None]:
    if shape == "circle":
        x, y, radius = (values.number(value, "a circle") for value in coordinates)
        return RotatedBox(x, y, 2 * radius, 2 * radius, 0), None
    ring = values.ring_from(coordinates)
    if shape == "point":
        return RotatedBox(ring[0], ring[1], defaults.POINT_BOX_PX, defaults.POINT_BOX_PX, 0), None
    if shape == "rectangle" and len(ring) == 8 and (rectangle := fit_rectangle(ring)):
        return rectangle, None
    if shape == "ellipse":  # the ends of its two axes, in order around it
        a, b, c, d = map(complex, ring[::2], ring[1::2], strict=True)
        center = (a + c) / 2
        angle = math.atan2((c - a).imag, (c - a).real)
        return RotatedBox(center.real, center.imag, abs(c - a), abs(d - b), angle).nearest_to(0), None
    if shape not in ("rectangle", "polygon", "linestring"):
        raise FormatError(f"the shape_name {shape[:40]!r} is unknown")
    ring = ring[:-2] if len(ring) > 6 and ring[:2] == ring[-2:] else ring
    return get_ring_box(ring).turned(), Polygons.from_flat([[ring]]) if shape == "polygon" else None


def _resolve(keyframes: _VideoKeyframes, annotations: Annotations, video: Video | None) -> Annotations:
    """Without a given rate, every video frame is an annotation frame, so that each keyframe keeps its picture."""
    rate = annotations.rate or (video.native_rate if video else defaults.RATE_HZ)
    columns = Keyframes(
        np.array(keyframes.track_ids, np.int64),
        locate_times(np.array(keyframes.times_s), rate, video),
        np.array([value for box in keyframes.boxes for value in box]).reshape(-1, 5),
        np.array(keyframes.is_linked, bool),
        keyframes.remarks,
    )
    # The report has the stored size, but people draw on the picture that the browser displays.
    size = video.size if video and annotations.size == video.geometry.uncorrected.size else annotations.size
    return replace(annotations, tracks=sample_keyframes(columns, annotations.warnings), rate=rate, size=size)
