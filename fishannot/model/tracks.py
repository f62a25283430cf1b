"""Detections and tracks. `frame` always counts annotation frames, from 0."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fishannot.model.geometry import Array, Box, RotatedBox
from fishannot.model.lengths import Ends, rescale_length
from fishannot.model.shapes import Mask, Polygons, Shape
from fishannot.model.survey import MEASURED_BY, RANGE_MM, RAY_MISS_MM, CountConfirmation, Period

if TYPE_CHECKING:
    from fishannot.model.coverage import Coverage

UNSPECIFIED_FISH = "unspecified_fish"
IGNORE = "ignore"
"""The label of a box that counts neither as a fish nor as background."""
CROWD = "iscrowd"
"""The attribute of a box that stands for many fish."""
SUGGESTED = "fishannot_suggested"
"""The attribute of a track whose species is a model's. It is False where a person took that name away."""
SAME_FISH_IOU = 0.5
"""Two boxes on a frame that overlap this much are taken for one fish."""
OUTLINED_BY = "fishannot_outline"
"""The attribute that names the method which made a detection's mask from its box."""
CONFIRMED = "fishannot_confirmed"
"""The attribute of a box on a reviewed frame: true if the reviewer saw it, false if it was hidden or added later."""
NAMED = "fishannot_named"
"""The attribute of a track whose species a person chose or confirmed."""
ACCEPTED = "fishannot_accepted"
"""The attribute of a track that a person accepted as it is, with all its boxes and links."""
RELINKED = "fishannot_relinked"
"""The attribute of a track in which a person decided at least one link."""

Point = tuple[float, float]
Labels = tuple[tuple[str, float], ...]
"""(species, score) pairs, best first."""


class Origin(StrEnum):
    """Who made a detection."""

    MOTION = "motion"
    MODEL = "model"
    INTERPOLATED = "interpolated"
    IMPORTED = "imported"
    HUMAN = "human"


class Status(StrEnum):
    """Whose a track is. Only proposed tracks are hidden by the confidence cut, or replaced by a new run."""

    PROPOSED = "proposed"
    IMPORTED = "imported"
    EDITED = "edited"
    DELETED = "deleted"


class Coordinates(StrEnum):
    """Which picture a file's coordinates refer to. They differ for mirrored video and for non-square pixels."""

    DISPLAYED = "displayed"
    """As fishannot and DIVE show it."""
    STORED = "stored"
    """As OpenCV decodes it."""
    LEGACY = "legacy"
    """As stored, and with each field of field-coded video counted as a frame: our files that state no coordinates."""


