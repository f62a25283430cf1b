"""Finding each end of a fish, and which of them is the head."""

from collections.abc import Sequence

import cv2
import numpy as np

from fishannot.model.geometry import Array
from fishannot.model.shapes import all_points
from fishannot.model.tracks import Detection, Point

_TRAVEL_FRAMES = 2
_BRISK = 0.15
"""Body lengths a frame. Slower travel says less, and faster says no more."""
_BULK, _STEADINESS, _KNOWN = 4.0, 1.5, 100.0


def heads_and_tails(states: Sequence[Detection]) -> list[tuple[Point, Point]]:
    """For the states of one track. Points that it already has settle the way round for the frames near them.

    Each frame votes by the direction of travel and by which half is bulkier. The best sequence is the one that also
    turns the fish about least.
    """
    ends, bulk = (np.array(each) for each in zip(*map(_ends, states), strict=True))
    axes = ends[:, 0] - ends[:, 1]
    lengths = np.maximum(np.hypot(*axes.T), 1e-6)
    axes /= lengths[:, None]
    centres, frames = np.array([state.box.centre for state in states]), np.array([state.frame for state in states])
    before, after = (np.clip(np.arange(len(states)) + way * _TRAVEL_FRAMES, 0, len(states) - 1) for way in (-1, 1))
    travel = (centres[after] - centres[before]) / np.maximum(frames[after] - frames[before], 1)[:, None]
    votes = np.clip((travel * axes).sum(axis=1) / lengths / _BRISK, -1, 1) + _BULK * bulk
    for place, state in enumerate(states):
        if known := state.head_and_tail:
            votes[place] = _KNOWN * np.sign(np.subtract(*known) @ axes[place])
    boxes = np.array([state.box for state in states])
    ends = np.clip(ends, boxes[:, None, :2], boxes[:, None, 2:])
    ways = _best_ways(votes, _STEADINESS * (axes[1:] * axes[:-1]).sum(axis=1))
    pairs = (pair[::way].round(1).tolist() for pair, way in zip(ends, ways, strict=True))
    return [(tuple(head), tuple(tail)) for head, tail in pairs]


def _ends(state: Detection) -> tuple[Array, float]:
    """Its two ends, and how far towards the first its weight lies, in body lengths."""
    polygons = state.shape.polygons() if state.shape else []
    moments = max((cv2.moments(polygon[0]) for polygon in polygons), key=lambda each: each["m00"], default=None)
    if not moments or not moments["m00"]:
        box = state.outline_box
        return box.to_picture([(1, 0), (-1, 0)] if box.width >= box.height else [(0, 1), (0, -1)]), 0.0
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    points, axis = all_points(polygons).astype(float), np.array([np.cos(angle), np.sin(angle)])
    along = points @ axis
    low, high = along.min(), along.max()
    # Midway between the outermost points, so that the tail's end is its fork and not the tip of a lobe.
    tips = [points[abs(along - end) <= 0.08 * (high - low)] for end in (high, low)]
    middles = np.array([(tip.min(axis=0) + tip.max(axis=0)) / 2 for tip in tips])
    weight = np.array([moments["m10"], moments["m01"]]) @ axis / moments["m00"]
    return middles + ((high, low) - middles @ axis)[:, None] * axis, (weight - (high + low) / 2) / (high - low)


def _best_ways(votes: Array, agreement: Array) -> list[int]:
    """The signs that maximise the votes plus each neighbouring pair's agreement, by the Viterbi algorithm."""
    ways = np.array([1, -1])
    totals, came_from = votes[0] * ways, []
    for vote, agree in zip(votes[1:], agreement, strict=True):
        options = totals[:, None] + agree * np.outer(ways, ways)
        came_from.append(options.argmax(axis=0))
        totals = options.max(axis=0) + vote * ways
    path = [int(totals.argmax())]
    for choices in reversed(came_from):
        path.append(int(choices[path[-1]]))
    return ways[path[::-1]].tolist()
