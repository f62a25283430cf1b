"""The limits on annotation files, and the checks on each kind of value in them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from fishannot.errors import EditError, FormatError
from fishannot.model import Array, Labels
from fishannot.model.survey import CountConfirmation, Period

MAX_TEXT_BYTES, MAX_JSON_BYTES = 4 * 10**9, 10**9
MAX_LINE_LENGTH = 4_000_000
MAX_BOXES = 10_000_000
MAX_FRAME = 100_000_000
MAX_TRACK_ID = 2**53
MAX_MAGNITUDE = 1e18
MAX_RING_POINTS = 100_000
MAX_MASK_PIXELS = 100_000_000
MAX_NESTING = 32

Ring = list[float]
"""x, y, x, y."""


def number(value: Any, what: str) -> float:
    try:
        parsed = float(value)
    except TypeError, ValueError, OverflowError:
        parsed = math.nan
    if not abs(parsed) < MAX_MAGNITUDE:
        raise FormatError(f"{what} must be a number, not {_shown(value)}")
    return parsed


def whole_number(value: Any, what: str, lowest: int, highest: int) -> int:
    parsed = number(value, what)
    if not parsed.is_integer() or not lowest <= parsed < highest:
        raise FormatError(f"{what} must be a whole number from {lowest} to {highest - 1}, not {_shown(value)}")
    return int(parsed)


def numbers(cells: Sequence[Any], what: str) -> Array:
    return _column(cells, lambda found: abs(found) < MAX_MAGNITUDE, lambda cell: number(cell, what))


def whole_numbers(cells: Sequence[Any], what: str, lowest: int, highest: int) -> Array:
    def fit(found: Array) -> Array:
        return (found >= lowest) & (found < highest) & (found == np.floor(found))

    return _column(cells, fit, lambda cell: whole_number(cell, what, lowest, highest)).astype(np.int64)


def _column(cells: Sequence[str], fit: Callable[[Array], Array], one: Callable[[str], float]) -> Array:
    """All at once if they all fit. Otherwise `one` says what is wrong."""
    with suppress(TypeError, ValueError, OverflowError):
        if fit(found := np.fromiter(map(float, cells), float, len(cells))).all():
            return found
    return np.array([one(cell) for cell in cells])


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < MAX_MAGNITUDE


def ring_from(values: Sequence[Any]) -> Ring:
    if len(values) > 2 * MAX_RING_POINTS:
        raise FormatError(f"an outline may have {MAX_RING_POINTS:,} points at most, and this has {len(values) // 2:,}")
    if len(values) % 2 or not values:
        raise FormatError(f"an outline needs pairs of numbers, but has {len(values)}")
    try:
        if math.hypot(*(ring := list(map(float, values)))) < MAX_MAGNITUDE:
            return ring
    except TypeError, ValueError, OverflowError:
        pass
    return [number(value, "an outline's point") for value in values]


def check_box_count(count: int) -> None:
    if count > MAX_BOXES:
        raise FormatError(f"a video may have {MAX_BOXES:,} boxes at most")


def best_first(pairs: list[tuple[str, float]]) -> Labels:
    return tuple(pairs if len(pairs) < 2 else sorted(pairs, key=itemgetter(1), reverse=True))


def parse_frame_range(first: Any, last: Any, description: str) -> range:
    """Parse an inclusive range. `description`, such as "reviewed", names its frames in error messages."""
    start = whole_number(first, f"the start of {description} frames", 0, MAX_FRAME)
    return range(start, whole_number(last, f"the end of {description} frames", start, MAX_FRAME) + 1)


def parse_confirmation(species: str, fish_count: Any, frame: Any) -> CountConfirmation:
    return CountConfirmation(
        species,
        whole_number(fish_count, "a confirmed count", 1, 10**12),
        whole_number(frame, "the frame of a confirmed count", 0, MAX_FRAME),
    )


def period_from(start: Any, end: Any) -> Period:
    period = Period(number(start, "the period's start"), None if end in (None, "") else number(end, "the period's end"))
    try:
        return period.checked()
    except EditError as error:
        raise FormatError(str(error).lower()) from error


def rate_from(value: Any) -> float | None:
    """Some writers put 0 or -1 for a rate that they do not know."""
    rate = 0 if value is None else number(value, "the rate")
    return rate if rate > 0 else None


def plain(value: float) -> str:
    """Every digit, and no exponent, which DIVE misreads."""
    text = repr(float(value))
    return np.format_float_positional(value, trim="-") if "e" in text else text.removesuffix(".0")


def texts_of(values: Array, text: Callable[[float], str] | None = None) -> Array:
    """The text of each number, by default the `plain` one. Each distinct one is worked out once."""
    distinct, places = np.unique(values + 0, return_inverse=True)  # the sum turns -0.0 into 0.0
    if text is None and "e" not in (line := " ".join(map(repr, distinct.tolist()))):
        texts = f"{line} ".replace(".0 ", " ").split()
    else:
        texts = list(map(text or plain, distinct.tolist()))
    return np.fromiter(texts, object, len(texts))[places].reshape(values.shape)


def _shown(value: Any) -> str:
    return repr(str(value).strip()[:40])
