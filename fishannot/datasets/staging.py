"""Folders that appear whole or not at all, with a checksum for each file."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fishannot.errors import FishannotError, OutputError
from fishannot.files import refuse_existing, safe_name, writing

MANIFEST = "SHA256SUMS"
_MARK = ".fishannot-export"
"""Other datasets have such a manifest too."""
_BLOCK_BYTES, _SETTING_UP_S = 16 << 20, 3600
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_YOLO_CACHE = re.compile(r"(YOLO/)?(labels/(train|val)\.cache(\.npy)?|labels\.cache|images/(train|val)/.+_\d{6,}\.npy)")
"""What Ultralytics leaves in a dataset that it trains on."""


def check_place(out: Path, overwrite: bool, footage: Iterable[Path] = ()) -> None:
    """Only a folder of ours that holds nothing but what its manifest lists is ever replaced."""
    try:
        for path in footage:
            if any(
                place.is_relative_to(out.resolve()) for place in (path.resolve(), path.parent.resolve() / path.name)
            ):
                raise OutputError(f"{out}: holds {path.name}, which is part of the input; choose another folder")
        if not out.is_dir():
            if os.path.lexists(out):
                raise OutputError(f"{out}: cannot be written: it is a file, not a folder")
            return
        names = {name for name in _files(out) if Path(name).name not in _LITTER and not _YOLO_CACHE.fullmatch(name)}
        listed = (out / MANIFEST).read_bytes().split(b"\n") if {MANIFEST, _MARK} <= names else []
        ours = {line.partition(b"  ")[2] for line in listed} | {MANIFEST.encode()}
        if stranger := min((name for name in names if _escaped(name) not in ours), default=None):
            raise OutputError(f"{out}: already holds {stranger}, which fishannot did not write; choose an empty folder")
        if names:
            refuse_existing(out, overwrite)
    except OSError as error:
        raise OutputError(f"{out}: cannot be written: {error.strerror}") from error


@contextmanager
def staged(out: Path, overwrite: bool, footage: Iterable[Path] = ()) -> Iterator[Path]:
    """Give an empty folder that becomes `out` when the block succeeds, and vanishes when it fails."""
    check_place(out, overwrite, footage)
    final = out.resolve()
    yard = final.with_name(f".{final.name[:200]}.partial")
    new, old = yard / "new", yard / "old"
    _clear_abandoned(final.parent)
    try:
        yard.mkdir(parents=True, exist_ok=True)
        lock = FileLock(yard / "lock", timeout=0).acquire()
    except Timeout as error:
        raise OutputError(f"{out}: is being written by another fishannot") from error
    except OSError as error:
        raise OutputError(f"{out}: cannot be written: {error.strerror}") from error
    try:
        with lock:
            for left_by_a_crash in (new, old):
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
            new.mkdir()
            yield new
            check_place(out, overwrite)
            _swap(new, final, old)
    except OSError as error:
        raise OutputError(f"{out}: cannot be written: {error.strerror}") from error
    except FishannotError as error:
        error.args = (str(error).replace(str(new), str(out)),)
        raise
    finally:
        shutil.rmtree(yard, ignore_errors=True)


def _clear_abandoned(folder: Path) -> None:
    """Yards whose writer was killed. One that holds the folder which it was replacing is left."""
    for new in folder.glob(".*.partial/new"):
        with suppress(OSError):  # a Timeout is one: its writer is at work
            if (new.parent / "lock").exists() and not (new.parent / "old").exists():
                with FileLock(new.parent / "lock", timeout=0):
                    shutil.rmtree(new)
                shutil.rmtree(new.parent)
    for yard in folder.glob(".*.partial/"):
        with suppress(OSError):  # its writer was killed as it came or went
            if time.time() - yard.stat().st_mtime > _SETTING_UP_S and {x.name for x in yard.iterdir()} <= {"lock"}:
                shutil.rmtree(yard)


def _swap(new: Path, final: Path, old: Path) -> None:
    if final.exists():
        final.rename(old)
    try:
        new.rename(final)
    except BaseException:
        if old.exists():
            old.rename(final)
        raise


def copy_file(source: Path, target: Path) -> Iterator[None]:
    with writing(target, binary=True) as file:
        for block in _blocks(source):
            file.write(block)
            yield


def link_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.symlink_to(source.resolve())
    except OSError as error:
        raise OutputError(f"{target}: cannot be a link ({error.strerror}); copy the media instead") from error


def write_manifest(folder: Path) -> Iterator[None]:
    """As `sha256sum --check` reads it."""
    lines = []
    (folder / _MARK).write_text("fishannot wrote this folder, and can replace it.\n", newline="")
    for name in sorted(_files(folder)):
        digest = hashlib.sha256()
        for block in _blocks(folder / name):
            digest.update(block)
            yield
        escaped = _escaped(name)
        lines.append(b"\\" * (escaped != os.fsencode(name)) + digest.hexdigest().encode() + b"  " + escaped + b"\n")
    with writing(folder / MANIFEST, binary=True) as file:
        file.writelines(lines)


def safe_names(names: Iterable[str]) -> list[str]:
    """A file name for each, that differs from the others on any system and cannot leave its folder."""
    taken: dict[str, str] = {}
    for name in names:
        base = unique = safe_name(name, 100) or "video"
        copies = 1
        while unique.casefold() in taken:
            unique = f"{base}-{(copies := copies + 1)}"
        taken[unique.casefold()] = unique
    return list(taken.values())


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")
    except OSError as error:
        raise FishannotError(f"{path}: cannot be read: {error.strerror}") from error


def _files(folder: Path) -> Iterator[str]:
    return (Path(place, name).relative_to(folder).as_posix() for place, _, names in os.walk(folder) for name in names)


def _escaped(name: str) -> bytes:
    return os.fsencode(name).replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
