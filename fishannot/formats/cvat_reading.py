"""Reading CVAT's XML 1.1, for video and for images, of a job, a task or a project."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import PureWindowsPath
from typing import IO, Any
from xml.etree.ElementTree import Element

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import cvat_shapes, json_values, values
from fishannot.formats.cvat_dialect import OCCLUDED, defer_frame_names, resolve_track_frames
from fishannot.formats.records import ORIGIN, Remarks
from fishannot.formats.rows import RowBuffer
from fishannot.formats.viame_cells import parse_value
from fishannot.formats.xml_elements import iterate_children
from fishannot.model import Annotations, Origin
from fishannot.model.tracks import Coordinates, ranges_of

SIGNATURE = re.compile(r"<annotations[\s>]")
OWN_META = "fishannot"
OWN_FRAME = "fishannot_frame"
OWN_CONFIDENCE = "fishannot_confidence"
OWN_SCORE = "fishannot_score"
_MAX_CACHED_REMARKS = 10_000


@dataclass
class _Task:
    annotations: Annotations
    frame_offset: int = 0
    """A project numbers the frames of each subset consecutively across its tasks."""
    frame_step: int = 1
    is_video: bool = True
    rows: RowBuffer = field(default_factory=RowBuffer)
    image_sizes: dict[int, tuple[int, int]] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)


def read(file: IO[str]) -> list[Annotations]:
    """Return one `Annotations` for each video, and for each subset of images."""
    reader = _Reader()
    with json_values.placed_errors() as location:
        for element in iterate_children(file):
            location.now = f"{element.tag} {element.get('id', '')[:20]}".strip()
            if element.tag == "meta":
                reader.read_meta(element)
            elif element.tag == "track":
                reader.read_track(element)
            elif element.tag == "image":
                reader.read_image(element)
            location.now = ""
    return [_finish_task(task) for task in {id(task): task for task in reader.tasks.values()}.values()]


class _Reader:
    def __init__(self) -> None:
        self.tasks: dict[str | None, _Task] = {None: _create_task("")}
        self._track_attribute_names: set[tuple[str, str]] = set()
        self._remarks: dict[tuple[Any, ...], Remarks] = {}
        self._is_own_export = False

    def read_meta(self, meta: Element) -> None:
        for label in meta.iter("label"):
            for attribute in label.iter("attribute"):
                if attribute.findtext("mutable", "").strip().lower() == "false":
                    self._track_attribute_names.add((label.findtext("name", ""), attribute.findtext("name", "")))
        if project_tasks := meta.findall("project/tasks/task"):
            self._read_project(project_tasks)
        for element in (*meta.findall("task"), *meta.findall("job")):
            self.tasks = {None: _read_task(element, meta)}
        if own_text := meta.findtext(OWN_META):
            own_keys = json.loads(own_text)
            annotations = self.tasks[None].annotations
            json_values.take_own_keys(own_keys, annotations)
            annotations.rate = values.rate_from(own_keys.get("fps"))
            annotations.listed = []
            self._is_own_export = True
            self.tasks[None].is_video = False

    def _read_project(self, elements: list[Element]) -> None:
        self.tasks = {}
        offsets = Counter[str]()
        image_tasks: dict[str, _Task] = {}
        for element in elements:
            task = _read_task(element, element)
            subset = element.findtext("subset") or "default"
            if task.is_video:
                task.frame_offset = offsets[subset]
            else:
                task = image_tasks.setdefault(subset, task)
                task.annotations.name = subset
            offsets[subset] += _get_integer(element, "start_frame") + _get_step(element) * _get_integer(element, "size")
            self.tasks[element.findtext("id", "").strip()] = task

    def _get_task(self, element: Element) -> _Task:
        task = self.tasks.get(None) or self.tasks.get(element.get("task_id"))
        if task is None:
            raise FormatError(f"the project has no task with the task_id {element.get('task_id')!r:.20}")
        return task

    def read_track(self, track: Element) -> None:
        task = self._get_task(track)
        track_id = values.whole_number(track.attrib["id"], "its id", 0, values.MAX_TRACK_ID)
        label = track.attrib["label"]
        shapes = [shape for shape in track if shape.tag != "attribute"]
        frame_key = OWN_FRAME if self._is_own_export else "frame"
        previous: tuple[int, cvat_shapes.Edges] | None = None
        for shape, following in zip(shapes, [*shapes[1:], None], strict=False):
            if shape.get("outside") == "1":
                previous = None
                continue
            # The last visible box of a run is what a person last saw, so it anchors those before it.
            is_last = following is None or following.get("outside") == "1"
            remarks = self._get_remarks(shape, label, is_interpolated=shape.get("keyframe") == "0" and not is_last)
            if (geometry := cvat_shapes.read_geometry(shape, remarks, task.skipped)) is None:
                continue
            frame = values.whole_number(shape.attrib[frame_key], "a frame", 0, values.MAX_FRAME) - task.frame_offset
            if previous and frame - previous[0] > task.frame_step and not self._is_own_export:
                _fill_gap(task, track_id, label, previous, (frame, geometry[0]))
            task.rows.add(track_id, frame, geometry[0], shape.get(OWN_CONFIDENCE, 1), geometry[1])
            previous = frame, geometry[0]

    def read_image(self, image: Element) -> None:
        task = self._get_task(image)
        frame = values.whole_number(image.attrib["id"], "its id", 0, values.MAX_FRAME) - task.frame_offset
        task.annotations.image_names[frame] = image.attrib["name"]
        if image.get("width") and image.get("height"):
            task.image_sizes[frame] = _parse_size(image.attrib["width"], image.attrib["height"])
        for shape in image:
            remarks = self._get_remarks(shape, shape.attrib["label"], is_interpolated=False)
            if geometry := cvat_shapes.read_geometry(shape, remarks, task.skipped):
                task.rows.add(-1, frame, geometry[0], 1, geometry[1])

    def _get_remarks(self, shape: Element, label: str, is_interpolated: bool) -> Remarks:
        pairs = tuple([(x.attrib["name"], x.text) for x in shape if x.tag == "attribute"]) if len(shape) else ()
        is_occluded = shape.get(OCCLUDED) == "1"
        score = shape.get(OWN_SCORE)
        key = label, score, is_interpolated, is_occluded, pairs
        if (remarks := self._remarks.get(key)) is None:
            attributes: dict[str, Any] = {OCCLUDED: True} if is_occluded else {}
            attributes |= {ORIGIN: Origin.INTERPOLATED.value} if is_interpolated else {}
            track_attributes: dict[str, Any] = {}
            for name, text in pairs:
                if text and text.strip() not in ("", "__undefined__"):
                    is_immutable = (label, name) in self._track_attribute_names
                    (track_attributes if is_immutable else attributes)[name] = parse_value(text.strip())
            labels = ((label, values.number(score or 1, OWN_SCORE)),)
            if len(self._remarks) == _MAX_CACHED_REMARKS:
                self._remarks.clear()
            remarks = Remarks(labels, attributes=attributes, track_attributes=track_attributes)
            self._remarks[key] = remarks
        return remarks


def _fill_gap(
    task: _Task, track_id: int, label: str, start: tuple[int, cvat_shapes.Edges], stop: tuple[int, cvat_shapes.Edges]
) -> None:
    """CVAT interpolates between two visible shapes. Its own exports list every frame, but scripts write keyframes."""
    frames = range(start[0] + task.frame_step, stop[0], task.frame_step)
    values.check_box_count(len(frames))
    first_box, last_box = (values.numbers(edges, "a box coordinate") for _, edges in (start, stop))
    boxes = first_box + np.outer((np.array(frames) - start[0]) / (stop[0] - start[0]), last_box - first_box)
    remarks = Remarks(((label, 1.0),), attributes={ORIGIN: Origin.INTERPOLATED.value})
    for frame, box in zip(frames, boxes.tolist(), strict=True):
        task.rows.add(track_id, frame, box, 1, remarks)


def _create_task(name: str) -> _Task:
    return _Task(Annotations([], name=name, coordinates=Coordinates.STORED))


def _read_task(element: Element, meta: Element) -> _Task:
    """Some versions put `source` and `original_size` beside the task instead of in it."""
    source = element.findtext("source") or meta.findtext("source") or ""
    task = _create_task(PureWindowsPath(source.strip()).stem)
    task.is_video = element.findtext("mode", "").strip() != "annotation"
    task.frame_step = _get_step(element)
    if (size := meta.find(".//original_size")) is not None:
        task.annotations.size = _parse_size(size.findtext("width"), size.findtext("height"))
    if task.is_video and element.findtext("stop_frame"):
        task.annotations.listed = [range(_get_integer(element, "start_frame"), _get_integer(element, "stop_frame") + 1)]
    return task


def _get_integer(element: Element, tag: str) -> int:
    return values.whole_number(element.findtext(tag) or 0, tag, 0, values.MAX_FRAME)


def _get_step(element: Element) -> int:
    match = re.search(r"step\s*=\s*([1-9]\d{0,8})", element.findtext("frame_filter") or "")
    return int(match[1]) if match else 1


def _parse_size(width: Any, height: Any) -> tuple[int, int]:
    return values.whole_number(width, "width", 0, 10**6), values.whole_number(height, "height", 0, 10**6)


def _finish_task(task: _Task) -> Annotations:
    annotations = task.annotations
    annotations.tracks = task.rows.build_tracks(annotations.warnings)
    annotations.warnings += json_values.told(task.skipped)
    if annotations.image_names:
        annotations.listed = ranges_of(np.array(list(annotations.image_names)))
        annotations.size = annotations.size or next(iter(task.image_sizes.values()), None)
        annotations.image_size = task.image_sizes.get
        if task.is_video:
            defer_frame_names(annotations)
    elif task.is_video:
        annotations.resolver = partial(resolve_track_frames, task.frame_step)
    return annotations
