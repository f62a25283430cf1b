"""Random, augmented crops of the training examples. A crop depends only on the random generator that it is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from fishannot.detection.preprocessing.input_channels import Planes, network_scale
from fishannot.model import Array
from fishannot.model.geometry import box_areas
from fishannot.training import nuisance
from fishannot.training.data.augmentation_config import AugmentationConfig
from fishannot.training.data.copy_paste import CopyPaste, InstanceBank
from fishannot.training.data.frame_store import StoredExample
from fishannot.training.data.synthetic_motion import add_synthetic_motion
from fishannot.training.examples import Example, keeping_owners
from fishannot.training.pasting import log_uniform
from fishannot.video.base import Size

_MIN_VISIBLE_FRACTION = 0.3
_VIDEO_LENGTH_EXPONENT = 0.6
"""An example's sampling weight is its video's example count to the minus this power."""


@dataclass(frozen=True)
class TrainingSource:
    examples: Sequence[Example | StoredExample]
    config: AugmentationConfig
    weight: float = 1
    """Its share of the crops, relative to the other sources."""
    is_inpainted: bool = False
    """The examples are stills from `inpaint_fish`, and get synthetic motion channels."""

    @cached_property
    def cumulative_probabilities(self) -> Array:
        labels = [example.labels if isinstance(example, StoredExample) else example for example in self.examples]
        video_lengths = Counter(example.video for example in labels)
        weights = np.array([video_lengths[example.video] ** -_VIDEO_LENGTH_EXPONENT for example in labels])
        weights *= [1 if len(example.boxes) + len(example.decoys) else 0.5 for example in labels]
        return np.cumsum(weights) / weights.sum()

    def sample_example(self, rng: np.random.Generator) -> Example:
        example = self.examples[int(np.searchsorted(self.cumulative_probabilities[:-1], rng.random()))]
        return example.load() if isinstance(example, StoredExample) else example


@dataclass(frozen=True)
class CropSampler:
    sources: Sequence[TrainingSource]
    pixel_count: int
    """The detector's input size, which sets the scale of the crops."""
    crop_size: Size = (192, 192)
    large_crop_sizes: Sequence[Size] = ((384, 288),)
    bank: InstanceBank = field(default_factory=InstanceBank)

    def sample_batch(self, rng: np.random.Generator, crop_count: int) -> list[Example]:
        """Return `crop_count` crops of `crop_size`, or fewer crops of a larger size with the same total area."""
        size = self.crop_size
        if rng.random() < self.sources[0].config.large_crop_probability:
            size = self.large_crop_sizes[int(rng.integers(len(self.large_crop_sizes)))]
        crop_count = max(1, round(crop_count * np.prod(self.crop_size) / np.prod(size)))
        weights = np.array([source.weight for source in self.sources])
        source_indices = rng.choice(len(weights), crop_count, p=weights / weights.sum())
        return [self._sample_crop(self.sources[index], size, rng) for index in source_indices]

    def _sample_crop(self, source: TrainingSource, size: Size, rng: np.random.Generator) -> Example:
        config = source.config
        example = source.sample_example(rng)
        zoom = network_scale(example.planes.size, self.pixel_count) * log_uniform(rng, *config.zoom_range)
        crop = _cut_crop(example, size, zoom, rng)
        has_motion = rng.random() >= config.no_motion_probability
        if not has_motion:
            crop.planes = Planes.of_still(cv2.cvtColor(crop.planes.now, cv2.COLOR_BGRA2BGR))
        elif source.is_inpainted:
            add_synthetic_motion(crop, rng)
        if rng.random() < config.recolor_probability:
            contrast = log_uniform(rng, 0.55, 1.8)
            saturation = contrast * log_uniform(rng, 0.5, 2.5)
            crop.planes = nuisance.recoloured(crop.planes, rng, contrast, saturation, rng.normal(0, 1))
            if rng.random() < config.distortion_probability:
                crop.planes = nuisance.sharpened(crop.planes, rng)
        if rng.random() < config.distortion_probability / 3:
            nuisance.rippled(crop.planes, rng)
        CopyPaste(crop, config, self.bank, rng).paste_all()
        if rng.random() < config.distortion_probability:
            nuisance.dappled(crop.planes, rng)
        if rng.random() < 1.5 * config.distortion_probability:
            nuisance.snowy(crop.planes, rng)
        if rng.random() < config.distortion_probability / 2:
            sigma = rng.uniform(0.6, 1.6)
            crop.planes = Planes(*(cv2.GaussianBlur(plane, (5, 5), sigma) for plane in crop.planes))
        if rng.random() < config.distortion_probability:
            nuisance.grainy(crop.planes, rng)
        if rng.random() < config.grayscale_probability:
            for plane in crop.planes:
                plane[..., 1] = 128
                plane[..., 2] = 128
        if not has_motion:  # pasting and distortions have written to the motion channels
            crop.planes = Planes.of_still(cv2.cvtColor(crop.planes.now, cv2.COLOR_BGRA2BGR))
        return crop


