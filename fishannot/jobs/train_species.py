"""Training a species model from named tracks."""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishannot import defaults
from fishannot.datasets.balance import FREE, balanced
from fishannot.detection.model_directory import check_place
from fishannot.errors import TrainingError, counted
from fishannot.evaluation.pairs import overlapping, ranks
from fishannot.evaluation.species import Confusion
from fishannot.formats.layout import Labelled
from fishannot.jobs.inputs import paths_of
from fishannot.jobs.progress import Progress
from fishannot.jobs.settings import AnnotateSettings
from fishannot.jobs.sources import kept_for_testing, labelled_in
from fishannot.labels.policy import select_named_boxes
from fishannot.model import Array, PackedTracks
from fishannot.model.taxa import spellings
from fishannot.model.tracks import is_background, is_species, within
from fishannot.species.crops import Crops, Glimpses, crops_of
from fishannot.species.folder import Lessons, save_species_model
from fishannot.species.linking import fish_of
from fishannot.species.probe import USUAL_CALIBRATION, Probe, calibration_for
from fishannot.species.settings import SpeciesSettings

_CROPS_A_TRACK, _MAX_CROPS, _CROPS_A_MINUTE = 6, 30_000, 1500
_HELD_SHARE, _MIN_TO_HOLD, _MIN_VIDEOS = 0.12, 150, 4
_READING_SHARE, _MINING_SHARE, _SAVING_S = 0.4, 0.25, 2.0
_MIN_TRACKS_PER_SPECIES = 20
"""Read even after the reading deadline, so that no species is missing from the model."""
_FALSE, _TRUE = "non_fish", ""
"""What mined tracks are named."""


class SpeciesOutcome(NamedTuple):
    path: Path
    text: str
    warnings: list[str]


class _Fish(NamedTuple):
    """Some tracks of one video."""

    work: Labelled
    glimpses: Glimpses
    names: Array


