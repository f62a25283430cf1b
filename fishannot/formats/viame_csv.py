"""VIAME CSV, the format of FishTrack23 and DIVE: one row per detection. docs/formats.md has the columns."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote, unquote

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.formats.lines import Table
from fishannot.formats.records import SHARED_FRAME, Gatherer, on_own_image, own_images, rows_of
from fishannot.formats.values import plain, texts_of
from fishannot.formats.viame_cells import CellWriter, remarks_from, unguarded
from fishannot.model import Annotations, Array
from fishannot.model.coverage import Coverage, FrameState
from fishannot.model.packed import batches_of, objects
from fishannot.model.tracks import Coordinates
from fishannot.video.images import IMAGE_SUFFIXES
from fishannot.video.opening import VIDEO_SUFFIXES

_COLUMNS = (
    "# 1: Detection or Track-id,2: Video or Image Identifier,3: Unique Frame Identifier,"
    "4-7: Img-bbox(TL_x,TL_y,BR_x,BR_y),8: Detection or Length Confidence,9: Target Length (0 or -1 if invalid),"
    "10-11+: Repeated Species,Confidence Pairs or Attributes"
)
HEADER = re.compile(r'[\s"]*#\s*(1: detection|meta)', re.IGNORECASE)
_RATE = re.compile(r'(?:^[\s"#]*|[,;\t|]"? {0,9}|- |#\s*meta\s+)fps\s*[:=]\s*"*(-?\d+(?:[.,]\d+)?)', re.IGNORECASE)
_FRAME_LIST = re.compile(
    rf'[\s"]*#\s*(reviewed|{"|".join(FrameState.__members__)}) frames\s*:(.*)', re.IGNORECASE | re.ASCII
)
_CONFIRMATION = re.compile(r'[\s"]*#\s*confirmed count\s*:(.*)', re.IGNORECASE)
_CONFIRMATION_FIELDS = re.compile(r'\s*(\d+) on frame (\d+) of ([^,;|"\t\r\n]+)', re.IGNORECASE)
_UNSAFE_IN_COMMENT = re.compile(r'[%,;|":=\x00-\x1f\x85\u2028\u2029]|^ | $')
"""Percent-encoded in a species name, so that neither a spreadsheet nor another comment pattern can alter it."""
_PERIOD = re.compile(r'[\s"]*#\s*period in seconds\s*:\s*([\d.,]*\d)\s*[-–]\s*(\d+(?:[.,]\d+)?)?', re.IGNORECASE)
_COORDINATES = re.compile(r'\bcoordinates\s*:[\s"]*(displayed|stored)\b', re.IGNORECASE)
_EXPORTED_BY_US = re.compile(r'exported_by\s*:[\s"]*fishannot', re.IGNORECASE)
_EXPORTED_BY_DIVE = re.compile(r'by\s*:[\s"]*dive\b|#\s*(meta\s+fps=|metadata - )', re.IGNORECASE)
_CLOCK = re.compile(r"\s*(\d\d):(\d\d):(\d\d(?:\.\d{1,9})?)\s*")
_MEDIA = re.compile(rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES | VIDEO_SUFFIXES))})\s*$", re.MULTILINE)
_NEEDS = "an id, a time or image, a frame, a box and a confidence"


def read(file: IO[str]) -> Annotations:
    return _Reader(file).read()


class _Reader:
    def __init__(self, file: IO[str]) -> None:
        self._annotations, self._gatherer = Annotations([]), Gatherer()
        self._annotations.coordinates = Coordinates.STORED
        self._has_declared_coordinates = False
        self._table = Table(file, 8, _NEEDS, self._take_comment)
        self._video, self._strays = "", 0
        self._repeated: set[str] = set()
        self._clocks: dict[int, str] = {}

    def read(self) -> Annotations:
        table, annotations = self._table, self._annotations
        table.read(self._take_rows)
        if not self._gatherer.count and (table.titles > 2 or not table.comments):
            raise FormatError("has no rows of VIAME CSV (id, time or image, frame, left, top, right, bottom, ...)")
        annotations.warnings += table.warnings
        if self._repeated:
            names = ", ".join(sorted(self._repeated)[:5])
            annotations.warnings.append(f"where a row gives a point or an attribute twice, the last was kept: {names}")
        if self._strays:
            annotations.warnings.append(f"{self._strays} {SHARED_FRAME}")
        annotations.tracks = self._gatherer.tracks(annotations.warnings)
        annotations.likely_rate = _rate_of_clocks(self._clocks)
        return annotations

    def _take_comment(self, line: str) -> None:
        annotations = self._annotations
        if match := _RATE.search(line):
            rate = values.rate_from(match[1].replace(",", "."))
            if annotations.rate and rate and rate != annotations.rate:
                raise FormatError(f"the rate is given as both {annotations.rate:g} and {rate:g}")
            annotations.rate = annotations.rate or rate
        elif match := _FRAME_LIST.match(line):
            self._take_frame_list(match[1].lower(), match[2])
        elif match := _CONFIRMATION.match(line):
            if (fields := _CONFIRMATION_FIELDS.match(match[1])) is None:
                raise FormatError("a confirmed count must have the form: 3 on frame 40 of Gadus morhua")
            species = unquote(fields[3].strip())
            annotations.confirmations.append(values.parse_confirmation(species, fields[1], fields[2]))
        elif match := _PERIOD.match(line):
            annotations.period = values.period_from(*(part.replace(",", ".") for part in match.groups("")))
        if match := _COORDINATES.search(line):
            annotations.coordinates = Coordinates(match[1].lower())
            self._has_declared_coordinates = True
        elif _EXPORTED_BY_US.search(line) and not self._has_declared_coordinates:
            annotations.coordinates = Coordinates.LEGACY
        elif _EXPORTED_BY_DIVE.search(line) and not self._has_declared_coordinates:
            annotations.coordinates = Coordinates.DISPLAYED
        if "dataset_info:" in line:
            annotations.warnings.append("its dataset_info was left out")

    def _take_frame_list(self, description: str, text: str) -> None:
        annotations = self._annotations
        spans = annotations.reviewed
        if description != "reviewed":
            annotations.coverage = annotations.coverage or Coverage()
            spans = annotations.coverage.ranges.setdefault(FrameState[description.upper()], [])
        for span in re.findall(r'[^\s,;|"]+', "-".join(map(str.strip, re.split("[-–]", text)))):
            first, _, last = span.partition("-")
            spans.append(values.parse_frame_range(first, last or first, description))

    def _take_rows(self, columns: list[list[Any]]) -> None:
        table, (ids, sources, frames, *corners, confidences, tails) = self._table, columns
        track_ids = values.whole_numbers(table.decimal(ids), "the track id", -1, values.MAX_TRACK_ID)
        at = values.whole_numbers(table.decimal(frames), "the frame (column 3)", 0, values.MAX_FRAME)
        boxes = np.column_stack([values.numbers(table.decimal(x), "the box (columns 4 to 7)") for x in corners])
        if not table.comments and not self._gatherer.count and _looks_like_mot(sources, boxes):
            raise FormatError("it looks like MOTChallenge (frame, id, left, top, width, height); name such a file .txt")
        scores = values.numbers(table.decimal(confidences), "the confidence (column 8)")
        places = {tail: place for place, tail in enumerate(dict.fromkeys(tails))}
        remarks = [remarks_from(table.cells(tail), table.separator, self._repeated) for tail in places]
        which = np.fromiter(map(places.__getitem__, tails), np.intp)
        for row, name in self._take_sources(at.tolist(), sources):
            remarks.append(on_own_image(remarks[which[row]], name))
            which[row], self._strays = len(remarks) - 1, self._strays + 1
        self._gatherer.add(track_ids, at, boxes, scores, remarks, which)

    def _take_sources(self, frames: list[int], sources: list[str]) -> Iterator[tuple[int, str]]:
        """Yields the rows whose frame has been given another image already."""
        step = max(len(frames) // 8, 1)
        self._clocks.update(zip(frames[::-step], sources[::-step], strict=True))
        text, names = "\n".join(sources), self._annotations.image_names
        if text.lower() == text.upper() or not _MEDIA.search(text.lower()):
            return
        for row, (frame, name) in enumerate(zip(frames, map(unguarded, map(str.strip, sources)), strict=True)):
            suffix = name[name.rfind(".") :].lower()
            if suffix in IMAGE_SUFFIXES and names.setdefault(frame, name) != name:
                yield row, name
            elif suffix in VIDEO_SUFFIXES and name != (self._video or name):
                raise FormatError(f"it has rows for both {self._video} and {name}; a CSV holds one video")
            elif suffix in VIDEO_SUFFIXES:
                self._video = name


def _looks_like_mot(sources: list[str], boxes: Array) -> bool:
    return all(source.strip().lstrip("-").isdigit() for source in sources) and bool(
        (boxes[:, 2:] < boxes[:, :2]).any(axis=1).mean() > 0.5
    )


def _rate_of_clocks(clocks: dict[int, str]) -> float | None:
    """Only if the times grow evenly with the frames. Real files hold false ones."""
    found = [(frame, _CLOCK.fullmatch(text)) for frame, text in sorted(clocks.items())]
    times = [(frame, 3600 * int(x[1]) + 60 * int(x[2]) + float(x[3])) for frame, x in found if x]
    if not times or len(times) < len(found) or not all(times[-1]):
        return None
    rate = round(times[-1][0] / times[-1][1], 2)
    return rate if rate and all(abs(frame - seconds * rate) < 0.3 + frame / 2000 for frame, seconds in times) else None


def write(file: IO[str], annotations: Annotations, dive_rotation: bool, changed: Counter[str]) -> None:
    rate, names, cells = annotations.rate, annotations.image_names, CellWriter(changed)
    file.write(f"{_COLUMNS}\n# metadata,{f'fps: {plain(rate)},' if rate else ''}")
    file.write('"exported_by: ""fishannot"""')
    if annotations.coordinates is not Coordinates.LEGACY:
        file.write(f',"coordinates: ""{annotations.coordinates}"""')
    file.write("\n")
    if annotations.reviewed:
        file.write(_format_frame_list("reviewed", annotations.reviewed))
    for species, fish_count, frame in annotations.confirmations:
        encoded = _UNSAFE_IN_COMMENT.sub(lambda match: quote(match[0]), species)
        file.write(f"# confirmed count: {fish_count} on frame {frame} of {encoded}\n")
    if period := annotations.period:
        file.write(f"# period in seconds: {plain(period.start_s)}-{plain(period.end_s) if period.end_s else ''}\n")

    def place(frame: float, own_image: str = "") -> str:
        name = own_image or names.get(int(frame))
        return f"{cells.guarded(name) if name else _clock(frame / rate) if rate else ''},{frame}"

    for batch in batches_of(annotations.tracks):
        rows = rows_of(batch, dive_rotation)
        places = texts_of(rows.frames, place)
        for row, name in own_images(batch).items() if names else ():
            places[row] = place(rows.frames[row], name)
        columns = (
            *(texts_of(rows.ids, str), places, *texts_of(rows.boxes.round(3)).T),
            *(texts_of(rows.confidences), objects(map(cells.text, rows.remarks))[rows.which]),
        )
        file.write("\n".join(map(",".join, zip(*(column.tolist() for column in columns), strict=True))) + "\n")
    if annotations.coverage:
        file.writelines(_format_frame_list(x.name.lower(), spans) for x, spans in annotations.coverage.ranges.items())


def _format_frame_list(description: str, spans: list[range]) -> str:
    return f"# {description} frames: {' '.join(f'{span.start}-{span.stop - 1}' for span in spans)}\n"


def _clock(seconds: float) -> str:
    minutes, microseconds = divmod(round(seconds * 1e6), 60_000_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{microseconds / 1e6:09.6f}"
