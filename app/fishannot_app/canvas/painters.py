"""One function for each kind of mark. They paint in the widget's pixels; `view` maps the picture's to those."""

import math
from functools import cache

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from fishannot.model import Point, Region, RotatedBox
from fishannot_app.canvas.scene import Fish, outline_of
from fishannot_app.theme import INK, tint

HANDLES = ((-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0))
"""In a box's own coordinates."""
TURNING = (0, 0)
"""Stands for the handle that turns a box."""
WHITE = "#ffffff"
_TURNING_PX = 22
_SHADOW, _PLATE = "#050a10", QColor(12, 16, 22, 235)
_TRAIL_ALPHAS = (220, 140, 60)
_TRAIL_PIECE = 5
_UNIT_BOX = QPolygonF(QRectF(-1, -1, 2, 2))
_UNIT_SIDES = [QLineF(_UNIT_BOX.at(side), _UNIT_BOX.at(side + 1)) for side in range(4)]


@cache
def pen(colour: str, width: float = 1, alpha: int = 255, dashed: bool = False) -> QPen:
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return QPen(tint(colour, alpha), width, style, Qt.PenCapStyle.SquareCap, Qt.PenJoinStyle.BevelJoin)


def from_unit_box(box: RotatedBox) -> QTransform:
    turned = QTransform.fromTranslate(box.x, box.y).rotateRadians(box.angle)
    return turned.scale(max(box.width, 1e-3) / 2, max(box.height, 1e-3) / 2)


def corners(box: RotatedBox, view: QTransform) -> QPolygonF:
    return (from_unit_box(box) * view).map(_UNIT_BOX)


def view_of(fish: Fish, view: QTransform) -> QTransform:
    """For what is stored with its state, so that it moves with the box."""
    stored = fish.state.outline_box
    return view if stored == fish.box else from_unit_box(stored).inverted()[0] * from_unit_box(fish.box) * view


def paint_outline(painter: QPainter, outline: QPainterPath, colour: str, lit: bool) -> None:
    painter.setPen(pen(colour))
    painter.setBrush(tint(colour, 95 if lit else 50))
    painter.drawPath(outline)


def paint_mask(painter: QPainter, view: QTransform, fish: Fish, colour: str, lit: bool) -> None:
    if fish.state.shape:
        paint_outline(painter, view_of(fish, view).map(outline_of(fish.state.shape)), colour, lit)


def paint_box(
    painter: QPainter, view: QTransform, box: RotatedBox, colour: str, lit: bool, dashed: bool = False
) -> None:
    """A dark edge under the colour keeps it readable on sand and sunlit water."""
    to_view, width = from_unit_box(box) * view, 2.5 if lit else 1.5
    sides = [to_view.map(side) for side in _UNIT_SIDES]  # Qt draws these three times as fast as a polygon
    if not dashed:
        painter.setPen(pen(_SHADOW, width + 1.5, 150))
        painter.drawLines(sides)
    painter.setPen(pen(colour, width, dashed=dashed))
    painter.drawLines(sides)


def paint_trail(painter: QPainter, view: QTransform, trail: list[QPointF], colour: str) -> None:
    """It fades towards its oldest point."""
    line = view.map(QPolygonF(trail[::-1]))
    for piece, alpha in zip(range(0, len(trail) - 1, _TRAIL_PIECE), _TRAIL_ALPHAS, strict=False):
        painter.setPen(pen(colour, 2, alpha))
        painter.drawPolyline(line.mid(piece, _TRAIL_PIECE + 1))


def paint_head_and_tail(painter: QPainter, view: QTransform, ends: tuple[Point, Point], colour: str) -> None:
    head, tail = (view.map(QPointF(*end)) for end in ends)
    painter.setPen(pen(colour))
    painter.drawLine(head, tail)
    painter.setPen(pen(_SHADOW))
    painter.setBrush(tint(colour))
    painter.drawRect(QRectF(tail.x() - 2, tail.y() - 2, 4, 4))
    painter.setBrush(tint("#ff3b30"))
    painter.drawEllipse(head, 4, 4)


