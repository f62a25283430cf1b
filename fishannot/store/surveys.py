"""A video's survey settings, and what its tracks look like."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fishannot.model import Array
from fishannot.model.survey import Period, Stereo, SurveySettings
from fishannot.store.history import transaction


class Surveys:
    def __init__(self, db: sqlite3.Connection, video_id: int) -> None:
        self._db, self._id = db, video_id

    @property
    def current(self) -> SurveySettings:
        for (text,) in self._db.execute("SELECT text FROM surveys WHERE key = ?", (self._id,)).fetchall():
            period, scale, stereo = json.loads(text)
            return SurveySettings(period and Period(*period), scale, stereo and Stereo(*stereo))
        return SurveySettings()

    def replace(self, settings: SurveySettings) -> None:
        """Call it inside a `history.step`."""
        self._db.execute("DELETE FROM surveys WHERE key = ?", (self._id,))
        self._db.execute("INSERT INTO surveys VALUES (?, ?)", (self._id, json.dumps(settings)))


class Looks:
    """A vector for each track. It can be worked out again, so it is in no undo step.

    One holds for as long as its track keeps its extent and its number of boxes.
    """

    def __init__(self, db: sqlite3.Connection, path: Path, video_id: int) -> None:
        self._db, self._path, self._id = db, path, video_id

    def current(self, network: str) -> dict[int, Array]:
        query = "SELECT id, vector FROM looks JOIN tracks USING (video, id, start, stop, states)"
        rows = self._db.execute(f"{query} WHERE video = ? AND network = ?", (self._id, network))
        return {track_id: np.frombuffer(vector, "<f2") for track_id, vector in rows}

    def save(self, network: str, looks: Iterable[tuple[tuple[int, int, int, int], Array]]) -> None:
        """Each with its track's id, start, stop and states."""
        rows = ((self._id, *track, network, vector.astype("<f2").tobytes()) for track, vector in looks)
        with transaction(self._db, self._path):
            self._db.executemany("INSERT OR REPLACE INTO looks VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
