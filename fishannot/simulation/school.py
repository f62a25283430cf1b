"""A crowd of look-alike fish that hide each other, filmed by a camera that may move, with every identity known."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from fishannot.model import Array, BoxTable
from fishannot.simulation.portraits import side_view
from fishannot.simulation.scenery import WATERS_BGR, backdrop
from fishannot.simulation.swimming import Habits, swim
from fishannot.video.base import Size

_MARGIN = 0.6  # of the picture's width: the scenery that a moving camera can turn to
_MIN_IN_VIEW, _MIN_VISIBLE = 0.1, 0.15
_FORGOTTEN_OUTSIDE_S, _FORGOTTEN_HIDDEN_S = 0.5, 2.0


@dataclass(frozen=True)
class School:
    frames: int = 60
    rate: float = 5
    fish: int = 25
    """About how many are in view."""
    length: float = 0.12
    """Of a fish at middle distance, as a share of the picture's width."""
    depth: float = 2.5
    """The farthest fish's distance over the nearest one's."""
    pan: float = 0
    """Picture widths a second."""
    shake: float = 0
    """In picture widths."""
    size: Size = (480, 270)
    seed: int = 0

    @classmethod
    def random(cls, seed: int) -> Self:
        rng = np.random.default_rng([seed, 1])
        fish, length, depth = np.exp(rng.uniform(np.log([2, 0.05, 1.3]), np.log([70, 0.22, 10]))).tolist()
        moving = rng.random() < 0.3
        pan, shake = moving * rng.uniform(0, 0.25), moving * rng.uniform(0, 0.015) * (rng.random() < 0.6)
        rate = float(rng.choice([1, 2, 3, 5, 5, 5, 5, 8, 10, 15, 25, 30]))
        return cls(
            round(rng.uniform(30, 70) + 2 * rate),
            rate,
            round(min(fish, 0.9 / length**2)),
            length,
            depth,
            pan,
            shake,
            seed=seed,
        )


class Truth(NamedTuple):
    """A row for each fish on each frame, in frame order."""

    frames: Array
    ids: Array
    boxes: Array
    """(n, 4) around the whole fish, as far as it is in the picture."""
    seen_boxes: Array
    """(n, 4) around what other fish do not hide."""
    visible: Array
    """The share of it that is not hidden."""
    axes: Array
    """(n, 3) the length, depth and angle of its outline, or NaN where that is not known."""

    @property
    def table(self) -> BoxTable:
        return BoxTable(self.frames, self.ids, self.boxes, np.ones(len(self.ids)), self.axes)

    def renewed(self, patience: float) -> Array:
        """Ids that start afresh wherever a fish has had no row for more than so many frames."""
        order = np.argsort(self.ids, kind="stable")
        new = (np.diff(self.ids[order], prepend=-1) != 0) | (np.diff(self.frames[order], prepend=0) > patience + 1)
        ids = np.empty_like(order)
        ids[order] = np.cumsum(new) - 1
        return ids

    def take(self, rows: Array) -> Truth:
        return Truth(*(column[rows] for column in self))


