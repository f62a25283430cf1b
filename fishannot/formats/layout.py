"""How FishTrack23 and DIVE lay out a dataset: which file labels a video, and which split it is in."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fishannot.errors import FormatError, VideoError
from fishannot.files import absolute
from fishannot.formats import mot
from fishannot.formats.discovery import detect_directory_format, find_image_labels, find_report, read_report
from fishannot.formats.fitting import with_rate
from fishannot.formats.image_labels import list_names
from fishannot.formats.reading import LABEL_ENDINGS, choose_video, detect_format, name_of, read_videos
from fishannot.formats.split_directories import find_splits, is_split_name
from fishannot.formats.text_files import read_json
from fishannot.formats.values import rate_from
from fishannot.model import Annotations, PackedTracks, Placing
from fishannot.model.coverage import get_effective_states
from fishannot.video import Video, find_videos, open_video
from fishannot.video.chapters import files_of
from fishannot.video.images import visible_with_suffix
from fishannot.video.opening import VIDEO_SUFFIXES

CARD_DATA, YOLO_FOLDER = "dataset.json", "YOLO"
_VOC_MASK_DIRECTORIES = ("SegmentationClass", "SegmentationObject")
DIVE_EXPORT, _DIVE_SETTINGS = "annotations", ("config.json", "meta.json")


@dataclass(eq=False)
class Labelled:
    """A video, and annotations that are fitted to it."""

    video: Video
    annotations: Annotations
    placing: Placing = field(default_factory=Placing)

    def __post_init__(self) -> None:
        self.annotations.tracks = PackedTracks.of(self.annotations.tracks)

    @property
    def tracks(self) -> PackedTracks:
        return PackedTracks.of(self.annotations.tracks)

    @property
    def rate(self) -> float:
        assert self.annotations.rate
        return self.annotations.rate

    def get_frame_states(self) -> NDArray[np.uint8]:
        """Return one `FrameState` value per annotation frame, with reviewed frames as analyzed."""
        frame_count = len(self.video.grid(self.rate))
        return get_effective_states(self.annotations.coverage, self.annotations.reviewed, frame_count)


def split_folders(folder: Path) -> list[Path]:
    """Its split directories: Train and Test in any letter case, or those of a downloaded dataset."""
    return sorted(find_splits(folder), reverse=True)


def dataset_videos(path: Path) -> list[Path]:
    """`find_videos`, but of a dataset only those in its splits."""
    found = []
    for folder in split_folders(path):
        with suppress(VideoError):
            found += find_videos(folder)
    paths = dict.fromkeys(found or find_videos(path))
    return with_deployments([each for each in paths if each == path or each.name not in _VOC_MASK_DIRECTORIES])


def with_deployments(paths: list[Path]) -> list[Path]:
    """Chapters count as one video where a label file is named for them together."""
    wholes: dict[Path, Path] = {}
    for folder, suffix in {(path.parent, path.suffix) for path in paths if path.suffix}:
        for name in (name for name in list_names(folder) if ".." in name and name.lower().endswith(LABEL_ENDINGS)):
            whole = folder / (name_of(Path(name)) + suffix)
            wholes |= dict.fromkeys(files_of(whole), whole)
    return list(dict.fromkeys(wholes.get(path, path) for path in paths))


def placings_in(given: Path, videos: list[Path]) -> list[Placing]:
    """The sites are known only in a release of our own."""
    sites = {}
    with suppress(FormatError, LookupError, TypeError):
        sites = {(x["split"], x["name"]): str(x["site"]) for x in read_json(given / CARD_DATA)["videos"]}
    inner_splits = find_splits(given.absolute())
    outer_split = split_around(given.absolute())
    splits = [
        next((split for root, split in inner_splits.items() if video.absolute().is_relative_to(root)), outer_split)
        for video in videos
    ]
    names = ("/".join((x if x.is_dir() else x.with_suffix("")).parts[len(given.parts) + 1 :]) for x in videos)
    return [Placing(split, sites.get((split, name), "")) for split, name in zip(splits, names, strict=True)]


def split_around(path: Path) -> str:
    """That of a folder at or just above it, which has another split beside it."""
    for directory in (path, *path.parents[:2]):
        if is_split_name(directory.name) and len(splits := find_splits(directory.parent)) > 1 and directory in splits:
            return splits[directory]
    return ""


def labels_beside(video: Path) -> Path | None:
    """Those of `name.mp4` are `name.csv` or the like. Those of a folder of images may also be a CSV file in it."""
    place = absolute(video)
    if not place.is_dir():
        names = list_names(place.parent)
        alone = len(visible_with_suffix(names, VIDEO_SUFFIXES)) == 1 if _named(names, DIVE_EXPORT) else False
        found = _named(names, place.stem) or (_named(names, DIVE_EXPORT) if alone else None)
        return place.with_name(found) if found else find_report(place, names)
    if found := _named(list_names(place.parent), place.name):
        return place.with_name(found)
    names = list_names(place)
    if videos := visible_with_suffix(names, VIDEO_SUFFIXES):  # the other files there may be the videos' labels
        is_taken = any(Path(name).stem.casefold() == place.name.casefold() for name in videos)
        return place / found if not is_taken and (found := _named(names, place.name)) else None
    tables = [name for name in names if name.lower().endswith(".csv")]
    if found := _named(names, place.name) or _named(names, DIVE_EXPORT):
        return place / found
    if not tables[1:] and tables and not tables[0].startswith("_"):  # Roboflow's own tables start with that
        return place / tables[0]
    if source := find_image_labels(place):
        return source
    if len(tables) > 1:
        raise FormatError(f"{video}: holds both {tables[0]} and {tables[1]}; keep only its labels there")
    return place / tables[0] if tables else truth if (truth := place.parent / mot.TRUTH).is_file() else None


def _named(names: list[str], stem: str) -> str | None:
    """In any letter case, though the very same comes first."""
    start = stem.casefold()
    alike = [name for name in names if name.casefold().startswith(start)]
    fitting = (name for ending in LABEL_ENDINGS for name in alike if name.casefold() == start + ending)
    return min(fitting, key=lambda name: not name.startswith(stem), default=None)


def read_labels(file: Path, video: Path, rate: float | None = None) -> Annotations:
    """A DIVE export may keep its rate in a file of settings. `rate` is for labels that have none anywhere."""
    if file.is_dir():
        return with_rate(_read_directory(file, video), rate, file)
    path = video.resolve() if video.is_dir() else absolute(video).with_suffix("")
    if detect_format(file):
        labels = choose_video(read_report(file), path.as_posix(), file)
    else:
        labels = choose_video(read_videos(file), path.name, file)
    for settings in map(file.with_name, _DIVE_SETTINGS) if labels.name == DIVE_EXPORT else ():
        with suppress(FormatError, AttributeError):
            labels.rate = labels.rate or rate_from(read_json(settings).get("fps"))
    return labels if labels.rate else with_rate(labels, rate, file)


def _read_directory(directory: Path, images: Path) -> Annotations:
    detected = detect_directory_format(directory, images)
    if detected is None or detected.read_directory is None:
        raise FormatError(f"{directory}: has no label file that is named for an image of {images}")
    labels = detected.read_directory(directory, open_video(images))
    return replace(labels, warnings=[f"{directory}: {warning}" for warning in labels.warnings])
