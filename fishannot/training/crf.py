"""A conditional random field that snaps a probability map to the edges in its picture."""

import torch
from torch import Tensor
from torch.nn import functional

_REACH, _STEP = 2, 2
_SPACE_PIXELS, _COLOUR_LEVELS = 4.0, 9.0
_STRENGTH, _ROUNDS = 3.0, 3


def crf(chance: Tensor, pictures: Tensor) -> Tensor:
    """Mean field (Krähenbühl and Koltun 2011) in a local window, for (n, 1, h, w) chances and (n, c, h, w) levels."""
    side, room = chance.shape[-2:], _REACH * _STEP
    offsets = [(y, x) for y in range(-room, room + 1, _STEP) for x in range(-room, room + 1, _STEP) if y or x]

    def neighbours(values: Tensor) -> list[Tensor]:
        padded = functional.pad(values, (room,) * 4, "replicate")
        return [padded[..., room + y : room + y + side[0], room + x : room + x + side[1]] for y, x in offsets]

    bonds = [
        torch.exp(
            -(other - pictures).square().sum(1, keepdim=True) / (2 * _COLOUR_LEVELS**2)
            - (y * y + x * x) / (2 * _SPACE_PIXELS**2)
        )
        for other, (y, x) in zip(neighbours(pictures), offsets, strict=True)
    ]
    own, total = chance.logit(0.02), torch.stack(bonds).sum(0) + 1e-3
    for _ in range(_ROUNDS):
        votes = torch.stack([bond * vote for bond, vote in zip(bonds, neighbours(2 * chance - 1), strict=True)])
        chance = torch.sigmoid(own + _STRENGTH * votes.sum(0) / total)
    return chance
