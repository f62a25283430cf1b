"""The current tool's options, in the middle of the tool bar, where they hide no part of the picture."""

from collections.abc import Mapping

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from fishannot.errors import counted
from fishannot_app import theme
from fishannot_app.canvas.tools.brush import RADII_PX, BrushTool
from fishannot_app.canvas.tools.rings import RegionTool
from fishannot_app.canvas.view import Canvas
from fishannot_app.controls import check_box, push_button, slider
from fishannot_app.session import Session


class ToolOptions(QWidget):
    def __init__(self, canvas: Canvas, session: Session, commands: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._canvas, self._session = canvas, session
        self._subject, self._size_name = theme.label(role="warning"), theme.label("Size", "muted")
        self.size_slider = slider(*RADII_PX)
        self.size_slider.setFixedWidth(90)
        self.size_slider.valueChanged.connect(self._set_size)
        self.keep_passing = check_box("Keep fish that swim through")
        self.keep_passing.clicked.connect(self._set_keep_passing)
        self.finish = push_button("Accept  (Enter)", commands["finish"], primary=True)
        self.merge = push_button("Merge  (Shift+M)", commands["merge"], primary=True)
        self._parts = self._subject, self._size_name, self.size_slider, self.keep_passing, self.finish, self.merge
        row = QHBoxLayout(self)
        row.setContentsMargins(8, 0, 0, 0)
        for part in self._parts:
            row.addWidget(part)
        row.addStretch()
        for signal in (canvas.changed, session.look_changed, session.tracks_changed, session.clip_changed):
            signal.connect(self._show)
        self._show()

    def sizeHint(self) -> QSize:
        """It takes the room that is left, and pushes no button off the bar."""
        return QSize(0, 0)

    minimumSizeHint = sizeHint

    def _show(self) -> None:
        tool, session, subject = self._canvas.in_hand, self._session, ""
        if session.merging:
            subject = f"{counted(len(session.selection), 'track')} chosen"
        elif tool.draws:
            subject = "New track" if session.selected is None else f"Track {session.selected} (N: new)"
        self._subject.setText(subject)
        if is_brush := isinstance(tool, BrushTool):
            self.size_slider.setValue(tool.radius_px)
        if is_region := isinstance(tool, RegionTool):
            self.keep_passing.setChecked(tool.keep_passing)
        wanted = bool(subject), is_brush, is_brush, is_region, tool.pending, session.merging
        for part, visible in zip(self._parts, wanted, strict=True):
            part.setVisible(visible)

    def _set_size(self, radius_px: int) -> None:
        if isinstance(tool := self._canvas.in_hand, BrushTool) and radius_px != tool.radius_px:
            tool.set_radius(radius_px)

    def _set_keep_passing(self, keep: bool) -> None:
        if isinstance(tool := self._canvas.in_hand, RegionTool):
            tool.set_keep_passing(keep)
