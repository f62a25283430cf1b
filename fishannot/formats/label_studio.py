"""Reading Label Studio's video rectangles, from its JSON and JSON-MIN exports."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import numpy as np

from fishannot.errors import FormatError, RateError
from fishannot.formats import json_values, values
from fishannot.formats.json_values import Json, text_from
from fishannot.formats.keyframes import Keyframes, sample_keyframes
from fishannot.formats.records import Remarks
from fishannot.formats.resolution import defer_tracks, locate_times
from fishannot.formats.video_names import get_video_name
from fishannot.model import UNSPECIFIED_FISH, Annotations, Array
from fishannot.video import Video
from fishannot.video.opening import VIDEO_SUFFIXES

SIGNATURE = re.compile(
    r'\A\s*(?:\[\s*\{(?=.*?"(?:annotations|annotator|predictions|framesCount)"\s*:)|\{(?=.*?"videorectangle"))',
    re.DOTALL,
)
_UPLOAD_PREFIX = re.compile(r"^.*\bupload/(?:\d+/)?(?:[0-9a-f]{8}-)?")
_GEOMETRY_KEYS = itemgetter("x", "y", "width", "height")


@dataclass
class _Task:
    track_ids: list[int] = field(default_factory=list)
    keyframes: list[Json] = field(default_factory=list)
    is_enabled: list[bool] = field(default_factory=list)
    remarks: list[Remarks] = field(default_factory=list)
    frame_count: int | None = None
    duration_s: float | None = None
    skipped: Counter[str] = field(default_factory=Counter)


def read(file: IO[str]) -> list[Annotations]:
    """Return one `Annotations` for each task that a person has annotated."""
    data = json_values.load(file)
    videos: dict[str, Annotations] = {}
    unannotated_count = 0
    with json_values.placed_errors() as location:
        for index, item in enumerate(data if isinstance(data, list) else [data], 1):
            location.now = f"task {index}"
            task = _Task()
            if (regions := _select_regions(item, task.skipped)) is None:
                unannotated_count += 1
                continue
            name = _find_video_name(item.get("data", item))
            for track_id, region in enumerate(regions):
                _read_region(task, track_id, region)
            if name in videos:
                task.skipped["earlier tasks for this video were left out"] += 1
            videos[name] = defer_tracks(name, partial(_resolve, *_pack_keyframes(task)))
            videos[name].warnings += json_values.told(task.skipped)
    if not videos:
        raise FormatError("is a Label Studio export in which no task has a submitted annotation")
    found = list(videos.values())
    if unannotated_count:
        found[0].warnings.append(f"{unannotated_count} tasks without a submitted annotation were left out")
    return found


def _select_regions(item: Json, skipped: Counter[str]) -> list[Json] | None:
    """Return the regions of the task's ground truth or else its latest annotation, or None if it has none."""
    if "data" not in item:  # JSON-MIN has a list of values under each control's name
        lists = (value for value in item.values() if isinstance(value, list))
        return [region for regions in lists for region in regions if isinstance(region, dict) and "sequence" in region]
    submitted = [each for each in item.get("annotations") or () if not each.get("was_cancelled")]
    if not submitted:
        return None
    skipped["other annotations of this video were left out"] += len(submitted) - 1
    selected = max(reversed(submitted), key=lambda x: (bool(x.get("ground_truth")), str(x.get("updated_at") or "")))
    regions: dict[Any, Json] = {}
    for index, result in enumerate(selected["result"]):  # a region's labels may be a second result with its id
        regions.setdefault(result.get("id", index), {}).update(result.get("value") or {})
    rectangles = [region for region in regions.values() if _is_rectangle(region)]
    skipped["results that are not video rectangles were left out"] += len(regions) - len(rectangles)
    if regions and not rectangles and not _find_video_name(item["data"]):
        raise FormatError("has no video rectangles; export an image project from Label Studio as COCO or YOLO")
    return rectangles


def _is_rectangle(region: Json) -> bool:
    return bool(region.get("sequence")) and "width" in region["sequence"][0]


