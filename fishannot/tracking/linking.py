"""The tracking pass: link, filter, score and fill, while detections stream through."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, count, pairwise
from statistics import fmean

import numpy as np

from fishannot import defaults
from fishannot.errors import check_choice
from fishannot.model import UNSPECIFIED_FISH, Array, Box, Cues, Detection, FrameDetections, Labels, Status, Track
from fishannot.model.tracks import states_between
from fishannot.tracking.constraints import Constraints
from fishannot.tracking.filters import duplicates_another, never_moves, second_copies
from fishannot.tracking.offline import LearnedTracker
from fishannot.tracking.online import ByteTrack, Chain, Ended, Sort, Tracker
from fishannot.tracking.scorer import Weights, shipped_weights
from fishannot.video.base import Size, Video

_ONLINE = {"bytetrack": ByteTrack, "sort": Sort}
TRACKERS = (defaults.TRACKER, *_ONLINE)
_DUPLICATE_MEMORY_S = 30
_OWN_SHARE = 0.7  # of a row's confidence; the rest is its track's


def mean_confidence(chain: Chain, rate: float) -> float:
    return fmean(state.confidence for state in chain)


@dataclass(frozen=True)
class TrackingSettings:
    tracker: str = defaults.TRACKER
    min_states: int = defaults.MIN_STATES
    """Tracks with fewer detections are dropped."""
    keep_still: bool = False
    """Keep tracks that never move."""
    max_gap_s: float = 1.4
    """ByteTrack and SORT end a track that goes unseen for longer. Higher bridges occlusions, and risks a switch."""
    max_gap_frames: int = 8
    """The same in frames, beyond which a straight line is a poor guess at any rate."""
    start_confidence: float = 0.5
    """Weaker detections can be part of a track, but do not make one."""
    smooth: bool = True
    """The learned tracker takes the jitter out of detected boxes."""
    score: Callable[[Chain, float], float] = field(default=mean_confidence, repr=False)
    """How sure it is that a chain, at this rate, is a fish."""
    weights: Weights | None = field(default=None, compare=False, repr=False)
    """Of the learned tracker's linking score, in place of those that ship."""
    constraints: Constraints = field(default_factory=Constraints, compare=False, repr=False)

    @property
    def uses_pictures(self) -> bool:
        return self.tracker not in _ONLINE

    def __post_init__(self) -> None:
        check_choice("tracker", self.tracker, TRACKERS)


