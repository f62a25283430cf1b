"""The counts of the video on screen: a row for each species, its count over time, and the period."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QMouseEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from fishannot.errors import FishannotError, counted
from fishannot.formats.layout import labels_beside
from fishannot.model import Array
from fishannot.survey.counts import Count
from fishannot_app import theme, wording
from fishannot_app.controls import push_button
from fishannot_app.counter import Counter
from fishannot_app.layouts import column, row
from fishannot_app.panels.tables import Cells, plain_table
from fishannot_app.player import Player
from fishannot_app.session import Session


class _Plot(QWidget):
    """A click goes to the highest frame near it."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player = player
        self.series: Array = np.zeros(1, int)
        self.colour = theme.ACCENT
        self.setFixedHeight(44)
        player.frame_shown.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        width, height, series = self.width(), self.height(), self.series
        peaks = (
            np.maximum.reduceat(series, np.arange(width) * len(series) // width) / max(series.max(), 1) * (height - 2)
        )
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.tint(theme.colours.field))
            for x in np.flatnonzero(peaks).tolist():
                painter.fillRect(QRectF(x, height - max(peaks[x], 1), 1, height), theme.swatch(self.colour))
            painter.fillRect(
                QRectF((self._player.frame + 0.5) / len(series) * width, 0, 1, height), theme.tint(theme.colours.text)
            )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        first, last = (int(max(event.position().x() + x, 0) / self.width() * len(self.series)) for x in (-2, 2))
        self._player.pause()
        self._player.go_to(first + int(np.append(self.series[first : last + 1], 0).argmax()))


class CountsPanel(QWidget):
    def __init__(self, session: Session, player: Player, counter: Counter, commands: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._player, self._counter = session, player, counter
        self.species: str | None = None
        """The one whose row is chosen."""
        self._model = Cells[Count](session, self._format_row, "MaxN", "Species", "")
        self.table, self.plot, self.facts = plain_table(self._model), _Plot(player), theme.label(role="muted")
        self.table.setColumnWidth(2, 24)
        self.table.setMinimumHeight(70)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.facts.setWordWrap(True)
        self.period = push_button("", commands["period"])
        self.begin, self.export = (
            push_button("Confirm MaxN", commands["confirm_counts"], True),
            push_button("Export…", commands["export_counts"]),
        )
        self.confirm, self.skip = push_button("Confirm  (Y)", commands["accept"], True), push_button("Skip")
        self.skip.clicked.connect(counter.go_on)
        self.table.clicked.connect(lambda index: self._choose(self._model.rows[index.row()]))
        column(
            self, self.period, self.table, self.plot, self.facts, row(self.begin, self.confirm, self.skip, self.export)
        )
        self._sidecar_path: Path | None = None
        session.outdated.connect(lambda changed: self._find_sidecar() if changed is None else None)
        counter.changed.connect(self._show)
        self._show_buttons()  # all four together would widen the side of the window

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _format_row(self, count: Count) -> tuple[object, str, str]:
        if not self._counter.tally.coverage.is_finished:
            return f"≥ {count.max_n}", count.species, ""
        return count.max_n, count.species, "✓" if count.confirmed else ""

    def _list_limits(self) -> list[str]:
        """Return a line for each reason why these are not the whole video's counts."""
        is_finished, is_complete, analyzed_fraction = self._counter.tally.coverage
        lines = []
        if not is_finished or is_complete is False:
            state = "Some frames could not be analysed" if is_finished else "Unfinished, so there is no MaxN"
            lines.append(
                state if analyzed_fraction is None else f"{state}: {wording.share(analyzed_fraction)} analysed"
            )
        clip = self._session.clip
        if clip and not clip.coverage.has_import() and self._sidecar_path:
            lines.append(f"The tables also read {self._sidecar_path.name}; import it to count it here")
        return lines

    def _find_sidecar(self) -> None:
        self._sidecar_path = None
        with suppress(FishannotError):  # the export reports it
            self._sidecar_path = labels_beside(self._session.clip.video.path) if self._session.clip else None

    def _choose(self, count: Count) -> None:
        self.species = count.species
        if self._session.counting:
            self._counter.begin(count.species)
        else:
            self._player.pause()
            self._player.go_to(count.peak)
            self._show()

    def _show(self) -> None:
        if not self.isVisible():
            return
        session, (counts, _, problem, _), period = self._session, self._counter.tally, self._session.period
        self.species = session.counting or self.species
        count = self._counter.count_of(self.species) or next(iter(counts), None)
        self._model.show(counts)
        if count:
            self.table.selectRow([each.species for each in counts].index(count.species))
            self.plot.series, self.plot.colour = count.series, session.species_colour(count.species)
        self.plot.setVisible(bool(count))
        self.plot.update()
        facts = problem or (self._facts(count) if count else "There are no fish to count yet.")
        self.facts.setText("\n".join([*self._list_limits(), facts]))
        ends = [wording.clock(x) if x is not None else "no end" for x in period or ()]
        self.period.setText(f"Period: {' to '.join(ends)}" if period else "Period: the whole video")
        self._show_buttons()

    def _show_buttons(self) -> None:
        for button in (self.begin, self.export, self.confirm, self.skip):
            button.setVisible(bool(self._session.counting) == (button in (self.confirm, self.skip)))

    def _facts(self, count: Count) -> str:
        line, period = self._counter.tally.timeline, self._session.period
        assert line
        arrival, peak = wording.clock(max(line.times_s[count.first] - (period.start_s if period else 0), 0)), count.peak
        when = wording.clock(line.times_s[peak], 1)
        peak_name = "MaxN" if self._counter.tally.coverage.is_finished else "Most so far"
        mean_count = "unknown" if count.mean_count is None else f"{count.mean_count:.3g}"
        return (
            f"{peak_name} at {when}: frame {line.video_frames[peak]} of {line.files[peak]:.40}\n"
            f"MeanCount {mean_count} · {counted(count.tracks, 'track')} · first after {arrival}"
        )
