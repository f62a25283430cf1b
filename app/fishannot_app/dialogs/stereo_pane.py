"""One camera's picture in the stereo dialog, on which a head and a tail are marked."""

import cv2
import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPolygonF, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from fishannot.model import Array, Point
from fishannot_app import theme
from fishannot_app.canvas import painters
from fishannot_app.frames import image_of

END_COLOURS = ("#ffd83d", "#ff5fc8")
_REACH_PX, _MAX_ZOOM = 10, 60


class Pane(QWidget):
    """A click places the head, and the next the tail. Either can be dragged; a drag elsewhere pans."""

    marked = Signal()

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.pixels: Array | None = None
        self.ends: list[Point] = []
        self.guides: list[Array] = []
        self._image, self._zoom, self._centre = QImage(), 1.0, QPointF()
        self._pressed, self._last, self._moved = QPointF(), QPointF(), False
        self._held: int | None = None
        self.setMinimumSize(320, 240)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def show_picture(self, pixels: Array | None) -> None:
        self.pixels, first = pixels, self._centre.isNull()
        self._image = QImage() if pixels is None else image_of(cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)).copy()
        self._centre = self._image.rect().toRectF().center() if first else self._centre
        self.update()

    def look_at(self, points: list[Point]) -> None:
        """Close enough to mark them well."""
        self._centre = QPointF(*np.mean(points, axis=0).tolist())
        self._zoom = float(np.clip(self._image.width() / max(3 * np.ptp(points, axis=0).max(), 1), 1, 8))
        self.update()

    @property
    def view(self) -> QTransform:
        scale = self._zoom * min(
            self.width() / max(self._image.width(), 1), self.height() / max(self._image.height(), 1)
        )
        shift = self.rect().toRectF().center() - self._centre * scale
        return QTransform(scale, 0, 0, scale, shift.x(), shift.y())

    def _in_picture(self, point: QPointF) -> Point:
        place = self.view.inverted()[0].map(point)
        return min(max(place.x(), 0), self._image.width()), min(max(place.y(), 0), self._image.height())

    def wheelEvent(self, event: QWheelEvent) -> None:
        before = self.view.inverted()[0].map(event.position())
        self._zoom = min(max(self._zoom * 1.25 ** (event.angleDelta().y() / 120), 1), _MAX_ZOOM)
        self._centre += before - self.view.inverted()[0].map(event.position())
        self._centre = self._image.rect().toRectF().center() if self._zoom == 1 else self._centre
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()
        gaps = [(self.view.map(QPointF(*end)) - self._pressed).manhattanLength() for end in self.ends]
        self._held, self._moved = int(np.argmin(gaps)) if min(gaps, default=np.inf) < _REACH_PX else None, False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._moved |= (event.position() - self._pressed).manhattanLength() > 3
        if self._held is not None and self._held < len(self.ends):
            self.ends[self._held] = self._in_picture(event.position())
        elif self._moved:
            self._centre -= (event.position() - self._last) / self.view.m11()
        self._last = event.position()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked = self._held is None and not self._moved and event.button() == Qt.MouseButton.LeftButton
        if self.pixels is not None and (clicked or self._held is not None):
            self.ends = [*self.ends[: len(self.ends) % 2], self._in_picture(event.position())] if clicked else self.ends
            self.marked.emit()
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self.view
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.tint(theme.BACKDROP))
            painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
            painter.drawImage(view.mapRect(self._image.rect().toRectF()), self._image)
            for guide, colour in zip(self.guides, END_COLOURS, strict=False):
                painter.setPen(painters.pen(colour, alpha=170, dashed=True))
                painter.drawPolyline(view.map(QPolygonF([QPointF(*point) for point in guide[::10].tolist()])))
            places = [view.map(QPointF(*end)) for end in self.ends]
            painters.paint_line(painter, places)
            for place, name, colour in zip(places, ("head", "tail"), END_COLOURS, strict=False):
                painter.setPen(painters.pen(colour, 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawEllipse(place, 6, 6)
                painters.paint_tag(painter, place + QPointF(9, -9), name, theme.tint(colour))
            painters.paint_remark(painter, QPointF(0, 0), self.title)
