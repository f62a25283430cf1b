"""Which fish a click or a mask of Click to segment belongs to. A doubtful case is a new fish."""

import math

import numpy as np

from fishannot.model import Box, Detection, Point, Shape
from fishannot.model.painting import pixels_of
from fishannot.model.tracks import SAME_FISH_IOU
from fishannot_app.canvas.surface import Surface

_MIN_SELECTED_IOU = 0.25
_MIN_CONTAINED_FRACTION = 0.7
_MAX_GAP_S = 1.0
_CLICK_MARGIN_RATIO = 0.25


def find_track(surface: Surface, mask: Shape, frame: int, selected_id: int | None) -> int | None:
    """Return the id of the track that `mask` outlines on `frame`, or None for a new track."""
    detections = {fish.track_id: fish.state for fish in surface.scene.fish(frame)}
    matching = {track_id: detection for track_id, detection in detections.items() if _is_nested(detection, mask)}
    track_id, iou = _find_best_overlap(matching, mask.extent)
    if iou >= (_MIN_SELECTED_IOU if track_id == selected_id else SAME_FISH_IOU):
        return track_id
    if selected_id is None or selected_id in detections:
        return None
    return selected_id if _continues_track(surface, mask.extent, frame, selected_id) else None


def is_on_same_fish(surface: Surface, point: Point, mask: Shape, frame: int, track_id: int | None) -> bool:
    """Return whether a further click at `point` extends `mask`, which outlines `track_id`."""
    if _contains(mask.extent, point, 0):
        return True
    clicked = surface.fish_at(surface.to_widget(point), surface.scene.fish(frame))
    if clicked:
        return clicked.track_id == track_id
    return _contains(mask.extent, point, _CLICK_MARGIN_RATIO * max(mask.extent.width, mask.extent.height))


def _continues_track(surface: Surface, box: Box, frame: int, track_id: int) -> bool:
    """Return whether `box` overlaps the track, and no other track more, on the nearest frame that has it."""
    max_gap = math.ceil(_MAX_GAP_S * surface.session.grid.rate)
    clip = surface.session.clip
    if clip is None or track_id not in surface.session.tracks:
        return False
    nearby = clip.track(track_id, range(max(frame - max_gap, 0), frame + max_gap + 1)).detections
    if not nearby:
        return False
    nearest_frame = min((detection.frame for detection in nearby), key=lambda other: abs(other - frame))
    best_id, iou = _find_best_overlap({x.track_id: x.state for x in surface.scene.fish(nearest_frame)}, box)
    return best_id == track_id and iou >= _MIN_SELECTED_IOU


def _find_best_overlap(detections: dict[int, Detection], box: Box) -> tuple[int | None, float]:
    ious = ((track_id, detection.box.iou(box)) for track_id, detection in detections.items())
    return max(ious, key=lambda pair: pair[1], default=(None, 0.0))


def _is_nested(detection: Detection, mask: Shape) -> bool:
    """Return whether the smaller of the two lies mostly in the other. Fish that cross share a box, but few pixels."""
    if not detection.box.iou(mask.extent):
        return False
    corners = np.reshape([detection.box, mask.extent], (-1, 2))
    window = Box(*np.floor(corners.min(axis=0)).tolist(), *np.ceil(corners.max(axis=0)).tolist())
    polygons = detection.shape.polygons() if detection.shape else [[detection.outline_box.corners()]]
    existing = pixels_of(polygons, window)
    drawn = pixels_of(mask.polygons(), window)
    return (existing & drawn).sum() >= _MIN_CONTAINED_FRACTION * min(existing.sum(), drawn.sum())


def _contains(box: Box, point: Point, margin: float) -> bool:
    return box.left - margin <= point[0] <= box.right + margin and box.top - margin <= point[1] <= box.bottom + margin
