"""MaxN and the other counts of one deployment."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishannot.errors import FishannotError
from fishannot.model import Array, PackedTracks, TrackIndex
from fishannot.model.coverage import Coverage, FrameState, get_effective_states
from fishannot.model.packed import changes
from fishannot.model.survey import SCHOOL, CountConfirmation, Period, school_size
from fishannot.model.taxa import get_taxon_key, is_counted
from fishannot.model.tracks import best_label, within
from fishannot.model.vocabulary import Taxon
from fishannot.video import FrameGrid, Video

_SLACK_S = 0.002
"""EventMeasure rounds its times."""


class CoverageSummary(NamedTuple):
    """Of the period that counts."""

    is_finished: bool
    """No frame is pending, and not all are unreadable. Otherwise there is no MaxN."""
    is_complete: bool | None
    """Every frame was analyzed or reviewed. None if the labels do not say."""
    analyzed_fraction: float | None


class Timeline(NamedTuple):
    """An entry for each moment that was looked at."""

    times_s: Array
    """From the start of the deployment's first file, or NaN."""
    files: Array
    video_frames: Array
    """Within that file, or -1."""
    frames: Array
    """As the annotations number it, or -1."""
    reviewed: Array
    states: Array
    """A `FrameState` value, with reviewed frames as analyzed."""
    in_mean: Array
    """Whether the absence of a box there means that there is no fish."""
    whole: bool = True
    """The moments are evenly spaced over all of the footage."""

    @classmethod
    def of(
        cls,
        video: Video,
        grid: FrameGrid,
        reviewed: list[range],
        coverage: Coverage | None,
        *,
        box_frames: Array,
        is_hand_drawn: bool,
    ) -> Self:
        """Without a `coverage`, labels are sparse if `is_hand_drawn`, or if all `box_frames` are reviewed."""
        frames, (paths, firsts) = np.arange(len(grid)), zip(*video.chapters, strict=True)
        places = np.searchsorted(firsts, grid.indices, "right") - 1
        files = np.array(video.image_names or [path.name for path in paths], object)
        times_s = frames / grid.rate if video.image_names else video.times_s[grid.indices]
        own_frames = grid.indices - np.array(firsts)[places]
        states = get_effective_states(coverage, reviewed, len(grid))
        is_sparse = (coverage is None and is_hand_drawn) or bool(reviewed and within(reviewed, box_frames).all())
        return cls(
            times_s=times_s,
            files=files[frames if video.image_names else places],
            video_frames=own_frames,
            frames=frames,
            reviewed=within(reviewed, frames),
            states=states,
            in_mean=(states == FrameState.ANALYZED) | ((states == FrameState.ASSUMED) & (not is_sparse)),
        )

    def summarize_coverage(self, inside: NDArray[np.bool_]) -> CoverageSummary:
        """Summarize the moments for which `inside` is true."""
        state_counts = np.bincount(self.states[inside], minlength=len(FrameState)).tolist()
        assumed, pending, unreadable, analyzed = state_counts
        is_known = not assumed and (self.video_frames >= 0).all() and inside.any()
        return CoverageSummary(
            is_finished=not pending and bool(analyzed or assumed or not unreadable),
            is_complete=False if pending or unreadable else (True if analyzed and not assumed else None),
            analyzed_fraction=analyzed / sum(state_counts) if is_known else None,
        )

    def inside(self, period: Period | None, name: str) -> Array:
        if period is None:
            return np.ones(len(self.times_s), bool)
        if period.end_s is None:
            raise FishannotError(f"{name}: its period has a start but no end; set the end, or clear the period")
        if np.isnan(self.times_s).any():
            raise FishannotError(f"{name}: has a period, but its chapters' times are not known without their videos")
        return (self.times_s >= period.start_s - _SLACK_S) & (self.times_s <= period.end_s + _SLACK_S)


