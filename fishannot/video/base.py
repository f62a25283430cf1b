"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fishannot.errors import VideoError
from fishannot.model import Array
from fishannot.video.field_numbering import FieldNumbering
from fishannot.video.geometry import PictureGeometry
from fishannot.video.grid import FrameGrid

Size = tuple[int, int]
"""Width and height."""


class Picture(Protocol):
    """One decoded frame. Converting its pixels costs time, so that waits until they are asked for."""

    index: int
    size: Size
    damaged: bool

    def pixels(self, size: Size | None = None) -> Array:
        """The displayed picture as (height, width, 3) uint8 BGR, scaled to `size` if given."""


class Reader(Protocol):
    """An open decoder, for one thread and one `pictures` call at a time."""

    def pictures(self, indices: Sequence[int]) -> Generator[Picture]:
        """The video frames with these increasing indices. Those that cannot be decoded are left out."""

    def close(self) -> None: ...


@dataclass(eq=False)
class Video(ABC):
    """A video's index. It holds no open file, so it can be shared between threads and sent to a worker."""

    path: Path
    size: Size
    """Of the displayed picture: upright, with square pixels."""
    native_rate: float
    times_s: Array
    """When each video frame is shown, from 0."""
    fingerprint: str
    """The same for the same file under any name."""
    content_fingerprint: str
    """The same for the same footage, also after its tags are edited."""
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def footage_id(self) -> str:
        """Equal for duplicates. A folder's `content_fingerprint` reads one image, which is too little for that."""
        return self.fingerprint if self.image_names else self.content_fingerprint

    @property
    def frame_count(self) -> int:
        return len(self.times_s)

    @property
    def length_s(self) -> float:
        return float(self.times_s[-1]) + 1 / self.native_rate

    @property
    def chapters(self) -> list[tuple[Path, int]]:
        """Each of its files, with its first video frame."""
        return [(self.path, 0)]

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in self.image_names] or [path for path, _ in self.chapters]

    @property
    def image_names(self) -> list[str]:
        """The file name of each frame, for a folder of images."""
        return []

    @property
    def geometry(self) -> PictureGeometry:
        return PictureGeometry.from_size(self.size)

    @property
    def field_numbering(self) -> FieldNumbering | None:
        """None unless the video is field-coded."""
        return None

    def image_size(self, index: int) -> Size | None:
        return self.size

    def has_constant_size(self, indices: range) -> bool:
        """Return whether these video frames all have one size. Only the images of a folder can differ."""
        return True

    def key_frame_before(self, index: int) -> int:
        """The video frame, at or before this one, from which decoding starts."""
        return index

    def grid(self, rate: float) -> FrameGrid:
        return FrameGrid.over(self.times_s, self.native_rate, rate)

    @abstractmethod
    def reader(self, threads: int = 0) -> Reader:
        """With no number of `threads`, it takes all cores. One thread does the most for its time."""

    def read(self, index: int) -> Array:
        """One video frame as (height, width, 3) uint8 BGR. For many frames, a `reader` is faster."""
        if not 0 <= index < self.frame_count:
            raise VideoError(f"{self.path}: has no frame {index}; the last is {self.frame_count - 1}")
        with closing(self.reader()) as reader:
            for picture in reader.pictures([index]):
                return picture.pixels()
        raise VideoError(f"{self.path}: frame {index} is damaged and cannot be decoded")
