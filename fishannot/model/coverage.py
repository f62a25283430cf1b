"""Which annotation frames of a video were searched for fish."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fishannot.model.tracks import ranges_of, within


class FrameState(IntEnum):
    """When two sources describe one frame, the higher value applies."""

    ASSUMED = 0
    """Covered by labels that do not state their coverage, such as another program's file."""
    PENDING = 1
    """A run began on the video, and has not stored all the tracks of this frame."""
    UNREADABLE = 2
    """A run reached the frame, but it was damaged or the detector could not process it."""
    ANALYZED = 3


@dataclass
class Coverage:
    """The annotation frames in each state. A frame in no range is pending."""

    ranges: dict[FrameState, list[range]] = field(default_factory=dict)

    @classmethod
    def from_states(cls, states: NDArray[np.uint8]) -> Self:
        """`states` has one `FrameState` value per annotation frame."""
        return cls({state: ranges for state in FrameState if (ranges := ranges_of(np.flatnonzero(states == state)))})

    @classmethod
    def from_run(cls, frame_count: int, stop_frame: int, unreadable_frames: list[int] | None = None) -> Self:
        """Describe a run that has stored every track that has a box before `stop_frame`."""
        states = np.full(frame_count, FrameState.ANALYZED, np.uint8)
        states[unreadable_frames or []] = FrameState.UNREADABLE
        states[stop_frame:] = FrameState.PENDING
        return cls.from_states(states)

    def get_states(self, frames: NDArray[np.int64]) -> NDArray[np.uint8]:
        """Return the `FrameState` value of each of `frames`."""
        states = np.full(len(frames), FrameState.PENDING, np.uint8)
        for state, ranges in sorted(self.ranges.items()):
            states[within(ranges, frames)] = state
        return states

    def count_frames(self, state: FrameState) -> int:
        return sum(map(len, self.ranges.get(state, ())))


def get_frame_states(coverage: Coverage | None, frame_count: int) -> NDArray[np.uint8]:
    """Return one `FrameState` value per frame. Labels without a `coverage` are assumed to cover the whole video."""
    if coverage is None:
        return np.full(frame_count, FrameState.ASSUMED, np.uint8)
    return coverage.get_states(np.arange(frame_count))


def get_effective_states(coverage: Coverage | None, reviewed: list[range], frame_count: int) -> NDArray[np.uint8]:
    """Like `get_frame_states`, but a frame that a person reviewed is analyzed, whatever a run did."""
    states = get_frame_states(coverage, frame_count)
    states[within(reviewed, np.arange(frame_count))] = FrameState.ANALYZED
    return states


def merge_coverage(first: Coverage | None, second: Coverage | None, frame_count: int) -> Coverage:
    """Return the coverage of the union of two sets of labels on one frame grid."""
    return Coverage.from_states(np.maximum(get_frame_states(first, frame_count), get_frame_states(second, frame_count)))


def remap_coverage(coverage: Coverage, frame_map: NDArray[np.int64], frame_count: int, interpolated: bool) -> Coverage:
    """Move frame k to `frame_map[k]` (-1 drops it) on a grid of `frame_count` frames.

    A frame without a source is pending. If tracks are `interpolated` onto it, it takes the state of the previous
    frame instead, except that it was not itself analyzed.
    """
    source_states = get_frame_states(coverage, len(frame_map))[frame_map >= 0]
    target_frames = frame_map[frame_map >= 0]
    states = np.full(frame_count, FrameState.PENDING, np.uint8)
    if interpolated and len(target_frames):
        previous = (target_frames.searchsorted(np.arange(frame_count), "right") - 1).clip(0)
        states = source_states[previous]
        states[states == FrameState.ANALYZED] = FrameState.ASSUMED
    states[target_frames] = source_states
    return Coverage.from_states(states)
