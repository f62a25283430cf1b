"""The videos that are open, how far the work on each has come, and the job queue."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QListWidget, QWidget

from fishannot.errors import FishannotError, counted
from fishannot.model.coverage import FrameState, get_effective_states
from fishannot.review.queue import get_answered_fraction, share_reviewed
from fishannot.store import Clip
from fishannot.video import Video
from fishannot.video.naming import result_names
from fishannot.video.remembering import open_remembered
from fishannot_app import theme, wording
from fishannot_app.background.reviewer import Reviewer
from fishannot_app.background.runner import Order, Runner
from fishannot_app.catalogue import Catalogue
from fishannot_app.controls import push_button, tool_button
from fishannot_app.layouts import column, row
from fishannot_app.session import Session
from fishannot_app.tasks import Task

_UNTOUCHED = "no tracks yet"


class ProjectPanel(QWidget):
    def __init__(
        self, session: Session, catalogue: Catalogue, runner: Runner, reviewer: Reviewer, add: QAction, relink: QAction
    ) -> None:
        super().__init__()
        self._session, self._catalogue, self._runner, self._relink = session, catalogue, runner, relink
        self._names: dict[Path, str] = {}
        self._work: dict[Path, str] = {}
        self._orders: list[Order] = []
        self._survey: Task | None = None
        self._title, self._jobs_title = theme.label(role="heading"), theme.label(role="heading")
        self.list, self.jobs = _plain_list(), _plain_list()
        self.list.clicked.connect(lambda index: self._choose(list(self._names)[index.row()]))
        self.jobs.setMaximumHeight(3 * self.fontMetrics().height() + 24)
        self._find = push_button("Find moved videos…", relink, primary=True)
        remove, plus = (
            theme.icon_action("close", "Take the chosen job off the queue", self),
            theme.icon_action("add", "Add videos…", self),
        )
        remove.triggered.connect(lambda: runner.remove(self._orders[max(self.jobs.currentRow(), 0)]))
        plus.triggered.connect(add.trigger)
        self.remove = tool_button(remove)
        heads = row(self._title, tool_button(plus)), row(self._jobs_title, self.remove)
        column(self, heads[0], self.list, self._find, heads[1], self.jobs).setSpacing(2)
        catalogue.changed.connect(self._reload)
        catalogue.switching_project.connect(self._work.clear)
        runner.changed.connect(self._show_jobs)
        runner.worked_on.connect(self._note)
        for signal in (reviewer.changed, session.tracks_changed):
            signal.connect(lambda: self._note(session.clip) if session.clip else None)
        self._show_jobs()

    def _choose(self, path: Path) -> None:
        catalogue, clip = self._catalogue, self._session.clip
        if path not in catalogue.present:
            self._relink.trigger()
        elif catalogue.opening or clip is None or clip.video.path != path:
            catalogue.show(path)

    def _note(self, clip: Clip) -> None:
        session = self._session
        count = len(session.passing) if clip is session.clip else int(clip.index().passing(session.cut).sum())
        coverage = clip.coverage.get_current()
        reviewed_fraction = share_reviewed(clip)
        badges = [counted(count, "track") if count or reviewed_fraction or coverage else _UNTOUCHED]
        if FrameState.PENDING in get_effective_states(coverage, clip.reviewed(), len(clip.grid)):
            badges.append("unfinished")
        if reviewed_fraction:
            badges.append(f"{wording.share(reviewed_fraction)} reviewed")
        elif (answered_fraction := get_answered_fraction(clip)) is not None:
            badges.append(f"queue {wording.share(answered_fraction)} answered")
        self._work[clip.video.path] = " · ".join(badges)
        self._label([clip.video.path])

    def _label(self, paths: list[Path]) -> None:
        rows = {path: place for place, path in enumerate(self._names)}
        jobs = {
            order.path: order.batch.doing.lower() + "…" if order is self._orders[0] else "queued"
            for order in self._orders[::-1]
        }
        lost = dict.fromkeys(self._catalogue.missing.values(), "missing")
        for path in rows.keys() & paths:
            status = lost.get(path) or jobs.get(path) or self._work.get(path, _UNTOUCHED)
            self.list.item(rows[path]).setText(f"{self._names[path]}\n{status}")

    def _show_jobs(self) -> None:
        before, orders = self._orders, list(self._runner.orders)
        if orders != before:
            self._orders = orders
            self.jobs.clear()
            self.jobs.addItems([f"{order.batch.title}: {order.path.name}" for order in orders])
            self.jobs.setCurrentRow(0)
            self._jobs_title.setText(f"Jobs ({len(orders)})")
            self._label([order.path for order in before + orders])
        for part in (self._jobs_title, self.remove, self.jobs):
            part.setVisible(len(orders) > 1)

    def _reload(self) -> None:
        catalogue, clip = self._catalogue, self._session.clip
        paths, short = catalogue.paths, result_names(catalogue.paths)
        names = {path: str(short.get(path, path.name)) for path in paths}
        if list(names.items()) != list(self._names.items()):
            self._names = names
            self.list.clear()
            self.list.addItems(list(names.values()))
            self._look_up([path for path in catalogue.present if path not in self._work and len(paths) > 1])
        self._label(paths)
        current = catalogue.opening or (clip.video.path if clip else None)
        self.list.setCurrentRow(paths.index(current) if current in paths else -1)
        self._title.setText(f"Videos ({len(paths)})" if len(paths) > 1 else "Videos")
        self._find.setVisible(bool(catalogue.missing))

    def _look_up(self, paths: list[Path]) -> None:
        """Opening a video takes a while, so only those with work on them are opened, in the background."""
        catalogue, known = self._catalogue, self._catalogue.workspace.has_seen
        in_project = catalogue.workspace.chosen is not None

        def worked_on() -> Iterator[Video | None]:
            for path in paths:
                with suppress(FishannotError, OSError):
                    yield open_remembered(path) if in_project or path.is_dir() or known(path) else None

        def read(video: Video | None) -> None:
            if video:
                with suppress(FishannotError), catalogue.visiting(video) as clip:
                    if clip:
                        self._note(clip)

        if self._survey:
            self._survey.abandon()
        self._survey = Task(self, worked_on, read, lambda error: None)


def _plain_list() -> QListWidget:
    made = QListWidget()
    made.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return made
