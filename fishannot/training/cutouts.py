"""Real fish, cut out to be pasted elsewhere."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from fishannot.detection.config import Outputs, Run
from fishannot.detection.postprocessing import cell_boxes, outline
from fishannot.detection.preprocessing.input_channels import network_size
from fishannot.model import Array, box_iou
from fishannot.model.geometry import box_areas, box_overlap
from fishannot.training.examples import Example
from fishannot.training.pasting import Sprite

_MIN_SIDE, _MAX_SIDE = 18, 288
_MIN_FIT, _MAX_TOUCH = 0.65, 0.12
_USUAL_CONTRAST = 45


def cut_out(examples: Sequence[Example], run: Run | None, pixels: int) -> list[list[Sprite]]:
    """The fish that stand clear of others and of the edge, by video. The network outlines those that have no mask."""
    by_video: dict[int, list[Sprite]] = defaultdict(list)
    for example in examples:
        clear, outputs = _clear(example), None
        size = network_size(example.planes.size, pixels)
        for index in clear:
            cover: Array | None = None
            if example.outlined[index]:
                cover = (example.owners == index + 1) * np.uint8(255)
            elif run:
                outputs = outputs or run(example.planes.resized(size).encoded())
                cover = _outlined(outputs, example, example.boxes[index], np.divide(size, example.planes.size))
            if cover is not None and cover.any():
                by_video[example.video].append(_sprite(example, cover))
    return list(by_video.values())


def _clear(example: Example) -> Array:
    boxes, others = example.boxes, np.r_[example.boxes, example.unsure]
    sides = boxes[:, 2:] - boxes[:, :2]
    touch = box_overlap(boxes, others).sum(axis=1) / box_areas(boxes) - 1
    inside = (boxes[:, :2] > 2).all(axis=1) & (boxes[:, 2:] < np.subtract(example.planes.size, 2)).all(axis=1)
    return np.flatnonzero(inside & (touch < _MAX_TOUCH) & (sides.max(axis=1, initial=0) >= _MIN_SIDE))


def _outlined(outputs: Outputs, example: Example, box: Array, scale: Array) -> Array | None:
    box = box * np.tile(scale, 2)
    fit = box_iou(box[None], cell_boxes(outputs))[0]
    cell = int(np.argmax(np.where(fit > _MIN_FIT, outputs.logits, -np.inf)))
    region, step = outline(outputs, cell, box)
    if fit[cell] <= _MIN_FIT or box_iou(box[None], np.array([region.box]) * step)[0, 0] < _MIN_FIT:
        return None
    place = np.c_[np.diag(step / scale), (np.array([region.x, region.y]) + 0.5) * step / scale - 0.5]
    return cv2.warpAffine(region.cells * np.uint8(255), place, example.planes.size)


def _sprite(example: Example, cover: Array) -> Sprite:
    """Faint fish are made about as bold as simulated ones, since pasting dims them again."""
    x, y, width, height = cv2.boundingRect(cover)
    window = slice(max(y - 3, 0), y + height + 3), slice(max(x - 3, 0), x + width + 3)
    cover = cv2.GaussianBlur(cover[window], (3, 3), 0.6)
    pixels = example.planes.now[window][..., :3].astype(np.float32)
    pixels -= np.average(pixels.reshape(-1, 3), axis=0, weights=256 - cover.ravel().astype(int))
    contrast = np.sqrt(np.average((pixels**2).sum(axis=2), weights=cover + 1e-3))
    pixels = np.clip(128 + pixels * np.clip(_USUAL_CONTRAST / (contrast + 1), 1, 3), 0, 255)
    sprite, shrink = np.dstack([pixels.astype(np.uint8), cover]), min(1, _MAX_SIDE / max(cover.shape))
    return cv2.resize(sprite, np.ceil(np.multiply(cover.shape[::-1], shrink)).astype(int).tolist())
