"""A stereo rig's calibration, as OpenCV and VIAME save it."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from fishannot.errors import FormatError, check_choice
from fishannot.formats.text_files import read_json
from fishannot.model import Array
from fishannot.survey.cameras import Camera, FisheyeCamera, PinholeCamera
from fishannot.video.geometry import PictureGeometry

SUFFIXES = (".json", ".yml", ".yaml", ".xml", ".npz")
_NAMES = {
    "left": ("mtxl", "m1", "k1", "cameramatrixl", "cameramatrix1", "cameramatrixleft"),
    "left_distortion": ("distl", "d1", "distcoeffsl", "distcoeffs1", "distcoeffsleft"),
    "right": ("mtxr", "m2", "k2", "cameramatrixr", "cameramatrix2", "cameramatrixright"),
    "right_distortion": ("distr", "d2", "distcoeffsr", "distcoeffs2", "distcoeffsright"),
    "turn": ("r", "rotation"),
    "shift": ("t", "translation"),
}
_ARRAY_FIELDS = (*_NAMES, "size")
_OFF_CENTRE, _BASELINES_MM = 0.06, (20, 5000)
_SURELY_MM = 150
"""Rigs 20 cm wide are common and rigs over 1.5 m are rare, so a larger number is taken for millimetres."""
UNITS_MM = {"millimetres": 1.0, "centimetres": 10.0, "metres": 1000.0, "inches": 25.4}
PINHOLE = "pinhole"
FISHEYE = "fisheye"
LENS_MODELS = (PINHOLE, FISHEYE)
_FISHEYE_TERM_COUNT = 4
_LENS_MODEL_NAMES = {
    FISHEYE: re.compile(r"fisheye|equi|kannala|kb4", re.IGNORECASE),
    PINHOLE: re.compile(r"plumb|radtan|rational|brown", re.IGNORECASE),
}
"""As ROS, Kalibr and COLMAP spell them. Kalibr calls both cameras pinhole, so that word decides nothing."""
_CHOOSE_LENS_MODEL = "has four distortion terms, which may be a pinhole lens's or a fisheye's; choose its lens model"


class Calibration(NamedTuple):
    """A point P of the left camera is `turn @ P + shift` of the right one, in millimetres."""

    left: Array
    left_distortion: Array
    right: Array
    right_distortion: Array
    turn: Array
    shift: Array
    size: Array
    """The picture's width and height, or nothing if the file does not say."""
    lens_model: str | None = None
    """One of LENS_MODELS, or None if nothing has said which."""

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Calibration:
        arrays = {name: np.array(saved[name], float) for name in _ARRAY_FIELDS}
        return cls(**arrays, lens_model=saved.get("lens_model"))

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in _ARRAY_FIELDS} | {"lens_model": self.lens_model}

    def resolve_lens_model(self, lens_model: str | None = None, source: str = "The calibration") -> Calibration:
        """Return it with its own lens model, the given one, or the only one that its number of terms allows."""
        check_choice("lens_model", lens_model or PINHOLE, LENS_MODELS)
        if self.lens_model and lens_model and self.lens_model != lens_model:
            raise FormatError(f"{source} is for a {self.lens_model} lens, but {lens_model} was chosen")
        lens_model = self.lens_model or lens_model
        distortions = self.left_distortion, self.right_distortion
        if lens_model is None and all(len(terms) == _FISHEYE_TERM_COUNT for terms in distortions):
            raise FormatError(f"{source} {_CHOOSE_LENS_MODEL}")
        if lens_model == FISHEYE and any(terms[_FISHEYE_TERM_COUNT:].any() for terms in distortions):
            raise FormatError(f"{source} has more than the {_FISHEYE_TERM_COUNT} distortion terms of a fisheye lens")
        return self._replace(lens_model=lens_model or PINHOLE)

    def get_camera(self, side: str) -> Camera:
        """`side` is left or right."""
        matrix = getattr(self, side)
        distortion = getattr(self, f"{side}_distortion")
        if self.resolve_lens_model().lens_model == FISHEYE:
            return FisheyeCamera(matrix, distortion[:_FISHEYE_TERM_COUNT])
        return PinholeCamera(matrix, distortion)

    def fit_to_picture(self, side: str, geometry: PictureGeometry) -> Calibration:
        """Return it with one camera's matrix in displayed pixels. It may have been made on those, or on stored ones."""
        stored = geometry.uncorrected
        if self._get_size_error(side, stored.size) > self._get_size_error(side, geometry.size):
            stored = stored._replace(width=geometry.width, height=geometry.height)
        self.check_size(side, stored.size)
        matrix: Any = stored.get_transform_to(geometry).matrix @ getattr(self, side)
        return self._replace(**{side: matrix})

    def check_size(self, side: str, size: tuple[int, int]) -> None:
        """Where the file gives no size, a camera's optical centre must lie near the middle of the picture."""
        if self._get_size_error(side, size) <= (0 if len(self.size) else _OFF_CENTRE):
            return
        if len(self.size):
            expected = "{:.0f} x {:.0f}".format(*self.size)
        else:
            expected = "about {:.0f} x {:.0f}".format(*(2 * getattr(self, side)[:2, 2]).round(-1))
        actual = "{} x {}".format(*size)
        raise FormatError(f"The calibration is for pictures of {expected}, but the {side} video's are {actual}")

    def _get_size_error(self, side: str, size: tuple[int, int]) -> float:
        """Return how far the calibration's centre lies from the picture's, as a fraction of a side."""
        centre = self.size / 2 if len(self.size) else getattr(self, side)[:2, 2]
        return float(np.abs(centre / size - 0.5).max())


