"""Pictures out, as MP4, PNG or JPEG."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from fishannot.errors import OutputError
from fishannot.files import replacing, writing
from fishannot.model import Array
from fishannot.video.base import Size


@contextmanager
def recording(path: Path, fps: float, size: Size) -> Iterator[Callable[[Array], None]]:
    """Give a function that takes each BGR picture. The file appears whole or not at all."""
    rate = Fraction(fps).limit_denominator(1001)
    try:
        with replacing(path) as partial, av.open(str(partial.absolute()), "w", format="mp4") as container:
            stream = container.add_stream("libx264", rate, {"crf": "20", "preset": "superfast", "g": str(round(fps))})
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.width, stream.codec_context.height = (side + side % 2 for side in size)
            yield lambda picture: container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def write_picture(path: Path, picture: Array) -> None:
    with writing(path, binary=True) as file:
        file.write(cv2.imencode(path.suffix, picture)[1].tobytes())
