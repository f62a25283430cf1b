"""Which project holds the work on a video.

A video opened by itself gets a project of its own in the user's data folder, named by its fingerprint. So it needs
no set-up, may lie on a read-only card, and finds its work again after a move. Once the user gives it a project,
a note in the same folder points there.
"""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from fishannot.errors import FishannotError, ProjectError, VideoError
from fishannot.files import PROJECT_SUFFIX, data_folder, writing
from fishannot.store.backups import Backups, prune
from fishannot.store.clip import Clip
from fishannot.store.project import Project
from fishannot.store.vocabularies import InFile
from fishannot.video import Video
from fishannot.video.opening import fingerprint_at
from fishannot.video.remembering import open_remembered


class Workspace:
    def __init__(self, warn: Callable[[str], None] = warnings.warn) -> None:
        """`warn` hears, once and on any thread, of damage, of a return to a backup, and of a backup that failed."""
        self._warn, self._copier = cache(warn), ThreadPoolExecutor(1, "backups")
        self._folder = data_folder().resolve() / "videos"
        self._projects: dict[Path, Project] = {}
        self._vocabulary = InFile(self._folder.parent / "vocabulary.json", self._warn)
        self.chosen: Path | None = None
        """The project that the user opened or made. Its own videos' work comes from it."""

    def _project(self, path: Path, create: bool = False) -> Project:
        path = path.resolve()
        if path not in self._projects:
            vocabulary = self._vocabulary if path.parent == self._folder else None
            self._projects[path] = Project(path, create, vocabulary, self._warn)
            self._back_up(self._projects[path])
        return self._projects[path]

    def _release(self, paths: Iterable[Path]) -> None:
        for project in map(self._projects.pop, paths):
            project.close()
            self._back_up(project)

    def back_up(self) -> None:
        """In the background, each open project that has changed. Opening or closing one does so too."""
        for project in self._projects.values():
            self._back_up(project)
        self._copier.submit(prune)

    def _back_up(self, project: Project) -> None:
        def copy() -> None:
            try:
                project.backups.make()
            except FishannotError as error:
                self._warn(f"{error}.")

        self._copier.submit(copy)

    def open_project(self, path: Path) -> list[Path]:
        """Choose a project, and return the paths of its videos."""
        project = self._project(path)
        self.chosen = project.path
        return project.video_paths()

    def is_read_only(self, project_path: Path) -> bool:
        return self._project(project_path).read_only

    def missing_videos(self) -> dict[str, Path]:
        return self._project(self.chosen).missing_videos() if self.chosen else {}

    def get_content_fingerprints(self) -> dict[str, str]:
        return self._project(self.chosen).get_content_fingerprints() if self.chosen else {}

    def has_seen(self, path: Path) -> bool:
        """Return whether there may be work on the video file or chapters at `path`. Any thread may ask."""
        own = self._get_own_project(fingerprint_at(path))
        if own.exists() or self._get_note(own.stem).exists():
            return True
        # Indexing takes time, so a file is checked for edited tags only where a video was opened before.
        with suppress(VideoError):
            return self._get_path_note(path).exists() and self._get_content_note(open_remembered(path)).exists()
        return False

    def home_of(self, video: Video) -> Path:
        """The project that has the video's work, or will have."""
        if self.chosen and self._project(self.chosen).holds(video):
            return self.chosen
        own = self._get_own_project(video.fingerprint)
        note = self._get_note(video.fingerprint)
        if home := _read(note):
            if not home.exists():
                raise ProjectError(
                    f"{video.path}: its work is in {home}, which is not there. Open that project from its new place,"
                    f" or delete {note} to go back to the work from before it had one{Backups(home).advice}"
                )
            return home
        content_note = self._get_content_note(video)
        if own.exists() or not (video.image_names or content_note.exists()):
            return own
        candidates = map(self._follow_note, (self._get_path_note(video.path), content_note))
        return next((home for home in candidates if home and home.exists() and self._project(home).holds(video)), own)

    def clip(self, video: Video) -> Clip:
        """While a writable project is chosen, a video that has none joins it."""
        home = self.home_of(video)
        if self.chosen and home.parent == self._folder and not self.is_read_only(self.chosen):
            return self._move(video, home, self.chosen)
        clip = self._project(home, create=True).clip(video)
        # A look at a backup or a colleague's copy must not turn the video away from its own work.
        own = self._get_own_project(video.fingerprint)
        usual_home = _read(self._get_note(video.fingerprint)) or own
        if not usual_home.exists() and not video.image_names:
            usual_home = self._follow_note(self._get_content_note(video)) or own
        if home == usual_home or not usual_home.exists():
            self._point(video, home)
        return clip

    def keep_only(self, *clips: Clip | None) -> None:
        """Close the projects that these clips are not from, so that a long batch does not pile up open files."""
        needed = {clip.project_path for clip in clips if clip} | {self.chosen}
        self._release(self._projects.keys() - needed)

    def gather(self, videos: Iterable[Video], path: Path) -> None:
        """Make a new project, and move the work on these videos into it, undo history and all."""
        if path.exists():
            raise ProjectError(f"{path}: already exists; choose another name, so that no work is replaced")
        homes = [(video, self.home_of(video)) for video in videos]
        known = (self._project(self.chosen).vocabulary if self.chosen else self._vocabulary).current
        Backups(path).set_aside()
        self.chosen = self._project(path, create=True).path
        self._project(path).vocabulary.change(lambda _: known)
        in_use = set(self._projects)
        for video, home in homes:
            self._move(video, home, self.chosen)
            self._release(self._projects.keys() - in_use)

    def _move(self, video: Video, home: Path, target: Path) -> Clip:
        clip = self._project(target).clip(video, bring_from=self._project(home) if home.exists() else None)
        self._point(video, target)
        if home.parent == self._folder:  # it may be named for the file as it was before its tags were edited
            _write(self._get_note(home.stem), target)
        return clip

    def _get_own_project(self, fingerprint: str) -> Path:
        return self._folder / f"{fingerprint}{PROJECT_SUFFIX}"

    def _get_note(self, key: str) -> Path:
        return self._folder / f"{key}.home"

    def _get_content_note(self, video: Video) -> Path:
        return self._get_note(video.content_fingerprint)

    def _get_path_note(self, path: Path) -> Path:
        return self._get_note(hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32])

    def _follow_note(self, note: Path) -> Path | None:
        """Return the project that it names or, for a lone video's project, the one that has taken over its work."""
        home = _read(note)
        return (home and home.parent == self._folder and _read(self._get_note(home.stem))) or home

    def _point(self, video: Video, home: Path) -> None:
        """A fingerprint changes with a file's tags or a folder's images, so the content and the path get notes too."""
        notes = [self._get_content_note(video), self._get_path_note(video.path)]
        if video.image_names or home.parent != self._folder:
            notes.append(self._get_note(video.fingerprint))
        for note in notes:
            _write(note, home)

    def close(self) -> None:
        """It waits for the last backups."""
        self.chosen = None
        self.keep_only()
        self._copier.shutdown()
        prune()


def _read(note: Path) -> Path | None:
    return Path(os.fsdecode(note.read_bytes())) if note.exists() else None


def _write(note: Path, home: Path) -> None:
    if _read(note) != home:
        with writing(note, binary=True) as file:
            file.write(os.fsencode(home))
