"""What each command does. Imports wait until a command needs them."""

import math
import os
import sys
import time
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fishannot import defaults
from fishannot.errors import ChecksError, FishannotError, RateError, counted
from fishannot.machine import DEVICE_VARIABLE, collect_garbage_seldom, wished_device

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from fishannot.api import Report
    from fishannot.jobs.progress import Countdown, Progress
    from fishannot.tracking import TrackingSettings


def window(options: Namespace, annotate_at_once: bool = False) -> int:
    from fishannot_app.main import run

    return run(options.inputs, annotate_at_once)


def demo(_: Namespace) -> int:
    from fishannot.simulation import demo_clip
    from fishannot_app.system import check_window_can_open

    check_window_can_open()
    print("Preparing the simulated clip...", file=sys.stderr)
    return window(Namespace(inputs=[demo_clip()]), annotate_at_once=True)


def annotate(options: Namespace) -> int:
    from fishannot.jobs.batch import annotate_all
    from fishannot.jobs.cluster import LOOPBACK, Cluster, is_loopback
    from fishannot.jobs.settings import AnnotateSettings

    def tell(report: Report) -> None:
        line.write("")
        if report.failures:
            complain(report.failures[0])
        elif report.skipped:
            _warn(*report.warnings)
            _say(report.path, "already done" + "; --overwrite does it again" * (not options.overwrite))
        else:
            _tell(report)

    settings = _settings(AnnotateSettings, options, tracking=_tracking(options))
    collect_garbage_seldom()
    _use_device(options)
    cluster = None
    if options.listen and options.slurm is None:
        raise FishannotError("--listen is for the scheduler that --slurm starts")
    if options.scheduler is not None or options.slurm is not None:
        cluster = Cluster(options.scheduler, options.slurm, options.listen or LOOPBACK)
        if options.slurm is not None and is_loopback(cluster.listen):
            _warn("only jobs on this machine can reach the scheduler; for others, give its name with --listen")
    with _ProgressLine() as line:
        wishes: dict[str, Any] = _output(options, "dive_rotation", "deployments") | {"cluster": cluster}
        reports = annotate_all(options.inputs, options.out, settings, on_progress=line.show, on_report=tell, **wishes)
    return 1 if any(report.failures for report in reports) else 0


def track(options: Namespace) -> int:
    from fishannot import api
    from fishannot.video.naming import result_names

    out = options.out / f"{result_names([options.video])[options.video]}.csv"
    wishes = _output(options, "dive_rotation", "rate", "model")
    _tell(api.track(options.video, options.detections, out, _tracking(options), **wishes))
    return 0


def train(options: Namespace) -> int:
    from fishannot import api
    from fishannot.jobs.progress import time_left

    def show(progress: api.TrainingProgress) -> None:
        _warn(*progress.warnings)
        line.write(f"{progress.stage}  {progress.share_done:.0%}  {time_left(progress.seconds_left)}")

    _use_device(options)
    settings = _settings(api.TrainSettings, options)
    with _ProgressLine() as line:
        outcome = api.train(options.inputs, options.out, settings, overwrite=options.overwrite, on_progress=show)
    if outcome.undertrained:
        _warn("the run was too short to learn; raise --minutes or --steps")
    elif outcome.worse:
        _warn(f"the new model scores below {options.start}; more labels or more time may help")
    _say(outcome.path, outcome.text)
    return 0


def convert(options: Namespace) -> int:
    from fishannot.jobs import convert as job

    wishes = _output(options, "dive_rotation", "video", "rate", "format")
    with _ProgressLine() as line:
        report = job.convert(options.source, options.out, on_progress=line.show_stage, **wishes)
    _tell(report)
    return 1 if report.failures else 0


def release(options: Namespace) -> int:
    from fishannot.datasets.settings import ReleaseSettings
    from fishannot.jobs import release as job

    settings = _settings(ReleaseSettings, options, sites=dict(options.site), rename=dict(options.rename))
    wishes = _output(options, "labels_rate")
    try:
        with _ProgressLine() as line:
            report = job.release(options.inputs, options.out, settings, on_progress=line.show_stage, **wishes)
    except RateError as error:
        complain(error, "--labels-rate")
        return 1
    _tell(report)
    return 0


def evaluate(options: Namespace) -> int:
    import json

    from fishannot.evaluation.scores import ScoreSettings
    from fishannot.evaluation.summary import as_text
    from fishannot.jobs import evaluate as job

    settings = _settings(ScoreSettings, options, max_boxes=options.max_boxes and int(options.max_boxes))
    scores = job.evaluate(options.truth, options.results, settings, rate=options.rate)
    _warn(*scores.warnings)
    print(json.dumps(scores.figures()) if options.json else "\n".join(as_text(scores)))
    return 0


