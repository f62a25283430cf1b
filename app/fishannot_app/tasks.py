"""Slow calls, off the window's thread."""

import gc
import threading
import time
from collections.abc import Callable, Generator, Iterable
from itertools import count, repeat
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal, SignalInstance, Slot

from fishannot.errors import FishannotError
from fishannot.jobs import log

SLICE_BOXES = 1500
_BRIEF_S, _BREATH_MS = 0.005, 8
_COLLECT_MS, _COLLECT_ALL_EVERY = 250, 400


class Task(QThread):
    """Iterates over `work()` on its own thread. The callbacks run on the window's, and stop once it is abandoned."""

    _produced = Signal(object)

    def __init__(
        self,
        owner: QObject,
        work: Callable[[], Iterable[Any]],
        on_item: Callable[[Any], None],
        on_end: Callable[[FishannotError | None], None],
    ) -> None:
        super().__init__(owner)
        self._work, self._on_item, self._on_end = work, on_item, on_end
        self._error: FishannotError | None = None
        self.abandoned = False
        self._taken = threading.Semaphore(0)
        self._produced.connect(self._deliver)
        self.finished.connect(self._end)
        self.start()

    def abandon(self) -> None:
        self.abandoned = True
        self._taken.release()

    def run(self) -> None:
        try:
            for item in (items := self._work()):
                self._produced.emit(item)
                self._taken.acquire()  # a backlog of items would keep the window from its input
                if self.abandoned:
                    break
            if isinstance(items, Generator):
                items.close()  # so that it clears up after itself here and now
        except Exception as error:
            self._error = _for_the_user(error)

    @Slot(object)
    def _deliver(self, item: object) -> None:
        began = time.monotonic()
        try:
            if not self.abandoned:
                self._on_item(item)
        finally:
            if time.monotonic() - began > _BRIEF_S:  # let the window paint, and take its input, before the next
                QTimer.singleShot(_BREATH_MS, self, self._taken.release)
            else:
                self._taken.release()

    @Slot()
    def _end(self) -> None:
        self.wait()
        self.deleteLater()
        if not self.abandoned:
            self._on_end(self._error)


def in_slices[Result](
    owner: QObject,
    steps: Generator[None, None, Result],
    on_result: Callable[[Result], None],
    on_error: Callable[[FishannotError | None], None],
) -> Task:
    """For long reads of the store, which only the window's thread may use. The window has a turn at each `yield`."""

    def advance(_: None) -> None:
        try:
            next(steps)
        except StopIteration as end:
            task.abandon()
            on_result(end.value)
        except Exception as error:
            task.abandon()
            on_error(_for_the_user(error))

    task = Task(owner, lambda: repeat(None), advance, on_error)
    return task


def _for_the_user(error: Exception) -> FishannotError:
    if isinstance(error, FishannotError):
        return error
    return log.report(error)


def collect_garbage_here(owner: QObject, much_dropped: SignalInstance) -> None:
    """Python would do it on any thread, and Qt's objects must die on their own. What is loaded by now is spared."""
    gc.freeze()
    gc.disable()
    timer, turns = QTimer(owner, interval=_COLLECT_MS), count(1)
    timer.timeout.connect(lambda: gc.collect(1 if next(turns) % _COLLECT_ALL_EVERY else 2))
    timer.start()
    much_dropped.connect(lambda: QTimer.singleShot(_COLLECT_MS, owner, lambda: gc.collect()))


def finish_tasks(owner: QObject) -> None:
    """Wait for every task, so that a file being written is completed before the window closes."""
    for task in owner.findChildren(Task):
        task.abandon()
        task.wait()
