"""`fishannot doctor`: what is installed, and whether it works."""

import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata

from fishannot import __version__, defaults
from fishannot.errors import FishannotError
from fishannot.files import data_folder, log_path, replacing
from fishannot.jobs.process import ChildJob
from fishannot.machine import cores

_PROBLEM = "PROBLEM: "
# Each runs in a process of its own, since a broken library can crash whoever imports it.
_CHECKS = {
    "data folder": f"{__name__}:_folder",
    "packages": f"{__name__}:_packages",
    "video": f"{__name__}:_video",
    "window": "fishannot_app.system:describe",
    "devices": f"{__name__}:_devices",
    "models": f"{__name__}:_models",
    "downloads": f"{__name__}:_downloads",
}


def examine() -> bool:
    """Print the report. Whether all is well."""
    _show("fishannot", __version__)
    _show("python", f"{platform.python_version()}, {sys.executable}")
    _show("system", platform.platform())
    _show("log", str(log_path()))
    well = True
    for subject, check in _CHECKS.items():
        for place, finding in enumerate(_findings(check)):
            _show("" if place else subject, finding)
            well &= not finding.startswith(_PROBLEM)
    return well


def _findings(check: str) -> Iterator[str]:
    try:
        yield from ChildJob(check)
    except FishannotError as error:
        yield f"{_PROBLEM}{error}"


def _show(subject: str, finding: str) -> None:
    print(f"{subject:13}{finding}", flush=True)


def _folder() -> Iterator[str]:
    yield str(data_folder())
    with replacing(trial := data_folder() / ".doctor") as partial:
        partial.write_bytes(b"written")
    trial.unlink()


def _packages() -> Iterator[str]:
    for requirement in metadata.requires("fishannot") or []:
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra ==" not in requirement:
            versions = (f"{name} {each.version}" for each in metadata.distributions(name=name))
            yield next(versions, f"{_PROBLEM}{name} is not installed")


def _video() -> Iterator[str]:
    import av
    import cv2

    yield f"FFmpeg {av.ffmpeg_version_info}, OpenCV {cv2.__version__}"


def _devices() -> Iterator[str]:
    yield f"{cores()} CPU threads"
    try:
        import timm  # noqa: F401 (it brings torchvision, which loads only beside its own build of torch)
        import torch
    except Exception as error:
        raise FishannotError(f"torch cannot be loaded, so training, species and SAM will not work: {error}") from error
    from fishannot.ml.devices import best_device

    device = best_device()
    name = f" ({torch.cuda.get_device_name()})" if device.type == "cuda" else ""
    yield f"torch {torch.__version__} trains on {device.type}{name}"
    try:
        from transformers import Sam2Model  # noqa: F401
    except Exception as error:
        raise FishannotError(f"transformers cannot be loaded, so SAM will not work: {error}") from error


def _models() -> Iterator[str]:
    from fishannot.detection.backends import runner
    from fishannot.detection.model_registry import find_model, own_models
    from fishannot.species.folder import SpeciesModel, species_folder

    runner(find_model(defaults.STARTER))
    yield f"{defaults.STARTER}: loads"
    for path in (*(detectors := own_models()), *own_models(species_folder())):
        try:
            if path in detectors:
                find_model(path).all_weights()
                yield f"{path.name}: finds fish"
            else:
                yield f"{path.name}: names {len(set(SpeciesModel.open(path).load()[1].names))} species"
        except FishannotError as error:
            yield f"{_PROBLEM}{error}"


def _downloads() -> Iterator[str]:
    from fishannot.ml.hub import SAM, local_folder

    species = f"timm/{defaults.SPECIES_NETWORKS[defaults.SPECIES_NETWORK]}"
    for use, name in {"click to segment": SAM, "species": species}.items():
        yield f"{name}, for {use}: {'on this machine' if local_folder(name) else 'is fetched on first use'}"
