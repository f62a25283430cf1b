"""Decoding for the viewer: on its own thread, and for the newest request only."""

import threading
from contextlib import closing
from typing import NamedTuple

from PySide6.QtCore import QObject, QThread, Signal
from PySide6.QtGui import QImage

from fishannot.errors import FishannotError
from fishannot.model import Array
from fishannot.video import Video
from fishannot.video.viewing import FrameSource, Still, Wish

_PAINT_S = 0.018


class Shown(NamedTuple):
    video_frame: int
    position: float
    """In annotation frames: whole on one of them, fractional between two."""
    still: Still | None
    """None if the frame cannot be decoded."""


def image_of(pixels: Array) -> QImage:
    """A view of BGRA pixels, which must outlive it."""
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGB32)


class FrameServer(QThread):
    served = Signal(object)
    failed = Signal(object)

    def __init__(self, owner: QObject, video: Video) -> None:
        super().__init__(owner)
        self._video = video
        self._wake = threading.Condition()
        self._request: tuple[Wish, float, bool] | None = None
        self._stopping = False

    def request(self, wish: Wish, position: float, playing: bool) -> None:
        with self._wake:
            self._request = wish, position, playing
            self._wake.notify()

    def stop(self) -> None:
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self.wait()

    def run(self) -> None:
        try:
            with closing(FrameSource(self._video)) as source:
                while request := self._next_request():
                    wish, position, playing = request
                    self.served.emit(Shown(wish.video_frame, position, source.still(wish)))
                    with self._wake:  # decoding ahead takes every core, so let the window paint first
                        self._wake.wait_for(lambda: self._request or self._stopping, 0 if playing else _PAINT_S)
                    while not (self._request or self._stopping) and source.prepare(wish):
                        pass
        except FishannotError as error:
            self.failed.emit(error)

    def _next_request(self) -> tuple[Wish, float, bool] | None:
        with self._wake:
            self._wake.wait_for(lambda: self._request or self._stopping)
            request, self._request = self._request, None
        return None if self._stopping else request
