"""Reading SharkTrack's output.csv. Its `frame` column changed meaning between versions, so `time` positions a box."""

import re
from dataclasses import replace
from functools import cache, partial
from typing import IO, NamedTuple

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.named_columns import compile_signature, read_columns
from fishannot.formats.records import Gatherer, Remarks
from fishannot.formats.resolution import defer_tracks, find_video_frames, resolve_video_frames
from fishannot.formats.video_names import group_rows
from fishannot.model import UNSPECIFIED_FISH, Annotations, Array, PackedTracks
from fishannot.model.packed import objects
from fishannot.model.tracks import Coordinates
from fishannot.video import Video

SIGNATURE = compile_signature("track_metadata", "time", "xmin")
_NOMINAL_RATE_HZ = 3
"""SharkTrack takes every round(native rate / 3)-th frame."""
_TIME = re.compile(r"(\d{1,4})h:(\d{1,2})m:(\d{1,2})s:(\d{1,3})ms")


class _Rows(NamedTuple):
    track_ids: Array
    frames: Array
    times_s: Array
    boxes_xyxy: Array
    confidences: Array
    labels: Array


def read(file: IO[str]) -> list[Annotations]:
    """Return one `Annotations` for each video that has a row."""
    table = read_columns(file, SIGNATURE)
    rows = _Rows(
        np.array(table.parse_cells(cache(_parse_track_id), table.get_texts("track_id")), np.int64),
        table.get_numbers("frame"),
        np.array(table.parse_cells(cache(_parse_time), table.get_texts("time"))),
        np.column_stack([table.get_numbers(name) for name in ("xmin", "ymin", "xmax", "ymax")]),
        table.get_numbers("confidence"),
        np.array(table.get_texts("label", "class"), object),
    )
    sizes = np.column_stack([table.get_numbers(x) for x in "wh"]) if all(map(table.has_column, "wh")) else None
    videos = []
    for name, indices in group_rows(table.get_texts("video_path", "chapter_path", "video_name")).items():
        annotations = defer_tracks(name, partial(_resolve, _Rows(*(column[indices] for column in rows))))
        annotations.coordinates = Coordinates.STORED
        annotations.size = None if sizes is None else (int(sizes[indices[0], 0]), int(sizes[indices[0], 1]))
        videos.append(annotations)
    return videos or [Annotations([], name="")]


def _parse_track_id(text: str) -> int:
    return values.whole_number(text.replace(",", ".") or -1, "track_id", -1, values.MAX_TRACK_ID)


def _parse_time(text: str) -> float:
    if (match := _TIME.fullmatch(text)) is None:
        raise FormatError(f"time must have the form 00h:01m:02s:345ms, not {text[:40]!r}")
    hours, minutes, seconds, milliseconds = map(int, match.groups())
    return 3600 * hours + 60 * minutes + seconds + milliseconds / 1000


def _resolve(rows: _Rows, annotations: Annotations, video: Video | None) -> Annotations:
    if video is None:
        rate, frames = _estimate_grid(rows)
        return replace(annotations, tracks=_build_tracks(rows, frames, annotations.warnings), rate=rate)
    step = _get_frame_step(video.native_rate)
    frames = find_video_frames(video, rows.times_s)
    # OpenCV's clock can lead or lag by one frame, for the whole file.
    if step > 2 and len(offsets := np.unique((frames + 1) % step - 1)) == 1 and abs(offsets[0]) == 1:
        frames -= offsets[0]
    tracks = _build_tracks(rows, frames, annotations.warnings)
    annotations = replace(annotations, tracks=tracks, listed=[range(video.frame_count)])
    return resolve_video_frames(step, annotations, video)


def _get_frame_step(native_rate: float) -> int:
    return max(round(native_rate / _NOMINAL_RATE_HZ), 1)


def _estimate_grid(rows: _Rows) -> tuple[float, Array]:
    """Return the rate and each row's annotation frame, from how `frame` grows with `time`."""
    duration_s = float(np.ptp(rows.times_s))
    offsets = rows.frames - rows.frames.min()
    if not (duration_s and offsets.any()):
        return _NOMINAL_RATE_HZ, (rows.times_s * _NOMINAL_RATE_HZ).round()
    native_rate = float(offsets.max()) / duration_s
    step = _get_frame_step(native_rate)
    step = 1 if (offsets % step).any() else step
    rate = round(native_rate / step, 4)
    return rate, offsets // step + round(rows.times_s.min() * rate)


def _build_tracks(rows: _Rows, frames: Array, warnings: list[str]) -> PackedTracks:
    if frames.max() >= values.MAX_FRAME:
        raise FormatError(f"frame must be below {values.MAX_FRAME:,}")
    indices = {label: index for index, label in enumerate(dict.fromkeys(rows.labels))}
    remarks = [Remarks(((label or UNSPECIFIED_FISH, 1.0),)) for label in indices]
    gatherer = Gatherer()
    which = np.array([indices[label] for label in rows.labels])
    gatherer.add(rows.track_ids, frames, rows.boxes_xyxy, rows.confidences, remarks, which)
    tracks = gatherer.tracks(warnings)
    # The label's score is what other programs filter by, so it is the track's confidence and not 1.
    pairs = zip(tracks.heads.labels, tracks.heads.confidences.tolist(), strict=True)
    return tracks.with_heads(labels=objects(((labels[0][0], confidence),) for labels, confidence in pairs))
