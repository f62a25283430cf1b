"""Motion channels for a still image: fish are inpainted out of the background and shifted in the adjacent frame."""

import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from fishannot.detection.preprocessing.input_channels import NOISE_STEPS, UNKNOWN, Planes, with_fourth
from fishannot.model import Array
from fishannot.training.examples import Example
from fishannot.training.pasting import log_uniform

_NOISE_FIELD_SIDE = 1536
_HOVER_PROBABILITY = 0.2
_UNMASKED_FISH_FRACTION = 0.8
"""The axes of the ellipse that stands in for a missing mask, as a fraction of the box."""


def inpaint_fish(example: Example) -> Example:
    """Return the still with a fish-free background plane. `add_synthetic_motion` completes its motion channels."""
    image = np.ascontiguousarray(example.planes.now[..., :3])
    hole = cv2.dilate((_draw_instances(example) > 0).view(np.uint8), np.ones((5, 5), np.uint8))
    filled = _fill_hole(image.astype(np.float32), 1 - hole.astype(np.float32))
    # A smooth fill would identify the fish, so the fill gets the fine texture of another part of the image.
    texture = (image.astype(np.float32) - cv2.blur(image, (7, 7))) * (1 - hole[..., None])
    filled += 0.7 * np.roll(texture, image.shape[1] // 9, axis=1)
    alpha = cv2.blur(hole.astype(np.float32), (3, 3))
    background = cv2.blendLinear(filled.clip(0, 255).round().astype(np.uint8), image, alpha, 1 - alpha)
    return replace(example, planes=Planes(example.planes.now, with_fourth(background, background[..., 0].copy())))


def add_synthetic_motion(crop: Example, rng: np.random.Generator) -> None:
    """Turn a crop of an `inpaint_fish` result into one that resembles a frame of a video, in place."""
    current, background = crop.planes
    luminance = cv2.extractChannel(current, 0)
    empty_scene = cv2.extractChannel(background, 3)
    adjacent = empty_scene.copy()
    instance_map = _draw_instances(crop)
    typical_speed = log_uniform(rng, 0.03, 0.8)
    for instance_id, (left, top, right, bottom) in enumerate(crop.boxes.round().astype(int).tolist(), 1):
        window = slice(top, bottom), slice(left, right)
        mask = instance_map[window] == instance_id
        is_hovering = rng.random() < _HOVER_PROBABILITY
        distance = max(right - left, bottom - top) * (0.03 if is_hovering else typical_speed * log_uniform(rng, 0.4, 2))
        heading = rng.normal(0, 0.45) + math.pi * rng.integers(2) + math.pi / 2 * (bottom - top > right - left)
        step = distance * np.array([math.cos(heading), math.sin(heading)])
        _paste_masked(adjacent, luminance[window], mask, np.add((left, top), step))
        if is_hovering:
            _paste_masked(background, current[window], mask, np.add((left, top), step * rng.uniform(-4, 4)))

    noise_level = log_uniform(rng, 0.3, 2.5)
    adjacent = cv2.add(adjacent, _sample_noise(rng, adjacent.shape, noise_level)[..., 0].copy(), dtype=cv2.CV_8U)
    cv2.insertChannel(adjacent, background, 3)
    jitter = np.c_[np.eye(2), rng.normal(0, log_uniform(rng, 0.03, 0.4), 2)]
    background = cv2.warpAffine(background, jitter, crop.planes.size, borderMode=cv2.BORDER_REPLICATE)
    current = cv2.add(current, _sample_noise(rng, adjacent.shape, noise_level), dtype=cv2.CV_8U)
    # In video, the noise plane is higher on texture and where fish have passed.
    residual = cv2.absdiff(cv2.extractChannel(background, 3), empty_scene)
    texture = cv2.absdiff(empty_scene, cv2.blur(empty_scene, (5, 5)))
    activity = cv2.addWeighted(residual, rng.uniform(0, 1), texture, rng.uniform(0, 1.2), 0)
    activity = cv2.blur(cv2.blur(activity, (9, 9)), (9, 9))
    noise = cv2.convertScaleAbs(activity, beta=NOISE_STEPS * noise_level * rng.uniform(0.4, 0.9))
    crop.planes = Planes(cv2.insertChannel(np.minimum(noise, UNKNOWN - 1), current, 3), background)


def _draw_instances(example: Example) -> Array:
    """Return the instance map, with an ellipse for every box that has no mask."""
    instance_map = np.zeros_like(example.owners)
    for index in np.flatnonzero(~example.outlined).tolist():
        box = example.boxes[index]
        ellipse = ((box[:2] + box[2:]) / 2 - 0.5).tolist(), (_UNMASKED_FISH_FRACTION * (box[2:] - box[:2])).tolist(), 0
        cv2.ellipse(instance_map, ellipse, (index + 1,), cv2.FILLED)
    return cv2.copyTo(example.owners, example.owners, instance_map)


def _fill_hole(image: Array, weights: Array) -> Array:
    """Push-pull interpolation: pixels of low weight take their values from coarser levels of a pyramid."""
    if min(weights.shape) < 4:
        return image
    coarse_weights = cv2.pyrDown(weights)
    coarse_image = cv2.pyrDown(image * weights[..., None]) / np.maximum(coarse_weights, 1e-6)[..., None]
    coarse_image = _fill_hole(coarse_image, np.minimum(2 * coarse_weights, 1))
    return cv2.blendLinear(image, cv2.resize(coarse_image, weights.shape[::-1]), weights, 1 - weights)


def _paste_masked(target: Array, patch: Array, mask: Array, corner: Array) -> None:
    x, y = corner.round().astype(int).tolist()
    region = target[max(y, 0) : max(y + mask.shape[0], 0), max(x, 0) : max(x + mask.shape[1], 0)]
    visible = tuple(
        slice(max(-start, 0), max(-start, 0) + size) for start, size in zip((y, x), region.shape[:2], strict=True)
    )
    region[mask[visible]] = patch[visible][mask[visible]]


@cache
def _create_noise_field() -> Array:
    """Return unit noise, (side, side, 4) float32: YCrCb with weaker chroma, and zeros in the fourth channel."""
    white_noise = np.random.default_rng(0).standard_normal((_NOISE_FIELD_SIDE, _NOISE_FIELD_SIDE, 4), np.float32)
    field = cv2.GaussianBlur(white_noise, (0, 0), 0.8)
    return field * np.array([1, 0.4, 0.4, 0], np.float32) / field.std()


def _sample_noise(rng: np.random.Generator, shape: tuple[int, ...], noise_level: float) -> Array:
    top, left = rng.integers(_NOISE_FIELD_SIDE - np.array(shape))
    return _create_noise_field()[top : top + shape[0], left : left + shape[1]] * np.float32(noise_level)
