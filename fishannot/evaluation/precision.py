"""Average precision and recall, as pycocotools defines them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fishannot.evaluation.pairs import Pairs
from fishannot.model import Array

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
_SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


class Contest(NamedTuple):
    """True and found boxes, and the pairs that could match."""

    pairs: Pairs
    true_classes: Array
    true_areas: Array
    unscored: Array
    """The true boxes that are not sought. One that is found counts neither way."""
    crowds: Array
    """Those of them that any number of boxes may match."""
    frames: Array
    classes: Array
    areas: Array
    scores: Array


class Verdicts(NamedTuple):
    partners: Array
    """(overlaps, found boxes): the true box that each one matched, or -1."""
    counted: Array
    """The same shape: whether it counts, as right or as wrong."""
    sought: Array
    """For each true box."""


class Precision(NamedTuple):
    figures: dict[str, float | None]
    """From 0 to 100, and None where there is nothing to find."""
    curves: dict[int, Array]
    """For each class, (overlaps, RECALLS) precisions."""
    verdicts: Verdicts


def average_precision(contest: Contest, min_area: float, max_boxes: int) -> Precision:
    ranks = _ranks(contest)
    by_score = np.lexsort((-contest.scores, contest.classes))
    overall = _verdicts(contest, ranks, min_area, 1e10)
    curves, recalls = _accumulated(contest, overall, by_score[ranks[by_score] < max_boxes])
    figures = {"ap": _mean(curves), "ap50": _mean(curves, 0), "ap75": _mean(curves, 5), "ar": _mean(recalls)}
    for most in (1, 10):
        figures[f"ar{most}"] = _mean(_accumulated(contest, overall, by_score[ranks[by_score] < most], False)[1])
    for name, (least, greatest) in _SIZES.items():
        verdicts = _verdicts(contest, ranks, max(least, min_area), greatest)
        these, those = _accumulated(contest, verdicts, by_score[ranks[by_score] < max_boxes])
        figures |= {f"ap_{name}": _mean(these), f"ar_{name}": _mean(those)}
    return Precision(figures, curves, overall)


def _mean(by_class: dict[int, Array], overlap: int | slice = slice(None)) -> float | None:
    return 100 * float(np.mean([each[overlap] for each in by_class.values()])) if by_class else None


def _ranks(contest: Contest) -> Array:
    """Each found box's place by score, among those of its class on its frame."""
    groups = contest.frames * (contest.classes.max(initial=0) + 1) + contest.classes
    order, ranks = np.lexsort((-contest.scores, groups)), np.empty(len(groups), int)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def _verdicts(contest: Contest, ranks: Array, least_area: float, greatest_area: float) -> Verdicts:
    """By falling score, each found box takes the free true box that it fits best; one that is sought, if it can."""
    sought = ~contest.unscored & (contest.true_areas >= least_area) & (contest.true_areas <= greatest_area)
    partners = np.full((len(OVERLAPS), len(ranks)), -1, np.int32)
    pairs = contest.pairs.take(contest.pairs.iou >= OVERLAPS[0])
    alone = (np.bincount(pairs.found)[pairs.found] == 1) & (np.bincount(pairs.true)[pairs.true] == 1)
    true, found, iou = pairs.take(alone)
    partners[:, found] = np.where(iou >= OVERLAPS[:, None], true.astype(np.int32), -1)
    free = np.ones((len(OVERLAPS), len(sought)), bool)
    for true, found, iou in _rounds(pairs.take(~alone), ranks, sought):
        places = np.where((iou >= OVERLAPS[:, None]) & free[:, true], np.arange(len(true)), len(true))
        best = np.minimum.reduceat(places, np.unique(found, return_index=True)[1], axis=1)
        levels, picks = np.nonzero(best < len(true))[0], best[best < len(true)]
        partners[levels, found[picks]] = true[picks]
        free[levels, true[picks]] = contest.crowds[true[picks]]
    in_range = (contest.areas >= least_area) & (contest.areas <= greatest_area)
    return Verdicts(partners, np.where(partners >= 0, np.append(sought, False)[partners], in_range), sought)


def _rounds(pairs: Pairs, ranks: Array, sought: Array) -> Iterator[Pairs]:
    """The pairs of every frame's best box, then of its second. Each box's come in the order that it prefers."""
    pairs = pairs.take(np.lexsort((-pairs.true, -pairs.iou, ~sought[pairs.true], pairs.found, ranks[pairs.found])))
    starts = np.unique(ranks[pairs.found], return_index=True)[1].tolist()
    return (pairs.take(np.arange(*span)) for span in pairwise([*starts, len(pairs.true)]))


def _accumulated(
    contest: Contest, verdicts: Verdicts, order: Array, with_curves: bool = True
) -> tuple[dict[int, Array], dict[int, Array]]:
    """The precision curves and the recalls of each class that has something to find. `order` is by class and score."""
    curves, recalls, classes = {}, {}, contest.classes[order]
    for kind, wanted in zip(*np.unique(contest.true_classes[verdicts.sought], return_counts=True), strict=True):
        rows = order[classes.searchsorted(kind) : classes.searchsorted(kind, "right")]
        counted = verdicts.counted.take(rows, axis=1)
        right = (verdicts.partners.take(rows, axis=1) >= 0) & counted
        recalls[int(kind)] = right.sum(axis=1) / wanted
        if with_curves:
            curves[int(kind)] = np.array([_curve(a[b], wanted) for a, b in zip(right, counted, strict=True)])
    return curves, recalls


def _curve(right: Array, wanted: int) -> Array:
    """The best precision at or beyond each of RECALLS."""
    guesses = np.flatnonzero(right) + 1
    hits = np.arange(1, len(guesses) + 1)
    best = np.maximum.accumulate(np.append(hits / guesses, 0)[::-1])[::-1]
    return best[(hits / wanted).searchsorted(RECALLS)]
