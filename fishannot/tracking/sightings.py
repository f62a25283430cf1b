"""The detections of a stretch of video as arrays, and the chains that links make of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from fishannot import defaults
from fishannot.model import Array, FrameDetections
from fishannot.model.table import NO_AXES
from fishannot.tracking import appearance
from fishannot.tracking.cues import FOLLOWED

NONE = -1
"""In an array of links: no detection."""
_TELLING_FRAMES = 4


class Sightings(NamedTuple):
    """A row for each detection, in order of `steps`."""

    steps: Array
    """Which of the frames that the detector looked at it is on."""
    boxes: Array
    confidences: Array
    axes: Array
    """(n, 3) the width, height and angle of its outline, or NaN."""
    looks: Array
    """Zeros where there was no picture."""
    paths: Array
    drift: Array
    """(n, 2) how far the scene has moved by its frame."""

    @classmethod
    def _of(cls, found: FrameDetections, every: int, drift: Array) -> Self:
        count, states = len(found.detections), found.detections
        return cls(
            np.full(count, found.frame // every),
            np.array([each.box for each in states], float).reshape(-1, 4),
            np.clip(np.array([each.confidence for each in states], float), 0, 1),
            np.array([each.rotated[2:] if each.rotated else NO_AXES for each in states], float).reshape(-1, 3),
            found.cues.looks if found.cues else np.zeros((count, appearance.LENGTH), np.float32),
            found.cues.paths if found.cues else np.full((count, FOLLOWED * every, 4), np.nan, np.float32),
            np.tile(drift, (count, 1)),
        )

    @classmethod
    def over(cls, frames: Iterable[FrameDetections], every: int = 1, drift: Array | None = None) -> Self:
        """`drift` is how far the scene had moved before these frames, and is brought up to date."""
        parts, drift = list[Sightings](), np.zeros(2) if drift is None else drift
        for found in frames:
            drift += found.cues.camera_step if found.cues else 0
            if found.detections or not parts:
                parts.append(cls._of(found, every, drift))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence[Sightings]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> Sightings:
        return Sightings(*(column[rows] for column in self))


def stride_of(frames: Array) -> int:
    """How many frames apart a detector looked, from the frames on which it found anything."""
    stride = int(np.gcd.reduce(frames)) if len(np.unique(frames)) >= _TELLING_FRAMES else 1
    return stride if stride <= defaults.MAX_DETECT_EVERY else 1


def successors(ids: Array) -> Array:
    """For rows in frame order, the next row with the same id."""
    order, following = np.argsort(ids, kind="stable"), np.full(len(ids), NONE)
    same = np.diff(ids[order]) == 0
    following[order[:-1][same]] = order[1:][same]
    return following


class Chains:
    """`following` gives each detection's successor."""

    def __init__(self, following: Array) -> None:
        self.following, rows = following, np.arange(len(following))
        self.preceding = np.full(len(rows), NONE)
        self.preceding[following[following != NONE]] = rows[following != NONE]
        self.first = np.where(self.preceding == NONE, rows, self.preceding)
        while (self.first != (further := self.first[self.first])).any():
            self.first = further
        self.order = np.argsort(self.first, kind="stable")
        """Chain after chain, each in order."""
        self.place = np.empty_like(rows)
        self.place[self.order] = rows
        self.length = np.bincount(self.first, minlength=len(rows))[self.first]
        self.last = self.order[self.place[self.first] + self.length - 1]

    def along(self, rows: Array, offsets: Array) -> tuple[Array, Array]:
        """(rows, offsets): the detections so many links on or back, held at the chain's ends, and which exist."""
        wanted = self.place[rows, None] + offsets
        places = np.clip(wanted, self.place[self.first[rows], None], self.place[self.last[rows], None])
        return self.order[places], places == wanted

    def split(self) -> list[Array]:
        return np.split(self.order, np.flatnonzero(np.diff(self.first[self.order])) + 1) if len(self.order) else []
