"""What a dataset's folder holds, found without opening any video that its labels do not need."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fishannot.errors import FishannotError
from fishannot.formats.layout import dataset_videos, labels_beside, placings_in, read_labels
from fishannot.formats.resolution import resolve_annotations
from fishannot.formats.unread_labels import check_unread_labels
from fishannot.jobs.progress import Progress
from fishannot.model import PackedTracks
from fishannot.video import open_video


@dataclass
class Inventory:
    videos: Counter[str] = field(default_factory=Counter)
    """In each split."""
    labelled: int = 0
    tracks: int = 0
    boxes: int = 0
    species: set[str] = field(default_factory=set)
    without_rate: dict[Path, float | None] = field(default_factory=dict)
    """Each with the rate that its times suggest."""
    warnings: list[str] = field(default_factory=list)


def take_inventory(folder: Path) -> Iterator[Progress | Inventory]:
    inventory, paths = Inventory(), dataset_videos(folder)
    try:
        check_unread_labels(folder, paths, inventory.warnings.append)
    except FishannotError as error:  # the videos can still be opened
        inventory.warnings.append(str(error))
    for done, (path, placing) in enumerate(zip(paths, placings_in(folder, paths), strict=True)):
        inventory.videos[placing.split] += 1
        try:
            if file := labels_beside(path):
                labels = read_labels(file, path)
                if labels.resolver:
                    labels = resolve_annotations(labels, open_video(path), file)
                tracks = PackedTracks.of(labels.tracks)
                inventory.labelled, inventory.tracks = inventory.labelled + 1, inventory.tracks + len(tracks)
                inventory.boxes += tracks.box_count
                inventory.species.update(tracks.species()[0])
                inventory.warnings += labels.warnings
                if labels.rate is None and not path.is_dir() and (tracks or labels.reviewed):
                    inventory.without_rate[file] = labels.likely_rate
        except FishannotError as error:
            inventory.warnings.append(f"{error}. Its video will have no labels")
        yield Progress(done + 1, len(paths))
    yield inventory
