"""What a doubt comes to on the tracks as they now are, and accepting or rejecting it."""

from dataclasses import dataclass
from enum import StrEnum

from fishannot.edits.identity import describe_as_one
from fishannot.edits.review import confirmed_part
from fishannot.edits.seams import bridged, guessed, mark_relinked, parted, rewrite, set_apart
from fishannot.errors import EditError
from fishannot.model import Detection, Doubt, Origin, Question, Status
from fishannot.store import Change, Clip


class Kind(StrEnum):
    SWITCH = "Switch"
    BREAK = "Break"
    DUPLICATE = "Duplicate"
    FALSE = "False track"
    MISSED = "Missed fish"


@dataclass(frozen=True)
class Fix:
    doubt: Doubt
    kind: Kind
    a: int
    b: int
    """The tracks that it is about. They may be one."""
    title: str
    cut: float

    def identity(self, track_id: int, frame: float) -> int:
        """The id that a detection would have afterwards, or -1 for one that it would set apart."""
        question, first, second, yes = self.doubt.answer
        if question is Question.DUPLICATE:
            return self.a if track_id == self.b else track_id
        if question is Question.CONTINUES and track_id == self.a and frame > first.frame:
            return self.b if yes and self.doubt.swap else -1
        return self.a if yes and track_id == self.b and frame > first.frame and frame > second.frame - 1 else track_id

    def accept(self, clip: Clip) -> Change:
        self._check(clip)
        question, first, _, yes = self.doubt.answer
        first_new_id = clip.next_track_id
        with clip.history.step(self.title) as change:
            if question is Question.FISH:
                clip.mark_edited(self.a) if yes else clip.mark_deleted(self.a)
                return change
            if question is Question.DUPLICATE:
                self._merge(clip)
            elif yes:
                self._relink(clip)
            else:
                track = clip.track(self.a)
                before, after = parted(track.detections, first.frame + 1)
                rewrite(clip, track, before)
                set_apart(clip, track, after)
            clip.reviews.add_answer(self.doubt.answer)
            mark_relinked(clip, [self.a, self.b, *range(first_new_id, clip.next_track_id)])
        return change

    def reject(self, clip: Clip) -> Change:
        """The answer is kept, for later queues and for tracking again."""
        self._check(clip)
        answer = self.doubt.answer
        opposite_title = f"{'Delete' if answer.yes else 'Keep'} {self.a}"
        with clip.history.step(opposite_title if self.is_about_fish else f"Reject: {self.title}") as change:
            if answer.question is Question.FISH:
                clip.mark_deleted(self.a) if answer.yes else clip.mark_edited(self.a)
            else:
                clip.reviews.add_answer(answer._replace(yes=not answer.yes))
        return change

    @property
    def is_about_fish(self) -> bool:
        """Whether the track is to be kept or deleted, rather than linked differently."""
        return self.doubt.answer.question is Question.FISH

    @property
    def question(self) -> str:
        """The prompt for `answer`. For a doubtful track it is always whether to keep it, so yes never deletes."""
        return f"Keep {self.a}?" if self.is_about_fish else f"{self.title}?"

    @property
    def yes_probability(self) -> float:
        return 1 - self.doubt.chance if self.kind is Kind.FALSE else self.doubt.chance

    def answer(self, clip: Clip, yes: bool) -> Change:
        """Apply the answer to `question`."""
        return self.reject(clip) if yes == (self.kind is Kind.FALSE) else self.accept(clip)

    def _check(self, clip: Clip) -> None:
        if plan_fix(clip, self.doubt, self.cut) != self:
            raise EditError("The tracks have changed since this was suggested")

    def _relink(self, clip: Clip) -> None:
        _, first, second, _ = self.doubt.answer
        a, b = clip.track(self.a), clip.track(self.b)
        a_before, a_after = parted(a.detections, first.frame + 1)
        b_before, b_after = parted(b.detections, second.frame)
        if not b_before:
            describe_as_one(clip, a, b)
        swap = self.doubt.swap and b_before and a_after and b_before[-1].frame < a_after[0].frame
        rewrite(clip, a, bridged(clip, a_before, b_after))
        rewrite(clip, b, bridged(clip, b_before, a_after) if swap else b_before)
        set_apart(clip, a, [] if swap else a_after)

    def _merge(self, clip: Clip) -> None:
        """Where both have a box, a person's stays, then a detected one, then the longer track's."""
        a, b = clip.track(self.a), clip.track(self.b)
        describe_as_one(clip, a, b)
        shorter, longer = sorted((b.detections, a.detections), key=len)
        states = {state.frame: state for state in sorted((*shorter, *longer), key=_standing)}
        rewrite(clip, a, [states[frame] for frame in sorted(states)])
        rewrite(clip, b, [])


def _standing(state: Detection) -> tuple[bool, bool, bool]:
    return state.origin is Origin.HUMAN, state.vouched, not guessed(state)


def plan_fix(clip: Clip, doubt: Doubt, cut: float) -> Fix | None:
    """None if the tracks already give that answer, or no longer have its boxes."""
    question, first, second, yes = doubt.answer
    one = clip.owner(first)
    other = (
        one if question is Question.FISH else clip.owner(second, besides=one if first.frame == second.frame else None)
    )
    if one is None or other is None:
        return None
    a, b = one.id, other.id
    if question is Question.FISH:
        settled = any(one.start in span and one.stop - 1 in span for span in clip.reviewed())
        if one.status is not Status.PROPOSED or one.shown_at(cut) == yes or settled or confirmed_part(clip, one):
            return None
        return Fix(doubt, Kind.MISSED if yes else Kind.FALSE, a, a, f"{'Keep' if yes else 'Delete'} {a}", cut)
    if not one.shown_at(cut) or not other.shown_at(cut) or (a == b) == yes:
        return None
    if question is Question.DUPLICATE:
        return Fix(doubt, Kind.DUPLICATE, a, b, f"Merge {a} and {b}", cut)
    if not yes:
        return Fix(doubt, Kind.SWITCH, a, a, f"Split {a}", cut)
    ends, starts = one.stop - 1 == first.frame, other.start == second.frame
    if ends and starts:
        return Fix(doubt, Kind.BREAK, a, b, f"Join {a} and {b}", cut)
    title = f"Swap {a} and {b}" if doubt.swap and not ends and not starts else f"Carry {a} on as {b}"
    return Fix(doubt, Kind.SWITCH, a, b, title, cut)
