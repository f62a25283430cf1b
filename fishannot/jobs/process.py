"""Running a job in a child process, so that it cannot stall the window, and its crash cannot take work with it."""

import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from types import ModuleType
from typing import Any

from fishannot.errors import FishannotError
from fishannot.jobs import log
from fishannot.machine import collect_garbage_seldom

_CONTEXT = multiprocessing.get_context("spawn")
_starting = threading.Lock()


class _Child:
    def __init__(self, gentle: bool) -> None:
        self.line, theirs = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=_serve, args=(theirs, gentle), daemon=True)
        with _starting, _main_hidden(), _no_daemon():
            self.process.start()
        theirs.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


class Standby:
    """Keeps the process of a job that ended well, so that the next starts at once. Any thread may close it."""

    def __init__(self, gentle: bool = True) -> None:
        """A `gentle` process gives way to the window."""
        self._gentle, self._lock, self._open = gentle, threading.Lock(), True
        self._child: _Child | None = None

    def _take(self) -> _Child:
        with self._lock:
            child, self._child = self._child, None
        return child if child and child.process.is_alive() else _Child(self._gentle)

    def _keep(self, child: _Child) -> bool:
        with self._lock:
            self._child = child if self._open else None
            return self._open

    def close(self) -> None:
        with self._lock:
            child, self._child, self._open = self._child, None, False
        if child:
            child.kill()
            child.line.close()


class ChildJob:
    """Iterate over it once, on one thread; `cancel` may come from another."""

    def __init__(self, job: str, *arguments: object) -> None:
        """`job` is "module:function", so that only the child pays for importing it."""
        self._job = job
        self.standby: Standby | None = None
        self._request = [(job, arguments)]  # let go of once it is sent, since it can be large
        self._cancelled = threading.Event()
        self._questions: SimpleQueue[tuple[object, bool] | None] = SimpleQueue()

    def cancel(self) -> None:
        self._cancelled.set()

    def __iter__(self) -> Iterator[Any]:
        child, kept = self.standby._take() if self.standby else _Child(gentle=True), False
        ours, asks = child.line, isinstance(self, ChildService)
        asker = threading.Thread(target=self._pass_on_questions, args=[ours], daemon=True)
        try:
            ours.send((*self._request.pop(), asks))
            if asks:
                asker.start()
            while not self._cancelled.is_set():
                if not ours.poll(0.05):
                    continue
                message = ours.recv()
                if message is None:
                    kept = bool(self.standby and self.standby._keep(child))
                    return
                if isinstance(message, log.Failure):
                    raise log.report(message)
                if isinstance(message, Exception):
                    raise message
                yield message
        except (EOFError, OSError) as error:
            child.process.join(1)
            summary = "the background job stopped unexpectedly; it may have run out of memory"
            details = f"{self._job} ended with status {child.process.exitcode}\n"
            raise log.report(log.Failure(summary, details, f"process {child.process.pid}")) from error
        finally:
            if not kept:
                child.kill()
                self._questions.put(None)
                if asker.is_alive():
                    asker.join()
                ours.close()

    def _pass_on_questions(self, child: Connection[Any, Any]) -> None:
        """multiprocessing's own queue would leave its semaphores behind when a job that has workers is killed."""
        with suppress(OSError):
            while question := self._questions.get():
                child.send(question)


class ChildService(ChildJob):
    """A job that takes an endless iterator of questions."""

    def ask(self, question: object, optional: bool) -> None:
        """An optional one is dropped if another is waiting behind it."""
        self._questions.put((question, optional))


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Or the child would run the user's script again. It needs nothing from there, since jobs go by name."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _no_daemon() -> Iterator[None]:
    """A job of ours, or a worker in the user's own pool, may have no children lest they outlive it. Ours never do."""
    this = multiprocessing.current_process()
    daemon, this.daemon = this.daemon, False
    try:
        yield
    finally:
        this.daemon = daemon


def _asked(parent: Connection[Any, Any]) -> Iterator[object]:
    while True:
        question, optional = parent.recv()
        if not optional or not parent.poll():
            yield question


def _serve(parent: Connection[Any, Any], gentle: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    if gentle and hasattr(os, "nice"):
        os.nice(10)
    log.watch()
    collect_garbage_seldom()
    with suppress(ConnectionError):
        try:
            while True:
                job, arguments, takes_questions = parent.recv()
                for progress in pkgutil.resolve_name(job)(*([_asked(parent)] if takes_questions else arguments)):
                    parent.send(progress)
                parent.send(None)
        except FishannotError as error:
            parent.send(error)
        except Exception as error:
            parent.send(log.Failure.of(error))


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
