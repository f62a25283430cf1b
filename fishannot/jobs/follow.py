"""Follow this fish: from one click or box, on and back through the video."""

import math
from collections.abc import Generator, Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from fishannot import defaults
from fishannot.detection.backends import runner
from fishannot.detection.model_registry import find_model
from fishannot.detection.preprocessing.background_model import View, views
from fishannot.detection.tiling import Pass, whole_pass
from fishannot.errors import EditError
from fishannot.jobs.progress import Pace, Progress
from fishannot.model import Box, BoxTable, Detection, Spot, box_iou
from fishannot.model.following import MAX_FOLLOWED_S, Errand, Followed, FollowPlan, Leg
from fishannot.model.tracks import states_between
from fishannot.segmentation.pursuit import Pursuit, fish_at
from fishannot.tracking.follower import Picture
from fishannot.video import Video
from fishannot.video.sampling import Sampler, sampling_size

_FINE_HZ, _CHUNK = 10, 64
_PATIENCE_S, _STUCK_S, _ALONGSIDE_S, _SLACK_S = 0.6, 2.0, 1.0, 0.4
_MET_IOU, _EDGE = 0.55, 0.15


def follow_fish(video: Video, rate: float, plan: FollowPlan, model: str | Path = defaults.MODEL) -> Iterator[Progress]:
    """The last report holds the result. How far it will get is not known, so `done` counts frames and `total` is 0."""
    footage, seed, errands = _Footage(video, rate, plan.frame, model), None, (plan.backward, plan.forward)
    if plan.seed is not None:
        view = footage.view(footage.places[plan.frame])
        seed = view and fish_at(footage.look(view), plan.frame, plan.seed)
        if not seed:
            raise EditError("No fish can be made out there. Drag a box around it instead")
        errands = (Errand(Spot(plan.frame, seed.box)),) * 2
    legs: list[Leg | None] = []
    for errand, direction in zip(errands, (-1, 1), strict=True):
        done = sum(len(leg.states) for leg in legs if leg)
        legs.append((yield from _leg(footage, plan, errand, direction, done)) if errand else None)
    yield Progress(1, 1, followed=Followed(seed, *legs))


class _Footage:
    """Frames at a finer rate than the annotation's, so that a quick fish is not lost, read in chunks either way."""

    def __init__(self, video: Video, rate: float, middle: int, model: str | Path) -> None:
        self.video, self.grid = video, video.grid(rate)
        finer = video.grid(self.grid.rate * math.ceil(_FINE_HZ / self.grid.rate))
        self.fine = finer if (self.grid.frames_on(finer) >= 0).all() else self.grid
        self.places: list[int] = self.grid.frames_on(self.fine).tolist()
        """Each annotation frame's place among the fine ones."""
        network = find_model(defaults.STARTER if model in defaults.MOTION_MODELS else model)
        self._run, self._pixels = runner(network).run, network.card.config.pixel_count
        self._size, self._offset = sampling_size(video, self._pixels), self.places[middle] - _CHUNK // 2
        self._chunk = lru_cache(2)(self._read)

    def chunk_of(self, place: int) -> int:
        return (place - self._offset) // _CHUNK

    def view(self, place: int) -> View | None:
        return self._chunk(self.chunk_of(place)).get(place)

    def look(self, view: View) -> Pass:
        return whole_pass(self._run, view.planes(), view.sample.source_size, self._pixels)

    def _read(self, chunk: int) -> dict[int, View]:
        """A few frames more on each side show a cut at the chunk's edge."""
        start = self._offset + chunk * _CHUNK
        samples = Sampler(self.video, self.fine, self._size, max(0, start - 5), start + _CHUNK + 5)
        return {x.sample.frame: x for x in views(iter(samples), self.fine.rate, bool(self.video.image_names))}


