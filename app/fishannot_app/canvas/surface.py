"""What tools may know of the canvas: where things are on screen, and what is under the pointer."""

from dataclasses import dataclass, field

from PySide6.QtCore import QPointF, QSize
from PySide6.QtGui import QTransform

from fishannot import edits
from fishannot.model import Box, Point, Shape
from fishannot_app.canvas.painters import HANDLES, TURNING, handle_points
from fishannot_app.canvas.scene import Fish, Scene
from fishannot_app.player import Player
from fishannot_app.session import Session

REACH_PX = 7
_MAX_SCALE = 32
_ROOM_AROUND, _MAX_FRAMING = 3, 4
_SAME_IOU, _SELECTED_IOU = 0.5, 0.1


@dataclass
class Surface:
    session: Session
    player: Player
    scene: Scene
    widget_size: QSize = field(default_factory=QSize)
    zoom: float = 1.0
    """1 fits the picture to the widget."""
    centre: Point = (0.5, 0.5)
    """The part of the picture in the middle of the widget, as shares of its width and height."""

    @property
    def picture_size(self) -> tuple[int, int]:
        if still := self.player.shown.still:
            return still.source_size
        return self.session.clip.video.size if self.session.clip else (1, 1)

    @property
    def scale(self) -> float:
        width, height = self.picture_size
        return self.zoom * max(1e-6, min(self.widget_size.width() / width, self.widget_size.height() / height))

    @property
    def view(self) -> QTransform:
        """From the picture's pixels to the widget's."""
        (width, height), scale = self.picture_size, self.scale
        middle = QTransform.fromTranslate(self.widget_size.width() / 2, self.widget_size.height() / 2)
        return middle.scale(scale, scale).translate(-self.centre[0] * width, -self.centre[1] * height)

    def to_picture(self, point: QPointF) -> Point:
        mapped = self.view.inverted()[0].map(point)
        return mapped.x(), mapped.y()

    def in_picture(self, point: QPointF) -> Point:
        """`to_picture`, moved to the nearest edge if it is outside."""
        (x, y), (width, height) = self.to_picture(point), self.picture_size
        return min(max(x, 0), width), min(max(y, 0), height)

    def to_widget(self, point: Point) -> QPointF:
        return self.view.map(QPointF(*point))

    def pan(self, by: QPointF) -> None:
        (width, height), scale = self.picture_size, self.scale
        spare_x = min(0.5, self.widget_size.width() / (2 * scale * width))
        spare_y = min(0.5, self.widget_size.height() / (2 * scale * height))
        x, y = self.centre[0] - by.x() / (scale * width), self.centre[1] - by.y() / (scale * height)
        self.centre = min(max(x, spare_x), 1 - spare_x), min(max(y, spare_y), 1 - spare_y)

    def zoom_about(self, point: QPointF, factor: float) -> None:
        anchor = self.to_picture(point)
        self.zoom = max(1.0, self.zoom * min(factor, _MAX_SCALE / self.scale))
        self.pan(point - self.to_widget(anchor))

    def frame_box(self, box: Box) -> None:
        """Zoom in on it, with room around."""
        self.zoom = 1.0
        room = min(self.widget_size.width() / max(box.width, 1), self.widget_size.height() / max(box.height, 1))
        self.zoom = min(max(room / _ROOM_AROUND / self.scale, 1), _MAX_FRAMING)
        self.centre_on(box.centre)

    def centre_on(self, point: Point) -> None:
        self.centre = point[0] / self.picture_size[0], point[1] / self.picture_size[1]
        self.pan(QPointF())

    def fish(self) -> list[Fish]:
        return self.scene.fish(self.player.shown.position) if self.player.shown.still else []

    def selected_fish(self) -> Fish | None:
        return next((fish for fish in self.fish() if fish.track_id == self.session.selected), None)

    def owner_of(self, extent: Box, frame: int, selected: int | None) -> int | None:
        """The track that a new outline is for, or None for a new one. `selected` is from when it was begun."""
        fits: dict[int | None, float] = {fish.track_id: fish.state.box.iou(extent) for fish in self.scene.fish(frame)}
        fit, best = max(((fit, track_id) for track_id, fit in fits.items()), default=(0, None))
        if fit >= _SAME_IOU and fits.get(selected, 0) < _SAME_IOU:
            return best
        return selected if fits.get(selected, 1) >= _SELECTED_IOU else None

    def draw(self, track_id: int | None, frame: int, drawn: Box | Shape | None, select: bool = True) -> int | None:
        """Store it for this track or a new one, and return which. With nothing left of an outline, the box stays."""
        session = self.session
        if track_id is None:
            change = session.edit(edits.draw_track, frame, drawn) if drawn else None
        elif drawn is None:
            change = session.edit(edits.remove_outline, track_id, frame)
        else:
            change = session.edit(edits.add_state, track_id, frame, drawn)
        if change and select:
            session.select_new(change)
        return max(change.tracks) if change else None

    def colour_of(self, track_id: int | None) -> str:
        """Or of the next new track."""
        clip = self.session.clip
        return self.session.colour(clip.next_track_id if track_id is None and clip else track_id or 0)

    def ends(self) -> list[Fish]:
        return self.scene.ends(self.player.shown.position) if "trails" in self.session.overlays else []

    def fish_at(self, point: QPointF, among: list[Fish]) -> Fish | None:
        """Where boxes overlap, the one whose middle is nearest for its size."""
        place, slack = self.to_picture(point), 3 / self.scale
        best = min(among, key=lambda fish: fish.distance(place, slack), default=None)
        return best if best and best.distance(place, slack) <= 1 else None

    def dot_at(self, point: QPointF, among: list[Fish]) -> Fish | None:
        near = ((apart(self.to_widget(fish.box[:2]), point), index) for index, fish in enumerate(among))
        distance, index = min(near, default=(_MAX_SCALE, 0))
        return among[index] if distance <= REACH_PX + 2 else None

    def handle_at(self, point: QPointF, fish: Fish) -> tuple[int, int] | None:
        """The middle of a small box is for dragging it, even within reach of its handles."""
        places = zip(
            [*handle_points(fish.box, self.view), self.to_widget(fish.box[:2])], [*HANDLES, TURNING, None], strict=True
        )
        place, handle = min(places, key=lambda pair: apart(pair[0], point))
        return handle if apart(place, point) <= REACH_PX else None


def apart(a: QPointF, b: QPointF) -> float:
    return QPointF.dotProduct(a - b, a - b) ** 0.5
