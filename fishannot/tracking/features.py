"""What the linking score is told of each possible link.

The groups are those of FishTrack23's TUT tracker (motion, appearance, neighbours, box consistency), with outlines,
the follower, and how this footage usually behaves. Everything is in the fish's own size, so none of it depends on
the picture's. Changing any of it needs new weights, and a new model format for those that users have trained.
"""

import math
from typing import NamedTuple

import numpy as np

from fishannot.model import Array
from fishannot.model.geometry import paired_overlap
from fishannot.tracking.appearance import PATTERN
from fishannot.tracking.cues import FOLLOWED
from fishannot.tracking.ends import Ends
from fishannot.tracking.sightings import NONE, Chains
from fishannot.tracking.stretch import Stretch

HABITS = 19
"""The last so many features describe the stretch as a whole."""
_MAX_CELLS = 100_000
_COUNTS = np.arange(1, FOLLOWED + 1)[:, None]


class _Links(NamedTuple):
    tails: Ends
    heads: Ends
    gaps: Array
    """(n, 1) steps."""
    step: Array
    """(n, 4) from the tail's values to the head's."""
    unit: Array
    """(n, 4) takes values to the fish's size, mirrored so that it swims right and down."""


def link_features(stretch: Stretch, chains: Chains, tails: Ends, heads: Ends, max_gap: int) -> Array:
    """(links, features) float32, for a row of `tails` and of `heads` each."""
    a, b = tails.rows, heads.rows
    step, sides = stretch.values[b] - stretch.values[a], (stretch.sides[a] + stretch.sides[b]) / 2
    scale = sides**0.7 * np.sqrt(sides.prod(axis=1, keepdims=True)) ** 0.3
    unit = np.hstack([np.copysign(1 / scale, step[:, :2]), np.ones_like(scale)])
    links = _Links(tails, heads, (stretch.seen.steps[b] - stretch.seen.steps[a])[:, None], step, unit)
    following = np.where(chains.following == NONE, stretch.guesses, chains.following)
    groups = (
        *_motion(stretch, links),
        *_boxes(stretch, links),
        *_neighbours(stretch, links, following),
        *_looks(stretch, links),
        *_outlines(stretch, links),
        *_follower(stretch, links),
        *(column for ends in (tails, heads) for column in _standing(stretch, ends)),
        *(chains.following[a] == b, chains.following[a] != NONE, chains.preceding[b] != NONE),
        np.broadcast_to(_habits(stretch, chains, following, max_gap), (len(a), HABITS)),
    )
    return np.hstack([each.reshape(len(a), -1) for each in groups], dtype=np.float32)


def _squashed(values: Array, fine: float = 0.08) -> Array:
    return np.arcsinh((values / fine).astype(np.float32)) / 2


def _motion(stretch: Stretch, links: _Links) -> list[Array]:
    tails, heads, gaps, step, unit = links
    misses = [step, step - gaps * (tails.quick[:, 1] + heads.quick[:, 1]) / 2]
    for tail, head in ((tails.quick, heads.quick), (tails.slow, heads.slow)):
        misses += [head[:, 0] - tail[:, 0] - gaps * each[:, 1] for each in (tail, head)]
    scaled = np.stack(misses, axis=1) * unit[:, None]
    drift = stretch.seen.drift[heads.rows] - stretch.seen.drift[tails.rows]
    return [
        *(_squashed(scaled), _squashed(np.hypot(scaled[..., 0], scaled[..., 1]))),
        *(_squashed((step[:, :2] + drift) * unit[:, :2]), _squashed(step[:, :2] * unit[:, :2] / gaps, 0.03)),
        *(np.log(gaps), gaps == 1, gaps == 2),
    ]


def _corners(values: Array) -> Array:
    half = np.exp(values[:, 2:]) / 2
    return np.hstack([values[:, :2] - half, values[:, :2] + half])


