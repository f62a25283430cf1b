"""SORT (Bewley et al. 2016) and ByteTrack (Zhang et al. 2022).

Both predict each track with a Kalman filter and assign detections by overlap. They differ in the rounds of
assignment. Unlike the papers, boxes are widened before their overlap is taken (Yang et al. 2023, C-BIoU), because
at 5 Hz a fish often moves its own length between frames.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import scipy  # loads scipy.optimize on first use, which spares the window a third of a second

from fishannot.model import Array, Detection, FrameDetections, box_iou
from fishannot.tracking.kalman import BoxFilters

Chain = list[Detection]
"""Detections of one fish in frame order, before gaps are filled."""


class Ended(NamedTuple):
    chain: Chain
    boxes: Array | None = None
    """A better box for each frame that it spans, from a tracker that has them."""

    def within(self, frames: range) -> Ended:
        start, stop = (
            bisect_left(self.chain, end, key=lambda state: state.frame) for end in (frames.start, frames.stop)
        )
        chain, first = self.chain[start:stop], self.chain[0].frame
        if self.boxes is None or len(chain) < 2:
            return Ended(chain)
        return Ended(chain, self.boxes[chain[0].frame - first : chain[-1].frame + 1 - first])


class Tracker(Protocol):
    settled: int
    """Every chain that ends before this frame has been returned."""

    def update(self, found: FrameDetections) -> list[Ended]:
        """Take the next frame's detections, and return the chains that can no longer grow."""

    def finish(self) -> list[Ended]:
        """End every chain. The tracker can then start afresh."""

    @property
    def open_chains(self) -> list[Chain]: ...


Round = tuple[Array, Array, float, float]
"""Which tracks and which detections take part, how far boxes are widened, and the least overlap of a match."""


class _KalmanTracker(ABC):
    def __init__(self, max_gap: int, start_confidence: float) -> None:
        self._max_gap, self._start_confidence = max_gap, start_confidence
        self._filters = BoxFilters()
        self.open_chains: list[Chain] = []
        self.settled = 0

    @abstractmethod
    def _rounds(self, unseen_for: Array, strong: Array) -> Iterator[Round]: ...

    def update(self, found: FrameDetections) -> list[Ended]:
        frame, detections = found[:2]
        self.settled = max(0, frame - self._max_gap)
        boxes = np.array([detection.box for detection in detections], float).reshape(-1, 4)
        strong = np.array([detection.confidence >= self._start_confidence for detection in detections], bool)
        unseen_for = np.array([frame - chain[-1].frame - 1 for chain in self.open_chains], int)
        expected = self._filters.predict()
        waiting, free = np.ones(len(expected), bool), np.ones(len(boxes), bool)
        for which_tracks, which_detections, margin, min_iou in self._rounds(unseen_for, strong):
            tracks, news = np.flatnonzero(which_tracks & waiting), np.flatnonzero(which_detections & free)
            if not len(tracks) or not len(news):
                continue
            overlap = box_iou(_widened(expected[tracks], margin), _widened(boxes[news], margin))
            rows, columns = scipy.optimize.linear_sum_assignment(np.maximum(overlap - min_iou, 0), maximize=True)
            good = overlap[rows, columns] > min_iou
            tracks, news = tracks[rows[good]], news[columns[good]]
            self._filters.correct(tracks, boxes[news])
            waiting[tracks] = free[news] = False
            for track, index in zip(tracks, news, strict=True):
                self.open_chains[track].append(detections[index])

        # A lone box gets one more chance. Left open for longer, false ones would take over other fish.
        patience = np.array([self._max_gap if len(chain) > 1 else 1 for chain in self.open_chains], int)
        ended = self._close(waiting & (unseen_for >= patience))
        self._filters.add(boxes[free & strong])
        self.open_chains += [[detections[index]] for index in np.flatnonzero(free & strong)]
        return ended

    def finish(self) -> list[Ended]:
        return self._close(np.ones(len(self.open_chains), bool))

    def _close(self, which: Array) -> list[Ended]:
        ended = [Ended(self.open_chains[index]) for index in np.flatnonzero(which)]
        self.open_chains = [self.open_chains[index] for index in np.flatnonzero(~which)]
        self._filters.keep(~which)
        return ended


def _widened(boxes: Array, margin: float) -> Array:
    room = (boxes[:, 2:] - boxes[:, :2]) * margin
    return boxes + np.hstack([-room, room])


class Sort(_KalmanTracker):
    """One round, on plain overlap, with the confident detections only."""

    def _rounds(self, unseen_for: Array, strong: Array) -> Iterator[Round]:
        yield unseen_for >= 0, strong, 0.0, 0.2


class ByteTrack(_KalmanTracker):
    """Confident detections first. Weak ones then carry on the tracks left over, but start none."""

    def _rounds(self, unseen_for: Array, strong: Array) -> Iterator[Round]:
        yield unseen_for >= 0, strong, 0.15, 0.3
        yield unseen_for <= 1, ~strong, 0.15, 0.4
        yield unseen_for <= 1, strong, 0.7, 0.25
