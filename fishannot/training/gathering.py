"""Reading frames to learn from, within a time and a memory that do not grow with the footage."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from fishannot.detection.preprocessing.background_model import views
from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.model import Box, Detection, Track
from fishannot.training.examples import Example
from fishannot.training.truth import Footage, FrameTruth, spread
from fishannot.video import FrameGrid
from fishannot.video.base import Size
from fishannot.video.sampling import Sample, Sampler, sampling_size, working_size

MAX_BYTES = 2_400_000_000
_BYTES_A_PIXEL = 9
_CONTEXT, _LABELLED_SPAN = 64, 192
_WHOLE_RATE, _WHOLE_SPAN = 25, 192
_SAMPLED_RATE, _SAMPLED_SPAN, _MIN_SPAN = 10, 40, 24
_EMPTY_FRAMES, _DECOY_FRAMES, _FEW_FRAMES = 250, 60, 300


class Moment(NamedTuple):
    frame: int
    planes: Planes
    source_size: Size
    after_cut: bool
    alone: bool


@dataclass
class Excerpt:
    """Neighbouring frames of one video, and what a teacher takes to be in them."""

    video: int
    grid: FrameGrid
    stills: bool
    moments: list[Moment]
    tracks: list[Track] = field(default_factory=list)

    def placed(self, example: Example, frame: int) -> Example:
        return replace(example, video=self.video, index=self.grid.video_frame(frame))

    @property
    def nbytes(self) -> int:
        return sum(_BYTES_A_PIXEL * moment.planes.now[..., 0].size for moment in self.moments)


class Piece(NamedTuple):
    """Frames that are read together."""

    video: int
    rate: float
    frames: Sequence[int]


def _frame_bytes(footage: Footage, pixels: int) -> int:
    return _BYTES_A_PIXEL * math.prod(sampling_size(footage.video, pixels))


def labelled_pieces(footage: Sequence[Footage], pixels: int) -> list[Piece]:
    """Videos share the memory equally, and what one does not need goes to the others."""
    by_video, room = [], MAX_BYTES
    order = sorted(range(len(footage)), key=lambda number: len(footage[number].truth))
    for place, number in enumerate(order):
        each = footage[number]
        frame_bytes = _frame_bytes(each, pixels)
        frames = _most_useful(each.truth, max(1, room // (len(order) - place) // frame_bytes))
        room -= len(frames) * frame_bytes
        groups = groupby(frames, lambda frame: frame // _LABELLED_SPAN)
        by_video.append([Piece(number, each.rate, list(group)) for _, group in groups])
    pieces = _in_turns(by_video)
    if sum(bool(frame.fish) for each in footage for frame in each.truth.values()) <= _FEW_FRAMES:
        pieces.sort(key=lambda piece: not any(footage[piece.video].truth[frame].fish for frame in piece.frames))
    return pieces


def _most_useful(truth: dict[int, FrameTruth], most: int) -> list[int]:
    """Frames with fish have first call on three quarters of the room."""
    with_fish = [frame for frame, each in truth.items() if each.fish]
    empty = spread(
        [k for k, each in truth.items() if each.complete and not each.fish], max(len(with_fish), _EMPTY_FRAMES)
    )
    others = sorted(empty + spread([frame for frame, each in truth.items() if not each.complete], _DECOY_FRAMES))
    with_fish = spread(with_fish, most - min(len(others), most // 4))
    return sorted(with_fish + spread(others, most - len(with_fish)))


def unlabelled_pieces(footage: Sequence[Footage], pixels: int, seconds: float = math.inf) -> list[Piece]:
    """All of it where that fits in memory, and otherwise short pieces from everywhere."""
    whole = sum(len(each.video.grid(_WHOLE_RATE)) * _frame_bytes(each, pixels) for each in footage) <= MAX_BYTES
    rate, span = (_WHOLE_RATE, _WHOLE_SPAN) if whole else (_SAMPLED_RATE, _SAMPLED_SPAN)
    span, by_video = int(min(span, max(_MIN_SPAN, seconds))), []  # a short run must be able to stop reading soon
    for number, each in enumerate(footage):
        grid = each.video.grid(rate)
        edges = np.linspace(0, len(grid), -(-len(grid) // span) + 1).astype(int).tolist()
        by_video.append([Piece(number, grid.rate, range(*pair)) for pair in pairwise(edges)])
    return _in_turns(by_video)


def _in_turns(by_video: list[list[Piece]]) -> list[Piece]:
    """So that stopping anywhere leaves a fair sample of every video."""
    rng = np.random.default_rng(0)
    shuffled = [[pieces[index] for index in rng.permutation(len(pieces))] for pieces in by_video]
    turns = zip_longest(*(shuffled[index] for index in rng.permutation(len(shuffled))))
    return [piece for turn in turns for piece in turn if piece]


def read(footage: Footage, piece: Piece, pixels: int) -> tuple[Excerpt, list[Sample]]:
    """The piece, and the samples of it and of the frames around it that its backgrounds draw on."""
    video, grid, wanted = footage.video, footage.video.grid(piece.rate), set(piece.frames)
    first, stop = max(piece.frames[0] - _CONTEXT, 0), piece.frames[-1] + _CONTEXT + 1
    samples = list(Sampler(video, grid, sampling_size(video, pixels), first, stop))
    moments = []
    for view in views(iter(samples), piece.rate, bool(video.image_names)):
        if view.sample.frame in wanted:
            frame, _, size = view.sample
            planes = view.planes().resized(working_size(size, pixels))
            moments.append(Moment(frame, planes, size, view.after_cut, view.alone))
    return Excerpt(piece.video, grid, bool(video.image_names), moments), samples


def labelled_examples(footage: Sequence[Footage], pixels: int, deadline: float) -> Iterator[list[Example]]:
    """Piece by piece, until the deadline on `time.monotonic`."""
    for piece in labelled_pieces(footage, pixels):
        truth = footage[piece.video].truth
        excerpt = read(footage[piece.video], piece, pixels)[0]
        yield [excerpt.placed(_example(each, truth[each.frame]), each.frame) for each in excerpt.moments]
        if time.monotonic() > deadline:
            return


def _example(moment: Moment, truth: FrameTruth) -> Example:
    if truth.complete:
        return Example.of(moment.planes, moment.source_size, truth.fish, truth.unsure, truth.decoys)
    # Only the decoy is known, so all around it is unsure.
    (left, top, right, bottom), (width, height) = truth.decoys[0].box, moment.source_size
    room = 0.015 * width
    sides = ((0, 0, left - room, height), (right + room, 0, width, height))
    sides += ((0, 0, width, top - room), (0, bottom + room, width, height))  # type: ignore[assignment]
    around = [Detection(moment.frame, box) for box in map(Box._make, sides) if box.width > 0 and box.height > 0]
    return replace(Example.of(moment.planes, moment.source_size, [], around, truth.decoys[:1]), complete=False)
