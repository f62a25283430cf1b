"""Gradient steps on the best available device."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from fishannot.detection.layers import FoldedConv
from fishannot.machine import keep_freed_memory
from fishannot.ml.devices import best_device, half_precision, half_type, shrinking
from fishannot.model import Array
from fishannot.training.data.batches import Batch, BatchLoader

_HEAD_LEARNING_RATE = 2e-3
_FOLDED_LEARNING_RATE = 1.6e-3
_BACKBONE_LEARNING_RATE = 4e-4
_CPU_SHARD_COUNT = 2
_CPU_CROPS_PER_SHARD = 8
_GPU_CROP_COUNT = 32
_WARMUP_STEPS = 60
_MAX_GRADIENT_NORM = 3.0
_AVERAGING_INTERVAL = 4
_MIN_AVERAGING_RATE = 0.008


class GradientStepper[Network: nn.Module]:
    """AdamW with gradient clipping and an exponential moving average of the weights, `averaged_network`.

    On a CPU, a batch is two shards that run on a thread each, which uses the cores far better than one large batch.
    """

    def __init__(
        self,
        network: Network,
        compute_loss: Callable[[Network, Batch], Tensor],
        crop_count: int | None = None,
        weight_decay: float = 0,
    ) -> None:
        """`crop_count` is per shard, and by default suits the device. It is halved whenever memory runs out."""
        keep_freed_memory()
        cv2.setNumThreads(1)
        self.device = best_device()
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.averaged_network = copy.deepcopy(network).eval().requires_grad_(False)
        self.step_count = 0
        self._compute_loss = compute_loss
        is_cpu = self.device.type == "cpu"
        self._crop_count = crop_count or (_CPU_CROPS_PER_SHARD if is_cpu else _GPU_CROP_COUNT)
        # A replica shares the parameters but not the batch norm statistics, whose updates would otherwise race.
        self._replicas = [network]
        for _ in range(_CPU_SHARD_COUNT - 1 if is_cpu else 0):
            self._replicas.append(copy.deepcopy(network, {id(value): value for value in network.parameters()}))
        self._thread_count = torch.get_num_threads()
        shard_count = len(self._replicas)
        self._executor = ThreadPoolExecutor(
            min(shard_count, self._thread_count),
            "train",
            _initialize_thread,
            (max(self._thread_count // shard_count, 1),),
        )
        groups = _group_parameters(network, weight_decay)
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=half_type(self.device) is torch.float16)
        self._parameters: list[Tensor] = [parameter for group in groups for parameter in group["params"]]
        self._current_tensors = _get_float_tensors(network)
        self._averaged_tensors = _get_float_tensors(self.averaged_network)

    def run_step(self, loader: BatchLoader, lr_scale: float) -> Tensor:
        """Train on the next batch at `lr_scale` times the peak learning rate. Returns the loss, on the device."""
        results, self._crop_count = shrinking(self._run_shards, self._crop_count, loader)
        losses, gradients = zip(*results, strict=True)
        for shard_gradients in gradients[1:]:
            torch._foreach_add_(gradients[0], shard_gradients)
        for parameter, gradient in zip(self._parameters, gradients[0], strict=True):
            # The fused optimizer requires the gradient to have the parameter's memory layout.
            has_same_layout = gradient.stride() == parameter.stride()
            parameter.grad = gradient if has_same_layout else parameter.detach().clone().copy_(gradient)
        self._scaler.unscale_(self._optimizer)
        self.step_count += 1
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak_lr"] * lr_scale * min(1, self.step_count / _WARMUP_STEPS)
        if nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM, foreach=True).isfinite():
            self._scaler.step(self._optimizer)
        self._scaler.update()
        if self.step_count % _AVERAGING_INTERVAL == 0:
            rate = max(_MIN_AVERAGING_RATE, min(1, 40 / self.step_count))
            torch._foreach_lerp_(self._averaged_tensors, self._current_tensors, rate)
        return torch.stack(losses).mean()

    def _run_shards(self, crop_count: int, loader: BatchLoader) -> list[tuple[Tensor, tuple[Tensor, ...]]]:
        shard_count = len(self._replicas)

        def run_shard(shard_index: int) -> tuple[Tensor, tuple[Tensor, ...]]:
            batch = loader.load_batch(self.step_count * shard_count + shard_index, crop_count).to(self.device)
            with half_precision(self.device):
                loss = self._compute_loss(self._replicas[shard_index], batch)
            scaled_loss = self._scaler.scale(loss / shard_count)
            return loss.detach(), torch.autograd.grad(scaled_loss, self._parameters, materialize_grads=True)

        return list(self._executor.map(run_shard, range(shard_count))) if shard_count > 1 else [run_shard(0)]

    def export_state(self) -> dict[str, Array]:
        """Return everything that `load_state` needs to continue as if the run had not stopped."""
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"averaged.{name}": value for name, value in self.averaged_network.state_dict().items()}
        for index, parameter_state in self._optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in parameter_state.items()}
        arrays = {name: value.cpu().contiguous().numpy().copy() for name, value in tensors.items()}
        return arrays | {"step_count": np.array([self.step_count])}

    def load_state(self, state: dict[str, Array]) -> None:
        def select_tensors(prefix: str) -> dict[str, Tensor]:
            names = [name for name in state if name.startswith(prefix)]
            return {name.removeprefix(prefix): torch.from_numpy(state[name]) for name in names}

        self.network.load_state_dict(select_tensors("network."))
        self.averaged_network.load_state_dict(select_tensors("averaged."))
        for index, parameter in enumerate(self._parameters):
            self._optimizer.state[parameter] = {
                name: value.to(self.device) if name == "step" else parameter.detach().clone().copy_(value)
                for name, value in select_tensors(f"optimizer.{index}.").items()
            }
        self.step_count = int(state["step_count"][0])

    def close(self) -> None:
        self._executor.shutdown()
        torch.set_num_threads(self._thread_count)


def _group_parameters(network: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    folded_ids = {id(module.weight) for module in network.modules() if isinstance(module, FoldedConv)}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if "backbone" not in name.split("."):
            peak_lr = _HEAD_LEARNING_RATE
        elif id(parameter) in folded_ids:
            peak_lr = _FOLDED_LEARNING_RATE
        elif folded_ids and parameter.ndim > 1:  # squeeze-and-excitation weights, which no batch norm rescales
            peak_lr = _BACKBONE_LEARNING_RATE / 5
        else:
            peak_lr = _BACKBONE_LEARNING_RATE * (1 if folded_ids else 2)
        groups.setdefault((peak_lr, weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    return [{"params": members, "peak_lr": lr, "weight_decay": decay} for (lr, decay), members in groups.items()]


def _get_float_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _initialize_thread(thread_count: int) -> None:
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)


def compute_lr_scale(progress: float) -> float:
    """The schedule: constant for the first third of the run, then linear decay. `progress` is from 0 to 1."""
    return min(1, 0.03 + 1.5 * (1 - progress))
