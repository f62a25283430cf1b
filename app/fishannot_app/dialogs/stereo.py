"""Pairing two cameras, and measuring a fish in both."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from fishannot import edits
from fishannot.errors import FishannotError, VideoError
from fishannot.model import Array, Box
from fishannot.model.survey import Stereo
from fishannot.survey import calibration, stereo
from fishannot.survey.calibration import Calibration
from fishannot.video import Video
from fishannot.video.chapters import is_there, recordings
from fishannot.video.remembering import open_remembered
from fishannot_app import theme
from fishannot_app.dialogs.base import FormDialog, LastingDialog, buttons_row, paragraph, side_button
from fishannot_app.dialogs.stereo_pane import Pane
from fishannot_app.layouts import row
from fishannot_app.player import Player
from fishannot_app.session import Session
from fishannot_app.tasks import Task

_OFFSET = "The right video's frame number, less the left's, at one moment such as a clap"


def _offset_field(value: int) -> QSpinBox:
    field = QSpinBox(minimum=-(10**7), maximum=10**7, suffix=" frames")
    field.setValue(value)
    field.setKeyboardTracking(False)
    field.setToolTip(_OFFSET)
    return field


class PairDialog(FormDialog):
    def __init__(self, window: QWidget, session: Session, then: Callable[[], None]) -> None:
        super().__init__(window, "Pair with the right camera")
        assert session.clip
        self.setMinimumWidth(600)
        self._session, self._left, self._before = session, session.clip.video, session.clip.survey.current.stereo
        self.right, self.calibration = QLineEdit(self._before.right if self._before else ""), QLineEdit()
        self.offset = _offset_field(self._before.offset if self._before else 0)
        self.calibration.setPlaceholderText("as before" if self._before else "from OpenCV or VIAME")
        self.unit = QComboBox()
        self.unit.addItem("millimetres, unless that is in doubt")
        for unit in calibration.UNITS_MM:
            self.unit.addItem(unit, unit)
        self.lens_model = QComboBox()
        self.lens_model.addItem("as the calibration says")
        for lens_model in calibration.LENS_MODELS:
            self.lens_model.addItem(lens_model, lens_model)
        self.form.addRow(paragraph(f"{self._left.path.name} is the left camera's video."))
        self.form.addRow("Right video", row(self.right, side_button("Choose…", self._ask_right)))
        self.form.addRow("Calibration", row(self.calibration, side_button("Choose…", self._ask_calibration)))
        self.form.addRow("Its unit", self.unit)
        self.form.addRow("Its lens model", self.lens_model)
        self.form.addRow("Offset", self.offset)
        self.form.addRow(paragraph(f"{_OFFSET}. You can adjust it while you see both."))
        self.accepted.connect(then)

    def _ask_right(self) -> None:
        """A GoPro's chapter stands for its whole recording."""
        if name := QFileDialog.getOpenFileName(self, "The right camera's video", str(self._left.path.parent))[0]:
            wholes = recordings(x for x in Path(name).parent.iterdir() if x.suffix == Path(name).suffix).items()
            self.right.setText(
                str(next(x for x, files in wholes if Path(name) in files) if self._left.chapters[1:] else name)
            )

    def _ask_calibration(self) -> None:
        kinds = f"Calibrations ({' '.join(f'*{suffix}' for suffix in calibration.SUFFIXES)})"
        self.calibration.setText(
            QFileDialog.getOpenFileName(self, "Calibration", "", kinds)[0] or self.calibration.text()
        )

    def apply(self) -> None:
        self.offset.interpretText()
        folder, typed = self._left.path.parent, self.calibration.text().strip()
        right = folder / self.right.text().strip()
        if right.is_dir() or not is_there(right) or right.resolve() == self._left.path.resolve():
            raise FishannotError("Choose the right camera's video.")
        if not typed and not self._before:
            raise FishannotError("Choose the rig's calibration.")
        lens_model = self.lens_model.currentData()
        if self._before and not typed:
            rig = Calibration.of(self._before.calibration)
            rig = rig._replace(lens_model=lens_model or rig.lens_model).resolve_lens_model()
        else:
            rig = calibration.read_calibration(folder / typed, self.unit.currentData(), lens_model)
        rig.fit_to_picture("left", self._left.geometry)
        with suppress(ValueError):  # on another Windows drive
            right = Path(os.path.relpath(right, folder))
        self._session.edit(edits.set_stereo, Stereo(right.as_posix(), self.offset.value(), rig.saved()))


