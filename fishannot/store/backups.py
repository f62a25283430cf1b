"""Checked copies of a project in the user's data folder, and going back to one."""

import hashlib
import os
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock

from fishannot.errors import DamagedError, OutputError
from fishannot.files import PROJECT_SUFFIX, data_folder, replacing
from fishannot.store.connection import cause_of, is_damage, make_read_only_uri
from fishannot.store.soundness import is_sound

COPIES, TOTAL_BYTES = 3, 4 << 30
_SPARE_BYTES = 200 << 20
_PAGES_A_STEP, _MAX_PASSES = 256, 4
_MAY_OPEN = " It may still open, and let you export newer work."
_CLOCK_GRAIN_S = 2
"""Of a file's time, on the coarsest file system."""


class _OvertakenError(Exception):
    """SQLite starts a copy again after each edit, and a job's edits keep coming."""


class Backups:
    """Those of the project at one path. Each is named for the time of the last change that it holds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = data_folder() / "backups" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
        self._mark = self._folder / "damaged"

    @property
    def copies(self) -> list[Path]:
        """The newest first."""
        return _copies_in(self._folder)

    @property
    def suspect(self) -> bool:
        """Damage was seen since the last sound copy."""
        return self._mark.exists()

    def note_damage(self) -> DamagedError:
        with suppress(OSError):
            self._mark.touch()
        if copies := self.copies:
            return DamagedError(
                f"{self._path}: is damaged. The next time that the window opens it, it goes back to its backup from"
                f" {_time_of(copies[0])}. If it is open now, export any newer work, and then restart fishannot"
            )
        return DamagedError(
            f"{self._path}: is damaged or is no project, and has no backup here. If it is open, export what can still"
            " be read. Then put an older copy in its place, or move it away to start afresh"
        )

    def make(self) -> None:
        """On any thread, if the project has changed. It reads in short steps, so an edit never waits for long."""
        try:
            source, copy = self._path.stat(), self._next_name()
            if copy.exists() and copy.stat().st_mtime > source.st_mtime + _CLOCK_GRAIN_S:
                return
            self._folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self._folder).free < source.st_size + _SPARE_BYTES:
                raise OutputError(f"No backups are being made, because the disk of {data_folder()} is nearly full")
            # The last copy is made once the project is closed, when another fishannot may have opened it.
            with FileLock(self._folder / "lock"), ExitStack() as stack, suppress(_OvertakenError):
                stack.callback((partial := self._folder / "unfinished").unlink, missing_ok=True)
                self._copy_through(partial)
            for old in self.copies[COPIES:]:
                old.unlink(missing_ok=True)
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, sqlite3.Error) and is_damage(error):
                raise self.note_damage() from error
            cause = error.strerror if isinstance(error, OSError) else cause_of(error)
            raise OutputError(f"A backup could not be made in {self._folder.parent}: {cause}") from error

    def _next_name(self) -> Path:
        return self._folder / f"{self._path.stat().st_mtime_ns}{PROJECT_SUFFIX}"

    def _copy_through(self, partial: Path) -> None:
        steps = count()
        partial.unlink(missing_ok=True)

        def watch(status: int, _: int, pages: int) -> None:
            if status == sqlite3.SQLITE_OK and next(steps) * _PAGES_A_STEP > _MAX_PASSES * pages:
                raise _OvertakenError

        with closing(_reading(self._path)) as source, closing(sqlite3.connect(partial)) as target:
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")  # or the source would wait
            source.backup(target, pages=_PAGES_A_STEP, progress=watch)
        name = self._next_name()
        if not _is_whole(partial):
            raise self.note_damage()
        _flush(partial)
        partial.replace(name)
        self._mark.unlink(missing_ok=True)

    def restore(self) -> str | None:
        """Put the newest sound copy, if there is one, in the project's place. It returns what to tell the user."""
        if (copy := next(filter(_is_whole, self.copies), None)) is None:
            return None
        path, news = self._path, f"has been restored from its backup of {_time_of(copy)}"
        aside = place_for_damaged(path)
        with replacing(path) as partial:
            shutil.copyfile(copy, partial)
            _flush(partial)
            for ending in ("-journal", ""):
                with suppress(FileNotFoundError):
                    Path(f"{path}{ending}").rename(f"{aside}{ending}")
        self._mark.unlink(missing_ok=True)
        lost = "Any change made after that time is not in it."
        if not aside.exists():
            return f"{path} was missing, and {news}. {lost}"
        return f"{path} was damaged, and {news}. {lost}\n\nThe damaged file is kept as {aside}.{_MAY_OPEN}"

    @property
    def advice(self) -> str:
        """A sentence to add, for someone whose project has gone."""
        return "".join(f". If it was deleted, copy its last backup to its place: {copy}" for copy in self.copies[:1])

    def set_aside(self) -> None:
        """They are of an earlier project by this name. They stay until they are pruned."""
        with suppress(FileNotFoundError):
            self._folder.rename(self._folder.with_name(f"{self._folder.name} {time.time_ns()}"))


def place_for_damaged(path: Path) -> Path:
    places = (path.with_stem(f"{path.stem[:60]} (damaged {number})") for number in count(1))
    return next(place for place in places if not place.exists())


def prune() -> None:
    """Keep all projects' copies within TOTAL_BYTES, or to the one newest. Each project's newest is its last to go."""
    with suppress(OSError):  # another fishannot is pruning too
        ranked = sorted(
            (place, -copy.stat().st_mtime, copy)
            for folder in data_folder().glob("backups/*/")
            for place, copy in enumerate(_copies_in(folder))
        )
        kept = 0
        for place, _, copy in ranked:
            if not copy.exists():
                continue
            if not kept or kept + copy.stat().st_size <= TOTAL_BYTES:
                kept += copy.stat().st_size
            elif place:
                copy.unlink()
            else:
                shutil.rmtree(copy.parent)


def _copies_in(folder: Path) -> list[Path]:
    found = []
    for copy in folder.glob(f"[0-9]*[0-9]{PROJECT_SUFFIX}"):
        with suppress(FileNotFoundError):  # another thread has pruned it
            found.append((copy.stat().st_mtime_ns, copy))
    return [copy for _, copy in sorted(found, reverse=True)]


def _time_of(copy: Path) -> str:
    return f"{datetime.fromtimestamp(int(copy.stem) / 1e9):%Y-%m-%d %H:%M:%S}"


def _reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(make_read_only_uri(path), uri=True)


def _is_whole(path: Path) -> bool:
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(_reading(path)) as db:
        return is_sound(db)
    return False


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
