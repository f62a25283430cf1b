"""What may be wrong with a release, found before it is written."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishannot.errors import counted
from fishannot.formats.layout import Labelled
from fishannot.formats.records import REPEATS
from fishannot.model import UNSPECIFIED_FISH, Array, Box, Spot, Status
from fishannot.model.coverage import FrameState
from fishannot.model.packed import changes

_SLACK_PX = 1


class Fault(StrEnum):
    """The gravest first."""

    BOTH_SPLITS = "One video in both splits"
    SITE_IN_BOTH = "One site in both splits"
    UNFINISHED = "Unfinished videos"
    REPEATED_ID = "One id twice on a frame"
    OUTSIDE = "Boxes outside the picture"
    OVERHANGING = "Boxes over the picture's edge"
    UNREADABLE = "Frames that could not be analysed"
    UNLABELLED = "Tracks without a species"

    @property
    def stops(self) -> bool:
        """The others are common in FishTrack23, and are only pointed out."""
        return self not in (Fault.OVERHANGING, Fault.UNREADABLE, Fault.UNLABELLED)


class Finding(NamedTuple):
    fault: Fault
    name: str
    video: Path
    rate: float
    track: int | None = None
    spot: Spot | None = None
    remark: str = ""

    @property
    def place(self) -> str:
        where = f", frame {self.spot.frame}, track {self.track}" if self.spot else ""
        return f"{self.name}{where}{f' ({self.remark})' * bool(self.remark)}"


def findings_in(videos: Sequence[Labelled], by_site: bool, reviewed_only: bool) -> list[Finding]:
    """A `reviewed_only` release is partial by design, so its coverage is no fault."""
    found = list(_in_both(videos, Fault.BOTH_SPLITS, [item.video.footage_id for item in videos]))
    found += _in_both(videos, Fault.SITE_IN_BOTH, [each.placing.site for each in videos]) if by_site else ()
    found += (finding for each in videos for finding in _in_tracks(each))
    found += (finding for each in videos if not reviewed_only for finding in _check_coverage(each))
    ranks = {fault: rank for rank, fault in enumerate(Fault)}
    return sorted(found, key=lambda finding: ranks[finding.fault])


def _in_both(videos: Sequence[Labelled], fault: Fault, keys: list[str]) -> Iterator[Finding]:
    firsts: dict[str, Labelled] = {}
    for key, each in zip(keys, videos, strict=True):
        if (first := firsts.setdefault(key, each)).placing.split != each.placing.split:
            remark = f"in {each.placing.split}, while {first.annotations.name} is in {first.placing.split}"
            yield Finding(fault, each.annotations.name, each.video.path, each.rate, remark=remark)


def _check_coverage(labels: Labelled) -> Iterator[Finding]:
    states = labels.get_frame_states()
    for state, fault in ((FrameState.PENDING, Fault.UNFINISHED), (FrameState.UNREADABLE, Fault.UNREADABLE)):
        if frame_count := int((states == state).sum()):
            remark = f"{frame_count} of {len(states)} frames"
            yield Finding(fault, labels.annotations.name, labels.video.path, labels.rate, remark=remark)


def _in_tracks(each: Labelled) -> Iterator[Finding]:
    """One finding of a kind for a track, at its first box that has the fault."""
    tracks, video = each.tracks, each.video
    (names, species), boxes, ids = tracks.species(), tracks.rows.boxes, tracks.spread(tracks.heads.ids)
    frames, places = np.unique(tracks.rows.frames, return_inverse=True)
    sizes = np.reshape([video.image_size(k) or video.size for k in frames.tolist()], (-1, 2))[places]
    outside = (np.minimum(boxes[:, 2:], sizes) <= boxes[:, :2].clip(0)).any(axis=1)
    taken = np.array([REPEATS in (attributes or ()) for attributes in tracks.heads.attributes], bool)
    faults: dict[Fault, Array] = {
        Fault.REPEATED_ID: tracks.spread(taken & ~tracks.having(Status.EDITED)),
        Fault.OUTSIDE: outside,
        Fault.OVERHANGING: ((boxes[:, :2] < -_SLACK_PX) | (boxes[:, 2:] > sizes + _SLACK_PX)).any(axis=1) & ~outside,
        Fault.UNLABELLED: np.array([name in (UNSPECIFIED_FISH, "unknown") for name in names], bool)[species],
    }
    for fault, wrong in faults.items():
        rows = np.flatnonzero(wrong)
        rows = rows[changes(ids[rows])]
        for track, frame, box in zip(*(x[rows].tolist() for x in (ids, tracks.rows.frames, boxes)), strict=True):
            remark = "it has no area" if box[0] == box[2] or box[1] == box[3] else ""
            if fault is Fault.REPEATED_ID:
                remark = f"its id was {tracks.heads.attributes[tracks.heads.ids.searchsorted(track)][REPEATS]}"
            yield Finding(fault, each.annotations.name, video.path, each.rate, track, Spot(frame, Box(*box)), remark)


def summaries(findings: Sequence[Finding], examples: int = 3) -> dict[Fault, str]:
    """A line for each kind, with its first few places."""
    groups = {fault: [each for each in findings if each.fault is fault] for fault in Fault}
    return {
        fault: f"{fault.value.lower()}, in {counted(len(group), 'place')}: "
        + "; ".join([each.place for each in group[:examples]] + ["..."] * (len(group) > examples))
        for fault, group in groups.items()
        if group
    }
