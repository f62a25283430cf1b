"""Bringing videos and their labels into a project."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fishannot.edits import import_annotations, plan_import
from fishannot.errors import FishannotError, OutputError, ProjectError, RateError
from fishannot.formats.layout import Labelled, dataset_videos, placings_in
from fishannot.formats.table import Report
from fishannot.formats.unread_labels import check_unread_labels
from fishannot.jobs.outputs import News
from fishannot.jobs.progress import Progress
from fishannot.labels.sources import read_sidecar
from fishannot.model import Annotations
from fishannot.store import Clip, Project
from fishannot.video import open_video


def import_dataset(folder: Path, rate: float | None, overwrite: bool, out: Path) -> Iterator[News]:
    """A video that fails does not stop the others. A missing rate does, since it can be given."""
    paths, report, seen = dataset_videos(folder), Report(out), dict[str, Path]()
    check_unread_labels(folder, paths, report.warnings.append)
    with Project(out, create=True) as project:
        for done, (path, placing) in enumerate(zip(paths, placings_in(folder, paths), strict=True)):
            yield Progress(done, len(paths), stage=f"Importing {path.name}")
            try:
                video = open_video(path)
                labels = _or_none(lambda: read_sidecar(video, rate, report.warnings.append), report)  # noqa: B023
                if video.footage_id in seen:
                    news = f"{path}: is the same footage as {seen[video.footage_id]}, so it was left out"
                    (report.failures if labels else report.warnings).append(news + ", with its labels" * bool(labels))
                elif labels or not project.holds(video):
                    seen |= {video.footage_id: path} if labels else {}
                    clip = project.clip(video)
                    _add(clip, labels, overwrite, report)
                    clip.place(placing if any(placing) else clip.placing)
            except RateError, ProjectError:
                raise
            except FishannotError as error:
                report.failures.append(str(error))
    yield report


def _or_none(read: Callable[[], Annotations | None], report: Report) -> Annotations | None:
    try:
        return read()
    except FishannotError as error:
        if isinstance(error, RateError) and error.fits is None:
            raise
        report.failures.append(f"{error}. Its video was added without labels")
        return None


def import_labelled(videos: Iterable[Labelled], overwrite: bool, out: Path) -> Iterator[News]:
    report = Report(out)
    with Project(out, create=True) as project:
        for each in videos:
            _add(project.clip(each.video), each.annotations, overwrite, report)
    yield report


def _add(clip: Clip, labels: Annotations | None, overwrite: bool, report: Report) -> None:
    if labels:
        if clip.index() and not overwrite:
            raise OutputError(f"{clip.video.path}: has tracks in the project already; use --overwrite to replace them")
        effects = plan_import(clip, labels, overwrite).effects if clip.next_track_id else []
        report.warnings += [f"{clip.video.path}: {effect}" for effect in effects]
        import_annotations(clip, labels, replacing=overwrite)
        added = clip.index()  # which also saves the index, so that the window opens at once
        report.add(Report(report.path, len(added), int(added.columns.states.sum()), warnings=labels.warnings))
