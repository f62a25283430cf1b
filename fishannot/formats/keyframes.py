"""Sampling tracks that are given as keyframes in time onto annotation frames."""

import math
from typing import NamedTuple

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.records import ORIGIN, Gatherer, Remarks
from fishannot.formats.rows import MIN_ANGLE, add_rotation
from fishannot.model import Array, Origin, PackedTracks
from fishannot.model.packed import changes


class Keyframes(NamedTuple):
    """One row per keyframe, each track's together and in time order."""

    track_ids: Array
    positions: Array
    """In annotation frames, fractional between two."""
    geometry: Array
    """(n, 5): x, y, width, height and a clockwise angle in radians."""
    is_linked: Array
    """Whether the fish stays visible until the next row, which is in the same track."""
    remarks: list[Remarks]


def sample_keyframes(keyframes: Keyframes, warnings: list[str], is_top_left: bool = False) -> PackedTracks:
    """Interpolate linked keyframes linearly. x and y are the center or, with `is_top_left`, the rotated corner."""
    track_ids, positions, geometry, is_linked, remarks = keyframes
    if not len(positions):
        return PackedTracks.of([])
    if positions.max() >= values.MAX_FRAME:
        raise FormatError(f"has a keyframe beyond frame {values.MAX_FRAME:,}")
    starts = np.flatnonzero(is_linked)
    first_frames = np.floor(positions[starts]) + 1
    counts = (np.ceil(positions[starts + 1]) - first_frames).clip(0).astype(np.int64)
    values.check_box_count(int(counts.sum()) + len(positions))
    sources = np.repeat(starts, counts)
    frames = np.repeat(first_frames - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    fractions = (frames - positions[sources]) / (positions[sources + 1] - positions[sources])
    deltas = geometry[sources + 1] - geometry[sources]
    deltas[:, 4] = (deltas[:, 4] + math.pi) % math.tau - math.pi
    # A run of keyframes that covers no annotation frame is moved to the nearest one, so that no fish is lost.
    run_ids = np.concatenate(([0], np.cumsum(~is_linked[:-1])))
    is_exact = positions % 1 == 0
    is_moved = changes(run_ids) & ~np.isin(run_ids, np.concatenate((run_ids[is_exact], run_ids[sources])))
    if moved_count := int(is_moved.sum()):
        warnings.append(f"{moved_count} boxes lie between two annotation frames, and were moved to the nearer one")
    kept = np.flatnonzero(is_exact | is_moved)
    geometry = np.vstack((geometry[kept], geometry[sources] + fractions[:, None] * deltas))
    frames = np.concatenate((positions[kept].round(), frames)).astype(np.int64)
    is_interpolated = np.arange(len(frames)) >= len(kept)
    sources = np.concatenate((kept, sources))
    order = np.lexsort((frames, track_ids[sources]))
    order = order[changes(track_ids[sources][order], frames[order])]
    sources = sources[order]
    geometry = geometry[order]
    # The ends of a run stand for its keyframes where those fall between annotation frames.
    is_first = changes(run_ids[sources])
    is_interpolated = is_interpolated[order] & ~is_first & ~np.append(is_first[1:], True)
    has_own_remarks = order < len(kept)
    distinct, which = _select_remarks(remarks, sources, has_own_remarks, is_interpolated, geometry[:, 4])
    gatherer = Gatherer()
    boxes = _get_unrotated_boxes(geometry, is_top_left)
    gatherer.add(track_ids[sources], frames[order], boxes, np.ones(len(order)), distinct, which)
    return gatherer.tracks(warnings)


def _select_remarks(
    remarks: list[Remarks], sources: Array, has_own_remarks: Array, is_interpolated: Array, angles: Array
) -> tuple[list[Remarks], Array]:
    """Return the distinct remarks, and each row's index among them. An outline stays on its own keyframe."""
    identities = np.fromiter(map(id, remarks), np.uintp)[sources]
    is_new = changes(identities, has_own_remarks, is_interpolated, np.where(abs(angles) < MIN_ANGLE, 0, angles))
    distinct = []
    columns = (column[is_new].tolist() for column in (sources, has_own_remarks, is_interpolated, angles))
    for source, is_keyframe, is_filled, angle in zip(*columns, strict=True):
        selected = remarks[source] if is_keyframe else remarks[source]._replace(shape=None)
        if is_filled:
            selected = selected._replace(attributes={**selected.attributes, ORIGIN: Origin.INTERPOLATED.value})
        distinct.append(add_rotation(selected, math.remainder(angle, math.tau)))
    return distinct, np.cumsum(is_new) - 1


def _get_unrotated_boxes(geometry: Array, is_top_left: bool) -> Array:
    x, y, width, height, angle = geometry.T
    if is_top_left:
        x = x + (width * np.cos(angle) - height * np.sin(angle)) / 2
        y = y + (width * np.sin(angle) + height * np.cos(angle)) / 2
    return np.column_stack((x - width / 2, y - height / 2, x + width / 2, y + height / 2)).round(6)