def train_species(options: Namespace) -> int:
    from fishannot.jobs import train_species as job
    from fishannot.species.settings import SpeciesSettings

    _use_device(options)
    settings = _settings(SpeciesSettings, options)
    with _ProgressLine() as line:
        outcome = job.train_species(
            options.inputs, options.out, settings, overwrite=options.overwrite, on_progress=line.show_stage
        )
    _warn(*outcome.warnings)
    _say(outcome.path, outcome.text)
    return 0


def classify(options: Namespace) -> int:
    from fishannot.jobs import classify as job

    _use_device(options)
    wishes = _output(options, "rate")
    with _ProgressLine() as line:
        report = job.classify(options.inputs, options.model, options.out, on_progress=line.show_stage, **wishes)
    _tell(report)
    return 0


def count(options: Namespace) -> int:
    from fishannot.jobs import count as job

    campaign = job.count(options.inputs, options.out, **_output(options, "campaign", "species_list", "rate"))
    _warn(*campaign.warnings)
    species = {count.species for each in campaign.deployments for count in each.counts}
    _say(campaign.path, f"{counted(len(campaign.deployments), 'deployment')}, {len(species)} species")
    return 0


def doctor(_: Namespace) -> int:
    from fishannot.cli.doctor import examine

    return 0 if examine() else 1


def complain(error: FishannotError | str, rate_option: str = "--rate") -> None:
    hint = f"; give it with {rate_option}" if isinstance(error, RateError) and error.fits is None else ""
    if isinstance(error, RateError) and error.fits:
        hint = ". If that is right, correct the rate in the file"
    if isinstance(error, ChecksError):
        hint = ". Mend that, or see --despite-problems, --resplit and --train"
    print(f"fishannot: error: {error}{hint}", file=sys.stderr)


def _use_device(options: Namespace) -> None:
    """For every network that the command comes to load."""
    if options.device != defaults.DEVICE:
        os.environ[DEVICE_VARIABLE] = wished_device(options.device)


def _tracking(options: Namespace) -> TrackingSettings:
    from fishannot.tracking import TrackingSettings

    return TrackingSettings(options.tracker.lower(), options.min_states, options.keep_still)


def _settings[Settings: "DataclassInstance"](kind: type[Settings], options: Namespace, **others: Any) -> Settings:
    """Each of its fields comes from the option of that name, unless it is among the `others`."""
    return kind(
        **{each.name: getattr(options, each.name) for each in fields(kind) if each.name not in others}, **others
    )


def _output(options: Namespace, *more: str) -> dict[str, Any]:
    """The options of every command that writes tracks, and these."""
    return {name: getattr(options, name) for name in ("min_confidence", "overwrite", *more)}


def _tell(report: Report) -> None:
    _warn(*report.warnings)
    for failure in report.failures:
        complain(failure)
    left_out = f"; {report.tracks_left_out} below the confidence cut left out" if report.tracks_left_out else ""
    _say(report.path, f"{counted(report.tracks, 'track')}, {counted(report.boxes, 'box', 'boxes')}{left_out}")


def _warn(*warnings: str) -> None:
    for warning in warnings:
        print(f"fishannot: warning: {warning}", file=sys.stderr)


def _say(path: Path, news: str) -> None:
    print(f"{path}: {news}", flush=True)


class _ProgressLine:
    """One line that rewrites itself on a terminal, and stays out of logs."""

    def __init__(self) -> None:
        self._countdowns: dict[Path, Countdown] = {}
        self._width, self._video, self._heard_at = 0, Path(), -math.inf
        self._told_stage = False

    def __enter__(self) -> _ProgressLine:
        return self

    def __exit__(self, *_: object) -> None:
        self.write("")

    def show(self, video: Path, progress: Progress) -> None:
        """Of several videos under way, it keeps to one until that falls silent."""
        from fishannot.jobs.progress import Countdown

        if progress.stage and not self._told_stage and not sys.stderr.isatty():
            self._told_stage = True
            print(f"fishannot: {progress.stage}", file=sys.stderr)
        if video == self._video or time.monotonic() > self._heard_at + 1:
            self._video, self._heard_at = video, time.monotonic()
            left = self._countdowns.setdefault(video, Countdown()).text(progress)
            self.write(f"{video.name}  {progress.done / progress.total:.0%}  {progress.stage or left}")

    def show_stage(self, progress: Progress) -> None:
        self.write(progress.stage if progress.share is None else f"{progress.share:.0%}  {progress.stage}")

    def write(self, text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text:{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = len(text)
