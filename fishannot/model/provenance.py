"""Who is responsible for each box's geometry, each track's species and each track's identity.

The three are independent: naming a track says nothing about its boxes, and reviewing a frame nothing about links.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fishannot.defaults import CONFIDENCE_CUT
from fishannot.model.packed import PackedTracks
from fishannot.model.tracks import (
    ACCEPTED,
    CONFIRMED,
    NAMED,
    RELINKED,
    SUGGESTED,
    Origin,
    Status,
    best_label,
    is_species,
    within,
)


class Provenance(IntEnum):
    """Of a box's geometry."""

    DRAWN = 0
    """By a person, in fishannot."""
    IMPORTED = 1
    """From another program's file, which does not say who made it."""
    CORRECTED = 2
    """A model's or an interpolated box, in a track that a person explicitly accepted."""
    REVIEWED = 3
    """A model's or an interpolated box that was visible when a person marked its frame as reviewed."""
    INTERPOLATED = 4
    """Between two drawn or imported boxes."""
    UNCHECKED = 5


class SpeciesSource(IntEnum):
    PERSON = 0
    MODEL = 1
    UNRECORDED = 2
    """The name came from a file, or an earlier project format, that does not say who chose it."""
    UNNAMED = 3


class IdentitySource(IntEnum):
    """Of the links between a track's boxes."""

    DRAWN = 0
    IMPORTED = 1
    ACCEPTED = 2
    RELINKED = 3
    """A person decided at least one link: a swap, join, split or answer in the review queue."""
    UNCHECKED = 4


def provenance_of(tracks: PackedTracks, reviewed: list[range]) -> NDArray[np.int64]:
    """Return one `Provenance` value per box."""
    is_reviewed = within(reviewed, tracks.rows.frames)
    if is_reviewed.any():
        # A project flags each proposed box that was visible. A file may have nothing but its list of frames.
        is_confident_import = tracks.spread(tracks.having(Status.IMPORTED)) & (
            tracks.rows.confidences >= CONFIDENCE_CUT
        )
        is_visible = is_confident_import | tracks.spread(tracks.having(Status.EDITED)) | tracks.flagged(CONFIRMED)
        is_reviewed &= is_visible & ~tracks.flagged(CONFIRMED, False)
    rules = {
        Provenance.DRAWN: tracks.made_by(Origin.HUMAN),
        Provenance.IMPORTED: tracks.made_by(Origin.IMPORTED),
        Provenance.CORRECTED: tracks.spread(find_flagged_tracks(tracks, ACCEPTED)),
        Provenance.REVIEWED: is_reviewed,
        Provenance.INTERPOLATED: _find_boxes_between_keyframes(tracks),
    }
    return np.select(list(rules.values()), list(map(int, rules)), Provenance.UNCHECKED)


def _find_boxes_between_keyframes(tracks: PackedTracks) -> NDArray[np.bool_]:
    """Return the boxes whose nearest non-interpolated neighbors in their track are both drawn or imported."""
    rows = np.arange(tracks.box_count)
    is_anchor = ~tracks.made_by(Origin.INTERPOLATED)
    is_anchor[tracks.offsets[:-1]] = True
    is_anchor[tracks.offsets[1:] - 1] = True
    previous_anchor = np.maximum.accumulate(np.where(is_anchor, rows, 0))
    next_anchor = np.minimum.accumulate(np.where(is_anchor, rows, tracks.box_count)[::-1])[::-1]
    is_manual = tracks.made_by(Origin.HUMAN, Origin.IMPORTED)
    return is_manual[previous_anchor] & is_manual[next_anchor]


def checked_part(tracks: PackedTracks, reviewed: list[range]) -> PackedTracks:
    return tracks.keeping(provenance_of(tracks, reviewed) != Provenance.UNCHECKED)


def get_species_sources(tracks: PackedTracks) -> NDArray[np.int64]:
    """Return one `SpeciesSource` value per track."""
    is_named = np.array([is_species(best_label(labels)) for labels in tracks.heads.labels], bool)
    rules = {
        SpeciesSource.UNNAMED: ~is_named,
        SpeciesSource.MODEL: find_flagged_tracks(tracks, SUGGESTED),
        SpeciesSource.PERSON: find_flagged_tracks(tracks, NAMED) | _find_drawn_tracks(tracks),
    }
    return np.select(list(rules.values()), list(map(int, rules)), SpeciesSource.UNRECORDED)


def get_identity_sources(tracks: PackedTracks) -> NDArray[np.int64]:
    """Return one `IdentitySource` value per track."""
    has_model_boxes = tracks.anywhere(tracks.made_by(Origin.MOTION, Origin.MODEL))
    rules = {
        IdentitySource.DRAWN: _find_drawn_tracks(tracks),
        IdentitySource.ACCEPTED: find_flagged_tracks(tracks, ACCEPTED),
        IdentitySource.RELINKED: find_flagged_tracks(tracks, RELINKED),
        IdentitySource.IMPORTED: tracks.anywhere(tracks.made_by(Origin.IMPORTED)) & ~has_model_boxes,
    }
    return np.select(list(rules.values()), list(map(int, rules)), IdentitySource.UNCHECKED)


def find_flagged_tracks(tracks: PackedTracks, attribute: str) -> NDArray[np.bool_]:
    """Return the tracks on which `attribute` is true."""
    return np.array([bool(values) and values.get(attribute) is True for values in tracks.heads.attributes], bool)


def _find_drawn_tracks(tracks: PackedTracks) -> NDArray[np.bool_]:
    has_other_boxes = tracks.anywhere(~tracks.made_by(Origin.HUMAN, Origin.INTERPOLATED))
    return tracks.anywhere(tracks.made_by(Origin.HUMAN)) & ~has_other_boxes
