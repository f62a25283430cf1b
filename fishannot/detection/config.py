"""The network architectures, and the layout of their outputs. Networks and postprocessing both follow this module."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fishannot.model import Array

MASK_STRIDE = 2
MASK_FEATURE_COUNT = 8
KERNEL_SIZE = MASK_FEATURE_COUNT + 6
"""One weight per mask feature, and one per term of `compute_position_terms`."""
MASK_WINDOW = 1.3
"""The extent that a mask may cover, as a multiple of its box's width and height."""

SOLO = "solo"
PYRAMID = "pyramid"


class ArchitectureConfig(NamedTuple):
    architecture: str
    size: str
    backbone: str
    """The model name in timm, and on the Hugging Face hub after "timm/"."""
    width: int
    """The channel count of the detection head."""
    pixel_count: int
    """Frames are scaled to about this many input pixels."""
    strides: tuple[int, ...]
    """Input pixels per grid cell at each output level, finest first."""
    cost: float
    """CPU time per frame, relative to the small solo network."""


_MOBILENET = "mobilenetv3_large_100.ra_in1k"
_RESNET = "resnet50.a1_in1k"
CONFIGS = {
    (config.architecture, config.size): config
    for config in (
        ArchitectureConfig(PYRAMID, "small", _MOBILENET, 64, 704 * 384, (4, 8, 16, 32), 1.9),
        ArchitectureConfig(PYRAMID, "large", _RESNET, 192, 1024 * 576, (4, 8, 16, 32), 20),
        ArchitectureConfig(SOLO, "small", _MOBILENET, 64, 512 * 288, (8,), 1),
        ArchitectureConfig(SOLO, "large", _RESNET, 192, 1024 * 576, (8,), 20),
    )
}
SIZES = ("small", "large")
DEFAULT_CONFIG = CONFIGS[PYRAMID, "small"]


class Outputs(NamedTuple):
    """Network outputs for one image. Cells are ordered by level, then row, then column."""

    logits: Array
    """Shape (cells,): log odds that a fish is centered near the cell."""
    ltrb_distances: Array
    """Shape (cells, 4): input pixels from the cell's center to the box's left, top, right and bottom."""
    kernels: Array
    """Shape (cells, KERNEL_SIZE): the weights that turn `mask_features` into the cell's mask."""
    mask_features: Array
    """Shape (MASK_FEATURE_COUNT, height / MASK_STRIDE, width / MASK_STRIDE)."""
    strides: tuple[int, ...]

    @property
    def input_shape(self) -> tuple[int, int]:
        """The input's height and width in pixels."""
        _, height, width = self.mask_features.shape
        return height * MASK_STRIDE, width * MASK_STRIDE

    @property
    def cell_centers(self) -> Array:
        return compute_cell_centers(*self.input_shape, self.strides)


Run = Callable[[Array], Outputs]
"""Maps encoded input channels, (height, width, 8) uint8, to outputs. Must be thread-safe."""


@lru_cache(16)
def compute_cell_centers(height: int, width: int, strides: tuple[int, ...]) -> Array:
    """Return shape (cells, 2) float32: x and y of every cell, in input pixels."""
    levels = []
    for stride in strides:
        y, x = np.mgrid[stride / 2 : height : stride, stride / 2 : width : stride]
        levels.append(np.stack([x.ravel(), y.ravel()], axis=1))
    return np.concatenate(levels).astype(np.float32)


def compute_position_terms(x: Array, y: Array) -> Array:
    """Return shape (6, len(y), len(x)): the monomials up to degree 2 of coordinates that span [-1, 1] across a box."""
    terms = np.empty((6, len(y), len(x)), np.float32)
    y = y[:, None]
    terms[0] = 1
    for index, term in enumerate((x, y, x * x, y * y, x * y), 1):
        terms[index] = term
    return terms
