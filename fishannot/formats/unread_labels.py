"""Naming the label files of a directory that no video took, and why."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from fishannot.errors import FormatError, counted, first_few
from fishannot.files import absolute
from fishannot.formats.image_labels import get_stem
from fishannot.formats.layout import YOLO_FOLDER, labels_beside
from fishannot.formats.reading import detect_format, name_of, read_videos
from fishannot.formats.table import READ_SUFFIXES
from fishannot.formats.yolo_reading import CLASS_LISTS
from fishannot.model import Origin, PackedTracks
from fishannot.video.images import IMAGE_SUFFIXES

_LABEL_SUFFIXES = (*READ_SUFFIXES, ".tsv", ".jsonl", ".ndjson", ".tfrecord", ".xlsx", ".zip", ".mat", ".pkl")
_LABEL_WORDS = re.compile(r"annot|label|instances|truth|(?<![a-z])(?:gt|anns?)(?![a-z])", re.IGNORECASE)
_MAX_REPORTED_GROUPS = 5


def check_unread_labels(root: Path, videos: Sequence[Path], warn: Callable[[str], None]) -> None:
    """Raise if no video has labels although `root` holds label files. If only some lack them, pass those to `warn`."""
    sources: dict[Path, Path | None] = {}
    for video in videos:
        with suppress(FormatError):  # reading that video's labels reports it
            sources[video] = labels_beside(video)
    if not root.is_dir() or all(sources.values()):
        return
    used = {absolute(source) for source in sources.values() if source}
    labelled = [absolute(video) for video, source in sources.items() if source]
    unlabelled = [absolute(video) for video, source in sources.items() if not source]
    problems = _describe_files(_find_label_files(absolute(root), used, labelled, unlabelled))
    if problems and len(unlabelled) == len(videos):
        raise FormatError(f"{root}: none of its label files was understood. {' '.join(problems)}")
    for problem in problems:
        warn(problem)


def _find_label_files(root: Path, used: set[Path], labelled: list[Path], unlabelled: list[Path]) -> Iterable[Path]:
    """A file holds labels if its path says so, if it is named for an image, or if a reader finds boxes in it."""
    taken_stems = {video.stem.casefold() for video in labelled}
    video_stems = {video.stem.casefold() for video in unlabelled}
    image_stems = {
        path.stem.casefold()
        for video in filter(Path.is_dir, unlabelled)
        for path in video.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
    }
    for directory, subdirectories, names in root.walk():
        subdirectories[:] = sorted(x for x in subdirectories if x[0] != "." and not (used and x == YOLO_FOLDER))
        if directory in used or directory in labelled:
            continue
        for name in sorted(x for x in names if x[0] != "." and x.lower().endswith(_LABEL_SUFFIXES)):
            path = directory / name
            if path in used or name.lower() in CLASS_LISTS or name_of(path).casefold() in taken_stems:
                continue
            is_named_for_media = get_stem(name) in image_stems or (
                get_stem(name) in video_stems and not name.lower().endswith(".xml")  # cameras write those
            )
            if (
                is_named_for_media
                or _LABEL_WORDS.search(os.path.relpath(path, root))
                or _count_boxes(path)[0]
                or detect_format(path)
            ):
                yield path


def _count_boxes(path: Path) -> tuple[int, int]:
    """Return how many boxes a reader finds in the file, and how many of them fishannot computed."""
    with suppress(FormatError):
        tracks = PackedTracks.joined([PackedTracks.of(each.tracks) for each in read_videos(path)])
        return tracks.box_count, int((~tracks.made_by(Origin.HUMAN, Origin.IMPORTED)).sum())
    return 0, 0


def _describe_files(paths: Iterable[Path]) -> list[str]:
    """Return a sentence for the files of each directory and suffix, with the reason for the first of them."""
    groups = defaultdict[tuple[Path, str], list[Path]](list)
    for path in paths:
        groups[path.parent, path.suffix.lower()].append(path)
    for key, files in list(groups.items()):
        box_count, result_count = _count_boxes(files[0])
        if result_count and result_count == box_count:  # the output of a run
            del groups[key]
    problems = []
    for (directory, _), files in list(groups.items())[:_MAX_REPORTED_GROUPS]:
        try:
            names = first_few(each.name for each in read_videos(files[0]))
            reason = f"{files[0].name} is for {names}, and no such video or image directory is beside it"
        except FormatError as error:
            reason = str(error).removeprefix(f"{directory}{os.sep}")
        count = counted(len(files), "label file was", "label files were")
        problems.append(f"{directory}: {count} not used ({first_few(file.name for file in files)}): {reason}.")
    if remaining_count := len(groups) - len(problems):
        problems.append(f"So were those of {counted(remaining_count, 'more directory', 'more directories')}.")
    return problems
