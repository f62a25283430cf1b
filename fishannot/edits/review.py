"""Saying which frames are complete."""

from dataclasses import replace

from fishannot import defaults
from fishannot.errors import EditError
from fishannot.model import Status, Track, TrackSummary
from fishannot.model.tracks import CONFIRMED
from fishannot.store import Change, Clip


def mark_reviewed(clip: Clip, frames: range, cut: float = defaults.CONFIDENCE_CUT) -> Change:
    """Every fish on these frames has its box, among those shown at this cut.

    A proposed track that goes on beyond them stays proposed, so that a better model can replace the rest of it.
    """
    if not 0 <= frames.start < frames.stop <= len(clip.grid):
        raise EditError(f"The frames must lie in the video, whose last frame is {len(clip.grid) - 1}")
    shown = [track for track in _proposed_on(clip, frames) if track.shown_at(cut)]
    index = clip.index()
    # Imported tracks are shown at any score, so the reviewer has accepted those below the threshold as fish too.
    low_scoring = index.summaries(index.having(Status.IMPORTED) & index.meeting(frames) & ~index.find_counted(cut))
    with clip.history.step("Mark as reviewed") as change:
        for track in low_scoring:
            clip.mark_edited(track.id)
        for track in shown:
            if (track.start in frames and track.stop - 1 in frames) or track.confidence < defaults.CONFIDENCE_CUT:
                clip.mark_edited(track.id)
            else:
                _confirm(clip, track.id, frames, True)
        for span in (span for span in clip.reviewed() if span.start < frames.stop and span.stop > frames.start):
            _clear_unseen_flags(clip, range(max(span.start, frames.start), min(span.stop, frames.stop)), cut)
        clip.add_reviewed(frames)
    return change


def mark_unreviewed(clip: Clip, frames: range) -> Change:
    proposed = _proposed_on(clip, frames)
    with clip.history.step("Mark as not reviewed") as change:
        for track in proposed:
            _confirm(clip, track.id, frames, False)
        _clear_unseen_flags(clip, frames, cut=0)
        clip.remove_reviewed(frames)
    return change


def confirmed_part(clip: Clip, track: TrackSummary) -> Track | None:
    """The boxes of a proposed track that a person confirmed. They must outlast it."""
    if not any(track.start < span.stop and track.stop > span.start for span in clip.reviewed()):
        return None
    whole = clip.track(track.id)
    states = [state for state in whole.detections if state.confirmed]
    return replace(whole, detections=states, confidence=1.0) if states else None


def _clear_unseen_flags(clip: Clip, frames: range, cut: float) -> None:
    """Remove the flag from boxes that were added to, or hidden on, frames that had been reviewed."""
    for summary in clip.summaries(clip.tracks_with_detail(CONFIRMED, False, frames)):
        if summary.shown_at(cut):
            detections = clip.track(summary.id, frames).detections
            unseen = (detection for detection in detections if detection.details.attributes.get(CONFIRMED) is False)
            clip.replace_detections(summary.id, [detection.with_confirmed(False) for detection in unseen])
            clip.mark_changed(summary.id)


def _proposed_on(clip: Clip, frames: range) -> list[TrackSummary]:
    index = clip.index()
    return index.summaries(index.having(Status.PROPOSED) & index.meeting(frames))


def _confirm(clip: Clip, track_id: int, frames: range, confirmed: bool) -> None:
    clip.replace_detections(track_id, [x.with_confirmed(confirmed) for x in clip.track(track_id, frames).detections])
    clip.mark_changed(track_id)
