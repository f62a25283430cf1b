"""Time track scoring against TrackEval on the same MOTChallenge files, and compare the figures (Linux).

    python tests/benchmarks/scoring.py [--shares 0.1 1] [--fish 6 30] [--peer PYTHON]

`--peer` is a Python that has TrackEval. Both sides are timed as whole processes, and again without reading the files.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from census import TRACKS, VIDEOS, found_boxes, true_boxes

import fishannot
from fishannot.evaluation.identity import track_scores
from fishannot.evaluation.sides import Comparison, sides_of

PEER = """
import json, sys, time
from pathlib import Path
import trackeval
from trackeval.metrics import CLEAR, HOTA, Identity
folder, quiet = Path(sys.argv[1]), {"PRINT_CONFIG": False}
names = [each.name for each in (folder / "truth").iterdir()]
data = trackeval.datasets.MotChallenge2DBox(quiet | {
    "GT_FOLDER": str(folder / "truth"), "TRACKERS_FOLDER": str(folder), "TRACKERS_TO_EVAL": ["results"],
    "TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True, "SEQ_INFO": dict.fromkeys(names), "DO_PREPROC": False,
})
metrics, results, spent = [HOTA(), CLEAR(quiet), Identity(quiet)], [{}, {}, {}], 0
for name in names:
    sequence = data.get_preprocessed_seq_data(data.get_raw_seq_data("results", name), "pedestrian")
    start = time.perf_counter()
    for metric, result in zip(metrics, results):
        result[name] = metric.eval_sequence(sequence)
    spent += time.perf_counter() - start
hota, clear, identity = (metric.combine_sequences(result) for metric, result in zip(metrics, results))
figures = {"hota": hota["HOTA"].mean(), "idf1": identity["IDF1"], "mota": clear["MOTA"]}
figures["switches"] = clear["IDSW"] / 100
print(json.dumps({name: 100 * float(value) for name, value in figures.items()} | {"seconds": spent}))
"""


def write_dataset(folder, share, fish):
    random, boxes = np.random.default_rng(2), 0
    (folder / "results").mkdir()
    for video in range(round(share * VIDEOS)):
        truth = true_boxes(TRACKS // VIDEOS, fish, random)
        (place := folder / "truth" / str(video) / "gt").mkdir(parents=True)
        (place.parent / "seqinfo.ini").write_text(f"[Sequence]\nseqLength={truth.frames.max() + 1}\nframeRate=5\n")
        sides = (
            (truth, place / "gt.txt", "1,1"),
            (found_boxes(truth, random), folder / "results" / f"{video}.txt", "-1,-1,-1"),
        )
        for (frames, ids, edges, confidences, _), path, ending in sides:
            rows = np.column_stack((frames + 1, ids + 1, edges[:, :2], edges[:, 2:] - edges[:, :2], confidences))
            np.savetxt(path, rows[np.argsort(frames, kind="stable")], f"%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,{ending}")
        boxes += len(truth.ids)
    return boxes


def timed(*command):
    start = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, json.loads(printed.splitlines()[-1])


def scoring_alone_s(folder):
    read = fishannot.read_annotations
    pairs = [Comparison("", read(x), read(folder / "results" / f"{x.name}.txt")) for x in (folder / "truth").iterdir()]
    start = time.perf_counter()
    track_scores(*(side.table(np.arange(len(side.ids))) for side in sides_of(pairs, all_frames=True)[:2]))
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--fish", type=int, nargs="+", default=[6, 30], help="on a frame, while tracks keep arriving")
    parser.add_argument("--peer", default=sys.executable)
    options = parser.parse_args()
    for fish, share in ((fish, share) for fish in options.fish for share in options.shares):
        with tempfile.TemporaryDirectory() as name:
            boxes = write_dataset(folder := Path(name), share, fish)
            ours_s, ours = timed(
                sys.executable, "-m", "fishannot", "evaluate", folder / "truth", folder / "results", "--json"
            )
            theirs_s, theirs = timed(options.peer, "-c", PEER, folder)
            alone_s, metrics_s = scoring_alone_s(folder), theirs.pop("seconds")
        gap = max(abs(ours[key] - value) for key, value in theirs.items())
        print(
            f"{boxes:,} boxes, {fish} fish: command {ours_s:.1f} s against {theirs_s:.1f} s, {theirs_s / ours_s:.1f}x;"
            f" track scores alone {alone_s:.2f} s against {metrics_s:.1f} s, {metrics_s / alone_s:.1f}x;"
            f" figures differ by {gap:.4f} at most",
            flush=True,
        )


if __name__ == "__main__":
    main()
