"""Where our own files live, and how any file is written."""

import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import platformdirs

from fishannot.errors import OutputError

PROJECT_SUFFIX = ".fishannot"
_ABANDONED_S = 30 * 86_400
"""A job that is still alive may wait days for a cluster, or for its laptop to wake."""
_WINDOWS_DEVICE = re.compile(r"(CON(IN\$|OUT\$)?|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def data_folder() -> Path:
    """The user's folder for work that has no project yet, and for unfinished runs."""
    return Path(os.environ.get("FISHANNOT_HOME") or platformdirs.user_data_dir("fishannot", appauthor=False))


def log_path() -> Path:
    return data_folder() / "fishannot.log"


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise OutputError(f"{path}: already exists; use --overwrite to replace it")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that becomes `path` when the block succeeds, and vanishes when it fails."""
    partial = path.parent / f".{uuid.uuid4().hex[:12]}.partial"
    try:
        if path.is_dir():
            raise OutputError(f"{path}: cannot be written: it is a folder")
        if path.parent.is_file():
            raise OutputError(f"{path}: cannot be written: {path.parent} is a file, not a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(path.parent)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            _remove(partial)


@contextmanager
def replace_file_set(directory: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a staging directory whose files replace the files `names` in `directory`, all together or not at all.

    A name that the block does not write is removed. Other files in `directory` are not touched. The old files all move
    out before the first new one moves in, so even a kill never leaves a mixture of the two sets.
    """
    for path in (directory / name for name in names):
        if path.is_dir():
            raise OutputError(f"{path}: cannot be written: it is a folder")
    if directory.is_file():
        raise OutputError(f"{directory}: cannot be written: it is a file, not a folder")
    work_directory = directory / f".{uuid.uuid4().hex[:12]}.partial"
    new_directory = work_directory / "new"
    old_directory = work_directory / "old"
    try:
        new_directory.mkdir(parents=True)
        old_directory.mkdir()
        _clear_abandoned(directory)
        yield new_directory
        with ExitStack() as rollback:
            for source, target in ((directory, old_directory), (new_directory, directory)):
                for name in (name for name in names if os.path.lexists(source / name)):
                    (source / name).replace(target / name)
                    rollback.callback((target / name).replace, source / name)
            rollback.pop_all()
        shutil.rmtree(old_directory, ignore_errors=True)
    except OSError as error:
        raise OutputError(f"{error.filename or directory}: cannot be written: {error.strerror}") from error
    except OutputError as error:
        raise OutputError(str(error).replace(str(new_directory), str(directory))) from error
    finally:
        shutil.rmtree(new_directory, ignore_errors=True)
        for leftover in (old_directory, work_directory):
            with suppress(OSError):  # not empty only if the rollback failed, and then it holds the only copy
                leftover.rmdir()


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@lru_cache
def _clear_abandoned(folder: Path) -> None:
    """The partial files that a kill left there. Cached, so that writing many files lists their folder once."""
    for stray in folder.glob(f".{'[0-9a-f]' * 12}.partial*"):
        with suppress(OSError):
            if time.time() - stray.stat().st_mtime > _ABANDONED_S and not (stray / "lock").exists():
                _remove(stray)


@contextmanager
def writing(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Open `path` so that it appears whole, and on disk, or not at all."""
    with (
        replacing(path) as partial,
        partial.open("wb") if binary else partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield file
        file.flush()
        os.fsync(file.fileno())


def discard_checkpoint(folder: Path) -> None:
    """With those beside it, whose runs were given up long ago."""
    with suppress(OSError):
        for other in list(folder.parent.iterdir()):
            if other == folder or time.time() - other.stat().st_mtime > _ABANDONED_S:
                shutil.rmtree(other, ignore_errors=True)


def safe_name(text: str, longest: int) -> str:
    """The nearest name that any system allows for a file or folder. It may be empty."""
    name = re.sub(r'[\\/:*?"<>|\x00-\x1f\ud800-\udfff]', "_", text).strip(". ")[:longest].rstrip(". ")
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def absolute(path: Path) -> Path:
    """Without any `..`. Unlike `resolve` it follows no link, so a link keeps its own name and neighbours."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_writable(path: Path) -> bool:
    """Return whether the existing file or directory accepts writes. A full disk counts as writable.

    `os.access` alone misses Windows' access control lists, and the permissions that a file server applies.
    """
    if not os.access(path, os.W_OK):
        return False
    try:
        if path.is_dir():
            probe = path / f".{uuid.uuid4().hex[:12]}.partial"
            probe.open("xb").close()
            probe.unlink()
        else:
            path.open("rb+").close()
    except OSError as error:
        return error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS)
    return True
