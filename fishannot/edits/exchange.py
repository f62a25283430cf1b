"""Annotations into and out of a clip."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishannot import defaults
from fishannot.edits.confirmations import list_valid_confirmations
from fishannot.edits.rate import move_to_rate
from fishannot.edits.runs import IMPORT
from fishannot.errors import EditError, counted
from fishannot.formats import describe_video, fit_to_video
from fishannot.formats.fitting import resampled
from fishannot.model import Annotations, Array, Box, Origin, PackedTracks, Status
from fishannot.model.coverage import Coverage, FrameState, get_frame_states, merge_coverage
from fishannot.model.packed import StreamedTracks, objects
from fishannot.model.tracks import CONFIRMED, NO_DETAILS, ranges_of, within
from fishannot.store import Change, Clip
from fishannot.store.facts import CoverageSource

_OUR_MODELS = (Origin.MOTION, Origin.MODEL, Origin.INTERPOLATED)
_COMPARED_TRACKS, _SAME_BOX_IOU = 500, 0.9


class ImportPlan(NamedTuple):
    """What an import would do."""

    annotations: Annotations
    """Fitted to the video. Its warnings say what is left out."""
    rate: float
    """The clip's, afterwards."""
    shift: int
    """What the ids are raised by."""
    effects: list[str]


def plan_import(
    clip: Clip, annotations: Annotations, replacing: bool = False, source: Path | None = None
) -> ImportPlan:
    """Where the two rates differ, an empty clip takes the file's; any other, whichever has the frames of both."""
    video, index, grid = clip.video, clip.index(), clip.grid
    given = replace(annotations, rate=annotations.rate or grid.rate) if video.image_names else annotations
    fitted = fit_to_video(given, video, source or Path(annotations.name))
    assert fitted.rate
    tracks, theirs, effects = PackedTracks.of(fitted.tracks), video.grid(fitted.rate), []
    kept = index.where(np.full(len(index), not replacing))
    fits = (theirs.frames_on(grid)[tracks.rows.frames] >= 0).all()
    rate = grid.rate if fits and (kept or not given.rate or not (tracks or fitted.reviewed)) else theirs.rate
    if len(index) > len(kept):
        effects.append(f"The {counted(len(index), 'track')} here will be removed.")
    if replacing and (reviewed := sum(map(len, clip.reviewed()))):
        effects.append(f"The marks on {counted(reviewed, 'reviewed frame')} will be removed.")
    if not replacing and (frames := _find_invalidated_frames(clip, theirs.frames_on(grid)[tracks.rows.frames])):
        effects.append(f"It adds boxes to {counted(sum(map(len, frames)), 'reviewed frame')}, which will be unmarked.")
    if rate != grid.rate:
        if kept and clip.stranded_track(grid.frames_on(theirs)):
            raise _no_common_rate(clip, rate)
        effects.append(f"The video's annotation rate will change from {grid.rate:.4g} to {rate:.4g} Hz.")
        if proposed := int(kept.having(Status.PROPOSED).sum()):
            effects.append(f"That removes {counted(proposed, 'proposed track')}.")
    elif len(theirs) < len(grid):
        effects.append(f"The file is at {theirs.rate:.4g} Hz, so tracks will be interpolated to {rate:.4g} Hz.")
    if fitted.period and fitted.period != clip.survey.current.period:
        effects.append(f"The period that counts will start at {fitted.period.start_s:.1f} s.")
    # Ids are never reused, so that nothing which names an old track comes to mean a new one.
    shift = max(0, clip.next_track_id - int(tracks.heads.ids.min(initial=2**62)))
    if shift:
        effects.append(f"Its track ids will be raised by {shift}, past those that this video has had.")
    if kept and (repeats := _repeats(clip, tracks, theirs.frames_on(grid))):
        some = f" of the first {_COMPARED_TRACKS}" * (len(tracks) > _COMPARED_TRACKS)
        effects.append(f"{repeats}{some} of its tracks start on tracks that are here already.")
    return ImportPlan(fitted, rate, shift, effects)


def _find_invalidated_frames(clip: Clip, added_frames: NDArray[np.int64]) -> list[range]:
    """Return the reviewed frames among `added_frames`. Nobody has seen those with the added boxes."""
    return ranges_of(added_frames[within(clip.reviewed(), added_frames)])


def _repeats(clip: Clip, tracks: PackedTracks, frames: Array) -> int:
    firsts, index = tracks.offsets[:-1][:_COMPARED_TRACKS], clip.index()
    count = 0
    for frame, box in zip(frames[tracks.rows.frames[firsts]].tolist(), tracks.rows.boxes[firsts].tolist(), strict=True):
        there = clip.table(range(frame, frame + 1))
        pairs = zip(there.ids.tolist(), there.boxes.tolist(), strict=True)
        count += any(Box(*box).iou(Box(*other)) > _SAME_BOX_IOU and owner in index for owner, other in pairs)
    return count


