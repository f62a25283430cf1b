"""Drawing a box: for a track, or around a fish to follow."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from fishannot.edits.seams import guessed
from fishannot_app.canvas import painters
from fishannot_app.canvas.surface import Surface
from fishannot_app.canvas.tools.base import MIN_SIDE, Gesture, Keys, Tool


class DrawBox(Gesture):
    def __init__(self, surface: Surface, start: QPointF, track_id: int | None) -> None:
        super().__init__(surface, start)
        self._track_id = track_id

    def drop(self) -> None:
        if min(self.box.width, self.box.height) >= MIN_SIDE:
            self.surface.draw(self._track_id, self.frame, self.box)

    def paint(self, painter: QPainter) -> None:
        surface = self.surface
        painters.paint_box(painter, surface.view, self.box.turned(), surface.colour_of(self._track_id), lit=True)


class Follow(DrawBox):
    """A click follows the track or the fish under it, and a drag the fish in its box."""

    def drop(self) -> None:
        if min(self.box.width, self.box.height) >= MIN_SIDE:
            self.surface.session.follow_asked.emit(self.frame, self.box)

    def click(self) -> None:
        surface = self.surface
        fish, point = surface.fish_at(self.start, surface.fish()), surface.to_picture(self.start)
        if fish or point == surface.in_picture(self.start):
            surface.session.follow_asked.emit(self.frame, fish.track_id if fish else point)


class BoxTool(Tool):
    hint = "Drag a box around a fish. Step on and draw again: the frames between are filled in."
    draws = links = True

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        """It draws the selected track's box if that has none here, or only an interpolated one."""
        fish = self.surface.selected_fish()
        return DrawBox(self.surface, point, None if fish and not guessed(fish.state) else self.surface.session.selected)


class FollowTool(Tool):
    links = True
    hint = (
        "Click a fish, or drag a box around it, to follow it on and back."
        " Click a track to carry it on, or to start it again from a box that you have corrected."
    )

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return Follow(self.surface, point, None)

    def hover(self, point: QPointF) -> tuple[int | None, Qt.CursorShape]:
        fish = self.surface.fish_at(point, self.surface.fish())
        return fish.track_id if fish else None, Qt.CursorShape.CrossCursor
