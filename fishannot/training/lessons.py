"""From footage to a lesson: with people's labels, or by the stages of Saleh et al. without any."""

import math
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fishannot.detection.config import Run
from fishannot.errors import TrainingError, counted
from fishannot.training import gathering, teacher
from fishannot.training.cutouts import cut_out
from fishannot.training.data.augmentation_config import FINE_TUNING, GENERAL
from fishannot.training.data.copy_paste import InstanceBank
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.detector.label_check import find_partly_labeled
from fishannot.training.detector.trainer import TrainingPlan
from fishannot.training.examples import Example
from fishannot.training.gathering import Excerpt
from fishannot.training.holdout import Key, held_out
from fishannot.training.reports import TrainingProgress
from fishannot.training.scoring import fitting_cut
from fishannot.training.truth import MIN_FRAMES, Footage, spread

FRESH_CUT = 0.45
RENEW_AT = (0.35, 0.65)
_FINE_PACE = 0.4
_MIN_STEPS, _STEPS_A_FRAME = 400, 1.2
_TESTS_A_SECOND, _MIN_TESTS, _MAX_TESTS = 0.1, 8, 150
_READ_SHARE, _RENEW_SHARE, _REFINE_SHARE = 0.25, 0.07, 0.15
_LABELLED_READ_SHARE = 0.4
_EMPTY_SHARE, _MIN_FISH = 0.2, 5
_CUTOUT_FRAMES_PER_S = 0.7
_CHECKED_FRAMES_PER_S = 0.5
_LISTED_FRAME_COUNT = 5
_MIN_RELABEL_STEP = 300


@dataclass(frozen=True)
class Start:
    """What a lesson is planned around."""

    pixels: int
    seconds: float
    """The time for the whole run."""
    run: Run | None
    """The network, if it already knows fish."""
    cut: float = FRESH_CUT
    fine_tuning: bool = False
    learned: frozenset[Key] = frozenset()
    """The frames that the network has been trained on already."""
    step_count: int | None = None
    """If given, no stage has a deadline, so the result does not depend on the machine's speed."""
    seed: int = 0

    def create_plan(self) -> TrainingPlan:
        cutout_frame_count = int(np.clip(_CUTOUT_FRAMES_PER_S * self.seconds, 20, 800))
        if self.fine_tuning:
            return TrainingPlan([], FINE_TUNING, _FINE_PACE, self.cut, cutout_frame_count)
        return TrainingPlan([], GENERAL, 1, self.cut, cutout_frame_count, min_relabel_step=_MIN_RELABEL_STEP)

    def get_deadline(self, budget_fraction: float) -> float:
        """Return the `time.monotonic` value at which a stage that starts now must end."""
        return math.inf if self.step_count else time.monotonic() + budget_fraction * self.seconds

    @property
    def tests(self) -> int:
        return int(np.clip(_TESTS_A_SECOND * self.seconds, _MIN_TESTS, _MAX_TESTS))


