"""The places where results differ from the truth."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fishannot.evaluation.sides import Side
from fishannot.model import Array, Box
from fishannot.model.packed import changes

MAX_OF_A_KIND = 10_000


class Kind(StrEnum):
    SWITCH = "Switch"
    MISSED = "Missed"
    FALSE = "False box"
    SPECIES = "Wrong species"


class Boxed(NamedTuple):
    track: int
    box: Box
    species: str
    confidence: float


class Mistake(NamedTuple):
    kind: Kind
    video: int
    """Its place among the comparisons."""
    frame: int
    length: int
    """How many boxes in a row of its track have it."""
    true: Boxed | None
    found: Boxed | None


def mistakes_at(kind: Kind, truth: Side, found: Side, names: list[str], true: Array, rows: Array) -> Iterator[Mistake]:
    """The longest first. `true` and `rows` pair the two sides' boxes, with -1 where one has none."""
    side, own = (found, rows) if kind is Kind.FALSE else (truth, true)
    along = np.argsort(side.ids, kind="stable").argsort()[own]  # track by track
    order = np.argsort(along)
    steps = along[order] - np.arange(len(order)) * (kind is not Kind.SWITCH)
    starts = np.flatnonzero(changes(side.ids[own[order]], steps))
    lengths, firsts = np.diff(starts, append=len(order)), order[starts]
    worst = np.lexsort((own[firsts], -side.scores[own[firsts]], -lengths))[:MAX_OF_A_KIND]
    for first, length in zip(firsts[worst].tolist(), lengths[worst].tolist(), strict=True):
        where = int(side.videos[own[first]]), int(side.own_frames[own[first]])
        yield Mistake(kind, *where, length, _boxed(truth, true[first], names), _boxed(found, rows[first], names))


def _boxed(side: Side, row: int, names: list[str]) -> Boxed | None:
    if row < 0:
        return None
    return Boxed(
        int(side.own_ids[row]), Box(*side.boxes[row].tolist()), names[side.species[row]], float(side.scores[row])
    )
