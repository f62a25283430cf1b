"""The Train dialog. It can be closed while it works, and opened again."""

from pathlib import Path

from PySide6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from fishannot import defaults
from fishannot.errors import FishannotError
from fishannot.jobs.settings import TrainSettings
from fishannot.training.reports import TrainingProgress
from fishannot_app.background.trainer import Trainer
from fishannot_app.dialogs.base import LastingDialog, buttons_row, side_button
from fishannot_app.dialogs.models import Models
from fishannot_app.dialogs.train_pages import Result, Running, Setup
from fishannot_app.session import Session


class TrainDialog(LastingDialog):
    def __init__(self, window: QWidget, session: Session, trainer: Trainer, models: Models) -> None:
        super().__init__(window, "Train a model", 860, 560)
        self._session, self._trainer, self._models = session, trainer, models
        self.setup, self.running, self.outcome = Setup(), Running(), Result()
        self._pages = QStackedWidget()
        for page in (self.setup, self.running, self.outcome):
            self._pages.addWidget(page)
        self.start, self.cancel = side_button("", self._start), side_button("Cancel", trainer.stop)
        self._close = side_button("", self.hide)
        column = QVBoxLayout(self)
        column.setContentsMargins(20, 16, 20, 16)
        column.setSpacing(14)
        column.addWidget(self._pages, 1)
        column.addLayout(buttons_row(None, self._close, self.cancel, self.start))
        self._surveying = self._unseen = False
        self._news, self._warnings = "", list[str]()
        self._stopped: object = None
        self.setup.changed.connect(self._show_state)
        models.changed.connect(self._show_state)
        trainer.progressed.connect(self._progress)
        trainer.failed.connect(self._fail)
        trainer.stopped.connect(self._show_stopped)

    def present(self) -> None:
        """A result that came while the dialog was closed is shown once."""
        if not self._trainer.busy and not self._unseen:
            self._surveying, self._news = True, ""
            self.setup.clear()
            self._trainer.survey(self.setup.add, self._surveyed)
            self._pages.setCurrentWidget(self.setup)
        self._unseen = False
        self._show_state()
        super().present()

    def _surveyed(self, problems: list[str]) -> None:
        self._surveying, self._news = False, "\n".join(problems[:3])
        self._show_state()

    def _settings(self) -> TrainSettings:
        start = self._models.chosen if self._models.has_weights else defaults.STARTER
        return TrainSettings(
            self.setup.minutes.value(),
            self.setup.without_labels.isChecked(),
            start,
            tracker=self.setup.tracker.isChecked(),
        )

    def _request(self) -> object:
        settings = self._settings()
        return settings, [(each.video.fingerprint, settings.no_labels or each.truth) for each in self.setup.chosen]

    def _start(self) -> None:
        self.running.begin(self.setup.minutes.value(), resuming=self._stopped == self._request())
        self._stopped, self._news, self._warnings = self._request(), "", []
        self._trainer.start(self.setup.chosen, self._settings())
        self._turn_to(self.running)

    def _show_stopped(self) -> None:
        resumes = " With the same choices it carries on from where it was, even after a restart."
        self._news = "Stopped." + resumes * (not self.setup.tracker.isChecked())
        self._turn_to(self.setup)

    def _progress(self, progress: TrainingProgress) -> None:
        self.running.report(progress)
        self._warnings += progress.warnings
        if outcome := progress.outcome:
            self._stopped, self._unseen = None, not self.isVisible()
            if outcome.is_usable:
                self._models.choose(outcome.path)
            self.outcome.report(outcome, self._warnings)
            self._turn_to(self.outcome)
            if self._unseen:
                self._session.noticed.emit(
                    f"{self.outcome.verdict.text()}. {self.outcome.figures.text()}", not outcome.is_usable
                )

    def _fail(self, error: FishannotError) -> None:
        self._news = f"Training stopped: {error}"
        self._turn_to(self.setup)
        if not self.isVisible():
            self._session.noticed.emit(self._news, True)

    def _turn_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        self._show_state()

    def _show_state(self) -> None:
        page, obstacle = self._pages.currentWidget(), "Opening the videos…" if self._surveying else self.setup.obstacle
        self.setup.note.setText(obstacle or self._news)
        self.setup.start_from.setText(f"Starts from: {Path(self._settings().start).name}")
        self.start.setText(
            "Resume" if self._stopped == self._request() and not self.setup.tracker.isChecked() else "Train"
        )
        self.start.setVisible(page is self.setup)
        self.start.setEnabled(not obstacle)
        self.cancel.setVisible(page is self.running)
        self._close.setText("Hide" if page is self.running else "Close")
