"""Links to a place in any listed video."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from fishannot.model import Box
from fishannot.video import Video
from fishannot_app.catalogue import Catalogue
from fishannot_app.player import Player
from fishannot_app.session import Pointer, Session

TRUE_COLOUR, WRONG_COLOUR = "#5dffa8", "#ff7a7a"


class Place(NamedTuple):
    kind: str
    detail: str
    video: Path
    rate: float
    frame: int = 0
    """At that rate, which need not be the window's."""
    track: int | None = None
    """Only if it is one of the window's own."""
    boxes: tuple[tuple[Box, str, str], ...] = ()
    """Each with a caption and a colour."""


class Guide(QObject):
    arrived = Signal(object)
    """With the box to bring into view, if there is one."""

    def __init__(self, session: Session, player: Player, catalogue: Catalogue) -> None:
        super().__init__(session)
        self._session, self._player, self._catalogue = session, player, catalogue

    def go(self, place: Place) -> None:
        clip = self._session.clip
        if clip and clip.video.path == place.video and not self._catalogue.opening:
            self._arrive(place, clip.video)
        else:
            self._catalogue.show(place.video, lambda video: self._arrive(place, video))

    def _arrive(self, place: Place, video: Video) -> None:
        index = video.grid(place.rate).video_frame(place.frame)
        self._session.point_at([Pointer(index, *each) for each in place.boxes])
        self._session.select(place.track)
        self._player.show_picture(index)
        self.arrived.emit(_with_surroundings(place.boxes[0][0], video.size) if place.boxes else None)


def _with_surroundings(box: Box, size: tuple[int, int]) -> Box | None:
    if not box.iou(Box(0, 0, *size)):
        return None
    return box.turned()._replace(width=max(box.width, size[0] / 8), height=max(box.height, size[1] / 8)).unturned()
