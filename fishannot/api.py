"""The commands as functions: one for each, with its name."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from fishannot import defaults
from fishannot.datasets.settings import ReleaseSettings
from fishannot.edits import OutlineResults, add_followed, plan_follow
from fishannot.errors import FishannotError
from fishannot.evaluation.scores import Scores, ScoreSettings
from fishannot.formats import fit_to_video, read_annotations, read_videos, write_annotations
from fishannot.formats.fitting import with_rate
from fishannot.formats.table import Report
from fishannot.jobs import results
from fishannot.jobs.batch import Output, annotate_all, annotate_into
from fishannot.jobs.classify import classify
from fishannot.jobs.cluster import Cluster
from fishannot.jobs.convert import convert
from fishannot.jobs.count import Campaign, count
from fishannot.jobs.detectors import with_weights
from fishannot.jobs.evaluate import evaluate
from fishannot.jobs.follow import follow_fish
from fishannot.jobs.footage import footage_in
from fishannot.jobs.inputs import paths_of
from fishannot.jobs.outline import Outlined, Prompt, outline_boxes, outline_clicks
from fishannot.jobs.progress import Progress
from fishannot.jobs.release import release
from fishannot.jobs.review import find_doubts
from fishannot.jobs.settings import AnnotateSettings, TrainSettings
from fishannot.jobs.track import track_detections
from fishannot.jobs.train import train_model
from fishannot.jobs.train_species import train_species
from fishannot.model import Annotations, Box, Mask, Point
from fishannot.review.queue import Queue
from fishannot.species.settings import SpeciesSettings
from fishannot.store import Change, Clip, Project
from fishannot.tracking import TrackingSettings
from fishannot.training.reports import Outcome, TrainingProgress
from fishannot.video import open_video

__all__ = [
    "AnnotateSettings",
    "Annotations",
    "Campaign",
    "Cluster",
    "FishannotError",
    "Outcome",
    "Progress",
    "Project",
    "ReleaseSettings",
    "Report",
    "ScoreSettings",
    "Scores",
    "SpeciesSettings",
    "TrackingSettings",
    "TrainSettings",
    "TrainingProgress",
    "annotate",
    "annotate_all",
    "boxes_to_masks",
    "classify",
    "convert",
    "count",
    "evaluate",
    "follow",
    "open_video",
    "read_annotations",
    "read_videos",
    "release",
    "review_queue",
    "segment",
    "track",
    "train",
    "train_species",
    "write_annotations",
]


def annotate(
    video: str | Path,
    out: str | Path,
    settings: AnnotateSettings | None = None,
    *,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
    dive_rotation: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Find and track the fish in a video or a folder of images, and write them to a .csv or .json file."""
    report, output = results.begin(out, overwrite), Output(min_confidence, dive_rotation)
    return annotate_into(open_video(video), report, settings or AnnotateSettings(), output, None, on_progress)


def track(
    video: str | Path,
    detections: str | Path,
    out: str | Path,
    settings: TrackingSettings | None = None,
    *,
    rate: float | None = None,
    model: str | Path = defaults.MODEL,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
    dive_rotation: bool = False,
) -> Report:
    """Link another detector's boxes into tracks. `rate` is for a file that declares none. `model` gives its tracker."""
    settings = with_weights(settings or TrackingSettings(), model)
    report, opened = results.begin(out, overwrite), open_video(video)
    found = fit_to_video(
        with_rate(read_annotations(detections, opened.name), rate, Path(detections)), opened, Path(detections)
    )
    report.warnings += opened.warnings + found.warnings
    tracks = results.above_cut(track_detections(found, opened, settings), min_confidence, report)
    return results.write(replace(found, tracks=tracks, reviewed=[], listed=[], confirmations=[]), report, dive_rotation)


def follow(
    clip: Clip, frame: int, target: int | Box | tuple[float, float], model: str | Path = defaults.MODEL
) -> Change:
    """Follow a fish from a point or a box on it, or carry on the track with this id, as one undo step."""
    *_, last = follow_fish(clip.video, clip.grid.rate, plan_follow(clip, frame, target), model)
    assert last.followed
    return add_followed(clip, last.followed)


def boxes_to_masks(clip: Clip, tracks: Iterable[int] | None = None, method: str = "grabcut") -> int:
    """Outline each box of these tracks, or of all, that has no outline, as one undo step. Returns how many it did."""
    results, spots = OutlineResults(clip, method), clip.spots(list(clip.index() if tracks is None else tracks), True)
    for progress in outline_boxes(clip.video, clip.grid.rate, spots, method):
        results.add(progress.outlines)
    return results.count


def segment(clip: Clip, frame: int, include: Iterable[Point], exclude: Iterable[Point] = ()) -> Mask | None:
    """Segment Anything's outline of the fish at the `include` points, for `edits.draw_track` or `edits.add_state`."""
    index = clip.grid.video_frame(frame)
    width, height = clip.video.image_size(index) or clip.video.size
    clicks = *((point, True) for point in include), *((point, False) for point in exclude)
    *_, last = outline_clicks([Prompt(clip.video.path, index, (0, 0, width, height), clicks)])
    assert isinstance(last, Outlined)
    return last.mask


def review_queue(clip: Clip, model: str | Path = defaults.MODEL, cut: float = defaults.CONFIDENCE_CUT) -> Queue:
    """Look for what may be wrong with a clip's tracks. The queue is saved, and the window opens it too."""
    found = find_doubts(clip.video, clip.grid.rate, [clip.table(filled=False)], clip.index(), cut, model)
    queue = Queue(clip, [doubt for progress in found for doubt in progress.doubts], cut)
    queue.save()
    return queue


def train(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    settings: TrainSettings | None = None,
    *,
    overwrite: bool = False,
    on_progress: Callable[[TrainingProgress], None] | None = None,
) -> Outcome:
    """Train a model on videos, folders or projects, and write it to the folder `out`."""
    settings, began, warnings = settings or TrainSettings(), time.monotonic(), list[str]()
    footage = footage_in(paths_of(inputs), settings.no_labels, warnings.append)
    for progress in train_model(footage, Path(out), settings, overwrite, time.monotonic() - began):
        if on_progress:
            on_progress(replace(progress, warnings=warnings + progress.warnings))
        warnings = []
    assert progress.outcome
    return progress.outcome
