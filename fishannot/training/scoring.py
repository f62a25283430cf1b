"""How well boxes match the labels of examples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fishannot.detection.config import Run
from fishannot.detection.postprocessing import find
from fishannot.detection.preprocessing.input_channels import network_size
from fishannot.model import Array, box_iou
from fishannot.training.examples import Example

_MATCH, _TRUSTED_FISH = 0.5, 50


class Guess(NamedTuple):
    """For one example, in its pixels, best first."""

    boxes: Array
    scores: Array


class Ranking(NamedTuple):
    scores: Array
    """Of all guesses, falling."""
    right: Array
    wanted: int

    @classmethod
    def of(cls, guesses: Iterable[Guess], examples: Sequence[Example]) -> Ranking:
        pairs = [pair for guess, example in zip(guesses, examples, strict=True) for pair in _matched(guess, example)]
        scores, right = np.array(sorted(pairs, key=lambda pair: -pair[0])).reshape(-1, 2).T
        return cls(scores, right, sum(len(example.boxes) for example in examples))

    @property
    def ap50(self) -> float:
        """Average precision, from 0 to 100."""
        precision = np.cumsum(self.right) / np.arange(1, len(self.right) + 1)
        return float(100 * np.maximum.accumulate(precision[::-1]) @ self.right[::-1] / max(self.wanted, 1))

    def f1(self, cut: float) -> float:
        shown = self.scores >= cut
        return float(200 * self.right[shown].sum() / max(shown.sum() + self.wanted, 1))

    def best_cut(self, usual: float) -> float:
        """The middle of the cuts whose F1 is within a point of the best, drawn towards `usual` when fish are few."""
        cuts = np.arange(0.2, 0.8, 0.01)
        figures, trust = np.array([self.f1(cut) for cut in cuts]), self.wanted / (self.wanted + _TRUSTED_FISH)
        return round(float(usual + trust * (cuts[figures >= figures.max() - 1].mean() - usual)), 3)


def ranking(run: Run, examples: Sequence[Example], pixels: int) -> Ranking:
    return Ranking.of((guess(run, example, pixels) for example in examples), examples)


def fitting_cut(run: Run, examples: Sequence[Example], pixels: int, usual: float) -> float:
    """The score above which the network shows about the fish that are labelled, and not those in doubt."""
    return ranking(run, [replace(each, unsure=each.unsure[:0]) for each in examples], pixels).best_cut(usual)


def guess(run: Run, example: Example, pixels: int) -> Guess:
    size = network_size(example.planes.size, pixels)
    found = find(run(example.planes.resized(size).encoded()))
    return Guess(found.boxes * np.tile(np.divide(example.planes.size, size), 2), found.scores)


def _matched(guess: Guess, example: Example) -> Iterable[tuple[float, bool]]:
    """Each fish goes to the best guess that fits it. A guess on an unsure place counts neither way."""
    fits, excused = box_iou(guess.boxes, example.boxes), box_iou(guess.boxes, example.unsure) >= _MATCH
    for fit, score, excuses in zip(fits, guess.scores, excused, strict=True):
        if fit.max(initial=0) >= _MATCH:
            fits[:, fit.argmax()] = 0
            yield score, True
        elif not excuses.any():
            yield score, False
