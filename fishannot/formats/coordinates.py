"""Converting a file's annotations to and from the displayed picture of their video."""

from dataclasses import replace
from pathlib import Path

from fishannot.formats.resolution import resolve_annotations
from fishannot.model import Annotations, PackedTracks
from fishannot.model.tracks import Coordinates
from fishannot.video import Video
from fishannot.video.field_numbering import FrameRenumbering
from fishannot.video.geometry import PictureGeometry


def convert_to_displayed(annotations: Annotations, video: Video, source: Path) -> Annotations:
    """Return the annotations in the video's displayed pixels and true frames, with a warning for each conversion."""
    annotations = resolve_annotations(annotations, video, source)
    converted = replace(annotations, coordinates=Coordinates.DISPLAYED, warnings=list(annotations.warnings))
    geometry = video.geometry
    stored = geometry.uncorrected
    if stored != geometry and _has_stored_pixels(annotations, geometry):
        converted.tracks = stored.get_transform_to(geometry).map_tracks(PackedTracks.of(annotations.tracks))
        converted.size = geometry.size
        converted.image_size = None
        converted.warnings.append(
            f"{source}: its coordinates were converted from the stored picture ({stored.width} x {stored.height})"
            f" to the displayed one ({geometry.width} x {geometry.height})"
        )
    if annotations.coordinates is Coordinates.LEGACY and annotations.rate and (numbering := video.field_numbering):
        renumbering = FrameRenumbering.from_fields(numbering, annotations.rate, video.times_s, video.native_rate)
        _renumber_frames(converted, renumbering, source)
    return converted


def convert_to_stored(annotations: Annotations, geometry: PictureGeometry) -> Annotations:
    """Return annotations of the displayed picture in stored pixels, for a format that cannot state its coordinates."""
    stored = geometry.uncorrected
    tracks = geometry.get_transform_to(stored).map_tracks(PackedTracks.of(annotations.tracks))
    return replace(annotations, tracks=tracks, size=stored.size, coordinates=Coordinates.STORED, to_stored=None)


def _has_stored_pixels(annotations: Annotations, geometry: PictureGeometry) -> bool:
    """A declared size, or a box that starts beyond the stored picture, outranks the writer's convention."""
    stored = geometry.uncorrected
    if annotations.size and (annotations.size != stored.size or stored.size != geometry.size):
        return annotations.size == stored.size
    if annotations.coordinates is Coordinates.DISPLAYED:
        return False
    left_edges = PackedTracks.of(annotations.tracks).rows.boxes[:, 0]
    return not ((left_edges > stored.width) & (left_edges < geometry.width)).any()


def _renumber_frames(annotations: Annotations, renumbering: FrameRenumbering, source: Path) -> None:
    tracks = PackedTracks.of(annotations.tracks)
    annotations.period = annotations.period and renumbering.map_period(annotations.period)
    if renumbering.is_identity or tracks.rows.frames.max(initial=0) >= len(renumbering.frames):
        return
    annotations.tracks = PackedTracks.of(map(renumbering.map_track, tracks))
    annotations.reviewed = renumbering.map_ranges(annotations.reviewed)
    annotations.listed = renumbering.map_ranges(annotations.listed)
    annotations.rate = renumbering.rate
    annotations.warnings.append(
        f"{source}: counts each field of an interlaced frame as a frame; its boxes were renumbered"
        f" at {renumbering.rate:.4g} Hz to stay on their pictures"
    )
