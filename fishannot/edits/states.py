"""Drawing: boxes, outlines, heads and tails."""

import math
from dataclasses import replace

from fishannot.edits.keyframes import put_keyframe
from fishannot.edits.seams import guessed
from fishannot.edits.steps import Ids, check_place, checked_ids, named, required_state, state_on
from fishannot.edits.surveying import remeasure_by_scale
from fishannot.errors import EditError
from fishannot.model import UNSPECIFIED_FISH, Box, Detection, Origin, Point, RotatedBox, Shape, Track
from fishannot.model.heads import heads_and_tails
from fishannot.model.tracks import OUTLINED_BY
from fishannot.store import Change, Clip


def draw_track(clip: Clip, frame: int, box: Box | Shape, species: str = UNSPECIFIED_FISH) -> Change:
    """Start a track with one box or outline. Its id is the one in the change."""
    state = _drawn(clip, frame, box, None)
    with clip.history.step("Draw track") as change:
        clip.add_track(Track(clip.next_track_id, [state], ((species, 1.0),)))
    return change


def add_state(clip: Clip, track_id: int, frame: int, box: Box | Shape) -> Change:
    """Draw a track's box or outline on a frame, as a keyframe. The boxes of an outline are fitted to it."""
    state = _drawn(clip, frame, box, state_on(clip, track_id, frame))
    with clip.history.step(f"Draw {track_id}") as change:
        put_keyframe(clip, track_id, state)
    return change


def reshape(clip: Clip, track_id: int, frame: int, target: RotatedBox) -> Change:
    """Move, turn or resize one detection, mask and all, so that its outline box becomes `target`."""
    check_place(clip, frame, target)
    moved = required_state(clip, track_id, frame).fitted_to(target)
    with clip.history.step(f"Move {track_id}") as change:
        put_keyframe(clip, track_id, moved)
    return change


def remove_outline(clip: Clip, track_id: int, frame: int) -> Change:
    """The box stays."""
    state = required_state(clip, track_id, frame).with_attribute(OUTLINED_BY, None)
    with clip.history.step(f"Remove an outline of {track_id}") as change:
        put_keyframe(clip, track_id, replace(state, shape=None))
    return change


def set_head_and_tail(clip: Clip, track_id: int, frame: int, ends: tuple[Point, Point] | None) -> Change:
    """`ends` is the head, then the tail. None removes them. A length follows them."""
    if ends and not all(map(math.isfinite, (*ends[0], *ends[1]))):
        raise EditError("A head and a tail each need a place in the picture")
    state = remeasure_by_scale(clip, required_state(clip, track_id, frame).with_head_and_tail(ends))
    with clip.history.step(f"Set the head and tail of {track_id}") as change:
        clip.replace_detections(track_id, [replace(state, origin=Origin.HUMAN) if guessed(state) else state])
        clip.mark_edited(track_id)
    return change


def find_heads(clip: Clip, tracks: Ids) -> Change:
    """Give a head and a tail to each box that has none. A proposed track stays proposed."""
    ids = checked_ids(clip, tracks)
    with clip.history.step(f"Find the heads of {named(ids)}") as change:
        for track_id in ids:
            states = clip.track(track_id).detections
            found = zip(states, heads_and_tails(states), strict=True)
            clip.replace_detections(track_id, [x.with_head_and_tail(ends) for x, ends in found if not x.head_and_tail])
            clip.mark_changed(track_id)
    return change


def flip_heads(clip: Clip, tracks: Ids, frames: range | None = None) -> Change:
    """Exchange head and tail along whole tracks, or on some frames."""
    ids = checked_ids(clip, tracks)
    with clip.history.step(f"Flip the heads of {named(ids)}") as change:
        any_flipped = False
        for track_id in ids:
            states = clip.track(track_id, range(len(clip.grid)) if frames is None else frames).detections
            if flipped := [x.with_head_and_tail((ends[1], ends[0])) for x in states if (ends := x.head_and_tail)]:
                clip.replace_detections(track_id, flipped)
                clip.mark_edited(track_id)
                any_flipped = True
        if not any_flipped:
            raise EditError("There are no heads and tails to flip. Find or draw them first")
    return change


def _drawn(clip: Clip, frame: int, drawn: Box | Shape, old: Detection | None) -> Detection:
    state = Detection(frame, drawn if isinstance(drawn, Box) else drawn.extent)
    check_place(clip, frame, state.box.turned())
    if not isinstance(drawn, Box):
        state = replace(state, rotated=drawn.rotated_box(), shape=drawn)
    if old and not (state.shape and old.box.iou(state.box)):  # a corrected outline leaves head and tail where they are
        old = replace(old, rotated=None, shape=None).fitted_to(state.box.turned())
    return replace(state, details=old.with_attribute(OUTLINED_BY, None).details) if old else state
