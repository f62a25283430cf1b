"""The Models menu: choosing, importing and exporting."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from fishannot import defaults
from fishannot.detection import model_registry
from fishannot.errors import FishannotError
from fishannot_app import wording
from fishannot_app.background.runner import Runner
from fishannot_app.session import Session


class Models(QObject):
    changed = Signal()

    def __init__(self, window: QWidget, session: Session, runner: Runner) -> None:
        super().__init__(session)
        self._window, self._session, self._runner = window, session, runner
        self._listed: list[QAction] = []
        runner.settings = replace(runner.settings, model=model_registry.chosen_model())

    @property
    def chosen(self) -> str:
        return str(self._runner.settings.model)

    @property
    def has_weights(self) -> bool:
        return self.chosen not in defaults.MOTION_MODELS

    def choose(self, name: str | Path) -> None:
        """For Auto-annotate, now and after a restart."""
        settings = self._runner.settings
        small_fish = settings.small_fish and name not in defaults.MOTION_MODELS
        self._runner.settings = replace(settings, model=str(name), small_fish=small_fish)
        try:
            model_registry.choose_model(str(name))
        except FishannotError as error:
            self._session.complain(error)
        self.changed.emit()

    def list_in(self, menu: QMenu, before: QAction) -> None:
        """The user's own models, as they are each time that the menu opens."""

        def relist() -> None:
            for action in self._listed:
                menu.removeAction(action)
                action.deleteLater()
            self._listed = [entry(path) for path in model_registry.own_models()]
            menu.insertActions(before, self._listed)

        def entry(path: Path) -> QAction:
            action = QAction(wording.caption(path.name), menu, checkable=True, checked=str(path) == self.chosen)
            action.setEnabled(not self._runner.busy)
            action.triggered.connect(lambda: self.choose(path))
            return action

        menu.aboutToShow.connect(relist)

    def ask_import(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Import a model's folder"):
            try:
                model = model_registry.import_model(Path(folder))
            except FishannotError as error:
                self._session.complain(error)
                return
            self.choose(model.path)
            self._session.noticed.emit(f"Imported {model.path.name}. Auto-annotate now uses it.", False)

    def ask_export(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Export the chosen model into a folder"):
            try:
                model = model_registry.find_model(self.chosen)
                copy = model.copy_to(model_registry.free_place(model.path.name, Path(folder)))
            except FishannotError as error:
                self._session.complain(error)
                return
            self._session.noticed.emit(f"Exported the model to {copy.path}.", False)
