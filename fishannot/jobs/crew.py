"""Running several jobs at once. Threads alone would queue for Python's lock, so all but one run in processes."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from queue import LifoQueue
from threading import Event

from fishannot.errors import FishannotError
from fishannot.jobs.process import ChildJob, Standby

MAX_USUAL = 3
"""This many fit in 1.5 GB, and with a few threads each they fill a laptop."""
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


def stopping() -> bool:
    """For a job that may go long without yielding. Its results are no longer wanted."""
    return bool((stop := _stop.get()) and stop.is_set())


class Crew:
    """A process starts only when a job finds the others busy."""

    def __init__(self, count: int) -> None:
        self._pool, self._stop = ThreadPoolExecutor(count, "crew"), Event()
        self._standbys, self._jobs = [Standby(gentle=False) for _ in range(count - 1)], dict[Standby, ChildJob]()
        self._idle: LifoQueue[Standby | None] = LifoQueue()
        for each in (*self._standbys, None):
            self._idle.put(each)

    def start[Item](self, job: Callable[[], Iterable[Item]], hear: Callable[[Item], None]) -> Future[None]:
        """The job and what it yields must pickle. `hear` is called on another thread."""
        try:
            return self._pool.submit(self._run, job, hear)
        except RuntimeError as error:
            raise FishannotError("the run was stopped") from error

    def _run[Item](self, job: Callable[[], Iterable[Item]], hear: Callable[[Item], None]) -> None:
        standby = self._idle.get()
        _stop.set(self._stop)
        try:
            if standby:
                self._jobs[standby] = ChildJob(f"{__name__}:wrapped", job)
                self._jobs[standby].standby = standby
            for (item,) in self._jobs[standby] if standby else wrapped(job):
                hear(item)
                if self._stop.is_set():
                    break
        finally:
            self._idle.put(standby)

    def close(self) -> None:
        """Stops the jobs, and waits until they have."""
        self._stop.set()
        for job in list(self._jobs.values()):
            job.cancel()
        self._pool.shutdown(cancel_futures=True)
        for standby in self._standbys:
            standby.close()


def wrapped[Item](job: Callable[[], Iterable[Item]]) -> Iterator[tuple[Item]]:
    """A child's job cannot yield a bare None."""
    return zip(job())
