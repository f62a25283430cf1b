"""A network through torch, in batches and mixed precision: any size on a GPU, and the large one on a CPU."""

from collections.abc import Sequence
from itertools import repeat
from threading import Lock

import numpy as np
import torch

from fishannot.detection.config import Outputs
from fishannot.detection.model_directory import Model
from fishannot.detection.networks import load_network
from fishannot.ml.devices import half_precision, shrinking
from fishannot.model import Array

_GPU_BATCHES = {"small": 16, "large": 4}


class BatchedRunner:
    def __init__(self, model: Model, device: str) -> None:
        self._device, self._busy = torch.device(device), Lock()
        network = load_network(model).to(memory_format=torch.channels_last)
        self._network, _ = shrinking(lambda _, device: network.to(device), 1, self._device)
        self.batch = 1 if device == "cpu" else _GPU_BATCHES[model.card.size]

    def run(self, encoded: Array) -> Outputs:
        return self.run_all([encoded])[0]

    def run_all(self, pictures: Sequence[Array]) -> list[Outputs]:
        found: dict[int, Outputs] = {}
        while left := [place for place in range(len(pictures)) if place not in found]:
            alike = [place for place in left if pictures[place].shape == pictures[left[0]].shape]
            with self._busy:
                outputs, self.batch = shrinking(self._forward, self.batch, [pictures[place] for place in alike])
            found.update(zip(alike, outputs, strict=False))
        return [found[place] for place in range(len(pictures))]

    def _forward(self, count: int, pictures: list[Array]) -> list[Outputs]:
        with torch.inference_mode(), half_precision(self._device):
            outputs = self._network(torch.from_numpy(np.stack(pictures[:count])).to(self._device))
        arrays = [tensor.contiguous().cpu().numpy() for tensor in outputs]
        return list(map(Outputs, *arrays, repeat(self._network.config.strides), strict=False))
