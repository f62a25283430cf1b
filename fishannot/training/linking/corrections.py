"""Episodes from real footage on which a person has corrected or drawn tracks."""

from collections.abc import Sequence

import numpy as np

from fishannot.model import Array, BoxTable, Sight
from fishannot.simulation.faults import FALSE, Faults, detect
from fishannot.simulation.school import Truth
from fishannot.tracking import rounds
from fishannot.tracking.scorer import LINK, Weights, chances
from fishannot.tracking.sightings import NONE, Sightings, successors
from fishannot.tracking.stretch import Stretch
from fishannot.training.linking.episodes import UNKNOWN, Episode, frames_of
from fishannot.training.truth import Footage

_SPAN_FRAMES, _MIN_SPANS = 100, 3


def spans_of(footage: Footage) -> list[range]:
    """Stretches with a person's tracks in them. Even a short clip gives a few, so that one can be held out."""
    frames = np.unique(footage.boxes.frames[np.isin(footage.boxes.ids, footage.corrected)])
    if not len(frames):
        return []
    length = min(_SPAN_FRAMES, -(-len(frames) // _MIN_SPANS))
    starts = frames[0] + np.unique((frames - frames[0]) // length) * length
    return [range(start, min(start + length, frames[-1] + 1)) for start in starts.tolist()]


def episodes_of(
    footage: Footage, span: range, sights: Sequence[Sight | None], draws: int, rng: np.random.Generator
) -> list[Episode]:
    """The boxes as they are, and then with a detector's faults laid over them."""
    table = footage.boxes.take(footage.boxes.rows_on(span.start, span.stop))
    table = table._replace(frames=table.frames - span.start)
    truth = Truth(*table[:3], table.boxes, np.ones(len(table.ids)), table.axes)
    tables: list[BoxTable] = [table]
    for _ in range(draws - 1):
        jitter, memory, misses, false = rng.uniform((0.01, 0, 0.02, 0), (0.05, 0.6, 0.15, 0.08)).tolist()
        faults = Faults(jitter, memory, misses, 0.5, false=false, outlines=True, crowding=1)
        tables.append(detect(rng, truth, footage.video.size, faults)[0])
    episodes = []
    for found in (each for each in tables if len(each.ids) > 1):
        ids = np.where(np.isin(found.ids, [*footage.corrected, FALSE]), found.ids, UNKNOWN)
        stretch = Stretch(Sightings.over(frames_of(found, sights)), footage.rate, footage.video.size)
        episodes.append(Episode(stretch, ids, ids))  # a link that the person made is wanted, hidden or not
    return episodes


def links_right(episodes: Sequence[Episode], weights: Weights) -> float:
    """The F1 score, from 0 to 100, of the links that are made from and to a person's tracks."""
    right = counted = 0
    for stretch, ids, _ in episodes:
        made, wanted = _linked(stretch, weights), successors(ids)
        rows = np.flatnonzero(made != NONE)
        right += int(((ids >= 0) & (made == wanted) & (made != NONE)).sum())
        counted += int(((ids >= 0) & (wanted != NONE)).sum() + (np.maximum(ids[rows], ids[made[rows]]) >= 0).sum())
    return 200 * right / max(counted, 1)


def _linked(stretch: Stretch, weights: Weights) -> Array:
    count = len(stretch.girth)
    return rounds.link(
        stretch, np.full(count, NONE), np.ones(count, bool), lambda x: rounds.wanted(stretch, chances(weights, LINK, x))
    )
