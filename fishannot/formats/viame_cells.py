"""The cells of a VIAME CSV row from the ninth on: its length, labels and tokens."""

import json
import re
import sys
from collections import Counter
from functools import cache, lru_cache
from typing import Any

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats.lines import NUMERAL
from fishannot.formats.records import Remarks
from fishannot.formats.values import MAX_MAGNITUDE, Ring, best_first, number, plain, ring_from
from fishannot.model import Polygons, Shape

_TOKEN = re.compile(r"\(([+\w-]+)\)(?:\s|$)")
_KNOWN_TOKENS = ("poly", "+poly", "hole", "kp", "atr", "trk-atr", "note")
_KINDS = {f"({kind})": kind for kind in _KNOWN_TOKENS}
# A spreadsheet would run these as formulas, and a reader take the bracket for a token. An apostrophe guards them.
_NEEDS_GUARD = re.compile(rf"'*([=+\-@]|\(({'|'.join(map(re.escape, _KNOWN_TOKENS))})\))", re.IGNORECASE)
_NUMBER_VALUE = re.compile(rf"(?![-+]?0\d){NUMERAL.pattern}")  # 007 is a tag, not a number
_WORDS = {"": True, "true": True, "false": False}


def remarks_from(cells: list[str], separator: str, repeated: set[str]) -> Remarks:
    """Names that the row gives twice are added to `repeated`."""
    comma = separator != ","
    length = -1.0
    if cells and cells[0] not in ("-1", ""):
        length = number(cells[0].replace(",", ".") if comma else cells[0], "the length (column 9)")
    pairs, tokens = [], None
    rest = list(filter(None, cells[:0:-1]))
    while rest:
        cell = rest.pop()
        if cell[0] == "(" and (kind := _KINDS.get(cell[:10].split(None, 1)[0].lower())):
            tokens = tokens or _Tokens(repeated)
            tokens.add(kind, (_rejoined(cell, rest, separator) if kind == "note" else cell)[len(kind) + 2 :].lstrip())
            continue
        following = (rest[-1].replace(",", ".") if comma else rest[-1]) if rest else ""
        try:
            pairs.append((unguarded(cell), number(following, "a label's score")))
            rest.pop()
        except FormatError:
            if not _TOKEN.match(cell):
                raise FormatError(f"the label {cell[:40]!r} has no score after it") from None
            tokens = tokens or _Tokens(repeated)
            tokens.unknown.append(cell)
    head = best_first(pairs), length if length > 0 else None
    if tokens is None:
        return Remarks(*head)
    shape = Polygons.from_flat(tokens.polygons) if tokens.polygons else None
    return Remarks(*head, tokens.attributes, tokens.points, tokens.notes, tokens.unknown, shape, tokens.of_track)


def _rejoined(cell: str, rest: list[str], separator: str) -> str:
    """VIAME quotes a note inside its cell, `(note) "a, b"`, which CSV cuts at the comma. `rest` is in reverse."""
    if cell.startswith('(note) "') and cell.count('"') == 1:
        for taken, later in enumerate(reversed(rest), 1):
            if _TOKEN.match(later):
                break
            if later.endswith('"'):
                parts = [cell, *(rest.pop() for _ in range(taken))]
                return "(note) " + f"{separator} ".join(parts)[len('(note) "') : -1]
    return cell


class _Tokens:
    def __init__(self, repeated: set[str]) -> None:
        self._repeated = repeated
        self.polygons: list[list[Ring]] = []
        self.points: dict[str, tuple[float, float]] = {}
        self.attributes: dict[str, Any] = {}
        self.of_track: dict[str, Any] = {}
        self.notes: list[str] = []
        self.unknown: list[str] = []

    def add(self, kind: str, text: str) -> None:
        if kind in ("atr", "trk-atr"):
            key, _, value = text.partition(" ")
            self._set(self.attributes if kind == "atr" else self.of_track, sys.intern(key), parse_value(value.strip()))
        elif kind == "kp":
            if len(parts := text.rsplit(maxsplit=2)) < 3:
                raise FormatError("a (kp) needs a name, x and y")
            self._set(self.points, parts[0], (_coordinate(parts[1]), _coordinate(parts[2])))
        elif kind == "note":
            self.notes.append(text)
        elif kind != "hole":
            self.polygons.append([ring_from(text.split())])
        elif self.polygons:
            self.polygons[-1].append(ring_from(text.split()))
        else:
            raise FormatError("a (hole) comes before any (poly)")

    def _set(self, values: dict[str, Any], name: str, value: Any) -> None:
        if name in values and values[name] != value:
            self._repeated.add(name)
        values[name] = value


