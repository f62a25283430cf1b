"""A timm network that turns a crop into a vector of its looks."""

from typing import Any

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from fishannot import defaults
from fishannot.errors import ModelError
from fishannot.ml.devices import best_device, half_precision, shrinking
from fishannot.ml.hub import RGB_MEAN, RGB_SPREAD, WEIGHTS, hub_folder
from fishannot.model import Array
from fishannot.species.crops import SIDE, Crops
from fishannot.species.probe import unit
from fishannot.species.settings import SpeciesSettings

_AT_ONCE = 48
_MIDDLE_SHARE = 0.29


class Describer(nn.Module):
    def __init__(self, settings: SpeciesSettings, weights: dict[str, Array] | None = None) -> None:
        """Without `weights`, the pretrained ones are fetched."""
        super().__init__()
        name, self.settings, self.device = defaults.SPECIES_NETWORKS[settings.network], settings, best_device()
        self.body: Any = timm.create_model(name, num_classes=0, **({"img_size": SIDE} if "vit" in name else {}))
        try:
            given = {k: torch.from_numpy(x) for k, x in weights.items()} if weights else self._pretrained(name)
            self.body.load_state_dict({key: given[key] for key in self.body.state_dict()})
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise ModelError(f"the weights are not those of timm/{name}") from error
        shrinking(lambda _, device: self.eval().requires_grad_(False).to(device), 1, self.device)
        self._at_once = _AT_ONCE

    def _pretrained(self, name: str) -> dict[str, Tensor]:
        """A transformer's table of places is resampled for our small crops."""
        given = load_file(hub_folder(f"timm/{name}") / WEIGHTS)
        return timm.models.vision_transformer.checkpoint_filter_fn(given, self.body) if "vit" in name else given

    def weights(self) -> dict[str, Array]:
        return {name: values.float().cpu().numpy() for name, values in self.body.state_dict().items()}

    def levels(self, pixels: Array) -> Tensor:
        mean = torch.tensor(RGB_MEAN, device=self.device)
        return ((torch.from_numpy(pixels).to(self.device) - mean) / RGB_SPREAD).permute(0, 3, 1, 2)

    def forward(self, levels: Tensor) -> Tensor:
        """The middle of the crop counts most, since its rim is the place and not the fish."""
        with half_precision(self.device):
            found = self.body.forward_features(levels)
        cells = (found[:, self.body.num_prefix_tokens :] if found.ndim == 3 else found.flatten(2).mT).float()
        side = round(cells.shape[1] ** 0.5)
        bell = (-(((torch.arange(side, device=self.device) - (side - 1) / 2) / (_MIDDLE_SHARE * side)) ** 2)).exp()
        return nn.functional.normalize(torch.outer(bell, bell).flatten() @ cells)

    def looks_of(self, pixels: Array) -> Array:
        """In batches that fit the device's memory."""
        looks, self._at_once = shrinking(self._in_batches, self._at_once, pixels)
        return looks

    def _in_batches(self, count: int, pixels: Array) -> Array:
        with torch.inference_mode():
            return (
                torch.cat([self(self.levels(pixels[k : k + count])) for k in range(0, len(pixels), count)])
                .cpu()
                .numpy()
            )

    def describe(self, crops: Crops) -> Array:
        looks, small = self.looks_of(crops.pixels), crops.small[:, None].astype(np.float32)
        return (
            unit(np.hstack((looks, looks * small / 2, looks * (1 - small) / 2))) if self.settings.small_apart else looks
        )


def by_fish(fish: Array, looks: Array) -> tuple[Array, Array]:
    """Each fish's number, and its mean."""
    found, places = np.unique(fish, return_inverse=True)
    sums = np.zeros((len(found), looks.shape[1]), np.float32)
    np.add.at(sums, places, looks)
    return found, unit(sums)
