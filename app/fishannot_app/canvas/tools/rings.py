"""Clicking out a ring of corners: a fish's polygon, a hole in it, or an ignore region."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from fishannot import edits
from fishannot.errors import counted
from fishannot.model import Array, Box, Point, Polygons, Region
from fishannot.model.painting import with_ring
from fishannot.model.shapes import Polygon
from fishannot_app.canvas import painters
from fishannot_app.canvas.scene import Fish, path_of
from fishannot_app.canvas.surface import REACH_PX, Surface, apart
from fishannot_app.canvas.tools.base import CTRL, MIN_SIDE, SHIFT, Gesture, Keys, Pan, Tool

Place = tuple[int, int, int]
"""A polygon, one of its rings, and a corner of that."""


class RingTool(Tool):
    def __init__(self, surface: Surface) -> None:
        super().__init__(surface)
        self._corners: list[Point] = []
        self._frame, self._keys = 0, Keys.NoModifier
        self._selected: int | None = None

    @property
    def pending(self) -> bool:
        return bool(self._corners)

    def add_corner(self, point: QPointF, keys: Keys) -> None:
        if len(self._corners) > 2 and apart(point, self.surface.to_widget(self._corners[0])) <= REACH_PX:
            self.finish()
            return
        if not self._corners:
            self._frame, self._keys, self._selected = self.surface.player.frame, keys, self.surface.session.selected
        self._corners.append(self.surface.in_picture(point))
        self.changed.emit()

    def double_click(self, point: QPointF, keys: Keys) -> Gesture | None:
        if len(self._corners) > 2:
            self.finish()
        return None

    def look_again(self) -> None:
        if self.pending and self._frame != self.surface.player.frame:
            self.finish()

    def finish(self) -> None:
        ring = np.array(self._corners, np.float32)
        self.cancel()
        if len(ring) > 2 and np.ptp(ring, axis=0).min() >= MIN_SIDE:
            self.keep(ring)

    def keep(self, ring: Array) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        self._corners = []
        self.changed.emit()

    def take_back(self) -> None:
        self._corners.pop()
        self.changed.emit()

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        if points := [self.surface.to_widget(corner) for corner in self._corners]:
            painters.paint_line(painter, points if pointer is None else [*points, pointer])
            painters.paint_grips(painter, points[1:], 2)
            painters.paint_dot(painter, points[0], painters.WHITE, hollow=True)


class MoveCorner(Gesture):
    def __init__(
        self,
        surface: Surface,
        start: QPointF,
        fish: Fish,
        polygons: list[Polygon],
        place: Place,
        on_click: Callable[[], None],
    ) -> None:
        super().__init__(surface, start)
        self._fish, self._polygons, self._place, self._on_click = fish, polygons, place, on_click

    def drag(self, point: QPointF, keys: Keys) -> None:
        polygon, ring, corner = self._place
        self._polygons[polygon][ring][corner] = self.surface.in_picture(point)

    def drop(self) -> None:
        self.surface.draw(self._fish.track_id, self.frame, Polygons.of(self._polygons))

    def click(self) -> None:
        self._on_click()

    def paint(self, painter: QPainter) -> None:
        painters.paint_outline(painter, self.surface.view.map(path_of(self._polygons)), painters.WHITE, lit=False)


class PolygonTool(RingTool):
    hint = (
        "Click the corners, then Enter. Begin with Shift to cut a hole, or with Ctrl to add a part."
        " Drag a corner or an edge to move it; Del removes the corner under the pointer."
    )
    draws = True

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        fish, polygons = self._outline()
        near = None if self.pending else self._corner_at(point, polygons) or self._new_corner_at(point, polygons)
        if fish and near:
            return MoveCorner(self.surface, point, fish, polygons, near, lambda: self.add_corner(point, keys))
        return Pan(self.surface, point, lambda: self.add_corner(point, keys))

    def hover(self, point: QPointF) -> tuple[int | None, Qt.CursorShape]:
        on_corner = not self.pending and self._corner_at(point, self._outline()[1])
        return None, Qt.CursorShape.SizeAllCursor if on_corner else Qt.CursorShape.CrossCursor

    def keep(self, ring: Array) -> None:
        surface, extent = self.surface, Box.around(ring)
        select = surface.session.selected == self._selected
        if not self._keys & (SHIFT | CTRL):
            surface.draw(
                surface.owner_of(extent, self._frame, self._selected), self._frame, Polygons.of([[ring]]), select
            )
            return
        for fish in surface.scene.fish(self._frame):
            if fish.track_id == self._selected and fish.state.shape:
                changed = with_ring(fish.state.shape, ring, bool(self._keys & SHIFT), surface.picture_size)
                surface.draw(fish.track_id, self._frame, changed, select)
                return
        surface.session.refused.emit("A hole or another part needs a selected fish with an outline here.")

    def erase(self, pointer: QPointF | None) -> None:
        """A ring that would be left with two corners goes, and an outer ring takes its holes along."""
        fish, polygons = self._outline()
        if fish is None or pointer is None or not (place := self._corner_at(pointer, polygons)):
            return
        rings = polygons[place[0]]
        rings[place[1]] = np.delete(rings[place[1]], place[2], axis=0)
        left = [[ring for ring in polygon if len(ring) > 2] for polygon in polygons if len(polygon[0]) > 2]
        self.surface.draw(fish.track_id, fish.state.frame, Polygons.of(left) if left else None)

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        super().paint(painter, pointer)
        if not self.pending and not self.surface.player.playing:
            corners = (corner for polygon in self._outline()[1] for ring in polygon for corner in ring.tolist())
            painters.paint_grips(painter, [self.surface.to_widget(corner) for corner in corners], 2)

    def _outline(self) -> tuple[Fish | None, list[Polygon]]:
        fish = self.surface.selected_fish()
        polygons = fish.state.shape.polygons() if fish and fish.state.shape else []
        return fish, [[ring.copy() for ring in polygon] for polygon in polygons]

    def _corner_at(self, point: QPointF, polygons: list[Polygon]) -> Place | None:
        at = self.surface.to_picture(point)
        return self._nearest(polygons, lambda ring: np.hypot(*(ring - at).T))

    def _new_corner_at(self, point: QPointF, polygons: list[Polygon]) -> Place | None:
        """Put one into the edge that is within reach."""
        at = self.surface.to_picture(point)

        def from_edges(ring: Array) -> Array:
            edges = np.roll(ring, 1, axis=0) - ring
            along = np.clip(((at - ring) * edges).sum(axis=1) / np.maximum((edges**2).sum(axis=1), 1e-9), 0, 1)
            return np.hypot(*(ring + along[:, None] * edges - at).T)

        if place := self._nearest(polygons, from_edges):
            polygons[place[0]][place[1]] = np.insert(polygons[place[0]][place[1]], place[2], at, axis=0)
        return place

    def _nearest(self, polygons: list[Polygon], distances: Callable[[Array], Array]) -> Place | None:
        found = ((distances(ring), p, r) for p, polygon in enumerate(polygons) for r, ring in enumerate(polygon))
        least, place = min(((d.min(), (p, r, int(d.argmin()))) for d, p, r in found), default=(np.inf, None))
        return place if least * self.surface.scale <= REACH_PX else None


class DrawRegion(Gesture):
    def __init__(self, tool: RegionTool, start: QPointF) -> None:
        super().__init__(tool.surface, start)
        self._tool = tool

    def drop(self) -> None:
        if min(self.box.width, self.box.height) >= MIN_SIDE:
            self._tool.keep(self.box.turned().corners())

    def click(self) -> None:
        self._tool.choose_or_begin(self.start)

    def paint(self, painter: QPainter) -> None:
        painters.paint_box(painter, self.surface.view, self.box.turned(), painters.WHITE, lit=False, dashed=True)


class RegionTool(RingTool):
    hint = (
        "Drag over the bait bag or a clock, or click corners and press Enter: no fish is proposed there."
        " Click a region to select it, and Del removes it."
    )

    def __init__(self, surface: Surface) -> None:
        super().__init__(surface)
        self._chosen: Region | None = None
        self._keep_passing = True

    @property
    def chosen(self) -> Region | None:
        return self._chosen if self._chosen in self.surface.scene.regions else None

    @property
    def keep_passing(self) -> bool:
        """Of the selected region, or else of the next."""
        return self.chosen.keep_passing if self.chosen else self._keep_passing

    def set_keep_passing(self, keep: bool) -> None:
        self._keep_passing = keep
        if chosen := self.chosen:
            self._replace(chosen, chosen._replace(keep_passing=keep))

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return (
            Pan(self.surface, point, lambda: self.add_corner(point, keys)) if self.pending else DrawRegion(self, point)
        )

    def choose_or_begin(self, point: QPointF) -> None:
        place = [self.surface.to_picture(point)]
        self._chosen = next((region for region in self.surface.scene.regions[::-1] if region.holds(place)[0]), None)
        self.changed.emit() if self._chosen else self.add_corner(point, Keys.NoModifier)

    def keep(self, ring: Array) -> None:
        self._replace(None, Region(tuple(map(tuple, ring.tolist())), self._keep_passing))

    def erase(self, pointer: QPointF | None) -> None:
        if self.chosen:
            self._replace(self.chosen, None)

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        if self.chosen:
            painters.paint_region(painter, self.surface.view, self.chosen, lit=True)
        super().paint(painter, pointer)

    def _replace(self, old: Region | None, new: Region | None) -> None:
        session, self._chosen = self.surface.session, new
        before, others = len(session.tracks), [region for region in self.surface.scene.regions if region != old]
        if session.edit(edits.set_regions, [*others, new] if new else others) and len(session.tracks) < before:
            session.noticed.emit(
                f"The region removed {counted(before - len(session.tracks), 'proposed track')}.", False
            )
        self.changed.emit()
