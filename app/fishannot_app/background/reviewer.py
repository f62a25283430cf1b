"""Working through the review queue: finding it, showing each item, and taking the answers."""

from collections.abc import Generator
from itertools import islice

from PySide6.QtCore import Signal

from fishannot.edits import Fix
from fishannot.edits.runs import latest_wholesale_step
from fishannot.errors import FishannotError, counted
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import Progress
from fishannot.model import Box, Doubt, TrackSummary
from fishannot.review.queue import Queue
from fishannot_app.background.runner import Runner
from fishannot_app.background.worker import Worker
from fishannot_app.player import Player
from fishannot_app.session import Session
from fishannot_app.tasks import SLICE_BOXES

_LEAD_S, _LEAD_FRAMES = 1.2, 2
_AT_ONCE, _SLICE_DOUBTS = 200, 50


class Reviewer(Worker):
    focus_wanted = Signal(object)
    """With the box to zoom in on, or None for the whole picture."""

    def __init__(self, session: Session, player: Player, runner: Runner) -> None:
        super().__init__(session)
        self._player, self._runner = player, runner
        self.queue: Queue | None = None
        self._eager, self._asked_at = False, 0
        """The user is waiting for an item, on this frame."""
        self._answered: Doubt | None = None
        self._asleep = False
        self.complete = False
        """The search has been through the whole video."""
        session.clip_changed.connect(self._load)
        session.tracks_changed.connect(self._follow_edit)

    @property
    def items(self) -> list[Fix]:
        return self.queue.open if self.queue else []

    def wake(self) -> None:
        """Take up the saved queue, if there is one. A long one takes a while, so that waits until it is wanted."""
        clip, asleep, self._asleep = self._session.clip, self._asleep, False
        if not (asleep and clip and (saved := clip.reviews.doubts(latest_wholesale_step(clip)))):
            return
        doubts, cut = saved
        self.queue = queue = Queue(clip, islice(doubts, _AT_ONCE), cut)

        def the_rest() -> Generator[None]:
            while some := list(islice(doubts, _SLICE_DOUBTS)):
                queue.add(some)
                yield

        if queue.total == _AT_ONCE:
            self.complete = False
            self.prepare("Opening the review queue", the_rest(), lambda _: self._ready())
        self.changed.emit()

    def begin(self) -> None:
        self.wake()
        self._asked_at = self._player.frame
        if self.busy or (self.queue and self.complete and self.queue.cut == self._session.cut):
            self.show(next(iter(self.items), None))
            self._eager = self.busy and not self.items
        else:
            self.search()

    def search(self) -> None:
        session, clip, self._asked_at = self._session, self._session.clip, self._player.frame
        assert clip
        self.stop()
        self.show(None)
        self.queue, self.complete, self._eager = Queue(clip, [], session.cut), False, True
        self._asleep, text, grid = False, "Looking for doubtful tracks", session.grid
        reach = max(1, SLICE_BOXES // max(1, int(session.tracks.fish_counts(len(grid)).max())))

        def read() -> Generator[None, None, ChildJob]:
            parts = []
            for start in range(0, len(grid), reach):
                parts.append(clip.table(range(start, start + reach), filled=False))
                yield
            tracks, settings = session.tracks, self._runner.settings
            return ChildJob(
                "fishannot.jobs.review:find_doubts", clip.video, grid.rate, parts, tracks, cut, settings.model
            )

        cut = session.cut
        self.prepare(text, read(), lambda job: self.run(text, job, self._found))

    def show(self, fix: Fix | None) -> None:
        """Loop its seconds, zoomed in, with the fix previewed."""
        session, was, self._eager = self._session, self._session.in_review, False
        session.set_review(fix)
        if fix:
            _, a, b, _ = fix.doubt.answer
            lead = max(round(_LEAD_S * session.grid.rate), _LEAD_FRAMES)
            self._player.loop(range(max(0, a.frame - lead), min(b.frame + lead + 1, len(session.grid))))
            self.focus_wanted.emit(
                Box(*map(min, a.box[:2], b.box[:2], strict=True), *map(max, a.box[2:], b.box[2:], strict=True))
            )
        elif was:
            self._player.loop(None)
            self.focus_wanted.emit(None)
        self.changed.emit()

    def step(self, by: int) -> None:
        if items := self.items:
            current = self._session.in_review
            self.show(items[(items.index(current) + by) % len(items) if current in items else 0])

    def answer(self, yes: bool) -> None:
        fix = self._session.in_review
        assert fix
        place = self.items.index(fix)
        if self._session.edit(fix.answer, yes):
            self._answered = fix.doubt
            self.show(self.items[min(place, len(self.items) - 1)] if self.items else None)
            if not self.items and self.complete:
                self._session.noticed.emit("That was the last item in this video's queue.", False)

    def _found(self, progress: Progress) -> None:
        assert self.queue
        self.queue.add(progress.doubts)
        if progress.done == progress.total:
            self._save(whole=True)
            self._ready()

    def _ready(self) -> None:
        self.complete = True
        if self._eager and self._asked_at == self._player.frame:
            self.show(next(iter(self.items), None))
        elif self._session.in_review is None:  # the user has gone on to other work
            self._session.noticed.emit(f"The review queue is ready: {counted(len(self.items), 'item')}.", False)

    def _load(self) -> None:
        self.queue, self.complete, self._answered, self._asleep = None, True, None, True
        self.show(None)

    def _follow_edit(self, changed: list[TrackSummary]) -> None:
        session, queue = self._session, self.queue
        if queue is None:
            self._asleep = True  # an undo can bring back the tracks of a saved queue
            return
        if queue.outdated:
            self.stop()
            self._load()
            return
        before, self._eager = queue.share_done, False
        queue.refresh(changed)
        if self.complete and queue.share_done != before:
            self._save(whole=False)
        current = session.in_review
        if (undone := queue.fix_for(self._answered)) and (current or len(queue.open) == 1):
            self._answered = None
            self.show(undone)
        elif current and (still_open := queue.fix_for(current.doubt)):
            session.set_review(still_open)
        elif current:
            self.show(None)
        self.changed.emit()

    def _save(self, whole: bool) -> None:
        assert self.queue
        try:
            self.queue.save() if whole else self.queue.clip.reviews.save_share_done(self.queue.share_done)
        except FishannotError as error:
            self._session.complain(error)
