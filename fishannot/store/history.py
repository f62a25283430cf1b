"""Undo and redo, for any edit.

While a step is recorded, triggers copy each row into a journal table before its first change. Undo exchanges
those copies with the live rows, and redo exchanges them back. So no edit needs an inverse of its own, and
the history is part of the file.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fishannot.errors import ProjectError
from fishannot.store.connection import cause_of
from fishannot.store.schema import JOURNALLED


@dataclass
class Change:
    """What one edit, undo or redo did, for views to refresh. It is filled in when the edit ends."""

    title: str
    step: int = 0
    tracks: frozenset[int] = frozenset()
    """Ids of the tracks that were added, changed or removed."""


def install_triggers(db: sqlite3.Connection) -> None:
    script = "CREATE TEMP TABLE recording (step); CREATE TEMP TABLE touched (id UNIQUE);"
    for table in JOURNALLED:
        old_row = ", ".join(f"old.{column}" for column in _columns(db, table))
        keep = f"INSERT OR IGNORE INTO journal_{table} SELECT step, 1, {old_row} FROM recording;"
        absent = f"INSERT OR IGNORE INTO journal_{table} (step, present, key) SELECT step, 0, new.key FROM recording;"
        for event, row, body in (("INSERT", "new", absent), ("UPDATE", "old", keep), ("DELETE", "old", keep)):
            if table == "tracks":
                body += f"INSERT OR IGNORE INTO touched VALUES ({row}.id);"
                body += f"INSERT OR REPLACE INTO changed_tracks (video, id) VALUES ({row}.video, {row}.id);"
            script += f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {body} END;"
    db.executescript(script)


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    return ['"{}"'.format(row[1].replace('"', '""')) for row in db.execute(f"PRAGMA table_info({table})")]


@contextmanager
def transaction(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    try:
        db.execute("BEGIN IMMEDIATE")
        yield
        db.execute("COMMIT")
    except sqlite3.Error as error:
        raise ProjectError(f"{path}: the change could not be saved: {cause_of(error)}") from error
    finally:
        db.rollback()


class History:
    """The steps of one video."""

    def __init__(self, db: sqlite3.Connection, path: Path, video_id: int) -> None:
        self._db, self._path, self._video_id = db, path, video_id

    @contextmanager
    def step(self, title: str, continues: int = 0) -> Iterator[Change]:
        """Make the changes inside one undo step and commit them, or none of them on an error.

        A run passes the step that it began as `continues`, so that it stays one step while a person edits.
        """
        db = self._db
        with self._changing(title) as change:
            if not continues:
                self.forget_undone()
            new_step = "INSERT INTO steps (video, title) VALUES (?, ?)"
            change.step = continues or db.execute(new_step, (self._video_id, title)).lastrowid or 0
            db.execute("INSERT INTO recording VALUES (?)", (change.step,))
            yield change
            db.execute("DELETE FROM recording")

    def forget_undone(self) -> None:
        undone = self._db.execute("SELECT id FROM steps WHERE video = ? AND undone = 1", (self._video_id,)).fetchall()
        for table in JOURNALLED:
            self._db.executemany(f"DELETE FROM journal_{table} WHERE step = ?", undone)
        self._db.executemany("DELETE FROM steps WHERE id = ?", undone)

    def tracks_awaiting_redo(self) -> set[int]:
        return self._tracks_in(undone=True, after=0)

    def is_awaiting_redo(self, table: str) -> bool:
        """Return whether an undone step changed `table`, one of JOURNALLED."""
        query = (
            f"SELECT 1 FROM steps CROSS JOIN journal_{table} j ON j.step = +steps.id WHERE steps.video = ? AND undone"
        )
        return self._db.execute(query, (self._video_id,)).fetchone() is not None

    def tracks_changed_since(self, step: int) -> set[int]:
        return self._tracks_in(undone=False, after=step)

    def _tracks_in(self, undone: bool, after: int) -> set[int]:
        # The journal's columns have no type, so SQLite uses their index only for a value that has none either.
        query = "SELECT j.id FROM steps CROSS JOIN journal_tracks j ON j.step = +steps.id"
        query += " WHERE steps.video = ? AND undone = ? AND steps.id > ?"
        return {track_id for (track_id,) in self._db.execute(query, (self._video_id, undone, after))}

    def clear(self) -> None:
        self._db.execute("UPDATE steps SET undone = 1 WHERE video = ?", (self._video_id,))
        self.forget_undone()

    def next_undo(self) -> Change | None:
        return self._next("undone = 0 ORDER BY id DESC")

    def next_redo(self) -> Change | None:
        return self._next("undone = 1 ORDER BY id")

    def undo(self) -> Change | None:
        return self._exchange(self.next_undo())

    def redo(self) -> Change | None:
        return self._exchange(self.next_redo())

    def is_applied(self, step: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM steps WHERE id = ? AND undone = 0", (step,)).fetchone())

    def latest(self, titles: tuple[str, ...]) -> int:
        """The last applied step whose title starts with one of these, or 0."""
        rows = self._db.execute(
            "SELECT id, title FROM steps WHERE video = ? AND undone = 0 ORDER BY id DESC", (self._video_id,)
        )
        return next((step for step, title in rows if title.startswith(titles)), 0)

    def _next(self, which: str) -> Change | None:
        row = self._db.execute(f"SELECT title, id FROM steps WHERE video = ? AND {which}", (self._video_id,)).fetchone()
        return Change(*row) if row else None

    @contextmanager
    def _changing(self, title: str) -> Iterator[Change]:
        change = Change(title)
        with transaction(self._db, self._path):
            self._db.execute("DELETE FROM touched")
            yield change
            change.tracks = frozenset(track for (track,) in self._db.execute("SELECT id FROM touched"))

    def _exchange(self, wanted: Change | None) -> Change | None:
        if wanted is None:
            return None
        db, step = self._db, {"step": wanted.step}
        with self._changing(wanted.title) as change:
            change.step = wanted.step
            for table in JOURNALLED:
                journal, columns = f"journal_{table}", _columns(db, table)
                live = ", ".join(f"live.{column}" for column in columns[1:])
                for statement in (
                    f"INSERT INTO {journal} SELECT -step, live.key IS NOT NULL, saved.key, {live}"
                    f" FROM {journal} saved LEFT JOIN {table} live USING (key) WHERE step = :step",
                    f"DELETE FROM {table} WHERE key IN (SELECT key FROM {journal} WHERE step = :step)",
                    f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {journal} WHERE step = :step AND present",
                    f"DELETE FROM {journal} WHERE step = :step",
                    f"UPDATE {journal} SET step = :step WHERE step = -:step",
                ):
                    db.execute(statement, step)
            db.execute("UPDATE steps SET undone = NOT undone WHERE id = :step", step)
        return change
