"""Finding the labels that other tools keep for a video: a report that names it, or files for its images."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from fishannot.errors import FormatError, first_few
from fishannot.formats.image_labels import get_stem, index_label_files, list_label_directories, list_names
from fishannot.formats.reading import detect_format, named_like, read_videos
from fishannot.formats.table import ALL_FORMATS, Format
from fishannot.model import Annotations
from fishannot.video.images import IMAGE_SUFFIXES
from fishannot.video.opening import VIDEO_SUFFIXES

_REPORT_SUFFIXES = tuple({each.suffix for each in ALL_FORMATS if each.signature})
_VIDEO_SUFFIXES = tuple(VIDEO_SUFFIXES)
_IMAGE_SUFFIXES = tuple(IMAGE_SUFFIXES)
_INNER_NAMES = ("_annotations.coco.json", "annotations.xml")
_OUTER_NAMES = ("annotations.xml", "result.json", "annotations.json", "labels.json")
_CVAT_NAME = "annotations.xml"
type _Version = tuple[int, int]


def find_report(video: Path, names: list[str]) -> Path | None:
    """Return the file among `names`, beside a video file, whose content says that it is for that video."""
    video_stems = [get_stem(name) for name in names if name.lower().endswith(_VIDEO_SUFFIXES)]
    other_stems = set(video_stems) - {video.stem.casefold()}
    reports = []
    for name in names:
        if not name.lower().endswith(_REPORT_SUFFIXES) or get_stem(name) in other_stems:
            continue
        path = video.with_name(name)
        with suppress(OSError):
            if (named := _list_videos(path, _get_version(path))) is None:
                continue
            if get_stem(name) == video.stem.casefold():
                return path
            is_only_pair = name.lower() == _CVAT_NAME and len(video_stems) == 1 and len(named) <= 1
            if is_only_pair or named_like(named, video.stem):
                reports.append(path)
    if reports[1:]:
        raise FormatError(f"{video}: has labels in {first_few(x.name for x in reports)}; keep only one of them there")
    return reports[0] if reports else None


def _get_version(path: Path) -> _Version:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=4096)
def _list_videos(path: Path, version: _Version) -> list[Annotations] | None:
    """Return empty annotations that have the names of a report's videos, or None for any other file."""
    if detect_format(path) is None:
        return None
    with suppress(FormatError):  # `find_unread_labels` reports it
        return [Annotations([], name=each.name) for each in _read_report(path, version)]
    return []


@lru_cache(maxsize=1)
def _read_report(path: Path, version: _Version) -> list[Annotations]:
    return read_videos(path)


def read_report(path: Path) -> list[Annotations]:
    """`read_videos`, but a report is parsed once for all the videos that it covers."""
    return [replace(each, warnings=list(each.warnings)) for each in _read_report(path, _get_version(path))]


def find_image_labels(images: Path) -> Path | None:
    """Return the file, or the directory of files for each image, that a downloaded dataset has for `images`."""
    candidates = [images / name for name in _INNER_NAMES]
    has_subset = images.parent.name.casefold() == "images"
    for root in {images.parent: None, images.parent.parent if has_subset else images.parent: None}:
        subsets = [images.name, "default"] if images.name.casefold() == "images" else [images.name]
        candidates += [root / "annotations" / f"instances_{subset}.json" for subset in subsets]
        if has_subset or images.name.casefold() == "images":
            candidates += [root / name for name in _OUTER_NAMES]
    if file := next(filter(Path.is_file, candidates), None):
        return file
    return next((each for each in list_label_directories(images) if detect_directory_format(each, images)), None)


def detect_directory_format(directory: Path, images: Path) -> Format | None:
    """Return the format of which `directory` has the most files that are named for an image."""
    stems = {get_stem(name) for name in list_names(images) if name.lower().endswith(_IMAGE_SUFFIXES)}
    counts = {x: len(stems & index_label_files(directory, x.suffix).keys()) for x in ALL_FORMATS if x.read_directory}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None
