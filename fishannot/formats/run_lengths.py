"""Reading COCO's run-length masks, which run down the columns of the whole picture."""

from typing import Any

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats.values import MAX_MASK_PIXELS, whole_number
from fishannot.model import Box, Mask


def mask_from(encoded: dict[str, Any]) -> Mask | None:
    """Only the columns that the fish lies in are unpacked."""
    height, width = (whole_number(side, "a mask's size", 1, MAX_MASK_PIXELS) for side in encoded["size"])
    if height * width > MAX_MASK_PIXELS:
        raise FormatError(f"a mask may have {MAX_MASK_PIXELS:,} pixels at most")
    counts = encoded["counts"]
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or runs.min() < 0 or runs.max() > height * width or runs.sum() != height * width:
        raise FormatError(f"a mask's counts do not add up to its size, {height} by {width}")
    stops = np.cumsum(runs)
    if not len(filled := 1 + 2 * np.flatnonzero(runs[1::2])):
        return None
    left, right = int(stops[filled[0] - 1]) // height, -(-int(stops[filled[-1]]) // height)
    lengths = np.diff(stops.clip(left * height, right * height), prepend=left * height)
    cells = np.repeat(np.arange(len(runs), dtype=np.uint8) & 1, lengths).reshape(-1, height).T
    return Mask.cropped(np.ascontiguousarray(cells), Box(left, 0, right, height))


def _unpacked(text: str) -> list[int]:
    """Five bits a character, lowest first. From the fourth on, a count is the change from the one two before."""
    counts: list[int] = []
    value = shift = 0
    for code in (byte - 48 for byte in text.encode("ascii")):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 35:
            raise FormatError("a mask's counts are damaged")
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            counts.append(value + counts[-2] if len(counts) > 2 else value)
            value = shift = 0
    return counts
