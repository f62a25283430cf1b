"""The kinds of work that the job queue can do on each of some videos."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np

from fishannot import defaults
from fishannot.edits import OutlineResults, RunResults, change_rate, constraints_of, outlining
from fishannot.edits.runs import RUN
from fishannot.errors import counted
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import Progress
from fishannot.jobs.settings import AnnotateSettings
from fishannot.model import Status, TrackIndex
from fishannot.store import Change, Clip
from fishannot_app.tasks import SLICE_BOXES

Beginning = Generator[None, None, ChildJob | Change | None]


class Batch(ABC):
    def __init__(self, title: str, doing: str) -> None:
        self.title, self.doing = title, doing
        self.videos = self.begun = 0
        self.problems: list[str] = []

    @abstractmethod
    def begin(self, clip: Clip) -> Beginning:
        """Read what is needed, in slices. It returns the job for this video, or what it changed without one."""

    def store(self, progress: Progress) -> Change | None:
        return None

    @abstractmethod
    def summary(self) -> str: ...

    @property
    def _where(self) -> str:
        return f" in {self.videos} videos" if self.videos > 1 else ""


def _read[Result](tracks: TrackIndex, read: Callable[[list[int]], list[Result]]) -> Generator[None, None, list[Result]]:
    found = []
    for ids in tracks.in_batches(SLICE_BOXES):
        found += read(ids)
        yield
    return found


class Annotating(Batch):
    """Videos without tracks take the rate in `settings`; the others keep their own."""

    def __init__(self, title: str, settings: AnnotateSettings, cut: float) -> None:
        """`title` is RUN, or RELINK to link the stored boxes again."""
        super().__init__(title, "Annotating" if title == RUN else "Linking")
        self._settings, self._cut = settings, cut
        self._found = self._reviewed = 0

    def begin(self, clip: Clip) -> Beginning:
        index, video = clip.index(), clip.video
        if not index and clip.grid.rate != video.grid(self._settings.rate).rate:
            change_rate(clip, self._settings.rate)
        self.problems += video.warnings
        self._reviewed += sum(map(len, clip.reviewed()))
        self._results = RunResults(clip, self.title)
        own = yield from _read(index.own(), clip.spots)
        tracking = replace(self._settings.tracking, constraints=constraints_of(clip, own))
        settings = replace(self._settings, rate=clip.grid.rate, tracking=tracking)
        if self.title == RUN:
            return ChildJob("fishannot.jobs.annotate:annotate_video", video, settings)
        proposed = yield from _read(
            index.where(index.having(Status.PROPOSED)), lambda ids: [clip.track(x.id) for x in clip.summaries(ids)]
        )
        return ChildJob("fishannot.jobs.track:link_again", proposed, video, settings)

    def store(self, progress: Progress) -> Change:
        tracks = [track for track in progress.tracks if track.confidence >= defaults.MIN_KEPT_CONFIDENCE]
        change = self._results.add(tracks, progress.settled, progress.coverage)
        self._found += sum(track.shown_at(self._cut) for track in self._results.clip.summaries(change.tracks))
        return change

    def summary(self) -> str:
        spared = f" It added nothing to {counted(self._reviewed, 'reviewed frame')}." if self._reviewed else ""
        return f"{self.title} found {counted(self._found, 'new track')}{self._where}.{spared}"


class Outlining(Batch):
    def __init__(self, method: str, cut: float, ids: list[int] | None) -> None:
        """Without `ids`, it takes every track that passes the cut."""
        super().__init__(outlining.TITLE, "Outlining")
        self._method, self._cut, self._ids = method, cut, ids
        self._made = 0

    def begin(self, clip: Clip) -> Beginning:
        index, self._results = clip.index(), OutlineResults(clip, self._method)
        wanted = np.isin(index.columns.ids, self._ids) if self._ids else index.passing(self._cut)
        spots = yield from _read(index.where(wanted), lambda ids: clip.spots(ids, bare=True))
        arguments = clip.video, clip.grid.rate, spots, self._method
        return ChildJob("fishannot.jobs.outline:outline_boxes", *arguments) if spots else None

    def store(self, progress: Progress) -> Change:
        before, change = self._results.count, self._results.add(progress.outlines)
        self._made += self._results.count - before
        return change

    def summary(self) -> str:
        if not self._made:
            return f"{self.title} made no masks: it only outlines boxes that have none."
        return f"{self.title} made {counted(self._made, 'mask')}{self._where}."


class EditingEach(Batch):
    """One edit, which is an undo step in each video that it changes."""

    def __init__(self, title: str, edit: Callable[[Clip], Change | None]) -> None:
        super().__init__(title, "Changing")
        self._edit, self._changed = edit, 0

    def begin(self, clip: Clip) -> Beginning:
        yield
        change = self._edit(clip)
        self._changed += change is not None
        return change

    def summary(self) -> str:
        return f"{self.title}: changed {counted(self._changed, 'video')} of {self.videos}."
