"""Training examples on disk, memory-mapped so that data loader processes share one copy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.training.examples import Example

_BYTES_PER_PIXEL = 9
"""Four for each of the two planes, and one for the instance map."""
_NO_PIXELS = np.zeros((0, 0, 4), np.uint8)


class StoredExample(NamedTuple):
    """A reference to an example's pixels in a file. It is cheap to pickle."""

    path: Path
    offset: int
    height: int
    width: int
    labels: Example
    """The example without its pixels."""

    def load(self) -> Example:
        """Return the example, with read-only pixels that are paged in on access."""
        pixel_count = self.height * self.width
        data = np.asarray(np.memmap(self.path, np.uint8, "r", self.offset, _BYTES_PER_PIXEL * pixel_count))
        current, background = data[: 8 * pixel_count].reshape(2, self.height, self.width, 4)
        instance_map = data[8 * pixel_count :].reshape(self.height, self.width)
        return replace(self.labels, planes=Planes(current, background), owners=instance_map)


def write_examples(path: Path, examples: Iterable[Example]) -> Iterator[StoredExample]:
    """Write the pixels of `examples` to a new file at `path`. They can be loaded once the iterator is exhausted."""
    with path.open("wb") as file:
        for example in examples:
            labels = replace(example, planes=Planes(_NO_PIXELS, _NO_PIXELS), owners=_NO_PIXELS)
            yield StoredExample(path, file.tell(), example.owners.shape[0], example.owners.shape[1], labels)
            for array in (*example.planes, example.owners):
                file.write(array.tobytes())
