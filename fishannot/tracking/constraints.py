"""What a person has said about identities. It names boxes by where they are, so it holds for any later detections."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from fishannot.model import Array, Detection, Spot, box_iou
from fishannot.model.tracks import SAME_FISH_IOU
from fishannot.tracking.online import Chain
from fishannot.tracking.sightings import NONE, Sightings

Pair = tuple[Spot, Spot]
"""The earlier first."""


@dataclass(frozen=True)
class Constraints:
    claimed: dict[int, Array] = field(default_factory=dict)
    """By frame, the (n, 4) boxes of a person's own tracks. No other track may run through them."""
    apart: list[Pair] = field(default_factory=list)
    together: list[Pair] = field(default_factory=list)

    def within(self, frames: range) -> Constraints:
        apart, together = (
            [x for x in pairs if x[0].frame in frames and x[1].frame in frames] for pairs in (self.apart, self.together)
        )
        return Constraints({frame: self.claimed[frame] for frame in frames if frame in self.claimed}, apart, together)

    @property
    def identity(self) -> object:
        return {frame: boxes.tolist() for frame, boxes in self.claimed.items()}, self.apart, self.together

    def unclaimed(self, frame: int, detections: list[Detection]) -> Array:
        """Which detections are left. Each of a person's boxes claims only the one that fits it best."""
        left = np.ones(len(detections), bool)
        if detections and frame in self.claimed:
            overlap = box_iou(self.claimed[frame], np.array([each.box for each in detections]))
            left[overlap.argmax(axis=1)[overlap.max(axis=1) >= SAME_FISH_IOU]] = False
        return left

    @cached_property
    def _apart_from(self) -> dict[int, list[Pair]]:
        pairs = defaultdict(list)
        for pair in self.apart:
            pairs[pair[0].frame].append(pair)
        return dict(pairs)

    def parted(self, chain: Chain) -> list[Chain]:
        """The chain, cut wherever it joins two boxes that are of different fish."""
        boxes, cuts = {state.frame: state.box for state in chain} if self.apart else {}, {0, len(chain)}
        for place, state in enumerate(chain if self.apart else ()):
            for pair in self._apart_from.get(state.frame, ()):
                if all(spot.frame in boxes and spot.box.iou(boxes[spot.frame]) >= SAME_FISH_IOU for spot in pair):
                    cuts.add(place + 1)
        return [chain[start:stop] for start, stop in pairwise(sorted(cuts))]


def rows_of(pairs: list[Pair], seen: Sightings, every: int) -> Iterator[tuple[int, int]]:
    """The pairs whose boxes are both among these sightings."""

    def row(spot: Spot) -> int:
        start, stop = np.searchsorted(seen.steps, (spot.frame / every, spot.frame // every + 1)).tolist()
        overlap = box_iou(np.array([spot.box]), seen.boxes[start:stop])[0]
        return start + int(overlap.argmax()) if overlap.max(initial=0) >= SAME_FISH_IOU else NONE

    within = (pair for pair in pairs if seen.steps[0] <= pair[0].frame // every <= seen.steps[-1])
    return (rows for rows in ((row(a), row(b)) for a, b in within) if NONE not in rows)
