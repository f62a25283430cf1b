"""How a length follows the head and the tail that it lies between."""

import math

from fishannot.model.survey import BY_STEREO

type _Point = tuple[float, float]
type Ends = tuple[_Point, _Point]

_MAX_STEREO_SHIFT = 0.25
"""In body lengths. An end that moves further may be at another range, which only the second camera can tell."""


def rescale_length(length: float, method: object, before: Ends, after: Ends) -> float | None:
    """Return the length between the ends `after`, or None if it must be measured again.

    `length` lay between the ends `before`. `method` is its MEASURED_BY attribute, or None for an imported length.
    """
    pixels_before = math.dist(*before)
    shift = min(max(map(math.dist, before, ends, strict=True)) for ends in (after, after[::-1]))
    if not pixels_before or (method == BY_STEREO and shift > _MAX_STEREO_SHIFT * pixels_before):
        return None
    ratio = math.dist(*after) / pixels_before
    if math.isclose(ratio, 1):
        return length
    return round(length * ratio, 1 if method else 6) or None
