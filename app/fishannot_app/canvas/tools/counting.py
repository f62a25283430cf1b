"""Correcting the count of one species on a peak frame, and setting a scale."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from fishannot import edits
from fishannot.model import Box, Status
from fishannot.model.survey import SCHOOL, school_size
from fishannot_app.canvas import painters
from fishannot_app.canvas.surface import Surface
from fishannot_app.canvas.tools.base import SHIFT, Gesture, Keys, Pan, Tool

AskNumber = Callable[[str, str, float, int], float | None]
"""With a title, a question, the number so far and its decimals."""
_MARK_SHARE = 0.04


class CountTool(Tool):
    hint = "Click a fish to add it or to remove it. Shift+click marks a school. Y confirms, and Down skips."

    def __init__(self, surface: Surface, ask: AskNumber) -> None:
        super().__init__(surface)
        self._ask = ask

    def counted(self) -> dict[int, int]:
        """The tracks on this frame that count for the species in hand, each with its number of fish."""
        session, passing = self.surface.session, self.surface.session.counted
        ids = [x.track_id for x in self.surface.fish() if x.track_id in passing]
        ids = [x for x in ids if session.counted_as(passing[x].species) == session.counting]
        own = (session.clip.track(x, range(0)) for x in ids if session.clip)
        return {track.id: school_size(track.attributes.get(SCHOOL)) for track in own}

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return Pan(self.surface, point, lambda: self._click(point, bool(keys & SHIFT)))

    def double_click(self, point: QPointF, keys: Keys) -> None:
        """Its second click would take back the first."""

    def _click(self, point: QPointF, school: bool) -> None:
        surface, session, own = self.surface, self.surface.session, self.counted()
        present, frame, species = surface.fish(), surface.player.frame, session.counting
        fish = surface.fish_at(point, [x for x in present if x.track_id in own]) or surface.fish_at(point, present)
        track_id = fish.track_id if fish else None
        number = (
            self._ask("School", "How many fish does this mark stand for?", own.get(track_id or 0, 1), 0)
            if school
            else 1
        )
        if species is None or number is None:
            return
        if track_id is not None and track_id not in own and not self._is_free(track_id):
            track_id = None  # a person named that one, so this is another fish in front of it
        box = self._mark(point, own)
        if school and fish and track_id is not None and session.tracks[track_id].states > 1:
            session.edit(edits.delete_state, track_id, frame)  # the number holds for this frame alone
            track_id, box = None, fish.state.box
        if track_id is None:
            change = session.edit(edits.draw_track, frame, box, species)
            track_id = max(change.tracks) if change else None
        elif track_id not in own:
            session.edit(edits.set_species, track_id, species)
        elif not school:
            self._remove(track_id, frame)
        if school and track_id is not None:
            session.edit(edits.set_school, track_id, int(number))

    def _is_free(self, track_id: int) -> bool:
        session = self.surface.session
        return track_id not in session.counted or not session.named_by_hand(track_id)

    def _remove(self, track_id: int, frame: int) -> None:
        """A model's false track goes whole, or it would raise the next frame too. A person's work loses one box."""
        session, track = self.surface.session, self.surface.session.tracks[track_id]
        seen = any(track.start < span.stop and track.stop > span.start for span in session.reviewed)
        if track.status is Status.PROPOSED and not seen:
            session.edit(edits.delete_track, track_id)
        else:
            session.edit(edits.delete_state, track_id, frame)

    def _mark(self, point: QPointF, own: dict[int, int]) -> Box:
        """The size of the others of its kind."""
        clip, (x, y) = self.surface.session.clip, self.surface.in_picture(point)
        assert clip
        side = _MARK_SHARE * clip.video.size[0]
        sizes = [(each.state.box.width, each.state.box.height) for each in self.surface.fish() if each.track_id in own]
        width, height = np.median(sizes or [(side, side)], axis=0).clip(2).tolist()
        return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        own, surface = self.counted(), self.surface
        for fish in (fish for fish in surface.fish() if fish.track_id in own):
            centre, number = surface.to_widget(fish.box[:2]), own[fish.track_id]
            painters.paint_dot(painter, centre, painters.WHITE)
            if number > 1:
                painters.paint_remark(painter, centre + QPointF(8, 0), f"× {number}")
        session = surface.session
        fish_count = sum(own.values())
        confirmations = session.clip.confirmations.list_all() if session.clip else []
        is_confirmed = (session.counting, fish_count, surface.player.shown.position) in confirmations
        suffix = ", confirmed" if is_confirmed else ""
        painters.paint_caption(painter, f"{session.counting!s:.60}: {fish_count} on this frame{suffix}")


class _Ruler(Gesture):
    def __init__(self, tool: ScaleTool, start: QPointF) -> None:
        super().__init__(tool.surface, start)
        self._tool = tool

    def drop(self) -> None:
        ends = self.surface.in_picture(self.start), self.surface.in_picture(self.point)
        question = (
            "How long is that, in millimetres?\nLengths will hold only for fish that are side-on at that distance."
        )
        if (length_mm := self._tool.ask("Scale", question, 100, 1)) and self.surface.session.edit(
            edits.set_scale, ends, length_mm
        ):
            self.surface.session.noticed.emit(
                "The scale is set. Mark a fish's head and tail, and press Shift+L to measure it.", False
            )

    def paint(self, painter: QPainter) -> None:
        painters.paint_line(painter, [self.start, self.point])
        painters.paint_grips(painter, [self.start, self.point])


class ScaleTool(Tool):
    hint = "Drag along something whose length you know, such as the bait arm's scale bar."

    def __init__(self, surface: Surface, ask: AskNumber) -> None:
        super().__init__(surface)
        self.ask = ask

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        return _Ruler(self, point)
