"""Training in the background."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import Signal

from fishannot import defaults
from fishannot.detection.model_registry import free_place
from fishannot.errors import FishannotError
from fishannot.jobs.process import ChildJob
from fishannot.jobs.settings import TrainSettings
from fishannot.labels.sources import LabelSource, load_sidecar_labels
from fishannot.model.placing import TEST
from fishannot.training.reports import TrainingProgress
from fishannot.training.truth import Footage, combined
from fishannot.video import Video
from fishannot.video.remembering import open_remembered
from fishannot_app.background.gathering import describe_label_error, placing_of
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.session import Session
from fishannot_app.tasks import Task


class Trainer(Worker):
    progressed = Signal(object)
    failed = Signal(object)
    stopped = Signal()

    def __init__(self, session: Session, catalogue: Catalogue) -> None:
        super().__init__(session, for_one_video=False)
        self._catalogue = catalogue
        self._survey: Task | None = None

    def survey(self, on_video: Callable[[Footage, str, bool], None], on_end: Callable[[list[str]], None]) -> None:
        """Each listed video's labels, what went wrong with them, and whether it is in the test split."""
        paths, problems = self._catalogue.present, list[str]()

        def opened() -> Iterator[tuple[Video, LabelSource]]:
            for path in paths:
                try:
                    video = open_remembered(path)
                except FishannotError as error:
                    problems.append(str(error))
                    continue
                yield video, load_sidecar_labels(video, None, defaults.CONFIDENCE_CUT)

        def with_own_work(loaded: tuple[Video, LabelSource]) -> None:
            video, sidecar = loaded
            footage = Footage(video)
            for_testing = False
            problem = ""
            try:
                with self._catalogue.visiting(video) as clip:
                    for_testing = placing_of(video.path, clip).split == TEST
                    footage = combined(video, clip, sidecar, problems.append)
            except FishannotError as error:
                problem = describe_label_error(error)
            on_video(footage, problem, for_testing)

        if self._survey:
            self._survey.abandon()
        self._survey = Task(self, opened, with_own_work, lambda error: on_end([str(error)] if error else problems))

    def start(self, footage: list[Footage], settings: TrainSettings) -> None:
        first = footage[0].video
        subject = first.name if len(footage) == 1 else Path(first.path).parent.name
        out = free_place(f"{datetime.now():%Y-%m-%d %H.%M} {subject}")
        job = ChildJob("fishannot.jobs.train:train_model", footage, out, settings)
        self.run("Training", job, self._progress, self.failed.emit)

    def _progress(self, progress: TrainingProgress) -> None:
        self.share_done = progress.share_done
        self.progressed.emit(progress)

    def stop(self) -> None:
        if self.busy:
            super().stop()
            self.stopped.emit()
