"""How well tracks keep to their fish, as TrackEval defines it: HOTA, IDF1 and CLEAR MOT."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fishannot.evaluation.pairs import Pairs, assigned, best_matching, overlapping, ranks, ranks_within
from fishannot.model import Array, BoxTable
from fishannot.model.tracks import SAME_FISH_IOU

UNMATCHED = -1
HOTA_OVERLAPS = np.arange(0.05, 0.99, 0.05)
_SLACK = np.finfo(float).eps
_STAYING_BONUS = 1000


class IdentityScore(NamedTuple):
    switches: int
    """How often a fish passes from one track to another."""
    hits: int
    """Boxes in the one track that each fish is credited to."""
    boxes: int
    """True and found ones together."""

    @property
    def idf1(self) -> float:
        return 200 * self.hits / max(self.boxes, 1)

    @classmethod
    def total(cls, scores: Iterable[IdentityScore]) -> Self:
        return cls(*map(sum, zip((0, 0, 0), *scores, strict=True)))


class TrackScores(NamedTuple):
    """From 0 to 100. The curves have a value for each of HOTA_OVERLAPS."""

    detection_curve: Array
    association_curve: Array
    idf1: float
    mota: float
    switched: Pairs
    """Where each switch happened."""

    @property
    def hota_curve(self) -> Array:
        return np.sqrt(self.detection_curve * self.association_curve)

    def figures(self) -> dict[str, float]:
        curves = {"hota": self.hota_curve, "deta": self.detection_curve, "assa": self.association_curve}
        means = {name: float(curve.mean()) for name, curve in curves.items()}
        return means | {"idf1": self.idf1, "mota": self.mota, "switches": len(self.switched.true)}


class _Meeting:
    """Every overlap between two tables, with the fish and the track that it is between."""

    def __init__(self, truth: BoxTable, found: BoxTable) -> None:
        self.truth, self.found = truth, found
        self.pairs = pairs = overlapping(truth.frames, truth.boxes, found.frames, found.boxes)
        self.fish, self.tracks = ranks(truth.ids), ranks(found.ids)
        track_count = len(found.ids) + 1
        couples, self.couple = np.unique(
            self.fish[pairs.true] * track_count + self.tracks[pairs.found], return_inverse=True
        )
        self.couple_fish, self.couple_track = np.divmod(couples, track_count)

    def tally(self, rows: Array, weights: Array | None = None) -> Array:
        """A sum for each couple of a fish and a track."""
        return np.bincount(self.couple[rows], weights, len(self.couple_fish))

    @cached_property
    def identity_hits(self) -> int:
        counts = self.tally(self.pairs.iou >= SAME_FISH_IOU)
        some = counts > 0
        return int(
            counts[some][best_matching(self.couple_fish[some], self.couple_track[some], counts[some] * 1.0)].sum()
        )

    def hota_curves(self) -> tuple[Array, Array]:
        true, found, iou = self.pairs
        lengths = np.bincount(self.fish)[self.couple_fish] + np.bincount(self.tracks)[self.couple_track]
        shares = iou / (np.bincount(true, iou)[true] + np.bincount(found, iou)[found] - iou)
        likely = self.tally(np.arange(len(iou)), shares)
        matched = np.flatnonzero(best_matching(true, found, (likely / (lengths - likely))[self.couple] * iou))
        curves = []
        for overlap in HOTA_OVERLAPS:
            matched = matched[iou[matched] >= overlap - _SLACK]
            hits, together = len(matched), self.tally(matched)
            association = (together * together / np.maximum(lengths - together, 1)).sum() / max(hits, 1)
            curves.append((hits / max(len(self.fish) + len(self.tracks) - hits, 1), association))
        detection, association = 100 * np.array(curves).T
        return detection, association

    def clear_matches(self, least: float) -> Pairs:
        """A fish stays with the track that it was last on for as long as it can."""
        close = self.pairs.iou >= least - _SLACK
        pairs, couple = self.pairs.take(close), self.couple[close]
        matched = np.append(
            (np.bincount(pairs.true)[pairs.true] == 1) & (np.bincount(pairs.found)[pairs.found] == 1), False
        )
        if len(contested := np.flatnonzero(~matched[:-1])):
            # Frames that are empty on either side do not break a stay.
            steps = np.intersect1d(self.truth.frames, self.found.frames).searchsorted(self.truth.frames[pairs.true])
            order, before = np.argsort(couple, kind="stable"), np.full(len(couple), -1)
            follows = (np.diff(couple[order]) == 0) & (np.diff(steps[order]) == 1)
            before[order[1:][follows]] = order[:-1][follows]
            steps, before, iou = steps[contested], before[contested], pairs.iou[contested]
            rows, columns = (ranks_within(steps, ends[contested]) for ends in pairs[:2])
            for first, stop in pairwise([*np.unique(steps, return_index=True)[1].tolist(), len(steps)]):
                worth = iou[first:stop] + _STAYING_BONUS * matched[before[first:stop]]
                matched[contested[first:stop]] = assigned(rows[first:stop], columns[first:stop], worth)
        return pairs.take(matched[:-1])

    def switches(self, matches: Pairs) -> Pairs:
        matches = matches.take(np.argsort(self.fish[matches.true], kind="stable"))
        changed = (np.diff(self.fish[matches.true]) == 0) & (np.diff(self.tracks[matches.found]) != 0)
        return matches.take(np.flatnonzero(changed) + 1)


def track_scores(truth: BoxTable, found: BoxTable) -> TrackScores:
    meeting = _Meeting(truth, found)
    matches, boxes = meeting.clear_matches(SAME_FISH_IOU), len(truth.ids) + len(found.ids)
    switched = meeting.switches(matches)
    mota = 100 * (2 * len(matches.true) - len(found.ids) - len(switched.true)) / max(len(truth.ids), 1)
    return TrackScores(*meeting.hota_curves(), IdentityScore(0, meeting.identity_hits, boxes).idf1, mota, switched)


def identity_score(truth: BoxTable, found: BoxTable) -> IdentityScore:
    meeting = _Meeting(truth, found)
    switches = len(meeting.switches(meeting.clear_matches(SAME_FISH_IOU)).true)
    return IdentityScore(switches, meeting.identity_hits, len(truth.ids) + len(found.ids))


def matched_ids(truth: BoxTable, found: BoxTable, least: float = SAME_FISH_IOU) -> Array:
    """The true id of each found box."""
    fish, matches = np.full(len(found.ids), UNMATCHED), _Meeting(truth, found).clear_matches(least)
    fish[matches.found] = truth.ids[matches.true]
    return fish
