"""The two sources of a video's labels: its work in a project, and the sidecar file beside it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fishannot.edits import export_annotations
from fishannot.errors import FishannotError, counted
from fishannot.formats import fit_to_video
from fishannot.formats.layout import Labelled, labels_beside, read_labels
from fishannot.labels.threshold import apply_threshold
from fishannot.model import Annotations
from fishannot.model.survey import Period
from fishannot.store import Clip
from fishannot.video import Video

type Warn = Callable[[str], None]


@dataclass(eq=False)
class LabelSource:
    """The result of loading one source. Its warnings and its error matter only if the policy selects it."""

    labels: Labelled | None = None
    warnings: list[str] = field(default_factory=list)
    error: FishannotError | None = None
    has_import: bool = False
    """Of a project: a label file was imported into it."""
    period: Period | None = None
    """Of a project. It is a setting of the video, so it applies whichever source is selected."""


def load_project_labels(clip: Clip, threshold: float | None) -> LabelSource:
    """Load the clip's tracks at `threshold`, or all of them for None.

    `labels` is None without tracks, reviewed frames, a run or an import: nothing then says that the video has no fish.
    """
    source = LabelSource(has_import=clip.coverage.has_import(), period=clip.survey.current.period)
    annotations, hidden_count = export_annotations(clip, threshold)
    if hidden_count:
        source.warnings.append(f"{clip.video.path}: {counted(hidden_count, 'track')} below the confidence cut left out")
    if threshold is not None:
        species_thresholds = clip.vocabulary.current.cuts
        annotations = apply_threshold(
            annotations, threshold, clip.video.path, source.warnings.append, species_thresholds
        )
    labels = Labelled(clip.video, annotations, clip.placing)
    if labels.tracks or annotations.reviewed or clip.coverage.get_current():
        source.labels = labels
    return source


def load_sidecar_labels(video: Video, rate: float | None, threshold: float | None) -> LabelSource:
    """Load the sidecar file's tracks at `threshold`, or all of them for None. `rate` is for a file without one."""
    source = LabelSource()
    try:
        annotations = read_sidecar(video, rate, source.warnings.append)
    except FishannotError as error:
        return LabelSource(error=error)
    if annotations and threshold is not None:
        annotations = apply_threshold(annotations, threshold, video.path, source.warnings.append)
    source.labels = Labelled(video, annotations) if annotations else None
    return source


def read_sidecar(video: Video, rate: float | None, warn: Warn) -> Annotations | None:
    """Read every row of the label file beside `video`, if there is one. `rate` is for a file that declares none."""
    if (path := labels_beside(video.path)) is None:
        return None
    annotations = fit_to_video(read_labels(path, video.path, rate), video, path)
    for warning in annotations.warnings:
        warn(warning)
    return replace(annotations, warnings=[])
