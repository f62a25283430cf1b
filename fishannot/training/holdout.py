"""Which frames are kept back for testing, and the record on a model's card of those that it has learned from."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from fishannot.training.examples import Example
from fishannot.training.truth import Footage

Key = tuple[int, int]
"""A video's place in the footage, and the index of a video frame."""
_RUNS, _ONE_IN = 4, 7
_NAME_LENGTH = 12


def held_out(examples: Sequence[Example], learned: Collection[Key]) -> set[Key]:
    """A seventh of the frames with fish and of those without, in runs, since neighbouring frames are much alike.

    Frames in `learned` would flatter the network, and are taken only when there are no others.
    """
    held = set()
    for with_fish in (True, False):
        keys = sorted(
            (each.video, each.index) for each in examples if each.complete and bool(len(each.boxes)) == with_fish
        )
        fresh = [key for key in keys if key not in learned] or keys
        count = min(max(round(len(keys) / _ONE_IN), len(keys) > 1), len(fresh))
        runs = min(_RUNS, count)
        for number, part in enumerate(np.array_split(np.arange(len(fresh)), runs) if runs else ()):
            length = (count + runs - 1 - number) // runs
            held |= {fresh[index] for index in part[(len(part) - length) // 2 :][:length]}
    return held


def learned_in(record: Any, footage: Sequence[Footage]) -> frozenset[Key]:
    """`record` comes from a card, and may be anything."""
    texts = (record.get(_name(each), "") if isinstance(record, dict) else "" for each in footage)
    return frozenset(
        (number, int(index)) for number, text in enumerate(texts) for index in re.findall(r"\d{1,12}", str(text))
    )


def recorded(record: Any, footage: Sequence[Footage], examples: Iterable[Example]) -> dict[str, str]:
    """The record with these examples added: for the start of each video's fingerprint, its frames."""
    frames: dict[str, list[str]] = {}
    for number, index in sorted(learned_in(record, footage) | {(each.video, each.index) for each in examples}):
        frames.setdefault(_name(footage[number]), []).append(str(index))
    return (record if isinstance(record, dict) else {}) | {name: " ".join(each) for name, each in frames.items()}


def _name(footage: Footage) -> str:
    return footage.video.fingerprint[:_NAME_LENGTH]
