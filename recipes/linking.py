"""Train the linking score that ships, from simulated schools alone. About 30 minutes on two cores.

    python recipes/linking.py WORK_FOLDER

Each part is kept in WORK_FOLDER, and a later run carries on from there. Seeds from 1,000,000 are left for tests.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from fishannot import defaults
from fishannot.detection.preprocessing.background_model import sighted
from fishannot.evaluation.identity import UNMATCHED, matched_ids
from fishannot.jobs.detectors import make_detector
from fishannot.jobs.settings import AnnotateSettings
from fishannot.model import Array, BoxTable, Sight, Track
from fishannot.simulation.faults import Faults, detect
from fishannot.simulation.school import School, Truth, film
from fishannot.tracking import Linker, TrackingSettings
from fishannot.tracking.scorer import CHECK, LINK, Weights
from fishannot.tracking.sightings import Sightings
from fishannot.tracking.stretch import Stretch
from fishannot.training.linking.episodes import (
    UNKNOWN,
    Episode,
    Exercise,
    checking_exercise,
    frames_of,
    linking_exercises,
)
from fishannot.video.sampling import Sample
from fishannot_resources import LINKING

LINKING_SEEDS, CHECKING_SEEDS = range(2000), range(10_000, 11_300)
BY_THE_STARTER = 14  # one scene in so many is detected by the starter model, and the rest by simulated faults


class Take:
    """One school, filmed, and one detector's boxes on it."""

    def __init__(self, seed: int) -> None:
        cv2.setNumThreads(1)
        self.school, self.rng = School.random(seed), np.random.default_rng([seed, 2])
        pictures, self.truth = film(self.school)
        self.samples = [Sample(frame, each, self.school.size) for frame, each in enumerate(pictures)]
        self.sights = [each.sight for each in sighted(iter(self.samples))]
        self.settings = TrackingSettings()

    def by_the_starter(self) -> tuple[BoxTable, Array]:
        detector = make_detector(AnnotateSettings(), self.school.rate)
        found = BoxTable.of([Track(0, [x for each in detector.detect(iter(self.samples)) for x in each.detections])])
        self.settings = detector.tracking(self.settings, self.school.size)
        ids, spells = identified(self.truth, found._replace(ids=np.arange(len(found.ids))), 0.3)
        return found._replace(ids=ids), spells

    def by_faults(self) -> tuple[BoxTable, Array]:
        return detect(self.rng, self.truth, self.school.size, Faults.random(self.rng))

    def some_sights(self) -> list[Sight | None]:
        """Now and then there are no pictures, or they have nothing to do with the boxes."""
        first, count = self.sights[0], len(self.sights)
        assert first
        choices = self.sights, [None] * count, [first] * count, [first._replace(pixels=first.pixels * 0 + 99)] * count
        return list(choices[self.rng.choice(4, p=(0.85, 0.08, 0.04, 0.03))])

    def stretch(self, found: BoxTable, sights: list[Sight | None]) -> Stretch:
        return Stretch(Sightings.over(frames_of(found, sights)), self.school.rate, self.school.size)


def identified(truth: Truth, found: BoxTable, least: float) -> tuple[Array, Array]:
    ids = matched_ids(truth.table, found, least)
    clear = truth.take(truth.visible >= 0.3)
    spells = dict(zip(zip(clear.frames, clear.ids, strict=True), clear.renewed(0), strict=True))
    spell = [spells.get(key, -1 - key[1]) for key in zip(found.frames, ids, strict=True)]
    return np.where(ids == UNMATCHED, UNKNOWN, ids), np.array(spell)


def episodes(seed: int) -> list[Episode]:
    take = Take(seed)
    draws = [take.by_faults() if seed % BY_THE_STARTER else take.by_the_starter()]
    return [Episode(take.stretch(x, take.some_sights()), x.ids, spells) for x, spells in draws if len(x.ids) > 2]


def linking(weights: Weights | None, episode: Episode) -> list[Exercise]:
    rng = np.random.default_rng(len(episode.ids))
    return [exercise for exercise in linking_exercises(episode, weights, rng) if rng.random() < 0.65]


def checking(weights: Weights, seed: int) -> list[Exercise]:
    take = Take(seed)
    found, _ = take.by_faults() if seed % BY_THE_STARTER else take.by_the_starter()
    sights, tracker = take.some_sights(), "bytetrack" if take.rng.random() < 0.25 else defaults.TRACKER
    linker = Linker(replace(take.settings, tracker=tracker, weights=weights), take.school.rate, take.school.size)
    tracks = [track for each in frames_of(found, sights) for track in linker.update(each)] + linker.finish()
    kept = BoxTable.of((track for track in tracks if track.confidence >= defaults.CONFIDENCE_CUT), filled=False)
    if len(kept.ids) < 3:
        return []
    return checking_exercise(Episode(take.stretch(kept, sights), *identified(take.truth, kept, 0.5)), kept.ids)


def on_all_cores(work: Callable[[Any], list[Any]], items: Iterable[Any]) -> list[Any]:
    with get_context("spawn").Pool() as pool:
        return [each for part in pool.imap(work, items, 8) for each in part]


def fitted(weights: Weights, network: str, exercises: list[Exercise], epochs: int) -> Weights:
    from fishannot.training.linking.fitting import ScoreFitting, batches, fresh_weights

    rng, held = np.random.default_rng(0), len(exercises) // 25
    start = {**fresh_weights(network, exercises[0].graph.features.shape[1], rng), **weights}
    fitting = ScoreFitting(start, network, 3e-3)
    for epoch in range(epochs):
        parts = list(batches(exercises[held:], rng))
        losses = [fitting.step(batch, (epoch + place / len(parts)) / epochs) for place, batch in enumerate(parts)]
        print(
            f"{network} {epoch}: loss {np.median(losses):.3f}, held out {fitting.loss_on(exercises[:held]):.3f}",
            flush=True,
        )
    return fitting.weights


def main(folder: Path) -> None:
    def kept(name: str, make: Callable[[], Any]) -> Any:
        if not (folder / name).exists():
            (folder / name).write_bytes(pickle.dumps(make()))
        return pickle.loads((folder / name).read_bytes())

    def taught(weights: Weights, share: float, epochs: int) -> Weights:
        """Each part learns from the chains that the part before makes, with their mistakes."""
        chosen = scenes[: round(share * len(scenes))]
        return fitted(weights, LINK, on_all_cores(partial(linking, weights), chosen), epochs)

    folder.mkdir(parents=True, exist_ok=True)
    scenes = kept("scenes", lambda: on_all_cores(episodes, LINKING_SEEDS))
    rough = kept("rough", lambda: taught({}, 0.4, 3))
    link = kept("link", lambda: taught(rough, 1, 8))
    exercises = kept("checks", lambda: on_all_cores(partial(checking, link), CHECKING_SEEDS))
    twins = {name.replace(LINK, CHECK, 1): values for name, values in link.items()}
    both = kept("both", lambda: fitted({**link, **twins}, CHECK, exercises, 6))
    LINKING.write_bytes(safetensors.numpy.save({name: values.astype(np.float16) for name, values in both.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