@lru_cache(1 << 15)
def _coordinate(text: str) -> float:
    """A picture has few, so most points share theirs with others."""
    return number(text, "a point")


def parse_value(text: str) -> Any:
    if len(text) <= 24 and _NUMBER_VALUE.fullmatch(text):
        return int(text) if text.lstrip("-+").isdigit() else value if abs(value := float(text)) < np.inf else text
    return _WORDS.get(text.lower(), text)


@lru_cache(4096)
def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _NEEDS_GUARD.match(text) else text


class CellWriter:
    """It counts in `changed` the distinct texts that a CSV cannot hold as they are."""

    def __init__(self, changed: Counter[str]) -> None:
        self._changed = changed
        self.guarded, self._key = cache(self._guarded), cache(self._new_key)
        self._value = lru_cache(1000, typed=True)(self._new_value)
        self._coordinate = lru_cache(1 << 17)(lambda value: repr(round(value, 2) + 0))

    def text(self, remarks: Remarks) -> str:
        labels, length, attributes, points, notes, tokens, shape, of_track = remarks
        cells = [plain(length) if length else "-1"]
        for name, score in labels:
            cells += self.guarded(name), plain(score)
        for kind, values in (("atr", attributes), ("trk-atr", of_track)) if attributes or of_track else ():
            for key, value in values.items():
                cells.append(_quoted(f"({kind}) {self._key(key)} {self._value_text(value)}"))
        if shape:
            cells += self._rings(shape)
        for name, (x, y) in points.items():
            cells.append(_quoted(f"(kp) {self._key(name)} {plain(x)} {plain(y)}"))
        if notes or tokens:
            cells += [self._note(note) for note in notes] + [self._token(token) for token in tokens]
        return ",".join(cells)

    def _note(self, text: str) -> str:
        return _quoted(f"(note) {self._one_line(text)}")

    def _token(self, text: str) -> str:
        if _TOKEN.match(text) and not _NEEDS_GUARD.match(text):
            return _quoted(self._one_line(text))
        self._changed["unknown cells that are no tokens became notes"] += 1
        return self._note(text)

    def _rings(self, shape: Shape) -> list[str]:
        return [
            f"({'hole' if place else 'poly'}) {' '.join(map(self._coordinate, ring.ravel().tolist()))}"
            for polygon in shape.polygons()
            for place, ring in enumerate(polygon)
        ]

    def _value_text(self, value: Any) -> str:
        if isinstance(value, float) and abs(value) < MAX_MAGNITUDE:
            return plain(value)
        if isinstance(value, str | int):
            return self._value(value)
        self._changed["attribute values that are lists, objects or null became text"] += 1
        return json.dumps(value)

    def _new_value(self, value: str | int) -> str:
        text = self._one_line(value) if isinstance(value, str) else json.dumps(value)
        if isinstance(value, str) and not isinstance(parse_value(text), str):
            self._changed["attribute texts will be read as numbers or as true or false"] += 1
        return text

    def _new_key(self, key: str) -> str:
        joined = "_".join(key.split()) or "_"
        self._changed["names of attributes or points had their spaces replaced"] += joined != key
        return joined

    def _one_line(self, text: str) -> str:
        line = " ".join(text.splitlines()).strip()
        self._changed["texts lost their line breaks or outer spaces"] += line != text
        return line

    def _guarded(self, text: str) -> str:
        text = self._one_line(text) or "unknown"
        return _quoted(f"'{text}" if _NEEDS_GUARD.match(text) else text)


def _quoted(cell: str) -> str:
    return '"{}"'.format(cell.replace('"', '""')) if "," in cell or '"' in cell else cell
