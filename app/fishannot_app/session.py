"""What the window is showing, and the one door through which it edits."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Concatenate, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from fishannot import defaults, edits
from fishannot.edits import Fix, Link
from fishannot.edits.describing import species_name
from fishannot.errors import EditError, FishannotError
from fishannot.model import UNSPECIFIED_FISH, Box, Spot, TrackIndex, Vocabulary
from fishannot.model.survey import Period
from fishannot.model.taxa import spellings, taxa_of
from fishannot.model.tracks import SUGGESTED
from fishannot.store import Change, Clip
from fishannot.video import FrameGrid
from fishannot_app import theme

_UNNAMED_COLOUR = "#c5ced8"


class Pointer(NamedTuple):
    """A box that is drawn on one video frame, and belongs to no track."""

    video_frame: int
    box: Box
    caption: str
    colour: str


class Session(QObject):
    leaving_clip = Signal()
    """The last moment to finish an edit on this video, at this rate."""
    outdated = Signal(object)
    """For caches, before any view could repaint: the tracks that changed, or None if all may have."""
    clip_changed = Signal()
    """Another video, or the same one at another rate."""
    filter_changed = Signal()
    """A cut or a tick has changed which tracks are shown."""
    tracks_changed = Signal(object)
    """With the summaries of the tracks that changed, from before and after."""
    look_changed = Signal()
    """The selection, the marked range, the preview or the overlays."""
    noticed = Signal(str, bool)
    """Something to tell the user, and whether it is a problem."""
    refused = Signal(str)
    """Why an edit made no sense."""
    follow_asked = Signal(int, object)
    """With the frame, and the track, box or point to follow from."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.clip: Clip | None = None
        self.grid = FrameGrid(defaults.RATE_HZ, np.zeros(1, int))
        self.tracks = self.passing = self.shown = TrackIndex()
        """All the tracks; those that pass the confidence cut; and of those, the ones whose species is ticked."""
        self.counted = self.tracks
        """Those of `passing` that count. Imported tracks are always shown, but count only above the cut."""
        self.reviewed: list[range] = []
        self.cut = defaults.CONFIDENCE_CUT
        self.unticked: frozenset[str] = frozenset()
        self.selection: dict[int, None] = {}
        """In the order of choosing."""
        self.merging = False
        """Each click adds to the selection."""
        self.marked: range | None = None
        self.preview: Link | None = None
        self.in_review: Fix | None = None
        """The queue's item that is on screen."""
        self.counting: str | None = None
        """The species whose MaxN is being confirmed. Meanwhile every track is drawn."""
        self.period: Period | None = None
        self.suggestions: dict[int, tuple[str, float]] = {}
        """For tracks that no person has named: a species, and the chance that it is right."""
        self.marks: list[Spot] = []
        """Fish that are waiting to be followed."""
        self.pointers: list[Pointer] = []
        self.overlays = {"masks", "boxes", "ids", "trails"}
        self._filter()

    @property
    def selected(self) -> int | None:
        """The track that was chosen last."""
        return next(reversed(self.selection), None)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.clip.vocabulary.current if self.clip else Vocabulary()

    def show_clip(self, clip: Clip) -> None:
        if clip is not self.clip:
            self.leaving_clip.emit()
        self.clip, self.grid, self.reviewed, self.tracks = clip, clip.grid, clip.reviewed(), clip.index()
        self.selection, self.merging, self.marked, self.preview = {}, False, None, None
        self.pointers, self.period = [], clip.survey.current.period
        self._filter()
        self.outdated.emit(None)
        self.clip_changed.emit()

    def edit[**Arguments](
        self,
        function: Callable[Concatenate[Clip, Arguments], Change | None],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Change | None:
        """Call a library edit on the clip, and refresh what it touched. A refusal is shown, and gives None."""
        if self.clip is None:
            return None
        try:
            change = function(self.clip, *arguments, **named)
        except EditError as error:
            self.refused.emit(str(error))
            return None
        except FishannotError as error:
            self.complain(error)
            return None
        if change:
            self.refresh(change)
        return change

    def refresh(self, change: Change) -> None:
        assert self.clip
        if self.clip.grid.rate != self.grid.rate:
            self.show_clip(self.clip)
            return
        before, self.tracks, self.reviewed = self.tracks, self.clip.index(), self.clip.reviewed()
        self.period = self.clip.survey.current.period
        self._filter()
        found = (index.get(track_id) for index in (before, self.tracks) for track_id in change.tracks)
        changed = list(filter(None, found))
        self.outdated.emit(changed)
        self.tracks_changed.emit(changed)

    def name_tracks(self, ids: Iterable[int], text: str) -> None:
        """The species is remembered for other videos."""
        name = species_name(text)
        if self.edit(edits.set_species, ids, name) and name not in (*self.vocabulary.species, UNSPECIFIED_FISH):
            self.change_vocabulary(lambda vocabulary: vocabulary.with_species(name))

    def change_vocabulary(self, how: Callable[[Vocabulary], Vocabulary]) -> None:
        assert self.clip
        try:
            self.clip.vocabulary.change(how)
        except FishannotError as error:
            self.complain(error)
        self.tracks = self.clip.index()
        self._refilter()

    def complain(self, error: FishannotError | None) -> None:
        if error:
            self.noticed.emit(str(error), True)

    def set_cut(self, cut: float) -> None:
        self.cut = cut
        self._refilter()

    def set_unticked(self, species: Iterable[str]) -> None:
        self.unticked = frozenset(species)
        self._refilter()

    def select(self, track_id: int | None) -> None:
        self.select_all([] if track_id is None else [track_id])

    def select_new(self, change: Change) -> None:
        """A track that was just made is shown, even if its species was unticked."""
        track = self.tracks[max(change.tracks)]
        if self.unticked & (labels := self.expand_spellings([track.species])):
            self.set_unticked(self.unticked - labels)
        self.select(track.id)

    def select_all(self, ids: Iterable[int]) -> None:
        self._keep_shown(ids)
        self.look_changed.emit()

    def choose(self, track_id: int, adding: bool) -> bool:
        """What a click on a track does. True if it added to the selection or took from it."""
        if not (adding or self.merging):
            self.select(track_id)
        elif track_id in self.selection:
            self.select_all(other for other in self.selection if other != track_id)
        else:
            self.select_all([*self.selection, track_id])
        return adding or self.merging

    def still_means(self, ids: list[int]) -> bool:
        """Whether the selection is still these tracks, less any that have gone or been hidden."""
        return list(self.selection) == [track_id for track_id in ids if track_id in self.shown]

    def set_merging(self, merging: bool) -> None:
        self.merging = merging
        self.look_changed.emit()

    def mark(self, frames: range | None) -> None:
        self.marked = frames
        self.look_changed.emit()

    def marked_at(self, frame: int) -> range | None:
        """A range counts only while the playhead is in it, so that one marked long ago does no harm."""
        return self.marked if self.marked and frame in self.marked else None

    def point_at(self, pointers: list[Pointer]) -> None:
        self.pointers = pointers
        self.look_changed.emit()

    def set_preview(self, link: Link | None) -> None:
        if link != self.preview:
            self.preview = link
            self.look_changed.emit()

    def set_review(self, fix: Fix | None) -> None:
        self.in_review = fix
        self.select_all([] if fix else self.selection)

    def is_drawn(self, track_id: int) -> bool:
        """A hidden track is drawn while the queue asks about it."""
        if self.counting:
            return track_id in self.tracks
        return self._is_shown(track_id) or (
            self.in_review is not None and track_id in (self.in_review.a, self.in_review.b)
        )

    def set_overlay(self, name: str, visible: bool) -> None:
        self.overlays = self.overlays | {name} if visible else self.overlays - {name}
        self.look_changed.emit()

    def is_reviewed(self, frame: float) -> bool:
        return any(int(frame) in span for span in self.reviewed) if frame % 1 == 0 else False

    def identity(self, track_id: int, frame: float) -> int:
        """The id to draw a detection with: its own, or the one it would get from the drag or fix on show."""
        change = self.preview or self.in_review
        identity = change.identity(track_id, frame) if change else track_id
        return self.clip.next_track_id if identity < 0 and self.clip else identity

    def species_names(self) -> list[str]:
        """Those of the vocabulary, then the others that tracks here have had."""
        return list(dict.fromkeys([*self.vocabulary.species, *self.tracks.names]))

    def named_by_hand(self, track_id: int) -> bool:
        """Its species is a person's or a file's, and no model's suggestion."""
        assert self.clip
        named = self.tracks[track_id].species != UNSPECIFIED_FISH
        return named and not self.clip.track(track_id, range(0)).attributes.get(SUGGESTED)

    def counted_as(self, species: str) -> str:
        """Labels that spell one taxon count as one species."""
        return self.spellings().get(species, species)

    def expand_spellings(self, labels: Iterable[str]) -> set[str]:
        """Return `labels`, and every other label in this video that spells one of their taxa."""
        expanded = set(map(self.counted_as, labels))
        return expanded | {label for label, first in self.spellings().items() if first in expanded}

    def count_tracks_by_taxon(self, tracks: TrackIndex) -> Counter[str]:
        """Return the number of `tracks` under the label that each is counted as."""
        counts = Counter[str]()
        for label, track_count in tracks.species_counts.items():
            counts[self.counted_as(label)] += track_count
        return counts

    def _spellings_in_use(self) -> dict[str, str]:
        return spellings(self.tracks.species_counts, taxa_of(self.vocabulary))

    def species_colour(self, name: str) -> str:
        return self._species_colours().get(self.counted_as(name), _UNNAMED_COLOUR)

    def colour(self, track_id: int) -> str:
        """While a swap or a fix is on show, colours must tell the tracks apart."""
        if "species" in self.overlays and not (self.preview or self.in_review) and (track := self.tracks.get(track_id)):
            return self.species_colour(track.species)
        return theme.track_colour(track_id)

    def _colours_of_species(self) -> dict[str, str]:
        names = (name for name in self.species_names() if name != UNSPECIFIED_FISH)
        chosen = {name: each.colour for name, each in self.vocabulary.species.items() if each.colour}
        return {name: theme.track_colour(place) for place, name in enumerate(names)} | chosen

    def _refilter(self) -> None:
        before = self.shown.columns.ids
        self._filter()
        differs = not np.array_equal(before, self.shown.columns.ids)
        self.outdated.emit(None if differs else [])
        if differs:
            self.filter_changed.emit()
        self.tracks_changed.emit([])

    def _filter(self) -> None:
        self.passing = self.shown = self.tracks.where(self.tracks.passing(self.cut))
        self.counted = self.passing.where(self.passing.find_counted(self.cut))
        self.spellings = cache(self._spellings_in_use)
        if self.unticked:
            self.shown = self.passing.where(~self.passing.named(self.expand_spellings(self.unticked)))
        self._is_shown, self._species_colours = cache(self.shown.__contains__), cache(self._colours_of_species)
        self._keep_shown(self.selection)

    def _keep_shown(self, ids: Iterable[int]) -> None:
        wanted, known = np.fromiter(ids, np.int64), self.shown.columns.ids
        self.selection = dict.fromkeys(
            wanted[known.searchsorted(wanted, "right") > known.searchsorted(wanted)].tolist()
        )
