"""The steps that `--refine` can put between the first labels and the training."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2

from fishannot.segmentation.sam import AT_ONCE, Sam
from fishannot.training.deeplab import settle
from fishannot.training.dino import weigh_tracks
from fishannot.training.gathering import Excerpt
from fishannot.training.reports import TrainingProgress
from fishannot.training.teacher import SURE

_MIN_SAM_IOU = 0.5


def _outline_with_sam(excerpts: Sequence[Excerpt], deadline: float) -> Iterator[TrainingProgress]:
    """The largest fish first, as far as the time goes. An outline that strays from its box is not taken."""
    sam, places = Sam(), []
    for excerpt in excerpts:
        moments = {moment.frame: moment for moment in excerpt.moments}
        for states in (track.detections for track in excerpt.tracks if track.confidence >= SURE):
            places += [(states, k, moments[state.frame]) for k, state in enumerate(states) if state.frame in moments]
    places.sort(key=lambda place: -place[0][place[1]].box.height / place[2].source_size[1])
    while places and time.monotonic() < deadline:
        batch, places = places[:AT_ONCE], places[AT_ONCE:]
        fish = [(cv2.resize(moment.planes.bgr(), moment.source_size), states[k].box) for states, k, moment in batch]
        for (states, k, _), mask in zip(batch, sam.outlines(fish), strict=True):
            if mask and mask.extent.iou(states[k].box) >= _MIN_SAM_IOU:
                states[k] = replace(states[k], box=mask.extent, rotated=mask.rotated_box(), shape=mask)
        yield TrainingProgress("Outlining with Segment Anything")


def refine(
    excerpts: Sequence[Excerpt], names: Sequence[str], deadline: float, step_count: int | None = None
) -> Iterator[TrainingProgress]:
    """Run the named refiners in a fixed order, sharing the time. `step_count` limits deeplab's training."""
    refiners: dict[str, Callable[[Sequence[Excerpt], float], Iterator[TrainingProgress]]] = {
        "dino": weigh_tracks,
        "deeplab": partial(settle, step_count=step_count),
        "sam": _outline_with_sam,
    }
    steps = [step for name, step in refiners.items() if name in names]
    for done, step in enumerate(steps):
        yield from step(excerpts, time.monotonic() + (deadline - time.monotonic()) / (len(steps) - done))
