"""What every tool and every drag offers. A drag only previews until it is dropped, which makes one undo step."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QPainter

from fishannot import edits
from fishannot.model import Box, RotatedBox
from fishannot_app.canvas.surface import Surface

Keys = Qt.KeyboardModifier
SHIFT, CTRL = Keys.ShiftModifier, Keys.ControlModifier
MIN_SIDE = 2.0


class Gesture:
    def __init__(self, surface: Surface, start: QPointF) -> None:
        self.surface, self.start, self.point = surface, start, start
        self.frame = surface.player.frame
        self.boxes: dict[int, RotatedBox] = {}
        """Where to draw these tracks' boxes while the drag lasts."""

    @property
    def box(self) -> Box:
        """Between where it began and where it is."""
        return Box.between(*self.surface.in_picture(self.start), *self.surface.in_picture(self.point))

    def drag(self, point: QPointF, keys: Keys) -> None:
        self.point = point

    def drop(self) -> None:
        for track_id, box in self.boxes.items():
            self.surface.session.edit(edits.reshape, track_id, self.frame, box)

    def click(self) -> None:
        """The button came up before the pointer had moved."""

    def cancel(self) -> None:
        pass

    def paint(self, painter: QPainter) -> None:
        pass


class Pan(Gesture):
    def __init__(self, surface: Surface, start: QPointF, on_click: Callable[[], object]) -> None:
        super().__init__(surface, start)
        self._on_click = on_click

    def drag(self, point: QPointF, keys: Keys) -> None:
        self.surface.pan(point - self.point)
        self.point = point

    def click(self) -> None:
        self._on_click()


class Tool(QObject):
    changed = Signal()
    hint = ""
    draws = False
    """It draws on the selected track, or starts a new one."""
    links = False
    """It works on whole tracks. Other tools hide the clutter of trails and ends."""

    def __init__(self, surface: Surface) -> None:
        super().__init__(surface.session)
        self.surface = surface

    @property
    def pending(self) -> bool:
        """It holds something half-drawn."""
        return False

    @property
    def replacing(self) -> int | None:
        """The track whose outline it is showing another for."""
        return None

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        raise NotImplementedError

    def double_click(self, point: QPointF, keys: Keys) -> Gesture | None:
        return self.press(point, keys)

    def hover(self, point: QPointF) -> tuple[int | None, Qt.CursorShape]:
        """The track to light up, and the cursor."""
        return None, Qt.CursorShape.CrossCursor

    def look_again(self) -> None:
        """The tool was taken up, or the frame or the view has changed."""

    def finish(self) -> None:
        """Keep what is half-drawn, if it amounts to anything."""
        self.cancel()

    def cancel(self) -> None:
        pass

    def take_back(self) -> None:
        """Undo the last click of what is half-drawn."""
        self.cancel()

    def erase(self, pointer: QPointF | None) -> None:
        """What Delete does in a tool that works within a fish. There it never deletes the track."""

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        pass
