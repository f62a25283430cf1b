"""Counting what annotations hold, so that an export can say what its format has no place for."""

from collections import Counter
from collections.abc import Callable
from enum import Enum
from typing import Any

from fishannot.errors import counted
from fishannot.model import UNSPECIFIED_FISH, Annotations, Labels, Origin, PackedTracks
from fishannot.model.coverage import FrameState
from fishannot.model.packed import present
from fishannot.model.tracks import best_label


class Feature(Enum):
    """Each with its name for one and for many."""

    TRACKS = "track's id", "tracks' ids"
    SPECIES = "box's species", "boxes' species"
    SCORES = "box's label scores", "boxes' label scores"
    CONFIDENCES = "confidence", ""
    ROTATED = "rotated box", "rotated boxes"
    OUTLINES = "outline", ""
    HOLES = "hole", ""
    POINTS = "point", ""
    LENGTHS = "length", ""
    ATTRIBUTES = "attribute", ""
    NOTES = "note", ""
    TOKENS = "unknown cell", ""
    ORIGINS = "mark of who made a box", "marks of who made a box"
    REVIEWED = "mark on a reviewed frame", "marks on reviewed frames"
    PENDING = "mark on an unfinished frame", "marks on unfinished frames"
    CONFIRMATIONS = "confirmed count", ""
    NAMES = "image name", ""
    PERIOD = "period", ""
    RATE = "rate", ""


def of_video(annotations: Annotations) -> Counter[Feature]:
    reviewed, names = sum(map(len, annotations.reviewed)), len(annotations.image_names)
    lone = {Feature.RATE: int(annotations.rate is not None), Feature.PERIOD: int(annotations.period is not None)}
    lone[Feature.PENDING] = annotations.coverage.count_frames(FrameState.PENDING) if annotations.coverage else 0
    lone[Feature.CONFIRMATIONS] = len(annotations.confirmations)
    return Counter({Feature.REVIEWED: reviewed, Feature.NAMES: names} | lone)


def of_tracks(tracks: PackedTracks, wanted: tuple[Feature, ...]) -> Counter[Feature]:
    rows = tracks.rows
    details, shapes = rows.details[present(rows.details)], rows.shapes[present(rows.shapes)]
    counters: dict[Feature, Callable[[], Any]] = {
        Feature.TRACKS: lambda: (tracks.heads.counts > 1).sum(),
        Feature.SPECIES: lambda: sum(best_label(x) != UNSPECIFIED_FISH for x in tracks.box_labels()),
        Feature.SCORES: lambda: sum(map(_has_scores, tracks.box_labels(), rows.confidences.tolist(), strict=True)),
        Feature.CONFIDENCES: lambda: (rows.confidences != 1).sum(),
        Feature.ROTATED: lambda: present(rows.rotated).sum(),
        Feature.OUTLINES: lambda: len(shapes),
        Feature.HOLES: lambda: sum(len(polygon) - 1 for shape in shapes for polygon in shape.polygons()),
        Feature.POINTS: lambda: sum(map(len, rows.points[present(rows.points)])) // 3,
        Feature.LENGTHS: lambda: sum(bool(each.length) for each in details),
        Feature.ATTRIBUTES: lambda: sum(
            len(x or ()) for x in (*tracks.heads.attributes, *(x.attributes for x in details))
        ),
        Feature.NOTES: lambda: sum(len(each.notes) for each in details),
        Feature.TOKENS: lambda: sum(len(each.tokens) for each in details),
        Feature.ORIGINS: lambda: (~tracks.made_by(Origin.IMPORTED)).sum(),
    }
    return Counter({feature: int(count()) for feature, count in counters.items() if feature in wanted})


def _has_scores(labels: Labels, confidence: float) -> bool:
    """Beyond what the box's own confidence says."""
    return len(labels) > 1 or any(score not in (1, confidence) for _, score in labels)


def all_but(*held: Feature) -> tuple[Feature, ...]:
    return tuple(feature for feature in Feature if feature not in held)


def left_out(title: str, lacks: tuple[Feature, ...], found: Counter[Feature]) -> list[str]:
    lost = ["the rate" if x is Feature.RATE else counted(found[x], *x.value) for x in lacks if found[x]]
    return [f"{title} has no place for these, so they were left out: {', '.join(lost)}"] if lost else []
