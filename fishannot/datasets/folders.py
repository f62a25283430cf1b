"""Exports that are a folder: YOLO with its frames, MOTChallenge truth, or a file for each video."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fishannot.datasets.pictures import extract
from fishannot.datasets.staging import safe_names
from fishannot.files import writing
from fishannot.formats import Format, mot, write_annotations, yolo
from fishannot.formats.layout import Labelled
from fishannot.formats.table import Report, Tally
from fishannot.model import Annotations, Box, PackedTracks
from fishannot.model.coverage import FrameState
from fishannot.model.placing import TEST
from fishannot.model.tracks import IGNORE


def write_each(folder: Path, videos: Sequence[Annotations], chosen: Format, dive_rotation: bool) -> Report:
    report = Report(folder)
    for name, each in zip(safe_names(each.name for each in videos), videos, strict=True):
        report.add(write_annotations(folder / f"{name}{chosen.suffix}", each, dive_rotation, chosen.name))
    return report


def write_mot_truth(folder: Path, videos: Sequence[Labelled], chosen: Format) -> Report:
    tally = Tally(folder, chosen)
    for name, each in zip(safe_names(each.annotations.name for each in videos), videos, strict=True):
        length = len(each.video.grid(each.rate))
        mot.write_truth(folder / name, tally.watched(each.annotations), length, tally.changed)
    return tally.report()


def write_yolo(
    folder: Path, videos: Sequence[Labelled], chosen: Format, on_end: Callable[[Report], None]
) -> Iterator[None]:
    """The frames that have a fish or were reviewed. A pending frame would teach its missing fish as background."""
    assert chosen.yolo_kind
    tally = Tally(folder, chosen)
    classes = sorted({name for each in videos for name in each.tracks.species()[0]} - {IGNORE})
    parts = ["val" if each.placing.split == TEST else "train" for each in videos]
    for each, part, name in zip(videos, parts, safe_names(each.annotations.name for each in videos), strict=True):
        tally.watched(each.annotations)
        frames = set(np.unique(each.tracks.rows.frames).tolist()).union(*each.annotations.reviewed)
        pending_frames = frames.intersection(np.flatnonzero(each.get_frame_states() == FrameState.PENDING).tolist())
        tally.changed["frames with only some of their boxes were left out"] += len(pending_frames)
        frames -= pending_frames
        targets = {frame: folder / "images" / part / f"{name}_{frame:06}.jpg" for frame in frames}
        labels = _Labels(each.tracks, classes, chosen.yolo_kind, tally.changed)
        for frame, size in extract(each.video, each.rate, targets):
            with writing(folder / "labels" / part / f"{targets[frame].stem}.txt") as file:
                file.writelines(labels.on(frame, size))
            yield
    with writing(folder / "data.yaml") as file:
        file.write("train: images/train\nval: images/val\nnames:\n")
        file.writelines(f"  {place}: {_yaml_text(name)}\n" for place, name in enumerate(classes))
    report = tally.report()
    for part in sorted({"train", "val"} - set(parts)):
        (folder / "images" / part).mkdir(parents=True)
        report.warnings.append(f"{folder}: images/{part} is empty; a dataset release splits videos between the two")
    on_end(report)


def _yaml_text(text: str) -> str:
    """JSON leaves some letters bare that YAML refuses, or takes for line breaks."""
    return "".join(x if x.isprintable() else f"\\U{ord(x):08x}" for x in json.dumps(text, ensure_ascii=False))


class _Labels:
    def __init__(self, tracks: PackedTracks, classes: list[str], kind: yolo.Kind, changed: Counter[str]) -> None:
        (names, species), order = tracks.species(), np.argsort(tracks.rows.frames, kind="stable")
        self._rows = tracks.rows.take(order)
        self._places = np.array([-1 if x == IGNORE else classes.index(x) for x in names], int)[species[order]]
        self._kind, self._changed = kind, changed

    def on(self, frame: int, size: tuple[int, int]) -> Iterator[str]:
        rows = self._rows
        for k in range(*rows.frames.searchsorted((frame, frame + 1))):
            fish = self._places[k], Box(*rows.boxes[k]), rows.rotated[k], rows.shapes[k]
            if fish[0] < 0:
                self._changed[f"boxes labelled {IGNORE} were left out"] += 1
            else:
                yield yolo.line_of(self._kind, *fish, np.array(size), self._changed)
