"""A video's ignore regions."""

import json
import sqlite3

from fishannot.model import Region


class Regions:
    """Call the changing methods inside a `history.step`."""

    def __init__(self, db: sqlite3.Connection, video_id: int) -> None:
        self._db, self._id = db, video_id

    def all(self) -> list[Region]:
        rows = self._db.execute("SELECT corners, keep_passing FROM regions WHERE video = ? ORDER BY key", (self._id,))
        return [Region(tuple(map(tuple, json.loads(corners))), bool(keep_passing)) for corners, keep_passing in rows]

    def replace(self, regions: list[Region]) -> None:
        self._db.execute("DELETE FROM regions WHERE video = ?", (self._id,))
        rows = ((self._id, json.dumps(region.corners), region.keep_passing) for region in regions)
        self._db.executemany("INSERT INTO regions VALUES (NULL, ?, ?, ?)", rows)
