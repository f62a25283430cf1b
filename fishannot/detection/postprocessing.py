"""From the network's outputs to fish: boxes, suppression, and then masks for those that are left."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit, logit

from fishannot.detection.config import MASK_FEATURE_COUNT, MASK_STRIDE, MASK_WINDOW, Outputs, compute_position_terms
from fishannot.model import Array, box_iou
from fishannot.pseudolabel.silhouettes import Silhouette

MIN_SCORE = 0.1
_MAX_CANDIDATES, MAX_FISH = 900, 200
_SAME_FISH, _DECAY = 0.6, 2.0
_MAX_MASK_SIDE, _CRUMB = 96, 0.08


class Found(NamedTuple):
    """The fish in one picture, best first."""

    boxes: Array
    """(n, 4) left, top, right and bottom."""
    scores: Array
    cells: Array
    """The grid cell that speaks for each."""


def cell_boxes(outputs: Outputs, cells: Array | slice = slice(None)) -> Array:
    """What these cells of the grid, or all, take for their fish's box, kept inside the picture."""
    height, width = outputs.input_shape
    centers = outputs.cell_centers[cells]
    distances = outputs.ltrb_distances[cells]
    return np.hstack([centers - distances[:, :2], centers + distances[:, 2:]]).clip(
        0, np.array((width, height) * 2, np.float32)
    )


def find(outputs: Outputs, least: float = MIN_SCORE) -> Found:
    """The fish that score more than `least`. Fainter cells still have their say in the boxes."""
    cells = np.flatnonzero(outputs.logits > logit(MIN_SCORE))
    cells = cells[np.argsort(-outputs.logits[cells])]
    boxes = cell_boxes(outputs, cells)
    sized = np.flatnonzero(np.minimum(*(boxes[:, 2:] - boxes[:, :2]).T) > 1)[:_MAX_CANDIDATES]
    kept, merged, decayed = suppressed(boxes[sized], expit(outputs.logits[cells[sized]]), least)
    return Found(merged, decayed, cells[sized[kept]])


def suppressed(boxes: Array, scores: Array, least: float) -> tuple[Array, Array, Array]:
    """Which boxes are left, best first, with their new boxes and scores. `scores` must be falling.

    Near-copies are averaged into the best of them. Matrix NMS then lowers the scores of those that still overlap.
    """
    least, sized = max(least, MIN_SCORE), np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    leaders = np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), least, _SAME_FISH), int)
    votes = (box_iou(boxes[leaders], np.asfortranarray(boxes)) >= _SAME_FISH) * scores**2
    merged = (votes @ boxes / votes.sum(axis=1, keepdims=True)).astype(float)
    above = np.triu(box_iou(merged, merged), 1) ** 2
    excess = (above - above.max(axis=0, initial=0)[:, None]).max(axis=0, initial=0)
    decayed = scores[leaders] * np.exp(-_DECAY * excess)
    order = np.argsort(-decayed)[:MAX_FISH]
    order = order[decayed[order] > least]
    return leaders[order], merged[order], decayed[order]


def outline(outputs: Outputs, cell: int, box: Array) -> tuple[Silhouette, float]:
    """A fish's mask, and how many pixels wide its cells are: less than one for a small fish, more for a large one."""
    (left, top, right, bottom), (_, height, width) = box.tolist(), outputs.mask_features.shape
    (columns, x), (rows, y) = _window(left, right, width), _window(top, bottom, height)
    terms = np.concatenate([outputs.mask_features[:MASK_FEATURE_COUNT, rows, columns], compute_position_terms(x, y)])
    odds = (outputs.kernels[cell] @ terms.reshape(len(terms), -1)).reshape(terms.shape[1:])
    finer = min(max(_MAX_MASK_SIDE // max(odds.shape), 1), 4)
    odds = cv2.resize(odds, None, fx=finer, fy=finer)
    cells = (odds >= min(0, odds.max() - 1)).view(np.uint8)
    if len(cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]) > 1:
        _, parts, measures, _ = cv2.connectedComponentsWithStats(cells)
        areas = measures[:, cv2.CC_STAT_AREA]
        areas[0] = 0
        cells = (areas > _CRUMB * areas.max()).view(np.uint8).take(parts)
    left, top, width, height = cv2.boundingRect(cells)
    cropped = cells[top : top + height, left : left + width]
    return Silhouette(columns.start * finer + left, rows.start * finer + top, cropped, 1), MASK_STRIDE / finer


def _window(low: float, high: float, limit: int) -> tuple[slice, Array]:
    """Along one axis, the mask features that a box's mask may cover, and their places from -1 to 1 across the box."""
    middle, half = (low + high) / 2 / MASK_STRIDE, max(high - low, 1e-3) / 2 / MASK_STRIDE
    start = min(max(math.floor(middle - MASK_WINDOW * half), 0), limit - 1)
    stop = min(max(math.ceil(middle + MASK_WINDOW * half), start + 1), limit)
    return slice(start, stop), (np.arange(start, stop, dtype=np.float32) + (0.5 - middle)) / half
