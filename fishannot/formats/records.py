"""What the rows of every format have in common, with our own attributes on them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fishannot.formats.values import check_box_count, is_number
from fishannot.model import (
    UNSPECIFIED_FISH,
    Array,
    Box,
    Details,
    Labels,
    Origin,
    PackedTracks,
    Point,
    RotatedBox,
    Shape,
    Status,
)
from fishannot.model.packed import (
    ORIGIN_CODES,
    ORIGINS,
    BoxColumns,
    TrackColumns,
    changes,
    flat_points,
    named_points,
    objects,
    present,
)
from fishannot.model.shapes import all_points
from fishannot.model.tracks import NO_DETAILS, SUGGESTED

ORIGIN = "fishannot_origin"
REPEATS = "fishannot_repeats"
"""On a track that was made for a box whose id was taken on its frame: that id."""
OWN_IMAGE = "fishannot_image"
"""On a box whose frame number is given to several images, as some files do: the name of its own."""
SHARED_FRAME = "boxes share a frame number with another image, and are told apart only on their folder of images"
_EDITED, _CONFIDENCE = "fishannot_edited", "fishannot_confidence"
_DETECTORS = Origin.MOTION, Origin.MODEL
_ROTATED = ("rbox_x", "rbox_y", "rbox_width", "rbox_height", "rbox_angle")
_DIVE_ROTATION, _MARGINS = "rotation", "fishannot_margins"
_IMPORTED = ORIGIN_CODES[Origin.IMPORTED]
_NONE: Mapping[str, Any] = frozendict()


class Remarks(NamedTuple):
    """All that a row says besides its id, frame, box and confidence. Many rows may share one."""

    labels: Labels = ()
    length: float | None = None
    attributes: Mapping[str, Any] = _NONE
    points: Mapping[str, Point] = _NONE
    notes: Sequence[str] = ()
    tokens: Sequence[str] = ()
    shape: Shape | None = None
    track_attributes: Mapping[str, Any] = _NONE


class Gatherer:
    """Takes a file's rows, in any order and any number at a time, and makes tracks of them."""

    def __init__(self) -> None:
        self._parts: list[list[Array]] = []
        self.count = 0

    def add(
        self, ids: Any, frames: Any, boxes: Any, confidences: Any, remarks: list[Remarks], which: Any = None
    ) -> None:
        """An id is -1 for a box that belongs to no track. `which` gives each row's place in `remarks`."""
        self.count += len(ids)
        check_box_count(self.count)
        corners = np.array(boxes, float).reshape(-1, 2, 2)
        upright = np.hstack((np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1])))
        columns = zip(*map(_interpreted, remarks), strict=True) if remarks else [()] * 7
        rows = slice(None) if which is None else which
        origins, turns, shapes, *others = (objects(column)[rows] for column in columns)
        if len(turned := np.flatnonzero(present(turns))):
            found, rotated = zip(
                *map(_turned, upright[turned].tolist(), turns[turned], shapes[turned], strict=True), strict=True
            )
            upright[turned], turns[turned] = found, objects(rotated)
        numbers = np.asarray(ids, np.int64), np.asarray(frames, np.int64), upright, np.asarray(confidences, float)
        self._parts.append([*numbers, origins.astype(np.uint8), turns, shapes, *others])

    def tracks(self, warnings: list[str]) -> PackedTracks:
        """A box without an id, or whose id is taken on its frame, becomes a track of its own."""
        if not self.count:
            return PackedTracks.of([])
        columns = []
        while self._parts[0]:  # one at a time, so that only one is ever held twice
            columns.append(np.concatenate([part.pop(0) for part in self._parts]))
        ids, frames, of_track = columns[0], columns[1], columns[-1]
        order = np.lexsort((frames, ids))
        repeated = np.zeros(len(ids), bool)
        repeated[order] = ~changes(ids[order], frames[order]) & (ids[order] >= 0)
        if repeated.any():
            warnings.append(f"{repeated.sum()} boxes repeat an id on their frame, and were given new ids")
            pairs = zip(of_track[repeated], ids[repeated].tolist(), strict=True)
            of_track[repeated] = objects({**(attributes or {}), REPEATS: taken} for attributes, taken in pairs)
        if (loose := repeated | (ids < 0)).any():
            ids[loose] = ids.max() + 1 + np.arange(loose.sum())
            order = np.lexsort((frames, ids))
        for place in range(len(columns)) if (np.diff(order) < 0).any() else ():
            columns[place] = columns[place][order]
        return _tracks(columns[0], BoxColumns(*columns[1:-1]), columns[-1])


