"""Chains that overlap in time, because the detector gave one fish two boxes for a while."""

import numpy as np

from fishannot.model import Array
from fishannot.model.geometry import paired_overlap
from fishannot.model.tracks import SAME_FISH_IOU
from fishannot.tracking.sightings import NONE, Chains
from fishannot.tracking.stretch import Stretch


def stitched(stretch: Stretch, following: Array, free: Array) -> Array:
    """A chain that ends on another, which has lain on it from its own start, takes over the rest of that one."""
    steps, boxes = stretch.seen[:2]
    chains, following, ends = Chains(following), following.copy(), np.flatnonzero(following == NONE)
    twins = stretch.neighbours[ends, 0]
    onward = following[twins]
    likely = (onward != NONE) & free[onward] & (steps[chains.first[twins]] > steps[chains.first[ends]])
    likely &= paired_overlap(boxes[ends], boxes[twins])[0] >= SAME_FISH_IOU
    for end, twin in zip(ends[likely].tolist(), twins[likely].tolist(), strict=True):
        ours, theirs = (chains.order[chains.place[chains.first[row]] : chains.place[row] + 1] for row in (end, twin))
        beside = np.stack([np.interp(steps[theirs], steps[ours], edge) for edge in boxes[ours].T], axis=1)
        if following[twin] != NONE and paired_overlap(beside, boxes[theirs])[0].mean() >= SAME_FISH_IOU:
            following[end], following[twin] = following[twin], NONE
    return following
