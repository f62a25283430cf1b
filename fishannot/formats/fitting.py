"""Laying a file's annotations on a video, so that every box lands on its own picture."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from fishannot import defaults
from fishannot.errors import FormatError, RateError
from fishannot.formats.coordinates import convert_to_displayed, convert_to_stored
from fishannot.formats.records import OWN_IMAGE, own_images
from fishannot.model import Annotations, Array, PackedTracks
from fishannot.model.coverage import remap_coverage
from fishannot.model.packed import objects, other_details
from fishannot.model.survey import remap_confirmations
from fishannot.model.tracks import merged_ranges, ranges_of, renumbered, renumbered_ranges, with_value, within
from fishannot.video import Video
from fishannot.video.base import Size
from fishannot.video.grid import check_rate

_USUAL_RATES = (1, 2, 3, 5, 10, 15, 20, 25, 30)


def describe_video(annotations: Annotations, video: Video) -> Annotations:
    """The same annotations, with the name, size and image names that a writer takes from their video."""
    names = dict(enumerate(video.image_names)) or annotations.image_names
    return replace(
        annotations,
        name=video.name,
        size=video.size,
        image_size=video.image_size,
        image_names=names,
        to_stored=partial(convert_to_stored, geometry=video.geometry),
        get_video_frames=partial(_get_video_frames, video),
    )


def _get_video_frames(video: Video, rate: float) -> Array:
    return np.append(video.grid(rate).indices, video.frame_count)


def with_rate(annotations: Annotations, rate: float | None, source: Path) -> Annotations:
    """`rate` supplies a missing one, and never changes a declared one."""
    if rate is not None and check_rate(rate) != annotations.rate:
        if annotations.rate:
            annotations.warnings.append(f"{source}: declares {annotations.rate:g} Hz, so {rate:g} Hz was not used")
        annotations.rate = annotations.rate or rate
    return annotations


def missing_rate(annotations: Annotations, source: Path) -> RateError:
    hint = f" (its times suggest {annotations.likely_rate:g})" if annotations.likely_rate else ""
    return RateError(f"{source}: does not say how many annotation frames make a second{hint}")


def check_size(annotations: Annotations, size: Size | None, source: Path, other: Path) -> None:
    """Boxes that were made on a picture of another size would miss their fish."""
    if annotations.tracks and annotations.size and size and annotations.size != size:
        theirs, ours = ("{} x {}".format(*each) for each in (annotations.size, size))
        raise FormatError(
            f"{source}: is for a picture of {theirs}, but {other} has {ours}."
            " If its boxes fit all the same, convert it to CSV, which holds no size"
        )


def fit_to_video(annotations: Annotations, video: Video, source: Path) -> Annotations:
    """Annotations with a rate, whose frames all exist in the video. `warnings` tells of any box left out."""
    annotations = convert_to_displayed(annotations, video, source)
    tracks = PackedTracks.of(annotations.tracks)
    warnings = annotations.warnings
    frames, last = tracks.rows.frames, int(tracks.rows.frames.max(initial=0))
    # Every image is a frame at any rate, and a file that names no frame has none to misplace.
    any_will_do = video.image_names or not (tracks or annotations.reviewed or annotations.coverage)
    if (rate := annotations.rate or (defaults.RATE_HZ if any_will_do else None)) is None:
        raise missing_rate(annotations, source)
    count, spans = len(video.grid(rate)), (annotations.reviewed, annotations.listed)
    frame_map = np.arange(count)
    if video.image_names and annotations.image_names:
        find = _image_finder(video)
        old, new = np.array(sorted((frame, find(name)) for frame, name in annotations.image_names.items())).T
        nearest = old.searchsorted(frames).clip(max=len(old) - 1)
        places, strays = np.where(old[nearest] == frames, new[nearest], -1), own_images(tracks)
        places[list(strays)] = list(map(find, strays.values()))
        tracks = _without_own_images(tracks, list(strays))
        old, new = old[new >= 0], new[new >= 0]
        if not len(new) and (places < 0).all():
            example = next(iter(annotations.image_names.values()))
            raise FormatError(f"{source}: none of its images, such as {example}, is in {video.path}")
        landed = np.column_stack((tracks.spread(tracks.heads.ids), places))[places >= 0]
        if len(np.unique(new)) < len(new) or (strays and len(np.unique(landed, axis=0)) < len(landed)):
            raise FormatError(f"{source}: gives one image name to several frames, so its boxes cannot be placed")
        fate = f"belong to images that are not in {video.path}"
        if (old != new).any():
            spans = ranges_of(new[within(spans[0], old)]), ranges_of(new[within(spans[1], old)])
            frame_map = np.full(old.max() + 1, -1)
            frame_map[old] = new
    elif last <= count:  # FishTrack23 has rows one frame past the end
        places, fate = np.where(frames < count, frames, -1), f"lie one frame past the end of {video.path}"
    else:
        rates = () if video.image_names else (*_USUAL_RATES, video.native_rate)
        fits = next((each for each in rates if last <= len(video.grid(each))), None)
        message = f"{source}: at {rate:.4g} Hz, {(frames >= count).sum()} boxes lie past the end of {video.path}"
        if fits is None:
            raise FormatError(f"{message}, and no rate would hold them; is it for another video?")
        raise RateError(f"{message}; they would fit at {video.grid(fits).rate:.4g} Hz", video.grid(fits).rate)
    if lost := (places < 0).sum():
        warnings.append(f"{source}: {lost} boxes {fate}, and were left out")
    if not video.image_names:
        check_size(annotations, video.size, source, video.path)
    reviewed, listed = (merged_ranges(range(x.start, min(x.stop, count)) for x in each) for each in spans)
    fitted = Annotations(tracks.moved(places), video.grid(rate).rate, reviewed, warnings=warnings, listed=listed)
    fitted.period = annotations.period
    fitted.coverage = annotations.coverage and remap_coverage(
        annotations.coverage, frame_map, count, interpolated=False
    )
    fitted.confirmations = remap_confirmations(annotations.confirmations, frame_map.tolist())
    return describe_video(fitted, video)


def resampled(annotations: Annotations, video: Video, rate: float) -> Annotations:
    """Fitted annotations at another rate. Boxes keep to their pictures; those between two of a track's are blended."""
    assert annotations.rate
    old, new, tracks = video.grid(annotations.rate), video.grid(rate), PackedTracks.of(annotations.tracks)
    frames = old.frames_on(new)
    if (new.frames_on(old) >= 0).all():
        tracks = tracks.moved(frames[tracks.rows.frames])
    else:
        both = new if (frames >= 0).all() else video.grid(video.native_rate)
        filled = PackedTracks.of(
            renumbered(track, places, fill=True) for places in [old.frames_on(both)] for track in tracks
        )
        tracks = filled.moved(both.frames_on(new)[filled.rows.frames])
    reviewed, listed = (renumbered_ranges(spans, frames) for spans in (annotations.reviewed, annotations.listed))
    return replace(
        annotations,
        tracks=tracks,
        rate=new.rate,
        reviewed=reviewed,
        listed=listed,
        coverage=annotations.coverage and remap_coverage(annotations.coverage, frames, len(new), interpolated=True),
        confirmations=remap_confirmations(annotations.confirmations, frames.tolist()),
    )


def _image_finder(video: Video) -> Callable[[str], int]:
    """Images match by file name or, as in DIVE, by name without its ending. One that is not there is -1."""
    known = {Path(name).stem.casefold(): index for index, name in enumerate(video.image_names)}
    known |= {name: index for index, name in enumerate(video.image_names)}

    def find(name: str) -> int:
        path = PureWindowsPath(name)  # splits at either kind of slash
        return known.get(path.name, known.get(path.stem.casefold(), -1))

    return find


def _without_own_images(tracks: PackedTracks, rows: list[int]) -> PackedTracks:
    details = tracks.rows.details.copy()
    details[rows] = objects(
        other_details(replace(x, attributes=with_value(x.attributes, OWN_IMAGE, None))) for x in details[rows]
    )
    return tracks.with_rows(details=details)
