"""From any annotation file, dataset folder or project to any other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fishannot import defaults
from fishannot.datasets import folders
from fishannot.datasets.staging import check_place, write_manifest
from fishannot.edits import export_annotations
from fishannot.errors import FishannotError, FormatError
from fishannot.files import absolute, refuse_existing
from fishannot.formats import READ_SUFFIXES, Format, fit_to_video, format_of, mot, read_videos, write_annotations
from fishannot.formats.coordinates import convert_to_displayed
from fishannot.formats.fitting import with_rate
from fishannot.formats.layout import Labelled
from fishannot.formats.reading import choose_video, detect_format, name_of, named_like
from fishannot.formats.resolution import resolve_annotations
from fishannot.formats.split_directories import get_dataset_root
from fishannot.formats.table import Report
from fishannot.jobs.importing import import_dataset, import_labelled
from fishannot.jobs.inputs import is_project, open_clip
from fishannot.jobs.outputs import News, making_folder, making_project, outcome, paced
from fishannot.jobs.progress import Progress
from fishannot.jobs.sources import labelled_in
from fishannot.model import Annotations, PackedTracks, Placing
from fishannot.store import Project
from fishannot.video import Video, find_videos, open_video
from fishannot.video.naming import result_names


class _Wish(NamedTuple):
    source: Path
    out: Path
    video: Path | None
    rate: float | None
    cut: float
    overwrite: bool
    dive_rotation: bool
    format: str | None


class _Found(NamedTuple):
    annotations: Annotations
    video: Video | None
    placing: Placing = Placing()


def convert(
    source: str | Path,
    out: str | Path,
    *,
    video: str | Path | None = None,
    rate: float | None = None,
    format: str | None = None,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
    dive_rotation: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Write an annotation file, a folder of labelled videos or a project as another, by `format` or by `out`'s ending.

    Every row of a file is kept; `min_confidence` applies to a project's proposed tracks only. `video` supplies the
    picture's size, or picks one video of several. `rate` supplies a missing rate, and never changes a declared one.
    """
    paths = get_dataset_root(Path(source)), Path(out), Path(video) if video else None
    return outcome(_converting(_Wish(*paths, rate, min_confidence, overwrite, dive_rotation, format)), on_progress)


def _converting(wish: _Wish) -> Iterator[News]:
    if is_project(wish.out):
        yield from _to_project(wish)
        return
    chosen, read = format_of(wish.out, wish.format), Report(wish.out)
    to_folder = not chosen.suffix or wish.out.suffix.lower() not in READ_SUFFIXES
    (check_place if to_folder else refuse_existing)(wish.out, wish.overwrite)
    with ExitStack() as opened:
        found = _read(wish, to_folder or chosen.holds_several, opened, read)
        videos = [_on_video(each, wish.source, chosen) for each in found] if chosen.suffix else []
        read.warnings += [warning for each in videos for warning in each.warnings]
        if len({each.placing.split for each in found}) > 1 and not chosen.yolo_kind:
            read.warnings.append(f"{wish.out}: the videos' splits were left out; a release keeps them")
        if not to_folder:
            job: Iterator[News] = iter([write_annotations(wish.out, videos, wish.dive_rotation, chosen.name)])
        elif chosen.suffix:
            job = making_folder(wish.out, wish.overwrite, [wish.source], partial(_fill_files, videos, chosen, wish))
        else:
            labelled = [_fitted(each, wish.source, read) for each in found]
            footage = [wish.source, *(each.video.path for each in labelled)]
            job = making_folder(wish.out, wish.overwrite, footage, partial(fill_export, labelled, chosen.name))
        yield from _after(read, job)


def _after(read: Report, job: Iterator[News]) -> Iterator[News]:
    """With what reading had to say."""
    for news in job:
        if isinstance(news, Report):
            news = replace(news, tracks_left_out=read.tracks_left_out, warnings=read.warnings + news.warnings)
        yield news


def _to_project(wish: _Wish) -> Iterator[News]:
    read = Report(wish.out)
    if is_project(wish.source):
        raise FishannotError(f"{wish.source}: is a project already; copy the file instead")
    if _is_dataset(wish.source):
        fill = partial(import_dataset, wish.source, wish.rate, wish.overwrite)
    else:
        videos = [_fitted(each, wish.source, read) for each in _of_file(wish, several=True)]
        fill = partial(import_labelled, videos, wish.overwrite)
    yield from _after(read, fill(wish.out) if wish.out.exists() else making_project(wish.out, fill))


def fill_export(videos: Sequence[Labelled], name: str, folder: Path) -> Iterator[News]:
    """A format that is a folder, for `outputs.making_folder`."""
    chosen, reports = format_of(folder, name), list[Report]()
    if chosen.yolo_kind:
        yield from paced(
            folders.write_yolo(folder, videos, chosen, reports.append), Progress(0, 0, stage="Writing frames")
        )
    else:
        reports.append(folders.write_mot_truth(folder, videos, chosen))
    yield from paced(write_manifest(folder), Progress(0, 0, stage="Adding checksums"))
    yield reports[0]


