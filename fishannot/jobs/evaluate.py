"""Scoring results against the truth, whatever files or rates they come in."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from fishannot import defaults
from fishannot.errors import FishannotError, FormatError, counted, first_few
from fishannot.evaluation.scores import Scores, ScoreSettings, score
from fishannot.evaluation.sides import Comparison
from fishannot.formats import fit_to_video
from fishannot.formats.fitting import missing_rate
from fishannot.formats.split_directories import get_dataset_root
from fishannot.jobs.aligning import aligned
from fishannot.jobs.inputs import is_project
from fishannot.jobs.pairing import Entry, entry_beside, paired, results_in, truth_in, video_entry
from fishannot.jobs.progress import Progress
from fishannot.jobs.settings import AnnotateSettings
from fishannot.jobs.sources import Warn
from fishannot.model import Annotations, PackedTracks
from fishannot.video import open_video


def evaluate(
    truth: str | Path, results: str | Path, settings: ScoreSettings | None = None, *, rate: float | None = None
) -> Scores:
    """Score a file, a folder or a project against another. `rate` is for files that declare none."""
    warnings: list[str] = []
    scores = score(
        _compared(get_dataset_root(Path(truth)), Path(results), rate, warnings.append), settings or ScoreSettings()
    )
    return replace(scores, warnings=[*dict.fromkeys(warnings), *scores.warnings])


def _compared(truth: Path, results: Path, rate: float | None, warn: Warn) -> list[Comparison]:
    these, those = truth_in(truth, results, warn), results_in(results, truth, warn)
    if not these:
        wanted = "work that a person drew, imported or checked" if is_project(truth) else "annotation files"
        raise FormatError(f"{truth}: holds no {wanted}")
    one_file = len(those) == 1 and not results.is_dir()
    partners = [*those] if one_file and len(these) == 1 else paired(these, those)
    if lost := [x for x, partner in zip(these, partners, strict=True) if not partner]:
        names = first_few(PurePosixPath(entry.name).name for entry in lost)
        news = f"{results}: has no results for {counted(len(lost), 'video')} of the truth: {names}"
        if not (one_file and any(partners)) or is_project(results):
            raise FormatError(news)
        warn(f"{news}. Only its own video was scored")
    spare = [x for x in those if x.source.suffix.lower() in (".csv", results.suffix.lower()) or x.annotations]
    if (count := len(spare) - len(these)) > 0:
        warn(f"{results}: {counted(count, 'video has', 'videos have')} no truth, and were not scored")
    return [aligned(x, partner, rate, warn) for x, partner in zip(these, partners, strict=True) if partner]


def score_videos(
    videos: Sequence[Path],
    truth: Path | list[Entry] | None,
    results: Path | list[Entry] | AnnotateSettings,
    settings: ScoreSettings,
    rate: float | None,
) -> Iterator[Progress | Scores]:
    """Those of these videos that have a truth: by default, the labels beside them. `results` may be a model to run."""
    warnings, wanted = list[str](), [video_entry(path) for path in videos]
    if truth is None:
        found = list(map(entry_beside, videos))
    else:
        found = _for_videos(wanted, truth_in(truth, None, warnings.append) if isinstance(truth, Path) else truth, truth)
    these = [entry._replace(video=x.video, name=x.name) for entry, x in zip(found, wanted, strict=True) if entry]
    if not these:
        raise FishannotError(f"There is no truth for {'these videos' if videos[1:] else videos[0].name} in that place")
    if len(these) < len(videos):
        warnings.append(f"{counted(len(videos) - len(these), 'video')} without a truth left out")
    if isinstance(results, AnnotateSettings):
        these = _drop_training_videos(these, results, warnings.append)
        partners = []
        for done, entry in enumerate(these):
            these[done] = entry._replace(annotations=entry.read())
            partners.append((yield from _run(these[done], results, rate, done, len(these))))
    else:
        given = truth if isinstance(truth, Path) else None
        partners = _for_videos(
            these, results_in(results, given, warnings.append) if isinstance(results, Path) else results, results
        )
    comparisons = []
    for entry, partner in zip(these, partners, strict=True):
        if partner is None:
            raise FishannotError(f"There are no results for {PurePosixPath(entry.name).name} in that place")
        comparisons.append(both := aligned(entry, partner, rate, warnings.append))
        if not (both.truth.rate or both.truth.image_names) and (both.truth.tracks or both.found.tracks):
            raise missing_rate(both.truth, entry.source)  # its errors could not be shown on their pictures
        yield Progress(len(comparisons), len(these), stage="Comparing")
    scores = score(comparisons, settings)
    yield replace(scores, warnings=[*dict.fromkeys(warnings), *scores.warnings])


def _for_videos(videos: Sequence[Entry], entries: list[Entry], place: object) -> list[Entry | None]:
    """One file that was chosen for one video may have any name."""
    chosen = isinstance(place, Path) and not place.is_dir() and not is_project(place)
    return [*entries] if chosen and len(videos) == len(entries) == 1 else paired(videos, entries)


def _drop_training_videos(entries: list[Entry], settings: AnnotateSettings, warn: Warn) -> list[Entry]:
    """Return the entries whose labels the model has not learned from."""
    from fishannot.detection.model_registry import find_model
    from fishannot.training.holdout import learned_in
    from fishannot.training.truth import Footage

    data = {} if settings.model in defaults.MOTION_MODELS else find_model(settings.model).card.data
    seen = [x.video for x in entries if x.video and learned_in(data.get("learned"), [Footage(open_video(x.video))])]
    if not seen:
        return entries
    message = f"The model was trained on {first_few(path.name for path in seen)}"
    if data.get("labels") == "automatic":
        warn(f"{message}, without labels; it may score lower on other footage")
        return entries
    if len(seen) == len(entries):
        raise FishannotError(f"{message}; score it on videos that it has not learned from")
    warn(f"{message}, so {counted(len(seen), 'video was', 'videos were')} left out")
    return [entry for entry in entries if entry.video not in seen]


def _run(
    entry: Entry, settings: AnnotateSettings, rate: float | None, done: int, total: int
) -> Generator[Progress, None, Entry | None]:
    from fishannot.jobs.annotate import annotate_video

    assert entry.video and entry.annotations
    video, tracks = open_video(entry.video), []
    rate = fit_to_video(replace(entry.annotations, rate=entry.annotations.rate or rate), video, entry.source).rate
    assert rate
    for progress in annotate_video(video, replace(settings, rate=rate)):
        tracks += [track for track in progress.tracks if track.confidence >= defaults.MIN_KEPT_CONFIDENCE]
        yield Progress(round(100 * (done + (progress.share or 0))), 100 * total, stage=f"Annotating {video.path.name}")
    found = PackedTracks.of(replace(track, id=place) for place, track in enumerate(tracks))
    return video_entry(entry.video, Annotations(found, rate, image_names=dict(enumerate(video.image_names))))
