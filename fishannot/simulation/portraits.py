"""Made-up fish of many builds and markings, seen from any side, for a network to practise on."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from fishannot.model import Array

_SIDE = 144
_LENGTH = 112
_SHELLS = np.array([-1, -0.65, -0.25, 0.25, 0.65, 1], np.float32)
_Y, _X = (np.mgrid[:_SIDE, :_SIDE].astype(np.float32) - _SIDE / 2) / _LENGTH
_ALONG = _X + 0.5


def portraits(rng: np.random.Generator, count: int) -> list[Array]:
    """One kind of fish in several poses, each (h, w, 4) uint8: YCrCb with 128 as the water's colour, and cover."""
    body, fins, half_depth = _build(rng)
    skin = _skin(rng, body, half_depth)
    cover = np.where(body, 255, rng.choice([255, rng.uniform(130, 255)]))
    where = body | fins
    girth = min(rng.uniform(0.3, 0.9), rng.uniform(0.06, 0.1) / half_depth.max())
    thickness = girth * np.sqrt(np.maximum(half_depth**2 - _Y**2, 0))
    points = np.stack([_X[where], _Y[where], thickness[where]])
    colours = np.c_[skin[where], cover[where]].astype(np.float32)
    upward = np.where(body, -_Y / (half_depth + 1e-3), 0)[where]
    return [_posed(rng, points, colours, upward) for _ in range(count)]


def side_view(rng: np.random.Generator) -> tuple[Array, float]:
    """One kind of fish, snout to the left, in the form of a portrait; and its depth as a share of its length."""
    body, fins, half_depth = _build(rng)
    picture = np.dstack([np.clip(_skin(rng, body, half_depth), 1, 255), 255 * (body | fins)]).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(picture[..., 3])
    return picture[top : top + height, left : left + width], height / width