def _fill_files(videos: Sequence[Annotations], chosen: Format, wish: _Wish, folder: Path) -> Iterator[News]:
    report = folders.write_each(folder, videos, chosen, wish.dive_rotation)
    yield from paced(write_manifest(folder), Progress(0, 0))
    yield report


def _is_dataset(path: Path) -> bool:
    return path.is_dir() and not (path / mot.TRUTH).is_file()


def _read(wish: _Wish, several: bool, opened: ExitStack, read: Report) -> list[_Found]:
    source = wish.source
    if is_project(source):
        found, project = [], opened.enter_context(Project(source))
        for video in _videos_of(project, wish.video, several):
            clip = open_clip(project, video, read.warnings.append)
            annotations, hidden = export_annotations(clip, wish.cut)
            found.append(_Found(annotations, video, clip.placing))
            read.tracks_left_out += hidden
    elif _is_dataset(source):
        labelled = labelled_in([source], wish.rate, None, read.warnings.append, wish.out)
        found = [_Found(each.annotations, each.video, each.placing) for each in labelled]
        if not found or (len(found) > 1 and not several):
            raise FishannotError(
                f"{source}: holds {len(found)} labelled videos; give one's labels, or a folder as OUT with --format"
            )
    else:
        return _of_file(wish, several)
    names = result_names([each.video.path for each in found if each.video])
    for each, name in zip(found, names.values(), strict=True):
        each.annotations.name = name.as_posix()
    return found


def _videos_of(project: Project, wanted: Path | None, several: bool) -> list[Video]:
    paths = project.video_paths()
    if wanted is None and len(paths) != 1 and not (several and paths):
        raise FishannotError(f"{project.path}: holds {len(paths)} videos; choose one with --video")
    videos = [open_video(path) for path in ([wanted] if wanted else paths)]
    for video in (video for video in videos if not project.holds(video)):
        raise FishannotError(f"{project.path}: holds no work on {video.path}")
    return videos


def _of_file(wish: _Wish, several: bool) -> list[_Found]:
    """For a file of several videos, `wish.video` is one of them, its name, or a folder that has them all."""
    source, video = wish.source, wish.video
    found = [with_rate(each, wish.rate, source) for each in read_videos(source)]
    if video is None:
        return [_Found(each, None) for each in (found if several else [choose_video(found, None, source)])]
    if len(found) > 1 and not video.exists() and named_like(found, str(video)):
        return [_Found(choose_video(found, video.as_posix(), source), None)]
    is_for_any_video = len(found) == 1 and not (video.is_dir() and detect_format(source))
    if is_for_any_video or not several or (paths := find_videos(video)) == [video]:
        opened = open_video(video)
        chosen = choose_video(found, absolute(video).with_name(opened.name).as_posix(), source)
        if chosen.name != name_of(source) and detect_format(source) and not named_like([chosen], opened.name):
            chosen.warnings.append(f"{source}: is for {chosen.name}, but was applied to {video}")
        return [_Found(chosen, opened)]
    places = {
        id(each): path for path, name in result_names(paths).items() for each in named_like(found, name.as_posix())
    }
    for lost in (each for each in found if id(each) not in places):
        raise FormatError(f"{source}: its video {lost.name} is not in {video}")
    return [_Found(each, open_video(places[id(each)])) for each in found]


def _fitted(found: _Found, source: Path, read: Report) -> Labelled:
    if found.video is None:
        raise FishannotError(f"{source}: needs its video for this; give it with --video")
    fitted = fit_to_video(found.annotations, found.video, source)
    read.warnings += fitted.warnings
    return Labelled(found.video, replace(fitted, name=found.annotations.name, warnings=[]), found.placing)


def _on_video(found: _Found, source: Path, chosen: Format) -> Annotations:
    """Checked against the video if there is one, but with every row where it was."""
    video = found.video
    annotations = resolve_annotations(found.annotations, video, source)
    if video and not (is_project(source) or _is_dataset(source)):
        annotations = convert_to_displayed(annotations, video, source)
        fitted = fit_to_video(annotations, video, source)
        strays = PackedTracks.of(annotations.tracks).box_count - PackedTracks.of(fitted.tracks).box_count
        if strays:
            annotations.warnings.append(
                f"{source}: {strays} boxes have no picture in {video.path}; they were written all the same"
            )
        annotations = (
            replace(
                annotations,
                name=video.name,
                size=video.size,
                to_stored=fitted.to_stored,
                get_video_frames=fitted.get_video_frames,
            )
            if strays
            else replace(fitted, rate=annotations.rate and fitted.rate)
        )
    elif annotations.size is None and chosen.needs_size:
        annotations.warnings.append(f"{source}: gives no picture size, so none was written; --video supplies it")
    if annotations.rate is None:
        annotations.warnings.append(f"{source}: gives no rate, so none was written; --rate supplies it")
    return annotations
