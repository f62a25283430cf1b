"""Fine-tuning the later half of a network on named crops."""

import math
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fishannot.ml.devices import shrinking
from fishannot.model import Array
from fishannot.species.crops import Crops
from fishannot.species.network import Describer
from fishannot.species.probe import unit

_BATCH, _MAX_PASSES, _WARMING_SHARE, _SHARPNESS = 32, 8, 0.15, 20
_TRANSFORMER_RATE, _CONVOLUTION_RATE, _HEAD_RATE = 4e-5, 2e-4, 1e-3
_EVENING, _HEAD_CROPS = 0.6, 12


def tune(network: Describer, crops: Crops, kinds: Array, deadline: float) -> Iterator[float]:
    """It yields the share that is done. The rate follows `network.settings.steps`, or without those the clock.

    Rare species and short tracks are drawn more often than their numbers, though not equally often.
    """
    settings = network.settings
    random = np.random.default_rng(settings.seed)
    generator = torch.Generator().manual_seed(settings.seed)
    kinds = np.unique(kinds, return_inverse=True)[1]
    chances = np.bincount(crops.fish)[crops.fish] ** -0.5
    chances /= np.bincount(kinds, chances)[kinds] ** _EVENING
    centre, head = _first_head(network, crops, kinds, random)
    tuned = (weights := list(network.parameters()))[len(weights) // 2 :]
    rates = _TRANSFORMER_RATE if hasattr(network.body, "cls_token") else _CONVOLUTION_RATE, _HEAD_RATE
    optimiser = torch.optim.AdamW([{"params": [x.requires_grad_() for x in tuned]}, {"params": [head]}], fused=True)

    def step(count: int, random: np.random.Generator) -> None:
        rows = random.choice(len(kinds), count, p=chances / chances.sum())
        optimiser.zero_grad()
        looks = network(_altered(network.levels(crops.pixels[rows]), settings.grey, generator))
        wanted = torch.from_numpy(kinds[rows]).to(network.device)
        loss = functional.cross_entropy(_SHARPNESS * (looks - centre) @ head.T, wanted, label_smoothing=0.1)
        torch.autograd.backward(loss)
        optimiser.step()

    def get_share_done() -> float:
        if settings.steps is not None:
            return step_count / settings.steps
        return max((time.monotonic() - began) / max(deadline - began, 1e-3), crop_count / (_MAX_PASSES * len(kinds)))

    began = time.monotonic()
    batch = _BATCH
    step_count = 0
    crop_count = 0
    while (share := get_share_done()) < 1:
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(share / _WARMING_SHARE + 0.04, 1) * (1 + math.cos(math.pi * share)) / 2
        _, batch = shrinking(step, batch, random)
        step_count += 1
        crop_count += batch
        yield share
    network.requires_grad_(False)


def _first_head(network: Describer, crops: Crops, kinds: Array, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """From each species' mean. A random one would begin by spoiling the pretrained features."""
    some = (random.permutation(np.flatnonzero(kinds == kind))[:_HEAD_CROPS] for kind in range(kinds.max() + 1))
    means = np.array([network.looks_of(crops.pixels[rows]).mean(axis=0) for rows in some])
    centre, head = (
        torch.from_numpy(x).to(network.device) for x in (means.mean(axis=0), unit(means - means.mean(axis=0)))
    )
    return centre, head.requires_grad_()


def _altered(levels: Tensor, grey: bool, generator: torch.Generator) -> Tensor:
    """Mirrored, turned, moved, and in other light and water."""

    def noise(spread: float, *shape: int) -> Tensor:
        return spread * torch.randn(len(levels), *shape, generator=generator).to(levels.device)

    angle, zoom, mirror = noise(0.2), noise(0.09).exp(), noise(1).sign()
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    warp = torch.stack([cos * mirror, -sin, noise(0.06), sin * mirror, cos, noise(0.06)], 1).view(-1, 2, 3)
    places = functional.affine_grid(warp, list(levels.shape), align_corners=False)
    moved = functional.grid_sample(levels, places, padding_mode="reflection", align_corners=False)
    tint = float(not grey)
    return (
        moved * (noise(0.2, 1, 1, 1) + noise(0.05 * tint, 3, 1, 1)).exp()
        + noise(0.2, 1, 1, 1)
        + noise(0.12 * tint, 3, 1, 1)
    )
