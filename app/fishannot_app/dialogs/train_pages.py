"""The three pages of the Train dialog: what to learn from, how it is going, and what came of it."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from fishannot import defaults
from fishannot.errors import counted
from fishannot.jobs.progress import time_left
from fishannot.model import Array
from fishannot.training.reports import Outcome, TrainingProgress
from fishannot.training.truth import Footage, shortfall
from fishannot_app import theme
from fishannot_app.dialogs.base import paragraph
from fishannot_app.dialogs.plots import plain_plot
from fishannot_app.layouts import row

_MAX_POINTS = 600


def _column(page: QWidget, *parts: QWidget | QHBoxLayout, grow: Sequence[object] = ()) -> None:
    column = QVBoxLayout(page)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(10)
    for part in parts:
        stretch = int(any(part is each for each in grow))
        column.addWidget(part, stretch) if isinstance(part, QWidget) else column.addLayout(part, stretch)


class Setup(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._footage: list[Footage] = []
        self._mode_picked = False
        self.videos = QListWidget()
        self.with_labels = QRadioButton("Learn from the frames that I labelled or marked as reviewed")
        self.without_labels = QRadioButton("Learn without labels, from the footage alone")
        self.tracker = QRadioButton("Teach the tracker from the tracks that I corrected (a minute or two)")
        self.minutes = QDoubleSpinBox(decimals=1, minimum=0.5, maximum=defaults.MAX_MINUTES, suffix=" minutes")
        self.minutes.setValue(defaults.MINUTES)
        self.start_from, self.note = theme.label(role="muted"), paragraph(role="warning")
        time = row(theme.label("Take at most"), self.minutes, QWidget(), self.start_from, stretch=2)
        heading = theme.label("Teach it your fish", "title")
        intro = paragraph("Training runs on this computer while you work. A few frames are held back to test it on.")
        modes = self.with_labels, self.without_labels, self.tracker
        _column(self, heading, intro, self.videos, *modes, time, self.note, grow=[self.videos])
        for mode in modes:
            mode.clicked.connect(self._pick_mode)
        self.videos.itemChanged.connect(self.changed)
        self.minutes.valueChanged.connect(self.changed)

    def _pick_mode(self) -> None:
        self._mode_picked = True
        self.changed.emit()

    def clear(self) -> None:
        self._footage = []
        self.videos.clear()

    def add(self, footage: Footage, problem: str, for_testing: bool) -> None:
        labels = f"{counted(len(footage.labelled), 'labelled frame')}" if footage.labelled else "no labels"
        labels += f", {counted(len(footage.corrected), 'corrected track')}" * bool(footage.corrected)
        item = QListWidgetItem(
            f"{footage.video.path.name}   ·   {problem or labels}" + "   ·   kept for testing" * for_testing
        )
        item.setCheckState(Qt.CheckState.Unchecked if for_testing else Qt.CheckState.Checked)
        self._footage.append(footage)
        self.videos.addItem(item)
        if not self._mode_picked:
            (self.without_labels if shortfall(self.chosen, False) else self.with_labels).setChecked(True)

    @property
    def chosen(self) -> list[Footage]:
        ticked = (self.videos.item(k).checkState() is Qt.CheckState.Checked for k in range(self.videos.count()))
        return [footage for footage, tick in zip(self._footage, ticked, strict=True) if tick]

    @property
    def obstacle(self) -> str:
        if not self.chosen:
            return "Tick at least one video."
        if not (problem := shortfall(self.chosen, self.without_labels.isChecked(), self.tracker.isChecked())):
            return ""
        advice = " Press W for a frame worth correcting, fix its boxes, and press C to mark it as reviewed."
        return f"{problem[0].upper()}{problem[1:]}.{advice * self.with_labels.isChecked()}"


class Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def show_bgr(self, pixels: Array | None) -> None:
        self.image = QImage()
        if pixels is not None:
            height, width = pixels.shape[:2]
            self.image = QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_BGR888).copy()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.image.isNull():
            place = self.image.rect()
            place.setSize(place.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
            place.moveCenter(self.rect().center())
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(place, self.image)


class PictureRow(QHBoxLayout):
    def __init__(self) -> None:
        super().__init__()
        self.pictures = [Picture() for _ in range(3)]
        for picture in self.pictures:
            self.addWidget(picture, 1)

    def show_bgr(self, pictures: Sequence[Array]) -> None:
        for place, picture in enumerate(self.pictures):
            picture.show_bgr(pictures[place] if place < len(pictures) else None)


class Running(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.stage, self._left, self._caption = theme.label(role="heading"), theme.label(role="muted"), paragraph()
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self.losses: list[tuple[float, float]] = []
        self._plot = plain_plot("minutes", "loss (lower is better)")
        self._curve = self._plot.plot(pen=pg.mkPen("#5fb4f2", width=2), antialias=True)
        self.examples, self._minutes = PictureRow(), 1.0
        top = row(self.stage, self._left)
        self.warnings = paragraph(role="warning")
        _column(
            self,
            top,
            self._bar,
            self.warnings,
            self._plot,
            self._caption,
            self.examples,
            grow=[self._plot, self.examples],
        )
        self._plot.setMaximumHeight(280)

    def begin(self, minutes: float, resuming: bool) -> None:
        self._minutes = minutes
        self._plot.setXRange(0, minutes, padding=0.01)
        self.warnings.setText("")
        if not resuming:
            self.losses = []
            self._curve.setData([], [])
            self._caption.setText("")
            self.examples.show_bgr([])
        self.report(TrainingProgress("Starting", 60 * minutes))

    def report(self, progress: TrainingProgress) -> None:
        self.stage.setText(progress.stage)
        self.warnings.setText("\n".join([self.warnings.text(), *progress.warnings]).strip())
        self.warnings.setVisible(bool(self.warnings.text()))
        self._left.setText(time_left(progress.seconds_left))
        self._bar.setValue(round(1000 * progress.share_done))
        if progress.loss is not None:
            now = progress.share_done * self._minutes
            self.losses = [point for point in self.losses if point[0] < now]
            smooth = 0.8 * self.losses[-1][1] + 0.2 * progress.loss if self.losses else progress.loss
            if len(self.losses) > 1 and now - self.losses[-2][0] < self._minutes / _MAX_POINTS:
                self.losses.pop()
            self.losses.append((now, smooth))
            self._curve.setData(*map(list, zip(*self.losses, strict=True)))
        if progress.pictures:
            self._caption.setText(f"What it finds now on frames that it does not learn from: AP50 {progress.score:.1f}")
            self.examples.show_bgr(progress.pictures)


class Result(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.verdict, self.figures = theme.label(role="title"), paragraph()
        self.before, self.after, self._warnings = PictureRow(), PictureRow(), paragraph(role="warning")
        self._titles = titles = theme.label("Before", "heading"), theme.label("After", "heading")
        rows = titles[0], self.before, titles[1], self.after
        _column(self, self.verdict, self.figures, self._warnings, *rows, grow=[self.before, self.after])

    def report(self, outcome: Outcome, warnings: list[str]) -> None:
        self._warnings.setText("\n".join(warnings))
        self._warnings.setVisible(bool(warnings))
        if outcome.undertrained:
            self.verdict.setText("Training was too short to learn")
        else:
            self.verdict.setText("The new model did worse" if outcome.worse else "Your model is ready")
        fate = "Auto-annotate now uses it" if outcome.is_usable else "Auto-annotate keeps the earlier one"
        self.figures.setText(f"{outcome.text}.\nIt is in the Models menu as {outcome.path.name}. {fate}.")
        for title in self._titles:
            title.setVisible(bool(outcome.pictures))
        self.before.show_bgr([before for before, _ in outcome.pictures])
        self.after.show_bgr([after for _, after in outcome.pictures])
