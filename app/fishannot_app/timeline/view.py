"""The timeline widget: scrub, mark a range, and drag one bar onto another to swap or join."""

import math
from enum import Enum, auto

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar, QWidget

from fishannot.model import TrackSummary
from fishannot_app import theme
from fishannot_app.canvas.painters import paint_link, pen
from fishannot_app.canvas.tools.base import CTRL, SHIFT
from fishannot_app.canvas.view import DRAG_PX
from fishannot_app.linking import LinkDrag
from fishannot_app.player import Player
from fishannot_app.session import Session
from fishannot_app.timeline import painters
from fishannot_app.timeline.lanes import Lanes
from fishannot_app.timeline.layout import GRAPH_PX, Layout

_END_PX = 7


class _Doing(Enum):
    SCRUBBING = auto()
    MARKING = auto()
    CHOOSING = auto()
    PANNING = auto()


class Timeline(QWidget):
    def __init__(self, session: Session, player: Player) -> None:
        super().__init__()
        self._session, self._player = session, player
        self.places = Layout(session)
        self.scroll_bar = QScrollBar()
        self._doing: _Doing | None = None
        self._drag: LinkDrag | None = None
        self._by_end = self._dragging = False
        self._held_frame, self._playhead = 0, 0.0
        self._selected: int | None = None
        self._press = self._pointer = QPointF()
        self._still: QPixmap | None = None
        self.setMinimumHeight(110)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.scroll_bar.valueChanged.connect(self._redraw)
        session.clip_changed.connect(self._show_clip)
        session.outdated.connect(self._arrange)
        session.look_changed.connect(self._show_selection)
        player.frame_shown.connect(self._move_playhead)

    def point_of(self, track_id: int, frame: float) -> QPointF:
        """Where a frame of a track's bar is in the widget."""
        return QPointF(self.places.x_of(frame), self.places.y_of((self.places.lane_of(track_id) or 0) + 0.5))

    def cancel_drag(self) -> bool:
        busy, drag, self._doing, self._drag = self._doing is not None, self._drag, None, None
        if drag:
            drag.cancel()
        self.update()
        return busy

    def _show_clip(self) -> None:
        self.cancel_drag()
        self._playhead = 0
        self._show_frames(0, math.inf, 0)

    def _arrange(self, changed: list[TrackSummary] | None) -> None:
        places = self.places
        if changed is None:
            places.lanes = Lanes()
        places.lanes.release(track.id for track in changed or ())
        places.counts = self._session.shown.fish_counts(len(self._session.grid))
        self._show_frames(places.left, places.span, self._playhead)

    def _show_frames(self, left: float, span: float, anchor: float) -> None:
        self.places.show_frames(left, span, anchor)
        self._redraw()

    def _redraw(self) -> None:
        places, bar = self.places, self.scroll_bar
        bar.setRange(0, max(0, places.lane_count - places.lanes_in_view))
        bar.setPageStep(places.lanes_in_view)
        bar.setEnabled(bar.maximum() > 0)
        places.top_lane, self._still = bar.value(), None
        self.update()

    def _show_selection(self) -> None:
        places, selected = self.places, self._session.selected
        lane = None if selected is None or selected == self._selected else places.lane_of(selected)
        if lane is not None:
            self._selected = selected
            if not self._doing and not 0 <= lane - places.top_lane < places.lanes_in_view:
                self.scroll_bar.setValue(lane - places.lanes_in_view // 2)
        self._redraw()

    def _move_playhead(self) -> None:
        places, position = self.places, self._player.shown.position
        for frame in (self._playhead, position):
            for x in (places.x_of(frame), places.graph_x_of(frame)):
                self.update(QRect(round(min(max(x, -9), self.width() + 9)) - 2, 0, 5, self.height()))
        self._playhead = position
        if not places.left <= position <= places.left + places.span:
            behind = 0.5 if self._doing else 0.5 - 0.4 * self._player.way
            self._show_frames(position - places.span * behind, places.span, position)
            self._show_selection()

    def _frame_at(self, x: float) -> int:
        """A bar's drag holds to the playhead when near it, so that a swap happens on the frame the user had found."""
        places = self.places
        if self._press.y() < GRAPH_PX:
            return min(max(round(places.graph_frame_at(x)), 0), len(self._session.grid) - 1)
        if self._drag and abs(x - places.x_of(self._held_frame)) <= _END_PX:
            return self._held_frame
        return min(max(round(places.frame_at(x)), math.ceil(places.left)), math.floor(places.left + places.span))

    def _near_end(self, track: TrackSummary, x: float) -> bool:
        frame, reach = self.places.frame_at(x), _END_PX * self.places.frames_per_pixel
        return min(frame - track.start + 0.5, track.stop - 0.5 - frame) <= min(reach, (track.stop - track.start) / 4)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.places.size = self.size()
        self._redraw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._still = None

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, places = event.angleDelta(), self.places
        if event.modifiers() & SHIFT:
            self.scroll_bar.setValue(self.scroll_bar.value() - int(np.sign(turn.y() + turn.x())) * 2)
            return
        x = self._playhead if event.position().y() < GRAPH_PX else places.frame_at(event.position().x())
        span = max(10, places.span * 0.998 ** turn.y())
        self._show_frames(x - (x - places.left) * span / places.span - turn.x() * places.frames_per_pixel, span, x)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press = self._pointer = point = event.position()
        self._dragging, self._held_frame, session = False, self._player.frame, self._session
        if self.cancel_drag():
            return
        if event.button() != Qt.MouseButton.LeftButton:
            self._doing = _Doing.PANNING
        elif event.modifiers() & SHIFT:
            self._doing = _Doing.MARKING
        elif point.y() >= self.places.area.top() and (event.modifiers() & CTRL or session.merging):
            self._doing = _Doing.CHOOSING
        elif track := self.places.track_at(point):
            self._player.pause()
            self._doing, self._drag = _Doing.SCRUBBING, LinkDrag(session, track.id)
            self._by_end = self._near_end(track, point.x())
            session.select(track.id)
            self._player.go_to(min(max(self._frame_at(point.x()), track.start), track.stop - 1))
        else:
            self._doing = _Doing.SCRUBBING
            self._player.go_to(self._frame_at(point.x()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._pointer, x = event.position() - self._pointer, event.position(), event.position().x()
        places, track = self.places, self.places.track_at(event.position())
        if self._doing is None:
            shape = (
                Qt.CursorShape.SizeHorCursor if track and self._near_end(track, x) else Qt.CursorShape.OpenHandCursor
            )
            self.setCursor(shape if track else Qt.CursorShape.ArrowCursor)
            return
        self._dragging |= (self._pointer - self._press).manhattanLength() >= DRAG_PX
        if not self._dragging:
            return
        frame = self._frame_at(x)
        if self._doing is _Doing.PANNING:
            left = places.left - moved.x() * places.frames_per_pixel
            self._show_frames(left, places.span, left + places.span / 2)
        elif self._doing is not _Doing.CHOOSING:
            self._player.go_to(frame)
        if self._doing is _Doing.MARKING:
            first, last = sorted((self._frame_at(self._press.x()), frame))
            self._session.mark(range(first, last + 1))
        if self._drag:
            target = track if track and track.id != self._drag.track_id else None
            self._drag.aim(
                target.id if target else None, frame, bool(target and self._by_end and self._near_end(target, x))
            )
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        doing, drag, self._doing, self._drag, session = self._doing, self._drag, None, None, self._session
        if drag:
            drag.drop()
        elif doing is _Doing.CHOOSING and self._dragging:
            caught = self.places.tracks_in(QRectF(self._press, self._pointer).normalized())
            session.select_all([*session.selection, *caught.tolist()])
        elif doing is _Doing.CHOOSING and (track := self.places.track_at(self._press)):
            session.choose(track.id, adding=True)
        elif doing is _Doing.MARKING and not self._dragging:
            first, last = sorted((self._held_frame, self._frame_at(self._press.x())))
            session.mark(range(first, last + 1))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        places, ratio = self.places, self.devicePixelRatioF()
        if self._still is None or self._still.devicePixelRatio() != ratio:
            self._still = self._drawn(ratio)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._still)
            painter.setPen(pen(theme.colours.text))
            on_graph, x = places.graph_x_of(self._playhead), places.x_of(self._playhead)
            painter.drawLine(QLineF(on_graph, 0, on_graph, GRAPH_PX))
            if 0 <= x <= self.width():
                painter.drawLine(QLineF(x, GRAPH_PX, x, self.height()))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._drag and self._dragging:
                paint_link(painter, self._press, self._pointer, self._drag.caption)
            elif self._doing is _Doing.CHOOSING and self._dragging:
                painter.setBrush(theme.tint(theme.colours.text, 40))
                painter.drawRect(QRectF(self._press, self._pointer))

    def _drawn(self, ratio: float) -> QPixmap:
        still, places, session = QPixmap(self.size() * ratio), self.places, self._session
        still.setDevicePixelRatio(ratio)
        still.fill(theme.tint(theme.colours.field))
        with QPainter(still) as painter:
            font = self.font()
            font.setPixelSize(11)
            painter.setFont(font)
            painters.paint_graph(painter, places, session)
            painters.paint_axis(painter, places, session)
            if session.marked:
                painters.paint_marked(painter, places, session.marked)
            painters.Bars(painter, places, session).paint()
        return still
