"""What a job yields."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from fishannot.model import Array, Doubt, Mask, Spot, Track
from fishannot.model.coverage import Coverage
from fishannot.model.following import Followed

REPORT_INTERVAL_S = 0.25
_REPORT_BOXES = 300
_PIECE_BOXES, _PIECE_FRAMES, _MAX_EMPTY_PIECES = 120, 3, 100


@dataclass
class Progress:
    done: int
    total: int
    tracks: list[Track] = field(default_factory=list)
    """Finished since the last report."""
    settled: int = 0
    """Every track that ends before this frame has now been reported."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    followed: Followed | None = None
    outlines: list[tuple[Spot, Mask]] = field(default_factory=list)
    looks: dict[int, Array] = field(default_factory=dict)
    stage: str = ""
    """What `done` and `total` count, while that is not yet the job itself."""
    coverage: Coverage | None = None
    """Of all the tracks reported so far, if it has changed."""

    @property
    def share(self) -> float | None:
        return self.done / self.total if self.total else None


class Pace:
    """Keeps a job's reports `REPORT_INTERVAL_S` apart. The first is due at once."""

    def __init__(self) -> None:
        self._next = -math.inf

    def due(self) -> bool:
        if due := (now := time.monotonic()) >= self._next:
            self._next = now + REPORT_INTERVAL_S
        return due


def reports(tracks: list[Track], done: int, total: int, settled: int) -> Iterator[Progress]:
    """Tracks that have ended together go out a few at a time, so that receiving them never stalls the window."""
    some, boxes = list[Track](), 0
    for track in tracks:
        if boxes >= _REPORT_BOXES:
            yield Progress(done, total, some)
            some, boxes = [], 0
        some.append(track)
        boxes += len(track.detections)
    yield Progress(done, total, some, settled)


def in_pieces(job: Iterable[Progress]) -> Iterator[Progress]:
    """The same reports, cut so that storing any one of them takes only a moment."""
    settled = 0
    for progress in job:
        tracks, outlines = sorted(progress.tracks, key=lambda track: track.detections[-1].frame), progress.outlines
        boxes = sum(len(track.detections) for track in tracks) + len(outlines)
        count = math.ceil(
            max(boxes / _PIECE_BOXES, min((progress.settled - settled) / _PIECE_FRAMES, _MAX_EMPTY_PIECES), 1)
        )
        for piece in range(1, count + 1):
            first, stop = (len(tracks) * k // count for k in (piece - 1, piece))
            reached = settled + (progress.settled - settled) * piece // count
            yield replace(
                progress,
                tracks=tracks[first:stop],
                outlines=outlines[piece - 1 :: count],
                settled=min(reached, tracks[stop].detections[-1].frame) if tracks[stop:] else reached,
                warnings=progress.warnings if piece == count else [],
                coverage=progress.coverage if piece == count else None,
            )
        settled = progress.settled


class Countdown:
    """The time left, from the pace since the first report."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def text(self, progress: Progress) -> str:
        self._first = self._first or (time.monotonic(), progress.done)
        spent_s, done = time.monotonic() - self._first[0], progress.done - self._first[1]
        if done <= 0:
            return ""
        return time_left(spent_s / done * (progress.total - progress.done))


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s left"
    return f"{round(seconds / 60)} min left" if seconds < 5400 else f"{seconds / 3600:.1f} h left"
