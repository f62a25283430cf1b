"""The detector's training loop, with validation on held-out frames and early stopping."""

import copy
import math
import tempfile
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from fishannot.detection.config import Outputs, Run
from fishannot.detection.network import DetectorNetwork
from fishannot.machine import cores
from fishannot.ml.devices import half_precision
from fishannot.model import Array
from fishannot.training.cutouts import cut_out
from fishannot.training.data.augmentation_config import AugmentationConfig
from fishannot.training.data.batches import BatchLoader
from fishannot.training.data.copy_paste import InstanceBank
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.data.frame_store import StoredExample, write_examples
from fishannot.training.detector.loss import compute_detector_loss
from fishannot.training.examples import Example
from fishannot.training.optimization import GradientStepper, compute_lr_scale
from fishannot.training.previews import preview, worth_showing
from fishannot.training.reports import TrainingProgress
from fishannot.training.schedule import Schedule
from fishannot.training.scoring import ranking
from fishannot.training.truth import spread

_VALIDATION_COUNT = 12
_MAX_STALE_VALIDATIONS = 5
_COOLDOWN_FRACTION = 0.15
"""After early stopping, the learning rate decays over this fraction of the steps so far."""
_MIN_AP_ADVANTAGE = 2.0
"""An earlier network replaces the last one only if its AP50 is higher by this much."""
_REPORT_INTERVAL_STEPS = 2
_LARGE_INPUT_PIXEL_COUNT = 400_000
_MAX_WORKER_COUNT = 8


@dataclass
class TrainingPlan:
    examples: Sequence[Example]
    augmentation: AugmentationConfig
    lr_scale: float
    """The peak learning rate, as a fraction of the one for a network that has never seen fish."""
    score_threshold: float
    """The network score that stands for a confidence of 0.5."""
    cutout_frame_count: int
    """How many frames the cutouts for copy-paste are taken from."""
    held_out: Sequence[Example] = ()
    validation_examples: Sequence[Example] = ()
    """The held-out frames, or crops made from them."""
    step_limit: float = math.inf
    """More steps would overfit. It applies to a run with a time budget."""
    relabel: Callable[[Run], None] | None = None
    """Replaces the examples with the network's own predictions, at each progress value in `relabel_at`."""
    relabel_at: Sequence[float] = ()
    min_relabel_step: int = 0
    """Before this step, the network's boxes are worse than the labels that they would replace."""


class Trainer:
    def __init__(self, network: DetectorNetwork, plan: TrainingPlan, seed: int, cutout_run: Run | None) -> None:
        """`cutout_run` segments the fish that have no mask, for copy-paste. It is None if no network knows fish."""
        self.stepper = GradientStepper(network, compute_detector_loss)
        self.progress = 0.0
        self.stopped_early = False
        self._plan = plan
        self._seed = seed
        self._cutout_run = cutout_run
        self._pixel_count = network.config.pixel_count
        self._run = create_run(self.stepper.averaged_network)
        self._best_network: DetectorNetwork | None = None
        self._best_ap50 = -math.inf
        self._stale_validation_count = 0

    def train(self, schedule: Schedule) -> Iterator[TrainingProgress]:
        """Yield progress every few steps. At least one step is taken."""
        plan = self._plan
        stepper = self.stepper
        self.progress = schedule.get_progress(stepper.step_count)
        # A resumed run has its first labels again, so it repeats the latest relabeling.
        relabel_at = list(plan.relabel_at[max(bisect(plan.relabel_at, self.progress) - 1, 0) :])
        next_validation = self.progress
        cooldown = range(0)
        losses = []
        with closing(stepper), tempfile.TemporaryDirectory() as directory:
            loader = self._create_loader(self._cutout_run, Path(directory, "examples"))
            while self.progress < 1 or not stepper.step_count:
                is_relabel_due = bool(relabel_at) and self.progress >= relabel_at[0]
                if plan.relabel and is_relabel_due and stepper.step_count >= plan.min_relabel_step:
                    yield TrainingProgress("Labelling again with what it has learned")
                    plan.relabel(self._run)
                    loader = self._create_loader(self._run, Path(directory, f"examples-{relabel_at.pop(0)}"))
                    self._best_network = None
                    self._best_ap50 = -math.inf
                    self._stale_validation_count = 0
                lr_scale = plan.lr_scale * compute_lr_scale(self.progress)
                if cooldown:
                    lr_scale *= (cooldown.stop - stepper.step_count) / len(cooldown)
                losses.append(stepper.run_step(loader, lr_scale))
                self.progress = 1 if stepper.step_count == cooldown.stop else schedule.get_progress(stepper.step_count)
                if len(losses) == _REPORT_INTERVAL_STEPS:
                    report = TrainingProgress("Learning", loss=torch.stack(losses).mean().item())
                    losses = []
                    if plan.validation_examples and next_validation <= self.progress < 1:
                        self._validate(report)
                        next_validation = self.progress + 1 / _VALIDATION_COUNT
                    yield report
                is_stale = self._stale_validation_count >= _MAX_STALE_VALIDATIONS and not relabel_at
                if is_stale and not cooldown and schedule.deadline < math.inf:
                    self.stopped_early = True
                    cooldown = range(stepper.step_count, math.ceil((1 + _COOLDOWN_FRACTION) * stepper.step_count))

    def select_network(self) -> DetectorNetwork:
        """Return the averaged network, unless an earlier state of it was clearly better on the validation examples."""
        if self._best_network and self._best_ap50 > self._compute_ap50() + _MIN_AP_ADVANTAGE:
            return self._best_network
        return self.stepper.averaged_network

    def _create_loader(self, cutout_run: Run | None, store_path: Path) -> BatchLoader:
        """Beside a GPU, worker processes make the crops, from a copy of the examples at `store_path`."""
        plan = self._plan
        with_fish = spread([example for example in plan.examples if len(example.boxes)], plan.cutout_frame_count)
        bank = InstanceBank(cut_out(with_fish, cutout_run, self._pixel_count))
        examples: Sequence[Example | StoredExample] = plan.examples
        worker_count = 0 if self.stepper.device.type == "cpu" else min(cores() - 1, _MAX_WORKER_COUNT)
        if worker_count:
            examples = list(write_examples(store_path, plan.examples))
        sources = [TrainingSource(examples, plan.augmentation)]
        if self._pixel_count > _LARGE_INPUT_PIXEL_COUNT:
            sampler = CropSampler(sources, self._pixel_count, (384, 384), [(640, 512)], bank)
        else:
            sampler = CropSampler(sources, self._pixel_count, bank=bank)
        return BatchLoader(sampler, self._seed, worker_count)

    def _compute_ap50(self) -> float:
        return ranking(self._run, self._plan.validation_examples, self._pixel_count).ap50

    def _validate(self, report: TrainingProgress) -> None:
        report.score = self._compute_ap50()
        report.pictures = [
            preview(example, self._run, self._pixel_count, self._plan.score_threshold)
            for example in worth_showing(self._plan.held_out)
        ]
        self._stale_validation_count += 1
        if report.score > self._best_ap50:
            self._best_ap50 = report.score
            self._best_network = copy.deepcopy(self.stepper.averaged_network)
            self._stale_validation_count = 0


def create_run(network: DetectorNetwork) -> Run:
    """Return a function that runs `network` on one image, in half precision where that is faster."""

    def run(encoded: Array) -> Outputs:
        with half_precision(network.device):
            return network.run(encoded)

    return run
