"""Buffering the rows of readers that produce one box at a time."""

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from fishannot.formats import values
from fishannot.formats.records import Gatherer, Remarks
from fishannot.model import Box, PackedTracks, RotatedBox

_BATCH_ROW_COUNT = 20_000
MIN_ANGLE = 0.001
"""In radians. DIVE takes a smaller one for none."""


class RowBuffer:
    """Validates rows in batches, and interprets a `Remarks` object once for all the rows that share it."""

    def __init__(self) -> None:
        self._gatherer = Gatherer()
        self._rows: list[tuple[int, Any, Sequence[Any], Any, Remarks]] = []

    def add(self, track_id: int, frame: Any, box_xyxy: Sequence[Any], confidence: Any, remarks: Remarks) -> None:
        """`frame`, `box_xyxy` and `confidence` may still be text. `track_id` is -1 for a box without a track."""
        self._rows.append((track_id, frame, box_xyxy, confidence, remarks))
        if len(self._rows) == _BATCH_ROW_COUNT:
            self._flush()

    def build_tracks(self, warnings: list[str]) -> PackedTracks:
        self._flush()
        return self._gatherer.tracks(warnings)

    def _flush(self) -> None:
        if not self._rows:
            return
        track_ids, frames, boxes, confidences, remarks = zip(*self._rows, strict=True)
        self._rows = []
        distinct = {id(each): each for each in remarks}
        indices = {key: index for index, key in enumerate(distinct)}
        self._gatherer.add(
            track_ids,
            values.whole_numbers(frames, "a frame", 0, values.MAX_FRAME),
            values.numbers([edge for box in boxes for edge in box], "a box coordinate"),
            values.numbers(confidences, "a confidence"),
            list(distinct.values()),
            np.array([indices[id(each)] for each in remarks]),
        )


def add_rotation(remarks: Remarks, angle: float) -> Remarks:
    """Return remarks that rotate their row's box about its center by `angle` radians, clockwise."""
    if abs(angle) < MIN_ANGLE:
        return remarks
    return remarks._replace(attributes={**remarks.attributes, "rotation": angle})


def get_ring_box(ring: Sequence[float]) -> Box:
    """Return the upright box around x, y, x, y."""
    xs = ring[::2]
    ys = ring[1::2]
    return Box(min(xs), min(ys), max(xs), max(ys))


def fit_rectangle(corners: Sequence[float]) -> RotatedBox | None:
    """Return the rectangle whose four corners, in order, are x, y, x, y, or None for any other quadrilateral."""
    a, b, c, d = map(complex, corners[::2], corners[1::2], strict=True)
    diagonal = abs(c - a)
    tolerance = 0.02 * diagonal
    if abs(a + c - b - d) > tolerance or abs(abs(d - b) - diagonal) > tolerance:
        return None
    center = (a + b + c + d) / 4
    return RotatedBox(center.real, center.imag, abs(b - a), abs(d - a), cmath.phase(b - a)).nearest_to(0)
