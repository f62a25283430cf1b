"""Opening a project file, and finding its videos."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from fishannot import defaults
from fishannot.errors import DamagedError, ProjectError
from fishannot.files import is_writable
from fishannot.model import Region
from fishannot.store import schema
from fishannot.store.backups import Backups
from fishannot.store.clip import Clip
from fishannot.store.connection import Connection, cause_of
from fishannot.store.footage import Footage, read_footage, write_footage
from fishannot.store.history import install_triggers, transaction
from fishannot.store.moving import copy_work, follow_images
from fishannot.store.realignment import needs_realignment, realign_work
from fishannot.store.regions import Regions
from fishannot.store.soundness import is_sound
from fishannot.store.vocabularies import InProject, KeptVocabulary
from fishannot.video import Video
from fishannot.video.chapters import is_there
from fishannot.video.images import ImageFolder
from fishannot.video.opening import fingerprint_at

_CHECKED_UP_TO_BYTES = 4 << 20
"""A larger file would open slowly. It is checked when it is backed up."""


class Project:
    """An open project. One process holds it at a time; the system frees the lock if that process dies."""

    def __init__(
        self,
        path: str | Path,
        create: bool = False,
        vocabulary: KeptVocabulary | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        """`vocabulary` is one to use in place of its own.

        `warn` hears of damage whenever it is found, and of work that had to be converted.
        Only with it is a damaged project restored from a backup.
        """
        self.path = path = Path(path).absolute()
        self.backups = Backups(path)
        self._is_in_memory = False
        self._warn: Callable[[str], None] | None = None
        if not create and not path.is_file():
            raise ProjectError(f"{path}: does not exist{self.backups.advice}")
        try:
            with ExitStack() as opened:
                path.parent.mkdir(parents=True, exist_ok=True)
                real = path.resolve()
                # SQLite writes its journal beside the file.
                self.read_only = not is_writable(real.parent) or (real.exists() and not is_writable(real))
                if self._writable:
                    opened.enter_context(FileLock(real.with_name(f".{real.name[:200]}.lock"), timeout=0))
                    if warn and self.backups.copies and self._is_damaged() and (news := self.backups.restore()):
                        warn(news)
                if not path.exists():
                    opened.callback(self._remove_if_empty)
                self._db = Connection(path, self._note_damage, self.read_only)
                opened.callback(self._db.close)
                self._prepare(create)
                # An old format's temporary tables would otherwise accept changes, and lose them.
                self._db.execute(f"PRAGMA query_only = {self.read_only}")
                self._warn = warn
                self.vocabulary = vocabulary or InProject(self._db, path)
                self._opened = opened.pop_all()
        except Timeout as error:
            raise ProjectError(f"{path}: is open in another fishannot; close that one first") from error
        except OSError as error:
            raise ProjectError(f"{path}: cannot be opened: {error.strerror}") from error
        except sqlite3.Error as error:
            raise ProjectError(f"{path}: cannot be opened as a project: {cause_of(error)}") from error

    def _remove_if_empty(self) -> None:
        """As it is when there was no room to make it."""
        with suppress(OSError):
            if not self.path.stat().st_size:
                self.path.unlink()

    def _note_damage(self) -> DamagedError:
        error = self.backups.note_damage()
        if self._warn:
            self._warn(f"{error}.")
        return error

    def _is_damaged(self) -> bool:
        """An emptied or a lost file counts too. A newer fishannot's is not ours to judge."""
        if not self.path.exists():
            return True
        with suppress(DamagedError), closing(Connection(self.path, DamagedError)) as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                return True
            if db.execute("PRAGMA user_version").fetchone()[0] > schema.FORMAT_VERSION:
                return False
            if self.backups.suspect or self.path.stat().st_size <= _CHECKED_UP_TO_BYTES:
                return not is_sound(db)
            db.execute("SELECT * FROM videos").fetchall()
            return False
        return True

    def _prepare(self, create: bool) -> None:
        db = self._db
        db.execute("PRAGMA temp_store = MEMORY")
        new = create and not db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not new and db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise ProjectError(f"{self.path}: is not a fishannot project")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > schema.FORMAT_VERSION:
            raise ProjectError(f"{self.path}: was saved by a newer fishannot; upgrade to open it")
        missing = "".join(schema.STEPS[version:])
        if missing and self._writable:
            marks = f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = {schema.FORMAT_VERSION};"
            db.executescript(f"BEGIN; {marks} {missing} COMMIT;")
        elif missing:  # an archived project can still be read
            db.executescript(missing.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        install_triggers(db)

    @property
    def _writable(self) -> bool:
        return not self.read_only

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def video_paths(self) -> list[Path]:
        """Where the videos are: beside the project as before, or else where they were last opened."""
        rows = self._db.execute("SELECT relative_path, absolute_path FROM videos ORDER BY id")
        return [self._resolve_path(*row) for row in rows]

    def _resolve_path(self, relative: bytes, absolute: bytes) -> Path:
        beside = Path(os.path.normpath(self.path.parent / os.fsdecode(relative)))
        return beside if is_there(beside) else Path(os.fsdecode(absolute))

    def ignore_regions(self) -> dict[Path, list[Region]]:
        """By each video's path."""
        ids = (video_id for (video_id,) in self._db.execute("SELECT id FROM videos ORDER BY id").fetchall())
        return {path: Regions(self._db, each).all() for each, path in zip(ids, self.video_paths(), strict=True)}

    def missing_videos(self) -> dict[str, Path]:
        """By fingerprint, where each video that has gone was last seen."""
        fingerprints = (
            fingerprint for (fingerprint,) in self._db.execute("SELECT fingerprint FROM videos ORDER BY id")
        )
        return {each: path for each, path in zip(fingerprints, self.video_paths(), strict=True) if not is_there(path)}

    def get_content_fingerprints(self) -> dict[str, str]:
        """Return each video's content fingerprint, where it is known, by its fingerprint."""
        return dict(self._db.execute("SELECT fingerprint, content_fingerprint FROM videos JOIN footage ON video = id"))

    def holds(self, video: Video) -> bool:
        return self._find(video) is not None

    def _find(self, video: Video) -> int | None:
        """By fingerprint, by content or, for a folder whose images have changed, by its path and remaining images."""
        for (video_id,) in self._db.execute("SELECT id FROM videos WHERE fingerprint = ?", (video.fingerprint,)):
            return video_id
        if isinstance(video, ImageFolder):
            query = "SELECT id, images FROM videos WHERE (relative_path = ? OR absolute_path = ?) AND images NOT NULL"
            for video_id, images in self._db.execute(query, self._paths(video)):
                if not set(video.marks).isdisjoint(json.loads(images)):
                    return video_id
        return self._find_by_content(video)

    def _find_by_content(self, video: Video) -> int | None:
        """While the recorded video is still there, only a copy that is displayed alike shares its work."""
        query = "SELECT id, fingerprint, relative_path, absolute_path FROM videos JOIN footage ON video = id"
        rows = self._db.execute(f"{query} WHERE content_fingerprint = ?", (video.content_fingerprint,)).fetchall()
        for video_id, fingerprint, *stored_paths in rows:
            path = self._resolve_path(*stored_paths)
            if not is_there(path) or path.resolve() == video.path.resolve():
                return video_id
            if not video.image_names and (
                read_footage(self._db, video_id) == Footage.from_video(video) or fingerprint_at(path) != fingerprint
            ):
                return video_id
        return None

    def _paths(self, video: Video) -> tuple[bytes, bytes]:
        relative = absolute = video.path.absolute()
        with suppress(ValueError):  # on another Windows drive
            relative = Path(os.path.relpath(absolute, self.path.parent))
        return os.fsencode(relative.as_posix()), os.fsencode(absolute)

    def clip(self, video: Video, bring_from: Project | None = None) -> Clip:
        """The annotations of a video. A new video is added, with its work and history in `bring_from` if given.

        One that has moved or been retagged is relinked, and its work follows any change in its picture or its images.
        """
        row = (
            video.fingerprint,
            *self._paths(video),
            json.dumps(video.marks) if isinstance(video, ImageFolder) else None,
        )
        if (video_id := self._find(video)) is None:
            return self._add_video(video, row, bring_from)
        query = "SELECT fingerprint, relative_path, absolute_path, images FROM videos WHERE id = ?"
        stored_row = self._db.execute(query, (video_id,)).fetchone()
        footage = Footage.from_video(video)
        recorded = read_footage(self._db, video_id)
        is_misaligned = needs_realignment(recorded, video)
        is_current = (stored_row, recorded) == (row, footage)
        if is_current or not (self._writable or is_misaligned or stored_row[3] != row[3]):
            return self._clip(video_id, video)
        warnings = []
        with self._updating():
            update = "UPDATE videos SET (fingerprint, relative_path, absolute_path, images) = (?, ?, ?, ?) WHERE id = ?"
            self._db.execute(update, (*row, video_id))
            write_footage(self._db, video_id, footage)
            if is_misaligned:
                warnings = realign_work(self._db, video_id, self._clip(video_id, video), recorded)
            if isinstance(video, ImageFolder):
                stored_marks = json.loads(stored_row[3])
                # The first image has other bytes and the same pixels, and no name has changed.
                is_retagged = recorded == footage and stored_marks[0] != video.marks[0]
                if not is_retagged:
                    follow_images(self._clip(video_id, video), stored_marks, video.marks)
        for warning in warnings:
            video.warnings.append(f"{video.path}: {warning}")
            if self._warn:  # without the path, so that a workspace reports it once for all its videos
                self._warn(f"{warning}.")
        return self._clip(video_id, video)

    def _add_video(self, video: Video, row: tuple[object, ...], bring_from: Project | None) -> Clip:
        db = self._db
        with transaction(db, self.path):
            video_id = db.execute("INSERT INTO videos VALUES (NULL, ?, ?, ?, ?, 0)", row).lastrowid or 0
            write_footage(db, video_id, Footage.from_video(video))
            if bring_from:
                bring_from.clip(video)
                copy_work(bring_from._db, bring_from._find(video) or 0, db, video_id)
            db.execute("INSERT OR IGNORE INTO rates VALUES (?, ?)", (video_id, defaults.RATE_HZ))
        return self._clip(video_id, video)

    @contextmanager
    def _updating(self) -> Iterator[None]:
        """A transaction. A read-only project is copied to memory for it, and that copy refuses all other changes."""
        if not self._writable and not self._is_in_memory:
            copy = self._opened.enter_context(closing(Connection(Path(":memory:"), self._note_damage)))
            self._db.backup(copy)
            self._db = copy
            self._is_in_memory = True
            self._prepare(create=False)
        self._db.execute("PRAGMA query_only = OFF")
        try:
            with transaction(self._db, self.path):
                yield
        finally:
            self._db.execute(f"PRAGMA query_only = {self._is_in_memory}")

    def _clip(self, video_id: int, video: Video) -> Clip:
        return Clip(self._db, video_id, video, self.path, self.vocabulary)
