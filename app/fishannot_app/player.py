"""Which frame is on screen, and how it looks: playing, stepping and seeking."""

import math
import time
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal, Slot

from fishannot.video import Video
from fishannot.video.base import Size
from fishannot.video.display import Look
from fishannot.video.viewing import AHEAD, Wish
from fishannot_app.frames import FrameServer, Shown
from fishannot_app.session import Session

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_MAX_SHOWN_HZ, _FAST_SHOWN_HZ = 61, 31
_MAX_LEAP_FRAMES = 24


class Player(QObject):
    """Views draw `shown`, the frame delivered, so that boxes never run ahead of their picture."""

    frame_shown = Signal()
    changed = Signal()
    """Playing or not, the speed, the direction or the look."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._video: Video | None = None
        self._server: FrameServer | None = None
        self._wish, self._position = Wish(0), 0.0  # the newest request
        self._clock = 0.0, 0.0  # a moment, and the video's time then
        self._timer = QTimer(self, interval=4, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        self._looped: range | None = None
        self.speed = 1.0
        self.way = 1
        """The direction of the last move: 1 or -1."""
        self.shown = Shown(0, 0.0, None)
        self.loading = False
        """No frame of this video has been delivered yet."""
        session.clip_changed.connect(self._follow_clip)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def frame(self) -> int:
        """The annotation frame nearest to what is on screen."""
        return round(self.shown.position)

    @property
    def look(self) -> Look:
        return self._wish.look

    def set_look(self, look: Look) -> None:
        self._request(self._wish._replace(look=look), self._position)
        self.changed.emit()

    def set_room(self, room: Size) -> None:
        """How many of the screen's pixels the whole picture could take."""
        if room != self._wish.room:
            self._request(self._wish._replace(room=room), self._position)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._start_clock()
        self.changed.emit()

    def go_to(self, frame: int) -> None:
        grid = self._session.grid
        frame = min(max(frame, 0), len(grid) - 1)
        self._go(grid.video_frame(frame), frame, grid.indices[frame :: self.way][1 : AHEAD + 1].tolist())
        self._start_clock()

    def show_picture(self, index: int) -> None:
        """Come to rest on a video frame, even one between two annotation frames."""
        self._set_playing(False)
        self._go_to_picture(index, 1)

    def step(self, frames: int) -> None:
        self.way = 1 if frames > 0 else -1
        self._set_playing(False)
        self.go_to((math.floor if frames > 0 else math.ceil)(self._position) + frames)

    def step_video_frames(self, frames: int) -> None:
        self.way = 1 if frames > 0 else -1
        self._set_playing(False)
        self._go_to_picture(self._wish.video_frame + frames, 1)

    def toggle(self, way: int = 1) -> None:
        """Space pauses whichever way it plays; the reverse key turns it about first."""
        if self.playing and way in (1, self.way):
            self.pause()
        elif self._video:
            self.way, last = way, len(self._session.grid) - 1
            start, end = (0, last)[::way]
            self.go_to(start if self._position * way >= end * way else way * math.ceil(self._position * way))
            self._timer.start()
            self.changed.emit()

    def loop(self, frames: range | None) -> None:
        """Play these frames over and over, or with None come to rest."""
        self._looped, self.way = frames, 1
        if frames:
            self.go_to(frames.start)
            self._set_playing(True)
        else:
            self.pause()

    def pause(self) -> None:
        """Come to rest on an annotation frame, where boxes can be edited."""
        if self.playing or self.shown.position % 1:
            self._set_playing(False)
            self.go_to(self.frame)

    def close(self) -> None:
        self._set_playing(False)
        if self._server:
            self._server.stop()
            self._server.deleteLater()
        self._server = self._video = None

    def _start_clock(self) -> None:
        if video := self._video:
            index = self._wish.video_frame
            now_s = index / self._session.grid.rate if video.image_names else float(video.times_s[index])
            self._clock = time.monotonic(), now_s

    def _set_playing(self, playing: bool) -> None:
        if playing != self.playing:
            self._timer.start() if playing else self._timer.stop()
            self.changed.emit()

    def _go_to_picture(self, index: int, stride: int) -> None:
        if self._video:
            index = min(max(index, 0), self._video.frame_count - 1)
            ahead = range(self._video.frame_count)[index :: stride * self.way][1 : AHEAD + 1]
            self._go(index, self._session.grid.position(index), ahead)

    def _go(self, index: int, position: float, ahead: Sequence[int]) -> None:
        self._request(self._wish._replace(video_frame=index, ahead=ahead), position)

    def _request(self, wish: Wish, position: float) -> None:
        self._wish, self._position = wish, position
        if self._server:
            self._server.request(wish, position, self.playing)

    def _advance(self) -> None:
        video, grid, way, current = self._video, self._session.grid, self.way, self._wish.video_frame
        assert video
        if self.shown.video_frame != current:
            return
        rate = grid.rate if video.image_names else video.native_rate
        now_s = self._clock[1] + (time.monotonic() - self._clock[0]) * self.speed * way + (way < 0) * 0.999 / rate
        if video.image_names:
            due = math.floor(now_s * rate)
        else:
            due = int(np.searchsorted(video.times_s, now_s, side="right")) - 1
            due += now_s > video.times_s[-1] + 1 / rate
        stride = math.ceil(self.speed * rate / (_MAX_SHOWN_HZ if self.speed <= 2 else _FAST_SHOWN_HZ))
        leap, reach = (due - current) * way // stride * stride, math.ceil(_MAX_LEAP_FRAMES / stride) * stride
        frames = self._looped or range(len(grid))
        start, end = (frames[0], frames[-1])[::way]
        if leap > reach:
            self._catch_up(due, reach, stride, grid.video_frame(end))
        elif self._looped and (due - grid.video_frame(end)) * way > 0:
            self.go_to(start)
        elif not self._looped and (due - grid.video_frame(end)) * way >= 0:
            self._set_playing(False)
            self.go_to(end)
        elif leap > 0:
            self._go_to_picture(current + leap * way, stride)

    def _catch_up(self, due: int, reach: int, stride: int, end: int) -> None:
        """Decoding is behind the clock. A keyframe near the time that is due is cheap, or else the clock waits."""
        assert self._video
        current, due = self._wish.video_frame, min(due, end) if self.way > 0 else max(due, end)
        key = self._video.key_frame_before(due)
        if due != end and (key - current) * self.way > 0 and due - key <= 2 * _MAX_LEAP_FRAMES:
            self._go_to_picture(key, stride)
        else:
            self._go_to_picture(current + self.way * min(reach, abs(end - current)), stride)
            self._start_clock()

    def _follow_clip(self) -> None:
        assert self._session.clip
        video = self._session.clip.video
        index = self._wish.video_frame if self._video and video.fingerprint == self._video.fingerprint else 0
        self._looped, self.way = None, 1
        self.close()  # frames still on their way were placed on the old grid
        self._video, self._server = video, FrameServer(self, video)
        self._server.served.connect(self._show)
        self._server.failed.connect(self._session.complain)
        self._server.start()
        self.shown, self.loading = Shown(0, 0.0, None), True
        self.go_to(round(self._session.grid.position(index)))

    @Slot(object)
    def _show(self, shown: Shown) -> None:
        if self._server and self.sender() is self._server:
            self.shown, self.loading = shown, False
            self.frame_shown.emit()
