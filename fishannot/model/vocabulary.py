"""The words that a project describes its fish with: species, and custom attributes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from fishannot.errors import EditError

Value = bool | int | float | str | None
_RESERVED = ("fishannot_", "rbox_")


class Taxon(NamedTuple):
    family: str
    genus: str
    species: str
    code: str = ""


class Species(NamedTuple):
    colour: str | None = None
    """As "#rrggbb"."""
    cut: float | None = None
    """The confidence cut for its proposed tracks, in place of the general one."""
    taxon: Taxon | None = None


class AttributeKind(StrEnum):
    FLAG = "flag"
    NUMBER = "number"
    CHOICE = "choice"
    TEXT = "text"

    @classmethod
    def of(cls, value: object) -> AttributeKind:
        return cls.FLAG if isinstance(value, bool) else cls.NUMBER if isinstance(value, int | float) else cls.TEXT


class Attribute(NamedTuple):
    name: str
    kind: AttributeKind
    on_track: bool
    """Otherwise each detection has its own value."""
    choices: tuple[str, ...] = ()


def value_from(attribute: Attribute, entry: Value) -> Value:
    """The text of a number field as a number. A decimal comma is taken too, unless it could mark thousands."""
    if attribute.kind is not AttributeKind.NUMBER or not isinstance(entry, str) or not (text := entry.strip()):
        return entry
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise EditError(f"{text} could mean two things; type {text.replace(',', '')} or {text.replace(',', '.')}")
    try:
        number = float(text.replace(",", "."))
    except ValueError as error:
        raise EditError(f"{attribute.name} must be a number, not {text[:40]!r}") from error
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def is_reserved(name: str) -> bool:
    """Exports use these names for boxes and origins."""
    return name.startswith(_RESERVED) or name == "rotation"


def attribute_name(text: str) -> str:
    """As VIAME CSV can hold it: without spaces."""
    name = "_".join(text.split())
    if not name:
        raise EditError("An attribute needs a name")
    if is_reserved(name):
        raise EditError(f"Exports use the name {name} for themselves; choose another")
    return name


@cache
def normalize_label(label: str) -> str:
    return re.sub(r"[\s_]+", " ", label).casefold()


class SpeciesThresholds:
    """The confidence thresholds of the species that have their own. One applies to every spelling of its label."""

    def __init__(self, by_label: Mapping[str, float] = frozendict()) -> None:
        self._by_label = {normalize_label(label): threshold for label, threshold in by_label.items()} | dict(by_label)

    def get[Default](self, label: str, default: Default) -> float | Default:
        return self._by_label.get(label, self._by_label.get(normalize_label(label), default))


@dataclass(frozen=True)
class Vocabulary:
    species: Mapping[str, Species] = field(default_factory=dict)
    attributes: tuple[Attribute, ...] = ()

    @property
    def cuts(self) -> SpeciesThresholds:
        return SpeciesThresholds({name: each.cut for name, each in self.species.items() if each.cut is not None})

    def of(self, name: str) -> Species:
        return self.species.get(name, Species())

    def with_species(self, name: str, species: Species | None = None) -> Vocabulary:
        return replace(self, species={**self.species, name: self.of(name) if species is None else species})

    def without_species(self, name: str) -> Vocabulary:
        return replace(self, species={other: each for other, each in self.species.items() if other != name})

    def with_attribute(self, attribute: Attribute) -> Vocabulary:
        """It takes the place of one with its name."""
        choices = tuple(dict.fromkeys(filter(None, (" ".join(choice.split()) for choice in attribute.choices))))
        if attribute.kind is AttributeKind.CHOICE and not choices:
            raise EditError("A choice needs some values to choose from")
        added = attribute._replace(name=attribute_name(attribute.name), choices=choices)
        return replace(self, attributes=(*self.without_attribute(added).attributes, added))

    def without_attribute(self, attribute: Attribute) -> Vocabulary:
        others = (x for x in self.attributes if (x.name, x.on_track) != (attribute.name, attribute.on_track))
        return replace(self, attributes=tuple(others))
