"""Leaving geographic positions out of a release's labels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fishannot.model import PackedTracks
from fishannot.model.packed import objects, present

_POSITION_WORDS = frozenset(
    {"lat", "latitude", "lon", "lng", "longitude", "latlon", "latlong", "gps", "utm", "easting", "northing"}
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def remove_position_attributes(tracks: PackedTracks) -> tuple[PackedTracks, set[str]]:
    """Return the tracks without attributes such as `decimalLatitude` or `gps_lon`, and the names of those."""
    has_details = present(tracks.rows.details)
    details = tracks.rows.details[has_details]
    names = set[str]().union(*filter(None, tracks.heads.attributes), *(each.attributes for each in details))
    position_names = set(filter(_is_position_name, names))
    if not position_names:
        return tracks, position_names

    def filter_attributes(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: value for name, value in (attributes or {}).items() if name not in position_names}

    column = tracks.rows.details.copy()
    column[has_details] = objects(replace(each, attributes=filter_attributes(each.attributes)) for each in details)
    track_attributes = objects(filter_attributes(attributes) or None for attributes in tracks.heads.attributes)
    return tracks.with_rows(details=column).with_heads(attributes=track_attributes), position_names


def _is_position_name(name: str) -> bool:
    """`long` counts only as a whole name, since it also describes fish."""
    return name.lower() == "long" or not _POSITION_WORDS.isdisjoint(map(str.lower, _WORD.findall(name)))