def film(school: School) -> tuple[list[Array], Truth]:
    """The pictures as BGR. A fish that has been out of sight for a while comes back with a new id."""
    rng = np.random.default_rng(school.seed)
    width, height = school.size
    times_s = np.arange(school.frames) / school.rate
    middle = rng.uniform(0.7, 1.2) / school.length
    focal, near = middle * school.length * width, 2 * middle / (1 + school.depth)
    far, spill = near * school.depth, rng.uniform(0.9, 1.5)
    half = np.array([width * (spill + 2 * school.pan), height * rng.uniform(0.6, 1.3)]) / 2 * middle / focal
    count = max(1, round(school.fish * (spill + 2 * school.pan) * 1.2))
    states = swim(rng, Habits.random(rng), count, np.array([[*-half, near], [*half, far]]), times_s)
    cast = _Cast(rng, count)
    margin = round(_MARGIN * width * bool(school.pan or school.shake))
    scenery = _scenery(rng, (width + 2 * margin, height + margin))
    posts = np.zeros(scenery.shape[:2], np.uint8)
    for _ in range(rng.choice([0, 0, 1, 3])):
        ends = rng.uniform(0, posts.shape[::-1], (2, 2)).astype(int).tolist()
        cv2.line(posts, ends[0], ends[1], (1,), round(school.length * width * rng.uniform(0.1, 0.9)) + 1)
    scenery[..., 0] = np.where(posts, scenery[..., 0] * rng.uniform(0.5, 1), scenery[..., 0])
    grains = rng.integers(0, np.array([rng.integers(1, 7), 2, 2]), (5, height, width, 3), np.uint8)
    pictures, rows = [], list[tuple[float, ...]]()
    for frame, (x, y) in enumerate(_camera(rng, school, times_s).tolist()):
        corner = np.clip([margin + x, margin / 2 + y], 0, (2 * margin, margin))
        picture = cv2.warpAffine(scenery, np.c_[np.eye(2), -corner], school.size)
        centre = np.array([width, height]) / 2 + (margin, margin / 2) - corner
        front = cv2.warpAffine(posts, np.c_[np.eye(2), -corner], school.size, flags=cv2.INTER_NEAREST)
        rows += [(frame, *row) for row in cast.draw(picture, front, states[frame], times_s[frame], focal, centre, far)]
        picture = cv2.add(cv2.GaussianBlur(picture, (3, 3), 0.6), grains[frame % len(grains)])
        pictures.append(cv2.cvtColor(picture, cv2.COLOR_YCrCb2BGR))
    table = np.array(rows).reshape(-1, 14)
    truth = Truth(
        table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6:10], table[:, 10], table[:, 11:]
    )
    truth = truth._replace(ids=truth.renewed(_FORGOTTEN_OUTSIDE_S * school.rate))
    truth = truth.take(truth.visible >= _MIN_VISIBLE)
    return pictures, truth._replace(ids=truth.renewed(_FORGOTTEN_HIDDEN_S * school.rate))


