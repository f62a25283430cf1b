"""Naming the fish of a video with a species model, and describing them for the window's suggestions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fishannot import defaults
from fishannot.errors import FormatError
from fishannot.files import refuse_existing
from fishannot.formats import write_annotations
from fishannot.formats.layout import Labelled
from fishannot.formats.table import Report
from fishannot.jobs.inputs import paths_of
from fishannot.jobs.progress import Progress
from fishannot.jobs.sources import Warn, labelled_in
from fishannot.model import UNSPECIFIED_FISH, Array, PackedTracks
from fishannot.model.packed import objects
from fishannot.model.tracks import SUGGESTED
from fishannot.species.crops import Glimpses, crops_of
from fishannot.species.folder import NO_FISH, Lessons, SpeciesModel
from fishannot.species.linking import fish_of
from fishannot.species.probe import unit
from fishannot.species.settings import SpeciesSettings
from fishannot.video import Video
from fishannot.video.naming import result_names

if TYPE_CHECKING:
    from fishannot.species.network import Describer

_CROPS_A_TRACK, _HIDDEN_CONFIDENCE = 8, 0.25


def describe_fish(video: Video, rate: float, glimpses: Glimpses, model: SpeciesModel | None) -> Iterator[Progress]:
    """Each fish's looks, once all its crops have been seen. Without a model, the pretrained network gives them."""
    from fishannot.species.network import Describer

    yield Progress(0, 0, stage="loading the network")
    yield from _looks(
        Describer(model.settings, model.load()[0]) if model else Describer(SpeciesSettings()), video, rate, glimpses
    )


def _looks(network: Describer, video: Video, rate: float, glimpses: Glimpses) -> Iterator[Progress]:
    left, sums, done = dict(zip(*np.unique(glimpses.fish, return_counts=True), strict=True)), dict[int, Array](), 0
    for crops in crops_of(video, rate, glimpses, network.settings):
        for fish, looks in zip(crops.fish.tolist(), network.describe(crops), strict=True):
            sums[fish], left[fish] = sums.get(fish, 0) + looks, left[fish] - 1
        done += len(crops.fish)
        yield Progress(done, len(glimpses.fish), looks={k: unit(sums.pop(k)) for k in list(sums) if not left[k]})
    yield Progress(done, done, looks={fish: unit(looks) for fish, looks in sums.items()})


def classify(
    inputs: str | Path | Iterable[str | Path],
    model: str | Path,
    out: str | Path,
    *,
    rate: float | None = None,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Write the boxes beside each video to `out/<name>.csv`, with the model's species in place of their labels.

    Fish whose species is less sure than `min_confidence` stay `unspecified_fish`. `rate` is for files that lack one.
    """
    chosen, report = SpeciesModel.open(model), Report(Path(out))
    if not (videos := list(labelled_in(paths_of(inputs), rate, None, report.warnings.append))):
        raise FormatError("there are no boxes to name: no video has a label file beside it, or tracks in its project")
    targets = [Path(out, f"{name}.csv") for name in result_names([each.video.path for each in videos]).values()]
    for target in targets:
        refuse_existing(target, overwrite)
    from fishannot.species.network import Describer

    weights, lessons = chosen.load()
    network = Describer(chosen.settings, weights)
    for done, (work, target) in enumerate(zip(videos, targets, strict=True)):
        tracks, looks = work.tracks, dict[int, Array]()
        own = (
            fish_of(tracks, None if work.video.image_names else work.rate)
            if chosen.settings.average
            else np.arange(tracks.box_count)
        )
        glimpses = Glimpses(own, tracks.rows.frames, tracks.rows.boxes).sampled(_CROPS_A_TRACK)
        for progress in _looks(network, work.video, work.rate, glimpses):
            looks |= progress.looks
            if on_progress:
                on_progress(
                    Progress(round(100 * (done + (progress.share or 0))), 100 * len(videos), stage=work.video.path.name)
                )
        named = _named(work, own, looks, lessons, min_confidence, report.warnings.append)
        report.add(write_annotations(target, replace(work.annotations, tracks=named, confirmations=[])))
    return report


def _named(
    work: Labelled, fish: Array, looks: dict[int, Array], lessons: Lessons, cut: float, warn: Warn
) -> PackedTracks:
    tracks, count = work.tracks, int(fish.max(initial=-1)) + 1
    labels, false = objects([((UNSPECIFIED_FISH, 1.0),)] * count), np.zeros(count, bool)
    if looks:
        seen, vectors = list(looks), np.array(list(looks.values()))
        verdicts, false[seen] = lessons.probe().judge(vectors), lessons.are_false(vectors)
        labels[seen] = objects(verdicts.labels(row, cut) for row in range(len(seen)))
        labels[false] = objects(
            ((NO_FISH, 1.0), *(x for x in each if x[0] != UNSPECIFIED_FISH)) for each in labels[false]
        )
    if hidden := int(false[fish].sum()):
        warn(f"{work.video.path}: {hidden} boxes look like no fish, and were labelled {NO_FISH}")
    own, of_track = labels[fish], labels[fish[tracks.offsets[1:] - 1]]
    own[own == tracks.spread(of_track)] = None
    confidences = np.where(false[fish], tracks.rows.confidences.clip(max=_HIDDEN_CONFIDENCE), tracks.rows.confidences)
    marked = objects({**(each or {}), SUGGESTED: True} for each in tracks.heads.attributes)
    sure = np.where(tracks.anywhere(~false[fish]), tracks.heads.confidences, _HIDDEN_CONFIDENCE)
    named = tracks.with_heads(labels=of_track, attributes=marked, confidences=sure.clip(max=tracks.heads.confidences))
    return named.with_rows(labels=own, confidences=confidences)
