"""Finding the annotations of each video on the two sides of a scoring, and pairing them by name."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from natsort import natsorted

from fishannot.errors import FishannotError, FormatError, NotAnnotationsError, VideoError, counted
from fishannot.files import absolute
from fishannot.formats import READ_SUFFIXES, mot, read_videos
from fishannot.formats.discovery import read_report
from fishannot.formats.layout import DIVE_EXPORT, Labelled, dataset_videos, labels_beside, read_labels
from fishannot.formats.reading import choose_video, detect_format, name_of, named_like
from fishannot.formats.unread_labels import check_unread_labels
from fishannot.jobs.inputs import is_project
from fishannot.jobs.sources import Warn, works_in
from fishannot.labels.policy import select_manual_boxes
from fishannot.model import Annotations
from fishannot.video.images import visible_with_suffix
from fishannot.video.naming import shared_length
from fishannot.video.opening import VIDEO_SUFFIXES


class Entry(NamedTuple):
    """One video's annotations, or the file that they are in."""

    name: str
    """With the folders above it."""
    source: Path
    video: Path | None = None
    annotations: Annotations | None = None

    def read(self) -> Annotations:
        if self.annotations is None and self.video:
            return read_labels(self.source, self.video)
        return self.annotations or choose_video(read_videos(self.source), self.name, self.source)


def video_entry(path: Path, annotations: Annotations | None = None) -> Entry:
    full = absolute(path)
    return Entry((full if full.is_dir() else full.with_suffix("")).as_posix(), path, path, annotations)


def entry_beside(video: Path) -> Entry | None:
    """For the label file beside it."""
    return video_entry(video)._replace(source=file) if (file := labels_beside(video)) else None


def as_truth(work: Labelled) -> Entry | None:
    """What a person drew, imported or checked."""
    tracks = select_manual_boxes(work)
    checked = replace(work.annotations, tracks=tracks)
    return video_entry(work.video.path, checked) if tracks or checked.reviewed else None


def as_results(video: Path, work: Labelled | None, warn: Warn) -> Entry:
    if work and work.tracks:
        return video_entry(video, work.annotations)
    warn(f"{video.name}: has no tracks among the results, so any fish in it count as missed")
    return video_entry(video, Annotations([]))  # its rate may be a default, and must not thin out the truth


def truth_in(path: Path, besides: Path | None, warn: Warn, passed_over: Container[Path] = ()) -> list[Entry]:
    """Of a folder, the files of the best kind that it has: MOTChallenge truth, CSV, JSON or text."""
    if is_project(path):
        works = [work for _, work in works_in(path, None, warn)]
        checked = list(filter(None, (as_truth(work) for work in works if work)))
        if len(checked) < len(works):
            warn(f"{path}: {counted(len(works) - len(checked), 'video')} without work that a person checked left out")
        return checked
    if not path.is_dir():
        return _of_file(path, None)
    entries = [entry for entry in _of_folder(path, besides) if entry.source not in passed_over]
    kinds = [[x for x in entries if x.source.parts[-2:] == mot.TRUTH.parts]]
    kinds += [[x for x in entries if x.source.suffix.lower() == suffix] for suffix in READ_SUFFIXES]
    beside = [entry for entry in entries if entry.video]
    taken = {_key(entry)[-1] for entry in beside}
    reports = [x for x in entries if x.annotations and _key(x)[-1] not in taken]
    others = [x for x in next(filter(None, kinds), []) if not (x.video or x.annotations) and _key(x)[-1] not in taken]
    found = beside + reports
    for entry in others:
        with suppress(NotAnnotationsError):
            videos = read_videos(entry.source)
            found += [entry._replace(name=x.name if videos[1:] else entry.name, annotations=x) for x in videos]
    if not found:
        with suppress(VideoError):
            check_unread_labels(path, dataset_videos(path), warn)
    return found


def results_in(path: Path, truth: Path | None, warn: Warn) -> list[Entry]:
    if is_project(path):
        return [as_results(video, work, warn) for video, work in works_in(path, None, warn)]
    return _of_folder(path, truth) if path.is_dir() else _of_file(path, truth)


