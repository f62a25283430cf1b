"""Edits that change which fish is which: swap, join and split."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fishannot.edits.seams import mark_relinked, remember_seam
from fishannot.edits.steps import NO_FRAMES, checked_ids
from fishannot.errors import EditError
from fishannot.model import UNSPECIFIED_FISH, Status, Track
from fishannot.model.survey import SCHOOL, school_size
from fishannot.model.tracks import ACCEPTED, NAMED, SUGGESTED, best_label, with_value
from fishannot.store import Change, Clip


def swap_tails(clip: Clip, a: int, b: int, frame: int) -> Change:
    """Exchange two tracks' detections from `frame` on. Ids and species stay with the earlier parts."""
    _check_swap(clip, a, b, frame)
    both_accepted = _are_accepted(clip.track(a, NO_FRAMES), clip.track(b, NO_FRAMES))
    with clip.history.step(f"Swap {a} and {b}") as change:
        for track_id in (a, b):
            clip.mark_edited(track_id)  # while it has only its own boxes
            remember_seam(clip, track_id, frame, False)
        clip.exchange_detections(a, b, frame)
        for track_id in (a, b):
            remember_seam(clip, track_id, frame, True)
            clip.set_flag(track_id, ACCEPTED, both_accepted)
            clip.mark_edited(track_id)
        mark_relinked(clip, (a, b))
    return change


def join_tracks(clip: Clip, a: int, b: int) -> Change:
    """Make two tracks one, with the id of the one that starts first. Where both have a box, that one's stays."""
    first, second, shared = _check_join(clip, a, b)
    with clip.history.step(f"Join {first} and {second}") as change:
        _join(clip, first, second, shared)
    return change


def merge_tracks(clip: Clip, tracks: Iterable[int]) -> Change:
    """`join_tracks` for any number. If two of them cannot be one fish, nothing is merged."""
    first, *others = sorted(clip.summaries(checked_ids(clip, tracks)), key=lambda track: (track.start, track.id))
    if not others:
        raise EditError("Choose two tracks or more to merge")
    with clip.history.step(f"Merge {len(others) + 1} tracks") as change:
        for other in others:
            _join(clip, *_check_join(clip, first.id, other.id))
    return change


def _join(clip: Clip, first: int, second: int, shared: list[int]) -> None:
    describe_as_one(clip, clip.track(first, NO_FRAMES), clip.track(second, NO_FRAMES))
    for track_id in (first, second):
        clip.mark_edited(track_id)  # while it has only its own boxes
    for frame in shared:
        clip.remove_detections(second, range(frame, frame + 1))
    clip.give_detections(second, first)
    clip.remove_track(second)
    remember_seam(clip, first, clip.summary(first).stop, True)
    clip.mark_edited(first)
    mark_relinked(clip, [first])


def split_track(clip: Clip, track_id: int, frame: int) -> Change:
    """Give the detections from `frame` on to a new track, with the highest id of those changed."""
    summary = clip.summary(track_id)
    if not summary.start < frame < summary.stop:
        raise EditError(f"Track {track_id} can be split on frames {summary.start + 1} to {summary.stop - 1} only")
    tail = replace(clip.track(track_id, NO_FRAMES), id=clip.next_track_id)
    with clip.history.step(f"Split {track_id}") as change:
        remember_seam(clip, track_id, frame, False)
        clip.add_track(tail)
        clip.give_detections(track_id, tail.id, frame)
        clip.mark_edited(track_id)
        clip.mark_edited(tail.id)
        mark_relinked(clip, (track_id, tail.id))
    return change


@dataclass(frozen=True)
class Link:
    """What dropping one track on another would do, so that it can be shown before it is done."""

    a: int
    b: int
    swap_from: int | None
    """The first frame of a swap, or None for a join of `b` into `a`."""

    def identity(self, track_id: int, frame: float) -> int:
        """The id that a detection would have afterwards."""
        if self.swap_from is None:
            return self.a if track_id == self.b else track_id
        if frame < self.swap_from:
            return track_id
        return {self.a: self.b, self.b: self.a}.get(track_id, track_id)

    def describe(self) -> str:
        if self.swap_from is None:
            return f"Join {self.a} and {self.b}"
        return f"Swap {self.a} and {self.b} from frame {self.swap_from}"

    def apply(self, clip: Clip) -> Change:
        if self.swap_from is None:
            return join_tracks(clip, self.a, self.b)
        return swap_tails(clip, self.a, self.b, self.swap_from)


def plan_link(clip: Clip, a: int, b: int, frame: int, by_ends: bool = False) -> Link:
    """A join if the tracks were taken `by_ends` or never meet in time, otherwise a swap from `frame`."""
    one, other = clip.summary(a), clip.summary(b)
    if by_ends or one.stop <= other.start or other.stop <= one.start:
        first, second, _ = _check_join(clip, a, b)
        return Link(first, second, None)
    _check_swap(clip, a, b, frame)
    return Link(a, b, frame)


def _check_swap(clip: Clip, a: int, b: int, frame: int) -> None:
    if a == b:
        raise EditError("A track cannot be swapped with itself")
    if frame >= max(clip.summary(a).stop, clip.summary(b).stop):
        raise EditError(f"Tracks {a} and {b} both end before frame {frame}")


def _check_join(clip: Clip, a: int, b: int) -> tuple[int, int, list[int]]:
    """The earlier track, the later one, and the frames on which both have a box."""
    if a == b:
        raise EditError("A track cannot be joined to itself")
    first, second = sorted((clip.summary(a), clip.summary(b)), key=lambda track: (track.start, track.id))
    both = range(second.start, min(first.stop, second.stop))
    boxes = {state.frame: state.box for state in clip.track(first.id, both).detections}
    shared = [state for state in clip.track(second.id, both).detections if state.frame in boxes]
    for state in shared:
        if not state.box.iou(boxes[state.frame]):
            raise EditError(f"{a} and {b} are in different places on frame {state.frame}, so they are two fish")
    return first.id, second.id, [state.frame for state in shared]


def describe_as_one(clip: Clip, kept: Track, joined: Track) -> None:
    if school_size(kept.attributes.get(SCHOOL)) != school_size(joined.attributes.get(SCHOOL)):
        raise EditError(f"{kept.id} and {joined.id} stand for different numbers of fish")
    best = max(kept, joined, key=_naming_rank)
    attributes = with_value(joined.attributes | kept.attributes, SUGGESTED, best.attributes.get(SUGGESTED))
    attributes = with_value(attributes, NAMED, best.attributes.get(NAMED))
    attributes = with_value(attributes, ACCEPTED, _are_accepted(kept, joined) or None)
    clip.describe(kept.id, best.labels, attributes)


def _are_accepted(*tracks: Track) -> bool:
    return all(track.attributes.get(ACCEPTED) is True for track in tracks)


def _naming_rank(track: Track) -> tuple[bool, bool, bool]:
    """A species beats none, and a person's beats a model's."""
    named = best_label(track.labels) != UNSPECIFIED_FISH
    return named, not track.attributes.get(SUGGESTED), track.status is not Status.PROPOSED
