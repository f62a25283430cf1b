"""Auto-annotate into files: one video, or many that share the workers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from fishannot import defaults
from fishannot.detection.model_registry import find_model
from fishannot.errors import FishannotError
from fishannot.formats import describe_video
from fishannot.formats.table import Report
from fishannot.jobs import log, results
from fishannot.jobs.annotate import annotate_video
from fishannot.jobs.cluster import Cluster, ClusterWorkers
from fishannot.jobs.detectors import make_detector
from fishannot.jobs.inputs import ignore_regions_in, paths_of, videos_in
from fishannot.jobs.progress import Progress
from fishannot.jobs.receipts import Receipts, footage_at
from fishannot.jobs.settings import AnnotateSettings
from fishannot.jobs.workers import LocalWorkers, Workers
from fishannot.model import Annotations
from fishannot.model.coverage import Coverage
from fishannot.model.regions import Region, outside
from fishannot.video import Video, open_video
from fishannot.video.chapters import recordings
from fishannot.video.naming import result_names

_VIDEOS_ON_A_CLUSTER = 32


@dataclass(frozen=True)
class Output:
    min_confidence: float
    dive_rotation: bool
    ignored: tuple[Region, ...] = ()


def annotate_into(
    video: Video,
    report: Report,
    settings: AnnotateSettings,
    output: Output,
    workers: Workers | None,
    on_progress: Callable[[Progress], None] | None,
) -> Report:
    report.warnings += video.warnings
    traced_from = output.min_confidence if report.path.suffix.lower() == ".csv" else math.inf
    with closing(annotate_video(video, settings, workers, traced_from)) as job:
        # What fails at once does so before any folder is made.
        early = [next(job)]
        while not (early[-1].done or early[-1].stage):
            early.append(next(job))
        coverage = Coverage()
        kept = (
            replace(x, tracks=[y for track in x.tracks if (y := outside(output.ignored, track))])
            for x in _up_to_the_last(chain(early, job), coverage)
        )
        tracks = results.above_cut(kept, output.min_confidence, report, on_progress)
        found = describe_video(Annotations(tracks, video.grid(settings.rate).rate, coverage=coverage), video)
        results.write(found, report, output.dive_rotation)
        next(job, None)  # only now may it drop its checkpoints
        return report


def _up_to_the_last(job: Iterator[Progress], coverage: Coverage) -> Iterator[Progress]:
    """Yield the reports up to the one that settles the last frame, and keep `coverage` up to date with them."""
    for progress in job:
        if progress.coverage:
            coverage.ranges = progress.coverage.ranges
        yield progress
        if progress.settled == progress.total:
            return


def annotate_all(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    settings: AnnotateSettings | None = None,
    *,
    cluster: Cluster | None = None,
    deployments: bool = False,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
    dive_rotation: bool = False,
    on_progress: Callable[[Path, Progress], None] | None = None,
    on_report: Callable[[Report], None] | None = None,
) -> list[Report]:
    """Write `out/<name>.csv` for each video, several at a time. `on_progress` may be called from any thread.

    A bad input does not stop the rest: its report has `failures`. A result that an earlier run finished is `skipped`.
    """
    settings, reports, videos = settings or AnnotateSettings(), list[Report](), list[Path]()
    outputs = defaultdict[Path, Output](lambda: Output(float(min_confidence), dive_rotation))
    # A wrong model is one mistake, not one for each video.
    run = make_detector(settings, settings.rate).identity, settings.identity, settings.tracking.constraints.identity
    if settings.model not in defaults.MOTION_MODELS:
        find_model(settings.model).check()

    def tell(report: Report) -> None:
        reports.append(report)
        if on_report:
            on_report(report)

    def annotate(path: Path, target: Path) -> Report:
        try:
            footage = footage_at(path)
            report, video = results.begin(target, overwrite), open_video(path.absolute() if cluster else path)
            annotate_into(video, report, settings, outputs[path], workers, on_progress and partial(on_progress, path))
        except Exception as error:
            cause = str(error if isinstance(error, FishannotError) else log.report(error))
            return Report(target, failures=[cause if path.name in cause else f"{path}: {cause}"])
        receipts.add(footage, target, outputs[path], report.warnings)
        return report

    for path in paths_of(inputs):
        try:
            videos += videos_in(path)
            outputs |= {x: replace(outputs[x], ignored=tuple(own)) for x, own in ignore_regions_in(path).items()}
        except FishannotError as error:
            tell(Report(path, failures=[str(error)]))
    if deployments:
        wholes = recordings(videos)
        for whole, files in wholes.items():
            ignored = dict.fromkeys(region for x in (whole, *files) for region in outputs[x].ignored)
            outputs[whole] = replace(outputs[whole], ignored=tuple(ignored))
        videos = list(wholes)
    left, receipts = {}, Receipts(Path(out), run, overwrite)
    for video, name in result_names(videos).items():
        target = Path(out, f"{name}.csv")
        if (warnings := receipts.warnings_of(video, target, outputs[video])) is not None:
            tell(Report(target, warnings=warnings, skipped=True))
        else:
            left[video] = target
    with ExitStack() as stack:
        workers: Workers | None = None
        each_report: Iterator[Report] = map(annotate, left, left.values(), strict=True)
        if left and (cluster or len(left) > 1):
            workers = ClusterWorkers(cluster) if cluster else LocalWorkers(settings)
            pool = ThreadPoolExecutor(_VIDEOS_ON_A_CLUSTER if cluster else workers.count + 1, "video")
            stack.callback(pool.shutdown)
            stack.callback(workers.close)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            each_report = pool.map(annotate, left, left.values())
        for report in each_report:
            tell(report)
    if not any(report.failures for report in reports):
        receipts.end_batch()
    return reports
