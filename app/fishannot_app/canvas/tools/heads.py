"""Marking a fish's head and tail."""

from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from fishannot import edits
from fishannot.model import Point
from fishannot_app.canvas import painters
from fishannot_app.canvas.scene import Fish
from fishannot_app.canvas.surface import REACH_PX, Surface, apart
from fishannot_app.canvas.tools.base import Gesture, Keys, Pan, Tool

Ends = tuple[Point, Point]


class DragEnd(Gesture):
    """One end follows the pointer, and the other stays."""

    def __init__(self, tool: HeadTool, start: QPointF, fish: Fish | None, ends_at: Callable[[Point], Ends]) -> None:
        super().__init__(tool.surface, start)
        self._tool, self._fish, self._ends_at = tool, fish, ends_at

    def drop(self) -> None:
        self._tool.keep(self._fish, self._ends_at(self.surface.in_picture(self.point)))

    def click(self) -> None:
        self._tool.click(self.start)

    def paint(self, painter: QPainter) -> None:
        ends = self._ends_at(self.surface.in_picture(self.point))
        painters.paint_head_and_tail(painter, self.surface.view, ends, painters.WHITE)


class HeadTool(Tool):
    hint = (
        "Drag from a fish's head to its tail, or click one and then the other. Drag either to move it."
        " H finds them along the track, and Shift+H flips them."
    )

    def __init__(self, surface: Surface) -> None:
        super().__init__(surface)
        self._head: tuple[int, Point] | None = None

    @property
    def pending(self) -> bool:
        return self._head is not None

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        if self._head:
            return Pan(self.surface, point, lambda: self.click(point))
        fish, head = self.surface.selected_fish(), self.surface.in_picture(point)
        if fish and (ends := fish.state.head_and_tail):
            if apart(point, self.surface.to_widget(ends[0])) <= REACH_PX:
                return DragEnd(self, point, fish, lambda at: (at, ends[1]))
            if apart(point, self.surface.to_widget(ends[1])) <= REACH_PX:
                return DragEnd(self, point, fish, lambda at: (ends[0], at))
        return DragEnd(self, point, None, lambda at: (head, at))

    def click(self, point: QPointF) -> None:
        first, place = self._head, self.surface.in_picture(point)
        self._head = None if first else (self.surface.player.frame, place)
        if first:
            self.keep(None, (first[1], place))
        self.changed.emit()

    def keep(self, fish: Fish | None, ends: Ends) -> None:
        """Unless a fish is given, they go to the one that lies between them, and the selected one comes first."""
        surface, session = self.surface, self.surface.session
        middle, present = (surface.to_widget(ends[0]) + surface.to_widget(ends[1])) / 2, surface.fish()
        selected = [each for each in present if each.track_id == session.selected]
        if not (fish := fish or surface.fish_at(middle, selected) or surface.fish_at(middle, present)):
            session.refused.emit("There is no box between that head and tail. Draw the fish's box first.")
        elif session.edit(edits.set_head_and_tail, fish.track_id, fish.state.frame, ends):
            session.select(fish.track_id)

    def look_again(self) -> None:
        if self._head and self._head[0] != self.surface.player.frame:
            self.cancel()

    def cancel(self) -> None:
        self._head = None
        self.changed.emit()

    def erase(self, pointer: QPointF | None) -> None:
        if (fish := self.surface.selected_fish()) and fish.state.head_and_tail:
            self.surface.session.edit(edits.set_head_and_tail, fish.track_id, fish.state.frame, None)

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        if self._head:
            tail = self._head[1] if pointer is None else self.surface.in_picture(pointer)
            painters.paint_head_and_tail(painter, self.surface.view, (self._head[1], tail), painters.WHITE)
