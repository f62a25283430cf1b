"""Which description of a fish's looks best finds it again among its five nearest neighbours, and what each costs.

python -m tests.benchmarks.appearance VIDEO

The true boxes beside the video are jittered. No description is given their ids.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import timm
import torch

import fishannot
from fishannot.detection.preprocessing.background_model import sighted
from fishannot.model import BoxTable
from fishannot.tracking.sightings import Sightings
from fishannot.tracking.stretch import Stretch
from fishannot.training.linking.episodes import frames_of
from fishannot.video.sampling import Sampler, sampling_size


def found_again(table, looks, gap):
    hits, centres = [], table.boxes[:, :2] + table.boxes[:, 2:]
    for row, frame in enumerate(table.frames):
        later = np.arange(len(looks))[table.rows_on(frame + gap)]
        for true in later[table.ids[later] == table.ids[row]]:
            near = later[np.argsort(np.abs(centres[later] - centres[true]).sum(axis=1))[:6]]
            hits.append(near[np.abs(looks[near] - looks[row]).sum(axis=1).argmin()] == true)
    return np.mean(hits)


def pretrained(name, side, table, samples):
    network, looks = timm.create_model(name, pretrained=True, num_classes=0).eval(), []
    began = time.monotonic()
    for frame, pixels, size in samples:
        boxes = (table.boxes[table.rows_on(frame)] * pixels.shape[1] / size[0]).clip(0).astype(int)
        crops = [
            cv2.resize(pixels[top : bottom + 1, left : right + 1], (side, side)) for left, top, right, bottom in boxes
        ]
        with torch.inference_mode():
            found = network((torch.from_numpy(np.array(crops)).flip(3).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)
        looks.append(torch.nn.functional.normalize(found).numpy())
    return np.concatenate(looks), time.monotonic() - began


def main(path):
    torch.set_num_threads(1)
    video, labels = fishannot.open_video(path), fishannot.read_annotations(path.with_suffix(".csv"))
    table = BoxTable.of(labels.tracks)
    sides = np.tile(table.boxes[:, 2:] - table.boxes[:, :2], 2)
    table = table._replace(boxes=table.boxes + np.random.default_rng(0).normal(0, 0.03, sides.shape) * sides)
    samples = list(Sampler(video, video.grid(labels.rate), sampling_size(video, 512 * 288)))
    sights, began = [each.sight for each in sighted(iter(samples))], time.monotonic()
    stretch = Stretch(Sightings.over(frames_of(table, sights)), labels.rate, video.size)
    spent = time.monotonic() - began
    for name, (looks, seconds) in {
        "ours, as measured": (stretch.seen.looks, spent),
        "ours, with the metric learned from the video": (stretch.metric.places, spent),
        "MobileNetV3": pretrained("mobilenetv3_large_100.ra_in1k", 64, table, samples),
        "ResNet-18": pretrained("resnet18.a1_in1k", 64, table, samples),
    }.items():
        shares = ", ".join(f"{found_again(table, looks, gap):.0%} after {gap}" for gap in (1, 5))
        print(f"{name}: {shares} frames; {1000 * seconds / len(samples):.1f} ms a frame")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