def train_species(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    settings: SpeciesSettings | None = None,
    *,
    overwrite: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> SpeciesOutcome:
    """Train on the species that people gave to tracks or boxes, and write the model to the folder `out`."""
    began, warnings, videos = time.monotonic(), list[str](), list[Labelled]()
    check_place(Path(out), overwrite)
    for path in paths_of(inputs):
        found = labelled_in([path], None, None, warnings.append)
        videos += (x for x in found if not kept_for_testing(path, x.video.path, x.placing, warnings.append))
    for news in learn_species(videos, Path(out), settings or SpeciesSettings(), overwrite, time.monotonic() - began):
        if isinstance(news, Progress) and on_progress:
            on_progress(news)
    assert isinstance(news, SpeciesOutcome)
    return news._replace(warnings=warnings + news.warnings)


def learn_species(
    videos: Sequence[Labelled], out: Path, settings: SpeciesSettings, overwrite: bool = False, spent_s: float = 0
) -> Iterator[Progress | SpeciesOutcome]:
    began = time.monotonic() - spent_s
    budget_s = 60 * settings.minutes if settings.steps is None else math.inf
    warnings: list[str] = []
    groups = [_named_fish(each, settings) for each in videos]
    respelled = spellings((name for group in groups for name in group.names), {})
    groups = [x._replace(names=np.array([respelled.get(name, name) for name in x.names], object)) for x in groups]
    if len(species := {name for group in groups for name in group.names if is_species(name)}) < 2:
        raise TrainingError(
            f"a species model needs tracks that a person named, of 2 species or more; found {len(species)}"
        )
    from fishannot.species.network import Describer, by_fish
    from fishannot.species.tuning import tune

    def progress(stage: str, share_done: float = 0) -> Progress:
        if settings.steps is not None:
            return Progress(round(share_done * settings.steps), settings.steps, stage=stage)
        return Progress(min(round(time.monotonic() - began), round(budget_s)), round(budget_s), stage=stage)

    network = Describer(settings)
    for each in videos if settings.background else ():
        groups += yield from _mined(each, began + _MINING_SHARE * budget_s, lambda: progress("Looking for false fish"))
    random = np.random.default_rng(settings.seed)
    groups = _thinned(groups, round(min(_MAX_CROPS, _CROPS_A_MINUTE * budget_s / 60)), random)
    firsts = np.cumsum([0, *(len(group.names) for group in groups)])
    reading_deadline = began + (_READING_SHARE + _MINING_SHARE * settings.background) * budget_s
    parts: list[Crops] = []
    track_counts = Counter[str]()
    skipped_count = 0
    for group, first in zip(groups, firsts, strict=False):
        track_names = group.names[np.unique(group.glimpses.fish)]
        is_needed = any(is_species(name) and track_counts[name] < _MIN_TRACKS_PER_SPECIES for name in track_names)
        if not is_needed and time.monotonic() > reading_deadline:
            skipped_count += bool(len(track_names))
            continue
        track_counts.update(track_names)
        for some in crops_of(group.work.video, group.work.rate, group.glimpses, settings):
            parts.append(some._replace(fish=some.fish + first))
            yield progress("Cutting out the fish")
    if skipped_count:
        warnings.append(f"{counted(skipped_count, 'video')} of common species went unread; raise minutes to use them")
    crops, names = Crops(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate([x.names for x in groups])
    del parts
    named = np.array(list(map(is_species, names)))
    sources = np.repeat([x.work.video.fingerprint for x in groups], np.diff(firsts))
    held, by_video = _held_back(
        np.where(named & np.isin(np.arange(len(names)), crops.fish), names, _TRUE), ranks(sources), random
    )
    timed, trial = time.monotonic(), network.describe(crops.take(slice(48)))
    reserve_s = _SAVING_S + 1.1 * (time.monotonic() - timed) * len(crops.fish) / len(trial)
    lesson = crops.take((named & ~held)[crops.fish])
    for share_done in tune(network, lesson, names[lesson.fish], began + budget_s - reserve_s) if settings.tune else ():
        yield progress("Learning", share_done)
    yield progress("Testing", 1)
    fish, looks = by_fish(crops.fish, network.describe(crops))
    lessons, scores = _lessons(looks, names[fish], held[fish])
    facts = {"data": {"tracks": len(lessons.names), "videos": sorted(set(sources.tolist()))}, "scores": scores}
    save_species_model(out, settings, network.weights(), lessons, facts, overwrite)
    text = f"{len(set(lessons.names))} species from {counted(len(lessons.names), 'track')}"
    place = "in videos" if by_video else "of the same videos"
    text += f"; MCC {scores['mcc']:.2f} on {scores['tracks']} tracks {place} that were held back" if scores else ""
    yield SpeciesOutcome(out, text, warnings)


def _named_fish(work: Labelled, settings: SpeciesSettings) -> _Fish:
    """A model's own names are never learned from."""
    tracks = select_named_boxes(work)
    names, kinds = tracks.species()
    wanted = np.array([is_species(x) or (settings.background and is_background(x)) for x in names], bool)[kinds]
    tracks, kinds = tracks.keeping(wanted), kinds[wanted]
    fish = fish_of(tracks, None if work.video.image_names else work.rate, kinds)
    glimpses = Glimpses(fish, tracks.rows.frames, tracks.rows.boxes).sampled(_CROPS_A_TRACK)
    return _Fish(work, glimpses, np.array(names, object)[kinds[np.unique(fish, return_index=True)[1]]])


def _mined(work: Labelled, deadline: float, progress: Callable[[], Progress]) -> Generator[Progress, None, list[_Fish]]:
    """The starter model's tracks, judged on reviewed frames alone. Elsewhere a fish may simply have no box."""
    from fishannot.jobs.annotate import annotate_video

    if not work.annotations.reviewed or time.monotonic() > deadline:
        return []
    found = []
    for news in annotate_video(work.video, AnnotateSettings(work.rate)):
        found += [track for track in news.tracks if track.confidence >= defaults.MIN_KEPT_CONFIDENCE]
        yield progress()
        if time.monotonic() > deadline or news.settled > work.annotations.reviewed[-1].stop:
            break
    tracks, truth = PackedTracks.of(found), work.tracks
    tracks = tracks.keeping(within(work.annotations.reviewed, tracks.rows.frames))
    names, kinds = truth.species()
    truth = truth.keeping(~np.array(list(map(is_background, names)), bool)[kinds])
    pairs = overlapping(truth.rows.frames, truth.rows.boxes, tracks.rows.frames, tracks.rows.boxes)
    fits = np.zeros(tracks.box_count)
    np.maximum.at(fits, pairs.found, pairs.iou)
    false = ~tracks.anywhere(fits > 0.05)
    judged = tracks.keeping(tracks.spread(false) | (fits >= 0.5))
    glimpses = Glimpses(judged.spread(np.arange(len(judged))), judged.rows.frames, judged.rows.boxes)
    verdicts = np.where(false[false | tracks.anywhere(fits >= 0.5)], _FALSE, _TRUE).astype(object)
    return [_Fish(work, glimpses.sampled(_CROPS_A_TRACK // 2), verdicts)]


def _thinned(groups: list[_Fish], most: int, random: np.random.Generator) -> list[_Fish]:
    """To about this many crops. The common species give up tracks, and the rare ones keep theirs."""
    names = np.concatenate([group.names[group.glimpses.fish] for group in groups])
    kinds, counts = np.unique(names, return_counts=True)
    caps = np.arange(1, counts.max() + 1)
    cap = caps[
        max(int(np.minimum(counts, caps[:, None]).sum(axis=1).searchsorted(most, "right")) - 1, min(20, len(caps) - 1))
    ]
    shares = dict(zip(kinds, cap / counts, strict=True))
    kept = (random.random(len(group.names)) < [shares[name] for name in group.names] for group in groups)
    return [x._replace(glimpses=x.glimpses.take(keep[x.glimpses.fish])) for x, keep in zip(groups, kept, strict=True)]


def _held_back(names: Array, videos: Array, random: np.random.Generator) -> tuple[Array, bool]:
    """The tracks to test on, and whether they are whole videos. With few tracks, none can be spared."""
    named = names != _TRUE
    if named.sum() < _MIN_TO_HOLD:
        return np.zeros(len(names), bool), False
    if len(np.unique(videos[named])) < _MIN_VIDEOS:
        return named & (random.random(len(names)) < _HELD_SHARE), False
    counts = np.zeros((videos.max() + 1, len(np.unique(names[named]))))
    np.add.at(counts, (videos[named], ranks(names[named])), 1)
    some = counts.sum(axis=1) > 0
    return named & balanced(counts, some, np.where(some, FREE, 0), _HELD_SHARE)[videos], True


def _lessons(looks: Array, names: Array, held: Array) -> tuple[Lessons, dict[str, float]]:
    """The tracks that were held back give the score and the calibration, and then join the examples."""
    named, false = np.array(list(map(is_species, names))), np.array(list(map(is_background, names)))
    calibration, scores = list(USUAL_CALIBRATION), {}
    if held.any() and (named & ~held).any():
        verdicts = Probe(looks[named & ~held], names[named & ~held]).judge(looks[held])
        known = sorted(set(names[named]))
        guesses = np.array(verdicts.names, object)[verdicts.best]
        calibration = calibration_for(verdicts.evidence, guesses == names[held])
        mcc = Confusion.of(known, *(np.searchsorted(np.array(known, object), x) for x in (names[held], guesses))).mcc
        scores = {"mcc": round(mcc, 3), "tracks": int(held.sum())}
    return Lessons(names[named].tolist(), looks[named], calibration, looks[false], looks[~false & false.any()]), scores