def _scenery(rng: np.random.Generator, size: Size) -> Array:
    picture = cv2.cvtColor(backdrop(rng, size, str(rng.choice(list(WATERS_BGR)))), cv2.COLOR_BGR2YCrCb).astype(float)
    for cell in (4, 12):
        rough = cv2.resize(rng.normal(size=(size[1] // cell, size[0] // cell)), size, interpolation=cv2.INTER_CUBIC)
        picture[..., 0] += 16 * rng.random() ** 3 * rough
    return np.clip(picture, 0, 255).astype(np.uint8)


def _camera(rng: np.random.Generator, school: School, times_s: Array) -> Array:
    def waves(low_hz: float, high_hz: float) -> Array:
        paces, phases = math.tau * rng.uniform(low_hz, high_hz, (3, 2)), rng.uniform(0, math.tau, (3, 2))
        return np.sin(times_s[:, None, None] * paces + phases).sum(axis=1)

    return school.size[0] * (school.pan * waves(0.03, 0.15) * (0.9, 0.3) + school.shake * waves(0.5, 4))


class _Cast:
    """Most schools are of one kind, whose members differ only a little."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        kinds = [side_view(rng) for _ in range(rng.choice([1, 1, 2, 5]))]
        variety, self._murk, contrast = rng.uniform(0, 1) ** 2, rng.uniform(0, 1.5), rng.uniform(0.5, 1.2)
        self._lengths = rng.lognormal(0, rng.uniform(0.03, 0.3), count)
        self._beats = rng.uniform(0, math.tau, count), rng.uniform(5, 14, count), rng.uniform(0.02, 0.15)
        self._roll = rng.normal(0, 0.8) if rng.random() < 0.15 else 0
        self._skins, self._depths = [], np.zeros(count)
        for fish in range(count):
            skin, depth = kinds[rng.integers(len(kinds))]
            self._depths[fish] = depth * rng.lognormal(0, 0.06)
            blotches = cv2.resize(rng.normal(size=(3, 6, 3)), skin.shape[1::-1]) + rng.normal(size=3)
            colours = contrast * (skin[..., :3] - 128.0) + variety * blotches * (9, 3, 3)
            whole = np.pad(
                np.dstack([colours, np.ones(skin.shape[:2])]) * (skin[..., 3:] / 255), [(4, 4), (4, 4), (0, 0)]
            )
            levels = [whole.astype(np.float32)]
            self._skins.append([*levels, cv2.resize(levels[0], None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)])

    def draw(
        self, picture: Array, front: Array, states: Array, time_s: float, focal: float, centre: Array, far: float
    ) -> list[tuple[float, ...]]:
        """Paint from far to near, behind `front`. Each row is a fish, its two boxes, its visible share and its axes."""
        size, (phases, paces, swing) = np.array(picture.shape[1::-1]), self._beats
        turned = np.array([[math.cos(self._roll), -math.sin(self._roll)], [math.sin(self._roll), math.cos(self._roll)]])
        distance, beat = np.maximum(states[:, 2], 0.6), swing * np.sin(phases + paces * time_s)
        yaw, pitch, rays = states[:, 3] + beat, states[:, 4], states[:, :2] / distance[:, None]
        along = np.c_[np.cos(yaw) * np.cos(pitch), np.sin(pitch)] - rays * (np.sin(yaw) * np.cos(pitch))[:, None]
        along[:, 0] = np.copysign(np.hypot(along[:, 0], 0.45 * self._depths + np.abs(beat)), along[:, 0])
        down = np.c_[-np.sin(pitch) * np.cos(yaw), np.cos(pitch)] * self._depths[:, None]
        scale = (focal * self._lengths / distance)[:, None, None]
        frames, places = turned @ np.stack([-along, down], axis=2) * scale, centre + focal * rays @ turned.T
        reach = np.abs(frames).sum(axis=2) / 2 + 1
        lows, highs = (np.clip(places + side * reach, 0, size).astype(int) for side in (-1, 1))
        scenery = picture.copy()
        water, labels, drawn = cv2.mean(picture)[:3], np.zeros(picture.shape[:2], np.int16), []
        for fish in np.argsort(-distance)[(highs - lows > 2).all(axis=1)[np.argsort(-distance)]].tolist():
            (left, top), (right, bottom) = lows[fish].tolist(), highs[fish].tolist()
            window, full = np.s_[top:bottom, left:right], self._skins[fish][0]
            skin = self._skins[fish][int(scale[fish, 0, 0] < 60)]
            shape = np.array(skin.shape[1::-1])
            matrix = frames[fish] / (shape * (1 - 8 / np.array(full.shape[1::-1])))
            warp = np.c_[matrix, places[fish] - lows[fish] - matrix @ (shape - 1) / 2 - 0.5]
            painted = cv2.warpAffine(skin, warp, (right - left, bottom - top))
            cover, clear = painted[..., 3:], math.exp(-self._murk * distance[fish] / far)
            glint = (1 + 0.25 * math.sin(2 * yaw[fish])) * clear
            behind = picture[window].astype(np.float32)
            picture[window] = np.clip(
                behind + cover * (np.array(water, np.float32) - behind) + glint * painted[..., :3], 0, 255
            )
            body = cover[..., 0] > 0.4
            labels[window][body] = fish + 1
            whole_area = abs(np.linalg.det(matrix)) * float(skin[..., 3].sum())
            if body.sum() > max(6, min(_MIN_IN_VIEW * whole_area, 0.01 * labels.size)):
                drawn.append((fish, window, body))
        cv2.copyTo(scenery, front, picture)
        labels[front > 0] = 0
        return [_row(fish, window, body, labels[window] == fish + 1) for fish, window, body in drawn]


def _row(fish: int, window: tuple[slice, slice], body: Array, seen: Array) -> tuple[float, ...]:
    shown = seen if seen.any() else body
    boxes = []
    for cells in (body, shown):
        x, y, width, height = cv2.boundingRect(cells.view(np.uint8))
        boxes += [window[1].start + x, window[0].start + y, window[1].start + x + width, window[0].start + y + height]
    _, (length, depth), degrees = cv2.minAreaRect(cv2.findNonZero(shown.view(np.uint8)))
    return fish, *boxes, seen.sum() / body.sum(), length + 1, depth + 1, math.radians(degrees)
