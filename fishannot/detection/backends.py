"""Running a model on the best that the machine has."""

from collections.abc import Sequence
from threading import Lock
from typing import Protocol

from fishannot import defaults
from fishannot.detection.config import Outputs
from fishannot.detection.model_directory import Model
from fishannot.machine import nvidia_memory_gb, wished_device
from fishannot.model import Array


class Runner(Protocol):
    """Several threads may call it at once."""

    batch: int
    """How many pictures it likes to get together."""

    def run(self, encoded: Array) -> Outputs: ...

    def run_all(self, pictures: Sequence[Array]) -> list[Outputs]: ...


_latest: dict[tuple[str, str, int], Runner] = {}
_loading = Lock()


def device_for(size: str, wish: str = defaults.DEVICE) -> str:
    """A device's name. Importing torch to look for one costs more than the small network gains from Apple's."""
    name = wished_device(wish)
    if name == "cpu" or (name == defaults.DEVICE and size == "small" and not nvidia_memory_gb()):
        return "cpu"
    from fishannot.ml.devices import best_device

    return best_device(name).type


def runner(model: Model, device: str = defaults.DEVICE, threads: int = 1) -> Runner:
    """For so many calling threads. The latest is kept, since a job asks again for each part of each video."""
    with _loading:
        key = model.digest, device_for(model.card.size, device), threads
        if key not in _latest:
            _latest.clear()
            _latest[key] = _loaded(model, *key[1:])
        return _latest[key]


def _loaded(model: Model, device: str, threads: int) -> Runner:
    if model.card.size == "small" and device == "cpu":
        from fishannot.detection.openvino_backend import CompiledRunner

        return CompiledRunner(model, threads)
    from fishannot.detection.torch_backend import BatchedRunner

    return BatchedRunner(model, device)
