"""A request to follow one fish, and what came of it."""

from typing import NamedTuple

from fishannot.model.geometry import Box
from fishannot.model.table import BoxTable
from fishannot.model.tracks import Detection, Spot

MAX_FOLLOWED_S = 120
"""In each direction. Following the track again carries on from there."""


class Errand(NamedTuple):
    """One direction to follow in."""

    start: Spot
    until: Spot | None = None
    """A person's own box of this fish, at which to stop."""


class FollowPlan(NamedTuple):
    frame: int
    seed: Box | tuple[float, float] | None
    """The box or click that starts a new track."""
    track: int | None
    """Or the track to carry on, with its errands."""
    backward: Errand | None
    forward: Errand | None
    others: BoxTable
    """The boxes of the tracks that it could meet."""


class Leg(NamedTuple):
    start: Spot
    states: list[Detection]
    """In frame order."""
    met: Spot | None
    """Where another track takes over."""
    reason: str
    """Why it stopped."""


class Followed(NamedTuple):
    seed: Detection | None
    backward: Leg | None
    forward: Leg | None