def _interpreted(remarks: Remarks) -> tuple[Any, ...]:
    labels, length, given, points, notes, tokens, shape, of_track = remarks
    origin, attributes = _IMPORTED, NO_DETAILS.attributes
    turn: object = None
    if given:
        attributes = dict(given)
        if attributes.get(ORIGIN) in ORIGINS:
            origin = ORIGIN_CODES[attributes.pop(ORIGIN)]
        if _ROTATED[0] in given and all(map(is_number, map(given.get, _ROTATED))):
            turn = RotatedBox(*map(float, map(attributes.pop, _ROTATED)))
        if is_number(given.get(_DIVE_ROTATION)):
            turn = attributes.pop(_DIVE_ROTATION), _margins_from(attributes.pop(_MARGINS, ""))
        if is_number(given.get("length")) and given["length"] > 0:  # as in DIVE
            length = given["length"]
    details = None
    if length or attributes or notes or tokens:
        details = Details(length, (), attributes, NO_DETAILS.points, tuple(notes), tuple(tokens))
    return origin, turn, shape, labels or None, flat_points(points) if points else None, details, of_track or None


def _margins_from(text: Any) -> list[float]:
    try:
        margins = list(map(float, str(text).split()))
    except ValueError:
        margins = []
    return margins if len(margins) == 4 and all(map(is_number, margins)) else [0.0] * 4


def _turned(edges: list[float], turn: Any, shape: Shape | None) -> tuple[Box, RotatedBox | None]:
    box = Box(*edges)
    if isinstance(turn, RotatedBox):  # if they lie apart, another program moved the box and left our attributes
        return box, turn if box.iou(turn.upright()) or not (box.width and box.height) else None
    angle, margins = turn
    rotated = box.turned(angle)
    return Box.between(*(a + b for a, b in zip(_around(rotated, shape), margins, strict=True))), rotated


def _around(rotated: RotatedBox, shape: Shape | None) -> Box:
    return Box.around(all_points(shape.polygons())) if shape else rotated.upright()


def _tracks(ids: Array, rows: BoxColumns, of_track: Array) -> PackedTracks:
    first = changes(ids)
    starts, owners = np.flatnonzero(first), np.cumsum(first) - 1
    counts = np.diff(starts, append=len(ids))
    confidences = (np.add.reduceat(rows.confidences, starts) / counts).round(12)
    # As in DIVE, the last labels speak for the track.
    last = np.maximum.reduceat(np.where(present(rows.labels), np.arange(len(ids)), -1), starts)
    labels = rows.labels[last]
    labels[last < 0] = objects(((UNSPECIFIED_FISH, each),) for each in confidences[last < 0].tolist())
    rows.labels[rows.labels == labels[owners]] = None
    # Writers put -1 or 0 in the confidence column of a box that has no score, or whose only score is its label's.
    for owner in np.flatnonzero((confidences == -1) | (confidences == 0)).tolist():
        confidences[owner] = 1.0 if (score := labels[owner][0][1]) == -1 else score
    attributes, statuses = np.empty(len(starts), object), objects([Status.IMPORTED] * len(starts))
    news = present(of_track) & changes(ids, of_track)
    for owner, more in zip(owners[news].tolist(), of_track[news], strict=True):
        attributes[owner] = {**(attributes[owner] or {}), **more}
    tracks = PackedTracks(TrackColumns(ids[starts], counts, labels, confidences, statuses, attributes), rows)
    # A detector's track has its own confidence, which is its label's score unless a species model gave that.
    scored = tracks.anywhere(tracks.made_by(*_DETECTORS))
    for owner in np.flatnonzero(present(attributes)).tolist():
        if attributes[owner].pop(_EDITED, False) is True:
            statuses[owner] = Status.EDITED
        if is_number(attributes[owner].get(_CONFIDENCE)):
            confidences[owner], scored[owner] = attributes[owner].pop(_CONFIDENCE), False
        scored[owner] &= statuses[owner] is not Status.EDITED and SUGGESTED not in attributes[owner]
    confidences[scored] = [max(score for _, score in each) for each in labels[scored]]
    return tracks