def paint_region(painter: QPainter, view: QTransform, region: Region, lit: bool) -> None:
    """One that fish may swim through is hatched, and one that they may not is cross-hatched."""
    painter.setPen(pen(WHITE, 2 if lit else 1, 255 if lit else 170, dashed=not lit))
    hatch = Qt.BrushStyle.BDiagPattern if region.keep_passing else Qt.BrushStyle.DiagCrossPattern
    painter.setBrush(QBrush(tint(WHITE, 90), hatch))
    painter.drawPolygon(view.map(QPolygonF([QPointF(*corner) for corner in region.corners])))


def paint_tag(painter: QPainter, corner: QPointF, text: str, fill: QColor, ink: QColor = INK, room: int = 1) -> None:
    """Text on a plate whose bottom-left is at `corner`, moved if need be to stay in the widget."""
    metrics, limits = painter.fontMetrics(), painter.window()
    width, height = metrics.horizontalAdvance(text) + 6 + 2 * room, metrics.height() + 2 * room - 2
    left = min(max(corner.x(), 0), limits.width() - width)
    top = min(max(corner.y() - height, 0), limits.height() - height)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(QRectF(left, top, width, height), 3, 3)
    painter.setPen(ink)
    painter.drawText(QPointF(left + 3 + room, top + room - 1 + metrics.ascent()), text)


def paint_remark(painter: QPainter, corner: QPointF, text: str) -> None:
    paint_tag(painter, corner, text, _PLATE, tint(WHITE), room=5)


def paint_id(painter: QPainter, view: QTransform, box: RotatedBox, colour: str, text: str) -> None:
    corner = corners(box.nearest_to(0), view).at(0)
    if painter.window().adjusted(-60, -60, 0, 0).contains(corner.toPoint()):
        paint_tag(painter, corner, text, tint(colour))


def paint_dot(painter: QPainter, centre: QPointF, colour: str, hollow: bool = False) -> None:
    painter.setPen(pen(colour, 2) if hollow else pen(_SHADOW, 1.5))
    painter.setBrush(tint(_SHADOW, 150) if hollow else tint(colour))
    painter.drawEllipse(centre, 5.5, 5.5)


def handle_points(box: RotatedBox, view: QTransform) -> list[QPointF]:
    """Those of HANDLES, then the turning one."""
    to_view = from_unit_box(box) * view
    points = [to_view.map(QPointF(*handle)) for handle in HANDLES]
    return [*points, points[1] + QPointF(math.sin(box.angle), -math.cos(box.angle)) * _TURNING_PX]


def paint_grips(painter: QPainter, points: list[QPointF], radius: float = 3) -> None:
    painter.setPen(pen(_SHADOW))
    painter.setBrush(tint(WHITE))
    painter.drawRects([QRectF(point.x() - radius, point.y() - radius, 2 * radius, 2 * radius) for point in points])


def paint_handles(painter: QPainter, view: QTransform, box: RotatedBox) -> None:
    *sides, turning = handle_points(box, view)
    painter.setPen(pen(WHITE))
    painter.drawLine(sides[1], turning)
    paint_grips(painter, sides)
    painter.drawEllipse(turning, 4.5, 4.5)


def paint_line(painter: QPainter, points: list[QPointF], colour: str = WHITE) -> None:
    """One that is being drawn."""
    for each in (pen(_SHADOW, 3.5, 150), pen(colour, 1.5)):
        painter.setPen(each)
        painter.drawPolyline(points)


def paint_link(painter: QPainter, start: QPointF, end: QPointF, caption: str) -> None:
    """The arrow of a drag from one track towards another, and what dropping it would do."""
    heading = math.atan2(end.y() - start.y(), end.x() - start.x())
    barbs = [end - QPointF(math.cos(heading + turn), math.sin(heading + turn)) * 11 for turn in (-0.45, 0.45)]
    for colour, width in ((tint(_SHADOW, 150), 4.5), (tint(WHITE), 2)):
        painter.setPen(QPen(colour, width, c=Qt.PenCapStyle.RoundCap))
        painter.drawLines([QLineF(point, end) for point in (start, *barbs)])
    if caption:
        paint_remark(painter, end + QPointF(14, -12), caption)


def paint_caption(painter: QPainter, text: str) -> None:
    """Along the bottom of the widget."""
    corner = QPointF((painter.window().width() - painter.fontMetrics().horizontalAdvance(text)) / 2 - 11, 0)
    corner.setY(painter.window().height() - 12)
    paint_tag(painter, corner, text, _PLATE, tint(WHITE), room=8)
