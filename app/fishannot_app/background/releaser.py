"""The dataset release that is being prepared: its videos, the choices so far, and writing it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fishannot.datasets.draft import Draft, draft_release
from fishannot.datasets.settings import ReleaseSettings
from fishannot.datasets.splits import groups_of
from fishannot.errors import FishannotError, counted
from fishannot.formats.coco_writing import names_in
from fishannot.formats.layout import Labelled
from fishannot.formats.table import Report
from fishannot.jobs.outputs import making_folder
from fishannot.jobs.process import ChildJob
from fishannot.model import Placing
from fishannot_app.background.gathering import FROM_FILE, Gathered, gather
from fishannot_app.background.runner import Runner
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.session import Session
from fishannot_app.tasks import Task


class Releaser(QObject):
    changed = Signal()
    written = Signal(object)
    failed = Signal(object)

    def __init__(self, session: Session, catalogue: Catalogue, runner: Runner, writer: Worker) -> None:
        super().__init__(session)
        self._session, self._catalogue, self._runner, self.writer = session, catalogue, runner, writer
        self.settings = ReleaseSettings()
        self.draft: Draft | None = None
        self.problem = ""
        """Why there is no draft."""
        self.species: list[str] = []
        """Under their names before any renaming."""
        self._read: dict[Path, Gathered] = {}
        self._sources: dict[Path, Labelled] = {}
        self._placings: dict[Path, Placing] = {}
        """The user's, over those that the videos have."""
        self._source_names: dict[Path, str] = {}
        self._stale: set[str] = set()
        """By fingerprint, since copies of a video share their work."""
        self._cut = session.cut
        self._task: Task | None = None
        self._then: Callable[[], None] | None = None
        self.reading = False
        for signal in (session.tracks_changed, session.clip_changed):
            signal.connect(lambda: self._stale.add(session.clip.video.footage_id) if session.clip else None)
        runner.worked_on.connect(lambda clip: self._stale.add(clip.video.footage_id))
        catalogue.switching_project.connect(self.forget)

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def notes(self) -> list[str]:
        """What is left out or changed."""
        notes = [f"{path}: has moved, so it was left out" for path in self._catalogue.missing.values()]
        notes += [note for result in self._read.values() for note in result.notes]
        if bare := [path.name for path in self._read if path not in self._sources]:
            notes.append(f"{counted(len(bare), 'video')} without labels left out: {', '.join(bare[:5])}")
        return notes + (self.draft.warnings if self.draft else [])

    def get_source(self, path: Path) -> str:
        """Return the `Gathered.source` of a video in the draft."""
        return self._source_names.get(path, FROM_FILE)

    def forget(self) -> None:
        self._stop()
        self.settings = replace(self.settings, rename={}, despite_problems=False)
        self._read, self._sources, self._placings, self.draft = {}, {}, {}, None
        self.changed.emit()

    def refresh(self, afresh: bool = False, then: Callable[[], None] | None = None) -> None:
        """Read again whatever may have changed."""
        present, session = self._catalogue.present, self._session
        kept = () if afresh or self._cut != session.cut else (x for x in present if not self._is_stale(x))
        before, self._read = len(self._read), {path: self._read[path] for path in kept if path in self._read}
        wanted = [path for path in present if path not in self._read]
        if not wanted and before == len(self._read) and not then:
            return
        self._stop()
        self._stale, self._cut, self._then, self.reading = set(), session.cut, then, True
        self._task = gather(self._catalogue, wanted, session.cut, True, self._take, self._all_read)
        self.changed.emit()

    def _is_stale(self, path: Path) -> bool:
        video = self._read[path].video if path in self._read else None
        return video is not None and video.footage_id in self._stale

    @property
    def share_read(self) -> float:
        return len(self._read) / max(len(self._catalogue.present), 1)

    def _take(self, found: Gathered) -> None:
        self._read[found.path] = found
        self.changed.emit()

    def _all_read(self, error: FishannotError | None) -> None:
        self._session.complain(error)
        self._sources = {path: result.labels for path, result in self._read.items() if result.labels}
        self._source_names = {path: result.source for path, result in self._read.items()}
        self.species = sorted(set[str]().union(*(names_in(each.tracks) for each in self._sources.values())))
        self.reading = False
        self._redraft()

    def choose(self, settings: ReleaseSettings) -> None:
        """A change in how to split starts the split afresh."""
        if (settings.by, settings.test_share) != (self.settings.by, self.settings.test_share):
            self._free_splits()
        self.settings = settings
        self._redraft()

    def balance(self) -> None:
        self._free_splits()
        self._redraft()

    def _free_splits(self) -> None:
        self._placings = {path: self._placing(path)._replace(split="") for path in self._catalogue.present}

    def place(self, path: Path, placing: Placing) -> None:
        """The others stay where they are, except those that cannot be parted from it."""
        assert self.draft
        moved = next(each for each in self.draft.videos if each.video.path == path)
        if self.settings.by == "site" and placing.site != moved.placing.site:  # it joins that site's split
            placing = next((x.placing for x in self.draft.videos if x.placing.site == placing.site), placing)
        videos = self.draft.videos
        sites = [placing.site if each is moved else each.placing.site for each in videos]
        groups = groups_of([each.video for each in videos], sites if self.settings.by == "site" else [])
        for each, kin in zip(videos, groups == groups[videos.index(moved)], strict=True):
            self._placings[each.video.path] = each.placing._replace(split=placing.split) if kin else each.placing
        self._placings[path] = placing
        self._redraft()

    def _placing(self, path: Path) -> Placing:
        return self._placings.get(path, self._read[path].placing if path in self._read else Placing())

    def _redraft(self) -> None:
        if self.reading:
            return
        sources = [replace(each, placing=self._placing(path)) for path, each in self._sources.items()]
        rename = {old: new for old, new in self.settings.rename.items() if old in self.species}
        settings, drafts = replace(self.settings, rename=rename), list[Draft]()

        def ended(error: FishannotError | None) -> None:
            self.draft, self.problem = drafts[0] if drafts else None, str(error or "")
            then, self._then, self._task = self._then, None, None
            self.changed.emit()
            if then and not self.busy:  # a view may have taken back a choice on seeing it
                then()

        self._stop()
        self._task = Task(self, lambda: [draft_release(sources, settings)], drafts.append, ended)
        self.changed.emit()

    def _stop(self) -> None:
        if self._task:
            self._task.abandon()
        self._task, self.reading = None, False

    def write(self, out: Path) -> None:
        """With the work as it is now, unless its checks have come to fail."""
        try:
            self._runner.check_finished(self._catalogue.present)
        except FishannotError as error:
            self.failed.emit(error)
            return
        self._placings |= {each.video.path: each.placing for each in (self.draft.videos if self.draft else ())}
        self.refresh(then=partial(self._write, out))

    def _write(self, out: Path) -> None:
        if (draft := self.draft) is None or draft.obstacles:
            return

        project = self._catalogue.workspace.chosen

        def progressed(news: object) -> None:
            if isinstance(news, Report):
                self._keep_placings(draft.videos if self._catalogue.workspace.chosen == project else ())
                self.written.emit(news)

        fill = partial(ChildJob, "fishannot.jobs.release:fill_release", draft)
        self.writer.run(
            "Writing the release", making_folder(out, True, self._catalogue.paths, fill), progressed, self.failed.emit
        )

    def _keep_placings(self, videos: Iterable[Labelled]) -> None:
        """So that the next version has the same test videos, and training can leave them out."""
        try:
            for each in videos:
                with self._catalogue.visiting(each.video, create=True) as clip:
                    assert clip
                    clip.place(each.placing)
        except FishannotError as error:
            self._session.complain(error)
