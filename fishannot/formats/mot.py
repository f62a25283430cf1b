"""MOTChallenge text. Its frames count from 1; its coordinates are stored pixels, which are not shifted."""

import configparser
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from fishannot.errors import FormatError, NotAnnotationsError
from fishannot.files import writing
from fishannot.formats import values
from fishannot.formats.cvat_dialect import OCCLUDED
from fishannot.formats.lines import Table
from fishannot.formats.records import Gatherer, Remarks
from fishannot.formats.values import number, plain, texts_of
from fishannot.model import UNSPECIFIED_FISH, Annotations, Labels, PackedTracks
from fishannot.model.tracks import IGNORE, Coordinates
from fishannot.video import Video

TRUTH, _INFO = Path("gt", "gt.txt"), "seqinfo.ini"
_DISTRACTOR_CLASS = 8
"""TrackEval discards results that match a box of this class. A flag of 0 alone makes them false positives."""


def read(file: IO[str], path: Path) -> Annotations:
    """A truth file takes its rate, length and class names from the files that belong with it."""
    annotations, gatherer = Annotations([], listed=[range(values.MAX_FRAME)], name=""), Gatherer()
    annotations.coordinates = Coordinates.STORED
    table, names = Table(file, 6, "a frame, an id, left, top, width and height", lambda line: None), list[str]()
    if path.parent.name.lower() == TRUTH.parent.name or path.parent.name == "det":
        _read_info(path.parent.parent / _INFO, annotations)
        if (listed := path.with_name("labels.txt")).is_file():
            names = [line.strip() for line in listed.read_text("utf-8-sig").splitlines()]
    is_cvat = bool(names) and annotations.rate is None
    annotations.resolver = _suggest_native_rate if is_cvat else None

    def take(columns: list[list[Any]]) -> None:
        frames, ids, *sides, tails = columns
        what, stop = "the frame, which MOTChallenge counts from 1,", annotations.listed[0].stop
        at = values.whole_numbers(table.decimal(frames), what, 1, stop + 1) - 1
        track_ids = values.whole_numbers(table.decimal(ids), "the track id", -1, values.MAX_TRACK_ID)
        boxes = np.column_stack([values.numbers(table.decimal(side), "the box (columns 3 to 6)") for side in sides])
        boxes[:, 2:] += boxes[:, :2]
        places = {tail: place for place, tail in enumerate(dict.fromkeys(tails))}
        scores, remarks = zip(
            *(_rest(table.decimal(table.cells(tail)), names, is_cvat) for tail in places), strict=True
        )
        which = np.fromiter(map(places.__getitem__, tails), np.intp)
        gatherer.add(track_ids, at, boxes, np.array(scores)[which], list(remarks), which)

    table.read(take)
    if table.titles and not gatherer.count:
        raise NotAnnotationsError("has no rows of MOTChallenge text (frame, id, left, top, width, height, ...)")
    annotations.warnings += table.warnings
    annotations.tracks = gatherer.tracks(annotations.warnings)
    annotations.name = path.absolute().parents[1].name if path.parts[-2:] == TRUTH.parts else ""
    return annotations


def _suggest_native_rate(annotations: Annotations, video: Video | None) -> Annotations:
    """CVAT counts the frames of its task, which are the video's own unless the task has a frame step."""
    return replace(annotations, likely_rate=round(video.native_rate, 3)) if video else annotations


def _read_info(path: Path, annotations: Annotations) -> None:
    info = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        info.read(path, "utf-8-sig")
        given = info["Sequence"] if info.has_section("Sequence") else dict[str, str]()
        annotations.rate = values.rate_from(given.get("frameRate"))
        if "seqLength" in given:
            annotations.listed = [range(values.whole_number(given["seqLength"], "seqLength", 1, values.MAX_FRAME))]
        if "imWidth" in given and "imHeight" in given:
            width, height = (values.whole_number(given[side], side, 1, 10**6) for side in ("imWidth", "imHeight"))
            annotations.size = width, height
    except (configparser.Error, FormatError) as error:
        raise FormatError(f"{path}: {str(error).splitlines()[0]}") from error


def _rest(cells: list[str], names: list[str], is_cvat: bool) -> tuple[float, Remarks]:
    """Results have a confidence and x, y, z. The truth has a flag, a class and a visibility."""
    while cells and not cells[-1]:
        cells.pop()
    score, *others = [number(cell or -1, "each cell from the seventh on") for cell in cells] or [1.0]
    if len(others) not in (1, 2) or others[0] < 0:
        keys = "x", "y", "z", *(f"column{k}" for k in range(11, 8 + len(others)))
        attributes = {key: value for key, value in zip(keys, others, strict=False) if value != -1}
        return 1.0 if score == -1 else score, Remarks(attributes=attributes)
    kind = values.whole_number(others[0], "the class (column 8)", 0, 10**6)
    name = names[kind - 1] if 0 < kind <= len(names) else UNSPECIFIED_FISH if kind == 1 else f"class_{kind}"
    confidence = 1.0 if score in (0, -1) else score
    labels: Labels = ((IGNORE, 1.0), (name, 0.0)) if score == 0 else ((name, confidence),)
    if kind == _DISTRACTOR_CLASS and score == 0 and not names:
        labels = labels[:1]
    if is_cvat and others[1:] == [0]:
        return confidence, Remarks(labels, attributes={OCCLUDED: True})
    return confidence, Remarks(
        labels, attributes={"visibility": others[1]} if others[1:] not in ([], [1], [-1]) else {}
    )


def _use_stored_pixels(annotations: Annotations) -> Annotations:
    return annotations.to_stored(annotations) if annotations.to_stored else annotations


def write(
    file: IO[str], annotations: Annotations, dive_rotation: bool, changed: Counter[str], truth: bool = False
) -> None:
    tracks = PackedTracks.of(_use_stored_pixels(annotations).tracks)
    rows, ids = tracks.rows, tracks.spread(tracks.heads.ids)
    if not ids.all():
        ids, changed["track ids were raised by 1, since MOTChallenge counts from 1"] = ids + 1, len(tracks)
    names, species = tracks.species()
    last = np.array([name != IGNORE for name in names])[species] if truth else rows.confidences
    boxes = np.hstack((rows.boxes[:, :2], rows.boxes[:, 2:] - rows.boxes[:, :2])).round(3)
    table = np.column_stack((rows.frames + 1, ids, boxes, last))[np.lexsort((ids, rows.frames))]
    ending = ",1\n" if truth else ",-1,-1,-1\n"
    if truth:
        table = np.column_stack((table, np.where(table[:, -1], 1, _DISTRACTOR_CLASS)))
    for part in np.array_split(table, len(table) // 10_000 + 1):
        file.writelines(",".join(cells) + ending for cells in texts_of(part).tolist())


def write_truth(folder: Path, annotations: Annotations, length: int, changed: Counter[str]) -> None:
    """As TrackEval reads it. It scores class 1 alone, so every fish has that, and `ignore` is a distractor."""
    annotations = _use_stored_pixels(annotations)
    with writing(folder / TRUTH) as file:
        write(file, annotations, False, changed, truth=True)
    info = {"name": " ".join(annotations.name.split()).replace("%", "%%"), "seqLength": length}
    info |= {"frameRate": plain(annotations.rate)} if annotations.rate else {}
    info |= dict(zip(("imWidth", "imHeight"), annotations.size or (), strict=False))
    with writing(folder / _INFO) as file:
        file.write("[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in info.items()))
