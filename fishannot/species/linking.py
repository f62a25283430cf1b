"""Which boxes show one fish, where a file gives each box an id of its own. No box is moved or dropped."""

import numpy as np
import scipy

from fishannot.evaluation.pairs import best_matching, overlapping, ranks
from fishannot.model import Array, PackedTracks

_GAP_S, _MARGIN, _LEAST_IOU, _LONE_SHARE = 0.12, 0.1, 0.3, 0.9


def fish_of(tracks: PackedTracks, rate: float | None, kinds: Array | None = None) -> Array:
    """A number from 0 for each box. Without a rate, frames are unrelated. Boxes of two `kinds` are never one fish."""
    owners, lone = tracks.spread(np.arange(len(tracks))), np.flatnonzero(tracks.spread(tracks.heads.counts == 1))
    kinds = np.zeros(len(owners), int) if kinds is None else kinds
    if rate and len(lone) >= _LONE_SHARE * len(owners) > 0:
        owners[lone] = len(tracks) + _chains(tracks.rows.frames[lone], tracks.rows.boxes[lone], kinds[lone], rate)
    return ranks(owners * (kinds.max(initial=0) + 1) + kinds)


def _chains(frames: Array, boxes: Array, kinds: Array, rate: float) -> Array:
    """It links with caution, since a chain that passes to another fish gives one of them the wrong name."""
    boxes = boxes + _MARGIN * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (-1, -1, 1, 1)
    following = np.full(len(frames), -1)
    for gap in range(1, max(round(_GAP_S * rate), 1) + 1):
        pairs = overlapping(frames + gap, boxes, frames, boxes)
        free = (
            (following[pairs.true] < 0) & ~np.isin(pairs.found, following) & (kinds[pairs.true] == kinds[pairs.found])
        )
        pairs = pairs.take(free & (pairs.iou > _LEAST_IOU))
        links = pairs.take(best_matching(*pairs))
        following[links.true] = links.found
    linked = np.flatnonzero(following >= 0)
    graph = scipy.sparse.csr_matrix((np.ones(len(linked)), (linked, following[linked])), shape=(len(frames),) * 2)
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
