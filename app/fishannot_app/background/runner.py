"""The job queue: one video after another in the background, with results stored as they come."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fishannot.edits.runs import RUN
from fishannot.errors import FishannotError
from fishannot.jobs.process import ChildJob, Standby
from fishannot.jobs.progress import Countdown, Progress, in_pieces
from fishannot.jobs.settings import AnnotateSettings
from fishannot.store import Change, Clip
from fishannot.video import Video
from fishannot.video.remembering import open_remembered
from fishannot_app.background.batches import Annotating, Batch
from fishannot_app.catalogue import Catalogue
from fishannot_app.session import Session
from fishannot_app.tasks import Task, in_slices

_SPARING_STRIDE = 3


@dataclass(eq=False)
class Order:
    batch: Batch
    path: Path


class Runner(QObject):
    changed = Signal()
    worked_on = Signal(object)
    """With a clip that a job has opened or changed."""

    def __init__(self, session: Session, catalogue: Catalogue) -> None:
        super().__init__(session)
        self._session, self._catalogue = session, catalogue
        self.settings = AnnotateSettings()
        self.sparingly = False
        """Detect on only some frames, where the model and the tracker allow it."""
        self.outliner = "grabcut"
        self.text = ""
        self.share_done: float | None = None
        self.orders: list[Order] = []
        """The first is under way."""
        self._task: Task | None = None
        self._job: ChildJob | None = None
        self._standby = Standby()
        catalogue.switching_project.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return bool(self.orders)

    def has(self, title: str, path: Path) -> bool:
        return any(order.path == path and order.batch.title == title for order in self.orders)

    def will_change(self, paths: Collection[Path]) -> bool:
        return any(order.path in paths for order in self.orders)

    def check_finished(self, paths: Collection[Path]) -> None:
        """Before an export, in which half of a run would pass for the whole."""
        if order := next((order for order in self.orders if order.path in paths), None):
            raise FishannotError(f"{order.batch.title} has not finished with {order.path.name}. Wait, or cancel it.")

    def annotate(self, paths: list[Path], title: str = RUN) -> None:
        every = _SPARING_STRIDE if self.sparingly and self.settings.can_pass_over_frames else 1
        settings = replace(self.settings, rate=self._session.grid.rate, detect_every=every)
        self.add(Annotating(title, settings, self._session.cut), [path for path in paths if not self.has(title, path)])

    def add(self, batch: Batch, paths: list[Path]) -> None:
        idle, batch.videos = not self.busy, len(paths)
        self.orders += [Order(batch, path) for path in paths]
        self._open() if idle else self.changed.emit()

    def cancel(self) -> None:
        if self.busy:
            batch, self.orders = self.orders[0].batch, []
            self._open()
            self._tell(batch, f"{batch.title} was cancelled. What has appeared is kept.")

    def remove(self, order: Order) -> None:
        if self.orders == [order]:
            self.cancel()
        elif order in self.orders:
            place = self.orders.index(order)
            order.batch.videos, order.batch.begun = order.batch.videos - 1, order.batch.begun - (place == 0)
            self.orders.remove(order)
            self.changed.emit() if place else self._open()
            if not place:
                self._tell(order.batch, order.batch.summary())

    def _tell(self, batch: Batch, news: str) -> None:
        """Once it has left the queue."""
        if all(order.batch is not batch for order in self.orders):
            self._session.noticed.emit("\n".join([news, *batch.problems]), bool(batch.problems))

    def _stop_video(self) -> None:
        if self._task:
            self._task.abandon()
        if self._job:
            self._job.cancel()
        self._task = self._job = self._catalogue.in_run = None

    def _next(self, error: FishannotError | None = None) -> None:
        """A video that fails does not stop the others."""
        batch = self.orders.pop(0).batch
        batch.problems += [str(error)] if error else []
        self._open()
        self._tell(batch, batch.summary())

    def _open(self) -> None:
        """Start on the first order. The orders of one queue share a process, which ends with the queue."""
        self._stop_video()
        if not self.orders:
            self._standby.close()
            self._standby = Standby()
            self.changed.emit()
            return
        path, on_screen = self.orders[0].path, self._session.clip
        known = on_screen.video if on_screen and on_screen.video.path == path else None
        self.orders[0].batch.begun += 1
        self._task = Task(self, lambda: [known or open_remembered(path)], self._begin, self._next)
        self._report(None, "starting")

    def _begin(self, video: Video) -> None:
        self._stop_video()
        on_screen, workspace, countdown = self._session.clip, self._catalogue.workspace, Countdown()

        def run(begun: ChildJob | Change | None) -> None:
            self.show_change(clip, None if isinstance(begun, ChildJob) else begun)
            if isinstance(begun, ChildJob):
                self._job, begun.standby = begun, self._standby
                self._task = Task(self, lambda: in_pieces(begun), lambda x: self._store(clip, x, countdown), self._next)
            else:
                self._next()

        try:
            workspace.keep_only(on_screen)
            clip = on_screen if on_screen and on_screen.video is video else workspace.clip(video)
        except FishannotError as error:
            self._next(error)
            return
        self._catalogue.in_run = clip
        self._task = in_slices(self, self.orders[0].batch.begin(clip), run, self._next)

    def _store(self, clip: Clip, progress: Progress, countdown: Countdown) -> None:
        batch = self.orders[0].batch
        try:
            change = batch.store(progress)
        except FishannotError as error:
            self._next(error)
            return
        if change and (change.tracks or progress.coverage):
            self.show_change(clip, change)
        batch.problems += progress.warnings
        self._report(progress.share, progress.stage or countdown.text(progress))

    def show_change(self, clip: Clip, change: Change | None) -> None:
        session = self._session
        on_screen = session.clip and session.clip.video.footage_id == clip.video.footage_id
        if on_screen and (change or clip.grid.rate != session.grid.rate):
            session.refresh(change or Change(""))
        self.worked_on.emit(clip)

    def _report(self, share_done: float | None, remark: str) -> None:
        batch, path = self.orders[0].batch, self.orders[0].path
        place = f" ({batch.begun} of {batch.videos})" if batch.videos > 1 else ""
        self.text, self.share_done = " · ".join(filter(None, (f"{batch.doing} {path.name}{place}", remark))), share_done
        self.changed.emit()
