"""Copy labelled clips as a camera would have seen them while it panned and shook.

    python tests/benchmarks/shaken.py VIDEO... --out DIR

A window of 85% of the picture swings across it about once in six seconds, with 1.5 pixels of shake on each axis.
Boxes that keep less than 30% of their area in view are dropped.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from fishannot import open_video, read_annotations, write_annotations
from fishannot.model import Box


def shake(path, out, rng):
    video, labels = open_video(path), read_annotations(path.with_suffix(".csv"))
    size = (np.array(video.size) * 0.85 // 2 * 2).astype(int)
    swing = (0.42, 0.3) * np.sin(video.times_s[:, None] / (1, 1.6) + rng.uniform(0, 7, 2))
    corners = (video.size - size) * (0.5 + swing) + rng.normal(0, 1.5, swing.shape)
    with av.open(str(path)) as old, av.open(str(out / path.name), "w") as new:
        stream = new.add_stream("libx264", old.streams.video[0].guessed_rate, {"crf": "16"})
        stream.codec_context.width, stream.codec_context.height = size.tolist()
        for frame, corner in zip(old.decode(video=0), corners, strict=True):
            picture, window = frame.to_ndarray(format="bgr24"), np.c_[np.eye(2), -corner]
            moved = cv2.warpAffine(picture, window, size.tolist(), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
            new.mux(stream.encode(av.VideoFrame.from_ndarray(moved, "bgr24")))
        new.mux(stream.encode())

    def in_view(state):
        corner = corners[video.grid(labels.rate).video_frame(state.frame)]
        box = Box(*np.clip(state.box - np.tile(corner, 2), 0, np.tile(size, 2)).tolist())
        return replace(state, box=box) if box.width * box.height > 0.3 * state.box.width * state.box.height else None

    tracks = [replace(each, detections=[*filter(None, map(in_view, each.detections))]) for each in labels.tracks]
    write_annotations(out / f"{path.stem}.csv", replace(labels, tracks=[each for each in tracks if each.detections]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for number, video in enumerate(options.videos):
        shake(video, options.out, np.random.default_rng(number))
