"""Opening a labelled dataset's folder as a new project."""

import os
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from fishannot.errors import FishannotError, counted
from fishannot.files import PROJECT_SUFFIX, is_writable
from fishannot.formats.table import Report
from fishannot.jobs.inventory import Inventory
from fishannot.jobs.outputs import making_project
from fishannot.jobs.process import ChildJob
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.dialogs.base import FormDialog, Notes, RateField, paragraph, side_button
from fishannot_app.layouts import row
from fishannot_app.session import Session


class DatasetDialog(FormDialog):
    def __init__(
        self,
        window: QWidget,
        session: Session,
        catalogue: Catalogue,
        worker: Worker,
        folder: Path,
        inventory: Inventory,
    ) -> None:
        super().__init__(window, "Open a labelled dataset")
        self.setMinimumWidth(620)
        self._session, self._catalogue, self._worker, self._folder = session, catalogue, worker, folder
        self._asks = bool(inventory.without_rate)
        splits = ", ".join(f"{number} in {split}" for split, number in inventory.videos.items() if split)
        videos = counted(inventory.videos.total(), "video") + f" ({splits})" * bool(splits)
        work = f"{counted(inventory.tracks, 'track')}, {counted(inventory.boxes, 'box', 'boxes')}"
        species = counted(len(inventory.species), "species", "species")
        self.summary = paragraph(f"{videos}, of which {inventory.labelled} have labels: {work}, {species}.", role="")
        home = folder.parent if is_writable(folder.parent) else Path.home()
        places = (home / f"{folder.name}{f' {k}' * (k > 1)}{PROJECT_SUFFIX}" for k in count(1))
        earlier = None
        while (free := next(places)).exists():
            earlier = free
        self.path, self.rate, notes = QLineEdit(str(free)), RateField(), Notes(6)
        self.form.setSpacing(10)
        self.form.addRow(paragraph(f"Make a project of {folder.name}", "heading"))
        self.form.addRow(self.summary)
        self.form.addRow(paragraph("The project keeps the labels and the splits. The folder is not changed."))
        self.form.addRow("Project", row(self.path, side_button("Choose…", self._browse)))
        if self._asks:
            lacking = counted(len(inventory.without_rate), "file gives", "files give")
            example = next(iter(inventory.without_rate)).name
            self.form.addRow(
                paragraph(
                    f"{lacking} no rate, such as {example}. Give the rate that they were annotated at.", "warning"
                )
            )
            self.form.addRow("Annotation rate", self.rate)
            self.rate.setValue(next(filter(None, inventory.without_rate.values()), 0))
        self.form.addRow(notes)
        notes.list([each.replace(f"{folder}{os.sep}", "") for each in inventory.warnings])
        self.others: dict[str, Callable[[], None]] = {"Only open the videos": partial(catalogue.add, [folder])}
        if earlier:
            self.others["Open the earlier project"] = partial(catalogue.add, [earlier])

    def _browse(self) -> None:
        options = QFileDialog.Option.DontConfirmOverwrite
        if name := QFileDialog.getSaveFileName(
            self, "New project", self.path.text(), f"*{PROJECT_SUFFIX}", options=options
        )[0]:
            self.path.setText(name)

    def apply(self) -> None:
        if not (text := self.path.text().strip()):
            raise FishannotError("The project needs a name.")
        path = self._folder.parent / os.path.expanduser(text.removesuffix(PROJECT_SUFFIX) + PROJECT_SUFFIX)  # noqa: PTH111
        if os.path.lexists(path):
            raise FishannotError(f"{path}: already exists; choose another name, so that no work is replaced")
        rate, session, catalogue = self.rate.require() if self._asks else None, self._session, self._catalogue

        def progressed(news: object) -> None:
            if isinstance(news, Report):
                told = [f"Imported {counted(news.tracks, 'track')} into {path.name}.", *news.failures, *news.warnings]
                catalogue.add([path], lambda _: session.noticed.emit("\n".join(told), len(told) > 1))

        fill = partial(ChildJob, "fishannot.jobs.importing:import_dataset", self._folder, rate, False)
        self._worker.run(f"Importing {self._folder.name}", making_project(path, fill), progressed)
