"""The review queue's panel: how far the review has come, the items, and the two answers."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from fishannot.edits import Fix
from fishannot_app import theme, wording
from fishannot_app.background.reviewer import Reviewer
from fishannot_app.controls import push_button
from fishannot_app.layouts import column, row
from fishannot_app.panels.tables import Index, Rows, plain_table
from fishannot_app.session import Session


class _Items(Rows[Fix]):
    def data(self, index: Index, role: int = 0) -> Any:
        fix = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            time = wording.clock(fix.doubt.answer.a.frame / self._session.grid.rate)
            return (time, fix.question, f"{fix.yes_probability:.0%}")[index.column()]
        return fix.kind.value if role == Qt.ItemDataRole.ToolTipRole else None


class ReviewPanel(QWidget):
    def __init__(self, session: Session, reviewer: Reviewer, commands: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._reviewer = session, reviewer
        self._model = _Items(session, "Time", "Question", "Yes")
        self.status, self._bar = theme.label(role="muted"), QProgressBar(textVisible=False, maximum=1000)
        self.status.setWordWrap(True)
        self.table = plain_table(self._model)
        self.table.pressed.connect(lambda index: reviewer.show(self._model.rows[index.row()]))
        self.begin, self.again = (
            push_button("Find what to check", commands["review"]),
            push_button("Look again", commands["search"]),
        )
        self.accept, self.reject = (
            push_button("Accept  (Y)", commands["accept"]),
            push_button("Reject  (N)", commands["reject"]),
        )
        for button in (self.begin, self.accept):
            button.setProperty("primary", True)
        column(
            self, self.status, self._bar, self.table, row(self.begin, self.again, self.accept, self.reject, stretch=-1)
        )
        reviewer.changed.connect(self._show)
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _show(self) -> None:
        if self.isVisible():
            self._reviewer.wake()
        reviewer, current = self._reviewer, self._session.in_review
        queue, items = reviewer.queue, reviewer.items
        if items != self._model.rows:
            self._model.show(items)
        self.table.selectRow(items.index(current)) if current in items else self.table.clearSelection()
        self._bar.setValue(round(1000 * queue.share_done) if queue and reviewer.complete else 0)
        if reviewer.busy:
            self.status.setText(f"Looking… {len(items)} so far")
        elif queue is None:
            self.status.setText("Finds likely switches, breaks, duplicates, false tracks and missed fish.")
        elif not reviewer.complete:
            self.status.setText("The search was stopped before the end.")
        elif queue.total:
            self.status.setText(f"{wording.share(queue.share_done)} answered: {len(items)} of {queue.total} left")
        else:
            self.status.setText("Nothing looks doubtful.")
        self.begin.setText("Review  (Q)" if items and reviewer.complete else "Find what to check  (Q)")
        self.begin.setVisible(not current and (queue is None or bool(items) or not reviewer.complete))
        self.again.setVisible(not current and queue is not None and reviewer.complete)
        is_about_fish = current is not None and current.is_about_fish
        self.accept.setText("Keep  (Y)" if is_about_fish else "Accept  (Y)")
        self.reject.setText("Delete  (N)" if is_about_fish else "Reject  (N)")
        for button in (self.accept, self.reject):
            button.setVisible(bool(current))