def read_calibration(path: str | Path, unit: str | None = None, lens_model: str | None = None) -> Calibration:
    """OpenCV's `intrinsics.yml` takes its R and T from the `extrinsics.yml` beside it.

    No such file states its `unit`, one of UNITS_MM. It may be left out only where it must be millimetres.
    `lens_model`, one of LENS_MODELS, is needed for a file that has four distortion terms and names no model.
    """
    path = Path(path)
    check_choice("unit", unit or "millimetres", UNITS_MM)
    try:
        pair = [path.with_stem(name) for name in ("intrinsics", "extrinsics")]
        files = pair if path in pair and all(map(Path.exists, pair)) else [path]
        given = {re.sub(r"[\W_]", "", key).lower(): value for file in files for key, value in _values(file).items()}
        given |= _viame_cameras(given)
        found = {name: next((given[key] for key in keys if key in given), None) for name, keys in _NAMES.items()}
        if lacking := [name for name, value in found.items() if value is None]:
            raise FormatError(
                f"{path}: is no stereo calibration that is known: it has no {lacking[0].replace('_', ' ')} matrix"
            )
        parts: dict[str, Array] = {
            name: np.array(x["data"] if isinstance(x, dict) else x, float).ravel() for name, x in found.items()
        }
        parts["turn"] = cv2.Rodrigues(parts["turn"])[0] if len(parts["turn"]) == 3 else parts["turn"]
        parts |= {name: parts[name].reshape(3, 3) for name in ("left", "right", "turn")} | {
            "shift": parts["shift"].reshape(3)
        }
        sides = [given[key] for key in given if re.fullmatch("(image|img)?width", key)][:1]
        sides += [given[key] for key in given if re.fullmatch("(image|img)?height", key)][:1]
        size = given.get("imagesize", given.get("imgsize", sides))
        calibration = Calibration(**parts, size=np.array(size, float).ravel(), lens_model=_find_lens_model(given))
    except OSError as error:
        raise FormatError(f"{path}: cannot be read: {error.strerror}") from error
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        SystemError,
        EOFError,
        OverflowError,
        cv2.error,
        zipfile.BadZipFile,
    ) as error:
        raise FormatError(f"{path}: is no stereo calibration that is known, or is damaged") from error
    calibration = _checked(calibration._replace(shift=calibration.shift * UNITS_MM[unit or "millimetres"]), path, unit)
    return calibration.resolve_lens_model(lens_model, source=f"{path}:")


def _find_lens_model(given: Mapping[str, Any]) -> str | None:
    """Return the model that the file names. OpenCV's calibration sample writes `fisheye_model: 1`."""
    for key, value in given.items():
        if re.fullmatch("(is|use)?fisheye(model)?", key):
            return FISHEYE if str(value).lower() in ("1", "1.0", "true") else PINHOLE
        if re.search("model|type", key):
            for lens_model, pattern in _LENS_MODEL_NAMES.items():
                if pattern.search(str(value)):
                    return lens_model
            if re.search("lens|dist", key) and str(value).lower() == PINHOLE:
                return PINHOLE
    return None


def _values(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() == ".json":
        return read_json(path)
    if path.suffix.lower() == ".npz":
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    storage = cv2.FileStorage(path.read_text("utf-8-sig"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return {key: _read_node(storage.getNode(key)) for key in storage.root().keys()}  # noqa: SIM118


def _read_node(node: cv2.FileNode) -> Any:
    if node.isMap():
        return node.mat()
    if node.isSeq():
        return [node.at(index).real() for index in range(node.size())]
    return node.string() if node.isString() else node.real()


def _viame_cameras(given: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for side in (side for side in ("left", "right") if f"fx{side}" in given):
        fx, fy, cx, cy = (given[f"{key}{side}"] for key in ("fx", "fy", "cx", "cy"))
        found[f"mtx{side[0]}"] = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
        terms: tuple[str, ...] = ("k1", "k2", "p1", "p2", "k3")
        if f"k4{side}" in given:
            terms = (*terms, "k4", "k5", "k6") if f"p1{side}" in given else ("k1", "k2", "k3", "k4")
        found[f"dist{side[0]}"] = [given.get(f"{key}{side}", 0) for key in terms]
    return found


def _checked(found: Calibration, path: Path, unit: str | None) -> Calibration:
    baseline = float(np.linalg.norm(found.shift))
    sound = {
        "holds a value that is no number": all(np.isfinite(getattr(found, name)).all() for name in _ARRAY_FIELDS),
        "has a focal length that is not above 0": min(x[k, k] for x in (found.left, found.right) for k in (0, 1)) > 0,
        "has a wrong number of distortion terms": {len(found.left_distortion), len(found.right_distortion)}
        <= {4, 5, 8, 12, 14},
        "has an R that is no rotation": np.allclose(found.turn @ found.turn.T, np.eye(3), atol=1e-3),
        "has a size that is not a width and a height": len(found.size) in (0, 2),
        f"puts the cameras {baseline:.4g} apart, so it may not be in millimetres; choose its unit": unit
        or baseline > _SURELY_MM,
        f"puts the cameras {baseline:.4g} mm apart, so it is not in {unit or 'millimetres'}": _BASELINES_MM[0]
        <= baseline
        <= _BASELINES_MM[1],
    }
    for fault in (fault for fault, fine in sound.items() if not fine):
        raise FormatError(f"{path}: {fault}")
    return found
