"""The state of an unfinished training run, kept in the user's data directory."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from fishannot import __version__
from fishannot.detection.model_directory import Model
from fishannot.errors import OutputError
from fishannot.files import data_folder, discard_checkpoint, writing
from fishannot.model import Array
from fishannot.training.truth import Footage


class TrainingState(NamedTuple):
    arrays: dict[str, Array]
    """From `GradientStepper.export_state`."""
    progress: float
    score_threshold: float


class Checkpoint:
    """Its path is derived from everything that the run depends on, so only the same run finds it."""

    def __init__(self, footage: Sequence[Footage], settings_key: str, uses_labels: bool, base: Model | None) -> None:
        digest = hashlib.sha256(repr((__version__, settings_key, base and base.digest)).encode())
        for item in footage:
            digest.update(repr((item.video.fingerprint, item.truth if uses_labels else None)).encode())
        self._directory = data_folder() / "training" / digest.hexdigest()[:24]
        self._path = self._directory / "state.safetensors"

    def load(self) -> TrainingState | None:
        """Return None if there is no checkpoint, or if it is damaged."""
        with suppress(OSError, KeyError, safetensors.SafetensorError):
            arrays = safetensors.numpy.load(self._path.read_bytes())
            progress, score_threshold = arrays.pop("run").tolist()
            return TrainingState(arrays, progress, score_threshold)
        return None

    def save(self, state: TrainingState) -> None:
        """A run whose checkpoints cannot be written still produces its model."""
        with suppress(OutputError), writing(self._path, binary=True) as file:
            file.write(
                safetensors.numpy.save(state.arrays | {"run": np.array([state.progress, state.score_threshold])})
            )

    def discard(self) -> None:
        discard_checkpoint(self._directory)
