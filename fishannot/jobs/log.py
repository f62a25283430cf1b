"""Errors that nobody expected: the details go to the log, and the user gets one line."""

import faulthandler
import platform
import sys
import textwrap
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TextIO

from fishannot import __version__
from fishannot.errors import DamagedError, FishannotError
from fishannot.files import log_path

MAX_BYTES = 1_000_000
_QUIET_S = 30
listeners: list[Callable[[str], None]] = []
"""Each is given the line, on the thread that met the error."""
_last_seen: dict[str, float] = {}


class Failure(NamedTuple):
    """An exception as text, which can leave a child process whatever it held."""

    summary: str
    details: str
    place: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        said = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        summary = str(error) if isinstance(error, FishannotError) else f"something unexpected went wrong ({said})"
        place = "".join([type(error).__name__, *traceback.format_tb(error.__traceback__)])
        return cls(summary, "".join(traceback.format_exception(error)), place)


def report(error: BaseException | Failure, aloud: bool = False) -> FishannotError:
    """Log it, tell the listeners, and give what to show. One that keeps coming, as in painting, is told once."""
    failure = error if isinstance(error, Failure) else Failure.of(error)
    line, now = f"{failure.summary}; the details are in {log_path()}", time.monotonic()
    fresh = now - _last_seen.get(failure.place, -float("inf")) > _QUIET_S
    _last_seen[failure.place] = now
    if fresh:
        heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} fishannot {__version__} on {platform.platform()}: {sys.argv}"
        try:
            with _open() as file:
                file.write(f"\n{heading}\n{failure.details}")
        except OSError as refusal:
            line = f"{failure.summary}; {log_path()} cannot be written: {refusal.strerror}"
        for listener in () if isinstance(error, DamagedError) else listeners:  # the window tells of damage itself
            listener(line)
        if aloud:
            print(f"fishannot: error: {line}", file=sys.stderr)
    return FishannotError(line)


def watch() -> None:
    """Report whatever this process leaves uncaught. A crash in native code leaves its stacks in the log."""
    sys.excepthook = lambda _kind, error, _trace: report(error, aloud=True)
    threading.excepthook = lambda caught: report(caught.exc_value or caught.exc_type(), aloud=True)
    with suppress(OSError):
        faulthandler.enable(_open())


def _open() -> TextIO:
    # logging's rotating handler drops records on Windows while a job's process holds the file too.
    path = log_path()
    with suppress(OSError):
        if path.stat().st_size > MAX_BYTES:
            path.replace(path.with_suffix(".old.log"))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a", encoding="utf-8", errors="backslashreplace")
