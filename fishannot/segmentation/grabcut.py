"""An outline for a box without any network: GrabCut (Rother et al. 2004), started from a likely oval.

From a bare box, GrabCut keeps one stripe of a striped fish. So the oval, its colours, and what differs from
the frames around decide the fish's core and its surroundings first. GrabCut decides only the band between them.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from fishannot.model import Array, Box, Mask

_CELLS, _MARGIN = 40, 8
_SLANTS = np.array([0, -0.4, 0.4, -0.7, 0.7, -0.88, 0.88])
"""Of the ovals that touch all four sides of a box: 0 is upright, and 1 would be its diagonal."""
_SLANT_COST, _OVAL_SIZE, _OVAL_WEIGHT, _COLOUR_WEIGHT, _BAND = 1.0, 0.88, 5.0, 0.7, 0.6
_COLOUR_STEP = 32

_ACROSS = (np.arange(_CELLS + 2 * _MARGIN) + 0.5 - _MARGIN) / _CELLS * 2 - 1
_X, _Y = np.meshgrid(_ACROSS, _ACROSS)
_IN_BOX = np.maximum(abs(_X), abs(_Y)) < 1
_MIDDLE = np.hypot(_X, _Y) < 0.6
_OVALS = [_OVAL_SIZE - np.sqrt((_X**2 - 2 * slant * _X * _Y + _Y**2) / (1 - slant**2)) for slant in _SLANTS]
"""Positive inside."""


def grabcut_outline(picture: Array, box: Box, others: Sequence[Array] = ()) -> Mask | None:
    """`picture` is BGR, and the box has an area. `others` are pictures from a second or two away."""
    tile = _tile(picture, box)
    kinds = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD], np.uint8)
    labels = kinds[np.digitize(_odds(tile) + _motion_odds(tile, box, others), (-_BAND, 0, _BAND)) * _IN_BOX]
    if (labels & 1).any():
        cv2.setRNGSeed(0)
        cv2.grabCut(tile, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    return Mask.cropped(labels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] & 1, box)


def odds_in(picture: Array, box: Box, others: Sequence[Array] = ()) -> Array:
    """Over a grid that fills the box, the log odds of fish that GrabCut would start from."""
    tile = _tile(picture, box)
    return (_odds(tile) + _motion_odds(tile, box, others))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


def _tile(picture: Array, box: Box) -> Array:
    zoom = _CELLS / np.array([box.width, box.height])
    warp = np.c_[np.diag(zoom), _MARGIN - zoom * box[:2] + (zoom - 1) / 2]
    return cv2.warpAffine(picture, warp, _X.shape, borderMode=cv2.BORDER_REPLICATE)


def _odds(tile: Array) -> Array:
    colours = (tile // _COLOUR_STEP).astype(int) @ (256 // _COLOUR_STEP) ** np.arange(3)

    def contrast(oval: Array) -> float:
        odds = _colour_odds(colours, oval > 0)
        return odds[oval > 0].mean() - odds[_IN_BOX & (oval <= 0)].mean()

    best = np.argmax([contrast(oval) for oval in _OVALS] - _SLANT_COST * abs(_SLANTS))
    prior = odds = _OVAL_WEIGHT * _OVALS[best]
    for _ in range(2):
        fish = _IN_BOX / (1 + np.exp(-odds))
        odds = cv2.GaussianBlur(prior + _COLOUR_WEIGHT * _colour_odds(colours, fish), (0, 0), 1.5)
    return odds


def _motion_odds(tile: Array, box: Box, others: Sequence[Array]) -> Array | float:
    """It counts as far as the box's middle has changed more than its surroundings, so a moving camera mutes it."""
    if not others:
        return 0.0
    changes = [np.linalg.norm(cv2.absdiff(tile, _tile(other, box)).astype(np.float32), axis=2) for other in others]
    change = np.log(np.sort([cv2.GaussianBlur(each, (0, 0), 1) for each in changes], axis=0)[len(others) // 3] + 2)
    around, middle = np.median(change[~_IN_BOX]), np.median(change[_MIDDLE])
    contrast = np.clip(middle - around, 0, 1.5)
    return contrast * np.clip((2 * change - around - middle) / max(middle - around, 0.3), -1.5, 1.5)


def _colour_odds(colours: Array, fish: Array) -> Array:
    """For each cell, the log odds that its colour is a fish's, given how likely each cell is to be fish."""
    on, off = (np.bincount(colours.ravel(), weights.ravel()) / weights.sum() for weights in (1.0 * fish, 1.0 - fish))
    return np.clip(np.log((on + 1e-3) / (off + 1e-3)), -3, 3)[colours]
