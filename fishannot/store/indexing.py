"""Keeping a video's `TrackIndex` in step with its rows.

Triggers list each track that changes, in the edit's own transaction. So a saved copy of the index, with the tracks
listed since, is always the truth, and a large video opens without reading all its tracks.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from fishannot.errors import ProjectError
from fishannot.model import Array, TrackIndex, TrackSummary
from fishannot.model.index import COLUMN_TYPES, Columns
from fishannot.store.history import transaction

_SAVE_AFTER_TRACKS = 2000


class Indexer:
    def __init__(
        self, db: sqlite3.Connection, path: Path, video_id: int, read: Callable[[list[int] | None], list[TrackSummary]]
    ) -> None:
        self._db, self._path, self._id, self._read = db, path, video_id, read
        self._index: TrackIndex | None = None
        self._seen = self._unsaved = 0

    def current(self) -> TrackIndex:
        db = self._db
        assert not db.in_transaction, "the step could yet be rolled back"
        saved = db.execute("SELECT seen FROM track_indexes WHERE video = ?", (self._id,)).fetchone()
        if saved and (self._index is None or saved[0] > self._seen):
            self._index, self._seen, self._unsaved = self._load(), saved[0], 0
        query = "SELECT key, id FROM changed_tracks WHERE key > ? AND +video = ? ORDER BY key"
        changes = db.execute(query, (self._seen, self._id)).fetchall()
        if self._index is None or changes:
            ids = [track_id for _, track_id in changes]
            tracks = self._read(None if self._index is None else ids)
            self._index = (self._index or TrackIndex()).updated(ids, tracks, self._gaps(tracks))
            self._seen = changes[-1][0] if changes else self._seen
            self._unsaved += max(len(tracks), len(ids))
        if self._unsaved >= _SAVE_AFTER_TRACKS:
            self._save(self._index)
        return self._index

    def _gaps(self, tracks: list[TrackSummary]) -> Array:
        gapped = json.dumps([track.id for track in tracks if track.states < track.stop - track.start])
        query = "SELECT track, frame FROM detections WHERE video = ? AND track IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(f"{query} ORDER BY track, frame", (self._id, gapped))
        ids, frames = np.fromiter(rows, (np.int64, 2)).T
        before = np.flatnonzero((ids[1:] == ids[:-1]) & (np.diff(frames) > 1))
        return np.c_[ids[before], frames[before] + 1, frames[before + 1]]

    def _load(self) -> TrackIndex:
        query = "SELECT names, tracks, gaps FROM track_indexes WHERE video = ?"
        names, tracks, gaps = self._db.execute(query, (self._id,)).fetchone()
        widths = np.cumsum([0, *(np.dtype(kind).itemsize for kind in COLUMN_TYPES)])
        count = len(tracks) // widths[-1]
        columns = (
            np.frombuffer(tracks, kind, count, count * at) for kind, at in zip(COLUMN_TYPES, widths, strict=False)
        )
        aligned = Columns(*(column.copy() for column in columns))
        return TrackIndex(aligned, tuple(json.loads(names)), np.frombuffer(gaps, "<i8").reshape(-1, 3))

    def _save(self, index: TrackIndex) -> None:
        self._unsaved = 0
        tracks, gaps = b"".join(column.tobytes() for column in index.columns), index.gaps.astype("<i8").tobytes()
        with suppress(ProjectError), transaction(self._db, self._path):  # a read-only project only opens more slowly
            row = self._id, self._seen, json.dumps(index.names), tracks, gaps
            self._db.execute("INSERT OR REPLACE INTO track_indexes VALUES (?, ?, ?, ?, ?)", row)
            self._db.execute("DELETE FROM changed_tracks WHERE video = ?", (self._id,))
