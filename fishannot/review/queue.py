"""A video's doubts, kept in step with its tracks."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fishannot import defaults
from fishannot.edits import Fix, plan_fix
from fishannot.edits.runs import latest_wholesale_step
from fishannot.model import Answer, Array, Doubt, TrackSummary
from fishannot.store import Clip


class Queue:
    """Call `refresh` after every edit, undo or redo. It keeps to the confidence cut that it was found at."""

    def __init__(self, clip: Clip, doubts: Iterable[Doubt], cut: float = defaults.CONFIDENCE_CUT) -> None:
        self.clip, self.cut, self.basis = clip, cut, latest_wholesale_step(clip)
        self._plans: dict[Doubt, Fix | None] = {}
        self._doubts: list[Doubt] = []
        self._subjects = np.zeros((0, 4), int)
        """For each doubt, its two frames and the two tracks of its fix, or -1."""
        self._gains, self._waiting = np.zeros(0), np.zeros(0, object)
        """And its fix, while it has one and no answer."""
        self._order = np.zeros(0, int)
        self._answers: set[Answer] = set()
        self._answers_on: dict[int, set[Answer]] = defaultdict(set)
        self.open: list[Fix] = []
        """Those that nobody has answered or put right, the most worthwhile first."""
        self.add(doubts)

    @classmethod
    def saved(cls, clip: Clip) -> Queue | None:
        """None if there is none, or the tracks have been replaced since."""
        found = clip.reviews.doubts(latest_wholesale_step(clip))
        return None if found is None else cls(clip, *found)

    def save(self) -> None:
        self.clip.reviews.save_doubts(self.basis, self._plans, self.cut)
        self.clip.reviews.save_share_done(self.share_done)

    @property
    def total(self) -> int:
        return len(self._plans)

    @property
    def share_done(self) -> float:
        return 1 - len(self.open) / self.total if self.total else 1.0

    @property
    def outdated(self) -> bool:
        return self.basis != latest_wholesale_step(self.clip)

    def add(self, doubts: Iterable[Doubt]) -> None:
        new = [doubt for doubt in dict.fromkeys(doubts) if doubt not in self._plans]
        subjects = np.array([(x.answer.a.frame, x.answer.b.frame, -1, -1) for x in new], int).reshape(-1, 4)
        self._doubts += new
        self._subjects, self._gains = np.r_[self._subjects, subjects], np.r_[self._gains, [x.gain for x in new]]
        self._waiting = np.r_[self._waiting, np.full(len(new), None)]
        self._order = (-self._gains).argsort(kind="stable")
        self._plan(np.arange(len(self._doubts)) >= len(self._doubts) - len(new))

    def fix_for(self, doubt: Doubt | None) -> Fix | None:
        """While it is open."""
        return self._plans.get(doubt) if doubt and not self._is_answered(doubt) else None

    def refresh(self, changed: list[TrackSummary] | None = None) -> None:
        """`changed` holds the tracks that an edit touched, from before and after. Without it, all are looked at."""
        frames, tracks, touched = self._subjects[:, :2], self._subjects[:, 2:], np.zeros(len(self.clip.grid), bool)
        for track in changed or ():
            touched[track.start : track.stop] = True
        of_its_tracks = np.isin(tracks, [track.id for track in changed or ()]).any(axis=1)
        self._plan(np.where(tracks[:, 0] < 0, touched[frames].any(axis=1), of_its_tracks) | (changed is None))

    def _plan(self, stale: Array) -> None:
        """These again, and those on frames where an answer has come or gone."""
        answers = set(self.clip.reviews.answers())
        news, self._answers = answers ^ self._answers, answers
        for answer in news:
            self._answers_on[answer.a.frame] ^= {answer}
        for row in np.flatnonzero(stale | np.isin(self._subjects[:, 0], [answer.a.frame for answer in news])).tolist():
            doubt = self._doubts[row]
            fix = self._plans[doubt] = plan_fix(self.clip, doubt, self.cut)
            self._subjects[row, 2:], self._waiting[row] = (fix.a, fix.b) if fix else -1, self.fix_for(doubt)
        self.open = list(filter(None, self._waiting[self._order].tolist()))

    def _is_answered(self, doubt: Doubt) -> bool:
        return any(map(doubt.answer.asks_the_same, self._answers_on.get(doubt.answer.a.frame, ())))


def share_reviewed(clip: Clip) -> float:
    """Return the fraction of frames that a person marked as reviewed. Answers in the queue do not count."""
    return sum(map(len, clip.reviewed())) / len(clip.grid)


def get_answered_fraction(clip: Clip) -> float | None:
    """Return the fraction of the saved queue that is answered, or None without a queue or any item in it."""
    return clip.reviews.share_done(latest_wholesale_step(clip))
