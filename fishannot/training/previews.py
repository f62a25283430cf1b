"""Pictures of what a network finds, for a person to judge."""

from collections.abc import Sequence

import cv2
import numpy as np

from fishannot.detection.config import Run
from fishannot.detection.tiling import look
from fishannot.model import Array
from fishannot.training.examples import Example
from fishannot.training.truth import spread

_COUNT, _WIDTH = 3, 480
_INK_BGR = (61, 216, 255)


def worth_showing(examples: Sequence[Example]) -> list[Example]:
    return spread([example for example in examples if len(example.boxes)] or examples, _COUNT)


def preview(example: Example, run: Run | None, pixels: int, cut: float) -> Array:
    size = example.planes.size
    scale = _WIDTH / max(size)
    picture = cv2.resize(example.planes.bgr(), None, fx=scale, fy=scale)
    for fish in look(run, example.planes, size, pixels, cut) if run else ():
        rings = [np.round(16 * scale * ring).astype(np.int32) for shape in fish.mask.polygons() for ring in shape]
        cv2.polylines(picture, rings, True, _INK_BGR, 2, cv2.LINE_AA, 4)
    return picture
