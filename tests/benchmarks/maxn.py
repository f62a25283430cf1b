"""The mean error of MaxN for each clip, through `annotate` and `count`.

python tests/benchmarks/maxn.py MODEL VIDEO...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import fishannot


def max_n(path, out):
    [deployment] = fishannot.count(path, out, overwrite=True).deployments
    return sum(count.series for count in deployment.counts).max() if deployment.counts else 0


def main(model, *videos):
    pairs = []
    for video in map(Path, videos):
        with tempfile.TemporaryDirectory() as folder:
            rate = fishannot.read_annotations(video.with_suffix(".csv")).rate
            fishannot.annotate(video, found := Path(folder, "found.csv"), fishannot.AnnotateSettings(rate, model))
            pairs.append((max_n(video, folder), max_n(found, folder)))
    true, found = np.array(pairs).T
    print(*(f"{a}:{b}" for a, b in pairs))
    print(f"{len(pairs)} clips: error {abs(found - true).mean():.2f}, bias {(found - true).mean():+.2f}")
    print(f"showing nothing: {true.mean():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