def from_labels(footage: Sequence[Footage], start: Start) -> Generator[TrainingProgress, None, TrainingPlan]:
    examples: list[Example] = []
    deadline = start.get_deadline(_LABELLED_READ_SHARE)
    for more in gathering.labelled_examples(footage, start.pixels, deadline):
        examples += more
        yield TrainingProgress(f"Reading the labelled frames: {len(examples)} so far")
    if sum(example.complete for example in examples) < MIN_FRAMES or not any(len(each.boxes) for each in examples):
        raise TrainingError(f"only {counted(len(examples), 'labelled frame')} could be read in the time; allow more")
    planned = sum(len(piece.frames) for piece in gathering.labelled_pieces(footage, start.pixels))
    if len(examples) < planned:
        unread = f"{planned - len(examples)} of {planned} labelled frames were damaged, or not reached in the time"
        yield TrainingProgress("Starting to learn", warnings=[unread])
    if warning := _check_labels(footage, examples, start):
        yield TrainingProgress("Starting to learn", warnings=[warning])
    plan, held = start.create_plan(), held_out(examples, start.learned)
    plan.examples = [each for each in examples if (each.video, each.index) not in held]
    kept_back = [each for each in examples if (each.video, each.index) in held]
    with_fish = spread([each for each in kept_back if len(each.boxes)], start.tests)
    empty = spread([each for each in kept_back if not len(each.boxes)], start.tests // 2)
    plan.held_out = plan.validation_examples = with_fish + empty
    return plan


def _check_labels(footage: Sequence[Footage], examples: Sequence[Example], start: Start) -> str:
    """Return a warning that lists the frames that look only partly labeled, or an empty string."""
    labeled = [example for example in examples if example.complete and len(example.boxes)]
    checked = spread(labeled, math.ceil(_CHECKED_FRAMES_PER_S * start.seconds))
    flagged = find_partly_labeled(checked, start.run, start.pixels, start.cut) if start.run else []
    if not flagged:
        return ""
    locations = []
    for example in flagged[:_LISTED_FRAME_COUNT]:
        item = footage[example.video]
        frame = np.searchsorted(item.video.grid(item.rate).indices, example.index)
        locations.append(f"{item.video.path.name} frame {frame}")
    return (
        f"{len(flagged)} of {counted(len(checked), 'checked frame')} look only partly labelled, among them"
        f" {', '.join(locations)}. A fish without a box is learned as background: stop, and box every fish on them"
    )


def without_labels(
    footage: Sequence[Footage], start: Start, refiners: Sequence[str]
) -> Generator[TrainingProgress, None, TrainingPlan]:
    """A network that knows fish is its own first teacher. Otherwise motion is, or saliency for stills."""
    excerpts = yield from first_labels(footage, start)
    if refiners:
        from fishannot.training.refiners import refine

        yield from refine(excerpts, refiners, start.get_deadline(_REFINE_SHARE * len(refiners)), start.step_count)
    plan = start.create_plan()
    examples = [example for excerpt in excerpts for example in teacher.examples_of(excerpt)]
    if (fish := sum(len(example.boxes) for example in examples)) < _MIN_FISH:
        found = f"{fish} fish were found in {counted(len(examples), 'frame')}"
        raise TrainingError(f"{found}, which is too few to learn from; add footage with fish, or label some frames")
    held = held_out(examples, start.learned)

    def arrange(examples: list[Example], run: Run | None) -> None:
        plan.examples = [each for each in examples if (each.video, each.index) not in held]
        plan.held_out = [each for each in examples if (each.video, each.index) in held]
        plan.validation_examples = _test_scenes(plan.held_out, run, start)

    def renew(run: Run) -> None:
        deadline = start.get_deadline(_RENEW_SHARE)
        plan.score_threshold = fitting_cut(run, spread(plan.held_out, start.tests), start.pixels, plan.score_threshold)
        for _ in range(len(excerpts)):
            excerpts.append(excerpts.pop(0))  # the next renewal goes on from where this one has to stop
            excerpts[-1].tracks = teacher.network_tracks(excerpts[-1], run, start.pixels, plan.score_threshold)
            if time.monotonic() > deadline:
                break
        renewed = [example for excerpt in excerpts for example in teacher.examples_of(excerpt)]
        if 2 * sum(len(example.boxes) for example in renewed) >= fish:  # else the pupil is not yet fit to teach
            arrange(renewed, run)

    arrange(examples, start.run)
    plan.relabel = renew
    plan.relabel_at = RENEW_AT
    if start.fine_tuning:  # beyond this, a network that began well learns its own mistakes by heart
        plan.step_limit = max(_MIN_STEPS, _STEPS_A_FRAME * len(plan.examples))
    return plan


def first_labels(footage: Sequence[Footage], start: Start) -> Generator[TrainingProgress, None, list[Excerpt]]:
    """When memory is full, excerpts without fish give way to new ones, until the time for reading is up."""
    deadline, excerpts = start.get_deadline(_READ_SHARE), []
    for piece in gathering.unlabelled_pieces(footage, start.pixels, start.seconds):
        excerpt, samples = gathering.read(footage[piece.video], piece, start.pixels)
        if not excerpt.moments:
            continue
        if start.run:
            excerpt.tracks = teacher.network_tracks(excerpt, start.run, start.pixels, start.cut)
        elif 2 * sum(moment.alone for moment in excerpt.moments) > len(excerpt.moments):
            from fishannot.training.dino import label_stills

            label_stills(excerpt, deadline)
        else:
            excerpt.tracks = teacher.motion_tracks(samples, excerpt.grid.rate)
        excerpts.append(excerpt)
        yield TrainingProgress(f"Looking for fish: {sum(len(each.moments) for each in excerpts)} frames so far")
        if sum(each.nbytes for each in excerpts) > gathering.MAX_BYTES:
            empty = [k for k, each in enumerate(excerpts) if all(t.confidence < teacher.SURE for t in each.tracks)]
            if len(empty) <= _EMPTY_SHARE * len(excerpts):
                break
            del excerpts[empty[-1]]
        if time.monotonic() > deadline:
            break
    return excerpts


def _test_scenes(held_out: Sequence[Example], run: Run | None, start: Start) -> list[Example]:
    """A teacher agrees with its own labels, so the test is on crops that are altered and have more fish pasted in."""
    if not held_out:
        return []
    config = replace(
        FINE_TUNING,
        large_crop_probability=1,
        school_probability=0.35,
        scattered_fish_probability=0.5,
        simulated_fraction=0,
        no_motion_probability=0,
    )
    bank = InstanceBank(cut_out(spread(held_out, start.tests), run, start.pixels))
    sampler = CropSampler([TrainingSource(held_out, config)], start.pixels, bank=bank)
    rng = np.random.default_rng(start.seed)
    return [crop for _ in range(start.tests) for crop in sampler.sample_batch(rng, 3)]