@dataclass(frozen=True, slots=True)
class Details:
    """What a file said of a detection beyond its geometry. It is kept, and written out again."""

    length: float | None = None
    labels: Labels = ()
    """Only where they differ from the track's."""
    attributes: dict[str, Any] = field(default_factory=dict)
    points: dict[str, tuple[float, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    tokens: tuple[str, ...] = ()
    """CSV cells that we do not interpret."""


NO_DETAILS = Details()


def _get_ends(points: dict[str, Point]) -> Ends | None:
    return (points["head"], points["tail"]) if "head" in points and "tail" in points else None


def _move_points(details: Details, points: dict[str, Point]) -> Details:
    """Replace the points. A length follows its head and tail, and one that we measured goes when they do."""
    before = _get_ends(details.points)
    after = _get_ends(points)
    details = replace(details, points=points)
    method = details.attributes.get(MEASURED_BY)
    if before == after or not (method or (before and after)):
        return details
    if not (before and after):
        length = None
    elif details.length:
        length = rescale_length(details.length, method, before, after)
    else:
        return details
    attributes = details.attributes
    if length is None:
        attributes = {
            key: value for key, value in attributes.items() if key not in (MEASURED_BY, RANGE_MM, RAY_MISS_MM)
        }
    if "length" in attributes:  # DIVE repeats a length here, and this copy wins on import
        attributes = with_value(attributes, "length", length)
    return replace(details, length=length, attributes=attributes)


def best_label(labels: Labels | None) -> str:
    return labels[0][0] if labels else UNSPECIFIED_FISH


def is_background(label: str) -> bool:
    return label.casefold().startswith("non_fish")


def is_species(label: str) -> bool:
    return label.casefold() not in ("", UNSPECIFIED_FISH, "unknown", IGNORE) and not is_background(label)


def with_value(attributes: dict[str, Any], name: str, value: object) -> dict[str, Any]:
    """None removes the attribute."""
    return {key: each for key, each in (attributes | {name: value}).items() if key != name or value is not None}


@dataclass(frozen=True, slots=True)
class Detection:
    """One fish on one frame. `box` is always the upright box around it."""

    frame: int
    box: Box
    confidence: float = 1.0
    origin: Origin = Origin.HUMAN
    rotated: RotatedBox | None = None
    shape: Shape | None = None
    details: Details = NO_DETAILS

    @property
    def outline_box(self) -> RotatedBox:
        """The rotated box, or the upright one for a detection that has none."""
        return self.rotated or self.box.turned()

    @property
    def spot(self) -> Spot:
        return Spot(self.frame, self.box)

    @property
    def confirmed(self) -> bool:
        """A model made it, and a person marked its frame as reviewed."""
        return self.details.attributes.get(CONFIRMED) is True

    @property
    def vouched(self) -> bool:
        """A person drew, imported or confirmed it, so nothing automatic may replace it."""
        return self.origin in (Origin.HUMAN, Origin.IMPORTED) or self.confirmed

    def with_confirmed(self, confirmed: bool) -> Detection:
        return self.with_attribute(CONFIRMED, confirmed or None)

    def with_attribute(self, name: str, value: object) -> Detection:
        return replace(self, details=replace(self.details, attributes=with_value(self.details.attributes, name, value)))

    @property
    def lacks_outline(self) -> bool:
        """It has none, or only one that was carried over from another frame."""
        carried = self.origin is Origin.INTERPOLATED and not (OUTLINED_BY in self.details.attributes or self.confirmed)
        return self.shape is None or carried

    @property
    def head_and_tail(self) -> tuple[Point, Point] | None:
        return _get_ends(self.details.points)

    def with_head_and_tail(self, ends: tuple[Point, Point] | None) -> Detection:
        points = {name: point for name, point in self.details.points.items() if name not in ("head", "tail")}
        points |= {"head": ends[0], "tail": ends[1]} if ends else {}
        return replace(self, details=_move_points(self.details, points))

    def carried_to(self, frame: int, box: Box) -> Detection:
        """A guess for another frame: this fish's outline, stretched to fill `box`."""
        old, shape, rotated = self.box, self.shape, None
        stretch = np.array([box.width / max(old.width, 1e-6), box.height / max(old.height, 1e-6)])
        shift = box[:2] - stretch * old[:2]
        if isinstance(shape, Mask):
            shape = replace(shape, extent=Box.around(np.reshape(shape.extent, (2, 2)) * stretch + shift))
        elif shape:
            shape = Polygons.of([[ring * stretch + shift for ring in polygon] for polygon in shape.polygons()])
        if self.rotated:
            rotated = self.rotated.stretched(stretch, shift)
        return Detection(frame, box, self.confidence, Origin.INTERPOLATED, rotated, shape)

    def fitted_to(self, target: RotatedBox) -> Detection:
        """Move, turn and stretch everything so that `outline_box` becomes `target`."""
        source = self.outline_box
        box, shape, details = Box.around(target.corners()), None, self.details
        if self.shape:
            polygons = [[target.to_picture(source.from_picture(ring)) for ring in p] for p in self.shape.polygons()]
            shape = Polygons.of(polygons)
            if self.rotated:
                margins = np.subtract(self.box, self.shape.extent)  # a person's box may be looser than its outline
                box = Box.between(*(shape.extent + margins).tolist())
        near = Box.around(np.reshape(box, (2, 2)) + np.outer((-0.1, 0.1), (box.width, box.height)))
        on_it = all(near[0] <= x <= near[2] and near[1] <= y <= near[3] for x, y in details.points.values())
        if details.points and not (on_it and MEASURED_BY in details.attributes):  # a nudge keeps a measurement
            moved = target.to_picture(source.from_picture(list(details.points.values()))).tolist()
            details = _move_points(details, dict(zip(details.points, map(tuple, moved), strict=True)))
        rotated = target if self.rotated or target.angle else None
        return replace(self, box=box, rotated=rotated, shape=shape, details=details)


class Spot(NamedTuple):
    """A fish at one moment, whichever track it is in."""

    frame: int
    box: Box


@dataclass(frozen=True, slots=True)
class Track:
    """One fish over time: at most one detection a frame, in frame order."""

    id: int
    detections: list[Detection]
    labels: Labels = ((UNSPECIFIED_FISH, 1.0),)
    confidence: float = 1.0
    status: Status = Status.EDITED
    attributes: dict[str, Any] = field(default_factory=dict)


class TrackSummary(NamedTuple):
    """A track without its detections. It covers the frames [start, stop)."""

    id: int
    start: int
    stop: int
    states: int
    species: str
    confidence: float
    status: Status
    own_cut: float | None = None
    """Its species' confidence cut, which stands in for the general one."""

    def shown_at(self, cut: float) -> bool:
        return self.status is not Status.PROPOSED or self.is_counted_at(cut)

    def is_counted_at(self, cut: float) -> bool:
        """Unlike `shown_at`, this applies the threshold to imported tracks too: their scores may be a detector's."""
        return self.status is Status.EDITED or self.confidence >= (cut if self.own_cut is None else self.own_cut)


@dataclass(slots=True)
class Annotations:
    """The tracks of one video. Readers give a sequence; writers take any iterable, so that results can stream."""

    tracks: Iterable[Track]
    rate: float | None = None
    """Annotation frames a second."""
    reviewed: list[range] = field(default_factory=list)
    """Frames known to be complete, even where they are empty."""
    image_names: dict[int, str] = field(default_factory=dict)
    """The picture that each frame belongs to, for image folders."""
    size: tuple[int, int] | None = None
    """Width and height of the picture."""
    image_size: Callable[[int], tuple[int, int] | None] | None = None
    """The same for each frame, where they may differ."""
    name: str = "video"
    warnings: list[str] = field(default_factory=list)
    """What a reader had to change or leave out."""
    listed: list[range] = field(default_factory=list)
    """Frames that the file names, with or without boxes. If it is the truth, they count in scoring."""
    period: Period | None = None
    """What counts in a survey."""
    likely_rate: float | None = None
    """What the file's times suggest. It is offered when the rate is asked for, and never assumed."""
    coordinates: Coordinates = Coordinates.DISPLAYED
    """Fitting the annotations to their video converts them to the displayed picture."""
    to_stored: Callable[[Annotations], Annotations] | None = field(default=None, compare=False)
    """Converts these annotations to stored pixels, where their video is known."""
    coverage: Coverage | None = None
    """None if the source does not state it. Writers read it after the last track, so a stream can fill it in."""
    confirmations: list[CountConfirmation] = field(default_factory=list)
    resolver: Callable[[Annotations, Any], Annotations] | None = field(default=None, compare=False)
    """Set while frames or coordinates are relative to the video. `formats.resolution` calls it with that, or None."""
    get_video_frames: Callable[[float], Array] | None = field(default=None, compare=False)
    """Where the video is known: for a rate, each annotation frame's video frame, then the number of video frames."""


def merged_ranges(ranges: Iterable[range]) -> list[range]:
    """The same frames, as sorted ranges that do not touch."""
    merged: list[range] = []
    for span in sorted(filter(None, ranges), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def ranges_of(frames: Array) -> list[range]:
    """These frames, as `merged_ranges` gives them."""
    frames = np.unique(frames)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    return [range(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def within(spans: Iterable[range], frames: Array) -> Array:
    """Which of these frames lie in any of the ranges."""
    edges = [edge for span in merged_ranges(spans) for edge in (span.start, span.stop)]
    return np.searchsorted(edges, frames, "right") % 2 == 1


def renumbered(track: Track, frames: Array, fill: bool) -> Track:
    """The track with frame k as `frames[k]`, less the detections for which that is -1.

    With `fill`, frames that come between two that were neighbours are interpolated.
    """
    states: list[Detection] = []
    previous = None
    for state in (state for state in track.detections if frames[state.frame] >= 0):
        moved = replace(state, frame=int(frames[state.frame]))
        states += [*states_between(states[-1], moved), moved] if fill and previous == state.frame - 1 else [moved]
        previous = state.frame
    return replace(track, detections=states)


def renumbered_ranges(spans: list[range], frames: Array) -> list[range]:
    return ranges_of(frames[within(spans, np.arange(len(frames))) & (frames >= 0)])


def blend(before: Detection, after: Detection, frame: float) -> Detection:
    """The detection part-way between two others. It takes the nearer one's shape."""
    share = (frame - before.frame) / (after.frame - before.frame)
    nearer = before if share <= 0.5 else after
    bare = Detection(
        int(frame),
        nearer.box,
        min(before.confidence, after.confidence),
        Origin.INTERPOLATED,
        nearer.rotated,
        nearer.shape,
    )
    if not (before.rotated or after.rotated or nearer.shape):
        return replace(bare, box=before.box.towards(after.box, share))
    farther = after if nearer is before else before
    return bare.fitted_to(nearer.outline_box.towards(farther.outline_box, min(share, 1 - share)))


def states_between(before: Detection, after: Detection) -> list[Detection]:
    return [blend(before, after, frame) for frame in range(before.frame + 1, after.frame)]
