"""Gradient descent on exercises."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fishannot.tracking.features import HABITS
from fishannot.tracking.scorer import Graph, Weights, log_odds, shapes
from fishannot.training.linking.episodes import Exercise

_BATCH_LINKS = 5000
_HABIT_NOISE = 0.12  # or it would tell scenes apart by their habits, and learn each by heart


def fresh_weights(network: str, features: int, rng: np.random.Generator) -> Weights:
    weights = {}
    for name, (inputs, outputs) in shapes(features).items():
        gain = 0.3 if name.startswith(("add", "last")) else 1
        weights[f"{network}.{name}.weight"] = rng.normal(0, gain / math.sqrt(inputs), (inputs, outputs))
        weights[f"{network}.{name}.bias"] = np.zeros(outputs)
    return {name: values.astype(np.float32) for name, values in weights.items()}


class ScoreFitting:
    """Trains one of the networks among `weights`."""

    def __init__(self, weights: Weights, network: str, pace: float, seed: int = 0) -> None:
        self._start, self._network, self._pace = weights, network, pace
        own = (name for name in weights if name.startswith(f"{network}."))
        self._tensors = {name: torch.tensor(weights[name], requires_grad=True) for name in own}
        self._optimiser = torch.optim.AdamW(self._tensors.values(), pace, (0.9, 0.98), weight_decay=0.05)
        self._chance = torch.Generator().manual_seed(seed)

    @property
    def weights(self) -> Weights:
        return {**self._start, **{name: values.detach().numpy().copy() for name, values in self._tensors.items()}}

    def step(self, batch: Sequence[Exercise], share_done: float) -> float:
        """Returns the loss for each right link."""
        self._optimiser.param_groups[0]["lr"] = self._pace * min(share_done * 30 + 0.05, 1.01 - share_done, 0.7) / 0.7
        loss, right = self._loss(batch, _HABIT_NOISE)
        self._optimiser.zero_grad()
        (loss / _BATCH_LINKS).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self._tensors.values(), 0.3)
        self._optimiser.step()
        return loss.item() / max(right, 1)

    def loss_on(self, exercises: Sequence[Exercise]) -> float:
        with torch.no_grad():
            each = [self._loss(batch, 0) for batch in batches(exercises, np.random.default_rng(0))]
        return sum(loss.item() for loss, _ in each) / max(sum(right for _, right in each), 1)

    def _loss(self, batch: Sequence[Exercise], noise: float) -> tuple[Tensor, int]:
        graphs, answers = [each.graph for each in batch], torch.from_numpy(np.concatenate([x.answers for x in batch]))
        offsets = np.cumsum([0, *(graph.nodes for graph in graphs)])
        ends = np.hstack([np.stack(graph[1:5]) + offset for graph, offset in zip(graphs, offsets, strict=False)])
        used, places = np.unique(ends, return_inverse=True)
        tails, heads, firsts, lasts = torch.from_numpy(places.reshape(ends.shape))
        features = torch.from_numpy(np.concatenate([graph.features for graph in graphs])).float()
        blur = noise * torch.randn(len(graphs), HABITS, generator=self._chance)
        features[:, -HABITS:] += blur.repeat_interleave(torch.tensor([len(graph.tails) for graph in graphs]), dim=0)

        def total(values: Tensor, at: Tensor) -> Tensor:
            return values.new_zeros(len(used), values.shape[1]).index_add(0, at, values)

        odds = log_odds(
            self._tensors, self._network, Graph(features, tails, heads, firsts, lasts, len(used)), torch, total
        )
        known = answers >= 0
        loss = functional.binary_cross_entropy_with_logits(odds[known], answers[known].float(), reduction="sum")
        return loss, int((answers[:, 0] == 1).sum())


def batches(exercises: Sequence[Exercise], rng: np.random.Generator) -> Iterator[list[Exercise]]:
    batch, links = [], 0
    for index in rng.permutation(len(exercises)):
        batch.append(exercises[index])
        links += len(batch[-1].answers)
        if links >= _BATCH_LINKS:
            yield batch
            batch, links = [], 0
    if batch:
        yield batch
