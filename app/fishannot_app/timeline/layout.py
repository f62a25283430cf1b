"""Where things are in the timeline. A frame k is drawn from k - 0.5 to k + 0.5."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize

from fishannot.model import Array, TrackSummary
from fishannot_app.session import Session
from fishannot_app.timeline.lanes import Lanes

GRAPH_PX, AXIS_PX = 38, 18
_LEFT_PX, _RIGHT_PX = 8, 6
_LANE_PX = (12, 20)
_MIN_FRAMES, _MAX_BARS = 10, 1000


class Layout:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.lanes = Lanes()
        self.size = QSize(100, 100)
        self.left, self.span, self.top_lane = -0.5, 1.0, 0
        self.bars = np.zeros((0, 4), int)
        """Id, start, stop and lane of each shown track in the stretch."""
        self.counts = np.zeros(1, int)

    def show_frames(self, left: float, span: float, anchor: float) -> None:
        """The stretch shrinks towards `anchor` while it holds more bars than could be told apart."""
        shown, count = self._session.shown, len(self._session.grid)
        span = min(max(span, _MIN_FRAMES), count)
        while True:
            left = min(max(left, -0.5), count - 0.5 - span)
            rows = np.flatnonzero(shown.meeting(range(math.floor(left), math.ceil(left + span) + 1)))
            if len(rows) <= _MAX_BARS or span <= _MIN_FRAMES:
                break
            shorter = max(span * min(0.9, (_MAX_BARS / len(rows)) ** 0.8), _MIN_FRAMES)
            anchor = min(max(anchor, left), left + span)
            left, span = anchor - (anchor - left) * shorter / span, shorter
        bars = np.stack([column[rows] for column in shown.columns[:3]], axis=1)
        self.left, self.span = left, span
        self.bars = np.c_[bars, np.array(self.lanes.place(bars.tolist()), int)]

    @property
    def width(self) -> int:
        return max(self.size.width() - _LEFT_PX - _RIGHT_PX, 1)

    @property
    def graph(self) -> QRectF:
        return QRectF(_LEFT_PX, 2, self.width, GRAPH_PX - 2)

    @property
    def area(self) -> QRectF:
        """Of the lanes."""
        return QRectF(_LEFT_PX, GRAPH_PX + AXIS_PX, self.width, max(self.size.height() - GRAPH_PX - AXIS_PX - 2, 1))

    @property
    def lane_count(self) -> int:
        return int(self.bars[:, 3].max(initial=-1)) + 1

    @property
    def lane_px(self) -> int:
        return int(min(max(self.area.height() / max(self.lane_count, 1), _LANE_PX[0]), _LANE_PX[1]))

    @property
    def lanes_in_view(self) -> int:
        return max(1, int(self.area.height() / self.lane_px))

    @property
    def frames_per_pixel(self) -> float:
        return self.span / self.width

    def x_of(self, frame: float) -> float:
        return _LEFT_PX + (frame - self.left) / self.frames_per_pixel

    def frame_at(self, x: float) -> float:
        return self.left + (x - _LEFT_PX) * self.frames_per_pixel

    def graph_x_of(self, frame: float) -> float:
        return _LEFT_PX + (frame + 0.5) / len(self._session.grid) * self.width

    def graph_frame_at(self, x: float) -> float:
        return (x - _LEFT_PX) / self.width * len(self._session.grid) - 0.5

    def lane_of(self, track_id: int) -> int | None:
        return next(iter(self.bars[self.bars[:, 0] == track_id, 3].tolist()), None)

    def y_of(self, lane: float) -> float:
        return self.area.top() + (lane - self.top_lane) * self.lane_px

    def _lane_at(self, y: float) -> int:
        return math.floor((y - self.area.top()) / self.lane_px) + self.top_lane

    def track_at(self, point: QPointF) -> TrackSummary | None:
        ids, starts, stops, _ = self.bars[self.bars[:, 3] == self._lane_at(point.y())].T
        x = self.frame_at(point.x())
        outside = np.maximum(starts - 0.5 - x, x - stops + 0.5)
        near = len(ids) and outside.min() <= 4 * self.frames_per_pixel and point.y() >= self.area.top()
        return self._session.shown[int(ids[outside.argmin()])] if near else None

    def tracks_in(self, area: QRectF) -> Array:
        ids, starts, stops, lanes = self.bars.T
        across = (stops - 0.5 > self.frame_at(area.left())) & (starts - 0.5 < self.frame_at(area.right()))
        return ids[across & (lanes >= self._lane_at(area.top())) & (lanes <= self._lane_at(area.bottom()))]
