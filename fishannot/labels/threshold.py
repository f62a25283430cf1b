"""The confidence threshold, applied to the tracks of any detector."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fishannot.errors import counted
from fishannot.model import Annotations, PackedTracks, Status
from fishannot.model.tracks import best_label
from fishannot.model.vocabulary import SpeciesThresholds

_NO_SPECIES_THRESHOLDS = SpeciesThresholds()


def find_confident_tracks(
    tracks: PackedTracks, threshold: float, species_thresholds: SpeciesThresholds = _NO_SPECIES_THRESHOLDS
) -> NDArray[np.bool_]:
    """`TrackSummary.is_counted_at` for every track: a person edited it, or its confidence reaches the threshold."""
    thresholds = np.array([species_thresholds.get(best_label(labels), threshold) for labels in tracks.heads.labels])
    return tracks.having(Status.EDITED) | (tracks.heads.confidences >= thresholds)


def apply_threshold(
    annotations: Annotations,
    threshold: float,
    source: Path,
    warn: Callable[[str], None],
    species_thresholds: SpeciesThresholds = _NO_SPECIES_THRESHOLDS,
) -> Annotations:
    """Return `annotations` with only the confident tracks. `warn` receives the number that were removed."""
    tracks = PackedTracks.of(annotations.tracks)
    keep_mask = find_confident_tracks(tracks, threshold, species_thresholds)
    if removed_count := int((~keep_mask).sum()):
        warn(f"{source}: {counted(removed_count, 'track')} below the confidence cut left out")
    return replace(annotations, tracks=tracks.keeping(tracks.spread(keep_mask)))
