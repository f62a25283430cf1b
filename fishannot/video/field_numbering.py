"""The frame numbers of projects and exports from before format 6, which counted each field of a frame as a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from fishannot.model import Array, Detection, Origin, Track
from fishannot.model.survey import Period
from fishannot.model.tracks import renumbered_ranges, states_between
from fishannot.video.grid import FrameGrid


@dataclass(frozen=True, eq=False)
class FieldNumbering:
    """Each array has one element for each field number."""

    times_s: Array
    native_rate: float
    frame_indices: Array
    """The video frame that was shown under each number or, where none was, the frame that the field belongs to."""
    was_shown: Array
    """False for the numbers that were reported as damaged."""

    @classmethod
    def concatenate(cls, parts: Sequence[FieldNumbering], first_frames: Sequence[int]) -> FieldNumbering:
        """Join the chapters of a recording. `first_frames` gives each one's first video frame."""
        start_times_s = np.cumsum([0, *(part.times_s[-1] + 1 / part.native_rate for part in parts)])
        return cls(
            np.concatenate([part.times_s + start_s for part, start_s in zip(parts, start_times_s, strict=False)]),
            parts[0].native_rate,
            np.concatenate([part.frame_indices + first for part, first in zip(parts, first_frames, strict=False)]),
            np.concatenate([part.was_shown for part in parts]),
        )

    def get_grid(self, rate: float) -> FrameGrid:
        return FrameGrid.over(self.times_s, self.native_rate, rate)


@dataclass(frozen=True, eq=False)
class FrameRenumbering:
    """From annotation frames over field numbers to annotation frames over true frames, with the same pictures."""

    rate: float
    """The earlier rate if it has all those pictures, and otherwise the video's own."""
    frames: Array
    """The new annotation frame of each earlier one."""
    was_shown: Array
    """Whether each earlier annotation frame had a picture."""
    field_times_s: Array
    frame_times_s: Array
    """The true time of each of `field_times_s`."""

    @classmethod
    def from_fields(
        cls, numbering: FieldNumbering, rate: float, times_s: Array, native_rate: float
    ) -> FrameRenumbering:
        """`rate` is the earlier annotation rate. `times_s` and `native_rate` are the video's."""
        numbers = numbering.get_grid(rate).indices
        indices = numbering.frame_indices[numbers]
        was_shown = numbering.was_shown[numbers]
        grid = FrameGrid.over(times_s, native_rate, rate)
        if not np.isin(indices[was_shown], grid.indices).all():
            grid = FrameGrid.over(times_s, native_rate, native_rate)
        frames = grid.indices.searchsorted(indices).clip(max=len(grid) - 1)
        shown_indices = np.where(numbering.was_shown, numbering.frame_indices, 0)
        return cls(grid.rate, frames, was_shown, numbering.times_s, times_s[np.maximum.accumulate(shown_indices)])

    @property
    def is_identity(self) -> bool:
        return np.array_equal(self.frames, np.arange(len(self.frames)))

    def map_track(self, track: Track) -> Track:
        """Keep each box on its picture, and interpolate the new frames within each unbroken run of boxes.

        A box that had no picture is kept only if it is no interpolation and its frame has no other.
        """
        by_frame: dict[int, tuple[int, Detection]] = {}
        for position, detection in enumerate(track.detections):
            frame = int(self.frames[detection.frame])
            is_spare = frame in by_frame or detection.origin is Origin.INTERPOLATED
            if self.was_shown[detection.frame] or not is_spare:
                run_id = detection.frame - position
                by_frame[frame] = run_id, replace(detection, frame=frame)
        detections: list[Detection] = []
        for _, run in groupby((by_frame[frame] for frame in sorted(by_frame)), key=itemgetter(0)):
            keyframes = [detection for _, detection in run]
            detections.append(keyframes[0])
            for before, after in pairwise(keyframes):
                detections += [*states_between(before, after), after]
        return replace(track, detections=detections)

    def map_ranges(self, ranges: list[range]) -> list[range]:
        return renumbered_ranges(ranges, np.where(self.was_shown, self.frames, -1))

    def map_period(self, period: Period) -> Period:
        start_s, end_s = np.interp((period.start_s, period.end_s or 0), self.field_times_s, self.frame_times_s).tolist()
        return Period(start_s, end_s if end_s > start_s else None)
