"""Keyframes. Every box is one, unless it is interpolated and lies on a frame that nobody has reviewed."""

from dataclasses import replace

from fishannot.edits.seams import can_interpolate, guessed
from fishannot.edits.steps import required_state
from fishannot.errors import EditError
from fishannot.model import Detection, Origin
from fishannot.model.tracks import OUTLINED_BY, blend
from fishannot.model.vocabulary import is_reserved
from fishannot.store import Change, Clip

_FIRST_REACH = 8  # frames
_UNMOVED_IOU = 0.9


def toggle_keyframe(clip: Clip, track_id: int, frame: int) -> Change:
    """Pin an interpolated box where it is, or let a keyframe follow from the keyframes on either side."""
    state = required_state(clip, track_id, frame)
    if guessed(state):
        with clip.history.step(f"Add a keyframe to {track_id}") as change:
            put_keyframe(clip, track_id, state)
        return change
    before, after = (_next_keyframe(clip, track_id, frame, way) for way in (-1, 1))
    if before is None or after is None:
        raise EditError(f"Track {track_id} starts or ends here, so there is nothing to interpolate from")
    with clip.history.step(f"Remove a keyframe of {track_id}") as change:
        _fill(clip, track_id, before, after)
    return change


def toggle_interpolation(clip: Clip, track_id: int, frame: int) -> Change:
    """Fill the gap that this frame is in, or make a gap of its interpolated boxes. On a keyframe, those that follow."""
    summary, frames = clip.summary(track_id), clip.track_frames(track_id)
    if not summary.start <= frame < summary.stop - 1:
        raise EditError(f"Track {track_id} has no keyframes on both sides of this frame")
    earlier, later = max(k for k in frames if k <= frame), min(k for k in frames if k > frame)
    before, after = (required_state(clip, track_id, k) for k in (earlier, later))
    with clip.history.step(f"Interpolate {track_id}") as change:
        if later - earlier > 1:
            _fill(clip, track_id, before, after)
            return change
        start = _next_keyframe(clip, track_id, later, -1) or before
        stop = _next_keyframe(clip, track_id, earlier, 1) or after
        if stop.frame - start.frame == 1:
            raise EditError("The next frame is a keyframe too. Mark a range to interpolate across its keyframes")
        between = range(start.frame + 1, stop.frame)
        for state in clip.track(track_id, between).detections:
            if state.details.notes or not all(map(is_reserved, state.details.attributes)):
                raise EditError(f"Frame {state.frame} has a note or an attribute, which a gap would lose")
        clip.remove_detections(track_id, between)
        clip.mark_edited(track_id)
    return change


def interpolate(clip: Clip, track_id: int, frames: range) -> Change:
    """Keep the track's first and last box on these frames, and interpolate everything between them."""
    clip.summary(track_id)
    states = clip.track(track_id, frames).detections
    if len(states) < 2:
        raise EditError(f"Track {track_id} needs two boxes in the range to interpolate between")
    with clip.history.step(f"Interpolate {track_id}") as change:
        ends = [replace(x, origin=Origin.HUMAN) if guessed(x) else x for x in (states[0], states[-1])]
        clip.replace_detections(track_id, ends)
        _fill(clip, track_id, *ends)
    return change


def put_keyframe(clip: Clip, track_id: int, state: Detection) -> None:
    """Store a person's box, inside a step. The interpolated boxes on either side follow it.

    Beyond either end of the track, it is joined to that end by new ones.
    """
    summary, state = clip.summary(track_id), replace(state, origin=Origin.HUMAN, confidence=1.0)
    before, after = (_next_keyframe(clip, track_id, state.frame, way) for way in (-1, 1))
    if state.frame >= summary.stop:
        before = required_state(clip, track_id, summary.stop - 1)
    elif state.frame < summary.start:
        after = required_state(clip, track_id, summary.start)
    clip.replace_detections(track_id, [state])
    for first, last in ((before, state), (state, after)):
        if first and last and can_interpolate(clip, first, last):
            _fill(clip, track_id, first, last)
    clip.mark_edited(track_id)


def _next_keyframe(clip: Clip, track_id: int, frame: int, way: int) -> Detection | None:
    """Across interpolated boxes but no gap. Where those run out, the last of them stands in for one."""
    reviewed, found, reach = clip.reviewed(), None, _FIRST_REACH
    while True:
        ahead = range(frame + way, frame + way * (reach + 1), way)
        states = {x.frame: x for x in clip.track(track_id, range(min(ahead), max(ahead) + 1)).detections}
        for frame in ahead:
            if frame not in states:
                return found
            found = states[frame]
            if not guessed(found) or any(frame in span for span in reviewed):
                return found
        reach *= 4


def _fill(clip: Clip, track_id: int, before: Detection, after: Detection) -> None:
    """Boxes that were there keep their points, attributes and notes. One with its own mask stays if it hardly moves."""
    if not can_interpolate(clip, before, after):
        raise EditError(
            f"The images from frame {before.frame} to {after.frame} differ in size, so nothing can be interpolated"
        )
    between = range(before.frame + 1, after.frame)
    old, filled = {state.frame: state for state in clip.track(track_id, between).detections}, []
    for frame in between:
        state = blend(before, after, frame)
        if frame in old:
            kept = replace(old[frame], shape=None, rotated=old[frame].outline_box)
            kept = kept.fitted_to(state.outline_box.nearest_to(kept.outline_box.angle))
            state = replace(state, details=kept.with_confirmed(False).with_attribute(OUTLINED_BY, None).details)
            if OUTLINED_BY in old[frame].details.attributes and old[frame].box.iou(state.box) >= _UNMOVED_IOU:
                state = old[frame].with_confirmed(False)
        filled.append(state)
    clip.remove_detections(track_id, between)
    clip.add_detections(track_id, filled)
    clip.mark_edited(track_id)
