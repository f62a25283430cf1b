"""The default tracker. It links a window of frames at a time, seeing well past its end, so its cost is linear."""

from dataclasses import dataclass, field

import numpy as np

from fishannot.model import Array, Detection, FrameDetections
from fishannot.tracking import rounds
from fishannot.tracking.constraints import Constraints, rows_of
from fishannot.tracking.ends import MEMORY
from fishannot.tracking.online import Chain, Ended
from fishannot.tracking.scorer import LINK, Graph, Weights, chances
from fishannot.tracking.sightings import NONE, Chains, Sightings
from fishannot.tracking.smoothing import Smoother, with_gaps
from fishannot.tracking.stitching import stitched
from fishannot.tracking.stretch import Stretch
from fishannot.video.base import Size

_LOOK_AHEAD = 12  # steps, beyond the longest gap
_WINDOWS_AHEAD = 5
_CROWDED = 15_000  # detections: a window with more is cut short


@dataclass
class _Growing:
    chain: Chain = field(default_factory=list)
    paths: list[Array] = field(default_factory=list)
    drift: list[Array] = field(default_factory=list)


class LearnedTracker:
    def __init__(
        self, weights: Weights, constraints: Constraints, start_confidence: float, rate: float, size: Size, every: int
    ) -> None:
        self._weights, self._constraints, self._start_confidence = weights, constraints, start_confidence
        self._rate, self._size, self._every = rate / every, size, every
        self._max_gap = rounds.longest_gap(self._rate)
        self._smoother = Smoother(self._rate)
        self._drift = np.zeros(2)
        self._frames: list[FrameDetections] = []
        # Kept from the window before: the last few detections of each open chain, and then those not yet linked.
        self._seen: Sightings | None = None
        self._following = np.zeros(0, int)
        self._open: dict[int, _Growing] = {}
        """By the row of each one's last detection."""
        self._waiting: list[Detection] = []
        self._start: int | None = None
        self.settled = 0

    @property
    def open_chains(self) -> list[Chain]:
        return [each.chain for each in self._open.values()]

    def update(self, found: FrameDetections) -> list[Ended]:
        step, ahead = found.frame // self._every, self._max_gap + _LOOK_AHEAD
        self._frames.append(found)
        self._waiting += found.detections
        self._start = step if self._start is None else self._start
        if step - self._start < ahead * (2 if len(self._waiting) > _CROWDED else _WINDOWS_AHEAD):
            return []
        self._start = step - ahead
        self.settled = max(0, self._start - self._max_gap) * self._every
        return self._link(self._start, self._start - self._max_gap)

    def finish(self) -> list[Ended]:
        self._start = None
        return self._link(2**62, 2**62)

    def _link(self, fixed_before: int, ended_before: int) -> list[Ended]:
        """Links into steps from `fixed_before` on are left for the next window to make again."""
        parts = [self._seen] if self._seen else []
        parts += [Sightings.over(self._frames, self._every, self._drift)] if self._frames else []
        self._frames = []
        if not self._waiting and not self._open:
            return []
        seen, old = Sightings.joined(parts), len(self._following)
        following = self._linked(seen, old)
        fixed = int(np.searchsorted(seen.steps, fixed_before))
        following = np.where(following < fixed, following, NONE)[:fixed]
        growing, ended, remembered = {}, [], np.arange(len(seen.steps)) >= fixed
        for rows in Chains(following).split():
            known = int((rows < old).sum())
            each = self._open[rows[known - 1]] if known else _Growing()
            each.chain += [self._waiting[row - old] for row in rows[known:].tolist()]
            each.paths.append(seen.paths[rows[known:]])
            each.drift.append(seen.drift[rows[known:]])
            if seen.steps[rows[-1]] >= ended_before:
                growing[int(rows[-1])] = each
                remembered[rows[-MEMORY:]] = True
            elif any(state.confidence >= self._start_confidence for state in each.chain):
                ended.append(each)
        places = np.cumsum(remembered) - 1
        self._seen, self._waiting = seen.take(remembered), self._waiting[fixed - old :]
        self._following = np.where(following == NONE, NONE, places[following])[remembered[:fixed]]
        self._open = {int(places[row]): each for row, each in growing.items()}
        return self._smoothed(ended)

    def _linked(self, seen: Sightings, old: int) -> Array:
        count = len(seen.steps)
        following, free = np.r_[self._following, np.full(count - old, NONE)], np.arange(count) >= old
        apart = [tail * count + head for tail, head in rows_of(self._constraints.apart, seen, self._every)]

        stretch = Stretch(seen, self._rate, self._size)

        def judge(graph: Graph) -> Array:
            allowed = ~np.isin(graph.tails * count + graph.heads, apart)
            return rounds.wanted(stretch, chances(self._weights, LINK, graph)) * allowed

        following = stitched(stretch, rounds.link(stretch, following, free, judge), free)
        for tail, head in rows_of(self._constraints.together, seen, self._every):
            if free[head] and (following[tail] == NONE or free[following[tail]]):
                following[following == head] = NONE
                following[tail] = head
        return following

    def _smoothed(self, ended: list[_Growing]) -> list[Ended]:
        long = [each for each in ended if len(each.chain) > 1]
        boxes = self._smoother.smoothed(
            [with_gaps(each.chain, np.concatenate(each.paths), np.concatenate(each.drift)) for each in long]
        )
        lone = (Ended(each.chain) for each in ended if len(each.chain) == 1)
        return [*map(Ended, (each.chain for each in long), boxes, strict=True), *lone]
