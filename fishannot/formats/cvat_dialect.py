"""CVAT's conventions in its COCO export, and its names for video frames."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fishannot.formats.json_values import Json
from fishannot.formats.resolution import resolve_video_frames
from fishannot.formats.values import number
from fishannot.model import Annotations
from fishannot.model.tracks import CROWD
from fishannot.video import Video

OCCLUDED = "occluded"
_FRAME_NAME = re.compile(r"(?:.*/)?frame_(\d{6,8})(?:\.\w+)?")
_INFO_KEYS = {"contributor", "date_created", "description", "url", "version", "year"}


def is_cvat_coco(data: Json) -> bool:
    """CVAT gives every annotation the attribute `occluded`, and leaves every field of `info` empty."""
    info = data.get("info")
    if isinstance(info, dict) and info.keys() == _INFO_KEYS and not any(info.values()):
        return True
    return "videos" not in data and any(
        isinstance(item, dict) and isinstance(item.get("attributes"), dict) and OCCLUDED in item["attributes"]
        for item in data["annotations"][:1]
    )


def normalize_coco(data: Json, skipped: Counter[str]) -> bool:
    """Rewrite CVAT's COCO in place into the conventions of `coco_reading`. Return whether its images are frames."""
    visible = [item for item in data["annotations"] if not (item.get("attributes") or {}).get("outside")]
    skipped["boxes that are marked as outside were left out"] += len(data["annotations"]) - len(visible)
    data["annotations"] = visible
    for item in visible:
        _normalize_annotation(item)
    frames = [_parse_frame_name(image.get("file_name")) for image in data["images"]]
    if None in frames or len(set(frames)) < len(frames) or any("frame_index" in image for image in data["images"]):
        return False
    for image, frame in zip(data["images"], frames, strict=True):
        image["frame_index"] = frame
    return bool(frames)


def _normalize_annotation(item: Json) -> None:
    attributes = item.get("attributes") or {}
    if "track_id" in attributes:
        item.setdefault("track_id", attributes.pop("track_id"))
    if degrees := number(attributes.pop("rotation", None) or 0, "rotation"):
        attributes["rotation"] = math.radians(degrees)
    if not attributes.get(OCCLUDED):
        attributes.pop(OCCLUDED, None)
    attributes.pop("keyframe", None)
    attributes.pop("outside", None)
    if isinstance(item.get("segmentation"), dict):  # CVAT sets iscrowd on every mask, to select run-length encoding
        item[CROWD] = 0


def _parse_frame_name(name: Any) -> int | None:
    match = _FRAME_NAME.fullmatch(str(name))
    return int(match[1]) if match else None


def defer_frame_names(annotations: Annotations) -> None:
    """Treat images that are all named for their frame as the frames of a video, unless they meet an image directory."""
    names = annotations.image_names
    if names and all(_parse_frame_name(name) == frame for frame, name in names.items()):
        annotations.resolver = partial(_resolve_named_frames, names)
        annotations.image_names = {}


def resolve_track_frames(step: int, annotations: Annotations, video: Video | None) -> Annotations:
    """`resolve_video_frames`, but the images that CVAT exported for a video are matched by their names."""
    names = {_parse_frame_name(name): name for name in video.image_names} if video else {}
    if names and None not in names:
        return replace(annotations, image_names={frame: name for frame, name in names.items() if frame is not None})
    return resolve_video_frames(step, annotations, video)


def _resolve_named_frames(names: dict[int, str], annotations: Annotations, video: Video | None) -> Annotations:
    if video and video.image_names:
        return replace(annotations, image_names=names)
    step = int(np.gcd.reduce(np.diff(sorted(names)))) if len(names) > 1 else 1
    return resolve_video_frames(step, annotations, video)