class Linker:
    """Give it every frame in order, then `finish`. It holds only the tracks that are open or lately ended."""

    def __init__(
        self, settings: TrackingSettings, rate: float, size: Size, every: int = 1, video: Video | None = None
    ) -> None:
        """The detector looked only at the frames that are multiples of `every`.

        With `video`, tracks end where the size of its images changes, and a sequence of fewer than `min_states`
        frames keeps all its tracks.
        """
        self._video = video
        self._frame_count = len(video.grid(rate)) if video else 0
        self._previous_frame: int | None = None
        self._settings, self._rate, self._size, self._every = settings, rate, size, every
        self._tracker: Tracker
        if settings.tracker in _ONLINE:
            max_gap = min(max(1, round(settings.max_gap_s * rate)), settings.max_gap_frames)
            self._tracker = _ONLINE[settings.tracker](max_gap, settings.start_confidence)
        else:
            weights = settings.weights or shipped_weights()
            self._tracker = LearnedTracker(weights, settings.constraints, settings.start_confidence, rate, size, every)
        self._recent: deque[Chain] = deque()
        self._ids = count()
        self.settled = 0
        """Every track that ends before this frame has been returned, or is held."""
        self._own = self._inner = range(2**62)
        self.held: list[Ended] = []

    def hold_beyond(self, own: range, inner: range) -> None:
        """For a part of a video: chains that leave the `inner` frames are held, to be joined with its neighbours'."""
        self._own, self._inner = own, inner

    def update(self, found: FrameDetections) -> list[Track]:
        found = self._usable(found)
        previous_frame = found.frame if self._previous_frame is None else self._previous_frame
        self._previous_frame = found.frame
        is_resized = self._video and not self._video.has_constant_size(range(previous_frame, found.frame + 1))
        ended = self._tracker.finish() if found.after_cut or found.alone or is_resized else []
        if found.alone:
            self.settled = found.frame
            lone = (self._track(Ended([state]), state.confidence) for state in found.detections)
            return [*self._tracks(ended), *(lone if found.frame in self._own else ())]
        ended += self._tracker.update(found)
        tracks = self._tracks(ended)
        self.settled = max(self.settled, self._tracker.settled)
        self._forget(self.settled)
        return tracks

    def tracks_of(self, ended: list[Ended]) -> list[Track]:
        """For chains that were linked elsewhere."""
        self._forget(min((each.chain[-1].frame for each in ended), default=0))
        return self._tracks(ended)

    def _forget(self, frame: int) -> None:
        while self._recent and self._recent[0][-1].frame < frame - _DUPLICATE_MEMORY_S * self._rate:
            self._recent.popleft()

    def finish(self) -> list[Track]:
        return self._tracks(self._tracker.finish())

    def _usable(self, found: FrameDetections) -> FrameDetections:
        left, cues = self._settings.constraints.unclaimed(found.frame, found.detections), found.cues
        if self._settings.uses_pictures and len(left) > 1:
            left &= ~second_copies(found.detections)
        if left.all():
            return found
        cues = cues and Cues(cues.looks[left], cues.paths[left], cues.camera_step)
        return found._replace(detections=list(compress(found.detections, left)), cues=cues)

    def _tracks(self, ended: list[Ended]) -> list[Track]:
        settings, tracks = self._settings, []
        parts = (
            each.within(range(part[0].frame, part[-1].frame + 1))
            for each in ended
            for part in settings.constraints.parted(each.chain)
        )
        still_open = self._tracker.open_chains if ended else []
        for each in sorted(parts, key=lambda part: len(part.chain), reverse=True):
            chain = each.chain
            if chain[0].frame not in self._inner or chain[-1].frame not in self._inner:
                self._recent.append(chain)
                self.held.append(each)
                continue
            is_still = len(chain) > 1 and not settings.keep_still and never_moves(chain)
            if (len(chain) < settings.min_states or is_still) and not self._is_in_short_sequence(chain[0].frame):
                continue
            if not duplicates_another(chain, (*self._recent, *still_open)):
                self._recent.append(chain)
                looked_at = [replace(x, frame=x.frame // self._every) for x in chain] if self._every > 1 else chain
                tracks.append(self._track(each, settings.score(looked_at, self._rate / self._every)))
        return sorted(tracks, key=lambda x: (x.confidence < defaults.CONFIDENCE_CUT, x.detections[0].frame))

    def _is_in_short_sequence(self, frame: int) -> bool:
        """Return whether no track through this frame could have `min_states` detections."""
        if self._video is None:
            return False
        span = (self._settings.min_states - 1) * self._every + 1
        starts = range(max(frame + 1 - span, 0), min(frame, self._frame_count - span) + 1)
        return not any(self._video.has_constant_size(range(start, start + span)) for start in starts)

    def _track(self, ended: Ended, confidence: float) -> Track:
        confidence = round(confidence, 3)
        states = [
            Detection(
                *(state.frame, box, _row_confidence(own, confidence)),
                *(state.origin, state.rotated, state.shape),
                replace(state.details, labels=()) if state.details.labels else state.details,
            )
            for state, box, own in _filled(ended, self._size, self._settings.smooth)
        ]
        return Track(next(self._ids), states, _labels(ended.chain, confidence), confidence, Status.PROPOSED)


def _filled(ended: Ended, size: Size, smooth: bool) -> Iterator[tuple[Detection, Box, float]]:
    """A state for each frame, with its box and confidence."""
    chain, first = ended.chain, ended.chain[0].frame
    boxes = [] if ended.boxes is None else list(map(Box._make, _inside(ended.boxes, chain, size).tolist()))
    for before, after in pairwise([chain[0], *chain]):
        gap, doubtful = range(before.frame + 1, after.frame), min(before.confidence, after.confidence) / 2
        if gap:
            nearer = (before if 2 * frame <= before.frame + after.frame else after for frame in gap)
            carried = (state.carried_to(frame, boxes[frame - first]) for state, frame in zip(nearer, gap, strict=True))
            yield from ((state, state.box, doubtful) for state in (carried if boxes else states_between(before, after)))
        yield after, boxes[after.frame - first] if boxes and smooth else after.box, after.confidence


def _inside(boxes: Array, chain: Chain, size: Size) -> Array:
    """Smoothing takes no box further out of the picture than the detector went."""
    found = np.array([state.box for state in chain])
    low, high = np.minimum(found[:, :2].min(axis=0), 0), np.maximum(found[:, 2:].max(axis=0), size)
    return np.clip(boxes, np.r_[low, low + 0.01], np.r_[high - 0.01, high]).round(3)


def _row_confidence(own: float, track: float) -> float:
    """It ranks a row among its track's and others', but stays on the track's side of the default cut."""
    cut = defaults.CONFIDENCE_CUT
    both = min(max(own, 0), 1) ** _OWN_SHARE * min(max(track, 0), 1) ** (1 - _OWN_SHARE)
    return round(cut + (1 - cut) * both if track >= cut else min(both, cut - 0.001), 3)


def own_confidence(row: float, track: float) -> float:
    """What the detector said of a box, from the confidences of its row and its track."""
    cut = defaults.CONFIDENCE_CUT
    both = max(row - cut, 0) / (1 - cut) if track >= cut else max(row, 0)
    return float(min(both / max(track, 1e-3) ** (1 - _OWN_SHARE), 1) ** (1 / _OWN_SHARE))


def _labels(chain: Chain, confidence: float) -> Labels:
    """Species by their scores along the chain. DIVE filters on the best, so that one is the track's confidence."""
    totals: Counter[str] = Counter()
    for state in chain:
        totals.update(dict(state.details.labels))
    ranked = [(name, total) for name, total in totals.most_common() if total > 0] or [(UNSPECIFIED_FISH, 1)]
    return tuple((name, round(confidence * total / ranked[0][1], 3)) for name, total in ranked)
