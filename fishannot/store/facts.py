"""A video's coverage and count confirmations."""

import json
import sqlite3
from collections.abc import Iterable
from enum import StrEnum

from fishannot.model.coverage import Coverage, FrameState
from fishannot.model.survey import CountConfirmation


class CoverageSource(StrEnum):
    """What wrote a coverage record."""

    RUN = "run"
    IMPORT = "import"
    RENUMBERING = "renumbering"


class CoverageLog:
    """Append-only records, of which the newest applies. Call the changing methods inside a `history.step`.

    A run keeps adding to its undo step after later steps exist, so it must never update a row that they share.
    """

    def __init__(self, db: sqlite3.Connection, video_id: int) -> None:
        self._db = db
        self._video_id = video_id

    def get_current(self) -> Coverage | None:
        """Return None if no run or import has touched the video."""
        query = "SELECT text FROM coverage WHERE video = ? ORDER BY key DESC LIMIT 1"
        if (row := self._db.execute(query, (self._video_id,)).fetchone()) is None:
            return None
        saved = json.loads(row[0])
        return Coverage({FrameState[name.upper()]: [range(*span) for span in spans] for name, spans in saved.items()})

    def get_latest_key(self, source: CoverageSource) -> int | None:
        query = "SELECT max(key) FROM coverage WHERE video = ? AND source = ?"
        return self._db.execute(query, (self._video_id, source.value)).fetchone()[0]

    def has_import(self) -> bool:
        return self.get_latest_key(CoverageSource.IMPORT) is not None

    def append(self, coverage: Coverage, source: CoverageSource) -> None:
        saved = {
            state.name.lower(): [(span.start, span.stop) for span in spans] for state, spans in coverage.ranges.items()
        }
        row = (self._video_id, source.value, json.dumps(saved))
        self._db.execute("INSERT INTO coverage VALUES (NULL, ?, ?, ?)", row)


class Confirmations:
    """Every count that a person confirmed, lapsed ones included. Call the changing methods inside a `history.step`."""

    def __init__(self, db: sqlite3.Connection, video_id: int) -> None:
        self._db = db
        self._video_id = video_id

    def list_all(self) -> list[CountConfirmation]:
        query = "SELECT DISTINCT species, count, frame FROM confirmations WHERE video = ? ORDER BY frame, species"
        return [CountConfirmation(*row) for row in self._db.execute(query, (self._video_id,))]

    def add(self, confirmations: Iterable[CountConfirmation]) -> None:
        rows = ((self._video_id, *confirmation) for confirmation in confirmations)
        self._db.executemany("INSERT INTO confirmations VALUES (NULL, ?, ?, ?, ?)", rows)

    def remove(self, confirmations: Iterable[CountConfirmation]) -> None:
        rows = ((self._video_id, *confirmation) for confirmation in confirmations)
        self._db.executemany("DELETE FROM confirmations WHERE (video, species, count, frame) = (?, ?, ?, ?)", rows)

    def rename_species(self, old_name: str, new_name: str) -> None:
        statement = "UPDATE confirmations SET species = ? WHERE video = ? AND species = ?"
        self._db.execute(statement, (new_name, self._video_id, old_name))