def _of_file(path: Path, truth: Path | None) -> list[Entry]:
    found = read_videos(path, truth)
    if len(found) > 1:
        return [Entry(each.name, path, None, each) for each in found]
    stems = PurePosixPath(found[0].name).name, name_of(path)
    names = visible_with_suffix(os.listdir(path.parent), VIDEO_SUFFIXES)  # noqa: PTH208
    videos = [path.with_name(name) for name in names if Path(name).stem in stems]
    return [Entry(found[0].name, path, videos[0] if videos else None, found[0])]


def _of_folder(folder: Path, besides: Path | None) -> list[Entry]:
    """One file for each name, less the other side's. Those that lie beside a video know it."""
    apart = besides.resolve() if besides and not folder.resolve().is_relative_to(besides.resolve()) else None
    found: dict[str, Entry] = {}
    with suppress(FishannotError):
        for video in dataset_videos(folder):
            with suppress(FormatError):
                if (entry := entry_beside(video)) and entry.source.parts[-2:] != mot.TRUTH.parts:
                    found[entry.name] = entry
    used = {(x.source.parent, name_of(x.source)) for x in found.values()}
    label_directories = {x.source for x in found.values() if x.source.is_dir()}
    for place, folders, names in os.walk(absolute(folder)):
        folders[:] = [name for name in folders if name[0] != "."]
        for suffix in READ_SUFFIXES if Path(place) not in label_directories else ():
            for file in (Path(place, name) for name in visible_with_suffix(names, {suffix})):
                if detect_format(file):
                    found = {x.name: x for x in _list_report_entries(file, found.values())} | found
                    continue
                if (file.parent, name_of(file)) in used or (suffix == ".txt" and label_directories):
                    continue
                stem = file.parents[1] if file.parts[-2:] == mot.TRUTH.parts else file.with_name(name_of(file))
                stem = file.parent if stem.name == DIVE_EXPORT else stem
                if suffix != ".xml":  # any other XML is a camera's, or Pascal VOC without its images
                    found.setdefault(stem.as_posix(), Entry(stem.as_posix(), file))
    others = {x.name for x in found.values() if apart and x.source.resolve().is_relative_to(apart)}
    kept = (x for x in found.values() if x.name not in others or (x.video and x.source.resolve() == apart))
    return natsorted(kept, key=lambda entry: entry.name)


def _list_report_entries(file: Path, entries: Iterable[Entry]) -> list[Entry]:
    """Return an entry for each video of a report that has none in `entries` yet."""
    namesakes = [x for x in entries if x.video and (x.source == file or x.video.with_suffix(file.suffix) == file)]
    videos = read_report(file)
    if namesakes and len(videos) == 1:
        return []
    taken = {id(each) for entry in namesakes for each in named_like(videos, entry.name)}
    return [Entry(f"{file.parent.as_posix()}/{x.name}", file, None, x) for x in videos if id(x) not in taken]


def paired(these: Sequence[Entry], those: Sequence[Entry]) -> list[Entry | None]:
    """For each of these, the one of those with its name. Between namesakes, the folders above them decide."""
    by_name, rivals = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
    for table, entries in ((by_name, those), (rivals, these)):
        for entry in entries:
            table[_key(entry)[-1]].append(entry)
    partners = []
    for entry in these:
        best = _closest(entry, by_name[_key(entry)[-1]])
        partners.append(best if best and _closest(best, rivals[_key(entry)[-1]]) is entry else None)
    return partners


def _closest(entry: Entry, namesakes: list[Entry]) -> Entry | None:
    fits = [shared_length([_key(entry)[::-1], _key(other)[::-1]]) for other in namesakes]
    most = max(fits, default=0)
    best = [other for other, fit in zip(namesakes, fits, strict=True) if fit == most]
    if len(best) > 1:
        raise FishannotError(
            f"{entry.source}: could go with {best[0].source} or with {best[1].source}; give their own folders"
        )
    return best[0] if best else None


def _key(entry: Entry) -> tuple[str, ...]:
    return PurePosixPath(entry.name.casefold()).parts or ("",)
