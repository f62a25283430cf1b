"""Naming and grouping the videos of a report that covers several."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath

from fishannot.video.opening import VIDEO_SUFFIXES


def get_video_name(path_text: str) -> str:
    """Return a path from any system with forward slashes, and without its root and its video suffix."""
    path = PureWindowsPath(path_text)
    name = "/".join(path.parts[bool(path.anchor) :])
    return name.removesuffix(path.suffix) if path.suffix.lower() in VIDEO_SUFFIXES else name


def group_rows(path_texts: Sequence[str]) -> dict[str, list[int]]:
    """Return the row indices of each video, by its name."""
    indices = defaultdict[str, list[int]](list)
    for index, path_text in enumerate(path_texts):
        indices[path_text].append(index)
    groups = defaultdict[str, list[int]](list)
    for path_text, rows in indices.items():
        groups[get_video_name(path_text)] += rows
    return groups