class Spans(NamedTuple):
    """Each stretch of moments in which a track has boxes."""

    starts: Array
    stops: Array
    tracks: Array
    species: Array
    numbers: Array
    names: Sequence[str]

    @classmethod
    def of_index(cls, index: TrackIndex, schools: Mapping[int, object]) -> Self:
        ids, starts, stops, _, species, *_ = index.columns
        owners = np.concatenate((np.arange(len(ids)), ids.searchsorted(index.gaps[:, 0])))
        starts, stops = np.concatenate((starts, index.gaps[:, 2])), np.concatenate((stops, index.gaps[:, 1]))
        starts = starts[np.lexsort((starts, owners))]
        stops = stops[np.lexsort((stops, owners))]
        owners = np.sort(owners)
        numbers = np.ones(len(ids), int)
        for track_id, value in schools.items():
            if (row := index.row_of(track_id)) is not None:
                numbers[row] = school_size(value)
        return cls(starts, stops, owners, species[owners], numbers[owners], index.names)

    @classmethod
    def of_tracks(cls, tracks: PackedTracks) -> Self:
        frames, owners = tracks.rows.frames, tracks.spread(np.arange(len(tracks)))
        firsts = np.flatnonzero(changes(owners, frames - np.arange(len(frames))))
        names, species = np.unique(np.array(species_of(tracks), object), return_inverse=True)
        starts, owners = frames[firsts], owners[firsts]
        stops = starts + np.diff(firsts, append=len(frames))
        return cls(starts, stops, owners, species[owners], numbers_of(tracks)[owners], names.tolist())

    def respelt(self, spelt: Mapping[str, str]) -> Self:
        codes = {name: code for code, name in enumerate(self.names)}
        return self._replace(species=np.array([codes[spelt.get(x, x)] for x in self.names], int)[self.species])


def species_of(tracks: PackedTracks) -> list[str]:
    return list(map(best_label, tracks.heads.labels))


def numbers_of(tracks: PackedTracks) -> Array:
    return np.array([school_size(each and each.get(SCHOOL)) for each in tracks.heads.attributes], int)


class Count(NamedTuple):
    species: str
    max_n: int
    peak: int
    """The first moment with that many or, if one of them was confirmed, the first such."""
    confirmed: bool
    """A person confirmed this count of this species on that frame."""
    mean_count: float | None
    first: int
    tracks: int
    series: Array
    """How many there are at each moment; 0 outside the period."""
    confirmed_frames: frozenset[int]
    """The moments whose count a person confirmed, and that still have it."""

    def peaks(self, times_s: Array, most: int, apart_s: float) -> list[int]:
        """The best few moments, no two of them close."""
        left, found = self.series.copy(), [self.peak]
        while len(found) < most:
            left[abs(times_s - times_s[found[-1]]) < apart_s] = 0
            if not left.any():
                break
            found.append(int(left.argmax()))
        return found


def counts_of(
    spans: Spans,
    timeline: Timeline,
    inside: Array,
    confirmations: Iterable[CountConfirmation],
    taxa: Mapping[str, Taxon],
) -> list[Count]:
    """Of each species that is seen in the period, the commonest first. The confirmations' frames are moments."""
    confirmations_by_taxon: dict[tuple[str, ...], list[CountConfirmation]] = {}
    for confirmation in confirmations:
        confirmations_by_taxon.setdefault(get_taxon_key(confirmation.species, taxa), []).append(confirmation)
    moments_inside = np.concatenate(([0], np.cumsum(inside)))
    in_period = np.flatnonzero(moments_inside[spans.stops] > moments_inside[spans.starts])
    in_mean = inside & timeline.in_mean & timeline.whole
    counts = []
    for code in (code for code in np.unique(spans.species[in_period]) if is_counted(spans.names[code])):
        rows = in_period[spans.species[in_period] == code]
        arriving = np.bincount(spans.starts[rows], spans.numbers[rows], len(inside) + 1)
        leaving = np.bincount(spans.stops[rows], spans.numbers[rows], len(inside) + 1)
        series = np.cumsum(arriving - leaving)[:-1].astype(np.int32) * inside
        max_n = int(series.max())
        candidates = confirmations_by_taxon.get(get_taxon_key(spans.names[code], taxa), [])
        confirmed_frames = frozenset(frame for _, fish_count, frame in candidates if fish_count == series[frame])
        confirmed_peaks = [frame for frame in confirmed_frames if series[frame] == max_n]
        counts.append(
            Count(
                species=spans.names[code],
                max_n=max_n,
                peak=min(confirmed_peaks, default=int(series.argmax())),
                confirmed=bool(confirmed_peaks),
                mean_count=float(series[in_mean].mean()) if in_mean.any() else None,
                first=int((series > 0).argmax()),
                tracks=len(np.unique(spans.tracks[rows])),
                series=series,
                confirmed_frames=confirmed_frames,
            )
        )
    return sorted(counts, key=lambda count: (-count.max_n, count.species))
