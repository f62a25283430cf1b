"""Reading the Pascal VOC files of an image directory. Coordinates are not shifted, since few writers count from 1."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.image_labels import ImageLabels, read_label_files
from fishannot.formats.records import Remarks
from fishannot.formats.text_files import opened
from fishannot.formats.xml_elements import iterate_children
from fishannot.model import UNSPECIFIED_FISH, Annotations, Polygons
from fishannot.video import Video

_FLAGS = ("difficult", "truncated", "occluded")
_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_directory(directory: Path, video: Video) -> Annotations:
    return read_label_files(directory, ".xml", video, _read_file)


def _read_file(path: Path, video: Video, labels: ImageLabels) -> None:
    with opened(path) as file:
        tags = set()
        for element in iterate_children(file):
            tags.add(element.tag)
            if element.tag == "size":
                _check_size(element, video, labels.frame)
            elif element.tag == "object":
                _read_object(element, labels)
        if not tags & {"size", "object", "filename"}:
            raise FormatError("is not Pascal VOC, which has the elements filename, size and object")


def _check_size(element: Element, video: Video, frame: int) -> None:
    """An image's header costs more than its labels, so it is read only if the size differs from the first image's."""
    width, height = (values.number(element.findtext(side) or 0, side) for side in ("width", "height"))
    size = video.size if (width, height) == video.size else video.image_size(frame)
    if width and height and size and (width, height) != size:
        raise FormatError(f"is for a picture of {width:g} x {height:g}, but its image has {size[0]} x {size[1]}")


def _read_object(element: Element, labels: ImageLabels) -> None:
    if (box := element.find("bndbox")) is None:
        raise FormatError("an object has no bndbox")
    edges = [values.number(box.findtext(edge), edge) for edge in _EDGES]
    attributes: dict[str, Any] = {flag: True for flag in _FLAGS if (element.findtext(flag) or "").strip() == "1"}
    # Roboflow lists an outline as x1, y1, x2, y2, ...
    coordinates = [each.text for polygon in element.findall("polygon") for each in polygon if each.tag[0] in "xy"]
    outline = Polygons.from_flat([[values.ring_from(coordinates)]]) if coordinates else None
    name = (element.findtext("name") or "").strip() or UNSPECIFIED_FISH
    labels.add(edges, 1, Remarks(((name, 1.0),), attributes=attributes, shape=outline))
