"""The truth and the results of many videos, each as one table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishannot.model import Annotations, Array, BoxTable, PackedTracks
from fishannot.model.taxa import get_taxon_key
from fishannot.model.tracks import CROWD, IGNORE, is_background, within


class Comparison(NamedTuple):
    """One video's truth and results, whose frame numbers mean the same pictures."""

    name: str
    truth: Annotations
    found: Annotations
    video: Path | None = None


class Side(NamedTuple):
    """A row for each box, in frame order. Frames and ids run on from one video to the next."""

    videos: Array
    frames: Array
    ids: Array
    own_frames: Array
    own_ids: Array
    boxes: Array
    scores: Array
    species: Array
    crowds: Array
    shapes: Array

    def take(self, rows: Array) -> Side:
        return Side(*(column[rows] for column in self))

    def table(self, rows: Array) -> BoxTable:
        return BoxTable(
            self.frames[rows], self.ids[rows], self.boxes[rows], self.scores[rows], np.empty((len(rows), 0))
        )


class Sides(NamedTuple):
    truth: Side
    found: Side
    names: list[str]
    """Of the species."""
    uncovered: int
    """Found boxes on frames that the truth says nothing of."""
    background: int
    """Boxes whose label says that they are no fish."""


def sides_of(comparisons: Sequence[Comparison], all_frames: bool) -> Sides:
    codes_by_taxon: dict[tuple[str, ...], int] = {}
    labels_by_code: dict[int, str] = {}
    parts: tuple[list[Side], list[Side]] = [], []
    first_frame = first_id = uncovered = background = 0
    for number, (_, truth, found, _) in enumerate(comparisons):
        both = PackedTracks.of(truth.tracks), PackedTracks.of(found.tracks)
        frames = both[1].rows.frames
        covered = np.isin(frames, both[0].rows.frames) | within(truth.reviewed + truth.listed, frames) | all_frames
        uncovered += int((~covered).sum())
        for tracks, own, is_truth in zip((both[0], both[1].keeping(covered)), parts, (True, False), strict=True):
            (names, species), rows = tracks.species(), tracks.rows
            ignored = np.array([name.casefold() == IGNORE for name in names], bool)[species]
            no_fish = np.array(list(map(is_background, names)), bool)[species] | (ignored & (not is_truth))
            name_codes = [codes_by_taxon.setdefault(get_taxon_key(name, {}), len(codes_by_taxon)) for name in names]
            for code, name in zip(name_codes, names, strict=True):
                labels_by_code.setdefault(code, name)
            codes = np.array(name_codes, int)[species]
            side = Side(
                *(np.full(tracks.box_count, number), rows.frames + first_frame),
                *(tracks.spread(np.arange(len(tracks))) + first_id, rows.frames, tracks.spread(tracks.heads.ids)),
                *(
                    rows.boxes,
                    rows.confidences,
                    np.where(ignored, -1, codes),
                    ignored | tracks.flagged(CROWD),
                    rows.shapes,
                ),
            )
            order = np.argsort(rows.frames, kind="stable")
            own.append(side.take(order[~no_fish[order]]))
            background += int(no_fish.sum())
        first_frame += max(int(each.rows.frames.max(initial=0)) for each in both) + 1
        first_id += max(map(len, both))
    joined = (Side(*map(np.concatenate, zip(*each, strict=True))) for each in parts)
    return Sides(next(joined), next(joined), list(labels_by_code.values()), uncovered, background)
