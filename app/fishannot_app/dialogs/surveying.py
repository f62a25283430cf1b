"""The small dialogs of a survey: the period, joining chapters, and exporting the tables."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLineEdit, QScrollArea, QWidget

from fishannot import edits
from fishannot.datasets.staging import safe_names
from fishannot.errors import EditError, FishannotError, first_few
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import Progress
from fishannot.model.survey import Period
from fishannot.survey.campaign import file_names
from fishannot.survey.taxa import with_families
from fishannot.video.chapters import check_whole, files_of, joined
from fishannot_app import theme, wording
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.dialogs.base import FormDialog, paragraph, side_button
from fishannot_app.layouts import row
from fishannot_app.player import Player
from fishannot_app.session import Session

_USUAL_S = 3600


class PeriodDialog(FormDialog):
    """Where there is no period yet, it proposes one from the camera's motion."""

    def __init__(self, window: QWidget, session: Session, player: Player, finder: Worker) -> None:
        super().__init__(window, "The period that counts")
        assert session.clip
        self._session, self._player, self._video = session, player, session.clip.video
        self._finder, self.news = finder, paragraph("Nothing outside it is counted.")
        self.start, self.end = QLineEdit(), QLineEdit()
        self.form.addRow(self.news)
        self.form.addRow("Landing", row(self.start, side_button("Show", lambda: self._show(self.start))))
        self.form.addRow("End", row(self.end, side_button("Show", lambda: self._show(self.end))))
        self.form.addRow(
            row(
                side_button("Propose from the camera's motion", self._find),
                side_button("Make it 60 minutes", self._usual),
            )
        )
        self._fill(session.period or Period(0, None))
        for field in (self.start, self.end):
            field.textEdited.connect(self._finder.stop)
        self.finished.connect(self._finder.stop)
        if session.period is None and not self._video.image_names:
            self._find()

    def _fill(self, period: Period) -> None:
        self.start.setText(wording.clock(period.start_s, 2))
        self.end.setText("" if period.end_s is None else wording.clock(period.end_s, 2))

    def _find(self) -> None:
        def progressed(news: Progress | list[Period]) -> None:
            if isinstance(news, Progress):
                self.news.setText(f"Looking for the landing and the hauling… {wording.share(news.share or 0)}")
            elif news:
                self._fill(news[0])
                self._show(self.start)
                self.news.setText(
                    "The camera lay still between these times. Check them; nothing outside them is counted."
                )
            else:
                self.news.setText("The camera never lies still here. Type the times.")

        self._finder.stop()
        self._finder.run("", ChildJob("fishannot.jobs.period:find_period", self._video), progressed)

    def _show(self, field: QLineEdit) -> None:
        if (seconds := wording.seconds_in(field.text())) is not None:
            self._player.pause()
            self._player.go_to(round(seconds * self._session.grid.rate))

    def _usual(self) -> None:
        start_s = wording.seconds_in(self.start.text()) or 0
        self._fill(Period(start_s, start_s + _USUAL_S))

    def apply(self) -> None:
        start_s, end_s = (wording.seconds_in(field.text()) for field in (self.start, self.end))
        if start_s is None or end_s is None:
            raise EditError("A period needs a start and an end, each as a time such as 25:30 or 1:25:30.")
        assert self._session.clip
        self._session.refresh(edits.set_period(self._session.clip, Period(start_s, end_s)))


class JoinDialog(FormDialog):
    def __init__(self, window: QWidget, catalogue: Catalogue, on_screen: Path) -> None:
        super().__init__(window, "Join chapters")
        self._catalogue, self.first, self.last = catalogue, QComboBox(), QComboBox()
        self._paths = sorted(
            {file for path in catalogue.present for file in files_of(path) if file.parent == on_screen.parent}
        )
        for box, chosen in ((self.first, files_of(on_screen)[0]), (self.last, self._paths[-1])):
            box.addItems([path.name for path in self._paths])
            box.setCurrentIndex(self._paths.index(chosen) if chosen in self._paths else 0)
        self.form.addRow(
            paragraph(
                "They will play, track and count as one deployment. Work on a single chapter stays with that chapter."
            )
        )
        self.form.addRow("First", self.first)
        self.form.addRow("Last", self.last)

    def apply(self) -> None:
        check_whole(whole := joined(self._paths[self.first.currentIndex()], self._paths[self.last.currentIndex()]))
        self._catalogue.join(whole)


class CampaignDialog(FormDialog):
    def __init__(self, window: QWidget, name: str, folder: Path, write: Callable[[Path, str], None]) -> None:
        super().__init__(window, "Export counts and lengths")
        self.setMinimumWidth(560)
        self._write, self._start = write, folder.parent
        self.campaign, self.folder, self.replacing = (
            QLineEdit(name),
            QLineEdit(str(folder)),
            QCheckBox("Replace the tables that are there"),
        )
        self.form.addRow(
            paragraph(
                "One set of tables for all the listed videos: tidy CSV for R, GlobalArchive's, and EventMeasure points."
            )
        )
        self.form.addRow("Campaign", self.campaign)
        self.form.addRow("Folder", row(self.folder, side_button("Choose…", self._browse)))
        self.form.addRow(self.replacing)
        self.replacing.hide()

    def _browse(self) -> None:
        self.folder.setText(
            QFileDialog.getExistingDirectory(self, "Folder for the tables", self.folder.text()) or self.folder.text()
        )

    def apply(self) -> None:
        if not self.folder.text().strip() or not (name := self.campaign.text().strip()):
            raise FishannotError("It needs a campaign's name and a folder.")
        folder = self._start / self.folder.text().strip()
        if not self.replacing.isChecked() and any(
            (folder / file).exists() for file in file_names(safe_names([name])[0])
        ):
            self.replacing.show()
            raise FishannotError("That folder has such tables already. Choose another, or replace them.")
        self._write(folder, name)


class FamilyDialog(FormDialog):
    """Asks for the family of each label, saves the answers in the vocabulary, and calls `export_again`."""

    def __init__(self, window: QWidget, session: Session, labels: list[str], export_again: Callable[[], None]) -> None:
        super().__init__(window, "Families for CheckEM")
        self._session = session
        self._export_again = export_again
        self.fields = {label: QLineEdit() for label in labels}
        self.form.addRow(
            paragraph(
                "CheckEM drops rows without a family, so its three tables are not written yet. Type each family, or"
                " cancel and choose Survey > Import a species list."
            )
        )
        content = QWidget()
        content_form = QFormLayout(content)
        for label, field in self.fields.items():
            content_form.addRow(theme.label(label), field)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setWidget(content)
        self.form.addRow(scroll_area)

    def apply(self) -> None:
        families = {label: " ".join(field.text().split()) for label, field in self.fields.items()}
        if missing_labels := [label for label, family in families.items() if not family]:
            raise FishannotError(f"Type a family for {first_few(missing_labels)}.")
        self._session.change_vocabulary(lambda vocabulary: with_families(vocabulary, families))
        self._export_again()
