"""The overlays of one moment, for the canvas and for exported pictures."""

from dataclasses import dataclass, field

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QTransform

from fishannot.edits import Fix, Kind
from fishannot.model import UNSPECIFIED_FISH, Origin
from fishannot_app.canvas import painters
from fishannot_app.canvas.scene import Fish, Scene
from fishannot_app.session import Pointer, Session
from fishannot_app.theme import tint

_FAINT = 0.22


@dataclass
class Overlays:
    painter: QPainter
    view: QTransform
    session: Session
    scene: Scene
    position: float
    lit: set[int] = field(default_factory=set)
    unlit_opacity: float = 1

    def paint_fish(self, present: list[Fish], only: set[int] | None = None, trails: bool = True) -> None:
        """With `only`, the others are faint boxes."""
        painter, view, session, wanted = self.painter, self.view, self.session, self.session.overlays
        if only is not None:
            painter.setOpacity(_FAINT)
            for fish in (fish for fish in present if fish.track_id not in only):
                painters.paint_box(painter, view, fish.box, session.colour(fish.track_id), lit=False)
            painter.setOpacity(1)
            present = [fish for fish in present if fish.track_id in only]
        if trails and "trails" in wanted:
            for identity, trail in self.scene.trails(self.position, present, only).items():
                painters.paint_trail(painter, view, trail, session.colour(identity))
        identities = [session.identity(fish.track_id, self.position) for fish in present]
        for fish, identity in zip(present, identities, strict=True):
            colour, lit = session.colour(identity), fish.track_id in self.lit
            painter.setOpacity(1 if lit else self.unlit_opacity)
            if "masks" in wanted:
                painters.paint_mask(painter, view, fish, colour, lit and only is None)
            if "boxes" in wanted or lit:
                dashed = lit and only is None and fish.state.origin is Origin.INTERPOLATED
                painters.paint_box(painter, view, fish.box, colour, lit, dashed)
            if (ends := fish.state.head_and_tail) and ("masks" in wanted or "boxes" in wanted or lit):
                painters.paint_head_and_tail(painter, painters.view_of(fish, view), ends, colour)
        for fish, identity in zip(present, identities, strict=True) if "ids" in wanted else ():
            painter.setOpacity(1 if fish.track_id in self.lit else self.unlit_opacity)
            painters.paint_id(painter, view, fish.box, session.colour(identity), self._caption(identity))
        painter.setOpacity(1)

    def paint_bridge(self, fix: Fix) -> None:
        """Where the fish would be between the two boxes that a fix joins."""
        _, a, b, joined = fix.doubt.answer
        if joined and a.frame < round(self.position) < b.frame:
            box = a.box.towards(b.box, (self.position - a.frame) / (b.frame - a.frame)).turned()
            painters.paint_box(self.painter, self.view, box, self.session.colour(fix.a), lit=True, dashed=True)

    def paint_pointers(self, pointers: list[Pointer]) -> None:
        """Their captions go below, clear of the tracks' own."""
        for line, (_, box, caption, colour) in enumerate(pointers, 1):
            painters.paint_box(self.painter, self.view, box.turned(), colour, lit=True, dashed=True)
            corner = self.view.map(QPointF(pointers[0].box.left, max(each.box.bottom for each in pointers)))
            step = self.painter.fontMetrics().height() + 3
            corner.setY(min(corner.y(), self.painter.window().height() - len(pointers) * step) + line * step)
            painters.paint_tag(self.painter, corner, caption, tint(colour))

    def paint_loose_ends(self, ends: list[Fish]) -> None:
        """Tracks that have just ended, those that could carry on the selected one, and fish waiting to be followed."""
        painter, view, session = self.painter, self.view, self.session
        for mark in (mark.box for mark in session.marks if mark.frame == self.position):
            painters.paint_box(painter, view, mark.turned(), painters.WHITE, lit=False, dashed=True)
            painters.paint_dot(painter, view.map(QPointF(*mark.centre)), painters.WHITE, hollow=True)
        starts = [] if session.selected is None else self.scene.starts_after(session.selected, self.position)
        for group, word in ((ends, "ended"), (starts, "starts")):
            for fish in group:
                colour = session.colour(session.identity(fish.track_id, fish.state.frame))
                painters.paint_dot(painter, view.map(QPointF(*fish.box[:2])), colour, hollow=group is starts)
                if group is starts or fish.track_id in self.lit:
                    painters.paint_box(painter, view, fish.box, colour, lit=False, dashed=True)
                    painters.paint_id(painter, view, fish.box, colour, f"{fish.track_id} {word}")

    def _caption(self, track_id: int) -> str:
        track = self.session.tracks.get(track_id)
        return f"{track_id} {track.species[:32]}" if track and track.species != UNSPECIFIED_FISH else str(track_id)


def question(fix: Fix) -> str:
    """What the user is asked, while the loop shows the tracks as they would be."""
    if fix.is_about_fish:
        return f"Is this a fish?     Y: keep {fix.a}     N: delete it"
    switch = "Does it jump to another fish?" if fix.a == fix.b else "Does each colour now stay on one fish?"
    asked = {Kind.SWITCH: switch, Kind.BREAK: "Is this one fish?", Kind.DUPLICATE: "Are both boxes on one fish?"}
    return f"{fix.kind}. {asked[fix.kind]}     Y: {fix.title.lower()}     N: leave it"
