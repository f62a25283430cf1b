"""The chapter files of one recording, as one video.

Its path names its first and last chapter, as in `GH010123..GH030123.MP4`. No such file exists.
"""

import hashlib
import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fishannot.errors import VideoError
from fishannot.model import Array
from fishannot.video.base import Picture, Video
from fishannot.video.field_numbering import FieldNumbering
from fishannot.video.geometry import PictureGeometry

_GOPRO = re.compile(r"(.*?)(G[HX]|GP|GOPR)((?<!GOPR)\d\d|)(\d{4})", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\D*)")
_JOIN, _MAX_CHAPTERS = "..", 500


def _gopro_chapters(stem: str) -> list[str]:
    """The names from a recording's first chapter up to this one. GoPro puts the chapter before the video's number."""
    match = _GOPRO.fullmatch(stem)
    if not match or _JOIN in stem or (match[2].upper() == "GOPR") == bool(match[3]) or match[3] == "00":
        return []
    start, kind, chapter, number = match.groups()
    first = [f"{start}{'GOPR' if kind.isupper() else 'gopr'}{number}"] * (kind.upper() in ("GP", "GOPR"))
    return first + [f"{start}{kind}{k:02}{number}" for k in range(1, int(chapter or 0) + 1)]


def _between(first: str, last: str) -> list[str]:
    if first in (names := _gopro_chapters(last)):
        return names[names.index(first) :]
    a, b = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
    if not a or not b or (a[1], a[3]) != (b[1], b[3]) or not 0 < int(b[2]) - int(a[2]) < _MAX_CHAPTERS:
        return []
    return [f"{a[1]}{number:0{len(a[2])}}{a[3]}" for number in range(int(a[2]), int(b[2]) + 1)]


def files_of(path: Path) -> list[Path]:
    """Its chapters, whether they exist or not. Any other path stands for itself."""
    first, _, last = path.stem.partition(_JOIN)
    names = _between(first, last) if last and not os.path.lexists(path) else []
    return [path.with_name(name + path.suffix) for name in names] or [path]


def next_chapter(path: Path) -> Path | None:
    """Where a GoPro would have put it."""
    if not (match := _GOPRO.fullmatch(path.stem)) or not _gopro_chapters(path.stem):
        return None
    start, kind, chapter, number = match.groups()
    return path.with_stem(f"{start}{kind if chapter else kind[::2]}{int(chapter or 0) + 1:02}{number}")


def is_there(path: Path) -> bool:
    return all(file.exists() for file in files_of(path))


def joined(first: Path, last: Path) -> Path:
    """For cameras that number their files straight on, too."""
    if first.parent != last.parent or first.suffix != last.suffix or len(_between(first.stem, last.stem)) < 2:
        raise VideoError(f"{first.name} and {last.name} are not numbered as chapters of one recording in one folder")
    return first.with_name(f"{first.stem}{_JOIN}{last.name}")


def recordings(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each recording with those of its files that were given. It starts at its first chapter, given or not."""
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        names = _gopro_chapters(path.stem)
        groups.setdefault(path.with_name(names[0] + path.suffix) if names else path, []).append(path)
    found = {}
    for first, files in groups.items():
        files.sort(key=lambda file: len(_gopro_chapters(file.stem)))
        found[first if files[-1] == first else joined(first, files[-1])] = files
    return found


def check_whole(path: Path, given: Iterable[Path] | None = None) -> None:
    """Every chapter must exist or, if some are given, be among them."""
    files = files_of(path)
    there = {file for file in files if file.exists()} if given is None else set(given)
    if lost := [file for file in files if file not in there]:
        raise VideoError(
            f"{path.parent / path.stem}: the chapter {lost[0].stem} is missing, so its times would be wrong"
        )


def joint_fingerprint(fingerprints: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(fingerprints).encode()).hexdigest()[:32]


@dataclass(eq=False)
class Chapters(Video):
    parts: list[Video]
    firsts: Array
    """Each part's first video frame, and the number of frames."""

    @classmethod
    def of(cls, path: Path, parts: list[Video]) -> Chapters:
        first = parts[0]
        for part in parts:
            if part.size != first.size or abs(part.native_rate / first.native_rate - 1) > 0.01:
                raise VideoError(
                    f"{part.path}: has another size or rate than {first.path.name}, so it is no chapter of it"
                )
        starts_s = np.cumsum([0, *(part.length_s for part in parts)])
        times_s = np.concatenate([part.times_s + start for part, start in zip(parts, starts_s, strict=False)])
        fingerprint, warnings = joint_fingerprint(x.fingerprint for x in parts), [w for x in parts for w in x.warnings]
        firsts = np.cumsum([0, *(part.frame_count for part in parts)])
        content_fingerprint = joint_fingerprint(part.content_fingerprint for part in parts)
        return cls(
            path, first.size, first.native_rate, times_s, fingerprint, content_fingerprint, warnings, parts, firsts
        )

    @property
    def geometry(self) -> PictureGeometry:
        return self.parts[0].geometry

    @property
    def field_numbering(self) -> FieldNumbering | None:
        if not any(part.field_numbering for part in self.parts):
            return None
        numberings = [
            part.field_numbering
            or FieldNumbering(
                part.times_s, part.native_rate, np.arange(part.frame_count), np.ones(part.frame_count, bool)
            )
            for part in self.parts
        ]
        return FieldNumbering.concatenate(numberings, self.firsts.tolist())

    @property
    def chapters(self) -> list[tuple[Path, int]]:
        return [(part.path, first) for part, first in zip(self.parts, self.firsts.tolist(), strict=False)]

    def key_frame_before(self, index: int) -> int:
        place = int(self.firsts[1:-1].searchsorted(index, "right"))
        return int(self.firsts[place]) + self.parts[place].key_frame_before(index - int(self.firsts[place]))

    def reader(self, threads: int = 0) -> _ChapterReader:
        return _ChapterReader(self, threads)


class _ChapterReader:
    """It keeps the chapter that it read last open."""

    def __init__(self, video: Chapters, threads: int) -> None:
        self._video, self._threads = video, threads
        self._place, self._reader = 0, video.parts[0].reader(threads)

    def pictures(self, indices: Sequence[int]) -> Generator[Picture]:
        wanted, firsts = np.asarray(indices, int), self._video.firsts.tolist()
        edges = wanted.searchsorted(firsts)
        for place in np.flatnonzero(np.diff(edges)).tolist():
            if place != self._place:
                earlier, self._place, self._reader = self._reader, place, self._video.parts[place].reader(self._threads)
                earlier.close()
            with closing(
                self._reader.pictures((wanted[edges[place] : edges[place + 1]] - firsts[place]).tolist())
            ) as own:
                for picture in own:
                    picture.index += firsts[place]
                    yield picture

    def close(self) -> None:
        self._reader.close()
