"""The user's models, which live in their data folder, and the starter model beside them."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from fishannot import defaults
from fishannot.detection.model_directory import CARD, Model
from fishannot.errors import ModelError
from fishannot.files import data_folder, safe_name, writing
from fishannot_resources import STARTER

_CHOICE = "chosen-model"
_MAX_NAME = 60


def models_folder() -> Path:
    return data_folder() / "models"


def own_models(within: Path | None = None) -> list[Path]:
    return natsorted(card.parent for card in (within or models_folder()).glob(f"[!.]*/{CARD}"))


def find_model(name: str | Path) -> Model:
    """`name` is "starter", a model's folder, or the name of one of the user's models."""
    if name == defaults.STARTER:
        return Model.open(STARTER)
    known = {path.name: path for path in own_models()}
    if not os.path.lexists(name) and name not in known:
        choices = ", ".join([defaults.STARTER, *defaults.MOTION_MODELS, *known])
        raise ModelError(f"there is no model {str(name)!r}; give a model's folder, or choose from {choices}")
    return Model.open(known[str(name)] if name in known and not Path(name, CARD).exists() else Path(name))


def free_place(name: str, within: Path | None = None) -> Path:
    """An unused folder, by default among the user's models, named as nearly like this as any system allows."""
    stem = safe_name(name, _MAX_NAME) or "model"
    places = (
        (within or models_folder()) / (f"{stem} ({count})" if count > 1 else stem) for count in itertools.count(1)
    )
    return next(place for place in places if not place.exists())


def import_model(path: Path) -> Model:
    model = Model.open(path)
    model.check()
    return model.copy_to(free_place(path.resolve().name))


def chosen_model() -> str:
    """The one that the window uses, as `--model` would name it."""
    with suppress(OSError):
        name = os.fsdecode((data_folder() / _CHOICE).read_bytes())
        if name in defaults.MOTION_MODELS or Path(name) in own_models():
            return name
    return defaults.MODEL


def choose_model(name: str) -> None:
    with writing(data_folder() / _CHOICE, binary=True) as file:
        file.write(os.fsencode(name))
