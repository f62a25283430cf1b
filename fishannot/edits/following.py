"""Follow this fish: what to ask of the follower, and storing its answer."""

import math
from functools import partial, reduce

import numpy as np

from fishannot import defaults
from fishannot.edits.identity import describe_as_one
from fishannot.edits.seams import bridged, flag_unseen, guessed, rewrite, set_apart
from fishannot.edits.steps import check_frame
from fishannot.errors import EditError
from fishannot.model import Box, Detection, Origin, Track
from fishannot.model.following import MAX_FOLLOWED_S, Errand, Followed, FollowPlan, Leg
from fishannot.model.tracks import SAME_FISH_IOU
from fishannot.store import Change, Clip


def plan_follow(
    clip: Clip, frame: int, target: int | Box | tuple[float, float], cut: float = defaults.CONFIDENCE_CUT
) -> FollowPlan:
    """`target` is a track's id, or a box or a point on a fish that has no track.

    A track is carried on from both ends, unless a person has corrected its box on this frame: then it starts again
    from there, as far as their next box.
    """
    check_frame(clip, frame)
    backward = forward = None
    own_id, filled = None, []
    if isinstance(target, int):
        clip.summary(target)
        states = clip.track(target).detections
        backward, forward = Errand(states[0].spot), Errand(states[-1].spot)
        own_id, filled = target, [state.frame for state in states if guessed(state)]
        own = [state for state in states if state.frame >= frame and state.vouched]
        if own and own[0].frame == frame and own[0].origin is Origin.HUMAN:
            forward = Errand(own[0].spot, own[1].spot if own[1:] else None)
            backward = backward if own[0] is states[0] else None
    ends, reach = [frame, *(x.start.frame for x in (backward, forward) if x)], round(MAX_FOLLOWED_S * clip.grid.rate)
    near = clip.table(range(min(ends) - reach, max(ends) + reach))
    index = clip.index()
    others = near.take(np.isin(near.ids, index.columns.ids[index.passing(cut)]))
    others = others.take((others.ids != own_id) | ~np.isin(others.frames, filled))
    if isinstance(target, int):
        return FollowPlan(frame, None, target, backward, forward, others)
    return FollowPlan(frame, target, None, None, None, others)


def add_followed(clip: Clip, followed: Followed) -> Change:
    """The fish's track is the owner of a leg's start afterwards. It takes in any track that a leg met."""
    start = next(leg.start for leg in followed[1:] if isinstance(leg, Leg))
    owner = None if followed.seed else clip.owner(start)
    if not followed.seed and not owner:
        raise EditError("The track was changed while it was being followed")
    track_id = owner.id if owner else clip.next_track_id
    with clip.history.step(f"Follow {track_id}") as change:
        if followed.seed:
            clip.add_track(Track(track_id, [followed.seed]))
        if followed.forward:
            _extend(clip, track_id, followed.forward, 1)
        if followed.backward:
            _extend(clip, track_id, followed.backward, -1)
    return change


def _extend(clip: Clip, track_id: int, leg: Leg, direction: int) -> None:
    """The track stays as it is from a person's next box on, or from where the leg met it again.

    Boxes before that which are not on the followed fish are set apart as a track of their own.
    """

    def between(states: list[Detection], first: float, stop: float) -> list[Detection]:
        """Those from `first` until just before `stop`, in the leg's direction."""
        return [state for state in states if first * direction <= state.frame * direction < stop * direction]

    track, met = clip.track(track_id), clip.owner(leg.met) if leg.met else None
    if not leg.states and not met:
        return
    first, far = leg.start.frame + direction, direction * math.inf
    again = [leg.met.frame] if leg.met and met and met.id == track_id else []
    fixed = [state.frame for state in between(track.detections, first, far) if state.vouched]
    stop = min([far, *again, *fixed], key=lambda frame: frame * direction)
    states = {state.frame: state for state in flag_unseen(clip, between(leg.states, first, stop))}
    if leg.met and met and not again:
        other = clip.track(met.id)
        taken = {state.frame: state for state in between(other.detections, leg.met.frame, stop)}
        if taken:
            describe_as_one(clip, track, other)
            rewrite(clip, other, [state for state in other.detections if state.frame not in taken])
            states |= taken
    parts = (
        between(track.detections, -far, first),
        [states[k] for k in sorted(states)],
        between(track.detections, stop, far),
    )
    rewrite(clip, track, reduce(partial(bridged, clip), parts[::direction]))
    replaced = (state for state in between(track.detections, first, stop) if not guessed(state))
    set_apart(
        clip, track, [x for x in replaced if x.frame not in states or x.box.iou(states[x.frame].box) < SAME_FISH_IOU]
    )
