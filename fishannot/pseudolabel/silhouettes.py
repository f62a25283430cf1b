"""The pixels of the working picture that one fish covers, and the detection that they become."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from fishannot.model import Array, Box, Detection, Mask, Origin
from fishannot.video.sampling import Sample

_HALO = 0.3
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_REACH = np.ones((7, 7), np.uint8)
_CHANNEL_MEAN = np.full((1, 3), 0.5, np.float32)


class Silhouette(NamedTuple):
    x: int
    y: int
    cells: Array
    """uint8, 1 on the fish, cropped to its extent."""
    confidence: float

    @classmethod
    def inside(cls, contours: list[Array], confidence: float) -> Self:
        x, y, width, height = cv2.boundingRect(np.concatenate(contours))
        cells = np.zeros((height, width), np.uint8)
        cv2.drawContours(cells, contours, -1, (1,), cv2.FILLED, offset=(-x, -y))
        return cls(x, y, cells, confidence)

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.cells.shape[0]), slice(self.x, self.x + self.cells.shape[1])

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.x + self.cells.shape[1], self.y + self.cells.shape[0])

    def united(self, other: Silhouette) -> Silhouette:
        left, top, right, bottom = map(int, Box.around(np.reshape([self.box, other.box], (4, 2))))
        cells = np.zeros((bottom - top, right - left), np.uint8)
        for part in (self, other):
            cells[part._replace(x=part.x - left, y=part.y - top).window] |= part.cells
        return Silhouette(left, top, cells, max(self.confidence, other.confidence))

    def trimmed(self, difference: Array) -> Silhouette:
        """Less the halo that smoothing puts around a bold fish: rim cells much fainter than those just inside."""
        strength = cv2.transform(difference[self.window], _CHANNEL_MEAN)
        rim = self.cells > cv2.erode(self.cells, _RIM, borderValue=(0,))
        faint = strength < _HALO * cv2.dilate(strength, _REACH)
        cells = (self.cells > (rim & faint)).view(np.uint8)
        x, y, width, height = cv2.boundingRect(cells)
        return (
            Silhouette(self.x + x, self.y + y, cells[y : y + height, x : x + width], self.confidence) if width else self
        )

    def detection(self, sample: Sample, shift: tuple[float, float] = (0, 0)) -> Detection:
        """In the pixels of the source picture, after moving by `shift` working pixels."""
        (rows, columns), (height, width) = self.cells.shape, sample.pixels.shape[:2]
        x, y = min(max(self.x + shift[0], 0), width - columns), min(max(self.y + shift[1], 0), height - rows)
        scale_x, scale_y = sample.source_size[0] / width, sample.source_size[1] / height
        extent = Box(x * scale_x, y * scale_y, (x + columns) * scale_x, (y + rows) * scale_y)
        mask = Mask.from_cells(self.cells, extent)
        return Detection(sample.frame, extent, self.confidence, Origin.MOTION, mask.rotated_box(), mask)
