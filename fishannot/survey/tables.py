"""Tables with named columns, in and out."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fishannot.errors import FormatError, NotAnnotationsError
from fishannot.files import writing
from fishannot.formats.text_files import opened
from fishannot.formats.values import number, whole_number

_HEADER_WITHIN_LINES = 20
_FORMULA = re.compile(r"'*\s*[=+\-@]|[\t\r]")


def _key(title: str) -> str:
    return re.sub(r"\((mins?|mm)\)|[\W_]", "", title.casefold())


class Row:
    def __init__(self, cells: dict[str, str], place: str) -> None:
        self._cells, self.place = cells, place

    def text(self, *titles: str) -> str:
        """Of the first of these columns that has any."""
        text = next(filter(None, (" ".join(self._cells.get(_key(title), "").split()) for title in titles)), "")
        return text[1:] if text[:1] == "'" and _FORMULA.match(text) else "" if text == "NA" else text

    def number(self, title: str) -> float:
        return number(self.text(title).replace(",", "."), f"{self.place}: {title}")

    def whole_number(self, title: str) -> int:
        if re.fullmatch(r"\d{1,3}[.,]\d{3}", text := self.text(title)) and text[-3:] == "000":
            raise FormatError(
                f"{self.place}: {title} is {text}, which could mean two things; save it without separators"
            )
        return whole_number(text.replace(",", "."), f"{self.place}: {title}", 0, 10**9)


def tab_cells(line: str) -> list[str]:
    """EventMeasure quotes nothing, so a quote within a comment is just a quote."""
    cells = line.rstrip("\r\n").split("\t")
    return [cell[1:-1].replace('""', '"') if re.fullmatch(r'".*"', cell) else cell for cell in cells]


def _header(lines: Iterable[str], wanted: Sequence[str]) -> tuple[int, str, list[str]] | None:
    for line_number, line in enumerate(islice(lines, _HEADER_WITHIN_LINES), 1):
        for separator in "\t,;":
            if set(map(_key, wanted)) <= set(titles := list(map(_key, line.split(separator)))):
                return line_number, separator, titles
    return None


def has_columns(path: Path, *wanted: str) -> bool:
    with opened(path) as file:
        return _header(iter(lambda: file.readline(10_000), ""), wanted) is not None


def read_table(path: Path, *wanted: str) -> Iterator[Row]:
    """In any letter case and order of columns, with any usual separator, below any title, less empty rows."""
    with opened(path) as file:
        if (header := _header(file, wanted)) is None:
            raise NotAnnotationsError(f"has no heading with the columns {', '.join(wanted)}")
        first, separator, titles = header
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            lines = (
                enumerate(map(tab_cells, file), first + 1)
                if separator == "\t"
                else ((first + reader.line_num, cells) for cells in reader)
            )
            rows = [(place, cells) for place, cells in lines if "".join(cells).strip()]
        except csv.Error as error:
            raise FormatError(f"line {first + reader.line_num}: {error}") from error
    for line_number, cells in rows:
        if any(cells[len(titles) :]):
            raise FormatError(f"{path}: line {line_number}: has more cells than the heading")
        if list(map(_key, cells[:3])) != titles[:3]:  # files that were joined repeat their heading
            yield Row(dict(zip(titles, cells, strict=False)), f"{path}: line {line_number}")


def write_table(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe. None and NaN are empty."""
    with writing(path) as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerow(titles)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if value != value else f"{value:.5f}".rstrip("0").rstrip(".")
    if isinstance(value, str):
        return "'" * bool(_FORMULA.match(value)) + " ".join(value.replace("\t", " ").splitlines())
    return str(value).upper() if isinstance(value, bool) else value
