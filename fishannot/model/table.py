"""Many boxes as arrays, for work that is too large to do an object at a time."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from fishannot.model.geometry import Array, Box, RotatedBox
from fishannot.model.tracks import Detection, Origin, Spot, Track

NO_AXES = (math.nan,) * 3


class BoxTable(NamedTuple):
    """A row for each box, in frame order."""

    frames: Array
    ids: Array
    boxes: Array
    confidences: Array
    axes: Array
    """(n, 3) the width, height and angle of its rotated box, or NaN."""

    @classmethod
    def of(cls, tracks: Iterable[Track], filled: bool = True) -> Self:
        """Without `filled`, interpolated boxes are left out."""
        return cls.from_rows(
            (state.frame, track.id, *state.box, state.confidence, *(state.rotated[2:] if state.rotated else NO_AXES))
            for track in tracks
            for state in track.detections
            if filled or state.origin is not Origin.INTERPOLATED
        )

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[float, ...]]) -> Self:
        table = np.fromiter(rows, (float, 10))
        table = table[np.lexsort((table[:, 1], table[:, 0]))]
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6], table[:, 7:])

    @classmethod
    def joined(cls, parts: Iterable[BoxTable]) -> Self:
        """End to end, which is frame order for stretches that follow each other."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array | slice) -> BoxTable:
        return BoxTable(*(column[rows] for column in self))

    def rows_on(self, start: int, stop: int | None = None) -> slice:
        """Those on one frame, or on a range of them."""
        return slice(*np.searchsorted(self.frames, (start, start + 1 if stop is None else stop)).tolist())

    def detections_on(self, frame: int) -> list[Detection]:
        found = []
        for edges, confidence, axes in zip(*(each[self.rows_on(frame)].tolist() for each in self[2:]), strict=True):
            box = Box(*edges)
            outline = None if math.isnan(axes[0]) else RotatedBox(*box.centre, *axes)
            found.append(Detection(frame, box, confidence, Origin.MODEL, outline))
        return found

    def spot(self, row: int) -> Spot:
        return Spot(int(self.frames[row]), Box(*self.boxes[row].tolist()))
