"""A job beside the queue, mostly in a child process."""

from collections.abc import Callable, Generator, Iterable
from typing import Any

from PySide6.QtCore import QObject, Signal

from fishannot.errors import FishannotError
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import Progress
from fishannot_app.session import Session
from fishannot_app.tasks import Task, in_slices


class Worker(QObject):
    changed = Signal()

    def __init__(self, session: Session, for_one_video: bool = True) -> None:
        """A job `for_one_video` stops when another is shown."""
        super().__init__(session)
        self._session = session
        self._running: tuple[Iterable[Any], Task] | None = None
        self.text = ""
        self.share_done: float | None = None
        if for_one_video:
            session.clip_changed.connect(self.stop)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def run(
        self,
        text: str,
        job: Iterable[Any],
        on_news: Callable[[Any], None],
        on_error: Callable[[FishannotError], None] | None = None,
    ) -> None:
        def progressed(news: object) -> None:
            if isinstance(news, Progress):
                self.share_done = news.share
            on_news(news)
            self.changed.emit()

        self.watch(text, Task(self, lambda: job, progressed, lambda error: self._end(error, on_error)), job)

    def prepare[Result](self, text: str, steps: Generator[None, None, Result], then: Callable[[Result], None]) -> None:
        """Read the store in slices. It counts as busy, and can be stopped."""

        def prepared(result: Result) -> None:
            self._running = None
            then(result)
            self.changed.emit()

        self.watch(text, in_slices(self, steps, prepared, self._end))

    def watch(self, text: str, task: Task, job: Iterable[Any] = ()) -> None:
        """It counts as busy, and can be stopped, until the next `run`."""
        self.text, self.share_done, self._running = text, None, (job, task)
        self.changed.emit()

    def _end(self, error: FishannotError | None, on_error: Callable[[FishannotError], None] | None = None) -> None:
        self._running = None
        if error:
            (on_error or self._session.complain)(error)
        self.changed.emit()

    def stop(self) -> None:
        if self._running:
            self._running[1].abandon()
            if isinstance(self._running[0], ChildJob):
                self._running[0].cancel()
            self._running = None
            self.changed.emit()
