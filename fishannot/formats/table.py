"""The table of formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from fishannot.errors import FormatError, check_choice
from fishannot.files import writing
from fishannot.formats import (
    biigle,
    census,
    coco_writing,
    cvat_reading,
    cvat_writing,
    dive_json,
    label_studio,
    mot,
    sharktrack,
    viame_csv,
    voc,
    yolo,
    yolo_reading,
)
from fishannot.formats.census import Feature, all_but, left_out
from fishannot.formats.json_values import told
from fishannot.formats.resolution import resolve_annotations
from fishannot.model import Annotations, PackedTracks
from fishannot.model.packed import StreamedTracks, batches_of
from fishannot.video import Video

Writer = Callable[[IO[str], Sequence[Annotations], bool, Counter[str]], None]


class Format(NamedTuple):
    name: str
    title: str
    suffix: str = ""
    """Nothing for a format that is a folder. `datasets.folders` writes those."""
    write: Writer | None = None
    lacks: tuple[Feature, ...] = ()
    holds_several: bool = False
    needs_size: bool = False
    yolo_kind: yolo.Kind | None = None
    signature: re.Pattern[str] | None = None
    """What the start of a file has, for `read`. A file that has no format's is VIAME CSV, COCO, DIVE JSON or MOT."""
    read: Callable[[IO[str]], list[Annotations]] | None = None
    read_directory: Callable[[Path, Video], Annotations] | None = None
    """For a format that has a file with `suffix` for each image."""


def _one(write: Callable[[IO[str], Annotations, bool, Counter[str]], None]) -> Writer:
    return lambda file, videos, dive_rotation, changed: write(file, videos[0], dive_rotation, changed)


def _yolo(name: str, title: str, kind: yolo.Kind, *held: Feature) -> Format:
    lacks = all_but(Feature.SPECIES, Feature.REVIEWED, Feature.NAMES, Feature.RATE, *held)
    return Format(name, f"YOLO {title}", lacks=lacks, holds_several=True, yolo_kind=kind)


_COCO = partial(Format, suffix=".json", holds_several=True, needs_size=True)
_CVAT_LACKS = (
    Feature.SCORES,
    Feature.OUTLINES,
    Feature.HOLES,
    Feature.POINTS,
    Feature.LENGTHS,
    Feature.NOTES,
    Feature.TOKENS,
    Feature.NAMES,
)
FORMATS = {
    each.name: each
    for each in (
        Format("csv", "VIAME CSV", ".csv", _one(viame_csv.write)),
        _COCO("coco", "COCO", write=coco_writing.write),
        _COCO("coco-rle", "COCO with run-length masks", write=partial(coco_writing.write, as_runs=True)),
        Format("dive", "DIVE JSON", ".dive.json", _one(dive_json.write), (Feature.NAMES,)),
        Format("mot", "MOTChallenge results", ".txt", _one(mot.write), all_but(Feature.TRACKS, Feature.CONFIDENCES)),
        Format(
            "cvat",
            "CVAT for video",
            ".xml",
            _one(cvat_writing.write),
            _CVAT_LACKS,
            signature=cvat_reading.SIGNATURE,
            read=cvat_reading.read,
        ),
        Format("mot-truth", "MOTChallenge truth", lacks=all_but(Feature.TRACKS, Feature.RATE), holds_several=True),
        _yolo("yolo", "boxes", yolo.Kind.BOXES),
        _yolo("yolo-obb", "rotated boxes", yolo.Kind.ROTATED, Feature.ROTATED),
        _yolo("yolo-seg", "masks", yolo.Kind.MASKS, Feature.OUTLINES),
    )
}
"""Those that can be written."""
ALL_FORMATS = (
    *FORMATS.values(),
    Format("label-studio", "Label Studio JSON", ".json", signature=label_studio.SIGNATURE, read=label_studio.read),
    Format("biigle", "BIIGLE video report", ".csv", signature=biigle.SIGNATURE, read=biigle.read),
    Format("sharktrack", "SharkTrack output", ".csv", signature=sharktrack.SIGNATURE, read=sharktrack.read),
    Format("yolo-labels", "YOLO labels", ".txt", read_directory=yolo_reading.read_directory),
    Format("voc", "Pascal VOC", ".xml", read_directory=voc.read_directory),
)
READ_SUFFIXES = tuple(dict.fromkeys(Path(f"name{each.suffix}").suffix for each in ALL_FORMATS if each.suffix))


