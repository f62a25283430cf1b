"""What real water and real cameras do to an example's planes, so that the network learns to see through it."""

import math

import cv2
import numpy as np

from fishannot.detection.preprocessing.input_channels import NOISE_STEPS, Planes
from fishannot.model import Array
from fishannot.training.pasting import log_uniform


def recoloured(planes: Planes, rng: np.random.Generator, contrast: float, vividness: float, turn: float) -> Planes:
    """`turn` moves hues around the water's own, in radians."""
    mean = np.array(cv2.mean(planes.now[::8, ::8])[:3])
    mix = np.diag([contrast, 1, 1])
    mix[1:, 1:] = vividness * np.array([(math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))])
    offset = np.array([rng.uniform(105, 150), 128, 128]) - mix @ mean
    results = []
    for picture, fourth_offset in zip(planes, (0, offset[0]), strict=True):
        change = np.zeros((4, 5), np.float32)
        change[:3, :3], change[3, 3], change[:, 4] = mix, contrast, (*offset, fourth_offset)
        results.append(cv2.transform(picture, change))
    results[0][..., 3][planes.now[..., 3] == 255] = 255
    return Planes(*results)


def smooth_field(rng: np.random.Generator, planes: Planes, cells: int) -> Array:
    """Smooth float32 noise around 0, the size of the planes."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), planes.size, interpolation=cv2.INTER_CUBIC)


def raise_noise(planes: Planes, levels: Array) -> None:
    """Add to the usual distance from the background, in grey levels."""
    noise = cv2.extractChannel(planes.now, 3)
    cv2.insertChannel(cv2.add(noise, levels * np.float32(NOISE_STEPS), dtype=cv2.CV_8U), planes.now, 3)


def _show_in_noise(planes: Planes, before: Array, share: float) -> None:
    change = cv2.absdiff(cv2.extractChannel(planes.usual, 0), cv2.extractChannel(before, 0))
    raise_noise(planes, cv2.blur(change, (15, 15)) * np.float32(share))


def swaying(planes: Planes, rng: np.random.Generator) -> Planes:
    """Parts of the scene have moved, as weed and soft coral do; or all of it has, with the camera."""
    y, x = np.indices(planes.size[::-1], np.float32)
    if rng.random() < 0.6:
        reach = np.clip(smooth_field(rng, planes, 4), 0, 1) * log_uniform(rng, 1, 6)
        x, y = x + reach * smooth_field(rng, planes, 7), y + reach / 2 * smooth_field(rng, planes, 7)
    else:
        shift, zoom = rng.normal(0, log_uniform(rng, 0.6, 4), 2).astype(np.float32), np.float32(rng.normal(0, 0.012))
        x, y = x + shift[0] + zoom * (x - x.mean()), y + shift[1] + zoom * (y - y.mean())
    moved = Planes(planes.now, cv2.remap(planes.usual, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    _show_in_noise(moved, planes.usual, rng.uniform(0.15, 1))
    return moved


def dappled(planes: Planes, rng: np.random.Generator) -> None:
    """Patches of sun and shade that come and go."""
    cells, depth = int(log_uniform(rng, 4, 24)), log_uniform(rng, 0.02, 0.14)
    where = np.clip(smooth_field(rng, planes, 3) + 0.5, 0, 1) * depth
    for picture, channel in ((planes.now, 0), (planes.usual, 3)):
        light = 1 + where * smooth_field(rng, planes, cells)
        lit = cv2.multiply(cv2.extractChannel(picture, channel), light, dtype=cv2.CV_8U)
        cv2.insertChannel(lit, picture, channel)
    raise_noise(planes, where * rng.uniform(20, 80))


def rippled(planes: Planes, rng: np.random.Generator) -> None:
    """The glitter of the surface, or of caustics on sand: bold streaks that are never the same twice."""
    height, levels = log_uniform(rng, 2, 9), log_uniform(rng, 6, 55)
    width, slant, rest = height * log_uniform(rng, 1.3, 7), rng.normal(0, 0.15), rng.uniform(-1.5, 0.5)
    where = np.clip(2 * smooth_field(rng, planes, 3) + rng.uniform(0, 2), 0, 1) * np.float32(levels)
    to_cells = np.array([(1 / width, 0, 0), (slant / height, 1 / height, 0)])
    sign, flags = 1 if rng.random() < 0.75 else -1, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP

    def waves(scale: float) -> Array:
        noise = rng.standard_normal((96, 96), np.float32)
        return cv2.warpAffine(noise, to_cells * scale, planes.size, flags=flags, borderMode=cv2.BORDER_WRAP)

    def glitter() -> Array:
        crests = np.maximum(waves(1) + 0.5 * waves(2.3), np.float32(rest))
        return (crests - crests.mean()) * where * sign

    tint = np.array([1, rng.normal(0.15, 0.25), rng.normal(0, 0.12), 0], np.float32)
    cv2.add(planes.now, glitter()[..., None] * tint, planes.now, dtype=cv2.CV_8U)
    cv2.insertChannel(cv2.add(cv2.extractChannel(planes.usual, 3), glitter(), dtype=cv2.CV_8U), planes.usual, 3)
    raise_noise(planes, where * rng.uniform(0.2, 0.55))


def sharpened(planes: Planes, rng: np.random.Generator) -> Planes:
    amount, side = rng.uniform(0.5, 2), int(rng.choice([3, 5, 11]))
    now, usual = (cv2.addWeighted(each, 1 + amount, cv2.blur(each, (side, side)), -amount, 0) for each in planes)
    noise = cv2.convertScaleAbs(cv2.extractChannel(planes.now, 3), alpha=1 + amount / 2)
    return Planes(cv2.insertChannel(noise, now, 3), usual)


def snowy(planes: Planes, rng: np.random.Generator) -> None:
    """Specks, shreds and out-of-focus discs that drift by. Unlike fish, they only add light."""
    now, before = np.zeros((2, *planes.size[::-1]), np.uint8)
    drift = rng.normal(0, log_uniform(rng, 1, 10), 2)
    for _ in range(int(log_uniform(rng, 2, 16))):
        at, radius = rng.uniform(0, planes.size), log_uniform(rng, 1, 6 if rng.random() < 0.75 else 24)
        stretch, angle = 1 if rng.random() < 0.6 or radius > 6 else log_uniform(rng, 1, 9 / radius), rng.uniform(0, 180)
        glow = 4 + log_uniform(rng, 15, 250) / radius**0.8
        for picture, centre in ((now, at), (before, at + drift * rng.normal(1, 0.4, 2) * radius**0.5)):
            shape = centre.tolist(), (2 * radius * stretch, 2 * radius), angle
            cv2.ellipse(picture, shape, (glow,), cv2.FILLED, cv2.LINE_AA)
    softness = log_uniform(rng, 0.4, 2)
    for picture, flakes, channel in ((planes.now, now, 0), (planes.usual, before, 3)):
        soft = cv2.GaussianBlur(flakes, (7, 7), softness)
        cv2.insertChannel(cv2.add(cv2.extractChannel(picture, channel), soft), picture, channel)


def grainy(planes: Planes, rng: np.random.Generator) -> None:
    """Sensor and compression noise, in brightness and in colour."""
    cells, levels = int(planes.size[0] / log_uniform(rng, 1.5, 5)), log_uniform(rng, 1, 6)
    grain = rng.standard_normal((cells, cells, 4), np.float32) * np.array([1, 0.4, 0.4, 0], np.float32) * levels
    way = cv2.INTER_NEAREST if rng.random() < 0.3 else cv2.INTER_LINEAR
    cv2.add(planes.now, cv2.resize(grain, planes.size, interpolation=way), planes.now, dtype=cv2.CV_8U)
    cv2.add(planes.now, (0, 0, 0, 0.45 * levels * NOISE_STEPS), planes.now)
