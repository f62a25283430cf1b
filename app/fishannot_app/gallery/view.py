"""The gallery: what is in it and in which order, its pages, and what is done to them."""

import math
import time
from collections.abc import Callable

import numpy as np
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QDoubleSpinBox, QWidget

from fishannot import edits
from fishannot.model import Array, Status
from fishannot_app import theme
from fishannot_app.background.namer import Namer
from fishannot_app.controls import ChoiceBox, SpeciesField, check_box, for_typing, push_button, tool_button
from fishannot_app.gallery.cards import Cards
from fishannot_app.gallery.groups import Groups
from fishannot_app.gallery.portraits import Portraits
from fishannot_app.layouts import column, row
from fishannot_app.player import Player
from fishannot_app.session import Session

_ORDERS = {
    "In order of time": ("start", 1),
    "By species": ("species", 1),
    "Least sure first": ("confidence", 1),
    "Surest first": ("confidence", -1),
    "Shortest first": ("length", 1),
    "Longest first": ("length", -1),
}


class Gallery(QWidget):
    """Cards keep their places until the order or a filter is changed, so that an edit moves none past the user."""

    def __init__(self, session: Session, player: Player, namer: Namer) -> None:
        super().__init__()
        self._session, self._namer = session, namer
        self.ids: Array = np.zeros(0, int)
        self._first = 0
        self._naming: list[int] = []
        """The tracks that were chosen when the typing began."""
        self.portraits = Portraits(session, player)
        self.cards, self.groups = Cards(session, self.portraits), Groups(session, namer)
        self.order, self.of_species = ChoiceBox(), ChoiceBox()
        self.order.addItems(list(_ORDERS))
        self.of_species.setMaximumWidth(150)
        self.surest, self.shortest = _limit("score ≤ ", "", 1, 1, 0.05), _limit("≥ ", " s", 0, 3600, 1)
        self.surest.setToolTip("Only tracks with this confidence or less")
        self.shortest.setToolTip("Only tracks that last this long or longer")
        self.proposed = check_box("Only proposed")
        self.species, self._page = SpeciesField(session), theme.label(role="muted")
        self.accept, self.delete = push_button("", primary=True), push_button("")
        turners = [theme.icon_action(way, f"{way.capitalize()} page", self) for way in ("previous", "next")]
        filters = self.order, self.of_species, self.surest, self.shortest, self.proposed
        paging = tool_button(turners[0]), self._page, tool_button(turners[1])
        column(
            self,
            row(*filters, stretch=4),
            self.groups,
            self.cards,
            row(self.species, self.accept, self.delete, *paging),
        ).setStretch(2, 1)

        for changed in (self.order.activated, self.of_species.activated, self.proposed.clicked, self.groups.chosen):
            changed.connect(self._gather)
        for limit in (self.surest, self.shortest):
            limit.valueChanged.connect(self._gather)
        turners[0].triggered.connect(lambda: self.turn(-1))
        turners[1].triggered.connect(lambda: self.turn(1))
        self.cards.turned.connect(self.turn)
        self.cards.resized.connect(self._show)
        self.species.entered.connect(self._name)
        self.accept.clicked.connect(_once(self.accept_chosen))
        self.delete.clicked.connect(_once(lambda: session.edit(edits.delete_track, self._doomed)))
        session.filter_changed.connect(self._close_ranks)
        session.clip_changed.connect(self._gather)
        session.tracks_changed.connect(self._take_in_new)
        session.look_changed.connect(self._follow_selection)
        player.changed.connect(self._show)
        namer.suggested.connect(self.cards.update)
        namer.suggested.connect(self._show_actions)

    @property
    def on_page(self) -> list[int]:
        return [track_id for track_id in self.cards.ids if track_id in self._session.shown]

    @property
    def chosen(self) -> list[int]:
        """The selected cards, which are always on this page, or else all of it."""
        return [track_id for track_id in self.on_page if track_id in self._session.selection] or self.on_page

    @property
    def _doomed(self) -> list[int]:
        """What Delete takes. Cards that the user has worked on go only if they are selected."""
        session = self._session
        return [x for x in self.chosen if session.selection or session.shown[x].status is not Status.EDITED]

    @property
    def _names_group(self) -> bool:
        return self.groups.ids is not None and not self._session.selection

    def turn(self, pages: int) -> None:
        first = max(0, self._first + pages * self.cards.per_page)
        if first < len(self.ids) and first != self._first:
            self._first = first
            self.species.clearFocus()
            self._session.select(None)
            self._show()

    def accept_chosen(self) -> None:
        whole_page = self.chosen == self.on_page
        if self.chosen:
            self._session.edit(edits.accept_tracks, self.chosen)
        if whole_page:
            self.turn(1)

    def showEvent(self, event: QShowEvent) -> None:
        self._close_ranks()

    def _follow_selection(self) -> None:
        """A track that was chosen in the list is brought onto the page."""
        if self.isVisible():
            if (selected := self._session.selected) not in self.cards.ids and selected in self.ids:
                self._first = int((self.ids == selected).argmax()) // self.cards.per_page * self.cards.per_page
            self._show()

    def _close_ranks(self) -> None:
        """It stays where it was, less the cards that have gone."""
        there = np.isin(self.ids, self._session.shown.columns.ids)
        self.ids, self._first = self.ids[there], int(there[: self._first].sum()) * bool(there[self._first :].any())
        self._take_in_new()

    def _name(self, text: str) -> None:
        if text.strip() and self._naming:
            self.species.setEditText("")
            self._session.name_tracks(self._naming, text)
            if self._names_group:
                self.species.clearFocus()
                self.groups.go_on()

    def _matching(self) -> Array:
        shown, (key, way) = self._session.shown, _ORDERS[self.order.currentText()]
        _, starts, stops, _, _, confidences, _ = shown.columns
        wanted = (confidences <= self.surest.value()) | (self.surest.value() == self.surest.maximum())
        wanted &= stops - starts >= self.shortest.value() * self._session.grid.rate
        if self.proposed.isChecked():
            wanted &= shown.having(Status.PROPOSED)
        if self.of_species.currentIndex() > 0:
            wanted &= shown.named(self._session.expand_spellings([self.of_species.currentText()]))
        if (group := self.groups.ids) is not None:
            return group[np.isin(group, shown.columns.ids[wanted])]
        rows = shown.order(key)[::way]
        return shown.columns.ids[rows[wanted[rows]]]

    def _gather(self) -> None:
        self.ids, self._first = np.zeros(0, int), 0
        self._take_in_new()

    def _take_in_new(self) -> None:
        if self.isVisible():
            matching = self._matching()
            self.ids = np.r_[self.ids, matching[~np.isin(matching, self.ids)]]
            self._show()

    def _show(self) -> None:
        session, size = self._session, self.cards.per_page
        if not self.isVisible() or session.clip is None:
            return
        self.cards.ids = self.ids[self._first : self._first + size].tolist()
        self.cards.update()
        if session.selection.keys() - self.cards.ids:
            session.select_all(track_id for track_id in self.cards.ids if track_id in session.selection)
        self.portraits.fetch([session.shown[track_id] for track_id in self.on_page])
        last = self._first + len(self.cards.ids)
        self._page.setText(f"{min(self._first + 1, last):,}–{last:,} of {len(self.ids):,}")
        current = [self.of_species.currentText()] if self.of_species.currentIndex() > 0 else []
        names = ["All species", *sorted({*session.count_tracks_by_taxon(session.shown), *current}, key=str.casefold)]
        if names != [self.of_species.itemText(place) for place in range(self.of_species.count())]:
            self.of_species.clear()
            self.of_species.addItems(names)
            self.of_species.setCurrentIndex(names.index(current[0], 1) if current else 0)
        self._show_actions()

    def _show_actions(self) -> None:
        if not self.isVisible():
            return
        session, chosen, doomed = self._session, self.chosen, self._doomed
        self.accept.setText(f"Accept {self._subject(chosen)}")
        self.accept.setEnabled(bool(chosen))
        self.delete.setText(f"Delete {self._subject(doomed)}" if doomed else "Delete")
        self.delete.setEnabled(bool(doomed))
        if self.species.hasFocus() and self.species.currentText():
            return
        if self._names_group:
            self._naming = self._namer.unnamed(self.ids[np.isin(self.ids, session.shown.columns.ids)])
            prompt = f"Name the group's {len(self._naming):,}"
        else:
            self._naming = [x for x in chosen if session.selection or not session.named_by_hand(x)]
            prompt = f"Name {self._subject(self._naming)}" if self._naming else "Select cards to rename them"
        self.species.show_text("", prompt)

    def _subject(self, ids: list[int]) -> str:
        if ids == self.on_page:
            return "the page"
        if not self._session.selection:
            return f"the other {len(ids)}"
        return f"these {len(ids)}" if ids[1:] else "this one"


def _once(act: Callable[[], object]) -> Callable[[], None]:
    """The second click of a double click would act on a page that the user has not seen."""
    last_s = -math.inf

    def clicked() -> None:
        nonlocal last_s
        if time.monotonic() - last_s > QApplication.doubleClickInterval() / 1000:
            act()
        last_s = time.monotonic()

    return clicked


def _limit(prefix: str, suffix: str, value: float, highest: float, step: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox(prefix=prefix, suffix=suffix, maximum=highest, singleStep=step, decimals=2 if step < 1 else 1)
    box.setValue(value)
    box.setKeyboardTracking(False)
    for_typing(box)
    box.editingFinished.connect(box.clearFocus)
    return box
