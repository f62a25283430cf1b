"""One drop of the camera, with everything that its tables are made from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fishannot.errors import FishannotError
from fishannot.formats.layout import Labelled
from fishannot.model import Annotations, Array, Origin, PackedTracks, Status
from fishannot.model.coverage import Coverage, FrameState
from fishannot.model.packed import objects, present
from fishannot.model.survey import MEASURED_BY, RANGE_MM, RAY_MISS_MM, CountConfirmation, Period
from fishannot.model.taxa import is_counted, spellings
from fishannot.model.tracks import within
from fishannot.model.vocabulary import Taxon
from fishannot.survey.counts import Count, CoverageSummary, Spans, Timeline, counts_of, species_of
from fishannot.survey.stereo import doubts_of
from fishannot.video.geometry import PictureGeometry


class Length(NamedTuple):
    species: str
    length_mm: float
    method: str
    file: str
    video_frame: int
    time_s: float
    track: int | None = None
    range_mm: float | None = None
    ray_miss_mm: float | None = None
    number: int = 1

    @property
    def doubts(self) -> str:
        return "; ".join(doubts_of(self.range_mm or 0, self.ray_miss_mm or 0))


@dataclass
class Deployment:
    name: str
    timeline: Timeline
    tracks: PackedTracks
    """Their frames are the timeline's moments."""
    period: Period | None = None
    taxa: Mapping[str, Taxon] = field(default_factory=dict)
    tracked: bool = True
    """Otherwise each is a lone mark."""
    given_lengths: list[Length] = field(default_factory=list)
    geometry: PictureGeometry | None = None
    """Of its video, if that is known."""
    confirmations: list[CountConfirmation] = field(default_factory=list)
    """Their frames are the timeline's moments."""
    has_missing_chapter: bool = False
    """The recording continues in a chapter that is not on the timeline."""

    @cached_property
    def inside(self) -> Array:
        return self.timeline.inside(self.period, self.name)

    @cached_property
    def coverage(self) -> CoverageSummary:
        if self.has_missing_chapter and self.period is None:  # a period must end within the footage
            return CoverageSummary(is_finished=False, is_complete=False, analyzed_fraction=None)
        return self.timeline.summarize_coverage(self.inside)

    @cached_property
    def observed_counts(self) -> list[Count]:
        """Of the boxes that are there. If the period is unfinished, each `max_n` is only a lower bound."""
        return counts_of(Spans.of_tracks(self.tracks), self.timeline, self.inside, self.confirmations, self.taxa)

    @property
    def counts(self) -> list[Count]:
        """Empty if the period is unfinished."""
        return self.observed_counts if self.coverage.is_finished else []

    def since_start_s(self, time_s: float) -> float:
        return time_s - (self.period.start_s if self.period else 0)

    def lengths(self) -> list[Length]:
        """Those in millimetres, within the period."""
        tracks, line, found = self.tracks, self.timeline, list(self.given_lengths)
        owners, species = tracks.spread(np.arange(len(tracks))), species_of(tracks)
        for row in np.flatnonzero(present(tracks.rows.details) & self.inside[tracks.rows.frames]).tolist():
            details, moment, name = tracks.rows.details[row], tracks.rows.frames[row], species[owners[row]]
            if details.length and (method := details.attributes.get(MEASURED_BY)) and is_counted(name):
                place = line.files[moment], int(line.video_frames[moment]), float(line.times_s[moment])
                given = map(details.attributes.get, (RANGE_MM, RAY_MISS_MM))
                distance, miss = (x if isinstance(x, int | float) else None for x in given)
                track_id = int(tracks.heads.ids[owners[row]])
                found.append(Length(name, details.length, str(method), *place, track_id, distance, miss))
        return found


