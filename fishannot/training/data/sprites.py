"""Simulated sprites to paste into crops. Each is a pure function of its seed, so that training runs repeat."""

import math
from functools import cache

import cv2
import numpy as np

from fishannot.simulation.portraits import clutter, portraits
from fishannot.training.pasting import Sprite, log_uniform

_POSE_COUNT = 5
_CLUTTER_SIDE = 288
_OVERLAY_SIDE = 704
_ANIMAL_SIDE = 128
_TRANSPARENT = (128, 128, 128, 0)


@cache
def render_fish_poses(seed: int) -> list[Sprite]:
    return portraits(np.random.default_rng([0, seed]), _POSE_COUNT)


@cache
def render_clutter(seed: int) -> Sprite:
    rng = np.random.default_rng([1, seed])
    return cv2.GaussianBlur(clutter(rng, _CLUTTER_SIDE), (5, 5), rng.uniform(0.4, 1.4))


@cache
def render_cage(seed: int) -> Sprite:
    """Return shaded, slightly curved bars, such as those of a camera cage or a bait arm."""
    rng = np.random.default_rng([2, seed])
    sprite = np.full((_OVERLAY_SIDE, _OVERLAY_SIDE, 4), _TRANSPARENT, np.uint8)
    spacing = rng.uniform(70, 190)
    typical_width = log_uniform(rng, 5, 18)
    luminance = rng.uniform(40, 200)
    slant = rng.normal(0, 0.08 if rng.random() < 0.75 else 0.6) * _OVERLAY_SIDE
    along = np.linspace(0, 1, 12)
    bars = [(position, False) for position in np.arange(rng.uniform(0, spacing), _OVERLAY_SIDE, spacing)]
    bars += [(position, True) for position in rng.uniform(0, _OVERLAY_SIDE, rng.integers(0, 3))]
    for position, is_horizontal in bars:
        width = typical_width * (rng.uniform(1.8, 3) if rng.random() < 0.2 else 1)
        across = position + slant * (along - 0.5) + rng.normal(0, 50) * along * (1 - along)
        points = np.c_[across, along * _OVERLAY_SIDE][:, :: -1 if is_horizontal else 1]
        highlight = rng.normal(0, 35)
        for fraction in (1, 0.7, 0.4):
            shade = float(np.clip(luminance + highlight * (1.5 - 2 * fraction), 0, 255))
            line = (points + (1 - fraction) * width / 5).astype(np.int32)
            cv2.polylines(sprite, [line], False, (shade, 128, 128, 255), max(1, round(fraction * width)), cv2.LINE_AA)
    return cv2.GaussianBlur(sprite, (0, 0), log_uniform(rng, 0.6, 2.5))


@cache
def render_text_overlay(seed: int) -> Sprite:
    """Return scattered strings, such as the time stamp and telemetry that a camera burns into its frames."""
    rng = np.random.default_rng([3, seed])
    sprite = np.full((_OVERLAY_SIDE, _OVERLAY_SIDE, 4), _TRANSPARENT, np.uint8)
    font_scale = rng.uniform(0.35, 0.8)
    for origin in rng.integers(0, _OVERLAY_SIDE, (16, 2)).tolist():
        text = "".join(rng.choice(list("0123456789:.-/  ACDEHMPST"), rng.integers(3, 14)))
        for shade, thickness in ((20, 3), (250, 1))[rng.integers(2) :]:
            cv2.putText(sprite, text, origin, cv2.FONT_HERSHEY_SIMPLEX, font_scale, (shade, 128, 128, 255), thickness)
    return sprite


@cache
def render_invertebrate(seed: int) -> Sprite:
    """Return a starfish, a crab or a sea fan, seen at an oblique angle."""
    rng = np.random.default_rng([4, seed])
    alpha = np.zeros((_ANIMAL_SIDE, _ANIMAL_SIDE), np.uint8)
    center = np.full(2, _ANIMAL_SIDE / 2)

    def draw_limb(start: np.ndarray, angle: float, length: float, width: float, curvature: float) -> np.ndarray:
        for fraction in np.linspace(0, 1, 6):
            angle += curvature
            end = start + length / 6 * np.array([math.cos(angle), math.sin(angle)])
            thickness = max(1, round(width * (1 - 0.8 * fraction)))
            cv2.line(alpha, start.astype(int).tolist(), end.astype(int).tolist(), (255,), thickness, cv2.LINE_AA)
            start = end
        return start

    if seed % 3 == 0:
        arm_width = rng.uniform(6, 26)
        for angle in np.arange(5) * math.tau / 5 + rng.normal(0, 0.12, 5) + rng.uniform(0, 2):
            draw_limb(center, angle, rng.uniform(45, 60), arm_width, rng.normal(0, 0.08))
    elif seed % 3 == 1:
        cv2.ellipse(alpha, (center.tolist(), rng.uniform((40, 28), (62, 44)).tolist(), 0), (255,), cv2.FILLED)
        for angle in np.linspace(-1.1, 0.4, 5):
            draw_limb(center, angle + rng.normal(0, 0.1), rng.uniform(55, 68), rng.uniform(6, 12), 0.18)
            draw_limb(center, math.pi - angle + rng.normal(0, 0.1), rng.uniform(55, 68), rng.uniform(6, 12), -0.18)
    else:
        for angle in rng.normal(-math.pi / 2, rng.uniform(0.2, 0.6), rng.integers(8, 30)):
            fork = draw_limb(center * (1, 1.95), angle, rng.uniform(25, 75), 3, rng.normal(0, 0.06))
            for branch_angle in rng.normal(angle, 0.5, 3):
                draw_limb(fork, branch_angle, rng.uniform(15, 45), 2, rng.normal(0, 0.1))
    texture = cv2.resize(rng.normal(0, rng.uniform(4, 25), (20, 20)), alpha.shape)
    color = rng.normal(128, (55, 18, 14)) + texture[..., None] * (1, 0.2, 0.2)
    sprite = np.dstack([color.clip(0, 255).astype(np.uint8), alpha])
    return cv2.resize(sprite, None, fx=1, fy=1 if seed % 3 == 2 else rng.uniform(0.45, 1))


def bend_sprite(sprite: Sprite, rng: np.random.Generator) -> Sprite:
    """Return the sprite made slender and undulating, like an eel or a shark seen from above."""
    if sprite.shape[0] > sprite.shape[1]:
        sprite = cv2.transpose(sprite)
    length = sprite.shape[1]
    depth = max(2, min(sprite.shape[0], round(length * log_uniform(rng, 0.07, 0.3))))
    sprite = cv2.resize(sprite, (length, depth), interpolation=cv2.INTER_AREA)
    amplitude = length * rng.uniform(0, 0.11)
    y, x = np.indices((depth + 2 * math.ceil(amplitude), length), np.float32)
    wave = np.sin(x / length * rng.uniform(3, 9) + rng.uniform(0, math.tau))
    return cv2.remap(sprite, x, y - amplitude * (1 + wave), cv2.INTER_LINEAR, borderValue=_TRANSPARENT)
