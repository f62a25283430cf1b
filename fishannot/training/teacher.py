"""Labels that nobody drew: from motion, or from a network, made surer by agreement along tracks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from fishannot.detection import score_calibration
from fishannot.detection.config import Outputs, Run
from fishannot.detection.tiling import look
from fishannot.model import Array, Detection, FrameDetections, Origin, Track
from fishannot.pseudolabel import MotionDetector
from fishannot.pseudolabel.flow import dis_flow
from fishannot.tracking import Linker, TrackingSettings
from fishannot.training.examples import Example
from fishannot.training.gathering import Excerpt
from fishannot.video.base import Size
from fishannot.video.sampling import Sample, working_size

SURE, UNSURE = 0.55, 0.2
"""A track at least this confident is a fish; one below the second is background; between them it teaches nothing."""
_TRACKING = TrackingSettings("bytetrack")  # labels need no identities, and a long gap filled in is a poor label


def motion_tracks(samples: Sequence[Sample], rate: float) -> list[Track]:
    detector = MotionDetector(dis_flow())
    size = working_size(samples[0].pixels.shape[1::-1], detector.max_pixels)
    scaled = (each._replace(pixels=cv2.resize(each.pixels, size, interpolation=cv2.INTER_AREA)) for each in samples)
    return linked(detector.detect(scaled), detector.tracking(_TRACKING, size), rate, samples[0].source_size)


def network_tracks(excerpt: Excerpt, run: Run, pixels: int, cut: float) -> list[Track]:
    def found() -> Iterator[FrameDetections]:
        for frame, planes, source_size, after_cut, alone in excerpt.moments:
            fish = look(_both_ways(run), planes, source_size, pixels, score_calibration.least_score(cut, _TRACKING))
            yield FrameDetections(frame, score_calibration.detections(frame, fish, cut), after_cut, alone=alone)

    size = excerpt.moments[0].source_size
    return linked(
        found(), score_calibration.tracking(_TRACKING, excerpt.grid.rate, excerpt.stills), excerpt.grid.rate, size
    )


def _both_ways(run: Run) -> Run:
    """Scores and boxes averaged with those of the mirror image, which makes a teacher better than its pupil."""

    def averaged(encoded: Array) -> Outputs:
        plain, mirrored = run(encoded), run(cv2.flip(encoded, 1))
        height, width = plain.input_shape
        row_lengths = [width // stride for stride in plain.strides for _ in range(height // stride)]
        rows = np.split(np.arange(len(plain.logits)), np.cumsum(row_lengths[:-1]))
        mirrored_cells = np.concatenate([row[::-1] for row in rows])
        mirrored_distances = mirrored.ltrb_distances[mirrored_cells][:, [2, 1, 0, 3]]
        return plain._replace(
            logits=(plain.logits + mirrored.logits[mirrored_cells]) / 2,
            ltrb_distances=(plain.ltrb_distances + mirrored_distances) / 2,
        )

    return averaged


def linked(frames: Iterable[FrameDetections], settings: TrackingSettings, rate: float, size: Size) -> list[Track]:
    linker = Linker(settings, rate, size)
    return [track for found in frames for track in linker.update(found)] + linker.finish()


def examples_of(excerpt: Excerpt) -> list[Example]:
    fish: dict[int, list[Detection]] = defaultdict(list)
    unsure: dict[int, list[Detection]] = defaultdict(list)
    for track in (track for track in excerpt.tracks if track.confidence >= UNSURE):
        for state in track.detections:
            drawn = replace(state, shape=None) if state.origin is Origin.INTERPOLATED else state
            (fish if track.confidence >= SURE else unsure)[state.frame].append(drawn)
    return [
        excerpt.placed(Example.of(planes, size, fish[frame], unsure[frame]), frame)
        for frame, planes, size, _, _ in excerpt.moments
    ]
