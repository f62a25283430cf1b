"""One video of a release: its media and label files, as FishTrack23 lays them out, and reading them back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from fishannot.datasets.pictures import extract
from fishannot.datasets.staging import copy_file, link_file
from fishannot.datasets.totals import Totals
from fishannot.errors import OutputError
from fishannot.files import writing
from fishannot.formats import coco_writing, fit_to_video, read_annotations, viame_csv
from fishannot.formats.layout import Labelled
from fishannot.video import Video, open_video
from fishannot.video.locations import NO_CLEAN_COPY, copy_pictures_alone


def write_sequence(
    base: Path, each: Labelled, media: str, classes: Sequence[str], changed: Counter[str]
) -> Iterator[None]:
    """`base` is its path without an ending."""
    video, annotations, place = each.video, each.annotations, base
    if media == "frames" and not video.image_names:
        names = {frame: f"frame{frame + 1:06}.png" for frame in range(len(video.grid(each.rate)))}
        annotations = replace(annotations, image_names=names)
        yield from (None for _ in extract(video, each.rate, {frame: base / name for frame, name in names.items()}))
    else:
        place = base if video.image_names else base.with_name(base.name + video.path.suffix)
        for source in video.files:
            target = place if source == video.path else (place if video.image_names else place.parent) / source.name
            if media == "link":
                link_file(source, target)
            elif media == "exact":
                yield from copy_file(source, target)
            else:
                yield from copy_pictures_alone(source, target)
    stem = base / base.name if place == base and base.is_dir() else base
    table, coco = (stem.with_name(stem.name + ending) for ending in (".csv", ".coco.json"))
    with writing(table) as file:
        viame_csv.write(file, annotations, False, changed)
    with writing(coco) as file:
        coco_writing.write(file, [annotations], False, changed, categories=classes)
    yield
    written, wanted = open_video(place), Totals.of(annotations)
    if media == "copy" and not _has_same_frames(video, written):
        raise OutputError(f"{video.path}: {NO_CLEAN_COPY}")
    for path in (table, coco):
        if differences := wanted.differences(Totals.of(fit_to_video(read_annotations(path), written, path))):
            raise OutputError(f"{path}: was read back with {'; '.join(differences)[:300]}")
        yield


def _has_same_frames(source: Video, copy: Video) -> bool:
    """Compare every timestamp, and the pixels of the first, middle and last frames."""
    if (source.size, source.frame_count) != (copy.size, copy.frame_count):
        return False
    if not np.allclose(source.times_s, copy.times_s):
        return False
    indices = sorted({0, source.frame_count // 2, source.frame_count - 1})
    with closing(source.reader(1)) as source_reader, closing(copy.reader(1)) as copy_reader:
        expected = {
            picture.index: picture.pixels() for picture in source_reader.pictures(indices) if not picture.damaged
        }
        actual = {picture.index: picture.pixels() for picture in copy_reader.pictures(indices)}
    return all(index in actual and np.array_equal(pixels, actual[index]) for index, pixels in expected.items())
