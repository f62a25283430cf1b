"""The summaries of all of a video's tracks as arrays, so that views stay quick with a hundred thousand."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fishannot.model.geometry import Array
from fishannot.model.tracks import Status, TrackSummary
from fishannot.model.vocabulary import SpeciesThresholds

STATUSES = (Status.PROPOSED, Status.IMPORTED, Status.EDITED)
COLUMN_TYPES = ("<i8", "<i4", "<i4", "<i4", "<i4", "<f8", "u1")


class Columns(NamedTuple):
    """A row for each track, in the order of ids."""

    ids: Array
    starts: Array
    stops: Array
    states: Array
    species: Array
    """Places in the index's `names`."""
    confidences: Array
    statuses: Array
    """Places in STATUSES."""


@dataclass(frozen=True, eq=False)
class TrackIndex(Mapping[int, TrackSummary]):
    """By id. Deleted tracks are not in it."""

    columns: Columns = field(default_factory=lambda: Columns(*(np.zeros(0, kind) for kind in COLUMN_TYPES)))
    names: tuple[str, ...] = ()
    gaps: Array = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    """The id, start and stop of each stretch inside a track that has no boxes, in that order."""
    cuts: SpeciesThresholds = field(default_factory=SpeciesThresholds)
    """Of the species that have their own."""

    def __len__(self) -> int:
        return len(self.columns.ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self.columns.ids.tolist())

    def __contains__(self, track_id: object) -> bool:
        return isinstance(track_id, int | np.integer) and self.row_of(int(track_id)) is not None

    def __getitem__(self, track_id: int) -> TrackSummary:
        if (row := self.row_of(track_id)) is None:
            raise KeyError(track_id)
        return self.at(row)

    def row_of(self, track_id: int) -> int | None:
        row = int(self.columns.ids.searchsorted(track_id))
        return row if row < len(self) and self.columns.ids.item(row) == track_id else None

    def at(self, row: int) -> TrackSummary:
        track_id, start, stop, states, species, confidence, status = (column.item(row) for column in self.columns)
        name = self.names[species]
        return TrackSummary(
            track_id, start, stop, states, name, confidence, STATUSES[status], self.cuts.get(name, None)
        )

    def updated(self, ids: Iterable[int], tracks: list[TrackSummary], gaps: Array) -> TrackIndex:
        """With `tracks` and their `gaps` in place of whatever it has for `ids`."""
        places = {name: k for k, name in enumerate(dict.fromkeys((*self.names, *(x.species for x in tracks))))}
        rows = [(*x[:4], places[x.species], x.confidence, STATUSES.index(x.status)) for x in sorted(tracks)]
        new = [np.array([row[k] for row in rows], kind) for k, kind in enumerate(COLUMN_TYPES)]
        changed = np.unique(np.fromiter(ids, np.int64))
        found = self.columns.ids.searchsorted(changed)
        old = found[self.columns.ids.searchsorted(changed, "right") > found]
        columns = [np.delete(column, old) for column in self.columns]
        at = columns[0].searchsorted(new[0])
        kept_gaps = self.gaps[~np.isin(self.gaps[:, 0], changed)]
        return replace(
            self,
            columns=Columns(*(np.insert(column, at, added) for column, added in zip(columns, new, strict=True))),
            names=tuple(places),
            gaps=np.insert(kept_gaps, kept_gaps[:, 0].searchsorted(gaps[:, 0]), gaps, axis=0),
        )

    def where(self, wanted: Array) -> TrackIndex:
        """`wanted` has a truth value for each row."""
        if wanted.all():
            return self
        rows, gaps = np.flatnonzero(wanted), self.gaps[wanted[self.columns.ids.searchsorted(self.gaps[:, 0])]]
        return replace(self, columns=Columns(*(column.take(rows) for column in self.columns)), gaps=gaps)

    def having(self, status: Status) -> Array:
        return self.columns.statuses == STATUSES.index(status)

    def own(self) -> TrackIndex:
        """Those that a person edited or imported."""
        return self.where(~self.having(Status.PROPOSED))

    def named(self, names: Iterable[str]) -> Array:
        wanted = set(names)
        return np.array([name in wanted for name in self.names], bool).take(self.columns.species)

    def passing(self, cut: float) -> Array:
        """`TrackSummary.shown_at` for every row."""
        return ~self.having(Status.PROPOSED) | self.find_counted(cut)

    def find_counted(self, cut: float) -> Array:
        """`TrackSummary.is_counted_at` for every row."""
        cuts = np.array([self.cuts.get(name, cut) for name in self.names]).take(self.columns.species)
        return self.having(Status.EDITED) | (self.columns.confidences >= cuts)

    def meeting(self, frames: range) -> Array:
        return (self.columns.starts < frames.stop) & (self.columns.stops > frames.start)

    def summaries(self, wanted: Array) -> list[TrackSummary]:
        return [self.at(row) for row in np.flatnonzero(wanted).tolist()]

    def order(self, key: str) -> Array:
        """The rows by "id", "start", "species", "confidence" or "length"."""
        ids, starts, stops, _, species, confidences, _ = self.columns
        if key == "species":
            ranks = np.argsort(sorted(range(len(self.names)), key=lambda place: self.names[place].casefold()))
            return ranks.take(species).argsort(kind="stable")
        values = stops - starts if key == "length" else {"id": ids, "start": starts, "confidence": confidences}[key]
        return values.argsort(kind="stable")

    def next_to_appear(self, frame: int, way: int) -> TrackSummary | None:
        """The first track to start after this frame or, with `way` -1, the last before it."""
        later = (self.columns.starts.astype(np.int64) - frame) * way
        rows = np.flatnonzero(later > 0)
        return self.at(int(rows[later[rows].argmin()])) if len(rows) else None

    def in_batches(self, boxes: int) -> list[list[int]]:
        """The ids, in groups that have about this many boxes."""
        edges = np.flatnonzero(np.diff(np.cumsum(self.columns.states) // boxes)) + 1
        return [batch.tolist() for batch in np.split(self.columns.ids, edges)]

    def spans(self, track: TrackSummary) -> list[range]:
        """The stretches in which a track has boxes."""
        if track.states == track.stop - track.start:
            return [range(track.start, track.stop)]
        first, last = self.gaps[:, 0].searchsorted((track.id, track.id + 1))
        edges = [track.start, *self.gaps[first:last, 1:].ravel().tolist(), track.stop]
        return list(map(range, edges[::2], edges[1::2], strict=True))

    def fish_counts(self, frames: int) -> Array:
        """How many boxes each frame has."""

        def tally(edges: Array) -> Array:
            return np.bincount(edges, minlength=frames)[:frames]

        arrivals = tally(self.columns.starts) + tally(self.gaps[:, 2])
        return np.cumsum(arrivals - tally(self.columns.stops) - tally(self.gaps[:, 1]))

    @cached_property
    def species_counts(self) -> dict[str, int]:
        counts = np.bincount(self.columns.species, minlength=len(self.names)).tolist()
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}
