"""Finding frames on which a person labeled only some of the fish."""

from collections.abc import Sequence

import numpy as np

from fishannot.detection.config import Run
from fishannot.model.geometry import box_areas, box_overlap
from fishannot.training.examples import Example
from fishannot.training.scoring import guess

_SCORE_MARGIN = 0.1
_MAX_COVERED_FRACTION = 0.3
_MIN_UNLABELED_COUNT = 2


def find_partly_labeled(
    examples: Sequence[Example], run: Run, pixel_count: int, score_threshold: float
) -> list[Example]:
    """Return the examples on which `run` is confident of at least as many unlabeled fish as there are labeled ones."""
    flagged = []
    for example in examples:
        boxes, scores = guess(run, example, pixel_count)
        boxes = boxes[scores > score_threshold + _SCORE_MARGIN]
        known_boxes = np.r_[example.boxes, example.unsure, example.decoys]
        covered_fractions = box_overlap(boxes, known_boxes).sum(axis=1) / box_areas(boxes)
        if (covered_fractions < _MAX_COVERED_FRACTION).sum() >= max(_MIN_UNLABELED_COUNT, len(example.boxes)):
            flagged.append(example)
    return flagged
