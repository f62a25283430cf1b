"""Choosing what to paste into a crop: single fish, schools, other animals, scenery and occluders."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fishannot.detection.preprocessing.input_channels import UNKNOWN
from fishannot.training import nuisance
from fishannot.training.data import sprites
from fishannot.training.data.augmentation_config import AugmentationConfig
from fishannot.training.examples import Example
from fishannot.training.pasting import Paster, Sprite, log_uniform

_MIN_LENGTH = 7
_MAX_UPSCALE = 2.5
_MAX_GROUP_ATTEMPTS = 20
_LARGE_CROP_WIDTH = 320
_BEND_PROBABILITY = 0.18
_MAX_FOREGROUND_ALPHA = 70
"""Clutter with a higher mean alpha would hide too much to be drawn in front of the fish."""


@dataclass(frozen=True)
class InstanceBank:
    """Cutouts from real images."""

    fish: Sequence[Sequence[Sprite]] = ()
    """Grouped by video or site. A pasted school draws from one group."""
    hard_negatives: Sequence[Sprite] = ()


class CopyPaste:
    """Pastes into one crop, in place."""

    def __init__(self, crop: Example, config: AugmentationConfig, bank: InstanceBank, rng: np.random.Generator) -> None:
        self._crop = crop
        self._config = config
        self._bank = bank
        self._rng = rng
        self._size = np.array(crop.planes.size)
        self._has_motion = bool(crop.planes.now[::8, ::8, 3].min() < UNKNOWN)
        scene_contrast = cv2.meanStdDev(crop.planes.now[::8, ::8])[1][0, 0]
        self._base_contrast = float(np.clip(scene_contrast / 40, 0.45, 1.2))

    def paste_all(self) -> None:
        crop = self._crop
        config = self._config
        rng = self._rng
        if not len(crop.boxes) and rng.random() < config.clutter_probability:
            sway = log_uniform(rng, 2, 16) if rng.random() < 0.35 else 0
            Paster(crop, rng).clutter(self._choose_clutter(), sway)
        if self._has_motion and rng.random() < 1.3 * config.distortion_probability:
            crop.planes = nuisance.swaying(crop.planes, rng)
        paster = Paster(crop, rng, config.box_margin)
        if rng.random() < config.distortion_probability:
            paster.shadow(self._choose_sprite(self._choose_group()), self._choose_center(), log_uniform(rng, 18, 120))
        if rng.random() < config.hard_negative_probability:
            self._paste_hard_negatives(paster)
        choice = rng.random()
        if choice < config.school_probability:
            self._paste_school(paster)
        elif choice < config.school_probability + config.scattered_fish_probability:
            for _ in range(rng.integers(1, 5)):
                self._paste_single_fish(paster)
        if rng.random() < config.distortion_probability / 2:
            sprite = self._choose_sprite(self._choose_group())
            paster.ghost(sprite, self._choose_center(), log_uniform(rng, 15, 120), self._choose_contrast())
        self._paste_occluders(paster)
        paster.finish()

    def _paste_single_fish(self, paster: Paster) -> None:
        rng = self._rng
        width = self._size[0]
        is_large = width >= _LARGE_CROP_WIDTH and rng.random() < 0.5
        length = log_uniform(rng, 0.2 * width, width) if is_large else log_uniform(rng, _MIN_LENGTH, 160)
        sprite = self._choose_sprite(self._choose_group(length))
        angle = rng.uniform(-90, 90) if rng.random() < 0.3 else rng.normal(0, 17)
        if length > 25 and rng.random() < _BEND_PROBABILITY:
            sprite = sprites.bend_sprite(sprite, rng)
            angle = rng.normal(0, 50)
        speed = 0 if rng.random() < 0.12 else log_uniform(rng, 0.03, 1.5)
        contrast = self._choose_contrast()
        if self._has_motion and speed and rng.random() < self._config.faint_fraction:
            contrast = log_uniform(rng, 0.08, 0.4)
        center = rng.uniform(0.15, 0.85, 2) * self._size if is_large else self._choose_center()
        paster.fish(sprite, center, length, angle, contrast, speed)

    def _paste_school(self, paster: Paster) -> None:
        """Overlapping fish of one group. The distant ones are smaller and fainter."""
        rng = self._rng
        contrast = self._choose_contrast()
        side = self._size.min()
        length = log_uniform(rng, 0.08, 0.6) * side
        group = self._choose_group(length)
        angle = rng.normal(0, 12)
        speed = log_uniform(rng, 0.04, 0.7)
        center = rng.uniform(0.25, 0.75, 2) * self._size
        spread = min(length * rng.uniform(0.7, 1.6), side / 3)
        if rng.random() < 0.6:  # a school that stays in view corrupts the background model
            disturbance = np.clip(nuisance.smooth_field(rng, self._crop.planes, 5) + 1, 0, 2)
            nuisance.raise_noise(self._crop.planes, disturbance * contrast * log_uniform(rng, 1.5, 14))
            for _ in range(rng.integers(0, 5)):
                ghost_contrast = contrast * rng.uniform(0.3, 1)
                paster.ghost(self._choose_sprite(group), rng.normal(center, spread), length, ghost_contrast)
        fish_count = rng.integers(3, 15 if length < side / 2 else 7)
        for proximity in np.sort(rng.uniform(rng.uniform(0.3, 0.9), 1.1, fish_count)):
            paster.fish(
                self._choose_sprite(group),
                rng.normal(center, spread),
                length=length * proximity,
                angle=rng.normal(angle, 15),
                contrast=contrast * proximity,
                pace=0 if rng.random() < 0.05 else speed * log_uniform(rng, 0.5, 2),
            )

    def _paste_hard_negatives(self, paster: Paster) -> None:
        rng = self._rng
        for _ in range(rng.integers(1, 3)):
            if self._bank.hard_negatives and rng.random() < 0.5:
                sprite = self._choose_sprite(self._bank.hard_negatives)
            else:
                sprite = sprites.render_invertebrate(self._choose_seed())
            paster.fish(
                sprite,
                self._choose_center(),
                length=log_uniform(rng, 22, 0.6 * self._size.min()),
                angle=rng.normal(0, 25),
                contrast=self._choose_contrast(),
                pace=0 if rng.random() < 0.4 else log_uniform(rng, 0.02, 0.3),
                is_fish=False,
            )

    def _paste_occluders(self, paster: Paster) -> None:
        rng = self._rng
        if rng.random() < self._config.clutter_probability / 4:
            foreground = self._choose_clutter()
            if foreground[::4, ::4, 3].mean() < _MAX_FOREGROUND_ALPHA:
                paster.clutter(foreground)
        if rng.random() < self._config.occluder_probability:
            paster.clutter(sprites.render_cage(self._choose_seed() // 6), contrast_range=(0.3, 1.3))
        if rng.random() < self._config.occluder_probability / 2:
            paster.clutter(sprites.render_text_overlay(self._choose_seed() // 10), contrast_range=(0.8, 1.5))

    def _choose_seed(self) -> int:
        return int(self._rng.integers(self._config.simulated_variant_count))

    def _choose_center(self) -> np.ndarray:
        return self._rng.uniform(0, self._size)

    def _choose_contrast(self) -> float:
        return self._base_contrast * log_uniform(self._rng, 0.5, 1.6)

    def _choose_group(self, length: float = 0) -> Sequence[Sprite]:
        """Return sprites of one group that are detailed enough to be pasted at `length` pixels."""
        if self._bank.fish and self._rng.random() >= self._config.simulated_fraction:
            for group_index in self._rng.integers(len(self._bank.fish), size=_MAX_GROUP_ATTEMPTS):
                group = [
                    sprite for sprite in self._bank.fish[group_index] if _MAX_UPSCALE * max(sprite.shape) >= length
                ]
                if group:
                    return group
        return sprites.render_fish_poses(self._choose_seed())

    def _choose_sprite(self, group: Sequence[Sprite]) -> Sprite:
        sprite = group[int(self._rng.integers(len(group)))]
        return cv2.flip(sprite, 1) if self._rng.random() < 0.5 else sprite

    def _choose_clutter(self) -> Sprite:
        """Return clutter that covers the crop."""
        sprite = self._choose_sprite([sprites.render_clutter(self._choose_seed() // 3)])
        side = int(self._size.max())
        return sprite if side <= len(sprite) else cv2.resize(sprite, (side, side))