def _leg(
    footage: _Footage, plan: FollowPlan, errand: Errand, direction: int, done: int
) -> Generator[Progress, None, Leg]:
    start, rate, pace = errand.start, footage.grid.rate, Pace()
    states, meeting = [Detection(*start)], _Meeting(plan.others, plan.track, start.frame, direction, rate)

    def ended(reason: str, met: Spot | None = None, keep_until: int | None = None) -> Leg:
        edge = met.frame if met else keep_until
        kept = [state for state in states if edge is None or (edge - state.frame) * direction > 0]
        ordered = [*kept, *([Detection(*met)] if met else [])][::direction]
        filled = [*(x for pair in pairwise(ordered) for x in states_between(*pair)), *kept[1:]]
        return Leg(start, sorted(filled, key=lambda state: state.frame), met, reason)

    place = footage.places[start.frame]
    if (view := footage.view(place)) is None:
        return ended("the picture is damaged")
    picture = Picture(view.sight)
    pursuit, anchor = Pursuit(picture, start.box), states[0]
    stop = min(max(start.frame + direction * round(MAX_FOLLOWED_S * rate), -1), len(footage.grid))
    for frame in range(start.frame + direction, stop, direction):
        if errand.until and frame == errand.until.frame:
            return ended("it reached your next box", errand.until)
        while place != footage.places[frame]:
            before, place = view, place + direction
            if (view := footage.view(place)) is None:
                return ended("the picture is damaged")
            if (view if direction > 0 else before).after_cut or view.alone:
                return ended("the picture cuts to another scene")
            earlier, picture = picture, Picture(view.sight)
            related = footage.chunk_of(place) == footage.chunk_of(place - direction)
            pursuit.step(picture, picture.camera_step(earlier) if related else (0, 0))
        state = pursuit.look(footage.look(view), frame)
        if state is None:
            if abs(frame - states[-1].frame) > max(_PATIENCE_S * rate, 1):
                return ended("it left the picture" if _at_edge(states[-1].box, view) else "it was lost from sight")
            continue
        states.append(state)
        if pursuit.confirmed or state.box.iou(anchor.box) < 0.7:
            anchor = state
        elif abs(frame - anchor.frame) > _STUCK_S * rate and anchor is not states[0]:
            return ended("it was lost against the background", keep_until=anchor.frame + direction)
        if found := meeting.check(state):
            met, joinable = found
            if joinable:
                return ended("it met a track", met)
            return ended("it could not be told from another track", keep_until=met.frame)
        if pace.due():
            yield Progress(done + len(states), 0)
    return ended("the video ends" if stop in (-1, len(footage.grid)) else f"it had gone {MAX_FOLLOWED_S} s")


def _at_edge(box: Box, view: View) -> bool:
    width, height = view.sample.source_size
    # The longer side sets the tolerance, because a fish that is leaving shows only as a narrow strip.
    return min(box.left, width - box.right, box.top, height - box.bottom) < _EDGE * max(box.width, box.height)


class _Meeting:
    """Tells a track that takes over the fish from one that only crosses it, which was about before they met."""

    def __init__(self, others: BoxTable, own: int | None, start: int, direction: int, rate: float) -> None:
        self._others, self._own, self._start, self._direction, self._rate = others, own, start, direction, rate
        self._with: tuple[int, Spot] | None = None

    def check(self, state: Detection) -> tuple[Spot, bool] | None:
        """Where the two became one, and whether they can be joined there."""
        others, direction, rows = self._others, self._direction, self._others.rows_on(state.frame)
        overlap = box_iou(np.array([state.box]), others.boxes[rows])[0]
        if overlap.max(initial=0) < _MET_IOU:
            self._with = None
            return None
        row = rows.start + int(overlap.argmax())
        track = int(others.ids[row])
        if self._with is None or self._with[0] != track:
            self._with = track, others.spot(row)
        since, its_rows = self._with[1], np.flatnonzero(others.ids == track)[::direction]
        first, together = others.spot(its_rows[0]), abs(state.frame - since.frame)
        fresh = abs(since.frame - first.frame) <= _SLACK_S * self._rate and (first.frame - self._start) * direction > 0
        if (track == self._own or fresh) and (together or row == its_rows[-1]):
            return (since if track == self._own else first), True
        return (since, False) if together > _ALONGSIDE_S * self._rate else None
