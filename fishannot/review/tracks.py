"""Doubts about whole tracks: duplicates, false tracks and missed fish."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import expit

from fishannot.model import Answer, BoxTable, Doubt, Question, Status, TrackSummary
from fishannot.model.geometry import paired_overlap
from fishannot.review.links import gain
from fishannot.tracking.sightings import Chains, successors

_MIN_CHANCE = 0.2
_TOUCHING_IOU, _EVEN_FIT = 0.1, 0.68


def fish_doubts(table: BoxTable, tracks: Iterable[TrackSummary], cut: float) -> Iterator[Doubt]:
    """Proposed tracks whose confidence is near the cut, each at its surest box."""
    order = np.lexsort((table.confidences, table.ids))
    surest = dict(zip(table.ids[order].tolist(), order.tolist(), strict=True))
    for track in tracks:
        missed = not track.shown_at(cut)
        chance = track.confidence if missed else 1 - track.confidence
        if track.status is Status.PROPOSED and chance >= _MIN_CHANCE and track.id in surest:
            spot = table.spot(surest[track.id])
            yield Doubt(Answer(Question.FISH, spot, spot, missed), chance, gain(chance, track.states))


def duplicate_doubts(table: BoxTable) -> Iterator[Doubt]:
    """Two tracks that lie on each other for all of the time that they share."""
    fits: dict[tuple[int, int], list[tuple[float, int, int]]] = defaultdict(list)
    chains = Chains(successors(table.ids))
    for rows in map(table.rows_on, np.unique(table.frames).tolist()):
        iou, inside, around = paired_overlap(table.boxes[rows, None], table.boxes[rows])
        fit = 0.6 * iou + 0.4 * np.maximum(inside, around)
        for one, other in np.argwhere(np.triu(iou > _TOUCHING_IOU, 1)).tolist():
            a, b = sorted((rows.start + one, rows.start + other), key=lambda row: chains.first[row])
            fits[chains.first[a], chains.first[b]].append((float(fit[one, other]), a, b))
    for (first, second), met in fits.items():
        if sum(each[0] for each in met) < _EVEN_FIT / 2 * len(met):
            continue
        ours, theirs = (table.frames[chains.order[chains.place[x] :][: chains.length[x]]] for x in (first, second))
        shared = len(np.intersect1d(ours, theirs, assume_unique=True))
        chance = float(expit(12 * (sum(each[0] for each in met) / shared - _EVEN_FIT)))
        if chance >= _MIN_CHANCE and shared == len(met):
            _, a, b = sorted(met)[len(met) // 2]
            answer = Answer(Question.DUPLICATE, table.spot(a), table.spot(b), True)
            yield Doubt(answer, round(chance, 3), gain(chance, int(min(chains.length[[first, second]]))))
