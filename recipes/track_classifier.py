"""Fit the track classifier that ships.

    python recipes/track_classifier.py --run MODEL VIDEO... [--run MODEL VIDEO...]

Each MODEL must not have been trained on the sites of its VIDEOs, whose complete labels lie beside them.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fishannot import defaults
from fishannot.detection.track_classifier import compute_track_features
from fishannot.formats import read_annotations
from fishannot.jobs.detectors import make_detector
from fishannot.jobs.settings import AnnotateSettings
from fishannot.model import Detection, FrameDetections
from fishannot.tracking import Linker
from fishannot.tracking.cues import with_cues
from fishannot.video import open_video
from fishannot.video.sampling import Sampler, sampling_size
from fishannot_resources import TRACK_CLASSIFIER

MATCH_IOU = 0.3
"""Lower than for scoring: the question is whether a track is on a fish, and the labels are loose."""
MAX_TRACK_WEIGHT = 15
RIDGE = 10.0
COEFFICIENT_BOUNDS = {
    "bias": (None, None),
    "missed_fraction": (None, 0),
    "lingering": (None, 0),
    "size_jitter": (None, 0),
}
"""The others are non-negative. With few sites, free signs fit those sites' accidents."""


class LabeledTrack(NamedTuple):
    site: str
    features: dict[str, float]
    fish_fraction: float
    """The fraction of its detections that lie on a labeled fish."""
    weight: float


def detect_frames(model: str, path: Path, rate: float) -> list[FrameDetections]:
    video = open_video(path)
    grid = video.grid(rate)
    detector = make_detector(AnnotateSettings(rate, model), grid.rate)
    return list(with_cues(detector.detect(iter(Sampler(video, grid, sampling_size(video, detector.max_pixels))))))


def label_tracks(model: str, path: Path, rate: float) -> Iterator[LabeledTrack]:
    video = open_video(path)
    truth = read_annotations(path.with_suffix(".csv"))
    true_boxes = defaultdict(list)
    for track in truth.tracks:
        for detection in track.detections:
            true_boxes[video.grid(truth.rate).video_frame(detection.frame)].append(detection.box)
    chains = []

    def record_chain(chain: list[Detection], rate: float) -> float:
        chains.append(chain)
        return 1

    settings = AnnotateSettings(rate, model)
    tracking = make_detector(settings, rate).tracking(settings.tracking, video.size)
    linker = Linker(replace(tracking, score=record_chain), rate, video.size)
    for frame in detect_frames(model, path, rate):
        linker.update(frame)
    linker.finish()
    grid = video.grid(rate)
    for chain in chains:
        matches = [
            any(detection.box.iou(box) >= MATCH_IOU for box in true_boxes[grid.video_frame(detection.frame)])
            for detection in chain
        ]
        weight = min(len(chain) * min(defaults.RATE_HZ / rate, 1), MAX_TRACK_WEIGHT)
        yield LabeledTrack(path.stem.split("-")[0], compute_track_features(chain, rate), np.mean(matches), weight)


def to_arrays(tracks: list[LabeledTrack]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features, shape (tracks, features), the targets and the sample weights."""
    _, features, targets, weights = zip(*tracks, strict=True)
    return np.array([list(row.values()) for row in features]), np.array(targets), np.array(weights)


def fit_coefficients(tracks: list[LabeledTrack]) -> np.ndarray:
    features, targets, weights = to_arrays(tracks)

    def compute_loss(coefficients: np.ndarray) -> float:
        log_odds = features @ coefficients
        return weights @ (np.logaddexp(0, log_odds) - targets * log_odds) + RIDGE * np.sum(coefficients[1:] ** 2)

    bounds = [COEFFICIENT_BOUNDS.get(name, (0, None)) for name in tracks[0].features]
    return minimize(compute_loss, np.zeros(features.shape[1]), bounds=bounds).x


def print_calibration(tracks: list[LabeledTrack]) -> None:
    """Score each site with a classifier that was fitted on the other sites."""
    rows = []
    for site in {track.site for track in tracks}:
        features, targets, weights = to_arrays([track for track in tracks if track.site == site])
        coefficients = fit_coefficients([track for track in tracks if track.site != site])
        rows.append(np.c_[expit(features @ coefficients), targets, weights])
    confidences, targets, weights = np.concatenate(rows).T
    for lower in (0, 0.25, 0.5, 0.75):
        selected = (confidences >= lower) & (confidences < lower + 0.25)
        if selected.any():
            predicted, actual = np.average(np.c_[confidences, targets][selected], axis=0, weights=weights[selected])
            print(f"{selected.sum():5} tracks with mean confidence {predicted:.2f}: {actual:.2f} on a fish")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--run", nargs="+", action="append", required=True, metavar=("MODEL", "VIDEO"))
    tracks = []
    for model, *names in parser.parse_args().run:
        for path in map(Path, names):
            for rate in {1, defaults.RATE_HZ, read_annotations(path.with_suffix(".csv")).rate}:
                tracks += label_tracks(model, path, rate)
    print_calibration(tracks)
    coefficients = dict(zip(tracks[0].features, fit_coefficients(tracks).round(3).tolist(), strict=True))
    TRACK_CLASSIFIER.write_text(json.dumps(coefficients, indent=1) + "\n")


if __name__ == "__main__":
    main()
