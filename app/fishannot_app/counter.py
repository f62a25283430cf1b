"""The counts of the video on screen, and stepping through their peaks to confirm them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from fishannot import edits
from fishannot.errors import FishannotError, counted
from fishannot.model import Status
from fishannot.model.survey import SCHOOL
from fishannot.model.taxa import taxa_of
from fishannot.survey.counts import Count, CoverageSummary, Spans, Timeline, counts_of
from fishannot_app.player import Player
from fishannot_app.session import Session

_PEAKS, _APART_S = 3, 10.0


class Tally(NamedTuple):
    counts: list[Count]
    timeline: Timeline | None
    problem: str = ""
    coverage: CoverageSummary = CoverageSummary(is_finished=True, is_complete=None, analyzed_fraction=None)


class Counter(QObject):
    """It counts every track that passes the cut, whether its species is ticked or not."""

    changed = Signal()

    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self._session, self._player = session, player
        self._waiting: list[str] = []
        self._peaks: list[int] = []
        self._seen: set[int] = set()
        """The frames that were shown for the species in hand."""
        session.outdated.connect(lambda _: self.__dict__.pop("tally", None))
        session.tracks_changed.connect(self.changed)
        session.clip_changed.connect(self.stop)

    @cached_property
    def tally(self) -> Tally:
        session, clip = self._session, self._session.clip
        if clip is None:
            return Tally([], None)
        timeline = Timeline.of(
            clip.video,
            session.grid,
            session.reviewed,
            clip.coverage.get_current(),
            box_frames=np.flatnonzero(session.counted.fish_counts(len(session.grid))),
            is_hand_drawn=bool(session.counted.having(Status.EDITED).all()),
        )
        try:
            inside = timeline.inside(session.period, clip.video.path.name)
        except FishannotError as error:
            return Tally([], timeline, str(error))
        spans = Spans.of_index(session.counted, clip.attribute_values(SCHOOL)).respelt(session.spellings())
        counts = counts_of(spans, timeline, inside, clip.confirmations.list_all(), taxa_of(session.vocabulary))
        return Tally(counts, timeline, coverage=timeline.summarize_coverage(inside))

    def count_of(self, species: str | None) -> Count | None:
        return next((count for count in self.tally.counts if count.species == species), None)

    def begin(self, first: str | None = None) -> None:
        """With this species, and then those that are not yet confirmed."""
        others = [count.species for count in self.tally.counts if not count.confirmed and count.species != first]
        self._waiting, self._session.counting = [*filter(None, [first]), *others], None
        self.go_on()

    def confirm(self) -> None:
        """Confirm the current species' count on this frame, and nothing about any other species."""
        session = self._session
        frame = self._player.frame
        if self._player.playing or (species := session.counting) is None:
            return
        count = self.count_of(species)
        has_fish = count is not None and count.series[frame] > 0
        if not has_fish or session.edit(edits.confirm_count, species, frame, session.cut):
            self._seen.add(frame)
            self.go_on()

    def go_on(self) -> None:
        """To the next of its best few peaks, and then to any frame that has come to hold more than those."""
        session = self._session
        while True:
            count, timeline = self.count_of(session.counting), self.tally.timeline
            if count and timeline:
                frames = [frame for frame in self._peaks if count.series[frame] and frame not in count.confirmed_frames]
                frames += [count.peak] * (not count.confirmed or not self._seen)
                if (frame := next((frame for frame in frames if frame not in self._seen), None)) is not None:
                    self._seen.add(frame)
                    self._player.pause()
                    self._player.go_to(frame)
                    break
            if not self._waiting:
                self._finish()
                return
            session.counting, self._seen = self._waiting.pop(0), set()
            count = self.count_of(session.counting)
            self._peaks = count.peaks(timeline.times_s, _PEAKS, _APART_S) if count and timeline else []
        session.select(None)
        self.changed.emit()

    def _finish(self) -> None:
        self.stop()
        counts = self.tally.counts
        if not self.tally.coverage.is_finished:
            self._session.noticed.emit("There is no MaxN until the video is finished.", True)
            return
        confirmed, species = sum(count.confirmed for count in counts), counted(len(counts), "species", "species")
        self._session.noticed.emit(f"MaxN is confirmed for {confirmed} of {species}.", False)

    def stop(self) -> None:
        self._waiting, self._session.counting = [], None
        self._session.look_changed.emit()
        self.changed.emit()
