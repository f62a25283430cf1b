"""The footage that a training run was given, with the labels that go with it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fishannot import defaults
from fishannot.errors import FormatError, RateError, VideoError, counted
from fishannot.formats.layout import YOLO_FOLDER, placings_in, split_folders, with_deployments
from fishannot.formats.split_directories import list_held_out_frames
from fishannot.formats.unread_labels import check_unread_labels
from fishannot.jobs.inputs import is_project
from fishannot.jobs.sources import Warn, kept_for_testing
from fishannot.labels.sources import LabelSource, load_sidecar_labels
from fishannot.store import Clip, Project
from fishannot.training.truth import Footage, combined
from fishannot.video import Video, find_videos, open_video


def footage_in(inputs: Iterable[Path], no_labels: bool, warn: Warn) -> list[Footage]:
    """A video that is given twice counts once, with its labels. With `no_labels`, none is read."""
    found: dict[str, Footage] = {}
    for each in (footage for path in inputs for footage in _opened(path, no_labels, warn)):
        if each.truth or each.corrected or each.video.fingerprint not in found:
            found[each.video.fingerprint] = each
    return list(found.values())


def _opened(path: Path, no_labels: bool, warn: Warn) -> Iterator[Footage]:
    if is_project(path):
        with Project(path) as project:
            for video in _readable(project.video_paths(), warn):
                if not kept_for_testing(path, video.path, (clip := project.clip(video)).placing, warn):
                    yield Footage(video) if no_labels else _load_footage(video, clip, warn)
    else:
        paths = with_deployments(find_videos(path))
        if split_folders(path):  # a release's YOLO folder has frames of its test split
            paths = [video for video in paths if not video.is_relative_to(path / YOLO_FOLDER)]
        if not no_labels:
            check_unread_labels(path, paths, warn)
        placed = zip(paths, placings_in(path, paths), strict=True)
        for video in _readable([x for x, placing in placed if not kept_for_testing(path, x, placing, warn)], warn):
            yield Footage(video) if no_labels else _load_footage(video, None, warn)


def _readable(paths: list[Path], warn: Warn) -> Iterator[Video]:
    for path in paths:
        try:
            yield open_video(path)
        except VideoError as error:
            if len(paths) == 1:
                raise
            warn(f"{error}; it was left out")


def _load_footage(video: Video, clip: Clip | None, warn: Warn) -> Footage:
    """An unreadable sidecar file is an error only where it is the sole source of labels."""
    sidecar = LabelSource()
    if clip is None or not clip.coverage.has_import():
        sidecar = load_sidecar_labels(video, None, defaults.CONFIDENCE_CUT)
    if clip and sidecar.error:
        warn(str(sidecar.error))
        sidecar = LabelSource()
    try:
        return _drop_held_out_images(combined(video, clip, sidecar, warn), warn)
    except RateError as error:
        raise FormatError(f"{error}; fishannot convert --rate writes a copy that says so") from error


def _drop_held_out_images(footage: Footage, warn: Warn) -> Footage:
    """Some datasets keep all splits in one directory, and list the images of each."""
    video = footage.video
    frames = list_held_out_frames(video.path.absolute(), video.image_names) if video.image_names else set()
    if not frames:
        return footage
    warn(f"{video.path}: {counted(len(frames), 'image')} listed for validation or test left out")
    return replace(footage, truth={frame: truth for frame, truth in footage.truth.items() if frame not in frames})
