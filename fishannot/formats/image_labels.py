"""Reading datasets that have one label file for each image."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fishannot.errors import FormatError, counted
from fishannot.formats import json_values
from fishannot.formats.records import Remarks
from fishannot.formats.rows import RowBuffer
from fishannot.model import Annotations
from fishannot.model.tracks import ranges_of
from fishannot.video import Video

_MAX_REPORTED_ERRORS = 3
_IMAGE_DIRECTORIES = ("images", "jpegimages")
_LABEL_DIRECTORIES = ("labels", "annotations", "xmls")


class ImageLabels:
    """Collects the boxes of the image at `frame`."""

    def __init__(self) -> None:
        self.frame = 0
        self.box_count = 0
        self.has_predictions = False
        self.rows = RowBuffer()
        self.skipped = Counter[str]()

    def add(self, box_xyxy: Sequence[Any], confidence: float, remarks: Remarks) -> None:
        self.box_count += 1
        self.has_predictions |= confidence != 1
        self.rows.add(-1, self.frame, box_xyxy, confidence, remarks)


def list_names(directory: Path) -> list[str]:
    """Return the sorted names in `directory`, less the hidden ones, or none if it cannot be listed."""
    with suppress(OSError):
        return sorted(name for name in os.listdir(directory) if name[0] != ".")  # noqa: PTH208 - several times faster
    return []


def get_stem(name: str) -> str:
    return name.rpartition(".")[0].casefold()


def index_label_files(directory: Path, suffix: str) -> dict[str, str]:
    """Return the names of the files with `suffix`, by their case-folded stems."""
    return {get_stem(name): name for name in list_names(directory) if name.lower().endswith(suffix)}


def list_label_directories(images: Path) -> list[Path]:
    """Return where an image directory may have its label files: in a tree parallel to `images`, or in itself."""
    roots = [each for each in (images, *images.parents[:3]) if each.name.casefold() in _IMAGE_DIRECTORIES]
    parallel = [
        root.with_name(name) / images.relative_to(root)
        for root in roots[:1]
        for name in list_names(root.parent)
        if name.casefold() in _LABEL_DIRECTORIES
    ]
    return [*parallel, images]


def read_label_files(
    directory: Path, suffix: str, video: Video, read_file: Callable[[Path, Video, ImageLabels], None]
) -> Annotations:
    """Each box is its own track. A label file without boxes marks its image as reviewed."""
    file_names = index_label_files(directory, suffix)
    labels = ImageLabels()
    errors: list[str] = []
    empty_frames = []
    for frame, image_name in enumerate(video.image_names):
        if (file_name := file_names.get(get_stem(image_name))) is None:
            continue
        labels.frame = frame
        previous_count = labels.box_count
        try:
            read_file(directory / file_name, video, labels)
        except FormatError as error:
            errors.append(str(error).removeprefix(f"{directory}{os.sep}"))
        if labels.box_count == previous_count and video.image_size(frame):
            empty_frames.append(frame)
    if errors:
        causes = "; ".join(errors[:_MAX_REPORTED_ERRORS])
        raise FormatError(f"{directory}: {counted(len(errors), 'label file')} cannot be read: {causes}")
    if directory.resolve() != video.path.resolve():
        orphans = file_names.keys() - map(get_stem, video.image_names) - {"classes"}
        labels.skipped[f"label files were left out, since they have no image in {video.path}"] = len(orphans)
    annotations = Annotations([], name=video.name, size=video.size, image_size=video.image_size)
    annotations.image_names = dict(enumerate(video.image_names))
    annotations.listed = [range(video.frame_count)]
    annotations.reviewed = [] if labels.has_predictions else ranges_of(np.array(empty_frames, int))
    annotations.tracks = labels.rows.build_tracks(annotations.warnings)
    annotations.warnings += json_values.told(labels.skipped)
    return annotations
