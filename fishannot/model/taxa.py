"""The taxon that a label stands for."""

from collections.abc import Iterable, Mapping

from fishannot.model.survey import SCHOOL, school_size
from fishannot.model.tracks import IGNORE, UNSPECIFIED_FISH, Track, best_label, is_background
from fishannot.model.vocabulary import Taxon, Vocabulary, normalize_label

UNKNOWN = "Unknown"
ANY_SPECIES = "spp"


def taxa_of(vocabulary: Vocabulary) -> dict[str, Taxon]:
    return {name: each.taxon for name, each in vocabulary.species.items() if each.taxon}


def taxon_of(label: str, taxa: Mapping[str, Taxon]) -> Taxon:
    """From the list, in any letter case and with underscores for spaces. Otherwise from the label alone."""
    normalized = normalize_label(label)
    if found := taxa.get(label) or next((x for name, x in taxa.items() if normalize_label(name) == normalized), None):
        return found
    first, *rest = ([] if label == UNSPECIFIED_FISH else label.replace("_", " ").split()) or [UNKNOWN]
    first = first.capitalize() if first.isupper() and first.isalpha() else first[0].upper() + first[1:]
    species = " ".join(rest) or ANY_SPECIES
    if first.endswith("idae"):
        return Taxon(first, UNKNOWN, species.removeprefix(f"{UNKNOWN} "))
    return Taxon(next((x.family for x in taxa.values() if x.genus == first != UNKNOWN), UNKNOWN), first, species)


def get_taxon_key(label: str, taxa: Mapping[str, Taxon]) -> tuple[str, ...]:
    """Return a key that is equal for all spellings of one taxon."""
    return tuple(map(str.casefold, taxon_of(label, taxa)[:3]))


def is_counted(species: str) -> bool:
    return species.casefold() != IGNORE and not is_background(species)


def spellings(labels: Iterable[str], taxa: Mapping[str, Taxon]) -> dict[str, str]:
    """Map each label to the preferred spelling of its taxon among `labels`, where that is another label.

    The preference does not depend on the order of `labels`: "Gadus morhua" wins over "gadus morhua" and "Gadus_morhua".
    """

    def rank_label(label: str) -> tuple[bool, bool, bool, int, str]:
        return label != UNSPECIFIED_FISH, "_" in label, label != label.capitalize(), len(label), label

    preferred_by_key: dict[tuple[str, ...], str] = {}
    ranked_labels = sorted(filter(is_counted, set(labels)), key=rank_label)
    preferred = {label: preferred_by_key.setdefault(get_taxon_key(label, taxa), label) for label in ranked_labels}
    return {label: spelling for label, spelling in preferred.items() if label != spelling}


def select_taxon(tracks: Iterable[Track], label: str, taxa: Mapping[str, Taxon]) -> list[Track]:
    """Return the tracks that count as the taxon that `label` spells."""
    tracks = list(tracks)
    counted_labels = filter(is_counted, {best_label(track.labels) for track in tracks})
    matching_labels = {other for other in counted_labels if get_taxon_key(other, taxa) == get_taxon_key(label, taxa)}
    return [track for track in tracks if best_label(track.labels) in matching_labels]


def count_fish(tracks: Iterable[Track]) -> int:
    return sum(school_size(track.attributes.get(SCHOOL)) for track in tracks)
