"""Many whole tracks into and out of a project at once."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from fishannot.model import Array, PackedTracks, Status
from fishannot.model.packed import (
    ORIGIN_CODES,
    ORIGINS,
    BoxColumns,
    TrackColumns,
    batch_edges,
    changes,
    flat_points,
    in_bulk,
    objects,
    present,
)
from fishannot.model.tracks import best_label
from fishannot.store import rows as cells

_ROWS_A_STATEMENT = 64
_ORIGIN_NAMES = objects(origin.value for origin in ORIGINS)
_LISTED = "IN (SELECT value FROM json_each(?))"


class Bulk:
    def __init__(self, db: sqlite3.Connection, video_id: int) -> None:
        self._db, self._id = db, video_id

    @in_bulk()
    def add(self, tracks: PackedTracks) -> None:
        """Call it inside a `history.step`."""
        for batch in tracks.batches():
            self._add_heads(batch)
            self._add_rows(batch)
        top = int(tracks.heads.ids.max(initial=-1)) + 1
        self._db.execute("UPDATE videos SET next_track = max(next_track, ?) WHERE id = ?", (top, self._id))

    def clear(self) -> None:
        """Remove every track, and what was recorded about them. Call it inside a `history.step`."""
        self._db.execute("DELETE FROM shapes WHERE key IN (SELECT key FROM detections WHERE video = ?)", (self._id,))
        for table in ("detections", "tracks", "reviewed", "coverage", "confirmations"):
            self._db.execute(f"DELETE FROM {table} WHERE video = ?", (self._id,))

    def _add_heads(self, batch: PackedTracks) -> None:
        ids, counts, labels, confidences, statuses, attributes = batch.heads
        frames, offsets = batch.rows.frames, batch.offsets
        self._insert(
            "tracks",
            *(None, self._id, ids, frames[offsets[:-1]], frames[offsets[1:] - 1] + 1, counts),
            *(_mapped(best_label, labels), confidences, _mapped(str, statuses), _mapped(json.dumps, labels)),
            _mapped(lambda each: json.dumps(each or {}), attributes),
        )

    def _add_rows(self, batch: PackedTracks) -> None:
        rows = batch.rows
        self._insert(
            "detections",
            *(None, self._id, batch.spread(batch.heads.ids), rows.frames, *rows.boxes.T, rows.confidences),
            _ORIGIN_NAMES[rows.origins],
            _mapped(lambda each: each and cells.rotated_blob(each), rows.rotated),
            _mapped(cells.details_text, rows.labels, rows.points, rows.details),
        )
        if len(outlined := np.flatnonzero(present(rows.shapes))):
            (last,) = self._db.execute("SELECT max(key) FROM detections").fetchone()
            kinds, blobs = map(objects, zip(*map(cells.shape_row, rows.shapes[outlined]), strict=True))
            self._insert("shapes", outlined + (last + 1 - batch.box_count), kinds, blobs)

    def _insert(self, table: str, *columns: Array | int | None) -> None:
        """Binding is most of the cost, so a column with one value is bound once for a statement of many rows."""
        count = next(len(column) for column in columns if isinstance(column, np.ndarray))
        varies = [isinstance(x, np.ndarray) and bool(changes(x)[1:].any()) for x in columns]
        fixed = [x.item(0) if isinstance(x, np.ndarray) else x for x, v in zip(columns, varies, strict=True) if not v]
        values = np.empty((count, sum(varies)), object)
        for place, column in enumerate(x for x, varied in zip(columns, varies, strict=True) if varied):
            values[:, place] = column
        numbers, free = iter(range(1, len(fixed) + 1)), iter(range(1, len(columns) + 1))
        row = ", ".join(f"column{next(free)}" if varied else f"?{next(numbers)}" for varied in varies)
        one = f"({', '.join('?' * sum(varies)) or 0})"
        whole = count - count % _ROWS_A_STATEMENT
        for part, step in ((values[:whole], _ROWS_A_STATEMENT), (values[whole:], 1)):
            if len(part):
                statement = f"INSERT INTO {table} SELECT {row} FROM (VALUES {', '.join([one] * step)})"
                groups = part.reshape(len(part) // step, step * sum(varies)).tolist()
                self._db.executemany(statement, (fixed + group for group in groups))

    def read(self, ids: Array, counts: Array) -> Iterator[PackedTracks]:
        """The tracks with these rising ids, which have this many boxes."""
        for first, stop in pairwise(batch_edges(counts)):
            which = self._id, json.dumps(ids[first:stop].tolist())
            yield PackedTracks(self._read_heads(which), self._read_rows(which))

    def _read_heads(self, which: tuple[int, str]) -> TrackColumns:
        query = (
            f"SELECT id, states, labels, confidence, status, attributes FROM tracks WHERE video = ? AND id {_LISTED}"
        )
        ids, counts, labels, confidences, statuses, attributes = zip(
            *self._db.execute(f"{query} ORDER BY id", which), strict=True
        )
        return TrackColumns(
            np.array(ids),
            np.array(counts),
            _decoded(labels, cells.labels_from)[0],
            np.array(confidences),
            objects(map(cache(Status), statuses)),
            _decoded(attributes, lambda saved: saved or None)[0],
        )

    @in_bulk()
    def _read_rows(self, which: tuple[int, str]) -> BoxColumns:
        found = self._db.execute(
            f"SELECT {cells.DETECTION_COLUMNS}, kind, data FROM detections LEFT JOIN shapes USING (key)"
            f" WHERE video = ? AND track {_LISTED} ORDER BY track, frame",
            which,
        )
        frames, *corners, confidences, origins, rotated, details, kinds, data = zip(*found, strict=True)
        nothing = np.empty(len(frames), object)
        return BoxColumns(
            np.array(frames),
            np.array(corners).T,
            np.array(confidences),
            np.fromiter(map(ORIGIN_CODES.__getitem__, origins), np.uint8),
            objects(blob and cells.rotated_from(blob) for blob in rotated) if any(rotated) else nothing,
            objects(k and cells.shape_from(k, d) for k, d in zip(kinds, data, strict=True)) if any(kinds) else nothing,
            *_decoded(
                details,
                lambda saved: cells.labels_from(saved.pop("labels", ())) or None,
                lambda saved: flat_points(saved.pop("points")) if "points" in saved else None,
                lambda saved: cells.details_from(saved) if any(saved.values()) else None,
            ),
        )


def _mapped(function: Callable[..., Any], *columns: Array) -> Array:
    """It is called once for a run of rows that share their objects."""
    first = changes(*columns)
    return objects(map(function, *(column[first] for column in columns), strict=True))[np.cumsum(first) - 1]


def _decoded(texts: Sequence[str | None], *makers: Callable[[Any], Any]) -> list[Array]:
    """A column from each maker. Rows with the same JSON text share one object."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    saved = json.loads(f"[{','.join(text or '{}' for text in places)}]")
    rows = np.fromiter(map(places.__getitem__, texts), np.intp)
    return [objects(map(make, saved))[rows] for make in makers]
