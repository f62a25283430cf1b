"""The videos that are open, and which of them is on screen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from fishannot.errors import FishannotError, counted
from fishannot.files import data_folder
from fishannot.formats.layout import labels_beside
from fishannot.jobs.inputs import find_moved, is_project
from fishannot.store import Clip, Workspace
from fishannot.video import Video, find_videos
from fishannot.video.chapters import check_whole, files_of, recordings
from fishannot.video.remembering import open_remembered
from fishannot_app.preferences import Preferences
from fishannot_app.session import Session
from fishannot_app.tasks import Task

_BACKUP_MS = 5 * 60_000


class Catalogue(QObject):
    changed = Signal()
    switching_project = Signal()
    alarmed = Signal(str)
    """Work is in danger, or has gone back to a backup. It may come from any thread, or in the midst of painting."""

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(session)
        self._session, self._preferences = session, preferences
        self.workspace = Workspace(self.alarmed.emit)
        self.backing_up = QTimer(self, interval=_BACKUP_MS)
        self.backing_up.timeout.connect(self.workspace.back_up)
        self.backing_up.start()
        self.paths: list[Path] = []
        self.missing: dict[str, Path] = {}
        """The project's videos that are not where they were, by fingerprint."""
        self.project: Path | None = None
        """The user's project that keeps the work on screen, if one does."""
        self.is_read_only = False
        """Whether the work on screen cannot be changed."""
        self.opening: Path | None = None
        self.in_run: Clip | None = None
        """The clip that a job is writing to. Its project stays open when the user looks elsewhere."""
        self.before_switching: Callable[[Path, Callable[[], None]], None] = lambda _, go_on: go_on()
        """Gets a project that is about to be opened, and what to call unless the user thinks better of it."""
        self._task: Task | None = None

    def add(self, inputs: list[Path], then: Callable[[Video], None] | None = None) -> None:
        """Add videos and folders to the list, or replace it with a project's, and show the first that opens."""
        if project := next((path for path in inputs if is_project(path) and path.exists()), None):
            self.before_switching(project, lambda: self._add(inputs, then))
        else:
            self._add(inputs, then)

    def _add(self, inputs: list[Path], then: Callable[[Video], None] | None) -> None:
        found: list[Path] = []
        loose: list[Path] = []
        problems = []
        for path in inputs:
            try:
                if is_project(path):
                    found, self.paths = self.workspace.open_project(path), []
                    self.switching_project.emit()
                    self.missing = self.workspace.missing_videos()
                    if self.missing:
                        lost = counted(len(self.missing), "video has", "videos have")
                        problems.append(f"{lost} moved. Choose File > Find moved videos, and pick a folder to search.")
                else:
                    loose += find_videos(path.absolute())
                if path.exists() and path is inputs[0]:
                    self._preferences.note_opened(path)
            except FishannotError as error:
                problems.append(str(error))
        found += self._in_deployments(loose, problems)
        self.paths = list(dict.fromkeys(self.paths + found))
        self._show_first_of([path for path in found if path not in self.missing.values()], problems, then)

    def _in_deployments(self, paths: list[Path], problems: list[str]) -> list[Path]:
        """Chapters that were joined before become one video. So do a GoPro's, unless they have work of their own."""
        wholes = {file: x for x in self._preferences.joined if set(files_of(x)) <= set(paths) for file in files_of(x)}
        for whole, files in recordings(path for path in paths if path not in wholes).items():
            try:
                if len(files) > 1:
                    check_whole(whole)
                    if self._has_work(whole) or not any(map(self._has_work, files)):
                        wholes |= dict.fromkeys(files, whole)
            except (FishannotError, OSError) as error:
                problems.append(f"{error}. The other chapters are listed apart.")
        return [wholes.get(path, path) for path in paths]

    def _has_work(self, path: Path) -> bool:
        return bool(labels_beside(path)) or self.workspace.has_seen(path)

    def join(self, whole: Path) -> None:
        """List these chapters as one video, now and whenever they are opened together."""
        files, preferences = set(files_of(whole)), self._preferences
        preferences.joined = [*(x for x in preferences.joined if files.isdisjoint(files_of(x))), whole]
        parted = (files_of(path) if files & set(files_of(path)) else [path] for path in self.paths)
        self.paths = list(dict.fromkeys(whole if path in files else path for paths in parted for path in paths))
        self.show(whole)

    def part(self, whole: Path) -> None:
        self._preferences.joined = [path for path in self._preferences.joined if path != whole]
        self.paths = list(
            dict.fromkeys(x for path in self.paths for x in (files_of(path) if path == whole else [path]))
        )
        self.show(files_of(whole)[0])

    @property
    def present(self) -> list[Path]:
        return [path for path in self.paths if path not in self.missing.values()]

    def relink(self, place: Path) -> None:
        """Look in a folder, at any depth, for the missing videos under any name."""
        missing, found, problems = dict(self.missing), list[Path](), list[str]()

        def relinked(moved: tuple[Path, Video]) -> None:
            old, video = moved
            try:
                if old in self.missing.values():
                    self.missing = {key: path for key, path in self.missing.items() if path != old}
                    self.workspace.clip(video)
                    self.paths = list(dict.fromkeys(video.path if path == old else path for path in self.paths))
                    found.append(video.path)
            except FishannotError as error:
                problems.append(str(error))

        def ended(error: FishannotError | None) -> None:
            self.missing = self.workspace.missing_videos()
            news = f"Found {len(found)} of {counted(len(missing), 'missing video')} in {place}."
            if found and (self._session.clip is None or self._session.clip.video.path not in self.paths):
                self.show(found[0])
            self.changed.emit()
            self._session.noticed.emit("\n".join([str(error or news), *problems]), bool(self.missing))

        content_fingerprints = self.workspace.get_content_fingerprints()
        Task(self, lambda: find_moved(missing, place, content_fingerprints), relinked, ended)

    def show(self, path: Path, then: Callable[[Video], None] | None = None) -> None:
        self._show_first_of([path], [], then)

    @contextmanager
    def visiting(self, video: Video, create: bool = False) -> Iterator[Clip | None]:
        """The work on any video, if there is some. Its project is closed again unless it is in use."""
        try:
            yield self.workspace.clip(video) if create or self.workspace.home_of(video).exists() else None
        finally:
            self.workspace.keep_only(self._session.clip, self.in_run)

    def _show_video(self, video: Video) -> None:
        self._session.show_clip(clip := self.workspace.clip(video))
        self.workspace.keep_only(clip, self.in_run)
        home = clip.project_path
        self.is_read_only = self.workspace.is_read_only(home)
        self.project = None if home.is_relative_to(data_folder().resolve()) else home

    def _show_first_of(self, paths: list[Path], problems: list[str], then: Callable[[Video], None] | None) -> None:
        def first_that_opens() -> Iterator[Video | Path]:
            for result in _opened(paths, problems):
                yield result
                if isinstance(result, Video):
                    return

        def opened(result: Video | Path) -> None:
            if isinstance(result, Path):
                self.paths = [path for path in self.paths if path != result]
                return
            try:
                self._show_video(result)
                if then:
                    then(result)
            except FishannotError as error:
                problems.append(str(error))
            problems.extend(result.warnings)

        def ended(error: FishannotError | None) -> None:
            self.opening = self._task = None
            self.changed.emit()
            if problems or error:
                self._session.noticed.emit(str(error or "\n".join(problems)), True)

        if self._task:
            self._task.abandon()
        self.opening = paths[0] if paths else None
        self._task = Task(self, first_that_opens, opened, ended)
        self.changed.emit()

    def make_project(self, path: Path) -> None:
        """Gather the work on every listed video in a new project file."""
        results: list[Video | Path] = []
        problems: list[str] = []
        paths = list(self.paths)

        def indexed(error: FishannotError | None) -> None:
            try:
                if error or self.in_run:
                    raise error or FishannotError("A job is running; make the project when it has finished")
                self._session.leaving_clip.emit()
                try:
                    self.workspace.gather([result for result in results if isinstance(result, Video)], path)
                finally:  # even after a failure, some of the work may have moved
                    if self._session.clip:
                        self._show_video(self._session.clip.video)
                self._preferences.note_opened(path)
                self._session.noticed.emit("\n".join([f"Your work is now kept in {path}", *problems]), bool(problems))
            except FishannotError as refusal:
                self._session.complain(refusal)
            self.changed.emit()

        Task(self, lambda: _opened(paths, problems), results.append, indexed)


def _opened(paths: list[Path], problems: list[str]) -> Iterator[Video | Path]:
    """Each video, or its path if it does not open."""
    for path in paths:
        try:
            yield open_remembered(path)
        except FishannotError as error:
            problems.append(str(error))
            yield path
