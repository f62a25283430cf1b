"""Looking at one frame: the whole of it, and for small fish also overlapping tiles at a higher resolution."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from fishannot.detection.config import Outputs, Run
from fishannot.detection.postprocessing import MIN_SCORE, Found, cell_boxes, find, outline, suppressed
from fishannot.detection.preprocessing.input_channels import STEP, Planes, network_size
from fishannot.model import Array, Box, Mask, box_iou
from fishannot.video.base import Size

TILED_PIXELS = 4
"""Tiles are cut from a picture with up to this many times the network's pixels."""
_ENLARGEMENT = 1.25
_TILE_STEP = 0.75
_EDGE_PIXELS, _EDGE_PENALTY = 3, 0.1


class Fish(NamedTuple):
    """In the pixels of the source picture."""

    box: Box
    score: float
    mask: Mask


class Pass(NamedTuple):
    outputs: Outputs
    found: Found
    corner: Array
    scale: Array
    """From the pass's pixels, once `corner` is added, to the source's."""

    def in_source(self, boxes: Array) -> Array:
        return (boxes + np.tile(self.corner, 2)) * np.tile(self.scale, 2)

    def mask(self, index: int) -> Mask:
        return self._mask(self.found.cells[index], self.found.boxes[index])

    def mask_of(self, box: Box) -> Mask:
        """For any box in the source picture, by the cell that comes nearest to finding it."""
        own = np.array(box) / np.tile(self.scale, 2) - np.tile(self.corner, 2)
        fit = box_iou(own[None], cell_boxes(self.outputs))[0] * (1 + 0.3 * expit(self.outputs.logits))
        return self._mask(int(fit.argmax()) if fit.any() else self._cell_at(box.centre), own)

    def guess_at(self, point: Array) -> tuple[Array, float]:
        """The box and score of the cell at a point of the source picture, however unsure it is."""
        cell = self._cell_at(point)
        return self.in_source(cell_boxes(self.outputs)[cell]), float(expit(self.outputs.logits[cell]))

    def _cell_at(self, point: ArrayLike) -> int:
        """Return the cell with the highest score among those that contain `point`, one per level."""
        offsets = np.abs(self.outputs.cell_centers - (point / self.scale - self.corner)).sum(axis=1)
        height, width = self.outputs.input_shape
        level_starts = np.cumsum([0, *(height * width // stride**2 for stride in self.outputs.strides)])
        cells = [start + offsets[start:stop].argmin() for start, stop in pairwise(level_starts)]
        return int(max(cells, key=self.outputs.logits.__getitem__))

    def _mask(self, cell: int, box: Array) -> Mask:
        silhouette, step = outline(self.outputs, cell, box)
        sides = zip(silhouette.box, self.corner.tolist() * 2, self.scale.tolist() * 2, strict=True)
        return Mask.from_cells(
            silhouette.cells, Box(*[(side * step + corner) * scale for side, corner, scale in sides])
        )


class Piece(NamedTuple):
    """What the network gets of a frame: all of it, or a tile."""

    encoded: Array
    corner: Array
    scale: Array
    cut: Array
    """Whether the picture goes on beyond its left, top, right and bottom."""

    def passed(self, outputs: Outputs, least: float = MIN_SCORE) -> Pass:
        """As in FishTrack23, a box that an edge of its tile cuts is scored down tenfold."""
        found = find(outputs, least)
        if self.cut.any():
            near = np.abs(found.boxes - (0, 0, *self.encoded.shape[1::-1])) < _EDGE_PIXELS
            found = found._replace(scores=found.scores * np.where((near & self.cut).any(axis=1), _EDGE_PENALTY, 1))
        return Pass(outputs, found, self.corner, self.scale)


def whole_pass(run: Run, planes: Planes, source: Size, pixels: int) -> Pass:
    [piece] = pieces_of(planes, source, pixels)
    return piece.passed(run(piece.encoded))


def look(run: Run, planes: Planes, source: Size, pixels: int, least: float) -> list[Fish]:
    pieces = pieces_of(planes, source, pixels)
    return fish_in(pieces, [run(pieces[0].encoded)], least)


def pieces_of(planes: Planes, source: Size, pixels: int, tiles: bool = False) -> list[Piece]:
    size = network_size(source, pixels)
    whole = Piece(planes.resized(size).encoded(), np.zeros(2), np.divide(source, size), np.zeros(4, bool))
    return [whole, *(_tiles(planes, source, pixels) if tiles else ())]


def fish_in(pieces: list[Piece], outputs: list[Outputs], least: float) -> list[Fish]:
    """Those of one frame that score more than `least`, best first."""
    tiled = len(pieces) > 1
    passes = [piece.passed(each, MIN_SCORE if tiled else least) for piece, each in zip(pieces, outputs, strict=True)]
    owners = [(each, index) for each in passes for index in range(len(each.found.scores))]
    boxes = np.concatenate([each.in_source(each.found.boxes) for each in passes])
    scores = np.concatenate([each.found.scores for each in passes])
    order = np.argsort(-scores, kind="stable")
    if tiled:
        kept, boxes, scores = suppressed(boxes[order], scores[order], least)
        order = order[kept]
    masks = (owners[index][0].mask(owners[index][1]) for index in order)
    return [Fish(Box(*box), *rest) for box, *rest in zip(boxes.tolist(), scores.tolist(), masks, strict=True)]


def _tiles(planes: Planes, source: Size, pixels: int) -> Iterator[Piece]:
    zoom = _ENLARGEMENT * min(math.sqrt(TILED_PIXELS * pixels / (source[0] * source[1])), _ENLARGEMENT)
    size = np.maximum(np.round(np.multiply(source, zoom) / STEP).astype(int), 2) * STEP
    planes, tile = planes.resized((int(size[0]), int(size[1]))), np.minimum(size, math.isqrt(pixels) // STEP * STEP)
    counts = np.ceil((size - tile) / (_TILE_STEP * tile)).astype(int) + 1
    for top in np.linspace(0, size[1] - tile[1], counts[1]).astype(int):
        for left in np.linspace(0, size[0] - tile[0], counts[0]).astype(int):
            part = Planes(*(x[top : top + tile[1], left : left + tile[0]] for x in planes))
            corner = np.array([left, top])
            yield Piece(part.encoded(), corner, source / size, np.r_[corner > 0, corner + tile < size])
