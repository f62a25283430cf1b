"""A connection that turns SQLite's word of a damaged file into a message, whichever query comes upon it."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any, cast
from urllib.parse import quote

from fishannot.errors import DamagedError

_ROWS_AT_ONCE = 256
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk is full, unplugged or failing",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only; work on a copy elsewhere",
    sqlite3.SQLITE_CANTOPEN: "it or its folder is read-only or out of reach",
}


def is_damage(error: Exception) -> bool:
    """Python's own errors are for text that is no UTF-8, in a row or in SQLite's complaint about the schema."""
    garbled = isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode to UTF-8")
    return garbled or getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cause_of(error: sqlite3.Error) -> str:
    code = getattr(error, "sqlite_errorcode", 0)
    if code == sqlite3.SQLITE_READONLY_DBMOVED:
        return "it was moved or deleted while it was open; put it back"
    return _CAUSES.get(code & 0xFF, str(error))


def make_read_only_uri(path: PurePath) -> str:
    """Separators are escaped: `Path.as_uri` turns a network path's server into an authority, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=ro"


def _watched(method: Callable[..., Any]) -> Any:
    def call(cursor: sqlite3.Cursor, *arguments: Any) -> Any:
        try:
            return method(cursor, *arguments)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if is_damage(error):
                raise cast(Connection, cursor.connection).damaged() from error
            raise

    return call


class _Cursor(sqlite3.Cursor):
    execute, executemany = _watched(sqlite3.Cursor.execute), _watched(sqlite3.Cursor.executemany)
    fetchone, fetchall = _watched(sqlite3.Cursor.fetchone), _watched(sqlite3.Cursor.fetchall)
    fetchmany = _watched(sqlite3.Cursor.fetchmany)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        while rows := self.fetchmany(_ROWS_AT_ONCE):
            yield from rows


class Connection(sqlite3.Connection):
    def __init__(self, path: Path, damaged: Callable[[], DamagedError], read_only: bool = False) -> None:
        super().__init__(make_read_only_uri(path) if read_only else path, isolation_level=None, uri=read_only)
        self.damaged = damaged

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).execute(*arguments)

    def executemany(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).executemany(*arguments)
