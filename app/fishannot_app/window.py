"""The main window. It lays out the parts and connects them."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QMainWindow,
    QMenu,
    QMessageBox,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from fishannot.errors import counted
from fishannot_app import theme
from fishannot_app.background.following import Following
from fishannot_app.background.namer import Namer
from fishannot_app.background.overlay_export import OverlayExport
from fishannot_app.background.releaser import Releaser
from fishannot_app.background.reviewer import Reviewer
from fishannot_app.background.runner import Runner
from fishannot_app.background.segmenter import Segmenter
from fishannot_app.background.species_trainer import SpeciesTrainer
from fishannot_app.background.surveyor import Surveyor
from fishannot_app.background.trainer import Trainer
from fishannot_app.background.worker import Worker
from fishannot_app.canvas.options import ToolOptions
from fishannot_app.canvas.view import Canvas
from fishannot_app.catalogue import Catalogue
from fishannot_app.commands import Commands
from fishannot_app.counter import Counter
from fishannot_app.dialogs.base import confirm, message_box
from fishannot_app.dialogs.files import Files
from fishannot_app.dialogs.models import Models
from fishannot_app.dialogs.palette import Palette
from fishannot_app.dialogs.release import ReleaseDialog
from fishannot_app.dialogs.species import SpeciesDialog
from fishannot_app.dialogs.stereo import PairDialog, StereoDialog
from fishannot_app.gallery.view import Gallery
from fishannot_app.layouts import splitter, tabs, tight
from fishannot_app.panels.counts import CountsPanel
from fishannot_app.panels.details import DetailsPanel
from fishannot_app.panels.notice import Notice
from fishannot_app.panels.picture import PicturePanel
from fishannot_app.panels.places import PlacesPanel
from fishannot_app.panels.project import ProjectPanel
from fishannot_app.panels.review import ReviewPanel
from fishannot_app.panels.species import SpeciesPanel
from fishannot_app.panels.strips import JobStrip, RateBox, Transport
from fishannot_app.panels.tracks import TrackPanel
from fishannot_app.panels.welcome import Welcome, recent_title
from fishannot_app.places import Guide, Place
from fishannot_app.player import Player
from fishannot_app.preferences import Preferences
from fishannot_app.session import Session
from fishannot_app.tasks import finish_tasks
from fishannot_app.timeline.view import Timeline

if TYPE_CHECKING:
    from fishannot_app.dialogs.score import ScoreDialog
    from fishannot_app.dialogs.train import TrainDialog

_DOWN, _ACROSS = Qt.Orientation.Vertical, Qt.Orientation.Horizontal


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self._closing = False
        self.preferences = Preferences()
        self.session: Session = Session(self)
        session = self.session
        self.player: Player = Player(session)
        self.catalogue: Catalogue = Catalogue(session, self.preferences)
        self.runner: Runner = Runner(session, self.catalogue)
        self.files: Files = Files(self, session, self.catalogue, self.runner)
        self.models: Models = Models(self, session, self.runner)
        self.trainer = Trainer(session, self.catalogue)
        self.training: TrainDialog | None = None
        self.following = Following(session, self.runner)
        self.reviewer: Reviewer = Reviewer(session, self.player, self.runner)
        self.segmenter: Segmenter = Segmenter(session)
        self.canvas: Canvas = Canvas(session, self.player, self.segmenter)
        self.overlay_export: OverlayExport = OverlayExport(session, self.player, self.canvas.surface.scene)
        self.counter: Counter = Counter(session, self.player)
        self.surveyor: Surveyor = Surveyor(session, self.catalogue, self.runner)
        self.namer: Namer = Namer(session, self.catalogue, self.runner, self.preferences)
        self.species_trainer: SpeciesTrainer = SpeciesTrainer(session, self.catalogue, self.namer)
        self.measuring: StereoDialog | None = None
        self.guide = Guide(session, self.player, self.catalogue)
        self.releasing: ReleaseDialog | None = None
        self.scoring: ScoreDialog | None = None
        self._writer, self._scorer = Worker(session, for_one_video=False), Worker(session, for_one_video=False)
        self.period_finder = Worker(session)
        self._lasting: tuple[Worker, ...] = (
            *(self.trainer, self.species_trainer, self.files.importer, self.files.exporter),
            *(self._writer, self.surveyor, self.overlay_export),
        )
        """Workers whose result would be missed, and is not soon made again."""
        self._workers: tuple[Worker, ...] = (
            self.following,
            self.reviewer,
            self.segmenter,
            self.namer,
            self._scorer,
            self.period_finder,
        )
        self._workers += self._lasting
        self.commands: Commands = Commands(self)
        self._build_panels()
        self._build_frame()
        self._connect()
        self.setAcceptDrops(True)
        self.resize(QSize(1600, 960).boundedTo(self.screen().availableSize() * 0.96))
        self.preferences.restore_layout(self, self.sides)
        self.show_state()

    def _build_panels(self) -> None:
        session, player, commands = self.session, self.player, self.commands
        self.timeline: Timeline = Timeline(session, player)
        self.gallery: Gallery = Gallery(session, player, self.namer)
        self.tracks: TrackPanel = TrackPanel(session, player, [commands[name] for name in ("keep", "split", "delete")])
        self.details: DetailsPanel = DetailsPanel(session, player, commands["attributes"])
        self.species = SpeciesPanel(session)
        self.review = ReviewPanel(session, self.reviewer, commands)
        self.counts: CountsPanel = CountsPanel(session, player, self.counter, commands)
        self.places = PlacesPanel(session, self.guide)
        self.places.setParent(self)
        self.places.hide()
        self.videos = ProjectPanel(
            session, self.catalogue, self.runner, self.reviewer, commands["open"], commands["relink"]
        )
        switches = [commands[name] for name in ("look_colour", "look_motion", "keep_in_view", "by_species")]
        self.picture = PicturePanel(player, switches, commands["plain"])
        self.options = ToolOptions(self.canvas, session, commands)
        moving = (commands[name] for name in ("reverse", "previous", "play", "next"))
        self.transport = Transport(session, player, moving, (commands[x] for x in ("masks", "boxes", "ids", "trails")))
        self.tabs, self.side_tabs = (
            tabs(Tracks=self.tracks, Review=self.review, Counts=self.counts),
            tabs(Details=self.details, Picture=self.picture),
        )

        above = tight(
            QHBoxLayout(), commands.tool_rail([name for name in self.canvas.tools if name in commands]), self.canvas
        )
        below = tight(
            QVBoxLayout(), self.transport, tight(QHBoxLayout(), self.timeline, self.timeline.scroll_bar, grows=0)
        )
        self._middle = QStackedWidget()
        self._middle.addWidget(splitter("middle", _DOWN, {above: 490, below: 210}, grows=None))
        self._middle.addWidget(self.gallery)
        self.sides: tuple[QSplitter, QSplitter] = (
            splitter("left", _DOWN, {self.species: 170, self.tabs: 520}),
            splitter("right", _DOWN, {self.videos: 230, self.side_tabs: 460}),
        )
        self._editor = splitter("across", _ACROSS, {self.sides[0]: 265, self._middle: 820, self.sides[1]: 215})

    def _build_frame(self) -> None:
        commands = self.commands
        self.rate = RateBox(self.session)
        commands.fill_tool_bar(self.addToolBar("Tools"), self.rate, self.options)
        self.models.list_in(commands.menus["Models"], before=commands.separators["motion"])
        self._recent = QMenu("Open recent", self)
        commands.menus["File"].insertMenu(commands.separators["project"], self._recent)
        self.welcome = Welcome(commands, self.preferences.recent, self._open)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self._editor)
        self.setCentralWidget(self._pages)
        self.notice: Notice = Notice(self._pages)
        self.job = JobStrip(self.runner, commands["cancel"])
        self.hint = theme.label(role="muted")
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.hint.setMinimumHeight(self.job.sizeHint().height())
        self.hint.setIndent(8)
        self.statusBar().addWidget(self.hint, 1)
        for worker in self._workers:
            stop = QAction("Cancel", self)
            stop.triggered.connect(worker.stop)
            self.statusBar().addPermanentWidget(JobStrip(worker, stop))
        self.statusBar().addPermanentWidget(self.job)
        self.statusBar().setSizeGripEnabled(False)

    def _connect(self) -> None:
        session = self.session
        session.noticed.connect(self.notice.tell)
        session.refused.connect(self.notice.refuse)
        session.leaving_clip.connect(self.notice.hide)
        self.catalogue.before_switching = lambda project, go_on: self._ask_to_stop(
            [self.surveyor], f"Opening {project.name}", "Stop and open", go_on
        )
        self.catalogue.alarmed.connect(self._alarm, Qt.ConnectionType.QueuedConnection)
        self.reviewer.focus_wanted.connect(self.canvas.frame_box)
        self.guide.arrived.connect(self.canvas.frame_box)
        self.catalogue.switching_project.connect(lambda: self.tabs.removeTab(self.tabs.indexOf(self.places)))
        self.counter.changed.connect(self._follow_counter)
        self.canvas.changed.connect(
            lambda: self.counter.stop() if session.counting and self.canvas.tool != "count" else None
        )
        self.canvas.menu_wanted.connect(lambda place: self.commands.menus["Track"].popup(place))
        self.namer.suggested.connect(self.details.show_later)
        self.species.edit_wanted.connect(self.edit_species)
        self.gallery.cards.opened.connect(self._show_track)
        self._recent.aboutToShow.connect(self._list_recent)
        for name in ("review", "search"):
            self.commands[name].triggered.connect(lambda: self.bring_up(self.review))
        for signal in (
            *(session.clip_changed, session.tracks_changed, session.look_changed, self.catalogue.changed),
            *(self.runner.changed, self.canvas.changed, self.player.changed, self.models.changed),
            *(self.overlay_export.changed, self.namer.suggested, self.species_trainer.changed),
        ):
            signal.connect(self.show_state)

    @property
    def in_gallery(self) -> bool:
        return self._middle.currentWidget() is self.gallery

    def show_gallery(self, wanted: bool) -> None:
        """The selection is dropped, so that no key acts on a track whose card is not in view."""
        if wanted:
            self.reviewer.show(None)
            self.canvas.set_tool("select")
            self.player.pause()
            self.session.select(None)
        self._middle.setCurrentIndex(wanted)
        self.show_state()

    def bring_up(self, panel: QWidget) -> None:
        """One of the tabs on the left."""
        self.show_gallery(False)
        self.sides[0].show()
        self.tabs.setCurrentWidget(panel)

    def show_training(self) -> None:
        from fishannot_app.dialogs.train import TrainDialog  # its plotting library is slow to load

        self.training = self.training or TrainDialog(self, self.session, self.trainer, self.models)
        self.training.present()

    def show_release(self) -> None:
        if self.releasing is None:
            releaser = Releaser(self.session, self.catalogue, self.runner, self._writer)
            dialog = self.releasing = ReleaseDialog(self, self.session, releaser)
            dialog.place_chosen.connect(partial(self._visit, dialog, "Checks", partial(dialog.present, afresh=False)))
        self.releasing.present()

    def show_scoring(self) -> None:
        from fishannot_app.dialogs.score import ScoreDialog  # its plotting library is slow to load

        if self.scoring is None:
            dialog = self.scoring = ScoreDialog(self, self.session, self.catalogue, self.runner, self._scorer)
            dialog.place_chosen.connect(partial(self._visit, dialog, "Errors", dialog.present))
        self.scoring.present()

    def show_stereo(self, pair_first: bool = False) -> None:
        clip, again = self.session.clip, partial(self.show_stereo, pair_first=True)
        if clip and (pair_first or clip.survey.current.stereo is None):
            PairDialog(self, self.session, self.show_stereo).present("Pair")
        else:
            self.player.pause()
            self.measuring = self.measuring or StereoDialog(self, self.session, self.player, again)
            self.measuring.present()

    def _follow_counter(self) -> None:
        if bool(self.session.counting) != (self.canvas.tool == "count"):
            self.canvas.set_tool("count" if self.session.counting else "select")
            self.canvas.reset_view()

    def _visit(
        self, dialog: QWidget, title: str, go_back: Callable[[], None], places: list[Place], first: Place
    ) -> None:
        """A dialog's list moves to the side, out of the way of the video."""
        dialog.hide()
        self.reviewer.show(None)
        self.tabs.removeTab(self.tabs.indexOf(self.places))
        self.tabs.addTab(self.places, title)
        self.bring_up(self.places)
        self.places.take_over(places, first, go_back)
        self.activateWindow()

    def _alarm(self, news: str) -> None:
        """A notice would not do: the next one takes its place."""
        message_box(self, QMessageBox.Icon.Warning, "fishannot", news).open()

    def tell_last_alarms(self) -> None:
        """Once it has closed: the last backup may have failed, or found damage."""
        QApplication.sendPostedEvents(self, QEvent.Type.MetaCall)
        for box in self.findChildren(QMessageBox):
            if box.isVisible():
                box.exec()

    def show_palette(self) -> None:
        Palette(self, self.commands.listed).open()

    def edit_species(self, name: str) -> None:
        SpeciesDialog(self, self.session, self.catalogue, self.runner, name).present()

    def set_light(self, light: bool) -> None:
        self.preferences.light = light
        theme.apply(cast(QApplication, QApplication.instance()), light)

    def button(self, name: str) -> QToolButton:
        return next(
            button for button in self.findChildren(QToolButton) if button.defaultAction() is self.commands[name]
        )

    def show_state(self) -> None:
        clip = self.session.clip
        self.commands.refresh()
        self.rate.setEnabled(clip is not None and not self.runner.busy)
        if self._pages.currentIndex() != (clip is not None):
            self._pages.setCurrentIndex(clip is not None)
            self.notice.raise_()
        names = [path.name for path in (clip.video.path if clip else None, self.catalogue.project) if path]
        if clip and self.catalogue.is_read_only:
            names[-1] += " (read-only)"
        self.setWindowTitle(" – ".join([*names, "fishannot"]).replace("[*]", "[*][*]"))  # Qt's mark of a change
        self.hint.setText(self._hint_text())

    def _hint_text(self) -> str:
        session, opening = self.session, self.catalogue.opening
        if opening or session.clip is None:
            return f"Opening {opening.name}…" if opening else ""
        if self.catalogue.is_read_only:
            return "This project is read-only. To edit, choose File > Keep in a project and make a copy elsewhere."
        if self.in_gallery:
            hint = "Choose cards, or act on the whole page: A accepts, PgDown turns it. A double click shows the fish."
            return hint + " Shift+G suggests species." * (not self.namer.on)
        if session.in_review:
            keys = (
                "Y keeps the track and N deletes it" if session.in_review.is_about_fish else "Y accepts and N rejects"
            )
            return f"{keys}. Down skips, Space pauses, and Esc leaves the queue."
        if session.merging:
            return "Click the other tracks of this fish, in the video, the timeline or the list. Shift+M merges them."
        if session.marked and self.canvas.tool == "select":
            return "In the range: I interpolates, Ctrl+Del deletes boxes, and C marks it as reviewed. Esc clears it."
        if not session.tracks and self.canvas.tool == "select":
            return "Click Auto-annotate to find the fish, or press N to draw a track. Ctrl+K lists every action."
        return self.canvas.in_hand.hint

    def _show_track(self, track_id: int, frame: int) -> None:
        self.show_gallery(False)
        self.session.select(track_id)
        self.player.go_to(frame)

    def _open(self, path: Path) -> None:
        self.files.open_paths([path])

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in self.preferences.recent:
            self._recent.addAction(recent_title(path), partial(self._open, path))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.notice.place()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # never a move: the source would delete the footage
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def quit(self) -> None:
        self._ask_to_stop(self._lasting, "Quitting", "Stop and quit", self.close)

    def _ask_to_stop(self, workers: Iterable[Worker], cause: str, verb: str, then: Callable[[], object]) -> None:
        """It asks only if the queue or one of these has work under way."""
        unfinished = [f"{counted(len(self.runner.orders), 'job')} in the queue"] if self.runner.busy else []
        if unfinished := unfinished + [worker.text for worker in workers if worker.busy]:
            question = "\n".join([f"{cause} stops this work. Your edits are saved.\n", *unfinished])
            confirm(self, "Work is under way", question, verb, then)
        else:
            then()

    def close(self) -> bool:
        """Without asking. The title bar's button and the system do not come this way."""
        self._closing = True
        return super().close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._closing and (self.runner.busy or any(worker.busy for worker in self._lasting)):
            event.ignore()
            self.quit()
            return
        self.session.leaving_clip.emit()
        self.preferences.save_layout(self, self.sides, with_panels=self.session.clip is not None)
        self.runner.cancel()
        self.namer.switch(False)
        for worker in self._workers:
            worker.stop()
        for dialog in filter(None, (self.training, self.releasing, self.scoring, self.measuring)):
            dialog.hide()
        self.player.close()
        finish_tasks(self)
        self.session.clip = None
        self.hide()  # the last backup of a large project takes a moment
        self.catalogue.workspace.close()
