"""Giving each video of a release its site and its split."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy

from fishannot.datasets.balance import FREE, balanced
from fishannot.datasets.settings import ReleaseSettings
from fishannot.errors import FishannotError
from fishannot.files import absolute
from fishannot.formats.layout import Labelled
from fishannot.model import Array, Placing
from fishannot.model.placing import SPLITS, TEST, TRAIN
from fishannot.model.tracks import IGNORE, is_species
from fishannot.video import Video
from fishannot.video.chapters import recordings
from fishannot.video.naming import shared_length


def placings_of(videos: Sequence[Labelled], settings: ReleaseSettings, warn: Callable[[str], None]) -> list[Placing]:
    """`warn` is told why any species is missing from Train."""
    names, guesses = [each.annotations.name for each in videos], _likely_sites([x.video.path for x in videos])
    sites = [each.placing.site or guess for each, guess in zip(videos, guesses, strict=True)]
    for pattern, site in settings.sites.items():
        for place in _fitting(pattern, names, sites):
            sites[place] = site
    splits = ["" if settings.resplit else each.placing.split for each in videos]
    groups = groups_of([each.video for each in videos], sites if settings.by == "site" else [])
    asked = {TRAIN: settings.train, TEST: settings.test}
    chosen = {split: {k for pattern in asked[split] for k in _fitting(pattern, names, sites)} for split in SPLITS}
    if both := chosen[TRAIN] & chosen[TEST]:
        raise FishannotError(f"{names[min(both)]} is asked for in both {TRAIN} and {TEST}")
    for split, places in chosen.items():
        for place in (
            set(np.flatnonzero(np.isin(groups, groups[list(places)])).tolist()).difference(*chosen.values()) | places
        ):
            splits[place] = split
    pinned = np.full(groups.max() + 1, FREE)
    for group, split in zip(groups, splits, strict=True):
        pinned[group] = SPLITS.index(split) if split else pinned[group]
    # A group whose videos came in both splits is balanced as two groups.
    pins = [SPLITS.index(split) if split else pinned[group] for group, split in zip(groups, splits, strict=True)]
    rows, groups = np.unique(np.column_stack((groups, pins)), axis=0, return_inverse=True)
    pinned = rows[:, 1]
    species, box_counts = _count_boxes(videos, groups)
    test = balanced(box_counts, np.bincount(groups), pinned, settings.test_share)
    for name, counts in zip(species, box_counts.T, strict=True):
        if is_species(name) and not counts[~test].any():
            warn(f"{name} is not in {TRAIN}, because {_explain_absence(pinned[counts > 0], settings)}")
    return [Placing(SPLITS[int(test[group])], site) for group, site in zip(groups, sites, strict=True)]


def _explain_absence(pinned: Array, settings: ReleaseSettings) -> str:
    """`pinned` holds the value for each group that has the species."""
    if FREE not in pinned:
        return f"each {settings.by} that has it came in {TEST} or was asked for there"
    if settings.test_share == 1:
        return "the test share is 1"
    return f"each {settings.by} that could go to {TEST} has a species that no other has, and {TEST} would be empty"


def _likely_sites(paths: list[Path]) -> list[str]:
    """The folder, where the videos lie in several. Otherwise the name up to its first hyphen."""
    folders = [[x for x in absolute(path).parent.parts if x.title() not in SPLITS] for path in paths]
    shared = shared_length(folders)
    pairs = zip(paths, folders, strict=True)
    return [parts[shared] if parts[shared:] else path.stem.partition("-")[0] or path.stem for path, parts in pairs]


def _fitting(pattern: str, names: list[str], sites: list[str]) -> list[int]:
    if exact := [place for place, name in enumerate(names) if name == pattern]:
        return exact
    wanted = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.IGNORECASE | re.DOTALL)
    found = [
        k
        for k, (name, site) in enumerate(zip(names, sites, strict=True))
        if any(map(wanted.fullmatch, (name, Path(name).name, site)))
    ]
    if not found:
        raise FishannotError(
            f"no labelled video or site is named {pattern!r}; the videos have names such as {names[0]}"
        )
    return found


def groups_of(videos: list[Video], sites: list[str]) -> Array:
    """Copies of one video stay together, as do the chapters of a recording and the videos of a site."""
    wholes = {file: str(whole) for whole, files in recordings(x.path for x in videos).items() for file in files}
    firsts: dict[tuple[int, str], int] = {}
    links = [
        (k, firsts.setdefault((kind, key), k))
        for kind, keys in enumerate(([x.footage_id for x in videos], [wholes[x.path] for x in videos], sites))
        for k, key in enumerate(keys)
    ]
    graph = scipy.sparse.csr_matrix((np.ones(len(links)), tuple(np.array(links).T)), shape=(len(videos),) * 2)
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _count_boxes(videos: Sequence[Labelled], groups: Array) -> tuple[list[str], Array]:
    """Return the species, and the box counts of shape (groups, species)."""
    found = [each.tracks.species() for each in videos]
    places = {name: k for k, name in enumerate(sorted({name for names, _ in found for name in names}))}
    counts = np.zeros((groups.max() + 1, len(places)))
    for group, (names, species) in zip(groups, found, strict=True):
        counts[group, [places[name] for name in names]] += np.bincount(species)
    return [name for name in places if name != IGNORE], counts[:, [name != IGNORE for name in places]]
