"""The length of a training run: a step count, which repeats exactly, or a time budget."""

import math
import time
from dataclasses import dataclass


@dataclass
class Schedule:
    """Progress goes from `initial_progress` to 1, by whichever of the two limits is reached sooner."""

    step_limit: float = math.inf
    deadline: float = math.inf
    """On `time.monotonic`."""
    initial_progress: float = 0
    """The progress of the interrupted run that this one continues."""

    def __post_init__(self) -> None:
        self._start_time = time.monotonic()

    def get_progress(self, step_count: int) -> float:
        elapsed_fraction = (time.monotonic() - self._start_time) / max(self.deadline - self._start_time, 1e-3)
        time_progress = self.initial_progress + (1 - self.initial_progress) * elapsed_fraction
        return min(1, max(time_progress, step_count / self.step_limit))
