"""Whole tracks as arrays, so that a million boxes pass between files and projects without an object each."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, overload

import numpy as np

from fishannot.model.geometry import Array, Box
from fishannot.model.tracks import (
    NO_DETAILS,
    Details,
    Detection,
    Origin,
    Point,
    Status,
    Track,
    best_label,
)

ORIGINS = tuple(Origin)
ORIGIN_CODES = {origin: code for code, origin in enumerate(ORIGINS)}
BATCH_BOXES = 8000
FlatPoints = tuple[Any, ...]
"""Name, x, y, name, x, y: a quarter of the size of a dict."""


@contextmanager
def in_bulk() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some would take a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def objects(values: Iterable[Any]) -> Array:
    return np.fromiter(values, object)


def present(column: Array) -> Array:
    """Where an array of objects has one."""
    return column.astype(bool)


def changes(*columns: Array) -> Array:
    """The rows on which any of these arrays has another object, or number, than on the row before."""
    differs = np.arange(len(columns[0])) == 0
    for column in columns:
        if column.dtype == object:
            column = np.frombuffer(column.tobytes(), np.uintp)  # their identities
        differs[1:] |= column[1:] != column[:-1]
    return differs


class TrackColumns(NamedTuple):
    ids: Array
    counts: Array
    """How many boxes each has."""
    labels: Array
    confidences: Array
    statuses: Array
    attributes: Array
    """A dict, or None."""


class BoxColumns(NamedTuple):
    """Track by track, each in frame order. The last five hold objects, or None."""

    frames: Array
    boxes: Array
    confidences: Array
    origins: Array
    """Places in ORIGINS."""
    rotated: Array
    shapes: Array
    labels: Array
    """Only where they differ from the track's."""
    points: Array
    """As `flat_points` gives them."""
    details: Array
    """Without their labels and points."""

    def take(self, rows: Array | slice) -> BoxColumns:
        return BoxColumns(*(column[rows] for column in self))


def flat_points(points: Mapping[str, Sequence[float]]) -> FlatPoints | None:
    return tuple([value for name, (x, y) in points.items() for value in (sys.intern(name), x, y)]) or None


def named_points(flat: FlatPoints | None) -> dict[str, Point]:
    return {flat[k]: (flat[k + 1], flat[k + 2]) for k in range(0, len(flat), 3)} if flat else {}


def other_details(details: Details) -> Details | None:
    if not (details.length or details.attributes or details.notes or details.tokens):
        return None
    return replace(details, labels=(), points={}) if details.labels or details.points else details


