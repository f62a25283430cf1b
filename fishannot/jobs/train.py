"""The training job: from footage to a model directory."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

lazy import torch

from fishannot import __version__, defaults
from fishannot.detection.config import CONFIGS, PYRAMID
from fishannot.detection.model_directory import Card, Model, check_place, save_model
from fishannot.detection.model_registry import find_model
from fishannot.errors import TrainingError
from fishannot.jobs.settings import TrainSettings
from fishannot.jobs.train_tracker import train_tracker
from fishannot.training.detector.checkpoint import Checkpoint, TrainingState
from fishannot.training.reports import Outcome, TrainingProgress
from fishannot.training.schedule import Schedule
from fishannot.training.truth import Footage, shortfall, spread
lazy from fishannot.detection.networks import build_network, load_network
lazy from fishannot.ml.devices import best_device
lazy from fishannot.training import holdout, lessons
lazy from fishannot.training.detector.trainer import Trainer, TrainingPlan, create_run
lazy from fishannot.training.previews import preview, worth_showing
lazy from fishannot.training.scoring import fitting_cut, ranking

CHECKPOINT_INTERVAL_S = 20.0
_MIN_FINE_TUNING_STEPS = 60
"""The length of the learning rate's warmup."""
_MIN_STEPS_FROM_IMAGENET = 200


def train_model(
    footage: Sequence[Footage], out: Path, settings: TrainSettings, overwrite: bool = False, spent_s: float = 0
) -> Iterator[TrainingProgress]:
    """Train a model and write it to `out`. The last report holds the outcome.

    `spent_s` of the time budget has already gone on opening the videos. An interrupted run resumes when it is given
    the same footage, labels and settings.
    """
    if problem := shortfall(footage, settings.no_labels, settings.tracker):
        raise TrainingError(problem)
    check_place(out, overwrite)
    base = None if settings.start == defaults.IMAGENET else find_model(settings.start)
    if base and settings.size not in (None, base.card.size):
        raise TrainingError(f"{settings.start} is a {base.card.size} model; a {settings.size} one starts from imagenet")
    job = _TrainingJob(footage, settings, base, time.monotonic() - spent_s)
    if base and settings.tracker:
        reports = train_tracker(footage, out, overwrite, base, job.deadline, settings.steps, settings.seed)
    else:
        reports = job.train_detector(out, overwrite)
    for report in reports:
        yield job.add_time_estimate(report)


