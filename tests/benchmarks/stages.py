"""Score the labels that each stage of learning without labels makes, against people's boxes on the same clips.

    python tests/benchmarks/stages.py FOLDER [--seconds S]

FOLDER holds fully labelled clips, named for their site up to the first "-". Figures are means over sites. Each
refining step starts from the tracked motion labels and gets S seconds, and is scored beside those labels on the
frames that it kept.
"""

import argparse
import copy
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fishannot.defaults import REFINERS
from fishannot.jobs.detectors import make_detector
from fishannot.jobs.footage import footage_in
from fishannot.jobs.settings import AnnotateSettings
from fishannot.model import Track
from fishannot.training import gathering, teacher
from fishannot.training.examples import Example
from fishannot.training.refiners import refine
from fishannot.training.scoring import Guess, Ranking

PIXELS = 512 * 288


def score(title, excerpts, footage):
    sites = defaultdict(list)
    for excerpt in excerpts:
        found = defaultdict(list)
        for track in excerpt.tracks:
            side = 0.5 * (track.confidence >= 0.5)
            for state in track.detections:
                found[state.frame].append((side + 0.49 * track.confidence * state.confidence, *state.box))
        for frame, planes, size, _, _ in excerpt.moments:
            rows = np.array(sorted(found[frame], reverse=True)).reshape(-1, 5)
            truth = Example.of(planes, size, footage[excerpt.video].truth[frame].fish)
            guess = Guess(rows[:, 1:] * np.tile(np.divide(planes.size, size), 2), rows[:, 0])
            sites[footage[excerpt.video].video.name.split("-")[0]].append((guess, truth))
    rankings = [Ranking.of(*zip(*pairs, strict=True)) for pairs in sites.values()]
    ap50, f1 = np.mean([(each.ap50, each.f1(0.5)) for each in rankings if each.wanted], axis=0)
    print(f"{title:34} AP50 {ap50:.1f}  F1 {f1:.1f}  on {sum(map(len, sites.values()))} frames", flush=True)


def untracked(model, samples, rate):
    found = make_detector(AnnotateSettings(model=model), rate).detect(iter(samples))
    return [Track(0, [state], confidence=state.confidence) for each in found for state in each.detections]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--steps", nargs="*", default=list(REFINERS))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    footage, stages = footage_in([options.folder], False, print), defaultdict(list)
    for piece in gathering.unlabelled_pieces(footage, PIXELS):
        excerpt, samples = gathering.read(footage[piece.video], piece, PIXELS)
        for model in ("flow-baseline", "motion-baseline", "motion"):
            stages[model].append(replace(excerpt, tracks=untracked(model, samples, piece.rate)))
        stages["motion, tracked"].append(replace(excerpt, tracks=teacher.motion_tracks(samples, piece.rate)))
    for title, excerpts in stages.items():
        score(title, excerpts, footage)
    for step in options.steps:
        refined = [replace(excerpt, tracks=copy.deepcopy(excerpt.tracks)) for excerpt in excerpts]
        for _ in refine(refined, [step], time.monotonic() + options.seconds):
            pass
        before = [replace(old, moments=new.moments) for old, new in zip(excerpts, refined, strict=True)]
        score(f"before {step}", before, footage)
        score(f"after {step}", refined, footage)
