"""Teaching a model's tracker from corrected tracks. It takes a minute or two, so it keeps no checkpoints."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from fishannot.detection.model_directory import Model, save_model
from fishannot.detection.preprocessing.background_model import sighted
from fishannot.errors import TrainingError
from fishannot.jobs.sights import SIGHT_PIXELS
from fishannot.tracking.scorer import LINK, shipped_weights
from fishannot.training.linking.corrections import episodes_of, links_right, spans_of
from fishannot.training.linking.episodes import Episode, Exercise, linking_exercises
from fishannot.training.reports import Outcome, TrainingProgress
from fishannot.training.truth import Footage
from fishannot.video.sampling import Sampler, sampling_size

_READING_SHARE, _LEARNING_SHARE = 0.5, 0.7  # of the time that is left
_MAX_SPANS, _DRAWN_BOXES, _MAX_DRAWS = 60, 150_000, 24
_EPOCHS, _PACE = 4, 5e-4


def train_tracker(
    footage: Sequence[Footage],
    out: Path,
    overwrite: bool,
    base: Model,
    deadline: float,
    steps: int | None = None,
    seed: int = 0,
) -> Iterator[TrainingProgress]:
    """The new model has the detector of `base`. One stretch in four is held out, and chooses nothing.

    With `steps`, it takes exactly that many optimizer steps and ignores `deadline`, so that `seed` fixes the weights.
    """
    deadline = deadline if steps is None else math.inf
    yield TrainingProgress("Reading the corrected tracks")
    from fishannot.training.linking.fitting import ScoreFitting, batches

    rng = np.random.default_rng(seed)
    start = base.linking_weights() or shipped_weights()
    spans = [(each, span) for each in footage for span in spans_of(each)]
    spans = [spans[-1], *(spans[place] for place in rng.permutation(len(spans) - 1))][:_MAX_SPANS]
    draws = int(np.clip(_DRAWN_BOXES // sum(len(each.boxes.ids) for each in footage), 2, _MAX_DRAWS))
    held: list[Episode] = []
    exercises: list[Exercise] = []
    held_frames, until = 0, _share_of_the_time(_READING_SHARE, deadline)
    for place, (each, span) in enumerate(spans):
        if exercises and time.monotonic() > until:
            break
        size = sampling_size(each.video, SIGHT_PIXELS)
        samples = Sampler(each.video, each.video.grid(each.rate), size, span.start, span.stop)
        sights = {found.frame: found.sight for found in sighted(iter(samples))}
        episodes = episodes_of(each, span, [sights.get(k) for k in span], draws if place % 4 else min(draws, 8), rng)
        if place % 4:
            exercises += [exercise for episode in episodes for exercise in linking_exercises(episode, start, rng)]
        else:
            held, held_frames = held + episodes, held_frames + len(span)
        yield TrainingProgress("Reading the corrected tracks")
    if not exercises or not held:
        raise TrainingError("the corrected tracks are too short both to learn from and to test on")

    fitting = ScoreFitting(start, LINK, _PACE, seed)
    began = time.monotonic()
    until = _share_of_the_time(_LEARNING_SHARE, deadline)
    epochs = range(_EPOCHS) if steps is None else count()
    schedule = list(islice(chain.from_iterable(batches(exercises, rng) for _ in epochs), steps))
    for index, batch in enumerate(schedule):
        share = max(index / len(schedule), (time.monotonic() - began) / max(until - began, 1e-3))
        if share < 1:
            yield TrainingProgress("Teaching the tracker", loss=fitting.step(batch, share))
    yield TrainingProgress("Comparing before and after")
    outcome = Outcome(
        out, links_right(held, start), links_right(held, fitting.weights), held_frames, True, tracker=True
    )
    taught = {"videos": [each.video.path.name for each in footage], "date": date.today().isoformat()}
    card = replace(
        base.card, data=base.card.data | {"tracker": taught}, scores=base.card.scores | {"tracker": outcome.text}
    )
    save_model(out, card, {**base.weights(), **fitting.weights}, overwrite)
    yield TrainingProgress("Done", outcome=outcome)


def _share_of_the_time(share: float, deadline: float) -> float:
    return time.monotonic() + share * (deadline - time.monotonic())
