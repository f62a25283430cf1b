"""Training a species model, and choosing the one that suggestions come from."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFileDialog, QWidget

from fishannot import defaults
from fishannot.detection.model_directory import CARD
from fishannot.species.folder import SpeciesModel, species_folder
from fishannot.species.settings import SpeciesSettings
from fishannot_app.background.namer import Namer
from fishannot_app.background.species_trainer import SpeciesTrainer
from fishannot_app.dialogs.base import FormDialog, paragraph, side_button
from fishannot_app.layouts import row


class TrainSpeciesDialog(FormDialog):
    def __init__(self, window: QWidget, trainer: SpeciesTrainer) -> None:
        super().__init__(window, "Train a species model")
        self._trainer, self.network = trainer, QComboBox()
        self.minutes = QDoubleSpinBox(decimals=2, minimum=defaults.MIN_MINUTES, maximum=defaults.MAX_MINUTES)
        self.minutes.setValue(defaults.MINUTES)
        self.network.addItems(list(defaults.SPECIES_NETWORKS))
        self.grey = QCheckBox("Ignore colour, for a mix of grey and colour cameras")
        self.background = QCheckBox("Learn false detections from the reviewed frames")
        self.form.addRow(
            paragraph(
                "It learns from the named tracks of the listed videos, except the test split. You can work meanwhile."
            )
        )
        self.form.addRow("Minutes", self.minutes)
        self.form.addRow("Network", self.network)
        self.form.addRow(self.grey)
        self.form.addRow(self.background)

    def apply(self) -> None:
        ticks = {"grey": self.grey.isChecked(), "background": self.background.isChecked()}
        self._trainer.train(SpeciesSettings(self.minutes.value(), self.network.currentText(), **ticks))


class ChooseSpeciesModelDialog(FormDialog):
    def __init__(self, window: QWidget, namer: Namer) -> None:
        super().__init__(window, "Species model")
        self._namer, self.models = namer, QComboBox()
        self.models.addItem("None: only the tracks that I name")
        for card in sorted(species_folder().glob(f"[!.]*/{CARD}"), reverse=True):
            self.models.addItem(card.parent.name, str(card.parent))
        if namer.chosen:
            self._choose(namer.chosen)
        self.form.addRow("Suggest from", row(self.models, side_button("Another…", self._browse)))

    def _choose(self, path: str) -> None:
        if self.models.findData(path) < 0:
            self.models.addItem(path, path)
        self.models.setCurrentIndex(self.models.findData(path))

    def _browse(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "A species model's folder"):
            self._choose(path)

    def apply(self) -> None:
        self._namer.use(SpeciesModel.open(path) if (path := self.models.currentData()) else None)