def _cut_crop(example: Example, size: Size, zoom: float, rng: np.random.Generator) -> Example:
    """Return a randomly placed and flipped crop, usually near a box. It is padded where the image does not fill it."""
    image_size = np.array(example.planes.size)
    orientation = np.diag([rng.choice([-1, 1]), -1 if rng.random() < 0.08 else 1])
    if rng.random() < 0.08:
        orientation = orientation[::-1]
    scale = zoom * np.array([1, log_uniform(rng, 0.85, 1.18)])
    half_extent = np.abs(orientation.T @ size) / 2 / scale
    targets = example.decoys if len(example.decoys) and rng.random() < 0.4 else example.boxes
    center = rng.uniform(0, image_size)
    if len(targets) and rng.random() < 0.6:
        center = rng.normal(targets[rng.integers(len(targets))].reshape(2, 2).mean(axis=0), half_extent / 2)
    center = np.clip(center, *np.sort([half_extent, image_size - half_extent], axis=0))
    linear = orientation * scale
    offset = np.divide(size, 2) - linear @ center
    transform = np.c_[linear, offset + linear @ (0.5, 0.5) - 0.5]
    # Reflection would copy fish without their boxes, so an image with fish gets a letterbox.
    border = cv2.BORDER_CONSTANT if len(example.boxes) + len(example.unsure) else cv2.BORDER_REFLECT
    padding = int(rng.choice([0, cv2.mean(example.planes.now[::16, ::16])[0]]))
    planes = Planes(
        cv2.warpAffine(example.planes.now, transform, size, borderMode=border, borderValue=(padding, 128, 128, 0)),
        cv2.warpAffine(
            example.planes.usual, transform, size, borderMode=border, borderValue=(padding, 128, 128, padding)
        ),
    )

    def transform_boxes(boxes: Array) -> Array:
        return np.sort(boxes.reshape(-1, 2, 2) @ linear.T + offset, axis=1).reshape(-1, 4).astype(np.float32)

    limits = np.array(size * 2, np.float32)
    whole_boxes = transform_boxes(example.boxes)
    boxes = whole_boxes.clip(0, limits)
    keep_mask = box_areas(boxes) / box_areas(whole_boxes) >= _MIN_VISIBLE_FRACTION
    ignore_boxes = np.r_[transform_boxes(example.unsure), boxes[~keep_mask]].clip(0, limits)
    return replace(
        example,
        planes=planes,
        owners=keeping_owners(cv2.warpAffine(example.owners, transform, size, flags=cv2.INTER_NEAREST), keep_mask),
        boxes=boxes[keep_mask],
        outlined=example.outlined[keep_mask],
        unsure=ignore_boxes[(ignore_boxes[:, 2:] > ignore_boxes[:, :2]).all(axis=1)],
    )