def _boxes(stretch: Stretch, links: _Links) -> list[Array]:
    """A fish that is half hidden, or cut by the picture's edge, keeps one end of its box."""
    tails, heads, gaps, _, unit = links
    a, b = _corners(stretch.values[tails.rows]), _corners(stretch.values[heads.rows])
    onward, backward = (np.tile(each.slow[:, 1, :2] * gaps, 2) for each in (tails, heads))
    edges = np.abs(b - a - (onward + backward) / 2) * np.abs(np.tile(unit[:, :2], 2))
    picture, (first, last) = np.array([0, 0, *stretch.size]), stretch.seen.boxes[[tails.rows, heads.rows]]
    return [
        *paired_overlap(a, b),
        *(paired_overlap(a + moved, b)[0] for moved in (onward, backward, (onward + backward) / 2)),
        *(_squashed(np.minimum(edges[:, :2], edges[:, 2:])), _squashed(np.maximum(edges[:, :2], edges[:, 2:]))),
        *(paired_overlap(box, picture)[1] for box in (first + onward, last - backward)),
        np.log(stretch.girth[tails.rows] * stretch.girth[heads.rows] / math.prod(stretch.size)) / 4 + 1,
        (stretch.values[tails.rows] + stretch.values[heads.rows])[:, 2:] @ (0.5, -0.5),
        *(
            _in_the_gap(
                stretch, first + (last - first) * on / gaps, stretch.seen.steps[tails.rows] + on[:, 0], gaps > 1
            )
            for on in ((gaps + 1) // 3, gaps - (gaps + 1) // 3)
        ),
    ]


def _in_the_gap(stretch: Stretch, boxes: Array, steps: Array, wanted: Array) -> Array:
    """What was detected where the fish would be: itself, perhaps, or something to hide behind."""
    found, own_steps = np.zeros((len(boxes), 3)), stretch.seen.steps[stretch.starts[:-1]]
    frames = np.minimum(np.searchsorted(own_steps, steps), len(own_steps) - 1)
    rows, most = np.flatnonzero(wanted[:, 0] & (own_steps[frames] == steps)), stretch.edges.shape[2]
    for part in np.array_split(rows, 1 + len(rows) * most // _MAX_CELLS):
        left, top, right, bottom = stretch.edges.take(frames[part], 1)
        own = boxes[part].T[..., None].astype(np.float32)
        touching = (right > own[0]) & (left < own[2]) & (bottom > own[1]) & (top < own[3])
        which, places = np.divmod(np.flatnonzero(touching), most)
        at = frames[part[which]]
        others = np.minimum(stretch.starts[at] + places, stretch.starts[at + 1] - 1)
        iou, covered, covering = paired_overlap(boxes.take(part[which], 0), stretch.seen.boxes.take(others, 0))
        for column, values in zip(found.T, (iou, covered, covered**2 * (1 - covering)), strict=True):
            np.maximum.at(column, part[which], values)
    return found


def _neighbours(stretch: Stretch, links: _Links, following: Array) -> list[Array]:
    """Fish in a school move together, and so does everything when the camera jerks."""
    steps, columns = stretch.seen.steps, []
    rows = np.flatnonzero(following != NONE)
    moves = (stretch.values[following[rows], :2] - stretch.values[rows, :2]) / (steps[following[rows]] - steps[rows])[
        :, None
    ]
    for ends, owners in ((links.tails, rows), (links.heads, following[rows])):
        known = np.zeros((len(steps), 3))
        known[owners] = np.c_[moves, np.ones(len(rows))]
        total = (stretch.nearness[ends.rows, None] @ known[stretch.neighbours[ends.rows]])[:, 0]
        usual = total[:, :2] / (total[:, 2:] + 0.01)
        columns += [_squashed((links.step[:, :2] - links.gaps * usual) * links.unit[:, :2]), total[:, 2]]
    return columns


def _looks(stretch: Stretch, links: _Links) -> list[Array]:
    a, b, metric, looks = links.tails.rows, links.heads.rows, stretch.metric, stretch.seen.looks
    both = stretch.has_looks[a] & stretch.has_looks[b]
    columns = [np.einsum("ij,ij->i", looks[a, :PATTERN], looks[b, :PATTERN])]
    columns.append(_squashed(np.linalg.norm(looks[a, PATTERN:] - looks[b, PATTERN:], axis=1), 0.2))
    for steps in (metric.places[a] - metric.places[b], links.tails.looks - links.heads.looks):
        columns += [_squashed(metric.log_odds(steps), 3), np.log((steps**2).mean(axis=1) + 0.05) / 2]
    return [both, np.stack(columns, axis=1) * both[:, None]]


def _outlines(stretch: Stretch, links: _Links) -> list[Array]:
    """A fish keeps its length and depth as it turns, and swims along its own axis."""
    both = np.isfinite(stretch.seen.axes[links.tails.rows, 0] + stretch.seen.axes[links.heads.rows, 0])
    a, b = np.nan_to_num(stretch.seen.axes[[links.tails.rows, links.heads.rows]])
    (long_a, short_a), (long_b, short_b) = (np.log(np.sort(np.maximum(each[:, :2], 1))).T[::-1] for each in (a, b))
    lie_a, lie_b = (np.exp(2j * x[:, 2]) * (x[:, 0] - x[:, 1]) / np.maximum(x[:, 0] + x[:, 1], 1) for x in (a, b))
    course = np.exp(-2j * np.arctan2(links.step[:, 1], links.step[:, 0]))
    columns = _squashed(long_b - long_a), _squashed(short_b - short_a), 3 * np.abs(lie_a - lie_b)
    return [both, np.stack([*columns, ((lie_a + lie_b) * course).real], axis=1) * both[:, None]]


def _follower(stretch: Stretch, links: _Links) -> list[Array]:
    seen, a, b = stretch.seen, links.tails.rows, links.heads.rows
    every = seen.paths.shape[1] // FOLLOWED
    paths = seen.paths[:, every - 1 :: every]
    reached = np.minimum(np.isfinite(paths[a, :, 2]).sum(axis=1), links.gaps[:, 0])
    last = np.nan_to_num(paths[a, np.maximum(reached - 1, 0)])
    there, followed = seen.boxes[a] + np.tile(last[:, :2], 2), reached > 0
    miss = (seen.boxes[b] - there).reshape(-1, 2, 2).mean(axis=1) * links.unit[:, :2]
    onward = np.nan_to_num(paths[b, 0])
    bend = (links.step[:, :2] - links.gaps * onward[:, :2]) * links.unit[:, :2]
    unseen = np.arange(FOLLOWED) < np.minimum(links.gaps - 1, np.maximum(reached, 1)[:, None])
    weakest = np.where(unseen, np.nan_to_num(paths[a, :, 2]), 1).min(axis=1)
    changed = np.where(unseen, np.nan_to_num(paths[a, :, 3]), 0).max(axis=1)
    straight = (seen.boxes[b] - seen.boxes[a]).reshape(-1, 1, 2, 2).mean(axis=2) * _COUNTS / links.gaps[..., None]
    astray = np.nan_to_num(np.abs((paths[a, :, :2] - straight) * links.unit[:, None, :2]).sum(axis=2))
    return [
        *(_squashed(np.c_[np.nan_to_num(paths[a, 0, 3]), last[:, 3], changed], 0.3), _squashed(astray[:, 0])),
        _squashed((astray * unseen).max(axis=1)),
        *(np.nan_to_num(paths[a, 0, 2]), weakest, (weakest - _usual_sureness(stretch)) * (weakest % 1 != 0) * 3),
        *(followed, reached == links.gaps[:, 0], last[:, 2], onward[:, 2], _squashed(bend) * (onward[:, 2:3] != 0)),
        *(_squashed(miss) * followed[:, None], paired_overlap(there, seen.boxes[b])[0] * followed),
    ]


def _usual_sureness(stretch: Stretch) -> float:
    first = stretch.seen.paths[:, stretch.seen.paths.shape[1] // FOLLOWED - 1, 2]
    return float(np.median(np.r_[first[np.isfinite(first)], 0.7]))


def _standing(stretch: Stretch, ends: Ends) -> list[Array]:
    boxes, rows = stretch.seen.boxes[ends.rows], ends.rows
    room = np.minimum(boxes[:, :2], stretch.size - boxes[:, 2:]) / stretch.sides[rows]
    return [
        *(np.log(ends.support[:, 0]) / 2, ends.support[:, 0] == 1, ends.support[:, 1:], stretch.seen.confidences[rows]),
        *(_squashed(ends.roughness), stretch.crowding[rows], np.exp(-4 * np.maximum(room, 0))),
    ]


def _habits(stretch: Stretch, chains: Chains, following: Array, max_gap: int) -> Array:
    """How fish and detector behave in this stretch, as far as the links so far can tell."""
    steps, rows = stretch.seen.steps, np.flatnonzero(following != NONE)
    gaps = steps[following[rows]] - steps[rows]
    moves = np.full((len(steps), 4), np.nan)
    moves[rows] = (stretch.values[following[rows]] - stretch.values[rows]) / gaps[:, None]
    moves[:, :2] /= stretch.girth[:, None]
    turns = np.full_like(moves, np.nan)
    turns[rows] = moves[following[rows]] - moves[rows]
    twice = rows[np.isfinite(turns[rows, 0])]
    halves = (np.abs(each).reshape(-1, 2, 2).sum(axis=2) for each in (moves[rows], turns[twice]))
    usual = np.concatenate([np.median(np.r_[each, [(0.2, 0.2)]], axis=0) for each in halves])
    count, frames = len(steps), len(stretch.starts) - 1
    shares = len(rows), (chains.following != NONE).sum(), 5 * (gaps == 2).sum(), 5 * (gaps > 2).sum()
    logs = stretch.rate / 5, max_gap, count / 1000, count / frames / 10, stretch.metric.spreads.mean()
    sure, sizing = stretch.seen.confidences, np.abs(moves[rows, 2:]).sum(axis=1)
    # Whether the detector's faults come at random, or last and go with crowding.
    related = (
        _related(np.sign(moves[twice, 2:]).ravel(), np.sign(moves[following[twice], 2:]).ravel()),
        _related(sure[rows], sure[following[rows]]),
        3 * _related(sure, stretch.crowding[:, 1]),
        3 * _related(np.minimum(sizing, 0.5), stretch.crowding[rows, 1]),
    )
    return np.r_[
        np.log(usual + 0.005) / 2 + 1,
        np.array(shares) / count,
        np.log(logs) / 2,
        2 * np.array(related),
        sure.mean(),
        _usual_sureness(stretch),
    ]


def _related(a: Array, b: Array) -> float:
    """Their correlation, shrunk towards 0 when there are few."""
    a, b = (each - each.sum() / max(len(each), 1) for each in (a, b))
    return float(a @ b / math.sqrt((a @ a + 1e-6) * (b @ b + 1e-6)) * len(a) / (len(a) + 50))
