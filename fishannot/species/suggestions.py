"""A species for each track of a video that no person has named, from those that one has."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fishannot.model import UNSPECIFIED_FISH, Array, Labels
from fishannot.model.taxa import spellings
from fishannot.model.tracks import SUGGESTED, is_species
from fishannot.species.folder import NO_FISH, Lessons
from fishannot.species.probe import USUAL_CALIBRATION, Probe, look_alikes
from fishannot.store import Clip


class Described(NamedTuple):
    """The tracks of one video whose looks are known."""

    ids: Array
    looks: Array
    names: Array
    """What a person gave, nothing where they refused a suggestion, or else `unspecified_fish`."""

    @classmethod
    def of(cls, clip: Clip, network: str) -> Described:
        index, looks, suggested = clip.index(), clip.looks.current(network), clip.attribute_values(SUGGESTED)
        known = index.where(np.isin(index.columns.ids, list(looks))).columns
        names = np.array(index.names, object)[known.species]
        names[np.isin(known.ids, list(suggested))] = UNSPECIFIED_FISH
        names[np.isin(known.ids, [each for each, value in suggested.items() if not value])] = ""
        return cls(known.ids, np.array([looks[each] for each in known.ids.tolist()], np.float32), names)

    def where(self, wanted: Array) -> Described:
        return Described(*(column[wanted] for column in self))

    @property
    def examples(self) -> Described:
        return self.where(np.array(list(map(is_species, self.names)), bool))


class Suggestions:
    def __init__(self, here: Described, elsewhere: Iterable[Described] = (), lessons: Lessons | None = None) -> None:
        """It suggests nothing until two species have been named, here, elsewhere or in a model's lessons."""
        self.free = free = here.where(here.names == UNSPECIFIED_FISH)
        taught = [(each.looks, each.names) for each in (here.examples, *elsewhere) if len(each.ids)]
        taught += [(lessons.looks, np.array(lessons.names, object))] if lessons else []
        names = [name for _, some in taught for name in some]
        respelled = spellings(names, {})
        names = [respelled.get(name, name) for name in names]
        self.species_known = len(set(names))
        self.best: dict[int, tuple[str, float]] = {}
        """The likeliest species of each track, and the chance that it is right."""
        if self.species_known > 1 and len(free.ids):
            calibration = lessons.calibration if lessons else USUAL_CALIBRATION
            self._verdicts = Probe(np.concatenate([x for x, _ in taught]), names, calibration).judge(free.looks)
            best = zip(
                (self._verdicts.names[k] for k in self._verdicts.best), self._verdicts.chances.tolist(), strict=True
            )
            self.best = dict(zip(free.ids.tolist(), best, strict=True))
            if lessons:
                self.best |= dict.fromkeys(free.ids[lessons.are_false(free.looks)].tolist(), (NO_FISH, 1.0))

    def labels(self, cut: float) -> dict[int, Labels]:
        return {
            track: ((NO_FISH, 1.0),) if name == NO_FISH else self._verdicts.labels(row, cut)
            for row, (track, (name, _)) in enumerate(self.best.items())
        }

    def groups(self, among: Array, cut: float) -> dict[str, Array]:
        """Tracks under a title: those of each sure suggestion, and then look-alikes. The doubtful ones come first."""
        free, sure = self.free.where(np.isin(self.free.ids, among)), dict[str, list[int]]()
        for track in sorted(filter(self.best.get, free.ids.tolist()), key=lambda track: self.best[track][1]):
            if self.best[track][1] >= cut:
                sure.setdefault(self.best[track][0], []).append(track)
        alike = look_alikes(free.looks) if len(free.ids) else []
        return {f"Like {name}": np.array(sure[name]) for name in sorted(sure)} | {
            f"Look-alikes {number}": free.ids[rows] for number, rows in enumerate(alike, 1)
        }
