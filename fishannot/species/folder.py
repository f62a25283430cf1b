"""A species model on disk: a tuned network, the looks of the tracks that it learned from, and a card."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fishannot.detection.model_directory import CARD, SPECIES_FORMAT, read_card, read_weights, write_folder
from fishannot.errors import FishannotError, ModelError
from fishannot.files import data_folder
from fishannot.model import Array
from fishannot.species.probe import Probe, unit
from fishannot.species.settings import SpeciesSettings

VERSION, NO_FISH = 1, "non_fish_background"
_LOOKS, _KINDS, _FISH_OR_NOT = "examples.looks", "examples.kinds", "background.looks"
_FALSE_LEAD = 3.0


class Lessons(NamedTuple):
    """What a model knows besides its network."""

    names: list[str]
    looks: Array
    """Of each named track."""
    calibration: list[float]
    false_looks: Array
    """Of tracks that are no fish."""
    fish_looks: Array
    """Of the detector's tracks that are."""

    def probe(self) -> Probe:
        return Probe(self.looks, self.names, self.calibration)

    def are_false(self, looks: Array) -> Array:
        """Only where that is plain, since a hidden fish costs more than a false one."""
        if not len(self.false_looks) or not len(self.fish_looks):
            return np.zeros(len(looks), bool)
        kinds = ["false"] * len(self.false_looks) + ["fish"] * len(self.fish_looks)
        logits = Probe(np.concatenate((self.false_looks, self.fish_looks)), kinds).judge(unit(looks)).logits
        return logits[:, 0] - logits[:, 1] > _FALSE_LEAD


class SpeciesModel(NamedTuple):
    path: Path
    settings: SpeciesSettings
    card: dict[str, Any]

    @classmethod
    def open(cls, name: str | Path) -> SpeciesModel:
        """A model's folder, or the name of one that the window trained. It reads the card alone."""
        path = (
            Path(name)
            if os.path.lexists(name) or not (species_folder() / name / CARD).exists()
            else species_folder() / name
        )
        card = read_card(path, SPECIES_FORMAT, VERSION)
        try:
            if not isinstance(card["sha256"], str) or not all(isinstance(each, str) for each in card["species"]):
                raise TypeError
            return cls(path, SpeciesSettings(**card["settings"]), card)
        except (KeyError, TypeError, FishannotError) as error:
            raise ModelError(f"{path}: is damaged: {CARD} lacks its species or its settings") from error

    def load(self) -> tuple[dict[str, Array], Lessons]:
        """The network's weights, and the rest."""
        weights = read_weights(self.path, self.card["sha256"])
        try:
            names = [self.card["species"][int(kind)] for kind in weights.pop(_KINDS)]
            calibration = np.array(self.card["calibration"], float).reshape(3).tolist()
            false, fish = (weights.pop(f"{_FISH_OR_NOT}.{kind}") for kind in ("false", "fish"))
            return weights, Lessons(names, weights.pop(_LOOKS), calibration, false, fish)
        except (LookupError, TypeError, ValueError) as error:
            raise ModelError(f"{self.path}: is damaged: its examples do not fit its card") from error


def species_folder() -> Path:
    return data_folder() / "species"


def save_species_model(
    path: Path,
    settings: SpeciesSettings,
    weights: dict[str, Array],
    lessons: Lessons,
    facts: dict[str, Any],
    overwrite: bool,
) -> None:
    species, kinds = np.unique(np.array(lessons.names, object), return_inverse=True)
    weights = weights | {_LOOKS: lessons.looks, _KINDS: kinds}
    weights |= {f"{_FISH_OR_NOT}.false": lessons.false_looks, f"{_FISH_OR_NOT}.fish": lessons.fish_looks}
    card = {"format": SPECIES_FORMAT, "version": VERSION, "species": species.tolist(), "settings": asdict(settings)}
    write_folder(path, card | {"calibration": lessons.calibration} | facts, weights, overwrite)