def _find_video_name(data: Json) -> str:
    """The key is whatever the project's labeling configuration calls it."""
    for url in (value for value in data.values() if isinstance(value, str)):
        path = unquote(url.partition("?d=")[2] or url.partition("?")[0])
        if PurePosixPath(path).suffix.lower() in VIDEO_SUFFIXES:
            return text_from(get_video_name(_UPLOAD_PREFIX.sub("", path).rpartition("://")[2]))
    return ""


def _read_region(task: _Task, track_id: int, region: Json) -> None:
    names = json_values.texts_from(region.get("labels")) or (UNSPECIFIED_FISH,)
    keyframes = sorted(region["sequence"], key=itemgetter("frame"))
    task.keyframes += keyframes
    task.is_enabled += [bool(keyframe.get("enabled", True)) for keyframe in keyframes]
    task.track_ids += [track_id] * len(keyframes)
    task.remarks += [Remarks(tuple([(name, 1.0) for name in names]))] * len(keyframes)
    if region.get("framesCount"):
        task.frame_count = round(values.number(region["framesCount"], "framesCount"))
        task.duration_s = values.number(region.get("duration") or 0, "duration")


def _pack_keyframes(task: _Task) -> tuple[Keyframes, float | None]:
    """Return keyframes in Label Studio's frames, from 0, and in percent; and the rate of those frames."""
    frames = values.numbers([keyframe["frame"] for keyframe in task.keyframes], "frame")
    percentages = values.numbers([value for x in task.keyframes for value in _GEOMETRY_KEYS(x)], "a box coordinate")
    angles = np.radians(values.numbers([keyframe.get("rotation") or 0 for keyframe in task.keyframes], "rotation"))
    geometry = np.column_stack((percentages.reshape(-1, 4), angles))
    track_ids = np.array(task.track_ids, np.int64)
    is_enabled = np.array(task.is_enabled, bool)
    # A track whose last keyframe is enabled stays in place until the video ends.
    is_open = is_enabled & (np.diff(track_ids, append=-1) != 0)
    rows = np.repeat(np.arange(len(frames)), 1 + is_open)
    is_added = np.diff(rows, prepend=-1) == 0
    positions = np.where(is_added, np.maximum(task.frame_count or np.inf, frames[rows]), frames[rows]) - 1
    remarks = [task.remarks[row] for row in rows.tolist()]
    keyframes = Keyframes(track_ids[rows], positions.clip(0), geometry[rows], is_enabled[rows] & ~is_added, remarks)
    return keyframes, _infer_rate(task, frames)


def _infer_rate(task: _Task, frames: Array) -> float | None:
    """Frames count at the rate of the labeling configuration, 24 by default, whatever the video's own is."""
    if not len(frames):
        return 1.0
    first = int(frames.argmin())
    last = int(frames.argmax())
    first_time_s, last_time_s = (values.number(task.keyframes[x].get("time") or 0, "time") for x in (first, last))
    if last_time_s > first_time_s:
        return float(frames[last] - frames[first]) / (last_time_s - first_time_s)
    if last_time_s > 0 and frames[last] > 0:
        return float(frames[last]) / last_time_s
    return task.frame_count / task.duration_s if task.frame_count and task.duration_s else None


def _resolve(
    keyframes: Keyframes, source_rate: float | None, annotations: Annotations, video: Video | None
) -> Annotations:
    if video is None:
        raise FormatError("gives its boxes in percent of the picture, so it needs its video; give it with --video")
    if (source_rate := source_rate or annotations.rate) is None:
        raise RateError("does not give the frame rate of its labeling configuration, which is 24 by default")
    rate = annotations.rate or video.native_rate
    times_s = keyframes.positions / source_rate
    times_s[np.isinf(times_s)] = video.length_s
    keyframes = keyframes._replace(
        positions=locate_times(times_s, rate, video),
        geometry=keyframes.geometry * [*np.tile(video.size, 2) / 100, 1],
    )
    tracks = sample_keyframes(keyframes, annotations.warnings, is_top_left=True)
    return replace(annotations, tracks=tracks, rate=rate, size=video.size)
