"""Which frames may be learned from, and what is on them. Nothing here needs torch, so the window can ask first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fishannot import defaults
from fishannot.errors import counted
from fishannot.labels.policy import resolve_labels
from fishannot.labels.sources import LabelSource, Warn, load_project_labels
from fishannot.model import BoxTable, Detection, Origin, PackedTracks, Status, Track
from fishannot.model.provenance import IdentitySource, Provenance, get_identity_sources, provenance_of
from fishannot.model.tracks import IGNORE, is_background
from fishannot.store import Clip
from fishannot.video import Video

MIN_FRAMES, MIN_FRAMES_WITH_FISH = 5, 3
MIN_UNLABELLED_FRAMES, MIN_LINKS = 20, 100
_MAX_FRAMES, _DECOYS_A_TRACK = 4000, 4
_BY_A_PERSON = (Origin.HUMAN, Origin.IMPORTED)
_SAME_FISH_IOU = 0.1


@dataclass
class FrameTruth:
    complete: bool = False
    """A person reviewed the frame or labelled a fish on it. Otherwise only its decoys are known."""
    fish: list[Detection] = field(default_factory=list)
    unsure: list[Detection] = field(default_factory=list)
    """What a model proposed and nobody has looked at."""
    decoys: list[Detection] = field(default_factory=list)


@dataclass
class Footage:
    """A video to train on, with whatever is known of its annotation frames."""

    video: Video
    rate: float = defaults.RATE_HZ
    truth: dict[int, FrameTruth] = field(default_factory=dict)
    boxes: BoxTable = field(default_factory=lambda: BoxTable.of([]), compare=False)
    """The detected boxes of the corrected tracks, and of the tracks around them."""
    corrected: list[int] = field(default_factory=list)
    """The tracks whose identity a person vouches for."""

    @classmethod
    def of(cls, video: Video, rate: float, tracks: Iterable[Track], reviewed: Sequence[range]) -> Footage:
        tracks = list(tracks)
        fish = [x for x in tracks if x.status is not Status.DELETED and _kind(x, x.detections[0]) == "fish"]
        packed = PackedTracks.of(fish)
        has_checked_links = (get_identity_sources(packed) != IdentitySource.UNCHECKED) & (packed.heads.counts > 1)
        corrected = packed.heads.ids[has_checked_links].tolist()
        return cls(video, rate, truth_of(tracks, reviewed), BoxTable.of(fish if corrected else [], False), corrected)

    @property
    def links(self) -> int:
        return int(np.isin(self.boxes.ids, self.corrected).sum()) - len(self.corrected)

    @property
    def labelled(self) -> list[FrameTruth]:
        return [frame for frame in self.truth.values() if frame.complete]


def truth_of(tracks: Iterable[Track], reviewed: Sequence[range]) -> dict[int, FrameTruth]:
    """A frame that nobody reviewed or labelled is left out: it is not known to be empty."""
    tracks, checked = list(tracks), {frame for span in reviewed for frame in span}
    live_tracks = [track for track in tracks if track.status is not Status.DELETED]
    live = [(track, state) for track in live_tracks for state in track.detections]
    is_checked = provenance_of(PackedTracks.of(live_tracks), list(reviewed)) != Provenance.UNCHECKED
    fish = (state for track, state in live if _kind(track, state) == "fish")
    with_fish = {state.frame for state in fish if state.origin in _BY_A_PERSON or state.frame in checked}
    complete = (frame for group in (with_fish, checked - with_fish) for frame in spread(sorted(group), _MAX_FRAMES))
    truth = {frame: FrameTruth(complete=True) for frame in complete}
    near: dict[int, list[Detection]] = defaultdict(list)
    for (track, state), box_is_checked in zip(live, is_checked.tolist(), strict=True):
        kind, hidden = _kind(track, state), _a_guess(track, state) and state.confidence < defaults.CONFIDENCE_CUT
        if kind == "decoy" or hidden:
            continue
        near[state.frame].append(state)
        if state.frame not in truth or (
            state.frame in checked and not box_is_checked and track.status is not Status.EDITED
        ):
            continue
        vouched = kind == "fish" and box_is_checked
        (truth[state.frame].fish if vouched else truth[state.frame].unsure).append(state)
    for track in tracks:
        wrong = [each for each in track.detections if track.status is Status.DELETED or _kind(track, each) == "decoy"]
        elsewhere = spread([state for state in wrong if state.frame not in truth], _DECOYS_A_TRACK)
        for state in [state for state in wrong if state.frame in truth] + elsewhere:
            # A deleted box that lies on another track was a second box on a real fish.
            if all(state.box.iou(other.box) < _SAME_FISH_IOU for other in near[state.frame]):
                truth.setdefault(state.frame, FrameTruth()).decoys.append(state)
    return dict(sorted(truth.items()))


def _kind(track: Track, state: Detection) -> str:
    label = next((name.casefold() for name, _ in state.details.labels or track.labels), "")
    return "decoy" if is_background(label) else "unsure" if label == IGNORE else "fish"


def _a_guess(track: Track, state: Detection) -> bool:
    return state.origin not in _BY_A_PERSON and track.status is not Status.EDITED


def spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def footage_of(clip: Clip) -> Footage:
    """Proposals are read only where they could lie on a frame that a person has worked on."""
    summaries, worked = clip.summaries(deleted=True), np.zeros(len(clip.grid) + 1, bool)
    for summary in summaries:
        worked[summary.start : summary.stop] |= summary.status is not Status.PROPOSED
    for span in clip.reviewed():
        worked[span.start : span.stop] = True
    shown = (
        each
        for each in summaries
        if each.status is Status.DELETED or each._replace(own_cut=None).is_counted_at(defaults.CONFIDENCE_CUT)
    )
    tracks = (clip.track(each.id) for each in shown if worked[each.start : each.stop].any())
    return Footage.of(clip.video, clip.grid.rate, tracks, clip.reviewed())


def combined(video: Video, clip: Clip | None, sidecar: LabelSource, warn: Warn) -> Footage:
    """Return the footage for the labels that `resolve_labels` selects, with the clip's deleted tracks as decoys."""
    if clip and not (sidecar.labels or sidecar.error):
        return footage_of(clip)  # the only source, which need not be loaded whole
    project = load_project_labels(clip, defaults.CONFIDENCE_CUT) if clip else LabelSource()
    labels = resolve_labels(replace(project, warnings=[]), sidecar, warn)
    if clip and labels is project.labels:
        return footage_of(clip)
    if labels is None:
        return Footage(video)
    tracks = list(labels.tracks)
    if clip and clip.grid.rate == labels.rate:
        tracks += [clip.track(x.id) for x in clip.summaries(deleted=True) if x.status is Status.DELETED]
    return Footage.of(video, labels.rate, tracks, labels.annotations.reviewed)


def shortfall(footage: Sequence[Footage], no_labels: bool, tracker: bool = False) -> str:
    """Why this is too little to train on, or nothing."""
    if tracker:
        links = sum(each.links for each in footage)
        wanted = f"teaching the tracker needs {MIN_LINKS} steps along tracks that a person corrected or drew"
        return "" if links >= MIN_LINKS else f"{wanted}; found {links}"
    if no_labels:
        frames = sum(each.video.frame_count for each in footage)
        if frames < MIN_UNLABELLED_FRAMES:
            return f"learning without labels needs {MIN_UNLABELLED_FRAMES} frames or more, and there are {frames}"
        return ""
    labelled = [frame for each in footage for frame in each.labelled]
    with_fish = sum(bool(frame.fish) for frame in labelled)
    if len(labelled) >= MIN_FRAMES and with_fish >= MIN_FRAMES_WITH_FISH:
        return ""
    return (
        f"learning from labels needs {MIN_FRAMES} frames that a person labelled or reviewed, {MIN_FRAMES_WITH_FISH} of"
        f" them with fish; found {counted(len(labelled), 'frame')}, {with_fish} with fish"
    )
