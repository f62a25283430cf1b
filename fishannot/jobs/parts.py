"""A part of a video, and the work on it. How a video is cut never depends on who does the work, so nor do results."""

import math
import pickle
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from fishannot import __version__
from fishannot.errors import FishannotError, VideoError
from fishannot.jobs.crew import stopping
from fishannot.jobs.detectors import Detector, make_detector, make_linker
from fishannot.jobs.progress import REPORT_INTERVAL_S
from fishannot.jobs.settings import AnnotateSettings
from fishannot.machine import keep_freed_memory
from fishannot.model import Mask, Polygons, Track
from fishannot.tracking.cues import with_cues, without_sights
from fishannot.tracking.joining import overlap_frames
from fishannot.tracking.online import Ended
from fishannot.video import Video
from fishannot.video.sampling import Sampler, sampling_size

_PART_COST = 800
"""In units of the small network's work on one frame, which is also that of decoding `_DECODED_PIXELS`."""
_DECODED_PIXELS = 6 * 1920 * 1080
_MIN_FRAMES, _MIN_OVERLAPS, _MAX_STRIDE = 128, 8, 60


class Part(NamedTuple):
    own: range
    """The annotation frames that it answers for."""
    seen: range
    """Those, and the nearest of its neighbours'."""
    overlap: int

    @property
    def inner(self) -> range:
        """The frames that no other part sees."""
        first, last = self.seen.start == self.own.start, self.seen.stop == self.own.stop
        return range(self.own.start + self.overlap * (not first), self.own.stop - self.overlap * (not last))

    @property
    def settled(self) -> int:
        """No chain that is left for the next part to join can end before this frame."""
        return max(self.inner.stop - 2 * self.overlap, 0)


def parts_of(video: Video, settings: AnnotateSettings, detector: Detector) -> list[Part]:
    """Each is some 20 seconds of one core's work. Their number is 1 or even, which shares out well."""
    grid, every = video.grid(settings.rate), settings.every_in(video)
    overlap, stride = overlap_frames(grid.rate, every), min(video.frame_count / len(grid), _MAX_STRIDE)
    cost = max(stride * math.prod(video.size) / _DECODED_PIXELS, 0.2) + detector.cost / every
    longest = max(_PART_COST / cost, _MIN_FRAMES, _MIN_OVERLAPS * overlap)
    count = 2 * math.ceil(len(grid) / longest / 2) if detector.in_parts and len(grid) > longest else 1
    starts = grid.indices[np.arange(count) * len(grid) // count].tolist()
    if sum(start - video.key_frame_before(start) for start in starts) > video.frame_count:
        count = 1  # key frames are so rare that reaching the parts would take longer than reading them
    return [
        Part(range(start, stop), range(max(start - overlap, 0), min(stop + overlap, len(grid))), overlap)
        for start, stop in pairwise(len(grid) * k // count for k in range(count + 1))
    ]


@dataclass(frozen=True)
class Order:
    """All that a worker needs, on any machine that sees the same files."""

    video: Video
    settings: AnnotateSettings
    part: Part
    detector: object
    """Its identity, which must be the same for the worker."""
    traced_from: float
    """Tracks of this confidence come with polygons in place of masks, which spares a writer the tracing."""
    version: str = __version__


@dataclass
class Findings:
    """What a part has come to since its last news."""

    tracks: list[Track] = field(default_factory=list)
    settled: int = 0
    loose: list[Ended] = field(default_factory=list)
    """Chains that a neighbouring part may have seen too."""
    damaged: list[int] = field(default_factory=list)
    passed_over: dict[int, str] = field(default_factory=dict)
    """By frame, why the detector could not process it."""


class News(NamedTuple):
    done: int
    """How many of the part's own frames."""
    findings: bytes
    """Pickled where they were made, so that passing them on and saving them costs nothing."""
    last: bool = False


def work_on(order: Order, threads: int) -> Generator[News]:
    video, settings, part = order.video, order.settings, order.part
    grid = video.grid(settings.rate)
    detector = make_detector(settings, grid.rate, bool(video.image_names))
    if (detector.identity, __version__) != (order.detector, order.version):
        raise FishannotError("a worker has another model, or another version of fishannot, than the run began with")
    linker, passed_over = make_linker(settings, detector, video), dict[int, str]()
    linker.hold_beyond(part.own, part.inner)
    size = sampling_size(video, detector.max_pixels)
    sampler = Sampler(video, grid, size, part.seen.start, part.seen.stop, threads)
    found = detector.detect(takewhile(lambda _: not stopping(), sampler), threads)
    every, tracks, told_at = settings.every_in(video), list[Track](), 0.0
    keep_freed_memory()
    with threadpool_limits(1, "blas"), ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        for each in with_cues(found, every) if settings.tracking.uses_pictures else without_sights(found):
            if each.passed_over and each.frame in part.own:
                passed_over[each.frame] = each.passed_over
            tracks += _traced(linker.update(each), order.traced_from)
            if time.monotonic() - told_at >= REPORT_INTERVAL_S:
                done = min(max(each.frame + 1 - part.own.start, 0), len(part.own))
                yield News(done, pickle.dumps(Findings(tracks, linker.settled)))
                tracks, told_at = [], time.monotonic()
        if stopping():
            return
        tracks += _traced(linker.finish(), order.traced_from)
    if sampler.damaged and not all(path.exists() for path, _ in video.chapters):
        raise VideoError(f"{video.path}: was moved or unplugged while it was being read")
    damaged = [frame for frame in sampler.damaged if frame in part.own]
    yield News(len(part.own), pickle.dumps(Findings(tracks, 0, linker.held, damaged, passed_over)), True)


def _traced(tracks: list[Track], least: float) -> Iterator[Track]:
    for track in tracks:
        if track.confidence >= least:
            shapes = (
                Polygons.of(x.shape.polygons()) if isinstance(x.shape, Mask) else x.shape for x in track.detections
            )
            track = replace(
                track, detections=[replace(x, shape=y) for x, y in zip(track.detections, shapes, strict=True)]
            )
        yield track
