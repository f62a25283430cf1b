"""Click to segment."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtGui import QPainter

from fishannot.jobs.outline import Outlined, Prompt
from fishannot.model import Box, Point
from fishannot_app.background.segmenter import Segmenter
from fishannot_app.canvas import painters
from fishannot_app.canvas.scene import outline_of
from fishannot_app.canvas.surface import Surface
from fishannot_app.canvas.tools.base import CTRL, SHIFT, Gesture, Keys, Pan, Tool
from fishannot_app.canvas.tools.segment_matching import find_track, is_on_same_fish

_SETTLE_MS = 200
_ON_FISH, _OFF_FISH = "#3ddc84", "#ff3b30"


class _Click(NamedTuple):
    point: Point
    on_fish: bool
    is_same_fish: bool
    """The user said so with Ctrl."""


@dataclass(eq=False)
class _Draft:
    prompt: Prompt
    frame: int
    selected: int | None
    """When it was begun."""
    series: int
    """Drafts in one series follow on from each other, as they would if no answer were late."""
    is_selected_fish: bool = False
    answer: Outlined | None = None
    queued_clicks: list[_Click] = field(default_factory=list)
    """Not yet in the prompt: whether a click is on this fish depends on the outline from the clicks before it."""

    @property
    def is_answered(self) -> bool:
        return self.answer is not None and self.answer.prompt == self.prompt


class SegmentTool(Tool):
    hint = (
        "Click a fish; Shift+click what is not part of it, and Ctrl+click more of the same fish."
        " Enter accepts. Zoom in for a finer outline."
    )
    draws = True

    def __init__(self, surface: Surface, segmenter: Segmenter) -> None:
        super().__init__(surface)
        self._segmenter = segmenter
        self._draft: _Draft | None = None
        self._accepted: list[_Draft] = []
        """Those whose outlines are still on their way."""
        self._series = 0
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._make_ready)
        segmenter.outlined.connect(self._hear)
        surface.session.clip_changed.connect(self._give_up)

    @property
    def pending(self) -> bool:
        return self._draft is not None

    @property
    def replacing(self) -> int | None:
        return self._owner(self._draft) if self._draft else None

    def press(self, point: QPointF, keys: Keys) -> Gesture:
        click = _Click(self.surface.in_picture(point), on_fish=not keys & SHIFT, is_same_fish=bool(keys & CTRL))
        return Pan(self.surface, point, lambda: self._click(click))

    def look_again(self) -> None:
        if self._draft and self._draft.frame != self.surface.player.frame:
            self.finish()
        self._settling.start()

    def finish(self) -> None:
        self._settling.stop()
        self._accepted += [self._draft] if self._draft else []
        self._series += self._draft is None
        self.cancel()
        self._store()

    def cancel(self) -> None:
        self._draft = None
        self.changed.emit()

    def take_back(self) -> None:
        assert self._draft
        if self._draft.queued_clicks:
            self._draft.queued_clicks.pop()
            self.changed.emit()
            return
        clicks = self._draft.prompt.clicks[:-1]
        self._ask(self._draft, self._draft.prompt._replace(clicks=clicks)) if clicks else self.cancel()

    def paint(self, painter: QPainter, pointer: QPointF | None) -> None:
        surface, draft = self.surface, self._draft
        if draft and draft.answer and draft.answer.mask:
            owner, outline = self._owner(draft), surface.view.map(outline_of(draft.answer.mask))
            painters.paint_outline(painter, outline, surface.colour_of(owner), lit=True)
            fate = "a new track" if owner is None else f"track {owner}"
            painters.paint_remark(painter, outline.boundingRect().topLeft() - QPointF(0, 6), f"Enter: {fate}")
        for each in (each for each in (*self._accepted, draft) if each and each.frame == surface.player.frame):
            for point, on_fish in (*each.prompt.clicks, *(click[:2] for click in each.queued_clicks)):
                painters.paint_dot(painter, surface.to_widget(point), _ON_FISH if on_fish else _OFF_FISH)

    def _owner(self, draft: _Draft) -> int | None:
        mask = draft.answer.mask if draft.answer else None
        if mask is None:
            return None
        return draft.selected if draft.is_selected_fish else find_track(self.surface, mask, draft.frame, draft.selected)

    def _click(self, click: _Click) -> None:
        if self._draft is None and click.on_fish:
            selected = self.surface.session.selected
            is_selected_fish = click.is_same_fish and selected is not None
            self._draft = _Draft(self._view(), self.surface.player.frame, selected, self._series, is_selected_fish)
        if self._draft:
            self._draft.queued_clicks.append(click)
            self._send_queued_clicks(self._draft)
            self._store()
            self.changed.emit()

    def _send_queued_clicks(self, draft: _Draft) -> None:
        """Move clicks into the prompt, up to one that needs an outline that has not arrived."""
        while draft.queued_clicks:
            point, on_fish, is_same_fish = draft.queued_clicks[0]
            if draft.prompt.clicks and on_fish and not is_same_fish:
                if not draft.is_answered:
                    return
                mask = draft.answer and draft.answer.mask
                if mask and not is_on_same_fish(self.surface, point, mask, draft.frame, self._owner(draft)):
                    draft = self._split_off(draft)
            del draft.queued_clicks[0]
            area = _whole(Box.around(np.vstack([np.reshape(draft.prompt.area, (2, 2)), point])))
            self._ask(draft, draft.prompt._replace(area=area, clicks=(*draft.prompt.clicks, (point, on_fish))))

    def _split_off(self, draft: _Draft) -> _Draft:
        """Accept `draft`, and return a draft for another fish that takes over its queued clicks."""
        other = _Draft(draft.prompt._replace(clicks=()), draft.frame, draft.selected, draft.series)
        other.queued_clicks = draft.queued_clicks
        draft.queued_clicks = []
        if draft is self._draft:
            self._accepted.append(draft)
            self._draft = other
        else:
            self._accepted.insert(self._accepted.index(draft) + 1, other)
        return other

    def _ask(self, draft: _Draft, prompt: Prompt) -> None:
        draft.prompt = prompt
        self._segmenter.ask(prompt)
        self.changed.emit()

    def _store(self) -> None:
        surface = self.surface
        for draft in [candidate for candidate in self._accepted if candidate.is_answered]:
            self._accepted.remove(draft)
            select = surface.session.selected == draft.selected and draft.series == self._series
            if draft.answer and draft.answer.mask:
                stored = surface.draw(self._owner(draft), draft.frame, draft.answer.mask, select)
                for later in filter(None, (*self._accepted, self._draft)):
                    if (later.series, later.selected) == (draft.series, draft.selected):
                        later.selected = stored

    def _give_up(self) -> None:
        if self._accepted:
            self.surface.session.noticed.emit("An outline was not kept: its video was left before it was ready.", True)
        self._accepted = []

    def _view(self) -> Prompt:
        surface, session = self.surface, self.surface.session
        assert session.clip
        corner = QPointF(surface.widget_size.width(), surface.widget_size.height())
        area = _whole(Box(*surface.in_picture(QPointF()), *surface.in_picture(corner)))
        return Prompt(session.clip.video.path, session.grid.video_frame(surface.player.frame), area)

    def _make_ready(self) -> None:
        if self._draft is None and self.surface.player.shown.still and not self.surface.player.playing:
            self._segmenter.ask(self._view())

    def _hear(self, answer: Outlined) -> None:
        for draft in filter(None, (*self._accepted, self._draft)):
            if answer.prompt == draft.prompt:
                draft.answer = answer
                self._send_queued_clicks(draft)
        self._store()
        self.changed.emit()


def _whole(box: Box) -> tuple[int, int, int, int]:
    return math.floor(box.left), math.floor(box.top), math.ceil(box.right), math.ceil(box.bottom)
