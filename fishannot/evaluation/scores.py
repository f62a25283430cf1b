"""Every figure of one scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fishannot import defaults
from fishannot.errors import FishannotError, counted
from fishannot.evaluation.identity import TrackScores, track_scores
from fishannot.evaluation.mistakes import Kind, Mistake, mistakes_at
from fishannot.evaluation.pairs import overlapping
from fishannot.evaluation.precision import Contest, Precision, average_precision
from fishannot.evaluation.sides import Comparison, Side, Sides, sides_of
from fishannot.evaluation.species import Confusion
from fishannot.model import Array
from fishannot.model.geometry import box_areas
from fishannot.model.packed import present
from fishannot.model.shapes import area_of

Figures = dict[str, float | None]
CUTS = np.linspace(0, 1, 101)
_MAX_SIDE_PX = 20_000


@dataclass(frozen=True)
class ScoreSettings:
    min_confidence: float = defaults.CONFIDENCE_CUT
    """AP ranks every box. The other figures count those with this confidence or more."""
    min_area: float = 0
    """In pixels. Smaller fish need not be found."""
    max_boxes: int | None = None
    """AP takes the best so many of each frame. By default COCO's 100, or all if a frame has more true boxes."""
    all_frames: bool = False
    """Take frames that the truth says nothing of to be empty."""


class VideoScore(NamedTuple):
    name: str
    path: str | None
    rate: float | None
    fish: int
    missed: int
    false: int
    switches: int


@dataclass
class Scores:
    """Shares run from 0 to 100, and MCC from -1 to 1. A figure is None where the truth cannot give it."""

    boxes: Figures
    """COCO's figures for any fish, whatever its species."""
    masks: Figures | None
    by_species: Figures
    """For boxes, where the species must be right too: the mean over the true species."""
    species: dict[str, Figures]
    counts: Figures
    """Precision, recall and F1 at the cut."""
    tracks: Figures | None
    confusion: Confusion
    videos: list[VideoScore]
    curves: dict[str, Array]
    """Precision at RECALLS, F1 and its parts at CUTS, and HOTA and its parts at HOTA_OVERLAPS."""
    mistakes: list[Mistake]
    warnings: list[str]

    def figures(self) -> dict[str, Any]:
        """As `fishannot evaluate --json` prints them."""
        masks = {f"mask_{name}": (self.masks or {}).get(name) for name in self.boxes}
        tracks = self.tracks or dict.fromkeys(("hota", "deta", "assa", "idf1", "mota", "switches"))
        species = {"mcc": self.confusion.mcc, "mcc_matched": self.confusion.mcc_of_matched}
        return _rounded(self.boxes | self.counts | masks | tracks | species) | {
            "by_species": _rounded(self.by_species),
            "species": {name: _rounded(figures) for name, figures in self.species.items()},
            "confusion": {"classes": self.confusion.names, "counts": self.confusion.counts.tolist()},
            "videos": [video._asdict() for video in self.videos],
            "warnings": self.warnings,
        }


def _rounded(figures: Figures) -> Figures:
    return {name: value and round(value, 4) for name, value in figures.items()}


def score(comparisons: Sequence[Comparison], settings: ScoreSettings) -> Scores:
    sides = sides_of(comparisons, settings.all_frames)
    truth, found, names = sides.truth, sides.found, sides.names
    contest = _contest(truth, found)
    boxes = _compute_precision(contest, truth, settings)
    named = _by_species(contest, sides, boxes, settings)
    masks = _masks(contest, sides, comparisons, settings)
    partners, counts, sought = boxes.verdicts.partners[0], boxes.verdicts.counted[0], boxes.verdicts.sought
    shown = found.scores >= settings.min_confidence
    hits, false = (np.flatnonzero(shown & counts & each) for each in (partners >= 0, partners < 0))
    missed = np.setdiff1d(np.flatnonzero(sought), partners[hits], assume_unique=True)
    if not len(hits) + len(missed) + len(false) and not any(x.truth.reviewed + x.truth.listed for x in comparisons):
        raise FishannotError("the truth has no fish and no reviewed frames, so there is nothing to score against")
    in_crowd = np.append(truth.crowds, False)[partners]
    tracks = _tracks(truth, found, np.flatnonzero(shown & ~in_crowd))
    wrong = hits[truth.species[partners[hits]] != found.species[hits]]
    places = {
        Kind.SWITCH: tracks.switched[:2] if tracks else (false[:0], false[:0]),
        Kind.MISSED: (missed, np.full(len(missed), -1)),
        Kind.FALSE: (np.full(len(false), -1), false),
        Kind.SPECIES: (partners[wrong], wrong),
    }
    cells = np.concatenate([(partners[hits], hits), places[Kind.MISSED], places[Kind.FALSE]], axis=1)
    rows = truth.videos[sought], truth.videos[missed], found.videos[false], truth.videos[places[Kind.SWITCH][0]]
    tallies = np.array([np.bincount(each, minlength=len(comparisons)) for each in rows]).T.tolist()
    right, all_shown = (
        len(x) - np.sort(found.scores[x]).searchsorted(CUTS)
        for x in map(np.flatnonzero, (counts & (partners >= 0), counts))
    )
    at_cuts = _shares(right, all_shown, sought.sum())
    at_cuts["precision"][all_shown == 0] = np.nan
    return Scores(
        boxes.figures,
        masks.figures if masks else None,
        named.figures,
        {names[k]: {"ap": 100 * x.mean(), "ap50": 100 * x[0].mean()} for k, x in named.curves.items()},
        {name: float(x) for name, x in _shares(len(hits), len(hits) + len(false), sought.sum()).items()},
        dict(tracks.figures()) if tracks else None,
        Confusion.of(names, np.append(truth.species, -1)[cells[0]], np.append(found.species, -1)[cells[1]]),
        [
            VideoScore(x.name, str(x.video) if x.video else None, x.truth.rate, *n)
            for x, n in zip(comparisons, tallies, strict=True)
        ],
        _curves(boxes, masks, tracks) | at_cuts,
        [x for kind, pairs in places.items() for x in mistakes_at(kind, truth, found, names, *pairs)],
        _warnings(sides),
    )


