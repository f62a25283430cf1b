"""A model on disk: a folder with its weights and a card that says what it is. Neither file can hold code."""

import hashlib
import json
import os
import tempfile
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from fishannot.detection.config import CONFIGS, SIZES, SOLO, ArchitectureConfig
from fishannot.errors import ModelError, OutputError
from fishannot.files import refuse_existing, replacing, writing
from fishannot.model import Array
from fishannot.tracking.scorer import CHECK, LINK, shipped_weights
from fishannot_resources import GRAPHS

CARD, WEIGHTS = "card.json", "weights.safetensors"
FORMAT = "fishannot model"
VERSION = 2
SPECIES_FORMAT = "fishannot species model"
_MAX_CARD_BYTES = 20_000_000


@dataclass(frozen=True)
class Card:
    size: str
    cut: float
    """The network's own score that stands for a confidence of 0.5."""
    data: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    architecture: str = SOLO
    """Format 1 has no such key, and always holds a solo network."""

    @property
    def config(self) -> ArchitectureConfig:
        return CONFIGS[self.architecture, self.size]


class Model(NamedTuple):
    path: Path
    card: Card
    digest: str
    """SHA-256 of the weights file."""

    @classmethod
    def open(cls, path: Path) -> Model:
        """Reads the card alone."""
        fields = read_card(path, FORMAT, VERSION)
        fields.setdefault("architecture", SOLO)
        sound = {
            "version": fields.get("version") in (1, VERSION),
            "architecture": fields["architecture"] in [architecture for architecture, _ in CONFIGS],
            "size": fields.get("size") in SIZES,
            "cut": isinstance(fields.get("cut"), float) and 0 < fields["cut"] < 1,
            "sha256": isinstance(fields.get("sha256"), str),
        } | {name: isinstance(fields.get(name), dict) for name in ("data", "settings", "scores")}
        if wrong := [name for name, good in sound.items() if not good]:
            raise ModelError(f"{path}: is damaged: {CARD} has no valid {wrong[0]!r}")
        card = Card(*(fields[name] for name in ("size", "cut", "data", "settings", "scores", "architecture")))
        return cls(path, card, fields["sha256"])

    def weights(self) -> dict[str, Array]:
        """The detector's."""
        return {name: values for name, values in self.all_weights().items() if not name.startswith((LINK, CHECK))}

    def linking_weights(self) -> dict[str, Array]:
        """The tracker's, or none if it has not been taught."""
        found = {name: values for name, values in self.all_weights().items() if name.startswith((LINK, CHECK))}
        if found and {k: v.shape for k, v in found.items()} != {k: v.shape for k, v in shipped_weights().items()}:
            raise ModelError(f"{self.path}: its weights are not those of fishannot's tracker")
        return found

    def all_weights(self) -> dict[str, Array]:
        """Checked against the card, as float32."""
        return read_weights(self.path, self.digest)

    @property
    def graph_path(self) -> Path:
        """The ONNX graph of a small model's architecture, which takes the weights as inputs."""
        return GRAPHS / f"{self.card.architecture}.onnx"

    def graph_weights(self) -> dict[str, Array]:
        """Those that the small network's graph takes, checked for their shapes."""
        shapes = json.loads(self.graph_path.with_suffix(".json").read_bytes())
        weights = self.weights()
        if any(name not in weights or list(weights[name].shape) != shape for name, shape in shapes.items()):
            raise self.misfit()
        return {name: weights[name] for name in shapes}

    def check(self) -> None:
        """As far as that can be done without torch."""
        self.graph_weights() if self.card.size == "small" else self.weights()

    def misfit(self) -> ModelError:
        return ModelError(f"{self.path}: its weights are not those of fishannot's {self.card.size} network")

    def copy_to(self, path: Path, overwrite: bool = False) -> Model:
        return save_model(path, self.card, self.all_weights(), overwrite)


def read_card(path: Path, kind: str, newest: int) -> dict[str, Any]:
    if not path.is_dir():
        raise ModelError(f"{path}: {'is a file; a model is a folder' if path.exists() else 'does not exist'}")
    try:
        with (path / CARD).open("rb") as file:
            fields = json.loads(file.read(_MAX_CARD_BYTES))
    except FileNotFoundError as error:
        raise ModelError(f"{path}: is not a fishannot model: it has no {CARD}") from error
    except OSError as error:
        raise ModelError(f"{path / CARD}: cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: is damaged: {CARD} is not valid JSON ({error})") from error
    if isinstance(fields, dict) and fields.get("format") in [x for x in (FORMAT, SPECIES_FORMAT) if x != kind]:
        use = (
            "names species, and finds no fish"
            if kind == FORMAT
            else "finds fish; train-species makes one that names them"
        )
        raise ModelError(f"{path}: is a model that {use}")
    if not isinstance(fields, dict) or fields.get("format") != kind:
        raise ModelError(f"{path}: is not a fishannot model: its {CARD} is another program's")
    if isinstance(version := fields.get("version"), int) and version > newest:
        raise ModelError(f"{path}: was made by a newer fishannot (model format {version}); upgrade to use it")
    return fields


def read_weights(path: Path, digest: str) -> dict[str, Array]:
    try:
        stored = (path / WEIGHTS).read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: is damaged: {WEIGHTS} cannot be read: {error.strerror}") from error
    if hashlib.sha256(stored).hexdigest() != digest:
        raise ModelError(f"{path}: is damaged: {WEIGHTS} is not the file that its card describes")
    try:
        return {name: values.astype(np.float32) for name, values in safetensors.numpy.load(stored).items()}
    except (safetensors.SafetensorError, KeyError) as error:
        raise ModelError(f"{path}: is damaged: {WEIGHTS} cannot be decoded ({error})") from error


def check_place(path: Path, overwrite: bool) -> None:
    """Refuse now what `save_model` would refuse. Only a model is ever replaced, never a folder of other things."""
    try:
        names = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")} if path.is_dir() else None
        if names or (names is None and os.path.lexists(path)):
            if names is None or not names <= {CARD, WEIGHTS}:
                raise OutputError(f"{path}: already exists and is not a model; choose another name")
            refuse_existing(path, overwrite)
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def save_model(path: Path, card: Card, weights: dict[str, Array], overwrite: bool = False) -> Model:
    write_folder(path, {"format": FORMAT, "version": VERSION, **asdict(card)}, weights, overwrite)
    return Model.open(path)


def write_folder(path: Path, card: dict[str, Any], weights: dict[str, Array], overwrite: bool) -> None:
    """Filters are stored in half precision. A model that is replaced stays whole until the new one is on disk."""
    check_place(path, overwrite)
    compact = {
        name: np.ascontiguousarray(values, np.float16 if name.endswith("weight") and values.ndim > 1 else np.float32)
        for name, values in weights.items()
    }
    stored = safetensors.numpy.save(compact)
    fields = card | {"sha256": hashlib.sha256(stored).hexdigest()}
    with nullcontext(path) if path.exists() else replacing(path) as folder:
        try:
            with writing(folder / CARD) as card_file, writing(folder / WEIGHTS, binary=True) as weights_file:
                card_file.write(json.dumps(fields, indent=1) + "\n")
                card_file.flush()
                weights_file.write(stored)
        except OutputError as error:
            raise OutputError(str(error).replace(str(folder), str(path))) from error