class StereoDialog(LastingDialog):
    """It follows the window's playhead and its selected track."""

    def __init__(self, window: QWidget, session: Session, player: Player, pair_again: Callable[[], None]) -> None:
        super().__init__(window, "Measure in stereo", 1240, 560)
        self._session, self._player = session, player
        self.left, self.right, self.result_line, self.offset = (
            Pane("left"),
            Pane("right"),
            paragraph(role=""),
            _offset_field(0),
        )
        self._other: Video | None = None
        self._rig: Calibration | None = None
        """Fitted to the two pictures on screen."""
        self._task: Task | None = None
        self._shown: tuple[int, int | None, Stereo] | None = None
        self.measurement: stereo.Measurement | None = None
        self.keep = QPushButton("Keep this length")
        self.keep.clicked.connect(self._keep)
        panes, layout = QHBoxLayout(), QVBoxLayout(self)
        panes.addWidget(self.left)
        panes.addWidget(self.right)
        steps = (
            side_button("Previous frame", lambda: player.step(-1)),
            side_button("Next frame", lambda: player.step(1)),
        )
        layout.addLayout(
            row(
                *steps, QWidget(), theme.label("Offset"), self.offset, side_button("Pair again…", pair_again), stretch=2
            )
        )
        layout.addLayout(panes, 1)
        layout.addLayout(buttons_row(self.result_line, side_button("Close", self.hide), self.keep))
        self.left.marked.connect(self._propose)
        self.right.marked.connect(self._measure)
        self.offset.valueChanged.connect(self._shift)
        for signal in (player.frame_shown, player.changed, session.look_changed, session.tracks_changed):
            signal.connect(self._follow)
        session.clip_changed.connect(self.hide)

    def present(self) -> None:
        self._shown = None
        super().present()
        self._follow()

    def _shift(self, offset: int) -> None:
        if self._shown and offset != self._shown[2].offset:
            self._session.edit(edits.set_stereo, self._shown[2]._replace(offset=offset))

    def _follow(self) -> None:
        clip, frame, track_id = self._session.clip, self._player.frame, self._session.selected
        if not self.isVisible() or clip is None or self._player.playing:
            return
        if (pair := clip.survey.current.stereo) is None:
            self.hide()
        elif (frame, track_id, pair) != self._shown:
            self._shown, self.left.ends, self.right.ends, self.right.guides = (frame, track_id, pair), [], [], []
            baseline_mm = math.hypot(*Calibration.of(pair.calibration).shift)
            self.setWindowTitle(f"Measure in stereo, with cameras {baseline_mm:.0f} mm apart")
            self.offset.setValue(pair.offset)
            self._load(clip.video, self._session.grid.video_frame(frame), pair)

    def _load(self, video: Video, index: int, pair: Stereo) -> None:
        path = Path(os.path.normpath(video.path.parent / pair.right))
        known = self._other

        def read() -> Iterator[tuple[Video, Calibration, Array, Array]]:
            rig = Calibration.of(pair.calibration).resolve_lens_model(source="Choose Pair again: the calibration")
            other = known if known and known.path == path else open_remembered(path)
            rig = rig.fit_to_picture("left", video.geometry).fit_to_picture("right", other.geometry)
            if abs(other.native_rate / video.native_rate - 1) > 1e-4:
                raise VideoError(f"{path.name}: has another frame rate than the left video, so no one offset fits")
            yield other, rig, video.read(index), other.read(index + pair.offset)

        self._start(read, self._take_pictures, "Reading both pictures…")
        for pane in (self.left, self.right):
            pane.pixels = None

    def _start(self, work: Callable[[], Iterator[object]], take: Callable[..., None], news: str) -> None:
        if self._task:
            self._task.abandon()
        self._tell(news)
        self._task = Task(self, work, take, lambda error: self._tell(str(error), True) if error else None)

    def _take_pictures(self, found: tuple[Video, Calibration, Array, Array]) -> None:
        assert self._shown and self._session.clip
        self._other, self._rig, left_pixels, right_pixels = found
        frame, track_id, _ = self._shown
        self.left.show_picture(left_pixels)
        self.right.show_picture(right_pixels)
        if track_id is not None and (state := self._session.clip.detections_on(frame).get(track_id)):
            self.left.ends = list(state.head_and_tail or ())
            self.left.look_at([state.box[:2], state.box[2:]])
        self._propose()

    def _propose(self) -> None:
        ends, left, right, rig = list(self.left.ends), self.left.pixels, self.right.pixels, self._rig
        if left is None or right is None or rig is None:
            return
        self.right.guides, self.right.ends = [stereo.epipolar_line(rig, end, right.shape[1::-1]) for end in ends], []
        self.right.update()

        def match() -> Iterator[stereo.Ends | None]:
            yield stereo.proposed_match(rig, left, right, (ends[0], ends[1]))

        def matched(found: stereo.Ends | None) -> None:
            if found and not self.right.ends and ends == self.left.ends:
                self.right.ends = list(found)
                self.right.look_at(self.right.ends)
            self._measure()

        self._start(match, matched, "Looking for it on the right…") if len(ends) == 2 else self._measure()

    def _measure(self) -> None:
        ours, theirs = self.left.ends, self.right.ends
        if len(ours) < 2 or len(theirs) < 2 or self._rig is None:
            side = "left picture" if len(ours) < 2 else "right picture, each on its line"
            self._tell(f"Click the snout and then the tail's fork in the {side}. The wheel zooms.")
            return
        try:
            found = stereo.measure(self._rig, (ours[0], ours[1]), (theirs[0], theirs[1]))
        except FishannotError as error:
            self._tell(str(error), True)
            return
        doubts = stereo.doubts_of(*found[1:])
        facts = f"Length {found.length_mm:.0f} mm", f"range {found.range_mm / 1000:.2f} m"
        self._tell("   ·   ".join([*facts, f"ray miss {found.ray_miss_mm:.1f} mm", *doubts]), bool(doubts), found)

    def _tell(self, text: str, problem: bool = False, found: stereo.Measurement | None = None) -> None:
        self.measurement = found
        self.keep.setEnabled(found is not None)
        self.result_line.setText(text)
        theme.set_role(self.result_line, "warning" if problem else "heading" if found else "muted")

    def _keep(self) -> None:
        """It goes to the fish that lies between the marks, the selected one first, or else to a new track."""
        session, found, ends = self._session, self.measurement, (self.left.ends[0], self.left.ends[1])
        assert found and self._shown and session.clip
        frame, (x, y), margin = self._shown[0], np.mean(ends, axis=0), 0.15 * np.ptp(ends, axis=0).max() + 1
        boxes = {k: state.box for k, state in session.clip.detections_on(frame).items() if k in session.passing}
        around = Box.around(np.concatenate((np.subtract(ends, margin), np.add(ends, margin))))
        there = [k for k, box in boxes.items() if box.left <= x <= box.right and box.top <= y <= box.bottom]
        track_id = max(there, key=lambda k: (k == session.selected, boxes[k].iou(around)), default=None)
        if track_id is None and (change := session.edit(edits.draw_track, frame, around)):
            track_id = max(change.tracks)
        if track_id is not None and session.edit(edits.keep_stereo_length, track_id, frame, ends, found):
            self._tell(f"Kept {found.length_mm:.0f} mm for track {track_id}.")
