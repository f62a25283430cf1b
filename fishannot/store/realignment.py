"""Keeping stored work on its fish when a video's displayed picture or frame numbers differ from those it was made on.

That happens after a rotation or aspect tag is edited, and to work from before project format 6.
"""

import json
import sqlite3
from collections.abc import Callable
from itertools import batched
from typing import Any

import numpy as np

from fishannot.model import Box
from fishannot.model.survey import Period
from fishannot.model.transforms import PixelTransform
from fishannot.store.clip import Clip
from fishannot.store.footage import Footage
from fishannot.store.rows import DETECTION_COLUMNS, detection_from, detection_row, shape_from, shape_row
from fishannot.video import Video
from fishannot.video.field_numbering import FieldNumbering, FrameRenumbering

type _Row = tuple[Any, ...]

_BATCH_SIZE = 5000
_LIVE_ROWS = {"shapes": "key IN (SELECT key FROM detections WHERE video = ?)", "surveys": "key = ?"}
_JOURNAL_ROWS = "present AND step IN (SELECT +id FROM steps WHERE video = ?)"


def needs_realignment(recorded: Footage | None, video: Video) -> bool:
    return not _get_transform(recorded, video).is_identity or (recorded is None and video.field_numbering is not None)


def realign_work(db: sqlite3.Connection, video_id: int, clip: Clip, recorded: Footage | None) -> list[str]:
    """Convert the clip's work, which was made on `recorded`, inside a transaction. Return warnings for the user."""
    video = clip.video
    warnings = []
    transform = _get_transform(recorded, video)
    if not transform.is_identity:
        if clip.survey.current.mm_per_pixel and not transform.preserves_distances:
            warnings.append(
                "A scale that was set on non-square pixels gave wrong lengths, so it was cleared."
                " Set the scale again, and the same fish will be measured anew"
            )
        _transform_rows(db, video_id, transform)
    if recorded is None and (numbering := video.field_numbering):
        warnings += _renumber_fields(db, video_id, clip, numbering)
    for table in ("queues", "looks"):
        db.execute(f"DELETE FROM {table} WHERE video = ?", (video_id,))
    return warnings


def _get_transform(recorded: Footage | None, video: Video) -> PixelTransform:
    """The images of a folder each have their own size, and are always displayed as OpenCV decodes them."""
    geometry = recorded.geometry if recorded and not video.image_names else video.geometry.uncorrected
    return geometry.get_transform_to(video.geometry)


def _rewrite_rows(
    db: sqlite3.Connection, video_id: int, table: str, columns: str, map_row: Callable[[_Row], _Row]
) -> None:
    """Apply `map_row` to these columns of the video's rows, and of their copies in the undo journal."""
    placeholders = ", ".join("?" for _ in columns.split(","))
    for name, condition in ((table, _LIVE_ROWS.get(table, "video = ?")), (f"journal_{table}", _JOURNAL_ROWS)):
        row_ids = [row_id for (row_id,) in db.execute(f"SELECT rowid FROM {name} WHERE {condition}", (video_id,))]
        query = f"SELECT rowid, {columns} FROM {name} WHERE rowid IN (SELECT value FROM json_each(?))"
        for batch in batched(row_ids, _BATCH_SIZE, strict=False):
            rows = [(*map_row(row[1:]), row[0]) for row in db.execute(query, (json.dumps(batch),))]
            db.executemany(f"UPDATE {name} SET ({columns}) = ({placeholders}) WHERE rowid = ?", rows)


def _rewrite_json(
    db: sqlite3.Connection, video_id: int, table: str, column: str, map_value: Callable[[Any], Any]
) -> None:
    _rewrite_rows(db, video_id, table, column, lambda row: (json.dumps(map_value(json.loads(row[0]))),))


def _transform_rows(db: sqlite3.Connection, video_id: int, transform: PixelTransform) -> None:
    def map_detection(row: _Row) -> _Row:
        return detection_row(transform.map_detection(detection_from((*row, None, None))))

    def map_spots(spots: list[list[float]]) -> list[list[float]]:
        return [[*spot[:2], *transform.map_box(Box(*spot[2:]))] for spot in spots]

    def map_survey(fields: list[Any]) -> list[Any]:
        period, mm_per_pixel, stereo = fields
        return [period, mm_per_pixel if transform.preserves_distances else None, stereo]

    _rewrite_rows(db, video_id, "detections", DETECTION_COLUMNS, map_detection)
    _rewrite_rows(db, video_id, "shapes", "kind, data", lambda row: shape_row(transform.map_shape(shape_from(*row))))
    _rewrite_json(db, video_id, "regions", "corners", lambda corners: transform.map_points(corners).tolist())
    _rewrite_json(db, video_id, "answers", "spots", map_spots)
    _rewrite_json(db, video_id, "surveys", "text", map_survey)


def _renumber_fields(db: sqlite3.Connection, video_id: int, clip: Clip, numbering: FieldNumbering) -> list[str]:
    video = clip.video
    query = "SELECT rate FROM rates WHERE key = ?1 UNION ALL SELECT rate FROM journal_rates WHERE key = ?1 AND present"
    renumberings = [
        FrameRenumbering.from_fields(numbering, rate, video.times_s, video.native_rate)
        for (rate,) in db.execute(query, (video_id,))
    ]
    renumbering = renumberings[0]

    def map_survey(fields: list[Any]) -> list[Any]:
        period, mm_per_pixel, stereo = fields
        if stereo:
            right, offset, calibration = stereo
            stereo = right, round(offset * video.frame_count / len(numbering.times_s)), calibration
        return [period and renumbering.map_period(Period(*period)), mm_per_pixel, stereo]

    def map_spots(spots: list[list[Any]]) -> list[list[Any]]:
        return [[int(numbering.frame_indices[number]), *rest] for number, *rest in spots]

    _rewrite_json(db, video_id, "surveys", "text", map_survey)
    _rewrite_json(db, video_id, "answers", "spots", map_spots)
    if not renumbering.is_identity:
        frames = np.where(renumbering.was_shown, renumbering.frames, -1)
        clip.renumber(frames, len(video.grid(renumbering.rate)), fill=True, map_track=renumbering.map_track)
        clip.set_rate(renumbering.rate)
    if all(each.is_identity for each in renumberings):
        return []
    clip.history.clear()
    return [
        "Each field of interlaced video was counted as a frame. The boxes were renumbered to keep their pictures,"
        " which may have changed the annotation rate, and Undo starts afresh"
    ]
