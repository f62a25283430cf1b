"""The geometry of each shape type in CVAT's XML."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.records import Remarks
from fishannot.formats.rows import add_rotation, get_ring_box
from fishannot.model import Box, Mask, Polygons

type Edges = Sequence[Any]
"""Left, top, right and bottom, as numbers or text."""


def read_geometry(shape: Element, remarks: Remarks, skipped: Counter[str]) -> tuple[Edges, Remarks] | None:
    """Return the box, and `remarks` with any rotation or outline. A type without an area is counted in `skipped`."""
    given = shape.attrib
    edges: Edges
    if shape.tag == "box":
        edges = given["xtl"], given["ytl"], given["xbr"], given["ybr"]
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = (values.number(given[key], key) for key in ("cx", "cy", "rx", "ry"))
        edges = x - radius_x, y - radius_y, x + radius_x, y + radius_y
    elif shape.tag == "polygon":
        ring = values.ring_from(given["points"].replace(";", ",").split(","))
        return get_ring_box(ring), remarks._replace(shape=Polygons.from_flat([[ring]]))
    elif shape.tag == "mask":
        mask = _read_mask(given)
        return mask.extent, remarks._replace(shape=mask)
    else:
        skipped[f"shapes of the type {shape.tag[:20]} were left out, since they have no box"] += 1
        return None
    if "rotation" in given:
        return edges, add_rotation(remarks, math.radians(values.number(given["rotation"], "rotation")))
    return edges, remarks


def _read_mask(given: dict[str, str]) -> Mask:
    """Its run lengths are row-major within its extent and start with background, as ours do."""
    left, top = (values.whole_number(given[key], key, -(10**6), 10**6) for key in ("left", "top"))
    width, height = (values.whole_number(given[key], key, 1, 10**6) for key in ("width", "height"))
    if width * height > values.MAX_MASK_PIXELS:
        raise FormatError(f"a mask may have {values.MAX_MASK_PIXELS:,} pixels at most")
    runs = values.whole_numbers(given["rle"].split(","), "a run length", 0, width * height + 1)
    if runs.sum() != width * height or not runs[1::2].any():
        raise FormatError(f"a mask's rle must add up to its size, {width} by {height}, and cover some pixels")
    return Mask(Box(left, top, left + width, top + height), width, runs.astype(np.dtype("<u4")).tobytes())
