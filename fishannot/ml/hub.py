"""Pretrained models from the Hugging Face hub, or from a folder where there is no network."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from fishannot.errors import ModelError
from fishannot.files import data_folder, replacing

SAM = "facebook/sam2.1-hiera-tiny"
WEIGHTS = "model.safetensors"
RGB_MEAN, RGB_SPREAD = np.array([124, 116, 104], np.float32), 58
"""ImageNet's, by which all of these models take their pictures."""
_FILES = ["config.json", WEIGHTS]


def local_folder(name: str) -> Path | None:
    """`hub_folder`, if that needs no download."""
    from huggingface_hub import try_to_load_from_cache

    if all((_own_folder(name) / file).is_file() for file in _FILES):
        return _own_folder(name)
    paths = [path for file in _FILES if isinstance(path := try_to_load_from_cache(name, file), str)]
    return Path(paths[0]).parent if len(paths) == len(_FILES) else None


def hub_folder(name: str, on_progress: Callable[[int, int], None] = lambda done, total: None) -> Path:
    """The folder that holds a model's `config.json` and weights. They are downloaded once; nothing is uploaded.

    `on_progress` gets the bytes so far and in all.
    """
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            on_progress(self.n, self.total or 0)

        def close(self) -> None:
            """Nothing was printed, so there is no line to end."""

    if folder := local_folder(name):
        return folder
    _disable_telemetry()
    try:
        hf_hub_download(name, _FILES[0])
        return Path(hf_hub_download(name, WEIGHTS, tqdm_class=Bar)).parent
    except Exception as error:  # its HTTP library's errors share no base with the others
        raise ModelError(
            f"this needs the model {name}, which could not be downloaded. Fetch {' and '.join(_FILES)} from"
            f" https://huggingface.co/{name} on another machine, and put them in {_own_folder(name)}"
        ) from error


def take_from(folder: Path, name: str, kind: str) -> None:
    """Keep a copy of a model that the user fetched, once it is known to load."""
    if missing := [file for file in _FILES if not (folder / file).is_file()]:
        raise ModelError(f"{folder}: has no {missing[0]}; fetch it from https://huggingface.co/{name}")
    _load(folder, name, kind)
    for file in _FILES:
        with replacing(_own_folder(name) / file) as partial:
            shutil.copyfile(folder / file, partial)


def pretrained(name: str, kind: str) -> Any:
    """A model of the transformers library's class `kind`, ready to run on the best device."""
    from fishannot.ml.devices import best_device

    return _load(hub_folder(name), name, kind).eval().to(best_device())


def _disable_telemetry() -> None:
    """The environment variable of this name is read only on the first import, which may not be ours."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True


def _own_folder(name: str) -> Path:
    return data_folder() / "hub" / name


def _load(folder: Path, name: str, kind: str) -> Any:
    import transformers

    _disable_telemetry()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    refusal = ModelError(f"{folder}: does not hold the model {name}")
    load = getattr(transformers, kind).from_pretrained
    try:
        # By default, transformers downloads compiled kernels from the hub for the layers that have them.
        network, report = load(
            folder, local_files_only=True, use_kernels=False, use_safetensors=True, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise refusal from error
    if report["missing_keys"]:  # they would be left random
        raise refusal
    return network
