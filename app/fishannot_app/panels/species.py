"""The species list: a tick, a colour, a count and perhaps a confidence cut for each."""

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QMenu, QTreeWidget, QTreeWidgetItem, QWidget

from fishannot.model import UNSPECIFIED_FISH
from fishannot_app import theme
from fishannot_app.controls import plain_tree, tool_button
from fishannot_app.layouts import column, row
from fishannot_app.session import Session


class SpeciesPanel(QWidget):
    edit_wanted = Signal(str)
    """With a species' name, or nothing for a new one."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.names: list[str] = []
        self._colours: list[str] = []
        self.list = tree = plain_tree()
        tree.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        tree.setToolTip("Untick to hide on screen. Double-click to rename, recolour, or give it a cut of its own.")
        tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        tree.customContextMenuRequested.connect(self._offer)
        tree.itemChanged.connect(self._tick)
        tree.doubleClicked.connect(lambda index: self.edit_wanted.emit(self.names[index.row()]))
        add = theme.icon_action("add", "Add a species…", self)
        add.triggered.connect(lambda: self.edit_wanted.emit(""))
        column(self, row(theme.label("Species", "heading"), tool_button(add)), tree).setSpacing(2)
        session.clip_changed.connect(self._show)
        session.tracks_changed.connect(self._show)

    def _show(self) -> None:
        session, tree, counts = self._session, self.list, self._session.count_tracks_by_taxon(self._session.passing)
        # An imported list may have thousands. Its species are offered in typing, and listed once they are used.
        known = {
            *session.tracks.species_counts,
            *(name for name, x in session.vocabulary.species.items() if not x.taxon),
        }
        names = sorted(
            set(map(session.counted_as, known)),
            key=lambda name: (name not in counts, name != UNSPECIFIED_FISH, name.casefold()),
        )
        colours = [session.species_colour(name) for name in names]
        unticked = session.expand_spellings(session.unticked)
        with QSignalBlocker(tree):
            if (names, colours) != (self.names, self._colours):
                self.names, self._colours = names, colours
                tree.clear()
                tree.addTopLevelItems(list(map(_item, names, colours, strict=True)))
            for place, name in enumerate(names):
                item, cut = tree.topLevelItem(place), session.vocabulary.of(name).cut
                assert item
                item.setCheckState(0, Qt.CheckState.Unchecked if name in unticked else Qt.CheckState.Checked)
                item.setText(1, "" if cut is None else f"≥ {cut:.2f}")
                item.setText(2, f"{counts.get(name, 0):,}")

    def _tick(self, item: QTreeWidgetItem) -> None:
        name, unticked = self.names[self.list.indexOfTopLevelItem(item)], self._session.unticked
        self._session.set_unticked(
            unticked - self._session.expand_spellings([name])
            if item.checkState(0) == Qt.CheckState.Checked
            else unticked | {name}
        )

    def _offer(self, point: QPoint) -> None:
        session, menu, index = self._session, QMenu(self), self.list.indexAt(point)
        if index.isValid():
            name, shown = self.names[index.row()], session.shown
            menu.addAction("Rename, colour and cut…", lambda: self.edit_wanted.emit(name))
            menu.addAction(
                "Select its tracks",
                lambda: session.select_all(shown.where(shown.named(session.expand_spellings([name])))),
            )
            menu.addAction("Show only this", lambda: session.set_unticked(set(self.names) - {name}))
            if name not in session.tracks.species_counts:
                menu.addAction(
                    "Remove from the list", lambda: session.change_vocabulary(lambda x: x.without_species(name))
                )
        menu.addAction("Show all", lambda: session.set_unticked([]))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.list.viewport().mapToGlobal(point))


def _item(name: str, colour: str) -> QTreeWidgetItem:
    item, swatch = QTreeWidgetItem([name]), QPixmap(10, 10)
    swatch.fill(theme.swatch(colour))
    item.setIcon(0, QIcon(swatch))
    item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return item
