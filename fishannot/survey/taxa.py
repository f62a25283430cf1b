"""Species lists, and the taxon that a label stands for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from fishannot.errors import FormatError, NotAnnotationsError
from fishannot.formats.text_files import opened
from fishannot.model import Vocabulary
from fishannot.model.taxa import UNKNOWN, taxa_of, taxon_of
from fishannot.model.vocabulary import Taxon, normalize_label
from fishannot.survey.tables import Row, has_columns, read_table, tab_cells

_HEADING = re.compile("family|genus|species|code", re.IGNORECASE)


def taxon_in(row: Row) -> Taxon:
    code = row.text("code", "caab", "caab code", "aphia id", "worms", "species code")
    genus, species = row.text("genus"), row.text("species")
    return Taxon(row.text("family"), genus, species.removeprefix(f"{genus} "), code.removesuffix(".0"))


def read_species_list(path: Path) -> dict[str, Taxon]:
    """By label. EventMeasure's own list may have no heading: family, genus, species and code, between tabs."""
    if has_columns(path, "label", "family"):
        return _read_labeled_list(path)
    try:
        rows = list(read_table(path, "genus", "species"))
    except NotAnnotationsError:
        rows = _without_heading(path)
    if not (taxa := [taxon for taxon in map(taxon_in, rows) if any(taxon[:3]) and taxon[:3] != ("Total", "", "")]):
        raise FormatError(f"{path}: lists no species")
    labels = labels_for(taxa).items()
    return {label: taxon for taxon, label in labels} | {label: taxon for taxon, label in labels if taxon.code}


def _read_labeled_list(path: Path) -> dict[str, Taxon]:
    """Read a list with a label column. A row without a genus takes its genus and species from its label."""
    rows = list(read_table(path, "label", "family"))
    unlabeled_taxa = [taxon for row in rows if not row.text("label") and any((taxon := taxon_in(row))[:3])]
    taxa = {label: taxon for taxon, label in labels_for(unlabeled_taxa).items()}
    for row in (row for row in rows if row.text("label") and row.text("family")):
        label = row.text("label")
        taxon = taxon_in(row)
        if not taxon.genus:
            taxon = taxon_of(label, {})._replace(family=taxon.family, code=taxon.code)
        if taxa.setdefault(label, taxon)[:3] != taxon[:3]:
            raise FormatError(f"{row.place}: the label {label!r} is listed for two different taxa")
    if not taxa:
        raise FormatError(f"{path}: lists no species with a family")
    return taxa


def _without_heading(path: Path) -> list[Row]:
    with opened(path) as file:
        lines = [(place, tab_cells(line)) for place, line in enumerate(file, 1) if line.strip()]
        for place, cells in lines:
            titled = place == lines[0][0] and _HEADING.search(" ".join(cells[:2]))
            if len(cells) < 3 or titled or not (any(cells[1:3]) or cells[0].lower().endswith("idae")):
                raise FormatError(f"line {place}: a species list needs the columns family, genus, species and code")
    return [Row(dict(zip(Taxon._fields, cells, strict=False)), "") for _, cells in lines]


def labels_for(taxa: Iterable[Taxon]) -> dict[Taxon, str]:
    """Genus and species, with the family where that tells two apart. Taxa that differ only in their code are one."""
    taxa = list(dict.fromkeys(taxa))
    short = {x[:3]: " ".join(filter(None, x[1:3] if x.genus not in ("", UNKNOWN) else x[:3])) for x in taxa}
    uses = Counter(short.values())
    return {x: short[x[:3]] if uses[short[x[:3]]] == 1 else " ".join(filter(None, x[:3])) for x in taxa}


def with_taxa(vocabulary: Vocabulary, taxa: Mapping[str, Taxon]) -> Vocabulary:
    """A species that is there already, however it is spelt, keeps its label."""
    known, species = {normalize_label(name): name for name in vocabulary.species}, dict(vocabulary.species)
    for label, taxon in taxa.items():
        name = known.get(normalize_label(label), label)
        species[name] = vocabulary.of(name)._replace(taxon=taxon)
    return Vocabulary(species, vocabulary.attributes)


def lacks_family(label: str, taxa: Mapping[str, Taxon]) -> bool:
    """Return whether neither the label nor the user gave a family. A listed "Unknown" is the user's choice."""
    if (family := taxon_of(label, taxa).family) != UNKNOWN:
        return not family
    return normalize_label(label) not in map(normalize_label, taxa)


def with_families(vocabulary: Vocabulary, families: Mapping[str, str]) -> Vocabulary:
    """Return `vocabulary` with the family of each label in `families`."""
    taxa = taxa_of(vocabulary)
    return with_taxa(vocabulary, {x: taxon_of(x, taxa)._replace(family=family) for x, family in families.items()})
