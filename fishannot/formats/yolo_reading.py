"""Reading the YOLO label files of an image directory: boxes, oriented boxes, outlines and poses."""

import re
from pathlib import Path
from typing import Any

import yaml

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.image_labels import ImageLabels, list_names, read_label_files
from fishannot.formats.json_values import text_from
from fishannot.formats.records import Remarks
from fishannot.formats.rows import add_rotation, fit_rectangle, get_ring_box
from fishannot.formats.text_files import opened
from fishannot.model import UNSPECIFIED_FISH, Annotations, Polygons
from fishannot.video import Video
from fishannot.video.base import Size

CONFIG_SUFFIXES = (".yaml", ".yml")
CLASS_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "classes.names", "labels.txt")
_MAX_CONFIG_BYTES = 1_000_000
_SEARCH_DEPTH = 3


def read_config(directory: Path) -> dict[str, Any]:
    """Return the content of the directory's data.yaml, under any name, or an empty dict."""
    names = [name for name in list_names(directory) if name.lower().endswith(CONFIG_SUFFIXES)]
    for name in sorted(names, key=lambda name: not name.lower().startswith("data")):
        with opened(directory / name) as file:
            text = file.read(_MAX_CONFIG_BYTES)
            if not re.search(r"""\bnames["']?\s*:""", text):
                continue
            try:
                config = yaml.load(text, yaml.BaseLoader)  # every scalar stays text, so a class may be named "no"
            except (yaml.YAMLError, RecursionError) as error:
                raise FormatError(f"is not valid YAML: {' '.join(str(error).split())[:200]}") from error
            if isinstance(config, dict) and "names" in config:
                return config
    return {}


def read_directory(directory: Path, video: Video) -> Annotations:
    names, has_keypoints = _find_classes(directory)
    parser = _LineParser(names, has_keypoints)
    annotations = read_label_files(directory, ".txt", video, parser.read_file)
    if not names and annotations.tracks:
        annotations.warnings.append("has no data.yaml or classes.txt beside or above it, so its classes are numbered")
    return annotations


def _find_classes(directory: Path) -> tuple[dict[str, str], bool]:
    """Return the name of each class index, and whether rows end with keypoints."""
    for parent in (directory, *directory.parents[:_SEARCH_DEPTH]):
        if config := read_config(parent):
            names = config["names"]
            pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
            if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
                raise FormatError(f"{parent}: names in its YAML file must be a list, or a mapping from class indices")
            return {str(index): text_from(name) for index, name in pairs}, "kpt_shape" in config
        for path in filter(Path.is_file, map(parent.joinpath, CLASS_LISTS)):
            with opened(path) as file:
                return {str(index): line.strip() for index, line in enumerate(file.read().strip().splitlines())}, False
    return {}, False


class _LineParser:
    def __init__(self, names: dict[str, str], has_keypoints: bool) -> None:
        self._names = names
        self._has_keypoints = has_keypoints
        self._remarks: dict[str, Remarks] = {}

    def read_file(self, path: Path, video: Video, labels: ImageLabels) -> None:
        if (size := video.image_size(labels.frame)) is None:
            labels.skipped["label files were left out, since their images cannot be read"] += 1
            return
        with opened(path) as file:
            for line_number, line in enumerate(file, 1):
                if (cells := line.split()) and not cells[0].startswith("#"):
                    try:
                        self._read_row(cells, size, labels)
                    except FormatError as error:
                        raise FormatError(f"line {line_number}: {error}") from error

    def _read_row(self, cells: list[str], size: Size, labels: ImageLabels) -> None:
        remarks = self._remarks.get(cells[0]) or self._create_remarks(cells[0])
        if self._has_keypoints:
            labels.skipped["boxes were read without their keypoints"] += len(cells) > 5
            cells = cells[:5]
        if len(cells) < 5:
            raise FormatError(
                f"a row needs a class, then x, y, width and height or an outline; it has {len(cells)} values"
            )
        confidence = 1.0
        if len(cells) % 2 == 0:  # a prediction, saved with save_conf
            confidence = values.number(cells.pop(), "the confidence")
            if not 0 <= confidence <= 1:
                raise FormatError(
                    f"the last of {len(cells) + 1} values must be a confidence from 0 to 1, not {confidence:g}"
                )
            remarks = Remarks(((remarks.labels[0][0], confidence),))
        ring = values.ring_from(cells[1:])
        if max(ring) > 2:
            raise FormatError(f"coordinates must be fractions of the picture, from 0 to 1, not {max(ring):g}")
        width, height = size
        if len(ring) == 4:
            x = ring[0] * width
            y = ring[1] * height
            half_width = ring[2] * width / 2
            half_height = ring[3] * height / 2
            labels.add((x - half_width, y - half_height, x + half_width, y + half_height), confidence, remarks)
            return
        ring[::2] = [x * width for x in ring[::2]]
        ring[1::2] = [y * height for y in ring[1::2]]
        if len(ring) == 8 and (rectangle := fit_rectangle(ring)):
            labels.add(rectangle.unturned(), confidence, add_rotation(remarks, rectangle.angle))
        else:
            labels.add(get_ring_box(ring), confidence, remarks._replace(shape=Polygons.from_flat([[ring]])))

    def _create_remarks(self, text: str) -> Remarks:
        index = str(values.whole_number(text, "the class", 0, 10**6))
        if self._names and index not in self._names:
            raise FormatError(f"the class {index} is not among the dataset's {len(self._names)} names")
        self._remarks[text] = Remarks(((self._names.get(index, f"class_{index}") or UNSPECIFIED_FISH, 1.0),))
        return self._remarks[text]
