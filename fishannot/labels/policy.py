"""The precedence between a video's work in a project and its sidecar file.

A person's labels always take precedence over a model's. docs/datasets.md has the rule as a table.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fishannot.defaults import CONFIDENCE_CUT
from fishannot.errors import counted
from fishannot.formats.fitting import resampled
from fishannot.formats.layout import Labelled
from fishannot.labels.sources import LabelSource, Warn
from fishannot.labels.threshold import find_confident_tracks
from fishannot.model import PackedTracks, Status
from fishannot.model.coverage import FrameState, merge_coverage
from fishannot.model.provenance import Provenance, checked_part, find_flagged_tracks, provenance_of
from fishannot.model.tracks import SUGGESTED, ranges_of, within

_MIN_SHARED_BOX_FRACTION = 0.5
_HASH_MULTIPLIERS = np.int64(1_000_003) ** np.arange(5)


def resolve_labels(project: LabelSource, sidecar: LabelSource, warn: Warn) -> Labelled | None:
    """Return the labels that count: `project.labels` itself, the file's, a merge of the two, or None.

    Raises:
        FishannotError: The sidecar file cannot be read, and the project has no person's work to use instead.
    """
    work = project.labels
    file = sidecar.labels
    has_manual_work = work is not None and (project.has_import or _has_manual_work(work))
    if sidecar.error and not project.has_import:
        if not has_manual_work:
            raise sidecar.error
        warn(f"{sidecar.error}. The work in the project was used instead")
    if work is None or file is None:
        selected = [project, sidecar]
    elif project.has_import:
        selected = [project]
    elif not _has_manual_work(file):
        selected = [sidecar if _is_unfinished(work) and not has_manual_work else project]
    elif not has_manual_work:
        selected = [sidecar]
    elif _is_exported_from(file, work):
        selected = [project]
    else:
        selected = [project, sidecar]
    for warning in (warning for source in selected for warning in source.warnings):
        warn(warning)
    if work is not None and (file is None or selected == [project]):
        return work
    if file is None:
        return None
    if work is not None and len(selected) > 1:
        file = _merge_by_frame(work, file, warn)
    elif work is not None and work.tracks:
        warn(f"{file.video.path}: the label file beside it was used, not the unchecked tracks in the project")
    return replace(file, annotations=replace(file.annotations, period=project.period or file.annotations.period))


def select_manual_boxes(labels: Labelled) -> PackedTracks:
    """Return the boxes that a person drew, imported or checked, and those of the tracks that a person edited."""
    return labels.tracks.keeping(_find_manual_boxes(labels.tracks, labels.annotations.reviewed))


def select_named_boxes(labels: Labelled) -> PackedTracks:
    """Return the boxes whose label a species model may learn from: a person's, and no model's suggestion."""
    tracks = select_manual_boxes(labels)
    return tracks.keeping(~tracks.spread(find_flagged_tracks(tracks, SUGGESTED)))


def has_manual_labels(tracks: PackedTracks, reviewed: list[range]) -> bool:
    """Return whether there is a reviewed frame, an edited track, or a confident box from another program."""
    return bool(reviewed or _find_manual_boxes(tracks, reviewed).any())


def _has_manual_work(labels: Labelled) -> bool:
    """A file without rows and without a run's coverage is a person's statement that there are no fish."""
    states_no_fish = not labels.tracks and labels.annotations.coverage is None
    return states_no_fish or has_manual_labels(labels.tracks, labels.annotations.reviewed)


def _find_manual_boxes(tracks: PackedTracks, reviewed: list[range]) -> NDArray[np.bool_]:
    is_checked = provenance_of(tracks, reviewed) != Provenance.UNCHECKED
    is_confident = tracks.spread(find_confident_tracks(tracks, CONFIDENCE_CUT))
    return is_confident & (is_checked | tracks.spread(tracks.having(Status.EDITED)))


def _is_unfinished(labels: Labelled) -> bool:
    coverage = labels.annotations.coverage
    return coverage is not None and coverage.count_frames(FrameState.PENDING) > 0


def _is_exported_from(file: Labelled, work: Labelled) -> bool:
    """Return whether most of the file's manual boxes are manual boxes in the project too."""
    is_shared = np.isin(_hash_manual_boxes(file), _hash_manual_boxes(work))
    return bool(is_shared.size and is_shared.mean() >= _MIN_SHARED_BOX_FRACTION)


def _hash_manual_boxes(labels: Labelled) -> NDArray[np.int64]:
    """Return a hash of each manual box's video frame and corners, which survives the rounding in a file."""
    rows = select_manual_boxes(labels).rows
    video_frames = labels.video.grid(labels.rate).indices[rows.frames]
    values = np.column_stack((video_frames, (10 * rows.boxes.round(3)).round())).astype(np.int64)
    return values @ _HASH_MULTIPLIERS


def _merge_by_frame(work: Labelled, file: Labelled, warn: Warn) -> Labelled:
    """Take each frame from one source, so that no fish counts twice.

    In order of precedence: the project where a person reviewed the frame, checked a box or confirmed a count; the file
    where it has a manual box or a review mark; and the project elsewhere. Outside its reviewed frames, the project
    contributes only its edited tracks.
    """
    rate = max(work.rate, file.rate)
    work_annotations, file_annotations = (
        labels.annotations if labels.rate == rate else resampled(labels.annotations, labels.video, rate)
        for labels in (work, file)
    )
    work_tracks = PackedTracks.of(work_annotations.tracks)
    file_tracks = PackedTracks.of(file_annotations.tracks)
    frames = np.arange(len(work.video.grid(rate)))
    reviewed_in_project = within(work_annotations.reviewed, frames)
    work_frames = work_tracks.rows.frames
    checked_in_project = reviewed_in_project.copy()
    checked_in_project[checked_part(work_tracks, work_annotations.reviewed).rows.frames] = True
    checked_in_project[[confirmation.frame for confirmation in work_annotations.confirmations]] = True
    labeled_in_file = within(file_annotations.reviewed, frames)
    labeled_in_file[select_manual_boxes(replace(file, annotations=file_annotations)).rows.frames] = True
    from_file = labeled_in_file & ~checked_in_project

    is_edited = work_tracks.spread(work_tracks.having(Status.EDITED))
    if superseded_count := int((is_edited & from_file[work_frames]).sum()):
        boxes = counted(superseded_count, "box", "boxes")
        warn(
            f"{work.video.path}: the label file beside it was used instead of {boxes} edited in the project."
            " Mark their frames as reviewed to use those, or import the file to edit it"
        )
    work_tracks = work_tracks.keeping(reviewed_in_project[work_frames] | (is_edited & ~from_file[work_frames]))
    from_project = reviewed_in_project | np.isin(frames, work_tracks.rows.frames)
    file_tracks = file_tracks.keeping(~from_project[file_tracks.rows.frames])
    first_id = int(work_tracks.heads.ids.max(initial=-1)) + 1

    coverage = file_annotations.coverage
    if _is_unfinished(work) and (from_project & ~reviewed_in_project).any():
        coverage = merge_coverage(coverage, work_annotations.coverage, len(frames))
    merged = replace(
        file_annotations,
        tracks=PackedTracks.joined([work_tracks, file_tracks.with_heads(ids=file_tracks.heads.ids + first_id)]),
        reviewed=ranges_of(frames[reviewed_in_project | (within(file_annotations.reviewed, frames) & ~from_project)]),
        coverage=coverage,
        confirmations=[*file_annotations.confirmations, *work_annotations.confirmations],
    )
    return replace(file, annotations=merged)
