"""What the readers of JSON formats share."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.values import MAX_NESTING, best_first, number, parse_frame_range
from fishannot.model import Annotations, Labels, Point
from fishannot.model.coverage import Coverage, FrameState
from fishannot.model.tracks import Coordinates

Json = dict[str, Any]
REVIEWED, PERIOD = "fishannot_reviewed_frames", "fishannot_period_s"
COORDINATES = "fishannot_coordinates"
CONFIRMED_COUNTS = "fishannot_confirmed_counts"
_COVERAGE_KEYS = {state: f"fishannot_{state.name.lower()}_frames" for state in FrameState}
_WRONG_SHAPE = (AttributeError, IndexError, KeyError, TypeError, ValueError, OverflowError, RecursionError)
_TOO_DEEP = f"is nested too deeply; a value may nest {MAX_NESTING} deep at most"


def load(file: IO[str]) -> Any:
    text = file.read()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FormatError(f"line {error.lineno}: is not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise FormatError(_TOO_DEEP) from error
    except ValueError as error:
        raise FormatError("holds a number with thousands of digits") from error


class Place:
    """Where in the file the reader is, for messages."""

    def __init__(self) -> None:
        self.now = ""


@contextmanager
def placed_errors() -> Iterator[Place]:
    place = Place()
    try:
        yield place
    except FormatError as error:
        raise FormatError(f"{place.now}: {error}" if place.now else str(error)) from error
    except UnicodeDecodeError:  # a streaming reader's; `opened` reports it
        raise
    except _WRONG_SHAPE as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "a value has the wrong type or length"
        raise FormatError(f"{place.now}: {problem}") from error


def text_from(value: Any) -> str:
    """JSON can spell half of a character, which no project or CSV file can hold."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def attributes_from(value: Any) -> Json:
    return _tidy({**value}, 0) if value else {}


def _tidy(value: Any, depth: int) -> Any:
    """Strict JSON has no NaN or infinity, so those become text."""
    if isinstance(value, dict | list) and depth > MAX_NESTING:
        raise FormatError(f"an attribute {_TOO_DEEP}")
    if isinstance(value, dict):
        return {text_from(key): _tidy(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_tidy(each, depth + 1) for each in value]
    as_text = isinstance(value, str) or (isinstance(value, float) and not math.isfinite(value))
    return text_from(value) if as_text else value


def labels_from(pairs: Any) -> Labels:
    return best_first([(text_from(name), number(score, "a label's score")) for name, score in pairs or ()])


def texts_from(value: Any) -> tuple[str, ...]:
    return tuple(map(text_from, [value] if isinstance(value, str) else value or ()))


def point_from(x: Any, y: Any) -> Point:
    return number(x, "a point"), number(y, "a point")


def take_own_keys(holder: Json, annotations: Annotations) -> None:
    annotations.reviewed = _parse_ranges(holder.get(REVIEWED), "reviewed")
    annotations.period = values.period_from(*holder[PERIOD]) if holder.get(PERIOD) else None
    annotations.coordinates = Coordinates(holder.get(COORDINATES, annotations.coordinates))
    keys = {state: key for state, key in _COVERAGE_KEYS.items() if key in holder}
    ranges = {state: _parse_ranges(holder[key], state.name.lower()) for state, key in keys.items()}
    annotations.coverage = Coverage(ranges) if ranges else None
    annotations.confirmations = [
        values.parse_confirmation(text_from(item["species"]), item["count"], item["frame"])
        for item in holder.get(CONFIRMED_COUNTS) or ()
    ]


def _parse_ranges(pairs: Any, description: str) -> list[range]:
    return [parse_frame_range(first, last, description) for first, last in pairs or ()]


def own_keys(annotations: Annotations) -> Json:
    """Call it after iterating the tracks, which may fill in the coverage."""
    keys: Json = {REVIEWED: _format_ranges(annotations.reviewed), COORDINATES: annotations.coordinates.value}
    if annotations.period:
        keys[PERIOD] = list(annotations.period)
    if annotations.coverage:
        keys |= {_COVERAGE_KEYS[state]: _format_ranges(spans) for state, spans in annotations.coverage.ranges.items()}
    if annotations.confirmations:
        keys[CONFIRMED_COUNTS] = [
            {"species": species, "count": fish_count, "frame": frame}
            for species, fish_count, frame in annotations.confirmations
        ]
    return keys


def _format_ranges(spans: list[range]) -> list[list[int]]:
    return [[span.start, span.stop - 1] for span in spans]


def told(left_out: Counter[str]) -> list[str]:
    """Each key is what follows a count."""
    return [f"{count} {what}" for what, count in left_out.items() if count]


def ring_from(ring: list[Any]) -> values.Ring:
    """It may be flat, or a list of points."""
    if not isinstance(ring, list):
        raise FormatError("an outline must be a list of numbers or of points")
    return values.ring_from([value for x, y in ring for value in (x, y)] if isinstance(ring[0], list) else ring)
