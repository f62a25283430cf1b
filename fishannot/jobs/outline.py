"""Outlines on request: masks for boxes, and for clicks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fishannot import defaults
from fishannot.errors import check_choice
from fishannot.jobs.progress import REPORT_INTERVAL_S, Pace, Progress
from fishannot.machine import cores, mapped_ahead
from fishannot.ml import hub
from fishannot.model import Array, Box, Mask, Point, Spot
from fishannot.segmentation.grabcut import grabcut_outline, odds_in
from fishannot.video import Video
from fishannot.video.grid import frames_around
from fishannot.video.remembering import open_remembered
from fishannot.video.spots import pictured

_LARGE_PX, _ACROSS_FOR_LARGE = 200, 3
_KEPT_EMBEDDINGS, _MAX_THREADS = 4, 4
_COMPARED_STEP_S = 1.5


class Prompt(NamedTuple):
    video: Path
    video_frame: int
    area: tuple[int, int, int, int]
    """The part of the picture to look at: left, top, right and bottom. A smaller one gives a finer outline."""
    clicks: tuple[tuple[Point, bool], ...] = ()
    """True on the fish, and false off it. Without any, the area is only made ready."""


class Outlined(NamedTuple):
    prompt: Prompt
    mask: Mask | None


class _Sighting(NamedTuple):
    spot: Spot
    pixels: Array
    others: list[Array]


def outline_boxes(video: Video, rate: float, spots: list[Spot], method: str) -> Iterator[Progress]:
    check_choice("method", method, defaults.OUTLINERS)
    spots = [spot for spot in spots if min(spot.box.width, spot.box.height) > 0]
    if method == "sam" and spots:
        yield from _fetch_sam()
    outliner = _by_sam if method == "sam" and spots else _by_grabcut
    found, pace = [], Pace()
    for done, (spot, mask) in enumerate(outliner(_sightings(video, rate, spots))):
        found += [(spot, mask)] if mask else []
        if pace.due():
            yield Progress(done, len(spots), outlines=found)
            found = []
    yield Progress(len(spots), len(spots), outlines=found)


def outline_clicks(prompts: Iterable[Prompt]) -> Iterator[Progress | Outlined]:
    yield from _fetch_sam()
    from fishannot.segmentation.sam import Embedding, Sam

    sam, opened = Sam(), lru_cache(1)(open_remembered)

    @lru_cache(_KEPT_EMBEDDINGS)
    def encoded(view: Prompt) -> Embedding:
        left, top, right, bottom = view.area
        return sam.encode(opened(view.video).read(view.video_frame)[top:bottom, left:right])

    yield Progress(0, 0)
    for prompt in prompts:
        embedding = encoded(prompt._replace(clicks=()))
        yield Outlined(prompt, sam.outline_at(embedding, Box(*prompt.area), prompt.clicks) if prompt.clicks else None)


def take_sam_from(folder: Path) -> Iterator[Progress]:
    hub.take_from(folder, hub.SAM, "Sam2Model")
    yield Progress(1, 1)


def _fetch_sam() -> Iterator[Progress]:
    seen: list[tuple[int, int]] = []
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(hub.hub_folder, hub.SAM, lambda *sizes: seen.append(sizes))
        while wait([fetching], REPORT_INTERVAL_S).not_done:
            if seen:
                yield Progress(*seen[-1], stage=f"Downloading Segment Anything ({seen[-1][1] / 1e6:.0f} MB)")
        fetching.result()
    yield Progress(0, 0, stage="Starting Segment Anything")


def _sightings(video: Video, rate: float, spots: list[Spot]) -> Iterator[_Sighting]:
    """A second reader runs ahead for the pictures to compare with, so that only a few are held."""
    grid, step = video.grid(rate), max(1, round(rate * _COMPARED_STEP_S))

    def compared_with(frame: int) -> list[int]:
        return [grid.video_frame(k) for k in frames_around(frame, step, len(grid)) if abs(k - frame) >= step / 2]

    wanted = sorted({k for frame in {spot.frame for spot in spots} for k in compared_with(frame)})
    held = dict[int, Array]()
    with closing(video.reader()) as reader:
        ahead, reached = reader.pictures(wanted), -1
        for spot, pixels in pictured(video, grid, spots):
            indices = compared_with(spot.frame)
            while reached < max(indices, default=-1) and (picture := next(ahead, None)):
                reached = picture.index
                held = {k: each for k, each in held.items() if k >= indices[0]} | {reached: picture.pixels()}
            yield _Sighting(spot, pixels, [held[index] for index in indices if index in held])


def _by_grabcut(fish: Iterator[_Sighting]) -> Iterator[tuple[Spot, Mask | None]]:
    threads = min(cores(), _MAX_THREADS)
    return mapped_ahead(lambda x: (x.spot, grabcut_outline(x.pixels, x.spot.box, x.others)), fish, threads, 2 * threads)


def _by_sam(fish: Iterator[_Sighting]) -> Iterator[tuple[Spot, Mask | None]]:
    from fishannot.segmentation.sam import ACROSS, Sam

    sam, waiting = Sam(), defaultdict[int, list[tuple[Spot, Array, Array]]](list)

    def outlined(across: int) -> Iterator[tuple[Spot, Mask | None]]:
        spots, pictures, priors = zip(*waiting.pop(across), strict=True)
        boxed = [(pixels, spot.box) for pixels, spot in zip(pictures, spots, strict=True)]
        return zip(spots, sam.outlines_within(boxed, priors, across), strict=True)

    for spot, pixels, others in fish:
        across = _ACROSS_FOR_LARGE if max(spot.box.width, spot.box.height) >= _LARGE_PX else ACROSS
        waiting[across].append((spot, pixels, odds_in(pixels, spot.box, others)))
        if len(waiting[across]) == across**2:
            yield from outlined(across)
    for across in list(waiting):
        yield from outlined(across)