def on_own_image(remarks: Remarks, name: str) -> Remarks:
    return remarks._replace(attributes={**remarks.attributes, OWN_IMAGE: name})


def own_images(tracks: PackedTracks) -> dict[int, str]:
    """By row."""
    rows = np.flatnonzero(present(tracks.rows.details))
    pairs = zip(rows.tolist(), tracks.rows.details[rows], strict=True)
    return {row: str(details.attributes[OWN_IMAGE]) for row, details in pairs if OWN_IMAGE in details.attributes}


class Rows(NamedTuple):
    """Tracks as a file has them."""

    ids: Array
    frames: Array
    boxes: Array
    confidences: Array
    remarks: Iterator[Remarks]
    which: Array
    """Each row's place in `remarks`."""


def rows_of(tracks: PackedTracks, dive_rotation: bool) -> Rows:
    rows, owners, boxes = tracks.rows, tracks.spread(np.arange(len(tracks))), tracks.rows.boxes
    if dive_rotation and (turned := present(rows.rotated)).any():
        boxes = boxes.copy()
        boxes[turned] = [each.unturned() for each in rows.rotated[turned]]
    first = changes(owners, rows.origins, rows.shapes, rows.labels, rows.points, rows.details) | present(rows.rotated)
    heads, detected = tracks.heads, tracks.anywhere(tracks.made_by(*_DETECTORS))
    of_track = objects(
        map(_track_attributes, heads.attributes, heads.statuses, heads.confidences.tolist(), detected, strict=True)
    )

    def remarks() -> Iterator[Remarks]:
        columns = np.arange(len(owners)), rows.origins, rows.rotated, rows.shapes, tracks.box_labels()
        chosen = (column[first].tolist() for column in (*columns, rows.points, rows.details, of_track[owners]))
        for row, origin, rotated, shape, labels, flat, details, track_attributes in zip(*chosen, strict=True):
            details = details or NO_DETAILS
            attributes = details.attributes
            if rotated and dive_rotation:
                attributes = attributes | _dive_form(rows.boxes[row], rotated, shape)
            elif rotated:
                rounded = (*(round(value, 2) for value in rotated[:4]), round(rotated.angle, 5))
                attributes = attributes | dict(zip(_ROTATED, rounded, strict=True))
            if origin != _IMPORTED:
                attributes = attributes | {ORIGIN: str(ORIGINS[origin])}
            points, notes, tokens = named_points(flat) if flat else _NONE, details.notes, details.tokens
            yield Remarks(labels, details.length, attributes, points, notes, tokens, shape, track_attributes)

    return Rows(tracks.heads.ids[owners], rows.frames, boxes, rows.confidences, remarks(), np.cumsum(first) - 1)


def _track_attributes(
    attributes: Mapping[str, Any] | None, status: Status, confidence: float, detected: bool
) -> Mapping[str, Any]:
    if status is Status.EDITED:
        return {**(attributes or {}), _EDITED: True}
    if detected and attributes and SUGGESTED in attributes:
        return {**attributes, _CONFIDENCE: round(confidence, 3)}
    return attributes or _NONE


def _dive_form(box: Array, rotated: RotatedBox, shape: Shape | None) -> dict[str, Any]:
    """DIVE has no upright box, so the margins say how ours differs from the one that reading would work out."""
    margins = (box - _around(rotated, shape)).round(3) + 0
    kept = {_MARGINS: " ".join(map(repr, margins.tolist()))} if abs(margins).max() > 0.01 else {}
    return {_DIVE_ROTATION: round(rotated.angle, 5)} | kept
