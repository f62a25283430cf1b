"""Linking boxes that are known already: another detector's, or those of an earlier run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from fishannot import defaults
from fishannot.jobs.detectors import with_weights
from fishannot.jobs.progress import Pace, Progress, reports
from fishannot.jobs.settings import AnnotateSettings
from fishannot.jobs.sights import with_sights
from fishannot.model import Annotations, Detection, Origin, Track
from fishannot.tracking import Linker, TrackingSettings
from fishannot.tracking.cues import with_cues
from fishannot.tracking.linking import own_confidence
from fishannot.tracking.online import Chain
from fishannot.tracking.sightings import stride_of
from fishannot.video import FrameGrid, Video


def track_detections(detections: Annotations, video: Video, settings: TrackingSettings) -> Iterator[Progress]:
    """Link the boxes of any detector, fitted to the video beforehand. Their own ids are not used."""
    assert detections.rate is not None
    by_frame: dict[int, list[Detection]] = defaultdict(list)
    for track in detections.tracks:
        for state in track.detections:
            details = replace(state.details, labels=state.details.labels or track.labels)
            origin = Origin.MODEL if state.origin is Origin.IMPORTED else state.origin
            by_frame[state.frame].append(replace(state, details=details, origin=origin))
    return _link_known(by_frame, video, video.grid(detections.rate), settings, settings.uses_pictures)


def link_again(tracks: list[Track], video: Video, settings: AnnotateSettings) -> Iterator[Progress]:
    """Link the detected boxes of proposed tracks afresh, each with its track's confidence. Hidden tracks stay apart.

    All the tracks come at the end, so that stopping it loses no box.
    """
    by_frame: dict[int, list[Detection]] = defaultdict(list)
    earned, results = {}, list[Track]()
    for track in tracks:
        states = [state.with_confirmed(False) for state in track.detections]
        if track.confidence < defaults.CONFIDENCE_CUT:
            results.append(replace(track, detections=states))
            continue
        for state in (state for state in states if state.origin is not Origin.INTERPOLATED):
            own = own_confidence(state.confidence, track.confidence)
            details = replace(state.details, labels=track.labels)
            by_frame[state.frame].append(replace(state, confidence=own, details=details))
            earned[state.box] = track.confidence

    def score(chain: Chain, rate: float) -> float:
        return fmean(earned[state.box] for state in chain)

    tracking = with_weights(settings.tracking, settings.model)
    tracking = replace(tracking, min_states=1, keep_still=True, start_confidence=0, smooth=False, score=score)
    every = stride_of(np.array(sorted(by_frame), int)) if tracking.uses_pictures else 1
    for progress in _link_known(by_frame, video, video.grid(settings.rate), tracking, True, every):
        results += progress.tracks
        yield Progress(progress.done, progress.total)
    yield replace(progress, tracks=results)


def _link_known(
    by_frame: dict[int, list[Detection]],
    video: Video,
    grid: FrameGrid,
    settings: TrackingSettings,
    look: bool,
    every: int = 1,
) -> Iterator[Progress]:
    """Without `look`, no picture is decoded, and so no cut is seen."""
    frames = with_cues(with_sights(video, grid, sorted(by_frame) * look, lambda frame: by_frame.pop(frame, [])), every)
    linker, tracks, pace = Linker(settings, grid.rate, video.size, every, video), list[Track](), Pace()
    for found in frames:
        tracks += linker.update(found)
        if pace.due():
            yield from reports(tracks, found.frame + 1, len(grid), linker.settled)
            tracks = []
    yield from reports(tracks + linker.finish(), len(grid), len(grid), len(grid))