@dataclass(frozen=True, eq=False, repr=False)
class PackedTracks(Sequence[Track]):
    """It reads as a list of tracks, each made when it is asked for."""

    heads: TrackColumns
    rows: BoxColumns

    @classmethod
    def of(cls, tracks: Iterable[Track]) -> PackedTracks:
        return tracks if isinstance(tracks, PackedTracks) else cls.joined(list(batches_of(tracks)))

    @classmethod
    def joined(cls, parts: Sequence[PackedTracks]) -> PackedTracks:
        parts = parts or [_packed([])]
        heads, rows = zip(*(x.heads for x in parts), strict=True), zip(*(x.rows for x in parts), strict=True)
        return cls(TrackColumns(*map(np.concatenate, heads)), BoxColumns(*map(np.concatenate, rows)))

    def __len__(self) -> int:
        return len(self.heads.ids)

    @overload
    def __getitem__(self, place: int) -> Track: ...
    @overload
    def __getitem__(self, place: slice) -> list[Track]: ...
    def __getitem__(self, place: int | slice) -> Track | list[Track]:
        at = range(len(self))[place]
        return [self[k] for k in at] if isinstance(at, range) else next(iter(self._part(at, at + 1)))

    def __iter__(self) -> Iterator[Track]:
        for batch in self.batches():
            states = list(map(_detection, *(column.tolist() for column in batch.rows), strict=True))
            heads = zip(*(column.tolist() for column in batch.heads), batch.offsets.tolist(), strict=False)
            for track_id, count, labels, confidence, status, attributes, first in heads:
                yield Track(track_id, states[first : first + count], labels, confidence, status, dict(attributes or {}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} tracks, {self.box_count} boxes>"

    @property
    def box_count(self) -> int:
        return len(self.rows.frames)

    @cached_property
    def offsets(self) -> Array:
        """Each track's first row, and the number of rows."""
        return np.concatenate(([0], np.cumsum(self.heads.counts)))

    def spread(self, column: Array) -> Array:
        """From a value for each track to one for each box."""
        return np.repeat(column, self.heads.counts)

    def anywhere(self, wanted: Array) -> Array:
        """From a truth value for each box to one for each track."""
        return np.diff(np.concatenate(([0], np.cumsum(wanted)))[self.offsets]) > 0

    def having(self, status: Status) -> Array:
        return np.fromiter((each is status for each in self.heads.statuses), bool, len(self))

    def made_by(self, *origins: Origin) -> Array:
        return np.isin(self.rows.origins, [ORIGIN_CODES[origin] for origin in origins])

    def flagged(self, attribute: str, value: bool = True) -> Array:
        """The boxes on which this attribute has this value."""
        found = present(self.rows.details)
        found[found] = [each.attributes.get(attribute) is value for each in self.rows.details[found]]
        return found

    def box_labels(self) -> Array:
        return np.where(present(self.rows.labels), self.rows.labels, self.spread(self.heads.labels))

    def species(self) -> tuple[list[str], Array]:
        """The sorted names that are some box's best label, and each box's place among them."""
        labels = self.box_labels()
        first = changes(labels)
        best = list(map(best_label, labels[first]))
        places = {name: place for place, name in enumerate(sorted(set(best)))}
        return list(places), np.fromiter(map(places.__getitem__, best), np.int32)[np.cumsum(first) - 1]

    def keeping(self, wanted: Array) -> PackedTracks:
        """Only these boxes, and the tracks that still have some."""
        if wanted.all():
            return self
        counts = np.diff(np.concatenate(([0], np.cumsum(wanted)))[self.offsets])
        heads = (column[counts > 0] for column in self.heads._replace(counts=counts))
        return PackedTracks(TrackColumns(*heads), self.rows.take(wanted))

    def moved(self, frames: Array) -> PackedTracks:
        """With each box on its frame in `frames`, less those for which that is -1."""
        if np.array_equal(frames, self.rows.frames):
            return self
        kept = self.with_rows(frames=frames).keeping(frames >= 0)
        return replace(kept, rows=kept.rows.take(np.lexsort((kept.rows.frames, kept.spread(np.arange(len(kept)))))))

    def with_heads(self, **columns: Array) -> PackedTracks:
        return replace(self, heads=self.heads._replace(**columns))

    def with_rows(self, **columns: Array) -> PackedTracks:
        return replace(self, rows=self.rows._replace(**columns))

    def batches(self) -> Iterator[PackedTracks]:
        for first, stop in pairwise(batch_edges(self.heads.counts)):
            yield self._part(first, stop)

    def _part(self, first: int, stop: int) -> PackedTracks:
        heads = TrackColumns(*(column[first:stop] for column in self.heads))
        return PackedTracks(heads, self.rows.take(slice(self.offsets[first], self.offsets[stop])))


@dataclass(frozen=True)
class StreamedTracks:
    """Tracks that are read a batch at a time, and so are never all in memory."""

    batches: Callable[[], Iterator[PackedTracks]]

    def __iter__(self) -> Iterator[Track]:
        return (track for batch in self.batches() for track in batch)


def batch_edges(counts: Array) -> list[int]:
    """Where to cut a list of tracks with this many boxes each."""
    starts = np.flatnonzero(changes((np.cumsum(counts) - counts) // BATCH_BOXES))
    return [*starts.tolist(), len(counts)]


def batches_of(tracks: Iterable[Track]) -> Iterator[PackedTracks]:
    if isinstance(tracks, PackedTracks | StreamedTracks):
        yield from tracks.batches()
        return
    waiting, boxes = [], 0
    for track in (track for track in tracks if track.detections):
        waiting.append(track)
        if (boxes := boxes + len(track.detections)) >= BATCH_BOXES // 4:
            yield _packed(waiting)
            waiting, boxes = [], 0
    if waiting:
        yield _packed(waiting)


def _packed(tracks: list[Track]) -> PackedTracks:
    states = [state for track in tracks for state in track.detections]
    heads = TrackColumns(
        np.array([track.id for track in tracks], np.int64),
        np.array([len(track.detections) for track in tracks], np.int64),
        objects(track.labels for track in tracks),
        np.array([track.confidence for track in tracks], float),
        objects(track.status for track in tracks),
        objects(track.attributes or None for track in tracks),
    )
    rows = BoxColumns(
        np.array([state.frame for state in states], np.int64),
        np.array([state.box for state in states], float).reshape(-1, 4),
        np.array([state.confidence for state in states], float),
        np.array([ORIGIN_CODES[state.origin] for state in states], np.uint8),
        objects(state.rotated for state in states),
        objects(state.shape for state in states),
        objects(state.details.labels or None for state in states),
        objects(flat_points(state.details.points) for state in states),
        objects(other_details(state.details) for state in states),
    )
    return PackedTracks(heads, rows)


def _detection(frame: int, box: list[float], confidence: float, origin: int, *others: Any) -> Detection:
    rotated, shape, labels, points, details = others
    if labels or points:
        details = replace(details or NO_DETAILS, labels=labels or (), points=named_points(points))
    return Detection(frame, Box(*box), confidence, ORIGINS[origin], rotated, shape, details or NO_DETAILS)
