"""Switches and breaks: where a second network, which sees the finished tracks, would link them otherwise."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator

import numpy as np

from fishannot.model import Answer, Array, BoxTable, Doubt, FrameDetections, Question
from fishannot.tracking import rounds
from fishannot.tracking.ends import MEMORY
from fishannot.tracking.scorer import CHECK, Weights, chances
from fishannot.tracking.sightings import NONE, Chains, Sightings, stride_of, successors
from fishannot.tracking.stretch import Stretch
from fishannot.video.base import Size

_MIN_CHANCE = 0.03
_HIDDEN_SPLIT, _HIDDEN_JOIN = 0.7, 0.9
"""In a crowd: how far a fish's having been wholly hidden speaks for a split, and against the worth of a join."""
_SPLIT_WORTH, _REPEAT_WORTH = 0.6, 0.7  # a split leaves two ends to join; a second item on one spot is less news
_WINDOW_BOXES = 6000
_SAME_PLACE_S = 1.0


def gain(chance: float, boxes: int) -> float:
    """Any error costs a gesture to find. One that affects more boxes matters more, but not in proportion."""
    return chance * (1 + math.log(boxes) / 3)


def link_doubts(
    table: BoxTable, frames: Iterable[FrameDetections], rate: float, size: Size, weights: Weights
) -> Iterator[tuple[int, list[Doubt]]]:
    """`frames` gives the table's boxes with their cues. Yields the frame reached, and any new doubts."""
    every, whole = stride_of(table.frames), Chains(successors(table.ids))
    margin, drift = (rounds.REVIEW_REACH * rounds.longest_gap(rate / every) + MEMORY) * every, np.zeros(2)
    parts: list[Sightings] = []
    start, first_row, cuts = 0, 0, list[int]()
    for found in frames:
        parts.append(Sightings.over([found], every, drift))
        cuts += [found.frame] * (found.after_cut or found.alone) + [found.frame + 1] * found.alone
        stop, last = found.frame - margin, found.frame >= table.frames[-1]
        rows = table.rows_on(start, stop)
        if last or (rows.stop - rows.start >= _WINDOW_BOXES and stop - start >= margin):
            seen, stop = Sightings.joined(parts), found.frame + 1 if last else stop
            stretch = Stretch(seen, rate / every, size)
            doubts = _doubts(table, whole, stretch, first_row, table.rows_on(start, stop), weights)
            yield found.frame, [x for x in doubts if bisect(cuts, x.answer.a.frame) == bisect(cuts, x.answer.b.frame)]
            if last:
                return
            forgotten = table.rows_on(stop - margin).start - first_row
            start, first_row, parts = stop, first_row + forgotten, [seen.take(np.arange(forgotten, len(seen.steps)))]
        elif found.detections:
            yield found.frame, []


def _doubts(
    table: BoxTable, whole: Chains, stretch: Stretch, offset: int, ours: slice, weights: Weights
) -> list[Doubt]:
    graph = rounds.every_link(stretch, successors(table.ids[offset : offset + len(stretch.girth)]))
    if graph is None:
        return []
    both, tails, heads = chances(weights, CHECK, graph), graph.tails + offset, graph.heads + offset
    made, steps = whole.following[tails] == heads, stretch.seen.steps
    spanned = steps[graph.heads] - steps[graph.tails] <= rounds.longest_gap(stretch.rate) * rounds.REVIEW_REACH
    unseen = rounds.crowding(stretch) * both[:, 1]
    wrong = np.where(made, 1 - both[:, 0] * (1 - _HIDDEN_SPLIT * unseen), both[:, 0])
    urgent = np.where(made, wrong * _SPLIT_WORTH, wrong * (1 - _HIDDEN_JOIN * unseen))
    unsure = np.flatnonzero((wrong >= _MIN_CHANCE) & spanned & (tails >= ours.start) & (tails < ours.stop))
    others = {(tails[link], heads[link]): wrong[link] for link in np.flatnonzero(~made & (wrong >= _MIN_CHANCE / 2))}
    doubts, explained, places = [], dict[int, float](), dict[frozenset[int], list[int]]()
    mirrored = set[tuple[int, int]]()
    # A better link says more than a cut does, so those come first.
    for link in unsure[np.lexsort((-wrong[unsure], made[unsure]))].tolist():
        tail, head, chance = int(tails[link]), int(heads[link]), float(wrong[link])
        pair = places.setdefault(frozenset((whole.first[tail], whole.first[head])), [])
        step = int(steps[tail - offset])
        share = _REPEAT_WORTH if any(abs(step - each) <= _SAME_PLACE_S * stretch.rate for each in pair) else 1
        share *= max(1 - explained.get(tail, 0) / chance, 0) if made[link] else 1
        if (tail, head) in mirrored or share * chance < _MIN_CHANCE:
            continue
        pair.append(step)
        loose = int(whole.preceding[head]), int(whole.following[tail])
        if not made[link]:
            for cut in (tail, loose[0]):
                explained[cut] = explained.get(cut, 0) + chance
        swap = not made[link] and NONE not in loose and bool(others.get(loose, 0) > chance / 3)
        if swap:
            mirrored.add(loose)
        answer = Answer(Question.CONTINUES, table.spot(tail), table.spot(head), not made[link])
        worth = gain(share * float(urgent[link]), _at_stake(whole, tail, head))
        doubts.append(Doubt(answer, round(chance, 3), round(worth, 4), swap))
    return doubts


def _at_stake(whole: Chains, tail: int, head: int) -> int:
    place: Array = whole.place
    return int(min(place[tail] - place[whole.first[tail]], place[whole.last[head]] - place[head])) + 1
