"""Which directories, or which images, of a dataset are for training and which are held out."""

import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from fishannot.errors import FormatError
from fishannot.formats.image_labels import list_names
from fishannot.formats.text_files import opened
from fishannot.formats.yolo_reading import CONFIG_SUFFIXES, read_config
from fishannot.model.placing import TEST, TRAIN

_SPLIT_NAME = re.compile(r"(train|test|val|valid|validation)(20\d\d)?", re.IGNORECASE)
_CONFIG_SPLITS = {"train": TRAIN, "val": TEST, "test": TEST}
_HELD_OUT_LISTS = ("val.txt", "valid.txt", "test.txt")


def get_dataset_root(path: Path) -> Path:
    """Return the directory of a data.yaml, which stands for its dataset, and any other path as it is."""
    return path.parent if path.suffix.lower() in CONFIG_SUFFIXES and path.is_file() else path


def is_split_name(name: str) -> bool:
    return bool(_SPLIT_NAME.fullmatch(name))


def find_splits(root: Path) -> dict[Path, str]:
    """Return the split of each split directory. Validation images are held out, so they are in Test."""
    return _find_named_splits(root) or _find_named_splits(root / "images") or _find_configured_splits(root)


def _find_named_splits(parent: Path) -> dict[Path, str]:
    """`val`, and a name with a year, count only beside a training directory: alone, they may name a site."""
    matches = [x for name in list_names(parent) if (x := _SPLIT_NAME.fullmatch(name)) and (parent / name).is_dir()]
    has_train = any(match[1].lower() == "train" for match in matches)
    return {
        parent / match[0]: TRAIN if match[1].lower() == "train" else TEST
        for match in matches
        if has_train or match[0].lower() == "test"
    }


def _find_configured_splits(root: Path) -> dict[Path, str]:
    splits: dict[Path, str] = {}
    with suppress(FormatError):  # reading the labels reports it
        config = read_config(root)
        for key, split in _CONFIG_SPLITS.items():
            entries = config.get(key) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                # The paths are often those of the author's machine, so the longest suffix that exists is taken.
                parts = [part for part in PureWindowsPath(str(entry)).parts if part != ".." and "\\" not in part]
                candidates = (root.joinpath(*parts[start:]) for start in range(len(parts)))
                if directory := next(filter(Path.is_dir, candidates), None):
                    splits.setdefault(directory, split)
    return splits


def list_held_out_frames(images: Path, image_names: list[str]) -> set[int]:
    """Return the images of one directory that VOC's ImageSets, or YOLO's list files, put in validation or test."""
    names = set[str]()
    for directory in (images.parent / "ImageSets" / "Main", images.parent):
        for path in filter(Path.is_file, map(directory.joinpath, _HELD_OUT_LISTS)):
            with opened(path) as file:
                entries = [PureWindowsPath(line.strip()) for line in file]
            names |= {entry.name for entry in entries if entry.parent.name in ("", images.name)}
    return {index for index, name in enumerate(image_names) if name in names or Path(name).stem in names}
