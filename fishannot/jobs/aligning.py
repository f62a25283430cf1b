"""Bringing one video's truth and results onto the same frames."""

from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np

from fishannot.errors import FormatError
from fishannot.evaluation.sides import Comparison
from fishannot.formats import fit_to_video
from fishannot.formats.coordinates import convert_to_displayed
from fishannot.formats.fitting import check_size, missing_rate
from fishannot.formats.layout import CARD_DATA, split_around
from fishannot.formats.resolution import resolve_annotations
from fishannot.formats.values import MAX_FRAME
from fishannot.jobs.pairing import Entry
from fishannot.jobs.sources import Warn
from fishannot.model import Annotations, Array, PackedTracks, Status
from fishannot.video import Video, open_video
from fishannot.video.grid import check_rate

_TAKEN_AS_COMPLETE = (
    "a truth in Train or Test that marks no frames was taken to have every fish, as FishTrack23's has;"
    " if it is partial, mark its reviewed frames"
)
_SAME_RATE = 0.002


def aligned(entry: Entry, partner: Entry, rate: float | None, warn: Warn) -> Comparison:
    """With the results on the truth's frames."""
    truth, found, path = entry.read(), partner.read(), entry.video or partner.video
    if rate is not None:
        truth, found = (replace(each, rate=each.rate or check_rate(rate)) for each in (truth, found))
    video = open_video(path) if path else None
    truth = resolve_annotations(truth, video, entry.source)
    found = resolve_annotations(found, video, partner.source)
    declared = truth.rate
    named = bool(truth.image_names)
    notes = truth.warnings + found.warnings
    if entry.video and partner.video and entry.video.stem != partner.video.stem:
        notes.append(f"{partner.source}: is for {partner.video.name}, but its truth is for {entry.video.name}")
    if video and video.image_names:
        truth = replace(fit_to_video(replace(truth, warnings=[]), video, entry.source), rate=declared)
        if found.image_names or not named:  # otherwise they are for the video that these frames were taken from
            found = fit_to_video(replace(found, warnings=[]), video, partner.source)
        notes += [note for note in truth.warnings + found.warnings if note not in notes]
    elif video:
        truth = convert_to_displayed(replace(truth, warnings=[]), video, entry.source)
        found = convert_to_displayed(replace(found, warnings=[]), video, partner.source)
        notes += truth.warnings + found.warnings
        truth = replace(truth, size=truth.size or video.size)
        for side, source in ((truth, entry.source), (found, partner.source)):
            if side.rate:
                fit_to_video(side, video, source)  # it refuses rows far past the end, which mean a wrong rate
    if not (truth.image_names or found.image_names):
        check_size(found, truth.size, partner.source, entry.source)
    ours, theirs = PackedTracks.of(truth.tracks), PackedTracks.of(found.tracks)
    both_mot = entry.source.suffix.lower() == partner.source.suffix.lower() == ".txt"  # which share their frames
    if truth.image_names and found.image_names:
        theirs = theirs.moved(_by_name(truth, found, theirs.rows.frames, partner.source))
    elif truth.rate and found.rate and abs(truth.rate / found.rate - 1) > _SAME_RATE:
        before, footage = ours.box_count + theirs.box_count, None if video and video.image_names else video
        ours, theirs = _on_common_frames(ours, truth.rate, theirs, found.rate, footage)
        if lost := before - ours.box_count - theirs.box_count:
            rates = f"is at {found.rate:.4g} Hz and its truth at {truth.rate:.4g} Hz"
            notes.append(f"{partner.source}: {rates}; {lost} boxes on frames that only one has were not scored")
    elif theirs and (truth.rate is None) != (found.rate is None) and not truth.image_names and not both_mot:
        raise missing_rate(found, partner.source) if truth.rate else missing_rate(truth, entry.source)
    for note in notes:
        warn(note)
    if _is_complete(truth, entry.source):
        truth = replace(truth, listed=[range(MAX_FRAME)])
        if truth.tracks:
            warn(_TAKEN_AS_COMPLETE)
    return Comparison(PurePosixPath(entry.name).name, replace(truth, tracks=ours), replace(found, tracks=theirs), path)


def _is_complete(truth: Annotations, source: Path) -> bool:
    """Whether it speaks for every frame without marking any. Elsewhere, such labels often cover only a few frames.

    A file without rows says that its video has no fish, and FishTrack23's files have every fish.
    """
    tracks, place = PackedTracks.of(truth.tracks), source.absolute()
    our_release = any((folder / CARD_DATA).exists() for folder in place.parents[:3])
    like_fishtrack23 = split_around(place) and not our_release and tracks.having(Status.IMPORTED).any()
    return not (truth.reviewed or truth.listed) and bool(like_fishtrack23 or not tracks)


def _by_name(truth: Annotations, found: Annotations, frames: Array, source: Path) -> Array:
    """Images that the truth does not name come after its last frame, unless the two agree on their numbers."""
    places = {PureWindowsPath(name).stem.casefold(): frame for frame, name in truth.image_names.items()}
    moves = {
        k: places[stem]
        for k, name in found.image_names.items()
        if (stem := PureWindowsPath(name).stem.casefold()) in places
    }
    clash = any(frame not in moves and frame in truth.image_names for frame in found.image_names)
    if truth.image_names.items() <= found.image_names.items() or (not clash and all(a == b for a, b in moves.items())):
        return frames
    if not moves:
        raise FormatError(
            f"{source}: names none of the truth's images, such as {next(iter(truth.image_names.values()))}"
        )
    beyond = max([max(truth.image_names) + 1, *(span.stop for span in truth.reviewed + truth.listed)])
    return np.array([moves.get(frame, beyond + frame) for frame in frames.tolist()], int)


def _on_common_frames(
    truth: PackedTracks, true_rate: float, found: PackedTracks, rate: float, video: Video | None
) -> tuple[PackedTracks, PackedTracks]:
    """Without the video, those are the frames that fall at the same time."""

    def places(frames: Array, old: float, new: float) -> Array:
        if video:
            known = np.append(video.grid(old).frames_on(video.grid(new)), -1)
            return known[frames.clip(max=len(known) - 1)]
        exact = frames * new / old
        return np.where(abs(exact - exact.round()) < 1e-6, exact.round(), -1).astype(int)

    return truth.keeping(places(truth.rows.frames, true_rate, rate) >= 0), found.moved(
        places(found.rows.frames, rate, true_rate)
    )
