"""One video's annotations in a project: what views read, and the row changes that edits are made of."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fishannot.errors import EditError
from fishannot.model import (
    Array,
    Box,
    BoxTable,
    Detection,
    Labels,
    Origin,
    Placing,
    Point,
    Spot,
    Status,
    Track,
    TrackIndex,
    TrackSummary,
)
from fishannot.model.coverage import remap_coverage
from fishannot.model.survey import remap_confirmations
from fishannot.model.tracks import (
    CONFIRMED,
    SAME_FISH_IOU,
    best_label,
    merged_ranges,
    renumbered,
    renumbered_ranges,
    with_value,
)
from fishannot.store.bulk import Bulk
from fishannot.store.facts import Confirmations, CoverageLog, CoverageSource
from fishannot.store.history import History, transaction
from fishannot.store.indexing import Indexer
from fishannot.store.regions import Regions
from fishannot.store.reviews import Reviews
from fishannot.store.rows import (
    DETECTION_COLUMNS,
    axes_from,
    centre_from,
    detection_from,
    detection_row,
    labels_from,
    shape_row,
)
from fishannot.store.surveys import Looks, Surveys
from fishannot.store.vocabularies import KeptVocabulary
from fishannot.video import FrameGrid, Video

ALL_FRAMES = range(2**62)
_STATUSES = {status.value: status for status in Status}
_SUMMARIES = "SELECT id, start, stop, states, species, confidence, status FROM tracks WHERE video = ?"
_DETECTIONS = f"SELECT track, {DETECTION_COLUMNS}, kind, data FROM detections LEFT JOIN shapes USING (key)"
_OF_TRACKS = "WHERE video = ? AND track IN (SELECT value FROM json_each(?))"
_IN_FRAMES = "video = ? AND frame >= ? AND frame < ?"
_IN_TRACK = f"{_IN_FRAMES} AND track = ?"


class Clip:
    """Use it from the thread that opened the project. Call the changing methods inside a `history.step`."""

    def __init__(
        self, db: sqlite3.Connection, video_id: int, video: Video, path: Path, vocabulary: KeptVocabulary
    ) -> None:
        self._db, self._id, self.project_path = db, video_id, path
        self.bulk, self.survey, self.looks = Bulk(db, video_id), Surveys(db, video_id), Looks(db, path, video_id)
        self.vocabulary, self.regions = vocabulary, Regions(db, video_id)
        self._indexer = Indexer(db, path, video_id, self.summaries)
        self.video, self.history = video, History(db, path, video_id)
        self.reviews = Reviews(db, path, video_id, lambda: self.grid)
        self.coverage = CoverageLog(db, video_id)
        self.confirmations = Confirmations(db, video_id)
        self._grids: dict[float, FrameGrid] = {}

    def _run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Every statement takes the video's id as its first value."""
        return self._db.execute(statement, (self._id, *values))

    # Reading

    @property
    def grid(self) -> FrameGrid:
        (rate,) = self._run("SELECT rate FROM rates WHERE key = ?").fetchone()
        if rate not in self._grids:
            self._grids[rate] = self.video.grid(rate)
        return self._grids[rate]

    def index(self) -> TrackIndex:
        """All the summaries, at a cost that hardly grows with their number. Not for use inside a step."""
        return replace(self._indexer.current(), cuts=self.vocabulary.current.cuts)

    def summaries(self, ids: Iterable[int] | None = None, deleted: bool = False) -> list[TrackSummary]:
        if ids is None:
            rows = self._run(f"{_SUMMARIES} ORDER BY id")
        else:
            rows = self._run(f"{_SUMMARIES} AND id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))
        cuts = self.vocabulary.current.cuts
        found = (TrackSummary._make((*row[:-1], _STATUSES[row[-1]], cuts.get(row[4], None))) for row in rows)
        return [summary for summary in found if deleted or summary.status is not Status.DELETED]

    def summary(self, track_id: int) -> TrackSummary:
        for summary in self.summaries([track_id]):
            return summary
        raise EditError(f"There is no track {track_id}")

    def track(self, track_id: int, frames: range = ALL_FRAMES) -> Track:
        query = "SELECT labels, confidence, status, attributes FROM tracks WHERE video = ? AND id = ?"
        row = self._run(query, track_id).fetchone()
        if row is None:
            raise EditError(f"There is no track {track_id}")
        labels, confidence, status, attributes = row
        rows = self._run(f"{_DETECTIONS} WHERE {_IN_TRACK} ORDER BY frame", frames.start, frames.stop, track_id)
        detections = [detection_from(row[1:]) for row in rows]
        return Track(
            track_id, detections, labels_from(json.loads(labels)), confidence, Status(status), json.loads(attributes)
        )

    def tracks(self, deleted: bool = False) -> Iterator[Track]:
        return (self.track(summary.id) for summary in self.summaries(deleted=deleted))

    def detections_on(self, frame: int) -> dict[int, Detection]:
        """By track id, deleted tracks included."""
        rows = self._run(f"{_DETECTIONS} WHERE video = ? AND frame = ?", frame)
        return {row[0]: detection_from(row[1:]) for row in rows}

    def centres_on(self, frame: int) -> dict[int, Point]:
        """Of the outline boxes of `detections_on`, for a fraction of its cost."""
        rows = self._run("SELECT track, x1, y1, x2, y2, rotated FROM detections WHERE video = ? AND frame = ?", frame)
        return {row[0]: centre_from(*row[1:]) for row in rows}

    def table(self, frames: range = ALL_FRAMES, filled: bool = True) -> BoxTable:
        """Deleted tracks included. Without `filled`, interpolated boxes are left out."""
        rows = self._run(
            f"SELECT frame, track, x1, y1, x2, y2, confidence, rotated FROM detections"
            f" WHERE {_IN_FRAMES} AND origin != ?",
            *(frames.start, frames.stop, "" if filled else Origin.INTERPOLATED.value),
        )
        return BoxTable.from_rows(row[:-1] + axes_from(row[-1]) for row in rows)

    def owner(self, spot: Spot, besides: TrackSummary | None = None) -> TrackSummary | None:
        """The track whose box fits this one best, unless none fits well or it is deleted."""
        rows = self._run("SELECT track, x1, y1, x2, y2 FROM detections WHERE video = ? AND frame = ?", spot.frame)
        fits = ((spot.box.iou(Box(*box)), track) for track, *box in rows if not besides or track != besides.id)
        fit, track = max(fits, default=(0, 0))
        return next(iter(self.summaries([track])), None) if fit >= SAME_FISH_IOU else None

    def track_frames(self, track_id: int) -> list[int]:
        rows = self._run("SELECT frame FROM detections WHERE video = ? AND track = ? ORDER BY frame", track_id)
        return [frame for (frame,) in rows]

    def frames_from(self, origin: Origin, track_id: int, frames: range) -> list[int]:
        """The frames on which the track's box has this origin."""
        query = f"SELECT frame FROM detections WHERE {_IN_TRACK} AND origin = ? ORDER BY frame"
        return [frame for (frame,) in self._run(query, frames.start, frames.stop, track_id, origin.value)]

    def kept_boxes(self, frames: range) -> list[tuple[int, Box]]:
        """Frame and box of every detection in a track that a person edited, imported or deleted."""
        rows = self._run(
            "SELECT frame, x1, y1, x2, y2 FROM detections d INDEXED BY detections_by_frame"
            " CROSS JOIN tracks t ON t.video = d.video AND t.id = d.track"
            " WHERE d.video = ? AND frame >= ? AND frame < ? AND status != ?",
            *(frames.start, frames.stop, Status.PROPOSED.value),
        )
        return [(frame, Box(*box)) for frame, *box in rows]

    def tracks_labelled(self, species: str) -> tuple[set[int], set[int]]:
        """Those with this among their own labels, and those with it among a detection's."""
        has = "json_each({}) WHERE video = ? AND json_extract(value, '$[0]') = ?"
        own = self._run(f"SELECT tracks.id FROM tracks, {has.format('labels')}", species)
        found = {track_id for (track_id,) in own}
        found |= {
            track_id for (track_id,) in self._run("SELECT id FROM tracks WHERE video = ? AND species = ?", species)
        }
        listed = has.format("details, '$.labels'")
        return found, {track_id for (track_id,) in self._run(f"SELECT track FROM detections, {listed}", species)}

    def attribute_values(self, name: str) -> dict[int, Any]:
        """Of the tracks that have this attribute, deleted ones included."""
        rows = self._run("SELECT id, attributes FROM tracks WHERE video = ? AND instr(attributes, ?)", json.dumps(name))
        found = ((track_id, json.loads(text)) for track_id, text in rows)
        return {track_id: attributes[name] for track_id, attributes in found if name in attributes}

    def tracks_with_detail(self, name: str, value: str | bool, frames: range = ALL_FRAMES) -> list[int]:
        """Those that may have a box with this attribute's value on these frames."""
        query = f"SELECT DISTINCT track FROM detections WHERE {_IN_FRAMES} AND instr(details, ?)"
        rows = self._run(query, frames.start, frames.stop, json.dumps({name: value})[1:-1])
        return [track_id for (track_id,) in rows]

    def tracks_through(self, box: Box) -> list[int]:
        """Those with a box whose centre lies in this one."""
        within = "(x1 + x2) / 2 BETWEEN ?2 AND ?4 AND (y1 + y2) / 2 BETWEEN ?3 AND ?5"
        rows = self._run(f"SELECT DISTINCT track FROM detections NOT INDEXED WHERE video = ?1 AND {within}", *box)
        return [track_id for (track_id,) in rows]

    def boxes_of(self, ids: Iterable[int]) -> list[tuple[int, int, float, float, float, float]]:
        """Each after its track and frame."""
        query = f"SELECT track, frame, x1, y1, x2, y2 FROM detections {_OF_TRACKS}"
        return self._run(query, json.dumps(list(map(int, ids)))).fetchall()

    def spots(self, ids: Iterable[int], bare: bool = False) -> list[Spot]:
        """These tracks' boxes or, with `bare`, those of them that lack an outline."""
        if not bare:
            return [Spot(frame, Box(*box)) for _, frame, *box in self.boxes_of(ids)]
        listed = json.dumps(list(map(int, ids)))
        rows = self._run(
            f"{_DETECTIONS} {_OF_TRACKS} AND (kind IS NULL OR origin = ?)", listed, Origin.INTERPOLATED.value
        )
        return [x.spot for x in (detection_from(row[1:]) for row in rows) if x.lacks_outline]

    def stranded_track(self, frames: Array) -> tuple[int, int] | None:
        """A track and frame on which `renumber` would lose a person's box. Interpolated boxes do not count."""
        for summary in (summary for summary in self.summaries() if summary.status is not Status.PROPOSED):
            states = self.track(summary.id).detections
            for state in states:
                expendable = state.origin is Origin.INTERPOLATED and state is not states[0] and state is not states[-1]
                if frames[state.frame] < 0 and not expendable:
                    return summary.id, state.frame
        return None

    def reviewed(self) -> list[range]:
        return merged_ranges(range(*row) for row in self._run("SELECT start, stop FROM reviewed WHERE video = ?"))

    @property
    def next_track_id(self) -> int:
        """Above every id that this video has ever had, undone ones included."""
        return self._run("SELECT next_track FROM videos WHERE id = ?").fetchone()[0]

    @property
    def placing(self) -> Placing:
        return Placing(*self._run("SELECT split, site FROM placings WHERE video = ?").fetchone() or ())

    def place(self, placing: Placing) -> None:
        """It is a setting, so this is no undo step."""
        if placing != self.placing:
            with transaction(self._db, self.project_path):
                self._run("INSERT OR REPLACE INTO placings VALUES (?, ?, ?)", *placing)

    # Changing

    def add_track(self, track: Track) -> None:
        """One without detections must be given some, and `mark_changed`, before the step ends."""
        first, last = (track.detections[0].frame, track.detections[-1].frame) if track.detections else (0, -1)
        self._run(
            "INSERT INTO tracks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(track.id, first, last + 1, len(track.detections)),
            *(best_label(track.labels), track.confidence, track.status.value),
            *(json.dumps(track.labels), json.dumps(track.attributes)),
        )
        self._run("UPDATE videos SET next_track = max(next_track, ?2) WHERE id = ?1", track.id + 1)
        self.add_detections(track.id, track.detections)

    def remove_track(self, track_id: int) -> None:
        self.remove_detections(track_id, ALL_FRAMES)
        self._run("DELETE FROM tracks WHERE video = ? AND id = ?", track_id)

    def add_detections(self, track_id: int, detections: Iterable[Detection]) -> None:
        insert = "INSERT INTO detections VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        for detection in detections:
            key = self._run(insert, track_id, *detection_row(detection)).lastrowid
            if detection.shape:
                self._db.execute("INSERT INTO shapes VALUES (?, ?, ?)", (key, *shape_row(detection.shape)))

    def remove_detections(self, track_id: int, frames: range) -> None:
        which = (frames.start, frames.stop, track_id)
        self._run(f"DELETE FROM shapes WHERE key IN (SELECT key FROM detections WHERE {_IN_TRACK})", *which)
        self._run(f"DELETE FROM detections WHERE {_IN_TRACK}", *which)

    def exchange_detections(self, a: int, b: int, first_frame: int) -> None:
        """From `first_frame` on, give each of two tracks the other's detections."""
        self._run(
            "UPDATE detections INDEXED BY detections_by_track SET track = iif(track = ?2, ?3, ?2)"
            " WHERE video = ?1 AND track IN (?2, ?3) AND frame >= ?4",
            *(a, b, first_frame),
        )

    def give_detections(self, giver: int, taker: int, first_frame: int = 0) -> None:
        update = "UPDATE detections INDEXED BY detections_by_track SET track = ?3"
        self._run(f"{update} WHERE video = ?1 AND track = ?2 AND frame >= ?4", giver, taker, first_frame)

    def replace_detections(self, track_id: int, detections: list[Detection]) -> None:
        """Each takes the place of the track's own on its frame, if there is one."""
        for detection in detections:
            self.remove_detections(track_id, range(detection.frame, detection.frame + 1))
        self.add_detections(track_id, detections)

    def mark_edited(self, track_id: int) -> None:
        """`mark_changed`, and make it a person's."""
        self._flag_hidden_detections(track_id)
        self.mark_changed(track_id)
        update = "UPDATE tracks SET confidence = 1, status = ?3 WHERE video = ?1 AND id = ?2"
        self._run(update, track_id, Status.EDITED.value)

    def _flag_hidden_detections(self, track_id: int) -> None:
        """Keep a proposed track's boxes that were hidden during a review from passing as reviewed once it is edited."""
        query = (
            "SELECT r.start, r.stop FROM tracks t CROSS JOIN reviewed r USING (video)"
            " WHERE video = ? AND id = ? AND status = ? AND r.start < t.stop AND r.stop > t.start"
        )
        for start, stop in self._run(query, track_id, Status.PROPOSED.value).fetchall():
            hidden = (x for x in self.track(track_id, range(start, stop)).detections if not x.vouched)
            self.replace_detections(track_id, [detection.with_attribute(CONFIRMED, False) for detection in hidden])

    def mark_changed(self, track_id: int) -> None:
        """Every change to a track's detections must end with this. One left without any is removed."""
        extent = "SELECT min(frame), max(frame) + 1, count(*) FROM detections WHERE video = ? AND track = ?"
        start, stop, states = self._run(extent, track_id).fetchone()
        if not states:
            self.remove_track(track_id)
            return
        update = "UPDATE tracks SET start = ?3, stop = ?4, states = ?5 WHERE video = ?1 AND id = ?2"
        self._run(update, track_id, start, stop, states)

    def mark_deleted(self, track_id: int) -> None:
        """The detections stay, so that a later run knows not to propose the track again."""
        self._run("UPDATE tracks SET status = ?3 WHERE video = ?1 AND id = ?2", track_id, Status.DELETED.value)

    def describe(self, track_id: int, labels: Labels, attributes: dict[str, Any]) -> None:
        self._run(
            "UPDATE tracks SET species = ?3, labels = ?4, attributes = ?5 WHERE video = ?1 AND id = ?2",
            *(track_id, best_label(labels), json.dumps(labels), json.dumps(attributes)),
        )

    def set_flag(self, track_id: int, attribute: str, value: bool) -> None:
        """Set a track attribute to true, or remove it."""
        track = self.track(track_id, range(0))
        if (attributes := with_value(track.attributes, attribute, value or None)) != track.attributes:
            self.describe(track_id, track.labels, attributes)

    def clear_detection_labels(self, track_id: int) -> None:
        self._run(
            "UPDATE detections SET details = json_set(details, '$.labels', json('[]'))"
            " WHERE video = ? AND track = ? AND json_array_length(details, '$.labels')",
            track_id,
        )

    def add_reviewed(self, frames: range) -> None:
        self._run("INSERT INTO reviewed VALUES (NULL, ?, ?, ?)", frames.start, frames.stop)

    def remove_reviewed(self, frames: range) -> None:
        touched = "FROM reviewed WHERE video = ? AND stop > ? AND start < ?"
        spans = self._run(f"SELECT start, stop {touched}", frames.start, frames.stop).fetchall()
        self._run(f"DELETE {touched}", frames.start, frames.stop)
        for start, stop in spans:
            for rest in filter(None, (range(start, frames.start), range(frames.stop, stop))):
                self.add_reviewed(rest)

    def renumber(
        self, frames: Array, frame_count: int, fill: bool, map_track: Callable[[Track], Track] | None = None
    ) -> None:
        """Move everything on frame k to `frames[k]`, of `frame_count` frames.

        Tracks move by `map_track`, or else as `model.tracks.renumbered` moves them.
        """
        for track in self.tracks(deleted=True):
            self.remove_track(track.id)
            if (moved := map_track(track) if map_track else renumbered(track, frames, fill)).detections:
                self.add_track(moved)
        reviewed = renumbered_ranges(self.reviewed(), frames)
        self._run("DELETE FROM reviewed WHERE video = ?")
        for span in reviewed:
            self.add_reviewed(span)
        confirmations = self.confirmations.list_all()
        self.confirmations.remove(confirmations)
        self.confirmations.add(remap_confirmations(confirmations, frames.tolist()))
        if coverage := self.coverage.get_current():
            self.coverage.append(remap_coverage(coverage, frames, frame_count, fill), CoverageSource.RENUMBERING)

    def set_rate(self, rate: float) -> None:
        self._run("UPDATE rates SET rate = ?2 WHERE key = ?1", rate)
