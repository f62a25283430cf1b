"""The probability that a track is a fish: logistic regression on its appearance, motion and persistence.

This is the track-level classifier with a background class of FishTrack23 (Dawkins et al. 2024).
`recipes/track_classifier.py` fits it on the tracks of detectors that had not seen the site.
"""

import json
import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import expit, logit

from fishannot.model import Detection
from fishannot.tracking.filters import reach, travel
from fishannot_resources import TRACK_CLASSIFIER

_MAX_DETECTION_COUNT = 40
_MAX_DURATION_S = 4.0
"""Persistence saturates at these values, so that an hour of a motionless rock is no more convincing than seconds."""
_MOTIONLESS_REACH = 0.6
_MAX_CONFIDENCE = 0.995
"""A confidence of 1 is reserved for a person's labels."""


def compute_track_features(detections: Sequence[Detection], rate: float) -> dict[str, float]:
    """Return the classifier's inputs by name, for the detections of one track at `rate` frames per second."""
    chain = list(detections)
    log_odds = logit(np.clip([detection.confidence for detection in chain], 1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE))
    frame_count = chain[-1].frame - chain[0].frame + 1
    duration_fraction = min(frame_count / rate / _MAX_DURATION_S, 1)
    boxes = np.array([detection.box for detection in chain])
    log_sizes = np.log((boxes[:, 2:] - boxes[:, :2]).clip(1).prod(axis=1)) / 2
    return {
        "bias": 1,
        "mean_log_odds": float(log_odds.mean()),
        "high_log_odds": float(np.percentile(log_odds, 90)),
        "log_detection_count": math.log(min(len(chain), _MAX_DETECTION_COUNT)),
        "missed_fraction": 1 - len(chain) / frame_count,
        "log_travel": math.log(min(travel(chain), 3) + 0.1),
        "lingering": max(0, 1 - reach(chain) / _MOTIONLESS_REACH) * duration_fraction,
        "size_jitter": min(float(np.abs(np.diff(log_sizes)).sum()) / len(chain), 0.5),
    }


@cache
def load_weights() -> dict[str, float]:
    return json.loads(TRACK_CLASSIFIER.read_bytes())


def classify_track(detections: Sequence[Detection], rate: float, uses_motion: bool = True) -> float:
    """Without `uses_motion`, a motionless track is scored like one that has moved by its own size."""
    features = compute_track_features(detections, rate)
    if not uses_motion:
        features["log_travel"] = max(features["log_travel"], 0)
        features["lingering"] = 0
    log_odds = sum(weight * features[name] for name, weight in load_weights().items())
    return min(float(expit(log_odds)), _MAX_CONFIDENCE)