@dataclass
class Report:
    """What was written."""

    path: Path
    tracks: int = 0
    boxes: int = 0
    tracks_left_out: int = 0
    """Proposed tracks below the confidence cut."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Why some videos of a batch are missing from it."""
    skipped: bool = False
    """An earlier run had finished it, so nothing was written or counted."""

    def add(self, other: Report) -> None:
        self.tracks, self.boxes = self.tracks + other.tracks, self.boxes + other.boxes
        self.warnings += other.warnings


def format_of(path: Path, name: str | None = None) -> Format:
    """The one with this name, or else the one that the path's ending says."""
    if name is not None:
        check_choice("format", name.lower(), FORMATS, FormatError)
        chosen, ending = FORMATS[name.lower()], path.suffix.lower()
        if chosen.suffix and ending in READ_SUFFIXES and not chosen.suffix.endswith(ending):
            raise FormatError(f"{path}: the name of a {chosen.title} file must end in {chosen.suffix}")
        return chosen
    if fitting := [each for each in FORMATS.values() if each.suffix and path.name.lower().endswith(each.suffix)]:
        return max(fitting, key=lambda each: len(each.suffix))
    known = ", ".join(
        f"{each.suffix} ({each.title})" for each in map(FORMATS.__getitem__, ("csv", "coco", "dive", "mot", "cvat"))
    )
    raise FormatError(f"{path}: the name of an annotation file must end in one of {known}")


class Tally:
    """Counts what passes to a writer, and what the writer had to change."""

    def __init__(self, path: Path, chosen: Format) -> None:
        self._report, self._format, self._found = Report(path), chosen, Counter[Feature]()
        self.changed = Counter[str]()

    def watched(self, annotations: Annotations) -> Annotations:
        def batches() -> Iterator[PackedTracks]:
            for batch in batches_of(annotations.tracks):
                self._count(batch)
                yield batch

        self._found += census.of_video(annotations)
        if not isinstance(annotations.tracks, PackedTracks):
            return replace(annotations, tracks=StreamedTracks(batches))
        self._count(annotations.tracks)
        return annotations

    def _count(self, tracks: PackedTracks) -> None:
        self._report.add(Report(self._report.path, len(tracks), tracks.box_count))
        self._found += census.of_tracks(tracks, self._format.lacks)

    def report(self) -> Report:
        remarks = left_out(self._format.title, self._format.lacks, self._found) + told(self.changed)
        return replace(self._report, warnings=[f"{self._report.path}: {remark}" for remark in remarks])


def write_annotations(
    path: str | Path,
    annotations: Annotations | Sequence[Annotations],
    dive_rotation: bool = False,
    format: str | None = None,
) -> Report:
    """Write the format that the name's ending says. The file appears whole or not at all.

    The box columns hold the upright box. With `dive_rotation` they hold the rotated box before turning, as DIVE
    expects, and other programs would misplace it. The report's warnings say what the format could not hold.
    """
    path, videos = Path(path), [annotations] if isinstance(annotations, Annotations) else annotations
    chosen = format_of(path, format)
    if chosen.write is None:
        raise FormatError(f"{path}: {chosen.title} is a folder; fishannot.convert writes it")
    if len(videos) != 1 and not chosen.holds_several:
        raise FormatError(f"{path}: {chosen.title} holds one video, and there are {len(videos)}")
    videos = [resolve_annotations(each, None, Path(each.name)) for each in videos]
    tally = Tally(path, chosen)
    with writing(path) as file:
        chosen.write(file, list(map(tally.watched, videos)), dive_rotation, tally.changed)
    return tally.report()
