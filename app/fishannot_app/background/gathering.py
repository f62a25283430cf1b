"""Reading the work on many videos, one at a time between the window's other business."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fishannot.errors import FishannotError, RateError
from fishannot.formats.layout import Labelled, split_around
from fishannot.labels.policy import resolve_labels
from fishannot.labels.sources import LabelSource, load_project_labels, load_sidecar_labels
from fishannot.model import Placing
from fishannot.store import Clip
from fishannot.video import Video
from fishannot.video.remembering import open_remembered
from fishannot_app.catalogue import Catalogue
from fishannot_app.tasks import Task

FROM_WINDOW = "this window"
FROM_FILE = "its file"
FROM_BOTH = "both"


class Gathered(NamedTuple):
    path: Path
    video: Video | None
    placing: Placing
    labels: Labelled | None = None
    """Those that count, from the window's work or the file beside the video."""
    source: str = ""
    """Where `labels` come from: FROM_WINDOW, FROM_FILE or FROM_BOTH."""
    has_import: bool = False
    warnings: Sequence[str] = ()
    error: str = ""
    """Why the video or its labels cannot be read."""

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *filter(None, [self.error])]


def placing_of(path: Path, clip: Clip | None) -> Placing:
    """What its work says, or else the folder that it lies in."""
    return clip.placing if clip and clip.placing.split else Placing(split_around(path) or split_around(path.parent))


def describe_label_error(error: FishannotError) -> str:
    return f"{error}. Import it, to give the rate" if isinstance(error, RateError) else str(error)


def gather(
    catalogue: Catalogue,
    paths: Sequence[Path],
    cut: float | None,
    with_labels: bool,
    on_video: Callable[[Gathered], None],
    on_end: Callable[[FishannotError | None], None],
) -> Task:
    """Without `with_labels`, the label files beside the videos are ignored."""

    def load_files() -> Iterator[tuple[Gathered, LabelSource]]:
        for path in paths:
            try:
                video = open_remembered(path)
            except FishannotError as error:
                yield Gathered(path, None, placing_of(path, None), error=str(error)), LabelSource()
                continue
            sidecar = load_sidecar_labels(video, None, cut) if with_labels else LabelSource()
            yield Gathered(path, video, placing_of(path, None)), sidecar

    def resolve(loaded: tuple[Gathered, LabelSource]) -> None:
        result, sidecar = loaded
        warnings: list[str] = []
        try:
            if result.video:
                with catalogue.visiting(result.video) as clip:
                    project = load_project_labels(clip, cut) if clip else LabelSource()
                    result = result._replace(placing=placing_of(result.path, clip), has_import=project.has_import)
                labels = resolve_labels(project, sidecar, warnings.append)
                source = FROM_WINDOW if labels is project.labels else FROM_BOTH
                if labels and sidecar.labels and labels.tracks is sidecar.labels.tracks:
                    source = FROM_FILE
                result = result._replace(labels=labels, source=source, warnings=warnings)
        except FishannotError as error:
            result = result._replace(error=describe_label_error(error))
        on_video(result)

    return Task(catalogue, load_files, resolve, on_end)