def _build(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """From the side, snout to the left: the body, the fins, and the body's half depth at each pixel's column."""
    depth, wrist = math.exp(rng.uniform(math.log(0.075), math.log(0.31))), rng.uniform(0.74, 0.85)
    widest, blunt = rng.uniform(0.28, 0.48) * wrist / 0.8, rng.uniform(0.45, 0.95)
    stalk = min(rng.uniform(0.025, 0.06), 0.6 * depth)
    along = np.clip(_ALONG[0], 0, 1)
    front = depth * np.maximum(1 - (1 - np.minimum(along / widest, 1)) ** 2, 0) ** blunt
    past = np.clip((along - widest) / (wrist - widest), 0, 1) ** rng.uniform(0.9, 1.7)
    profile = np.where(along < widest, front, stalk + (depth - stalk) * (0.5 + 0.5 * np.cos(np.pi * past)))
    half_depth = np.broadcast_to(profile * (along < wrist + 0.03), _Y.shape)
    fins = np.zeros((_SIDE, _SIDE), np.uint8)

    def fin(corners: list[tuple[float, float]]) -> None:
        cv2.fillPoly(fins, [np.round((np.array(corners) - (0.5, 0)) * _LENGTH + _SIDE / 2).astype(np.int32)], (1,))

    spread, notch = rng.uniform(0.06, 0.13) + 0.25 * depth, rng.uniform(wrist + 0.05, 1.04)
    lower = (rng.uniform(0.93, 1), spread * rng.uniform(0.6, 1))
    fin([(wrist - 0.02, -stalk), (1, -spread), (notch, 0), lower, (wrist - 0.02, stalk)])
    for side, first, last in ((-1, 0.2, 0.45), (-1, 0.5, 0.65), (1, 0.25, 0.4), (1, 0.5, 0.65)):
        if rng.random() < 0.75:
            start = rng.uniform(first, last)
            end, tall = min(start + rng.uniform(0.07, 0.45), wrist - 0.03), rng.uniform(0.02, 0.05 + 0.3 * depth)
            rim = np.linspace(start, end, 5)
            out = np.interp(rim, along, profile) + tall * np.array([0, 1, *rng.uniform(0.3, 1, 2), 0])
            fin([(start, 0), *zip(rim + (out > 0) * 0.03, side * out, strict=True), (end, 0)])
    return np.abs(_Y) < half_depth, fins > 0, half_depth


def _skin(rng: np.random.Generator, body: Array, half_depth: Array) -> Array:
    def colour(vivid: float) -> Array:
        return np.r_[rng.uniform(-85, 70), rng.normal((6, -6), vivid)]

    def mottle(cells: int) -> Array:
        return cv2.resize(rng.normal(size=(cells, cells)), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)

    def paint(where: Array, paint: Array) -> None:
        skin[...] += np.clip(where, 0, 1)[..., None] * (paint - skin)

    vivid = float(rng.choice([4, 10, 16, 30]))
    across = np.clip(_Y / (half_depth + 0.01), -1, 1)
    base = colour(vivid)
    base *= max(1, 30 / float(np.linalg.norm(base)))
    skin = np.tile(base, (_SIDE, _SIDE, 1))
    skin[..., 0] += rng.uniform(-5, 35) * across
    skin[~body] = base * rng.uniform(0.6, 1.3)
    paint(~body * rng.random() ** 3, colour(vivid))
    skin[..., 0] += ~body * rng.uniform(0, 9) * np.sin(45 * np.arctan2(_Y, _ALONG - 0.6))
    markings: tuple[Callable[[], Array], ...] = (
        lambda: np.sin((_ALONG + rng.normal(0, 0.15) * _Y) * rng.uniform(12, 45) + rng.uniform(0, 7)) * 4 - 1,
        lambda: np.sin(across * rng.uniform(2, 12) + rng.uniform(0, 7)) * 3 - 1.5,
        lambda: mottle(int(rng.integers(8, 45))) * 3 - 2.5,
        lambda: (_ALONG - rng.uniform(0.15, 0.85)) * rng.choice([-1, 1]) * rng.uniform(4, 40),
    )
    for marking in markings:
        if rng.random() < 0.2:
            ink = colour(vivid) if rng.random() < 0.6 else np.array([-np.sign(base[0]) * rng.uniform(50, 100), 0, 0])
            paint(np.clip(marking(), 0, 1) * min(1, rng.uniform(0.3, 1.4)), ink)
    mesh = rng.uniform(60, 150)
    skin[..., 0] += body * max(0, rng.normal(0, 10)) * np.sin(mesh * (_X + _Y)) * np.sin(mesh * (_X - _Y))
    skin[..., 0] += rng.uniform(0, 7) * mottle(50) + rng.uniform(0, 9) * mottle(9)
    skin[..., 0] -= rng.uniform(0, 25) * (np.abs(_ALONG + 1.5 * _Y**2 - rng.uniform(0.18, 0.25)) < 0.008)
    eye = np.hypot(_ALONG - rng.uniform(0.07, 0.11), _Y + 0.1 * half_depth.max()) / rng.uniform(0.012, 0.028)
    paint((eye < 1.5) * rng.uniform(0, 0.6), np.array([60, 0, 0]))
    paint((eye < 1) * rng.uniform(0.2, 1), np.array([-100, 0, 0]))
    return skin + 128


def _posed(rng: np.random.Generator, points: Array, colours: Array, upward: Array) -> Array:
    """The side view as a solid of points: bent, turned, lit from above, and painted from far to near."""
    x, y = np.tile(points[:2], len(_SHELLS))
    z = np.outer(_SHELLS, points[2]).ravel()
    z += rng.normal(0, 0.1) * (x + 0.4) ** 2 * np.sin(rng.uniform(0, 7) - 4 * x) + rng.normal(0, 0.25) * x**2
    yaw = rng.uniform(-1.45, 1.45) if rng.random() < 0.45 else rng.normal(0, 0.35)
    roll = rng.uniform(-1.5, 1.5) if rng.random() < 0.2 else rng.normal(0, 0.25)
    turn = cv2.Rodrigues(np.array([roll, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, yaw, 0]))[0]
    placed = turn.astype(np.float32) @ np.array([x, y, z]) * (0.8 * _LENGTH)
    column, row = (placed[:2] - placed[:2].min(axis=1, keepdims=True) + 2).astype(int)
    lit = colours.copy()
    lit[:, 0] += rng.uniform(0, 30) * upward + rng.uniform(0, 45) * np.exp(-(((upward - rng.random()) / 0.3) ** 2))
    order = np.argsort(placed[2].astype(np.int8), kind="stable")
    picture = np.zeros((row.max() + 3, column.max() + 3, 4), np.uint8)
    picture[row[order], column[order]] = np.clip(lit, 1, 255).astype(np.uint8)[order % len(lit)]
    # Colour runs on past the rim, so that resampling does not darken it.
    grown = cv2.dilate(picture, np.ones((5, 5), np.uint8))
    cover = cv2.morphologyEx(picture[..., 3], cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8))
    picture = np.where(picture[..., 3:] > 0, picture, np.where(grown[..., 3:] > 0, grown, 128)).astype(np.uint8)
    picture[..., 3] = cover
    return picture


