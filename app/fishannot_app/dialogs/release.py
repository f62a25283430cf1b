"""The dialog for a dataset release. It can be closed to mend what its checks found, and opened again."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QModelIndex, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from fishannot.datasets.checks import Fault, Finding
from fishannot.datasets.settings import ReleaseSettings
from fishannot.datasets.staging import MANIFEST, check_place, safe_names
from fishannot.errors import FishannotError, counted
from fishannot.formats.layout import Labelled
from fishannot.formats.table import Report
from fishannot.model.placing import SPLITS, TEST, TRAIN
from fishannot_app import theme, wording
from fishannot_app.background.gathering import FROM_FILE
from fishannot_app.background.releaser import Releaser
from fishannot_app.dialogs.base import LastingDialog, Notes, buttons_row, confirm, paragraph, side_button, tab_page
from fishannot_app.dialogs.release_options import Options
from fishannot_app.layouts import tabs
from fishannot_app.panels.places import PlaceList
from fishannot_app.panels.tables import Cells, plain_table
from fishannot_app.places import WRONG_COLOUR, Place
from fishannot_app.session import Session

_SPLIT_COLUMN = 0


class ReleaseDialog(LastingDialog):
    place_chosen = Signal(object, object)
    """With all the places, and the one to start from."""

    def __init__(self, window: QWidget, session: Session, releaser: Releaser) -> None:
        super().__init__(window, "Export a dataset release", 1060, 620)
        self._session, self.releaser = session, releaser
        self._boxes: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
        self._shown: object = None
        self._report: Report | None = None
        self._failure = ""
        self._accepted: set[Finding] = set()
        """The problems that were listed when the user chose to write despite them."""
        self.options, self.notes, self.status = Options(), Notes(4), paragraph()
        self._videos = Cells[Labelled](session, self._video_cells, "Split", "Video", "Site", "From", "Tracks", "Boxes")
        self._species = Cells[str](session, self._species_cells, "In Test", "Species", "Release as", TRAIN, TEST)
        self._videos.editable[2] = lambda each, site: releaser.place(each.video.path, each.placing._replace(site=site))
        self._species.editable[2] = self._rename
        self._videos.stands_out = lambda each: each.placing.split == TEST
        self.videos, self.species, self.checks = (
            _table(self._videos),
            _table(self._species),
            PlaceList(session, wide=True),
        )
        self.balance, self.despite = (
            side_button("Balance again", releaser.balance),
            QCheckBox("Write it despite these problems"),
        )
        self.checks.model.stands_out = lambda place: Fault(place.kind).stops
        self.tabs = tabs(
            Videos=tab_page(self.videos, "Click a split to change it, or a site to type another.", self.balance),
            Species=tab_page(self.species, "Click under “Release as” to rename. Species with one name are merged."),
            Checks=tab_page(
                self.checks, "Those in colour stop the release. Click one to go to the place.", self.despite
            ),
        )
        self.export, self._close, self._cancel, self._open = map(
            QPushButton, ("Export…", "Close", "Cancel", "Show the folder")
        )
        body, layout = QHBoxLayout(), QVBoxLayout(self)
        body.addWidget(self.options)
        body.addWidget(self.tabs, 1)
        layout.setContentsMargins(20, 12, 20, 16)
        layout.setSpacing(10)
        layout.addLayout(body, 1)
        layout.addWidget(self.notes)
        layout.addLayout(buttons_row(self.status, self._open, self._close, self._cancel, self.export))
        self._connect()

    def _connect(self) -> None:
        releaser = self.releaser
        self.despite.toggled.connect(self._accept_problems)
        for signal in (self.options.changed, self.despite.toggled):
            signal.connect(lambda: releaser.choose(self._settings()))
        for signal in (releaser.changed, releaser.writer.changed):
            signal.connect(self._show)
        self.videos.clicked.connect(self._click_video)
        self.species.clicked.connect(lambda index: self.species.edit(index) if index.column() == 2 else None)
        self.checks.chosen.connect(lambda place: self.place_chosen.emit(self.checks.all, place))
        self.export.clicked.connect(self._export)
        self._close.clicked.connect(self.hide)
        self._cancel.clicked.connect(releaser.writer.stop)
        self._open.clicked.connect(
            lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._report.path if self._report else ""))
        )
        releaser.written.connect(self._finish)
        releaser.failed.connect(self._fail)

    def present(self, afresh: bool = True) -> None:
        self._report = None
        self.releaser.refresh(afresh and not self.releaser.writer.busy)
        super().present()
        self._show()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and not self.releaser.busy:
            self.releaser.refresh()

    def _settings(self) -> ReleaseSettings:
        return replace(self.options.applied_to(self.releaser.settings), despite_problems=self.despite.isChecked())

    def _video_cells(self, each: Labelled) -> tuple[object, ...]:
        source = self.releaser.get_source(each.video.path)
        return (
            each.placing.split,
            each.annotations.name,
            each.placing.site,
            source,
            len(each.tracks),
            each.tracks.box_count,
        )

    def _species_cells(self, name: str) -> tuple[object, ...]:
        new = self.releaser.settings.rename.get(name, name)
        train, test = (self._boxes[split][" ".join(new.split())] for split in SPLITS)
        return f"{test / (train + test):.0%}" if train + test else "", name, new, train, test

    def _rename(self, old: str, new: str) -> None:
        wishes = {**self.releaser.settings.rename, old: new}
        self.releaser.choose(replace(self._settings(), rename={a: b for a, b in wishes.items() if b not in ("", a)}))

    def _click_video(self, index: QModelIndex) -> None:
        each = self._videos.rows[index.row()]
        if index.column() == _SPLIT_COLUMN and self.releaser.draft:
            self.releaser.place(
                each.video.path, each.placing._replace(split=TEST if each.placing.split == TRAIN else TRAIN)
            )
        elif index.column() in self._videos.editable:
            self.videos.edit(index)

    def _place(self, finding: Finding) -> Place:
        fault, _, video, rate, track, spot, remark = finding
        if spot is None:
            return Place(fault.value, remark, video, rate)
        own = track if self.releaser.get_source(video) != FROM_FILE else None
        detail = f"track {track}" + f": {remark}" * bool(remark)
        return Place(fault.value, detail, video, rate, spot.frame, own, ((spot.box, fault.value, WRONG_COLOUR),))

    def _show_draft(self) -> None:
        draft = self._shown = self.releaser.draft
        videos, findings = (draft.videos, draft.findings) if draft else ([], [])
        self._boxes = {split: Counter() for split in SPLITS}
        for each in videos:
            names, species = each.tracks.species()
            self._boxes[each.placing.split].update(dict(zip(names, np.bincount(species).tolist(), strict=True)))
        self._videos.show(videos)
        self._species.show(self.releaser.species)
        self.checks.list(list(map(self._place, findings)), self.checks.kinds.currentData())
        if not draft or any(finding.fault.stops and finding not in self._accepted for finding in findings):
            self.despite.setChecked(False)
        grave = [finding.fault for finding in findings if finding.fault.stops]
        self.despite.setVisible(any(fault is not Fault.BOTH_SPLITS for fault in grave))
        self.tabs.setTabText(2, f"Checks: {counted(len(grave), 'problem')}" if grave else f"Checks ({len(findings):,})")

    def _show(self) -> None:
        releaser, writing = self.releaser, self.releaser.writer.busy
        if releaser.draft is not self._shown:
            self._report, self._failure = None, ""
            self._show_draft()
        if not releaser.busy:
            self.notes.list(self._report.warnings if self._report else releaser.notes)
        text, role = self._status()
        self.status.setText(text)
        theme.set_role(self.status, role)
        self.export.setEnabled(releaser.draft is not None and not releaser.draft.obstacles and not releaser.reading)
        for widget, visible in ((self.export, not writing), (self._cancel, writing), (self._open, bool(self._report))):
            widget.setVisible(visible)
        for part in (self.options, self.tabs):
            part.setEnabled(not writing)

    def _status(self) -> tuple[str, str]:
        releaser, draft = self.releaser, self.releaser.draft
        if self._failure:
            return self._failure, "warning"
        if self._report:
            return self._news(self._report), "good"
        if releaser.writer.busy:
            return (
                f"Writing… {wording.share(releaser.writer.share_done or 0)}. You can close this and carry on working.",
                "muted",
            )
        if releaser.reading:
            return f"Reading the videos… {wording.share(releaser.share_read)}", "muted"
        if draft is None:
            return releaser.problem[:1].upper() + releaser.problem[1:], "warning"
        if draft.obstacles:
            return "It cannot be written yet: see the Checks tab.", "warning"
        counts = Counter(each.placing.split for each in draft.videos)
        return "   ·   ".join(
            f"{x}: {counted(counts[x], 'video')}, {self._boxes[x].total():,} boxes" for x in SPLITS
        ), ""

    def _news(self, report: Report) -> str:
        work = f"{counted(report.tracks, 'track')} and {counted(report.boxes, 'box', 'boxes')}"
        return f"Wrote {work} to {report.path}, and read them back."

    def _finish(self, report: Report) -> None:
        self._report = report
        self._show()
        if not self.isVisible():
            self._session.noticed.emit("\n".join([self._news(report), *report.warnings]), False)

    def _fail(self, error: Exception) -> None:
        self._failure = f"Nothing was written. {error}"
        self._show()
        if not self.isVisible():
            self._session.noticed.emit(self._failure, True)

    def _accept_problems(self) -> None:
        self._accepted = set(self.releaser.draft.findings) if self.releaser.draft else set()

    def _export(self) -> None:
        """An empty folder or an earlier release is the place itself. Any other gets a new folder inside."""
        self.options.share.interpretText()
        self.releaser.settings = settings = self._settings()
        start = self._session.clip.video.path.parent.parent if self._session.clip else Path.home()
        if not (name := QFileDialog.getExistingDirectory(self, "Choose where to put the release", str(start))):
            return
        out = Path(name)
        try:
            if not (out / MANIFEST).exists() and next(out.iterdir(), None):
                out /= safe_names([f"{settings.title} {settings.version}"])[0]
            check_place(out, overwrite=True)
        except (FishannotError, OSError) as error:
            self._fail(error)
            return
        if (out / MANIFEST).exists():
            confirm(self, "Replace the release", f"Replace all of {out}?", "Replace", lambda: self._write(out))
        else:
            self._write(out)

    def _write(self, out: Path) -> None:
        self._report, self._failure = None, ""
        self.releaser.write(out)


def _table(model: Cells[Labelled] | Cells[str]) -> QTableView:
    table = plain_table(model)
    table.horizontalHeader().setDefaultSectionSize(80)
    table.setColumnWidth(2, 190)
    table.setColumnWidth(3, 100)
    return table
