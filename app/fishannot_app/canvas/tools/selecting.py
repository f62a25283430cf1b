"""Choosing fish, and dragging them: to move, resize or turn a box, or onto another track."""

import math

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from fishannot.model import RotatedBox
from fishannot_app.canvas import painters
from fishannot_app.canvas.scene import Fish
from fishannot_app.canvas.surface import Surface
from fishannot_app.canvas.tools.base import CTRL, MIN_SIDE, SHIFT, Gesture, Keys, Pan, Tool
from fishannot_app.linking import LinkDrag

_TURN_STEP = math.radians(15)


class Resize(Gesture):
    def __init__(self, surface: Surface, start: QPointF, fish: Fish, handle: tuple[int, int]) -> None:
        super().__init__(surface, start)
        self._fish, self._handle = fish, np.array(handle)

    def drag(self, point: QPointF, keys: Keys) -> None:
        """The sides opposite the handle stay where they are."""
        box = self._fish.box
        size = np.maximum((box.width, box.height), MIN_SIDE)
        box = box._replace(width=size[0], height=size[1])
        start, now = box.from_picture([self.surface.to_picture(self.start), self.surface.to_picture(point)])
        growth = np.maximum((now - start) * self._handle / 2, MIN_SIDE / size - 1)
        (x, y), (width, height) = box.to_picture(growth * self._handle).tolist(), (size * (1 + growth)).tolist()
        self.boxes = {self._fish.track_id: RotatedBox(x, y, width, height, box.angle)}


class Turn(Gesture):
    def __init__(self, surface: Surface, start: QPointF, fish: Fish) -> None:
        super().__init__(surface, start)
        self._fish = fish

    def drag(self, point: QPointF, keys: Keys) -> None:
        box, (x, y) = self._fish.box, self.surface.to_picture(point)
        angle = math.atan2(x - box.x, box.y - y)
        angle = round(angle / _TURN_STEP) * _TURN_STEP if keys & SHIFT else angle
        self.boxes = {self._fish.track_id: box._replace(angle=angle)}


class Carry(Gesture):
    """Carry a fish, or the end of a track that has gone, to another track. A fish dropped on open water moves."""

    def __init__(self, surface: Surface, start: QPointF, fish: Fish, is_end: bool) -> None:
        super().__init__(surface, start)
        self._fish, self._is_end = fish, is_end
        self._link = LinkDrag(surface.session, fish.track_id)

    def drag(self, point: QPointF, keys: Keys) -> None:
        self.point, surface, own = point, self.surface, self._fish.track_id
        ends = [end for end in surface.ends() if end.track_id != own]
        starts = surface.scene.starts_after(own, self.frame)
        dot = surface.dot_at(point, starts + ends)
        under = dot or surface.fish_at(point, surface.fish()) or surface.fish_at(point, starts)
        target = under if under and under.track_id != own and not keys & SHIFT else None
        on_this_frame = bool(target and target.state.frame == self.frame)
        self._link.aim(target.track_id if target else None, self.frame, by_ends=self._is_end or not on_this_frame)
        self.boxes = {}
        if target is None and not self._is_end:
            box = self._fish.box
            x, y = surface.in_picture(surface.to_widget(box[:2]) + point - self.start)
            self.boxes = {own: box._replace(x=x, y=y)}

    def drop(self) -> None:
        self._link.drop()
        super().drop()

    def cancel(self) -> None:
        self._link.cancel()

    def paint(self, painter: QPainter) -> None:
        if not self.boxes:
            painters.paint_link(painter, self.surface.to_widget(self._fish.box[:2]), self.point, self._link.caption)


class Lasso(Gesture):
    """It takes the fish, and the ends of tracks, whose middles it goes around."""

    def __init__(self, surface: Surface, start: QPointF, adding: bool) -> None:
        super().__init__(surface, start)
        self._path, self._adding = [start], adding or surface.session.merging

    def drag(self, point: QPointF, keys: Keys) -> None:
        self._path.append(point)

    def drop(self) -> None:
        surface, loop = self.surface, QPolygonF(self._path)
        places = ((fish.track_id, surface.to_widget(fish.box[:2])) for fish in surface.fish() + surface.ends())
        caught = [track_id for track_id, place in places if loop.containsPoint(place, Qt.FillRule.WindingFill)]
        surface.session.select_all([*surface.session.selection, *caught] if self._adding else caught)

    def click(self) -> None:
        surface, session = self.surface, self.surface.session
        starts = [] if session.selected is None else surface.scene.starts_after(session.selected, self.frame)
        if fish := surface.dot_at(self.start, surface.ends() + starts) or surface.fish_at(self.start, surface.fish()):
            session.choose(fish.track_id, self._adding)
        elif not self._adding:
            session.select(None)

    def paint(self, painter: QPainter) -> None:
        painters.paint_line(painter, [*self._path, self.start])


class SelectTool(Tool):
    links = True
    hint = (
        "Drag a fish onto another to swap them from this frame, or onto open water to move it."
        " Drag the dot at a track's end onto another to join them. Ctrl adds to the selection."
    )

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        surface, session = self.surface, self.surface.session
        if keys & CTRL or session.merging:
            return Lasso(surface, point, adding=True)
        fish, handle, is_end = self._under(point)
        if fish is None:
            return Pan(surface, point, lambda: session.select(None))
        session.select(fish.track_id)
        if handle == painters.TURNING:
            return Turn(surface, point, fish)
        return Resize(surface, point, fish, handle) if handle else Carry(surface, point, fish, is_end)

    def hover(self, point: QPointF) -> tuple[int | None, Qt.CursorShape]:
        fish, handle, _ = self._under(point)
        if fish is None:
            return None, Qt.CursorShape.ArrowCursor
        return fish.track_id, Qt.CursorShape.SizeAllCursor if handle else Qt.CursorShape.OpenHandCursor

    def _under(self, point: QPointF) -> tuple[Fish | None, tuple[int, int] | None, bool]:
        """The fish, the handle of its box if the pointer is on one, and whether it is the end of a track."""
        surface = self.surface
        selected = surface.selected_fish() if len(surface.session.selection) == 1 else None
        if selected and (handle := surface.handle_at(point, selected)):
            return selected, handle, False
        end = surface.dot_at(point, surface.ends())
        return end or surface.fish_at(point, surface.fish()), None, end is not None


class LassoTool(Tool):
    links = True
    hint = "Drag a loop around fish to select them. Ctrl adds to the selection."

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return Lasso(self.surface, point, adding=bool(keys & (CTRL | SHIFT)))
