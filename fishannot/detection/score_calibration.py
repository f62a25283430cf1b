"""From the network's scores to confidences, for detections and for whole tracks."""

import math
from dataclasses import replace
from functools import partial

from scipy.special import expit, logit

from fishannot import defaults
from fishannot.detection.tiling import Fish
from fishannot.detection.track_classifier import classify_track
from fishannot.model import Detection, Origin
from fishannot.tracking import TrackingSettings
from fishannot.tracking.linking import mean_confidence

_SHARPNESS = 2.0
_MAX_GAP_FRAMES = 5
_MIN_TRACK_S = 0.6
"""At a low rate, the default minimum track length is this duration instead."""
_MIN_CONFIDENCE, _START_CONFIDENCE = 0.06, 0.2


def least_score(cut: float, settings: TrackingSettings) -> float:
    """Below this score, a detection is no use. The learned tracker bridges gaps better than a faint box does."""
    return float(
        expit(logit(cut) + logit(_START_CONFIDENCE if settings.uses_pictures else _MIN_CONFIDENCE) / _SHARPNESS)
    )


def detections(frame: int, found: list[Fish], cut: float) -> list[Detection]:
    """`cut` is the score that becomes 0.5."""
    rated = zip(found, expit(_SHARPNESS * (logit([fish.score for fish in found]) - logit(cut))).tolist(), strict=True)
    return [Detection(frame, fish.box, sure, Origin.MODEL, fish.mask.rotated_box(), fish.mask) for fish, sure in rated]


def tracking(settings: TrackingSettings, rate: float, stills: bool) -> TrackingSettings:
    """Return `settings` with the thresholds and the track confidence that suit a network's detections.

    Stills may be taken minutes apart, so with `stills` neither persistence nor motion says anything about a track.
    """
    settings = replace(settings, max_gap_frames=min(settings.max_gap_frames, _MAX_GAP_FRAMES))
    if settings.min_states == defaults.MIN_STATES:
        min_states = 1 if stills else min(math.ceil(_MIN_TRACK_S * rate), defaults.MIN_STATES)
        settings = replace(settings, min_states=min_states)
    score = mean_confidence if stills else partial(classify_track, uses_motion=not settings.keep_still)
    return replace(settings, keep_still=True, start_confidence=_START_CONFIDENCE, score=score)