def clutter(rng: np.random.Generator, side: int) -> Array:
    """Things that are not fish, in the form of a portrait: branches, blades, boulders, bars or lettering."""
    picture = np.full((side, side, 4), (128, 128, 128, 0), np.uint8)
    kind, base = rng.choice(5, p=(0.35, 0.2, 0.25, 0.12, 0.08)), np.r_[rng.uniform(90, 160), rng.normal(128, 20, 2)]
    scale, top = math.exp(rng.uniform(0.5, 2.4)), rng.uniform(-0.2, 0.6) * side
    count = (3000 / scale, 70 * rng.uniform(0.25, 1) ** 2, rng.uniform(20, 1500) / scale, rng.uniform(2, 7), 4)[kind]
    for _ in range(int(count)):
        shade = (*np.clip(base + rng.normal(0, (42, 3, 3)), 0, 255), 255)
        at = np.array([rng.uniform(0, side), rng.uniform(top, side)])
        if kind == 0:
            end = at + rng.normal((0, -scale), 2.2 * scale)
            for lift, ink in ((1 + scale / 3, (shade[0] * 0.3, *shade[1:])), (0, shade)):
                ends = [np.add(point, (0, lift)).astype(int).tolist() for point in (at, end)]
                cv2.line(picture, ends[0], ends[1], ink, round(scale), cv2.LINE_AA)
        elif kind == 1:
            up = np.linspace(0, 1, 8)[:, None]
            blade = (at[0], side) + up * (rng.normal(0, 25), at[1] - side) + up**2 * (rng.normal(0, 30), 0)
            cv2.polylines(picture, [blade.astype(np.int32)], False, shade, round(scale), cv2.LINE_AA)
        elif kind == 2:
            corners = at + rng.normal(0, scale * math.exp(rng.uniform(0, 1.2)), (7, 2))
            cv2.fillPoly(picture, [cv2.convexHull(corners.astype(np.int32))], shade, cv2.LINE_AA)
        elif kind == 3:
            ends = [[int(at[0]), 0], [int(at[0] + rng.normal(0, 10)), side]]
            cv2.line(picture, ends[0], ends[1], shade, round(scale), cv2.LINE_AA)
        else:
            text = "".join(rng.choice(list("0123456789:-/ AMP"), 14))
            corner = (int(at[0] - side / 2), int(at[1]))
            ink = (int(rng.choice([10, 250])), 128, 128, 255)
            cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.3 + scale / 14, tuple(map(float, ink)), 2)
    grain = cv2.resize(rng.normal(0, rng.uniform(0, 14), (side // 3, side // 3)), (side, side))
    picture[..., 0] = np.clip(picture[..., 0] + grain, 0, 255)
    return picture
