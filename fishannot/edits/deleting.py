"""Deleting. What goes is kept as a deleted track, so that a later run does not propose it again."""

from fishannot.edits.steps import Ids, checked_ids, named, required_state
from fishannot.errors import EditError
from fishannot.model import Status, Track
from fishannot.store import Change, Clip


def delete_track(clip: Clip, track_id: Ids) -> Change:
    ids = checked_ids(clip, track_id)
    with clip.history.step(f"Delete {named(ids)}") as change:
        for each in ids:
            clip.mark_deleted(each)
    return change


def delete_state(clip: Clip, track_id: int, frame: int) -> Change:
    required_state(clip, track_id, frame)
    return _delete(clip, "Delete a box of", track_id, range(frame, frame + 1))


def delete_range(clip: Clip, tracks: Ids, frames: range) -> Change:
    return _delete(clip, "Delete boxes of", tracks, frames)


def trim_start(clip: Clip, tracks: Ids, frame: int) -> Change:
    """Delete the boxes before this frame."""
    return _delete(clip, "Trim", _passing(clip, tracks, frame), range(frame))


def trim_end(clip: Clip, tracks: Ids, frame: int) -> Change:
    """Delete the boxes after this frame."""
    return _delete(clip, "Trim", _passing(clip, tracks, frame), range(frame + 1, len(clip.grid)))


def _passing(clip: Clip, tracks: Ids, frame: int) -> list[int]:
    """A trim must not take a whole track."""
    ids = checked_ids(clip, tracks)
    for track in clip.summaries(ids):
        if not track.start <= frame < track.stop:
            raise EditError(f"Track {track.id} can be trimmed on frames {track.start} to {track.stop - 1} only")
    return ids


def _delete(clip: Clip, title: str, tracks: Ids, frames: range) -> Change:
    ids = checked_ids(clip, tracks)
    going = {track_id: states for track_id in ids if (states := clip.track(track_id, frames).detections)}
    if not going:
        raise EditError("There are no boxes to delete there")
    with clip.history.step(f"{title} {named(list(going))}") as change:
        for track_id, states in going.items():
            clip.remove_detections(track_id, frames)
            clip.mark_edited(track_id)
            clip.add_track(Track(clip.next_track_id, states, status=Status.DELETED))
    return change
