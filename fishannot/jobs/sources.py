"""Videos with their labels, from folders and projects."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fishannot.errors import counted, first_few
from fishannot.formats.layout import Labelled, dataset_videos, labels_beside, placings_in, split_folders
from fishannot.formats.unread_labels import check_unread_labels
from fishannot.jobs.inputs import is_project, open_clip
from fishannot.labels.policy import resolve_labels
from fishannot.labels.sources import LabelSource, load_project_labels, load_sidecar_labels
from fishannot.model import Placing
from fishannot.model.placing import TEST
from fishannot.store import Clip, Project
from fishannot.video import open_video

Warn = Callable[[str], None]


def resolve_clip_labels(clip: Clip, rate: float | None, cut: float | None, warn: Warn) -> Labelled | None:
    """Return the labels that count for a project's video, from its work or its sidecar file."""
    project = load_project_labels(clip, cut)
    sidecar = LabelSource() if project.has_import else load_sidecar_labels(clip.video, rate, cut)
    if sidecar.error and project.labels is None:
        warn(str(sidecar.error))
        return None
    labels = resolve_labels(project, sidecar, warn)
    return labels and replace(labels, placing=clip.placing)


def kept_for_testing(given: Path, video: Path, placing: Placing, warn: Warn) -> bool:
    """Nothing learns from the test split of a project or a dataset, unless its folder is given by itself."""
    if kept := placing.split == TEST and (is_project(given) or len(split_folders(given)) > 1):
        warn(f"{video}: is in the {TEST} split, so it was left out")
    return kept


def labelled_in(
    inputs: Iterable[Path], rate: float | None, cut: float | None, warn: Warn, besides: Path | None = None
) -> Iterator[Labelled]:
    """Each once. No folder's search enters `besides`."""
    seen, bare = set[Path](), list[Path]()
    for given in inputs:
        for path, each in (
            _resolve_project(given, rate, cut, warn)
            if is_project(given)
            else _of_folder(given, rate, cut, warn, besides)
        ):
            if each is None:
                bare.append(path)
            elif path.parent.resolve() / path.name not in seen:
                seen.add(path.parent.resolve() / path.name)
                yield each
    if bare := [path for path in bare if path.parent.resolve() / path.name not in seen]:
        warn(f"{counted(len(bare), 'video')} without labels left out: {first_few(path.name for path in bare)}")


def works_in(path: Path, cut: float | None, warn: Warn) -> Iterator[tuple[Path, Labelled | None]]:
    """Yield each video of a project with its own work, ignoring any sidecar file."""
    with Project(path) as project:
        for video in project.video_paths():
            clip = open_clip(project, open_video(video), warn)
            yield video, resolve_labels(load_project_labels(clip, cut), LabelSource(), warn)


def _resolve_project(
    path: Path, rate: float | None, cut: float | None, warn: Warn
) -> Iterator[tuple[Path, Labelled | None]]:
    with Project(path) as project:
        for video in project.video_paths():
            yield video, resolve_clip_labels(open_clip(project, open_video(video), warn), rate, cut, warn)


def _of_folder(
    given: Path, rate: float | None, cut: float | None, warn: Warn, besides: Path | None
) -> Iterator[tuple[Path, Labelled | None]]:
    paths = dataset_videos(given)
    if besides and not given.resolve().is_relative_to(besides.resolve()):
        paths = [path for path in paths if not (path.parent.resolve() / path.name).is_relative_to(besides.resolve())]
    check_unread_labels(given, paths, warn)
    for path, placing in zip(paths, placings_in(given, paths), strict=True):
        found = None
        if path == given or labels_beside(path):
            found = resolve_labels(LabelSource(), load_sidecar_labels(open_video(path), rate, cut), warn)
        yield path, found and replace(found, placing=placing)
