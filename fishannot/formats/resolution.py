"""Resolving annotations whose frames or coordinates are relative to their video."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fishannot.defaults import MIN_RATE_HZ
from fishannot.errors import FormatError
from fishannot.model import Annotations, Array, PackedTracks
from fishannot.model.packed import StreamedTracks, in_bulk
from fishannot.video import Video

type Resolver = Callable[[Annotations, Video | None], Annotations]

_TIME_TOLERANCE_S = 0.0011
"""Writers truncate times to the millisecond."""
_RATE_TOLERANCE = 0.002


def defer_tracks(name: str, resolver: Resolver) -> Annotations:
    """Return annotations whose tracks cannot be used until `resolver` has computed them."""
    return Annotations(StreamedTracks(_refuse_unresolved), name=name, resolver=resolver)


def _refuse_unresolved() -> Iterator[PackedTracks]:
    raise FormatError("these annotations are relative to their video; pass them to fit_to_video or write_annotations")


@in_bulk()
def resolve_annotations(annotations: Annotations, video: Video | None, source: Path) -> Annotations:
    """Return the annotations in annotation frames and pixels, as far as that is possible if `video` is None."""
    if annotations.resolver is None:
        return annotations
    try:
        resolved = annotations.resolver(replace(annotations, resolver=None, warnings=[]), video)
    except FormatError as error:
        error.args = (f"{source}: {error}",)
        raise
    return replace(resolved, warnings=annotations.warnings + [f"{source}: {text}" for text in resolved.warnings])


def resolve_video_frames(step: int, annotations: Annotations, video: Video | None) -> Annotations:
    """Resolve frames that count the video's own, of which every `step`-th was annotated."""
    if video is None or video.image_names:
        return annotations
    tracks = PackedTracks.of(annotations.tracks)
    frames = tracks.rows.frames
    if (last_frame := frames.max(initial=0)) > video.frame_count:
        raise FormatError(f"has boxes on frame {last_frame}, but {video.path} has {video.frame_count} frames")
    if not _has_grid(video, step) or (frames % step).any():
        step = 1
    rate = video.native_rate / step
    warnings = list(annotations.warnings)
    if annotations.rate and abs(video.grid(annotations.rate).rate / rate - 1) > _RATE_TOLERANCE:
        warnings.append(f"was annotated at {rate:.4g} Hz of its video, so {annotations.rate:g} Hz was not used")
    listed = [range(-(-span.start // step), -(-span.stop // step)) for span in annotations.listed]
    tracks = tracks.with_rows(frames=frames // step)
    return replace(annotations, tracks=tracks, rate=rate, listed=listed, image_names={}, warnings=warnings)


def _has_grid(video: Video, step: int) -> bool:
    """Return whether some annotation rate selects exactly every `step`-th video frame."""
    rate = video.native_rate / step
    return rate >= MIN_RATE_HZ and np.array_equal(video.grid(rate).indices, np.arange(0, video.frame_count, step))


def find_video_frames(video: Video, times_s: Array) -> Array:
    """Return the index of the video frame that is on screen at each time."""
    if video.image_names:
        raise FormatError(f"gives times in a video, but {video.path} is a directory of images")
    if (last_time_s := times_s.max(initial=0)) > video.length_s + 1:
        raise FormatError(f"has a box at {last_time_s:.1f} s, but {video.path} lasts {video.length_s:.1f} s")
    return (np.searchsorted(video.times_s, times_s + _TIME_TOLERANCE_S) - 1).clip(0)


def locate_times(times_s: Array, rate: float, video: Video | None) -> Array:
    """Return each time in annotation frames, which is fractional between two of them."""
    if video is None:
        positions = times_s * rate
        return np.where(abs(positions - positions.round()) < _TIME_TOLERANCE_S * rate, positions.round(), positions)
    indices = video.grid(rate).indices
    return np.interp(find_video_frames(video, times_s), indices, np.arange(len(indices)))
