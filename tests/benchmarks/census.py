"""Made-up tracks at the size of FishTrack23, and a tracker's results for them."""

import numpy as np

from fishannot.model import BoxTable

BOXES, TRACKS, VIDEOS, SPECIES = 850_000, 26_000, 576, 150


def true_boxes(tracks, fish_a_frame, random):
    """Track by track. Lengths have a long tail, and average FishTrack23's."""
    lengths = random.lognormal(0, 1, tracks)
    lengths = np.maximum(1, np.round(lengths / lengths.mean() * BOXES / TRACKS)).astype(int)
    ids, age = np.repeat(np.arange(tracks), lengths), np.concatenate([np.arange(each) for each in lengths])
    frames = np.sort(random.integers(0, lengths.sum() // fish_a_frame + 1, tracks))[ids] + age
    swim = np.sin(age[:, None] * random.uniform(0.01, 0.05, (tracks, 2))[ids] + random.uniform(0, 7, (tracks, 2))[ids])
    centres = (960, 540) + swim * (800, 450) + random.normal(0, 2, swim.shape)
    halves = (random.uniform(15, 110, (tracks, 1)) * (1, 0.5))[ids]
    return BoxTable(
        frames, ids, np.hstack((centres - halves, centres + halves)), np.ones(len(ids)), np.zeros((len(ids), 0))
    )


def found_boxes(truth, random):
    """With jitter, misses, broken tracks and false ones."""
    sizes = np.tile(truth.boxes[:, 2:] - truth.boxes[:, :2], 2)
    pieces = np.cumsum((np.diff(truth.ids, prepend=-1) != 0) | (random.random(len(truth.ids)) < 0.02))
    found = truth._replace(ids=pieces, boxes=truth.boxes + sizes * random.normal(0, 0.06, sizes.shape))
    ghosts = found.take((random.random(pieces.max() + 1) < 0.1)[pieces])
    ghosts = ghosts._replace(ids=ghosts.ids + pieces.max() + 1, boxes=ghosts.boxes + 25)
    both = BoxTable.joined([found.take(random.random(len(pieces)) < 0.88), ghosts])
    return both._replace(confidences=random.uniform(0.5, 1, len(both.ids)).round(4))