def _no_common_rate(clip: Clip, rate: float) -> EditError:
    return EditError(
        f"The file is at {rate:.4g} Hz and your work on this video is at {clip.grid.rate:.4g} Hz."
        " Neither rate has all the frames of the other, so nothing was imported"
    )


def import_annotations(clip: Clip, annotations: Annotations, replacing: bool = False) -> Change:
    """Do what `plan_import` says. Anything that it leaves out is added to the annotations' warnings."""
    plan = plan_import(clip, annotations, replacing)
    fitted, annotations.warnings = plan.annotations, plan.annotations.warnings
    fitted = fitted if fitted.rate == plan.rate else resampled(fitted, clip.video, plan.rate)
    tracks = PackedTracks.of(fitted.tracks)
    index = clip.index()
    shown_before = index.where(index.passing(defaults.CONFIDENCE_CUT) & (not replacing))
    occupied_frames = clip.grid.frames_on(clip.video.grid(plan.rate))[shown_before.fish_counts(len(clip.grid)) > 0]
    with clip.history.step(IMPORT) as change:
        if replacing:
            clip.bulk.clear()
        try:
            move_to_rate(clip, plan.rate)
        except EditError as error:
            raise _no_common_rate(clip, plan.rate) from error
        clip.bulk.add(tracks.with_heads(ids=tracks.heads.ids + plan.shift))
        # A review applies to the boxes that the reviewer saw, so it does not survive adding the other side's boxes.
        for span in _find_invalidated_frames(clip, tracks.rows.frames):
            clip.remove_reviewed(span)
        frames = np.arange(len(clip.grid))
        for span in ranges_of(frames[within(fitted.reviewed, frames) & ~np.isin(frames, occupied_frames)]):
            clip.add_reviewed(span)
        coverage = merge_coverage(clip.coverage.get_current(), fitted.coverage, len(frames))
        clip.coverage.append(coverage, CoverageSource.IMPORT)
        clip.confirmations.add(fitted.confirmations)
        if fitted.period:
            clip.survey.replace(clip.survey.current._replace(period=fitted.period))
    return change


def export_annotations(clip: Clip, cut: float | None = defaults.CONFIDENCE_CUT) -> tuple[Annotations, int]:
    """What the window shows at this confidence cut, and the number of proposed tracks that it leaves out.

    With no cut, that is every track. They are read from the project as they are used.
    """
    index = clip.index()
    shown = (index if cut is None else index.where(index.passing(cut))).columns
    reviewed = clip.reviewed()
    tracks = StreamedTracks(
        lambda: (_flag_unseen_boxes(_vouched_for(x), reviewed) for x in clip.bulk.read(shown.ids, shown.states))
    )
    annotations = describe_video(Annotations(tracks, clip.grid.rate, reviewed), clip.video)
    annotations.period = clip.survey.current.period
    states = get_frame_states(clip.coverage.get_current(), len(clip.grid))
    annotations.coverage = None if (states == FrameState.ASSUMED).all() else Coverage.from_states(states)
    # A file with more tracks than the default threshold shows can still be counted at that threshold.
    cuts = [cut or 0.0, max(cut or 0.0, defaults.CONFIDENCE_CUT)]
    annotations.confirmations = list_valid_confirmations(clip, cuts)
    return annotations, len(index) - len(shown.ids)


def _flag_unseen_boxes(tracks: PackedTracks, reviewed: list[range]) -> PackedTracks:
    """Set CONFIRMED to false on boxes that were hidden during a review, but that a reader would take as seen."""
    rows = tracks.rows
    unseen = tracks.spread(tracks.having(Status.PROPOSED)) & within(reviewed, rows.frames)
    if not unseen.any():
        return tracks
    unseen &= (rows.confidences >= defaults.CONFIDENCE_CUT) & ~tracks.flagged(CONFIRMED)
    details = rows.details.copy()
    sources = (each or NO_DETAILS for each in details[unseen])
    details[unseen] = objects(replace(each, attributes=each.attributes | {CONFIRMED: False}) for each in sources)
    return tracks.with_rows(details=details)


def _vouched_for(tracks: PackedTracks) -> PackedTracks:
    """A track that a person corrected is always shown, so none of it is written below the default cut."""
    cut, labels, confidences = defaults.CONFIDENCE_CUT, tracks.heads.labels.copy(), tracks.rows.confidences
    ours = tracks.made_by(*_OUR_MODELS) & tracks.spread(tracks.having(Status.EDITED))
    raised = tracks.anywhere(ours)
    labels[raised] = objects((*((name, max(score, cut)) for name, score in x[:1]), *x[1:]) for x in labels[raised])
    return tracks.with_heads(labels=labels).with_rows(confidences=np.where(ours, confidences.clip(cut), confidences))
