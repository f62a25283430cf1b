"""Counting a release, for its card and for checking what was written."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishannot.formats.layout import Labelled
from fishannot.model import Annotations, PackedTracks
from fishannot.model.packed import present
from fishannot.model.placing import SPLITS
from fishannot.model.provenance import (
    IdentitySource,
    Provenance,
    SpeciesSource,
    get_identity_sources,
    get_species_sources,
    provenance_of,
)


class Totals(NamedTuple):
    tracks: int
    boxes: int
    outlines: int
    frames_with_fish: int
    reviewed_frames: int
    rate: float | None
    species: dict[str, int]
    """The boxes of each."""
    made_by: dict[str, int]
    """Boxes, by the provenance of their geometry."""
    named_by: dict[str, int]
    """Tracks, by the source of their species."""
    linked_by: dict[str, int]
    """Tracks, by the source of their identity."""

    @classmethod
    def of(cls, annotations: Annotations) -> Totals:
        tracks = PackedTracks.of(annotations.tracks)
        (names, species), makers = tracks.species(), provenance_of(tracks, annotations.reviewed)
        return cls(
            *(len(tracks), tracks.box_count, int(present(tracks.rows.shapes).sum())),
            *(len(np.unique(tracks.rows.frames)), sum(map(len, annotations.reviewed)), annotations.rate),
            dict(zip(names, np.bincount(species).tolist(), strict=True)),
            _count_values(makers, Provenance),
            _count_values(get_species_sources(tracks), SpeciesSource),
            _count_values(get_identity_sources(tracks), IdentitySource),
        )

    def differences(self, other: Totals) -> list[str]:
        pairs = zip(self._fields, self, other, strict=True)
        return [
            f"{name.replace('_', ' ')} {theirs} instead of {ours}" for name, ours, theirs in pairs if ours != theirs
        ]


def _count_values(values: NDArray[np.int64], members: type[IntEnum]) -> dict[str, int]:
    return {member.name.lower(): int((values == member).sum()) for member in members}


def by_split(videos: Sequence[Labelled]) -> dict[str, dict[str, Any]]:
    found = {}
    for split in SPLITS:
        own = [each for each in videos if each.placing.split == split]
        totals = [Totals.of(each.annotations) for each in own]
        found[split] = {
            "videos": len(own),
            "sites": len({each.placing.site for each in own}),
            **{name: sum(getattr(each, name) for each in totals) for name in Totals._fields[:5]},
            **{name: _summed([getattr(each, name) for each in totals]) for name in Totals._fields[6:]},
        }
    return found


def _summed(counts: list[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items()))
