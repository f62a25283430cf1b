"""Fit the weights of the motion detector's outline cues, and print them for `pseudolabel/evidence.py`.

    python tests/benchmarks/fit_motion.py FOLDER [--held-out OUT]

FOLDER holds `<site>-<clip>.mp4` beside `<site>-<clip>.csv`, with every fish boxed. Each clip is used in colour and
in grey. The fit is a logistic regression of how well each candidate outline's box matches a true one.
--held-out also annotates each site into OUT, with weights fitted on the other sites.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from fishannot import AnnotateSettings, annotate, open_video, read_annotations
from fishannot.model import box_iou
from fishannot.pseudolabel import MotionDetector, evidence
from fishannot.pseudolabel.background import Background
from fishannot.pseudolabel.blobs import find_candidates
from fishannot.pseudolabel.evidence import OUTLINE_WEIGHTS
from fishannot.pseudolabel.shots import frames_with_context, prepared
from fishannot.video.sampling import Sampler, working_size


def examples(path, grey, stride):
    """Rows of cues, each followed by its target."""
    video, labels = open_video(path), read_annotations(path.with_suffix(".csv"))
    truth = defaultdict(list)
    for state in (state for track in labels.tracks for state in track.detections):
        truth[state.frame].append(state.box)
    size = working_size(video.size, MotionDetector.max_pixels)
    samples = iter(Sampler(video, video.grid(labels.rate), size))
    if grey:
        samples = (
            each._replace(pixels=cv2.merge([cv2.cvtColor(each.pixels, cv2.COLOR_BGR2GRAY)] * 3)) for each in samples
        )
    for frame, context in frames_with_context(prepared(sample, smooth=True) for sample in samples):
        if context:
            background = Background([each.sample.pixels for each in context])
        if frame.sample.frame % stride == 0 and (
            found := find_candidates(background.compare(frame.sample.pixels), background)
        ):
            true_boxes = np.reshape(truth[frame.sample.frame], (-1, 4)) * size[0] / video.size[0]
            overlap = box_iou(found.boxes, true_boxes).max(axis=1, initial=0)
            yield np.c_[*(found.cues[name] for name in OUTLINE_WEIGHTS), np.clip(overlap / 0.35 - 1, 0, 1)]


def examples_by_site(folder):
    sites = defaultdict(list)
    for path in sorted(folder.glob("*.mp4")):
        sites[path.stem.split("-")[0]] += [*examples(path, False, 3), *examples(path, True, 6)]
    return {site: np.concatenate(rows) for site, rows in sites.items()}


def fit(sites):
    """Sites with many fish count for more, but only by the square root."""
    rows = np.concatenate(sites)
    weights = np.concatenate([np.full(len(site), site[:, -1].sum() ** -0.5) for site in sites])
    weights /= weights.sum()
    mean, spread = rows[:, :-1].mean(axis=0), rows[:, :-1].std(axis=0)
    cues = np.c_[(rows[:, :-1] - mean) / spread, np.ones(len(rows))]
    ridge, solved = np.diag([2e-4] * len(mean) + [0]), np.zeros(len(mean) + 1)
    for _ in range(12):
        p = expit(cues @ solved)
        slope = cues.T @ (weights * (p - rows[:, -1])) + ridge @ solved
        solved -= np.linalg.solve(cues.T * (weights * p * (1 - p)) @ cues + ridge, slope)
    scaled = solved[:-1] / spread
    return round(solved[-1] - scaled @ mean, 2), dict(zip(OUTLINE_WEIGHTS, scaled.round(2).tolist(), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", type=Path, metavar="OUT")
    options = parser.parse_args()
    by_site = examples_by_site(options.folder)
    print(json.dumps(fit(list(by_site.values()))))
    for site in by_site if options.held_out else ():
        others = [rows for other, rows in by_site.items() if other != site]
        evidence.OUTLINE_BIAS, evidence.OUTLINE_WEIGHTS = fit(others)
        for path in options.folder.glob(f"{site}-*.mp4"):
            settings = AnnotateSettings(rate=read_annotations(path.with_suffix(".csv")).rate, model="motion")
            annotate(path, options.held_out / f"{path.stem}.csv", settings, min_confidence=0.05, overwrite=True)
