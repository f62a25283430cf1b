"""The pictures on which some boxes lie."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from fishannot.model import Array, Spot
from fishannot.video.base import Picture, Video
from fishannot.video.grid import FrameGrid


def pictured(
    video: Video, grid: FrameGrid, spots: Iterable[Spot], pixels_of: Callable[[Picture], Array] = lambda x: x.pixels()
) -> Iterator[tuple[Spot, Array]]:
    """Each spot with its whole picture, in frame order. Those on frames that cannot be decoded are left out."""
    by_index = defaultdict(list)
    for spot in spots:
        by_index[grid.video_frame(spot.frame)].append(spot)
    with closing(video.reader()) as reader:
        for picture in reader.pictures(sorted(by_index)):
            pixels = pixels_of(picture)
            yield from ((spot, pixels) for spot in by_index[picture.index])