def _compute_precision(contest: Contest, truth: Side, settings: ScoreSettings) -> Precision:
    """COCO's limit would count fish as missed that were found, in a school of more than that many."""
    is_crowded = np.unique_counts(truth.frames).counts.max(initial=0) > defaults.MAX_RANKED_BOXES
    default_max_boxes = len(contest.scores) if is_crowded else defaults.MAX_RANKED_BOXES
    max_boxes = default_max_boxes if settings.max_boxes is None else settings.max_boxes
    return average_precision(contest, settings.min_area, max_boxes)


def _shares(hits: Any, shown: Any, sought: int) -> dict[str, Any]:
    whole = {"precision": shown, "recall": sought, "f1": (shown + sought) / 2}
    return {name: 100 * hits / np.maximum(count, 0.5) for name, count in whole.items()}


def _contest(truth: Side, found: Side) -> Contest:
    """As in a COCO file, a true fish's area is that of its outline if it has one."""
    true_areas, outlined = box_areas(truth.boxes), present(truth.shapes)
    true_areas[outlined] = [max(area_of(shape.polygons()), 0) for shape in truth.shapes[outlined]]
    return Contest(
        overlapping(truth.frames, truth.boxes, found.frames, found.boxes, truth.crowds),
        *(np.zeros(len(true_areas), int), true_areas, truth.crowds, truth.crowds),
        *(found.frames, np.zeros(len(found.frames), int), box_areas(found.boxes), found.scores),
    )


def _by_species(contest: Contest, sides: Sides, any_fish: Precision, settings: ScoreSettings) -> Precision:
    if len(sides.names) <= 1:
        return any_fish
    true, found = sides.truth.species, sides.found.species
    pairs = contest.pairs.take(
        (true[contest.pairs.true] == found[contest.pairs.found]) | (true[contest.pairs.true] < 0)
    )
    named = contest._replace(pairs=pairs, true_classes=true, classes=found)
    return _compute_precision(named, sides.truth, settings)


def _masks(contest: Contest, sides: Sides, videos: Sequence[Comparison], settings: ScoreSettings) -> Precision | None:
    from fishannot.evaluation.masks import mask_pairs

    outlined = present(sides.truth.shapes)
    if not outlined.any() or not present(sides.found.shapes).any():
        return None
    sizes = [(None if x.truth.image_names else x.truth.size or x.found.size) or (_MAX_SIDE_PX,) * 2 for x in videos]
    pairs, areas = mask_pairs(
        sides.truth, sides.found, [(min(w, _MAX_SIDE_PX), min(h, _MAX_SIDE_PX)) for w, h in sizes]
    )
    contest = contest._replace(pairs=pairs, areas=areas, unscored=contest.unscored | ~outlined)
    return _compute_precision(contest, sides.truth, settings)


def _tracks(truth: Side, found: Side, shown: Array) -> TrackScores | None:
    """None if every true box has an id of its own."""
    fish = np.flatnonzero(~truth.crowds)
    if np.bincount(truth.ids[fish]).max(initial=0) < 2:
        return None
    scores = track_scores(truth.table(fish), found.table(shown))
    return scores._replace(
        switched=scores.switched._replace(true=fish[scores.switched.true], found=shown[scores.switched.found])
    )


def _curves(boxes: Precision, masks: Precision | None, tracks: TrackScores | None) -> dict[str, Array]:
    curves: dict[str, Array] = {}
    for kind, precision in (("box", boxes), ("mask", masks)):
        for curve in precision.curves.values() if precision else ():
            curves |= {f"{kind}50": 100 * curve[0], f"{kind}75": 100 * curve[5]}
    if tracks:
        curves |= {"hota": tracks.hota_curve, "deta": tracks.detection_curve, "assa": tracks.association_curve}
    return curves


def _warnings(sides: Sides) -> list[str]:
    uncovered, background = (counted(n, "box was", "boxes were") for n in (sides.uncovered, sides.background))
    return [
        *[f"{uncovered} not scored: the truth has no fish on those frames, and does not mark them as reviewed"]
        * bool(sides.uncovered),
        *[f"{background} not scored, being labelled non_fish or, among the results, ignore"] * bool(sides.background),
    ]
