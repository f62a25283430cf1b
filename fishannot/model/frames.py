"""One frame on its way from a detector to a tracker."""

from typing import NamedTuple

from fishannot.model.geometry import Array
from fishannot.model.tracks import Detection


class Sight(NamedTuple):
    """The picture that detections were made on."""

    pixels: Array
    """(h, w, 3) uint8 YCrCb, at a working size."""
    source_size: tuple[int, int]
    pose: Array | None = None
    """Where the camera was followed: the 3 x 3 map from some earlier frame's working pixels to this one's."""


class Cues(NamedTuple):
    """What the picture says of a frame's n detections. Distances are in the pixels of the source picture."""

    looks: Array
    """(n, d) descriptions of their appearance."""
    paths: Array
    """(n, frames, 4) how far the follower took each in x and y, and what its steps returned. NaN once it stops."""
    camera_step: tuple[float, float]
    """How far the scene has moved since the frame before."""


class FrameDetections(NamedTuple):
    """What a detector found on one frame."""

    frame: int
    detections: list[Detection]
    after_cut: bool = False
    """The picture jumped just before this frame, so no track continues into it."""
    passed_over: str = ""
    """Why the detector could not look for fish here, if it could not."""
    alone: bool = False
    """The picture is a still that has nothing to do with its neighbours, so each detection is a track."""
    sight: Sight | None = None
    cues: Cues | None = None
    """`tracking.cues.with_cues` gives these in exchange for the sight."""
