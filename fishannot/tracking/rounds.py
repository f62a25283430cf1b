"""Linking a stretch in rounds: first only what is all but certain, then across ever longer gaps.

Each round's chains give the next one their speeds and looks, from both sides of a gap.
"""

from collections.abc import Callable

import numpy as np

from fishannot.model import Array
from fishannot.tracking.ends import Ends
from fishannot.tracking.features import link_features
from fishannot.tracking.pairs import likely_pairs
from fishannot.tracking.scorer import Graph
from fishannot.tracking.sightings import NONE, Chains
from fishannot.tracking.stretch import Stretch

Judge = Callable[[Graph], Array]
"""The probability of each of a graph's links."""
_MAX_GAP_S, _GAP_STEPS = 2.4, (4, 45)
_CROWD = (6, 24)  # detections on a frame
REVIEW_REACH = 2
"""The review queue looks across gaps so many times as long."""
_LOOSE_END = 3  # links from an end or a gap
_HIDDEN_POWER = 1.3  # a little above 1, so that a fish which may have stayed in view keeps its id
_HOPELESS = 5e-4  # a link that has scored less is not tried again
_ROUNDS = ((0, 0.98), (0, 0.95), (0.15, 0.93), (0.3, 0.88), (1, 0.8), (1, 0.65), (1, 0.45))
"""The share of the longest gap that each may cross, and how sure it must be."""


def longest_gap(rate: float) -> int:
    """How many steps one link may span."""
    return min(max(round(_MAX_GAP_S * rate), _GAP_STEPS[0]), _GAP_STEPS[1])


def wanted(stretch: Stretch, chances: Array) -> Array:
    """How far each link is worth making, from its two chances.

    In a crowd, nobody can check that the fish which comes out of complete hiding is the one that went in, and people
    who label such footage start a new track. So those links are left to the review queue.
    """
    return chances[:, 0] * (1 - crowding(stretch) * chances[:, 1] ** _HIDDEN_POWER)


def crowding(stretch: Stretch) -> float:
    """From 0 for a few fish to 1 for a crowd."""
    return float(np.interp(len(stretch.seen.steps) / (len(stretch.starts) - 1), _CROWD, (0, 1)))


def link(stretch: Stretch, following: Array, free: Array, judge: Judge) -> Array:
    """Add to the links in `following`. Only the rows that are `free` can be given a predecessor."""
    following, max_gap, hopeless = following.copy(), longest_gap(stretch.rate), np.zeros(0, int)
    for share, least in _ROUNDS:
        chains = Chains(following)
        tails, heads = np.flatnonzero(following == NONE), np.flatnonzero((chains.preceding == NONE) & free)
        gap = min(max(round(share * max_gap), 2), max_gap) if share else 1
        back, on = Ends.of(stretch, chains, tails, -1), Ends.of(stretch, chains, heads, 1)
        pairs = likely_pairs(stretch, back, on, gap)
        pairs = pairs[:, ~np.isin(tails[pairs[0]] * len(free) + heads[pairs[1]], hopeless)]
        if graph := _graph(stretch, chains, back, on, pairs, gap):
            chance = judge(graph)
            hopeless = np.r_[hopeless, (graph.tails * len(free) + graph.heads)[chance < _HOPELESS]]
            sure = np.flatnonzero(chance > least)
            sure = sure[np.argsort(-chance[sure], kind="stable")]
            for ends in (graph.tails, graph.heads):
                sure = sure[np.sort(np.unique(ends[sure], return_index=True)[1])]
            following[graph.tails[sure]] = graph.heads[sure]
    return following


def every_link(stretch: Stretch, following: Array) -> Graph | None:
    """The links of finished tracks, with those that could have been made instead."""
    chains, steps, rows = Chains(following), stretch.seen.steps, np.arange(len(following))
    back, on = Ends.of(stretch, chains, rows, -1), Ends.of(stretch, chains, rows, 1)
    ends, max_gap = np.array([following, chains.preceding]) == NONE, longest_gap(stretch.rate)
    nearby = (chains.along(rows, direction * np.array([_LOOSE_END])) for direction in (1, -1))
    loose = [~there[:, 0] | (np.abs(steps[others[:, 0]] - steps) > _LOOSE_END) for others, there in nearby]
    tails, heads = map(np.flatnonzero, ends)
    joins = likely_pairs(stretch, back.take(tails), on.take(heads), REVIEW_REACH * max_gap)
    pairs = np.c_[likely_pairs(stretch, back, on, max_gap, loose), np.stack([tails[joins[0]], heads[joins[1]]])]
    pairs = np.c_[pairs[:, chains.first[pairs[0]] != chains.first[pairs[1]]], np.stack([rows, following])[:, ~ends[0]]]
    graph = _graph(
        stretch, chains, back, on, np.stack(np.divmod(np.unique(pairs[0] * len(rows) + pairs[1]), len(rows))), max_gap
    )
    return graph and graph._replace(firsts=graph.tails, lasts=graph.heads)


def _graph(stretch: Stretch, chains: Chains, back: Ends, on: Ends, pairs: Array, max_gap: int) -> Graph | None:
    if not pairs.size:
        return None
    back, on = back.take(pairs[0]), on.take(pairs[1])
    features = link_features(stretch, chains, back, on, max_gap)
    return Graph(features, back.rows, on.rows, chains.first[back.rows], chains.last[on.rows], len(chains.first))
