"""From a few named tracks to a name for any other. It is a linear discriminant on their looks, so it fits at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fishannot.model import UNSPECIFIED_FISH, Array, Labels

USUAL_CALIBRATION = (1.0, 6.5, -6.6)
"""The log odds of a right name, from the log of its lead over the next, the likeness of the nearest example, and 1."""
_SHRINKAGE, _MAX_LEAD, _SOFTENING, _LISTED = 1e-3, 20, 4, 5


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


class Verdicts(NamedTuple):
    names: list[str]
    logits: Array
    evidence: Array
    """(n, 3): what the calibration weighs."""
    chances: Array
    """That the best name is right."""

    @property
    def best(self) -> Array:
        return self.logits.argmax(axis=1)

    def labels(self, row: int, cut: float) -> Labels:
        """Best first. Below the cut, the species follow `unspecified_fish`."""
        order, chance = np.argsort(-self.logits[row], kind="stable")[:_LISTED], float(self.chances[row])
        others = chance * np.exp((self.logits[row, order[1:]] - self.logits[row, order[0]]) / _SOFTENING)
        scores = chance, *(others * min(1, (1 - chance) / max(others.sum(), 1e-9))).tolist()
        labels = tuple((self.names[place], round(score, 4)) for place, score in zip(order, scores, strict=True))
        return labels if chance >= cut else ((UNSPECIFIED_FISH, 1.0), *labels)


class Probe:
    def __init__(self, looks: Array, names: Sequence[str], calibration: Sequence[float] = USUAL_CALIBRATION) -> None:
        """`looks` has a vector for each named track. A rare species is as likely beforehand as a common one."""
        self._looks, self._calibration = unit(looks.astype(np.float32)), np.array(calibration)
        found, kinds, counts = np.unique(np.array(names, object), return_inverse=True, return_counts=True)
        self.names: list[str] = found.tolist()
        means = np.zeros((len(found), looks.shape[1]), np.float32)
        np.add.at(means, kinds, self._looks / counts[kinds, None])
        weights = (counts[kinds] ** -0.5).astype(np.float32)
        rest = self._looks - means[kinds]
        scatter = (rest.T * (weights / weights.sum())) @ rest + _SHRINKAGE * np.eye(looks.shape[1])
        self._weights = np.linalg.solve(scatter, means.T).astype(np.float32)
        self._offsets = -0.5 * (means * self._weights.T).sum(axis=1)

    def judge(self, looks: Array) -> Verdicts:
        """A fish unlike every example is unsure, whatever its lead: its species may not have been named yet."""
        looks = unit(looks.astype(np.float32))
        logits = looks @ self._weights + self._offsets
        top = np.sort(np.c_[logits, logits.max(axis=1) - _MAX_LEAD], axis=1)[:, -2:]
        nearest = np.concatenate(
            [(part @ self._looks.T).max(axis=1) for part in np.array_split(looks, len(looks) // 2000 + 1)]
        )
        evidence = np.c_[np.log1p(top[:, 1] - top[:, 0]), nearest, np.ones(len(looks))]
        return Verdicts(self.names, logits, evidence, 1 / (1 + np.exp(-evidence @ self._calibration)))


def calibration_for(evidence: Array, right: Array) -> list[float]:
    """A logistic fit that keeps near the usual one while the tracks are few."""
    usual = weights = np.array(USUAL_CALIBRATION)
    for _ in range(30):
        chances = 1 / (1 + np.exp(-evidence @ weights))
        slope = evidence.T @ (chances - right) + 0.1 * (weights - usual)
        weights = weights - 0.5 * np.linalg.solve(
            (evidence.T * chances * (1 - chances)) @ evidence + 0.1 * np.eye(3), slope
        )
    return weights.tolist()


def look_alikes(looks: Array) -> list[Array]:
    """Groups of rows, the largest first. In each the least typical come first, since those are the ones to check."""
    looks = unit(unit(looks.astype(np.float32)) - unit(looks.astype(np.float32)).mean(axis=0))
    count = int(np.clip(np.sqrt(len(looks) / 2), 1, 50))
    centres = looks[np.linspace(0, len(looks) - 1, count).astype(int)]
    for _ in range(12):
        groups = (looks @ centres.T).argmax(axis=1)
        centres = unit(np.eye(count, dtype=np.float32)[groups].T @ looks)
    order = np.argsort((looks * centres[groups]).sum(axis=1), kind="stable")
    return sorted(filter(len, (order[groups[order] == group] for group in range(count))), key=len, reverse=True)
