"""Rendering a scene to a video file, with its true tracks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import find_objects

from fishannot import defaults
from fishannot.files import data_folder
from fishannot.model import Annotations, Array, Box, Detection, Mask, Origin, Status, Track
from fishannot.simulation.fish import Fish
from fishannot.simulation.scenery import Clutter, backdrop, burn_in_clock
from fishannot.simulation.school import School, Truth, film
from fishannot.video import FrameGrid
from fishannot.video.base import Size
from fishannot.video.writing import recording

_MIN_VISIBLE = 0.03  # of the fish's length squared, which is about an eighth of its area


@dataclass(frozen=True)
class Scene:
    seconds: float = 8
    size: Size = (640, 360)
    fps: int = 25
    fish: int = 4
    water: str = "blue"
    """blue, green or grey. Grey footage has no colour at all."""
    weed: int = 16
    snow: int = 30
    bait_bag: bool = False
    clock: bool = False
    shake_px: float = 0
    flicker: float = 0
    """How much the exposure varies from frame to frame, as a share."""
    cut_at_s: float | None = None
    """When the picture jumps to another place, with other fish."""
    seed: int = 0


def simulate(path: str | Path, scene: Scene, rate: float = defaults.RATE_HZ) -> Annotations:
    """Write the scene as an H.264 MP4 file, and return the visible part of each fish on each annotation frame."""
    grid = FrameGrid.over(np.arange(round(scene.seconds * scene.fps)) / scene.fps, scene.fps, rate)
    frame_of = {index: frame for frame, index in enumerate(grid.indices.tolist())}
    found: dict[int, list[Detection]] = defaultdict(list)
    with recording(Path(path), scene.fps, scene.size) as record:
        for index, (picture, labels, school) in enumerate(_render(scene)):
            record(picture)
            if index in frame_of:
                for label, detection in _visible(labels, school, frame_of[index]):
                    found[label].append(detection)
    tracks = [Track(label, states, status=Status.IMPORTED) for label, states in sorted(found.items())]
    return Annotations(tracks, grid.rate, [range(len(grid))], size=scene.size, name=Path(path).stem)


def simulate_school(path: str | Path, school: School) -> Truth:
    """Write a school as an H.264 MP4 file at its own rate, which must be whole."""
    pictures, truth = film(school)
    with recording(Path(path), round(school.rate), school.size) as record:
        for picture in pictures:
            record(picture)
    return truth


def demo_clip() -> Path:
    """The clip that `fishannot demo` opens, made on first use."""
    path = data_folder() / "demo" / "simulated-reef.mp4"
    if not path.exists():
        simulate(path, Scene(seconds=16, size=(960, 540), fish=8, seed=3))
    return path


def _render(scene: Scene) -> Iterator[tuple[Array, Array, dict[int, Fish]]]:
    """Each frame's picture, the label of the fish on each pixel, and the fish by label."""
    rng = np.random.default_rng(scene.seed)
    places = []
    for first in (1, 1 + scene.fish)[: 1 if scene.cut_at_s is None else 2]:
        lanes = rng.permutation(np.linspace(0.17, 0.66, scene.fish))
        school = {first + k: Fish.random(rng, scene.size, scene.seconds, lane, k) for k, lane in enumerate(lanes)}
        clutter = Clutter(rng, scene.size, scene.weed, scene.snow, scene.bait_bag)
        places.append((backdrop(rng, scene.size, scene.water), clutter, school))
    grains = rng.integers(0, 4, (7, *scene.size[::-1], 1), np.uint8).repeat(3, axis=3)
    for index in range(round(scene.seconds * scene.fps)):
        time_s = index / scene.fps
        still, clutter, school = places[scene.cut_at_s is not None and time_s >= scene.cut_at_s]
        picture, labels = still.copy(), np.zeros(scene.size[::-1], np.uint16)
        for label, fish in school.items():
            fish.draw(picture, labels, label, time_s)
        clutter.draw(picture, time_s)
        if scene.shake_px:
            shake = np.c_[np.eye(2), rng.normal(0, scene.shake_px, 2)]
            picture = cv2.warpAffine(picture, shake, scene.size, borderMode=cv2.BORDER_REFLECT)
            labels = cv2.warpAffine(labels, shake, scene.size, flags=cv2.INTER_NEAREST)
        picture = cv2.addWeighted(picture, 1 + rng.normal(0, scene.flicker), grains[index % len(grains)], 1, 0)
        if scene.clock:
            burn_in_clock(picture, time_s)
        if scene.water == "grey":
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        yield picture, labels, school


def _visible(labels: Array, school: dict[int, Fish], frame: int) -> Iterator[tuple[int, Detection]]:
    for label, window in enumerate(find_objects(labels), 1):
        if window and (cells := labels[window] == label).sum() > _MIN_VISIBLE * school[label].length ** 2:
            box = Box(window[1].start, window[0].start, window[1].stop, window[0].stop)
            mask = Mask.from_cells(cells, box)
            yield label, Detection(frame, box, 1.0, Origin.IMPORTED, mask.rotated_box(), mask)
