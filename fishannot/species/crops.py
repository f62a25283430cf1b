"""The pictures of fish that a network is shown."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from fishannot.model import Array, Box, Spot
from fishannot.model.geometry import box_areas
from fishannot.species.settings import SpeciesSettings
from fishannot.video import Video
from fishannot.video.spots import pictured

SIDE = 112
_SMALL_PX, _AT_ONCE, _ONE_IN = 7000, 48, 2


class Glimpses(NamedTuple):
    """Some boxes of each fish."""

    fish: Array
    frames: Array
    boxes: Array

    def take(self, rows: Array) -> Glimpses:
        return Glimpses(*(column[rows] for column in self))

    def sampled(self, most: int) -> Glimpses:
        """Evenly spread along each fish's track. Neighbouring frames say little more than one."""
        order, counts = np.lexsort((self.frames, self.fish)), np.unique(self.fish, return_counts=True)[1]
        taken = (counts // _ONE_IN).clip(1, most)
        places = np.arange(taken.sum()) - np.repeat(np.cumsum(taken) - taken, taken)
        firsts, steps = np.repeat(np.cumsum(counts) - counts, taken), np.repeat(counts / taken, taken)
        return self.take(order[firsts + ((places + 0.5) * steps).astype(int)])


class Crops(NamedTuple):
    fish: Array
    pixels: Array
    """(n, SIDE, SIDE, 3) uint8 RGB."""
    small: Array

    def take(self, rows: Array | slice) -> Crops:
        return Crops(*(column[rows] for column in self))


def crops_of(video: Video, rate: float, glimpses: Glimpses, settings: SpeciesSettings) -> Iterator[Crops]:
    """Some at a time, in frame order. Boxes on frames that cannot be decoded are left out."""
    rows: dict[Spot, list[int]] = defaultdict(list)
    for row, (frame, box) in enumerate(zip(glimpses.frames.tolist(), glimpses.boxes.tolist(), strict=True)):
        rows[Spot(frame, Box(*box))].append(row)
    small = box_areas(glimpses.boxes) < _SMALL_PX
    cut = (
        (row, _crop(pixels, spot.box, settings))
        for spot, pixels in pictured(video, video.grid(rate), rows)
        for row in rows[spot]
    )
    while some := list(islice(cut, _AT_ONCE)):
        places, pictures = map(np.array, zip(*some, strict=True))
        yield Crops(glimpses.fish[places], pictures, small[places])


def _crop(pixels: Array, box: Box, settings: SpeciesSettings) -> Array:
    """Stretched to a square, which measured better than keeping its shape."""
    size = pixels.shape[1::-1]
    width, height = (
        np.multiply((box.width, box.height), settings.enlarge).round().clip(2, np.multiply(size, 2))
    ).astype(int)
    x, y = np.clip(np.subtract(box.centre, 0.5), 0, size).tolist()
    part = cv2.getRectSubPix(pixels, (int(width), int(height)), (x, y))
    part = cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_AREA if width > SIDE else cv2.INTER_CUBIC)
    if settings.grey:
        return cv2.cvtColor(cv2.cvtColor(part, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(part, cv2.COLOR_BGR2RGB)
