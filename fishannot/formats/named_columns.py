"""Reading a CSV table whose header names its columns, however a spreadsheet has saved it."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO

from fishannot.errors import FormatError
from fishannot.formats import values
from fishannot.model import Array

_SEPARATORS = ",;\t|"


def compile_signature(*names: str) -> re.Pattern[str]:
    """Return a pattern for a line that has all these column names."""
    lookaheads = "".join(rf"(?=.*\b{name.replace('_', '[_ -]?')}\b)" for name in names)
    return re.compile(f"^{lookaheads}", re.IGNORECASE | re.MULTILINE)


@dataclass
class NamedColumns:
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]

    def has_column(self, name: str) -> bool:
        return _normalize_name(name) in self.header

    def get_texts(self, *names: str) -> list[str]:
        """Return the cells of the first of these columns that the table has."""
        name = next(filter(self.has_column, names), None)
        if name is None:
            raise FormatError(f"has no column named {names[0]}")
        index = self.header.index(_normalize_name(name))
        return [row[index].strip() for row in self.rows]

    def get_numbers(self, name: str) -> Array:
        cells = [cell.replace(",", ".") for cell in self.get_texts(name)]
        try:
            return values.numbers(cells, name)
        except FormatError:
            self.parse_cells(partial(values.number, what=name), cells)
            raise

    def parse_cells[Cell, Value](self, parse: Callable[[Cell], Value], cells: Sequence[Cell]) -> list[Value]:
        """Apply `parse` to one cell of each row. Its errors get the line number."""
        parsed: list[Value] = []
        try:
            parsed.extend(map(parse, cells))
        except FormatError as error:
            raise FormatError(f"line {self.line_numbers[len(parsed)]}: {error}") from error
        return parsed


def read_columns(file: IO[str], signature: re.Pattern[str]) -> NamedColumns:
    """The header is the first line that matches `signature`. Empty rows and repeats of the header are skipped."""
    lines = _iterate_lines(file)
    header_number, header_line = next(
        ((number, line) for number, line in enumerate(lines, 1) if signature.match(line)), (0, "")
    )
    csv.field_size_limit(max(csv.field_size_limit(), values.MAX_LINE_LENGTH))
    split_rows = partial(csv.reader, delimiter=max(_SEPARATORS, key=header_line.count), skipinitialspace=True)
    reader = split_rows(lines, strict=True)
    try:
        header = next(split_rows([header_line]), [""])
        is_quoted_whole = not any(header[1:])  # a spreadsheet took each row for one cell
        header = next(split_rows(header[:1])) if is_quoted_whole else header
        while header and not header[-1].strip():
            header.pop()
        table = NamedColumns(list(map(_normalize_name, header)), [], [])
        for row in reader:
            if is_quoted_whole and row:
                row = next(split_rows(row[:1]), [])
            if not "".join(row).strip() or row[: len(header)] == header or row[0].startswith("#"):
                continue
            if len(row) < len(header):
                row += [""] * (len(header) - len(row))
            table.rows.append(row)
            table.line_numbers.append(header_number + reader.line_num)
    except csv.Error as error:
        raise FormatError(f"line {header_number + reader.line_num}: {error}") from error
    values.check_box_count(len(table.rows))
    return table


def _iterate_lines(file: IO[str]) -> Iterator[str]:
    for line in iter(partial(file.readline, values.MAX_LINE_LENGTH + 1), ""):
        if len(line) > values.MAX_LINE_LENGTH:
            raise FormatError(f"a line may have {values.MAX_LINE_LENGTH:,} characters at most")
        yield line


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
