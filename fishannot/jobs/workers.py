"""Who works on the parts of videos: here this machine's cores, and in `cluster` other machines'."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from fishannot import defaults
from fishannot.detection.backends import device_for
from fishannot.detection.model_registry import find_model
from fishannot.jobs.crew import MAX_USUAL, Crew
from fishannot.jobs.parts import News, Order, work_on
from fishannot.jobs.settings import AnnotateSettings
from fishannot.machine import cores, nvidia_memory_gb

Hear = Callable[[News], None]
PARTS_EACH = 2
_MAX_ON_GPU, _GPU_GB_EACH = 12, 2


class Workers(ABC):
    def __init__(self) -> None:
        self._open: set[Future[None]] = set()

    @property
    @abstractmethod
    def count(self) -> int:
        """How many parts can be under way at once."""

    @property
    def full(self) -> bool:
        """Each has a part, and another waiting."""
        return len(self._open) >= PARTS_EACH * self.count

    def start(self, order: Order, hear: Hear) -> Future[None]:
        """`hear` gets the part's news in order, on any thread. Cancelling the future drops a part that is waiting."""
        self._open.add(future := self._start(order, hear))
        future.add_done_callback(self._open.discard)
        return future

    @abstractmethod
    def _start(self, order: Order, hear: Hear) -> Future[None]: ...

    @abstractmethod
    def close(self) -> None:
        """Stops whatever is under way."""


class LocalWorkers(Workers):
    def __init__(self, settings: AnnotateSettings, parts: int | None = None) -> None:
        """`parts` is how many there will be, if that is known. Spare cores become the workers' threads."""
        super().__init__()
        self._device, fitting = _fitting(settings)
        self._count = min(settings.workers or fitting, parts or defaults.MAX_WORKERS)
        self._crew, self._threads = Crew(self._count), math.ceil(cores() / self._count)

    @property
    def count(self) -> int:
        return self._count

    def _start(self, order: Order, hear: Hear) -> Future[None]:
        order = replace(order, settings=replace(order.settings, device=self._device))
        return self._crew.start(partial(work_on, order, self._threads), hear)

    def close(self) -> None:
        self._crew.close()


def _fitting(settings: AnnotateSettings) -> tuple[str, int]:
    """The device, and how many workers suit it. torch spreads its own work, and takes a gigabyte in each process."""
    if settings.model in defaults.MOTION_MODELS:
        return settings.device, min(cores(), MAX_USUAL) if settings.flow == defaults.FLOW else 1
    size = find_model(settings.model).card.size
    if (device := device_for(size, settings.device)) == "cuda":
        return device, max(min(cores(), int(nvidia_memory_gb() / _GPU_GB_EACH), _MAX_ON_GPU), 1)
    return device, min(cores(), MAX_USUAL) if (size, device) == ("small", "cpu") else 1