class _TrainingJob:
    def __init__(
        self, footage: Sequence[Footage], settings: TrainSettings, base: Model | None, start_time: float
    ) -> None:
        self._footage = footage
        self._settings = settings
        self._base = base
        self._start_time = start_time
        self._budget_s = 60 * settings.minutes
        self.deadline = math.inf if settings.steps else start_time + self._budget_s
        self._step_progress = 0.0
        self._config = base.card.config if base else CONFIGS[PYRAMID, settings.size or "small"]

    def add_time_estimate(self, report: TrainingProgress) -> TrainingProgress:
        if report.outcome:
            return replace(report, share_done=1)
        if self._settings.steps:
            progress = self._step_progress
            seconds_left = (time.monotonic() - self._start_time) * (1 - progress) / progress if progress else 0
            return replace(report, seconds_left=seconds_left, share_done=progress)
        seconds_left = max(self.deadline - time.monotonic(), 0)
        return replace(report, seconds_left=seconds_left, share_done=1 - seconds_left / self._budget_s)

    def train_detector(self, out: Path, overwrite: bool) -> Iterator[TrainingProgress]:
        settings = self._settings
        base = self._base
        checkpoint = Checkpoint(self._footage, repr(settings), not settings.no_labels, base)
        state = checkpoint.load()
        yield TrainingProgress("Carrying on" if state else "Starting")
        torch.manual_seed(settings.seed)
        base_network = load_network(base).to(best_device()) if base else None
        network = load_network(base) if base else build_network(self._config, pretrained=True)
        record = base and base.card.data.get("learned")
        start = lessons.Start(
            self._config.pixel_count,
            self._budget_s,
            create_run(base_network) if base_network else None,
            base.card.cut if base else lessons.FRESH_CUT,
            fine_tuning=bool(base),
            learned=holdout.learned_in(record, self._footage),
            step_count=settings.steps,
            seed=settings.seed,
        )
        if settings.no_labels:
            plan = yield from lessons.without_labels(self._footage, start, settings.refine)
        else:
            plan = yield from lessons.from_labels(self._footage, start)

        trainer = Trainer(network, plan, settings.seed, start.run)
        if state:
            trainer.stepper.load_state(state.arrays)
            plan.score_threshold = state.score_threshold
        validation_start = time.monotonic()
        initial_run = start.run or create_run(trainer.stepper.averaged_network)
        initial_ap50 = ranking(initial_run, plan.validation_examples, start.pixels).ap50
        schedule = self._create_schedule(plan, state, time.monotonic() - validation_start)
        saved_time = time.monotonic()
        for report in trainer.train(schedule):
            self._step_progress = trainer.progress
            if time.monotonic() - saved_time >= CHECKPOINT_INTERVAL_S:
                checkpoint.save(TrainingState(trainer.stepper.export_state(), trainer.progress, plan.score_threshold))
                saved_time = time.monotonic()
            yield report

        yield TrainingProgress("Comparing before and after")
        network = trainer.select_network()
        run = create_run(network)
        threshold = fitting_cut(run, spread(plan.held_out, start.tests), start.pixels, plan.score_threshold)
        outcome = Outcome(
            out,
            before=initial_ap50 if base else None,
            after=ranking(run, plan.validation_examples, start.pixels).ap50,
            held_out=len(plan.held_out),
            by_people=not settings.no_labels,
            pictures=[
                (preview(example, start.run, start.pixels, start.cut), preview(example, run, start.pixels, threshold))
                for example in worth_showing(plan.held_out)
            ],
            step_count=trainer.stepper.step_count,
            min_step_count=_MIN_FINE_TUNING_STEPS if base else _MIN_STEPS_FROM_IMAGENET,
        )
        card = self._create_card(plan, threshold, outcome, trainer.stopped_early)
        card.data["learned"] = holdout.recorded(record, self._footage, plan.examples)
        save_model(out, card, network.export_weights() | (base.linking_weights() if base else {}), overwrite)
        checkpoint.discard()
        yield TrainingProgress("Done", outcome=outcome)

    def _create_schedule(self, plan: TrainingPlan, state: TrainingState | None, validation_s: float) -> Schedule:
        """With a time budget, leave time for the final comparison, which takes a few times `validation_s`."""
        if self._settings.steps:
            return Schedule(self._settings.steps)
        reserve_s = 3 + 0.02 * min(self._budget_s, 300) + 5 * validation_s
        progress = state.progress if state else 0
        # A resumed run has read its frames again in full, so it saves time only on the steps.
        self.deadline -= progress * max(self.deadline - reserve_s - time.monotonic(), 0)
        return Schedule(plan.step_limit, self.deadline - reserve_s, progress)

    def _create_card(self, plan: TrainingPlan, score_threshold: float, outcome: Outcome, stopped_early: bool) -> Card:
        settings = self._settings
        data = {
            "videos": [item.video.path.name for item in self._footage],
            "labels": "automatic" if settings.no_labels else "by people",
            "frames": len(plan.examples),
            "fish": sum(len(example.boxes) for example in plan.examples),
        }
        card_settings = {
            "from": Path(settings.start).name,
            "minutes": None if settings.steps else settings.minutes,
            "refine": list(settings.refine),
            "steps": outcome.step_count,
            "seed": settings.seed,
            "stopped_early": stopped_early,
            "device": best_device().type,
            "date": date.today().isoformat(),
            "fishannot": __version__,
        }
        scores = {
            "summary": outcome.text,
            "ap50_before": outcome.before and round(outcome.before, 1),
            "ap50_after": round(outcome.after, 1),
        }
        return Card(self._config.size, score_threshold, data, card_settings, scores, self._config.architecture)
