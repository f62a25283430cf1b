"""What the panels' lists have in common."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QTableView,
)

from fishannot_app import theme
from fishannot_app.session import Session

Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()


class Rows[Row](QAbstractTableModel):
    """A list under some headings."""

    def __init__(self, session: Session, *headings: str) -> None:
        super().__init__(session)
        self._session, self._headings = session, headings
        self.rows: list[Row] = []

    def show(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        named = role == Qt.ItemDataRole.DisplayRole and section < len(self._headings)
        return self._headings[section] if named else None


def plain_table(model: QAbstractTableModel) -> QTableView:
    """Rows to choose from, whose second column takes the spare width."""
    table = QTableView(showGrid=False, wordWrap=False)
    table.setModel(model)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.setIconSize(QSize(10, 10))
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 9)
    header = table.horizontalHeader()
    header.setDefaultSectionSize(table.fontMetrics().horizontalAdvance("0:00:00") + 8)
    header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    header.setHighlightSections(False)
    return table


class Cells[Row](Rows[Row]):
    """Each row's texts come from a function."""

    def __init__(self, session: Session, texts: Callable[[Row], Sequence[object]], *headings: str) -> None:
        super().__init__(session, *headings)
        self._texts = texts
        self.stands_out: Callable[[Row], bool] = lambda _: False
        self.editable: dict[int, Callable[[Row, str], None]] = {}
        """For some columns, what to do with a text that was typed."""

    def data(self, index: Index, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.ForegroundRole and not index.column() and self.stands_out(self.rows[index.row()]):
            return theme.tint(theme.colours.warning)
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        value = self._texts(self.rows[index.row()])[index.column()]
        return f"{value:,}" if isinstance(value, int) else str(value)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | (
            Qt.ItemFlag.ItemIsEditable if index.column() in self.editable else Qt.ItemFlag(0)
        )

    def setData(self, index: Index, value: Any, role: int = 0) -> bool:
        if value != self.data(index):
            self.editable[index.column()](self.rows[index.row()], " ".join(value.split()))
        return True

    def show(self, rows: list[Row]) -> None:
        """While their number is the same, the view keeps its place and whatever is being typed."""
        if len(rows) != len(self.rows) or not self.editable:
            super().show(rows)
        else:
            self.rows = rows
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, self.columnCount() - 1))
