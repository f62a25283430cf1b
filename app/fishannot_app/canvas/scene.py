"""What to draw at one moment: the fish, their trails, and the ends and starts of tracks nearby."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from fishannot.model import Detection, Point, Region, RotatedBox, Shape, TrackSummary
from fishannot.model.shapes import Polygon
from fishannot_app.session import Session

TRAIL_S = 3.0
_END_S = 1.0
_OFFERED_STARTS = 3
_TRAIL_POINTS = 15
_CACHED_FRAMES, _CACHED_SHAPES = 200, 2000


def path_of(polygons: list[Polygon]) -> QPainterPath:
    path = QPainterPath()
    for ring in (ring for polygon in polygons for ring in polygon):
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in ring.tolist()]))
        path.closeSubpath()
    return path


@lru_cache(_CACHED_SHAPES)
def outline_of(shape: Shape) -> QPainterPath:
    return path_of(shape.polygons())


@dataclass
class Fish:
    track_id: int
    state: Detection
    """From the nearest annotation frame."""
    box: RotatedBox
    """Where it is now, which differs from the state's between annotation frames and during a drag."""

    def distance(self, point: Point, slack: float) -> float:
        """Below 1 inside the box widened by `slack` pixels, and 0 at its centre."""
        box = self.box._replace(width=self.box.width + 2 * slack, height=self.box.height + 2 * slack)
        return float(np.abs(box.from_picture(point)).max())


class Scene:
    """Reads only the frames in view, and forgets only those that an edit touched."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._frames: dict[int, dict[int, Detection]] = {}
        self._centres: dict[int, dict[int, QPointF]] = {}
        self._ends: dict[tuple[int, int], Detection] = {}
        self.regions: list[Region] = []
        session.outdated.connect(self._forget)

    def _forget(self, tracks: list[TrackSummary] | None) -> None:
        assert self._session.clip
        self.regions = self._session.clip.regions.all()
        start, stop = min((x.start for x in tracks or ()), default=0), max((x.stop for x in tracks or ()), default=0)
        ids = {track.id for track in tracks or ()}
        self._ends = {key: state for key, state in self._ends.items() if tracks is not None and key[0] not in ids}
        for cached in (self._frames, self._centres):
            for frame in [frame for frame in cached if tracks is None or start <= frame < stop]:
                del cached[frame]

    def _states(self, frame: int) -> dict[int, Detection]:
        clip = self._session.clip
        return _cached(self._frames, frame, lambda: clip.detections_on(frame)) if clip else {}

    def _centres_on(self, frame: int) -> dict[int, QPointF]:
        clip = self._session.clip
        assert clip
        return _cached(self._centres, frame, lambda: {k: QPointF(*at) for k, at in clip.centres_on(frame).items()})

    def shapes_on(self, frame: int) -> list[Shape]:
        return [fish.state.shape for fish in self.fish(frame) if fish.state.shape]

    def fish(self, position: float) -> list[Fish]:
        """Between annotation frames, each box is part-way to its next place."""
        nearest = round(position)
        others = self._states(math.floor(position) + math.ceil(position) - nearest)
        found = []
        for track_id, state in self._states(nearest).items():
            if self._session.is_drawn(track_id):
                other, box = others.get(track_id, state), state.outline_box
                box = box if other is state else box.towards(other.outline_box, abs(position - nearest))
                found.append(Fish(track_id, state, box))
        return found

    def trails(self, position: float, fish: list[Fish], only: set[int] | None) -> dict[int, list[QPointF]]:
        """By the id to draw them with: recent centres, oldest first."""
        session, span = self._session, self._span
        stride, previewing = math.ceil(span / _TRAIL_POINTS), bool(session.preview or session.in_review)
        trails = defaultdict(list)
        for frame in range(max(0, math.ceil((position - span) / stride) * stride), math.ceil(position), stride):
            for track_id, centre in self._centres_on(frame).items():
                if session.is_drawn(track_id) and (only is None or track_id in only):
                    trails[session.identity(track_id, frame) if previewing else track_id].append(centre)
        for each in fish:
            trails[session.identity(each.track_id, position)].append(QPointF(*each.box[:2]))
        return trails

    def ends(self, position: float) -> list[Fish]:
        """The last state of each track that ended a moment ago. The selected track's stays as long as its trail."""
        session, frame = self._session, round(position)
        ids, _, stops, *_ = session.shown.columns
        recent = np.flatnonzero((stops > frame - self._span) & (stops <= frame))
        return [
            self._on(track_id, stop - 1)
            for track_id, stop in zip(ids[recent].tolist(), stops[recent].tolist(), strict=True)
            if frame - stop <= _END_S * session.grid.rate or track_id == session.selected
        ]

    def starts_after(self, track_id: int, position: float) -> list[Fish]:
        """If this track ends about now, the first state of the nearest few to come that could be the same fish."""
        ending = self._session.shown.get(track_id)
        if ending is None or ending.stop - position > _END_S * self._session.grid.rate + 1:
            return []
        ids, starts, *_ = self._session.shown.columns
        soon = np.flatnonzero(
            (starts >= max(round(position) + 1, ending.stop - 2)) & (starts < ending.stop + self._span)
        )
        last = self._centres_on(ending.stop - 1)[track_id]
        others = [pair for pair in zip(ids[soon].tolist(), starts[soon].tolist(), strict=True) if pair[0] != track_id]
        others.sort(key=lambda other: QLineF(last, self._centres_on(other[1])[other[0]]).length())
        return [self._on(*other) for other in others[:_OFFERED_STARTS]]

    @property
    def _span(self) -> int:
        return max(2, round(TRAIL_S * self._session.grid.rate))

    def _on(self, track_id: int, frame: int) -> Fish:
        clip = self._session.clip
        assert clip
        state = _cached(
            self._ends, (track_id, frame), lambda: clip.track(track_id, range(frame, frame + 1)).detections[0]
        )
        return Fish(track_id, state, state.outline_box)


def _cached[Key, Value](cache: dict[Key, Value], key: Key, read: Callable[[], Value]) -> Value:
    value = cache[key] = cache.pop(key) if key in cache else read()
    if len(cache) > _CACHED_FRAMES:
        del cache[next(iter(cache))]
    return value