class Part(NamedTuple):
    """A video, or one chapter of a deployment that was annotated by itself."""

    timeline: Timeline
    tracks: PackedTracks
    length_s: float
    period: Period | None
    confirmations: list[CountConfirmation]
    geometry: PictureGeometry | None = None

    @classmethod
    def of(cls, work: Labelled) -> Part:
        annotations = work.annotations
        tracks = work.tracks
        is_hand_drawn = tracks.having(Status.EDITED).all() and not tracks.made_by(Origin.IMPORTED).any()
        line = Timeline.of(
            work.video,
            work.video.grid(work.rate),
            annotations.reviewed,
            annotations.coverage,
            box_frames=tracks.rows.frames,
            is_hand_drawn=bool(is_hand_drawn),
        )
        return cls(
            line, tracks, work.video.length_s, annotations.period, annotations.confirmations, work.video.geometry
        )

    @classmethod
    def without_video(cls, annotations: Annotations) -> Part:
        """The moments are the frames that have a fish, and those at which the coverage changes."""
        tracks, names = PackedTracks.of(annotations.tracks), annotations.image_names
        frames = np.union1d(tracks.rows.frames, np.array(_list_coverage_boundaries(annotations), int))
        files = np.array([names.get(frame, annotations.name) for frame in frames.tolist()], object)
        times_s, unknown = frames / (annotations.rate or np.nan), np.full(len(frames), -1)
        reviewed = within(annotations.reviewed, frames)
        states = np.full(len(frames), FrameState.ASSUMED, np.uint8)
        if annotations.coverage:
            states = np.where(reviewed, FrameState.ANALYZED, annotations.coverage.get_states(frames)).astype(np.uint8)
        line = Timeline(times_s, files, unknown, frames, reviewed, states, np.zeros(len(frames), bool), whole=False)
        confirmations = [
            confirmation._replace(frame=int(frames.searchsorted(confirmation.frame)))
            for confirmation in annotations.confirmations
            if confirmation.frame in frames
        ]
        tracks = tracks.with_rows(frames=frames.searchsorted(tracks.rows.frames))
        return cls(line, tracks, np.nan, annotations.period, confirmations)


def _list_coverage_boundaries(annotations: Annotations) -> list[int]:
    """Return at least one frame of each run of frames in one state, inside the period as well as outside it."""
    spans = [span for spans in (annotations.coverage or Coverage()).ranges.values() for span in spans]
    frame_count = max((span.stop for span in spans), default=0)
    frames = [frame for span in (*spans, *annotations.reviewed) for frame in (span.start, span.stop)]
    if annotations.period and annotations.rate:
        frames.append(math.ceil(annotations.period.start_s * annotations.rate))
    return [frame for frame in (0, *frames) if frame < frame_count]


def unify_spellings(deployments: Sequence[Deployment]) -> list[Deployment]:
    """Give each taxon one label in all the deployments."""
    taxa = {label: taxon for deployment in deployments for label, taxon in deployment.taxa.items()}
    respelled = spellings((label for deployment in deployments for label in species_of(deployment.tracks)), taxa)
    unified = []
    for deployment in deployments:
        labels = objects(((respelled.get(label, label), 1.0),) for label in species_of(deployment.tracks))
        lengths = [x._replace(species=respelled.get(x.species, x.species)) for x in deployment.given_lengths]
        tracks = deployment.tracks.with_heads(labels=labels)
        unified.append(replace(deployment, tracks=tracks, given_lengths=lengths, taxa={**taxa, **deployment.taxa}))
    return unified


def deployment_of(name: str, parts: Sequence[Part], taxa: Mapping[str, Taxon]) -> Deployment:
    """Where chapters have periods of their own, it runs from the first one's start to the last one's end."""
    lines, tracks, periods = [], [], []
    start_s, first_moment, first_id = 0.0, 0, 0
    confirmations = []
    for line, own, length_s, period, own_confirmations, _ in parts:
        confirmations += [each._replace(frame=each.frame + first_moment) for each in own_confirmations]
        lines.append(line._replace(times_s=line.times_s + start_s))
        tracks.append(own.with_rows(frames=own.rows.frames + first_moment).with_heads(ids=own.heads.ids + first_id))
        periods += [Period(period.start_s + start_s, period.end_s and period.end_s + start_s)] if period else []
        start_s, first_moment = start_s + length_s, first_moment + len(line.times_s)
        first_id += int(own.heads.ids.max(initial=-1)) + 1
    steps = {round(float(np.diff(line.times_s).mean()), 2) for line in lines if line.whole and len(line.times_s) > 1}
    columns = map(np.concatenate, list(zip(*lines, strict=True))[:-1])
    timeline = Timeline._make((*columns, all(line.whole for line in lines) and len(steps) <= 1))
    period = Period(periods[0].start_s, periods[-1].end_s) if periods else None
    if period and period.outlasts(start_s):
        raise FishannotError(f"{name}: its period goes on after its footage ends; a chapter may be missing")
    return Deployment(
        name,
        timeline,
        PackedTracks.joined(tracks),
        period,
        taxa,
        geometry=parts[0].geometry,
        confirmations=confirmations,
    )
