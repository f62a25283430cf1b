"""One frame to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.model import Array, Detection
from fishannot.video.base import Size

MAX_FISH = 200
_SUBPIXEL_BITS = 4


def _no_boxes() -> Array:
    return np.zeros((0, 4), np.float32)


@dataclass
class Example:
    """Boxes are (n, 4) float32 left, top, right and bottom, in the pixels of the planes."""

    planes: Planes
    owners: Array
    """(h, w) uint8: k + 1 on the mask of box k, and 0 elsewhere."""
    boxes: Array = field(default_factory=_no_boxes)
    outlined: Array = field(default_factory=lambda: np.zeros(0, bool))
    """Which boxes have a mask."""
    unsure: Array = field(default_factory=_no_boxes)
    """Places that may or may not hold a fish. They teach nothing."""
    decoys: Array = field(default_factory=_no_boxes)
    """Places that were taken for a fish and are not one. They are shown more often."""
    complete: bool = True
    """Whether all its fish are known, so that it can be scored on."""
    video: int = 0
    index: int = 0
    """Of its video frame."""
    background_weight: float = 1
    """The loss weight of cells outside every box. It is below 1 where the labels are known to omit some fish."""

    @classmethod
    def of(
        cls,
        planes: Planes,
        source_size: Size,
        fish: Sequence[Detection],
        unsure: Sequence[Detection] = (),
        decoys: Sequence[Detection] = (),
    ) -> Self:
        """From detections in the pixels of the source picture."""
        scale = np.divide(planes.size, source_size)

        def boxes_of(states: Sequence[Detection]) -> Array:
            boxes = np.array([state.box for state in states]).reshape(-1, 4) * np.tile(scale, 2)
            return np.clip(boxes, 0, planes.size * 2).astype(np.float32)

        visible = [state for state, box in zip(fish, boxes_of(fish), strict=True) if (box[2:] - box[:2] >= 1).all()]
        fish, unsure = visible[:MAX_FISH], [*unsure, *visible[MAX_FISH:]]
        owners = np.zeros(planes.size[::-1], np.uint8)
        for number, state in enumerate(fish, 1):
            for polygon in state.shape.polygons() if state.shape else ():
                rings = [np.round((ring * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for ring in polygon]
                cv2.fillPoly(owners, rings, (number,), cv2.LINE_4, _SUBPIXEL_BITS)
        outlined = np.array([state.shape is not None for state in fish], bool)
        return cls(planes, owners, boxes_of(fish), outlined, boxes_of(unsure), boxes_of(decoys))

    @property
    def nbytes(self) -> int:
        return self.planes.now.nbytes + self.planes.usual.nbytes + self.owners.nbytes


def keeping_owners(owners: Array, kept: Array) -> Array:
    """An example's `owners`, numbered afresh for the boxes that are kept."""
    numbers = np.zeros(256, np.uint8)
    numbers[1 + np.flatnonzero(kept)] = 1 + np.arange(kept.sum())
    return cv2.LUT(owners, numbers)
