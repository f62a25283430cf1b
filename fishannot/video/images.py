"""A folder of images as a video. Every image is an annotation frame, in natural order (2 before 10)."""

import hashlib
import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted, ns
from PIL import ExifTags, Image

from fishannot import defaults
from fishannot.errors import VideoError
from fishannot.model import Array
from fishannot.video.base import Picture, Size, Video
from fishannot.video.grid import FrameGrid, check_rate

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"}
_BIT_DEPTHS = (8, 10, 12, 14, 16)
_DEPTH_SAMPLE_COUNT = 5
_DIGEST_ROW_STEP = 8


def visible_with_suffix(names: Sequence[str], suffixes: set[str]) -> list[str]:
    wanted = (name for name in names if not name.startswith(".") and Path(name).suffix.lower() in suffixes)
    return natsorted(sorted(wanted), alg=ns.IGNORECASE)


@dataclass(eq=False)
class ImageFolder(Video):
    names: list[str]
    marks: list[str]
    """Each image's name and size in bytes, to know it again when others come or go."""
    bit_depth: int
    """How many bits of each sample the images use. One depth serves them all, so that brightness does not flicker."""
    _sizes: dict[int, Size] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def open(cls, path: Path) -> ImageFolder:
        names = visible_with_suffix([entry.name for entry in path.iterdir()], IMAGE_SUFFIXES)
        if not names:
            raise VideoError(f"{path}: holds no images")
        decoded = ((name, pixels) for name in names if (pixels := _decode_image(path / name)) is not None)
        first_name, first_pixels = next(decoded, ("", None))
        if first_pixels is None:
            raise VideoError(f"{path}: none of its images can be decoded")
        bit_depth = _get_bit_depth(first_pixels)
        if first_pixels.dtype != np.uint8:
            for index in np.unique(np.linspace(0, len(names) - 1, _DEPTH_SAMPLE_COUNT).astype(int))[1:]:
                if (pixels := _decode_image(path / names[index])) is not None:
                    bit_depth = max(bit_depth, _get_bit_depth(pixels))
        marks = [f"{name}/{(path / name).stat().st_size}" for name in names]
        digest = hashlib.sha256(os.fsencode("/".join(marks)) + (path / first_name).read_bytes())
        content_digest = hashlib.sha256(os.fsencode("/".join(names)) + first_pixels[::_DIGEST_ROW_STEP].tobytes())
        return cls(
            path=path,
            size=(first_pixels.shape[1], first_pixels.shape[0]),
            native_rate=defaults.RATE_HZ,
            times_s=np.arange(len(names)) / defaults.RATE_HZ,
            fingerprint=digest.hexdigest()[:32],
            content_fingerprint=content_digest.hexdigest()[:32],
            warnings=[],
            names=names,
            marks=marks,
            bit_depth=bit_depth,
        )

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def image_names(self) -> list[str]:
        return self.names

    def image_size(self, index: int) -> Size | None:
        """From the file's header, since the images need not all be one size."""
        if index not in self._sizes:
            with (
                suppress(OSError, IndexError, Image.DecompressionBombError),
                Image.open(self.path / self.names[index]) as image,
            ):
                exif = Image.Image.getexif(image)  # a PNG's own method decodes the whole image
                on_its_side = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                self._sizes[index] = (image.height, image.width) if on_its_side else image.size
        return self._sizes.get(index)

    def has_constant_size(self, indices: range) -> bool:
        """An image whose header cannot be read does not count."""
        return len(set(filter(None, map(self.image_size, indices)))) <= 1

    def grid(self, rate: float) -> FrameGrid:
        """Images carry no clock, so `rate` says how fast they were taken."""
        return FrameGrid(check_rate(rate), np.arange(self.frame_count))

    def reader(self, threads: int = 0) -> _FolderReader:
        return _FolderReader(self.path, self.names, self.bit_depth)


@dataclass
class _Image:
    index: int
    size: Size
    full: Array
    damaged: bool = False

    def pixels(self, size: Size | None = None) -> Array:
        return cv2.resize(self.full, size, interpolation=cv2.INTER_AREA) if size else self.full


@dataclass
class _FolderReader:
    folder: Path
    names: list[str]
    bit_depth: int

    def pictures(self, indices: Sequence[int]) -> Generator[Picture]:
        for index in indices:
            if (pixels := _decode_image(self.folder / self.names[index])) is not None:
                yield _Image(index, (pixels.shape[1], pixels.shape[0]), _scale_to_8_bits(pixels, self.bit_depth))

    def close(self) -> None:
        pass


def _decode_image(path: Path) -> Array | None:
    """Return upright BGR pixels with the file's own sample type, or None if it cannot be decoded."""
    with suppress(OSError, cv2.error):
        # With IMREAD_COLOR, OpenCV refuses grayscale floating-point TIFF.
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        if pixels is not None:
            return cv2.merge([pixels] * 3) if pixels.ndim == 2 else pixels
    return None


def _get_bit_depth(pixels: Array) -> int:
    """Return the smallest sensor depth that holds every sample, or 1 for floating-point samples from 0 to 1.

    Cameras store 10, 12 or 14 bits in 16-bit files without saying so.
    """
    if pixels.dtype == np.uint8:
        return 8
    maximum = np.nan_to_num(pixels, posinf=0).max()
    if pixels.dtype.kind == "f" and maximum < 2:
        return 1
    return next((depth for depth in _BIT_DEPTHS if maximum < 2**depth), int(maximum).bit_length())


def _scale_to_8_bits(pixels: Array, min_bit_depth: int) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    full_scale = 2 ** max(min_bit_depth, _get_bit_depth(pixels)) - 1
    if pixels.dtype != np.uint16:
        pixels = np.nan_to_num(pixels.astype(np.float32)).clip(0, full_scale)
    return cv2.convertScaleAbs(pixels, alpha=255 / full_scale)
