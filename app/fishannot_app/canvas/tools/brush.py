"""Painting a mask, and rubbing it out."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPen

from fishannot.model.painting import painted
from fishannot_app.canvas import painters
from fishannot_app.canvas.surface import Surface
from fishannot_app.canvas.tools.base import SHIFT, Gesture, Keys, Tool
from fishannot_app.theme import BACKDROP, tint

RADII_PX = (2, 60)


class Stroke(Gesture):
    def __init__(self, surface: Surface, start: QPointF, radius_px: int, erase: bool) -> None:
        super().__init__(surface, start)
        self._path, self._radius_px, self._erase = [start], radius_px, erase

    def drag(self, point: QPointF, keys: Keys) -> None:
        self._path.append(point)

    def drop(self) -> None:
        """It paints on the selected track. Without one, on the first fish that it touched, or a new one."""
        surface, track_id, fish = self.surface, self.surface.session.selected, self.surface.selected_fish()
        if track_id is None:
            touched = (surface.fish_at(point, surface.fish()) for point in self._path[: None if self._erase else 1])
            fish = next(filter(None, touched), None)
            track_id = fish.track_id if fish else None
        old, stroke = fish.state.shape if fish else None, np.array([surface.to_picture(at) for at in self._path])
        radius, size = self._radius_px / surface.scale, surface.picture_size
        if (mask := painted(old, stroke, radius, self._erase, size)) is not old:
            surface.draw(track_id, self.frame, mask)

    click = drop

    def paint(self, painter: QPainter) -> None:
        colour = BACKDROP if self._erase else self.surface.colour_of(self.surface.session.selected)
        painter.setPen(
            QPen(tint(colour, 140), 2 * self._radius_px, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
        )
        painter.drawPolyline(self._path)


class BrushTool(Tool):
    hint = "Paint the mask; Shift rubs out. [ and ] change the size, and a right click chooses another fish."
    draws = True
    erases = False

    def __init__(self, surface: Surface) -> None:
        super().__init__(surface)
        self.radius_px = 10

    def set_radius(self, radius_px: int) -> None:
        self.radius_px = min(max(radius_px, RADII_PX[0]), RADII_PX[1])
        self.changed.emit()

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return Stroke(self.surface, point, self.radius_px, self.erases != bool(keys & SHIFT))

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        if pointer is not None:
            painter.setPen(painters.pen(painters.WHITE, dashed=self.erases))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(pointer, self.radius_px, self.radius_px)


class EraserTool(BrushTool):
    hint = "Rub out part of a mask; Shift paints. [ and ] change the size, and a right click chooses another fish."
    draws = False
    erases = True
