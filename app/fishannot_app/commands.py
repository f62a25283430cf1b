"""The table of actions, made into Qt's: the menus, the tool bars, and keeping each enabled or ticked."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolBar, QVBoxLayout, QWidget

from fishannot_app import theme, wording
from fishannot_app.actions import MENUS, Action
from fishannot_app.controls import tool_button

if TYPE_CHECKING:
    from fishannot_app.window import Window

_SHORT_TITLES = {
    "open": "Open",
    "undo": "Undo",
    "redo": "Redo",
    "train": "Train",
    "review": "Review",
    "palette": "Actions",
}
_REPEATING = ("previous", "next", "undo", "redo", "smaller", "larger")
"""Holding any other key must not accept or delete what the user has not seen."""
_ICON_SIZE = QSize(18, 18)


class Commands(dict[str, QAction]):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self._rules: list[tuple[Action, QAction]] = []
        self.listed: list[tuple[str, QAction]] = []
        """Each with its menu's title."""
        self.menus: dict[str, QMenu] = {}
        self.separators: dict[str, QAction] = {}
        """By the id of the action that follows."""
        for title, groups in MENUS.items():
            name = title.replace("&", "")
            menu = self.menus[name] = window.menuBar().addMenu(title)
            for group in groups:
                self.separators[group[0].id] = menu.addSeparator()
                menu.addActions(made := [self._command(action) for action in group])
                self.listed += [(name, command) for command in made]

    def refresh(self) -> None:
        window, clip = self._window, self._window.session.clip
        for action, command in self._rules:
            command.setEnabled(action.enabled(window))
            if action.checked:
                command.setChecked(action.checked(window))
        for name, step in (("undo", clip and clip.history.next_undo()), ("redo", clip and clip.history.next_redo())):
            self[name].setText(
                f"{name.capitalize()}: {wording.caption(step.title[:60])}" if step else name.capitalize()
            )
        if (icon := "pause" if window.player.playing else "play") != self["play"].property("icon_name"):
            theme.set_icon(self["play"], icon)

    def fill_tool_bar(self, bar: QToolBar, rate: QWidget, options: QWidget) -> None:
        bar.setMovable(False)
        bar.setIconSize(_ICON_SIZE)
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.toggleViewAction().setVisible(False)
        for names in (("open",), ("annotate",), ("review", "gallery"), ("undo", "redo")):
            if bar.actions():
                bar.addSeparator()
            bar.addActions([self[name] for name in names])
            if "annotate" in names:
                bar.addWidget(rate)
        bar.addWidget(options)
        bar.addActions([self["palette"], self["train"], self["export"]])
        bar.widgetForAction(self["annotate"]).setProperty("primary", True)

    def tool_rail(self, names: list[str]) -> QWidget:
        rail = QVBoxLayout(widget := QWidget())
        rail.setContentsMargins(3, 4, 3, 0)
        rail.setSpacing(1)
        for name in names:
            rail.addWidget(button := tool_button(self[name]))
            button.setIconSize(_ICON_SIZE)
        rail.addStretch()
        return widget

    def _command(self, action: Action) -> QAction:
        def run() -> None:
            action.run(self._window)
            self._window.show_state()

        command = self[action.id] = QAction(action.title, self._window, checkable=action.checked is not None)
        command.setShortcuts([QKeySequence(key) for key in action.keys.split()])
        command.setAutoRepeat(action.id.startswith(_REPEATING))
        if action.keys:
            command.setToolTip(
                f"{action.title}  ({command.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})"
            )
        if action.icon:
            theme.set_icon(command, action.icon)
        command.setIconText(_SHORT_TITLES.get(action.id, ""))
        command.triggered.connect(run)
        self._rules.append((action, command))
        return command
