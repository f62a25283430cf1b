"""The rows of a text table, however a spreadsheet has saved it."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from fishannot.errors import FormatError, counted
from fishannot.formats.values import MAX_LINE_LENGTH

NUMERAL = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
Tail = str | tuple[str, ...]
"""A row's cells after the fixed ones. Those of a plain row are left uncut, since many rows have the same."""

_COMMENT = re.compile(r'[\s"]*#')
_SEPARATORS = ",;\t|"
_DIGITS = frozenset("0123456789")
_ROWS_AT_ONCE = 4000


class Table:
    def __init__(self, file: IO[str], width: int, needs: str, on_comment: Callable[[str], None]) -> None:
        """Each row starts with `width` fixed cells, which `needs` names."""
        self._lines = enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1)
        self._width, self._needs, self._on_comment = width, needs, on_comment
        self.separator = ""
        self.titles = self.comments = 0

    def read(self, take: Callable[[list[list[Any]]], None]) -> None:
        """Give `take` some rows at a time, as a list for each fixed column and one of tails."""
        width, separator = self._width, ""
        flat: list[Tail] = []
        numbers: list[int] = []
        for number, line in self._lines:
            plain = separator and line[0] in _DIGITS and '"' not in line and len(line) <= MAX_LINE_LENGTH
            if plain and len(cells := line.split(separator, width)) > width:
                flat += cells
            elif row := self._irregular(number, line):
                flat += row
                separator = self.separator
            else:
                continue
            numbers.append(number)
            if len(numbers) == _ROWS_AT_ONCE:
                self._give(take, flat, numbers)
                flat, numbers = [], []
        if numbers:
            self._give(take, flat, numbers)

    def cells(self, tail: Tail) -> list[str]:
        return list(map(str.strip, tail.split(self.separator) if isinstance(tail, str) else tail))

    def decimal(self, cells: list[str]) -> list[str]:
        return cells if self.separator == "," else [cell.replace(",", ".") for cell in cells]

    @property
    def warnings(self) -> list[str]:
        titles = counted(self.titles, "line of text above the first row was", "lines of text above the first row were")
        return [f"{titles} passed over"] if self.titles else []

    def _give(self, take: Callable[[list[list[Any]]], None], flat: list[Tail], numbers: list[int]) -> None:
        step = self._width + 1
        try:
            take([flat[column::step] for column in range(step)])
        except FormatError as error:
            if len(numbers) == 1:
                raise FormatError(f"line {numbers[0]}: {error}") from error
            half = len(numbers) // 2  # halve until the row is found
            self._give(take, flat[: half * step], numbers[:half])
            self._give(take, flat[half * step :], numbers[half:])
            raise

    def _irregular(self, number: int, line: str) -> list[Tail]:
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise FormatError(f"a line may have {MAX_LINE_LENGTH:,} characters at most")
            if _COMMENT.match(line):
                self.comments += 1
                self._on_comment(line)
                return []
            if not line.strip(f'{_SEPARATORS}" \r\n'):
                return []
            self.separator = self.separator or _separator_of_row(line)
            if not self.separator:
                self.titles += not line.lower().startswith("sep=")
                return []
            cells = self._cut(chain([line], (later for _, later in self._lines)))
            if not any(cells[1:]):  # a spreadsheet took the whole row for one cell
                cells = self._cut(iter([" ".join(cells[0].splitlines())]))
            if len(cells) < self._width:
                raise FormatError(f"a row needs {self._needs}; it has {counted(len(cells), 'cell')}")
            return [*cells[: self._width], tuple(cells[self._width :])]
        except (FormatError, csv.Error) as error:
            raise FormatError(f"line {number}: {error}") from error

    def _cut(self, lines: Iterator[str]) -> list[str]:
        if csv.field_size_limit() < MAX_LINE_LENGTH:
            csv.field_size_limit(MAX_LINE_LENGTH)
        return next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)) or [""]


def _separator_of_row(line: str) -> str:
    """The separator under which a line is mostly numbers, or nothing for a title or a row of column names."""

    def numerals(separator: str) -> int:
        cells = line.split(separator, 12)[:12]
        return sum(bool(NUMERAL.fullmatch(cell.strip('" \t\r\n').replace(",", "."))) for cell in cells)

    best = max(_SEPARATORS, key=numerals)
    return best if numerals(best) >= 3 else ""
