"""Where two parts of a track meet: cutting there, joining there, and remembering what a person decided."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from fishannot.model import Answer, Detection, Origin, Question, Track
from fishannot.model.tracks import ACCEPTED, CONFIRMED, RELINKED, states_between, within
from fishannot.store import Clip

_REACH = 40  # frames


def remember_seam(clip: Clip, track_id: int, frame: int, same_fish: bool) -> None:
    """Note whether the track's boxes on either side of `frame` are of one fish, so that no queue asks again."""
    before, after = parted(clip.track(track_id, range(frame - _REACH, frame + _REACH)).detections, frame)
    if before and after:
        clip.reviews.add_answer(Answer(Question.CONTINUES, before[-1].spot, after[0].spot, same_fish))


def mark_relinked(clip: Clip, track_ids: Iterable[int]) -> None:
    """Record that a person decided a link of each of these tracks. Ids that no longer exist are ignored."""
    for summary in clip.summaries(track_ids):
        clip.set_flag(summary.id, RELINKED, True)


def parted(states: list[Detection], frame: int) -> tuple[list[Detection], list[Detection]]:
    """Those before `frame` and the rest, less the interpolated ones that ran from one part to the other."""
    before = dropwhile(guessed, (state for state in reversed(states) if state.frame < frame))
    return list(before)[::-1], list(dropwhile(guessed, (state for state in states if state.frame >= frame)))


def can_interpolate(clip: Clip, before: Detection, after: Detection) -> bool:
    """Coordinates do not carry over between images of different sizes."""
    return clip.video.has_constant_size(range(before.frame, after.frame + 1))


def bridged(clip: Clip, before: list[Detection], after: list[Detection]) -> list[Detection]:
    has_bridge = before and after and can_interpolate(clip, before[-1], after[0])
    return [*before, *(flag_unseen(clip, states_between(before[-1], after[0])) if has_bridge else ()), *after]


def flag_unseen(clip: Clip, new_detections: list[Detection]) -> list[Detection]:
    """Return generated detections, flagged where they land on a frame that was reviewed without them."""
    is_reviewed = within(clip.reviewed(), np.array([detection.frame for detection in new_detections], int))
    pairs = zip(new_detections, is_reviewed, strict=True)
    return [detection.with_attribute(CONFIRMED, False) if reviewed else detection for detection, reviewed in pairs]


def rewrite(clip: Clip, track: Track, states: list[Detection]) -> None:
    """Make it a person's track with these states, or remove it if there are none. Rows that stay are not touched."""
    clip.mark_edited(track.id)  # while it has only its own boxes
    staying = {id(state) for state in states} & {id(state) for state in track.detections}
    for state in track.detections:
        if id(state) not in staying:
            clip.remove_detections(track.id, range(state.frame, state.frame + 1))
    if added := [state for state in states if id(state) not in staying]:
        clip.add_detections(track.id, added)
        clip.set_flag(track.id, ACCEPTED, False)
    clip.mark_edited(track.id)


def set_apart(clip: Clip, track: Track, states: list[Detection]) -> None:
    """Give states that were this track's to a new one like it."""
    if states:
        new = replace(track, id=clip.next_track_id, detections=states)
        clip.add_track(new)
        clip.mark_edited(new.id)


def guessed(state: Detection) -> bool:
    return state.origin is Origin.INTERPOLATED and not state.confirmed
