"""How far Follow this fish gets, from a true box in the middle of each longer track of a labelled video.

python -m tests.benchmarks.following VIDEO [--click] [--model MODEL]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import fishannot
from fishannot.errors import EditError
from fishannot.jobs.follow import follow_fish
from fishannot.model import BoxTable
from fishannot.model.following import FollowPlan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--click", action="store_true")
    parser.add_argument("--model", default="starter")
    options = parser.parse_args()
    video, labels = fishannot.open_video(options.video), fishannot.read_annotations(options.video.with_suffix(".csv"))
    tracks, counts, began = [x for x in labels.tracks if len(x.detections) >= 15], Counter(), time.monotonic()
    for track in tracks:
        true, start = {x.frame: x.box for x in track.detections}, track.detections[len(track.detections) // 2]
        plan = FollowPlan(
            start.frame, start.box.centre if options.click else start.box, None, None, None, BoxTable.of([])
        )
        try:
            *_, last = follow_fish(video, labels.rate, plan, options.model)
            states = [last.followed.seed, *last.followed.backward.states, *last.followed.forward.states]
        except EditError:
            states = []
        fits = [state.box.iou(true[state.frame]) for state in states if state.frame in true]
        counts.update(true=len(true), found=len(states), judged=len(fits), right=sum(x >= 0.5 for x in fits))
        counts.update(astray=sum(x < 0.2 for x in fits))
    print(f"{len(tracks)} fish, {(time.monotonic() - began) / len(tracks):.1f} s each")
    print(f"true boxes found: {counts['right'] / counts['true']:.0%}")
    print(f"boxes that are off the fish, where it has a true one: {counts['astray'] / counts['judged']:.0%}")
    print(f"boxes beyond the true track's ends: {1 - counts['judged'] / counts['found']:.0%}")


if __name__ == "__main__":
    main()
