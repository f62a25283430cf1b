"""Opening an annotation file with the reader that its name and content call for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fishannot.errors import FormatError, NotAnnotationsError, first_few
from fishannot.formats import coco_reading, dive_json, json_values, mot, viame_csv
from fishannot.formats.table import ALL_FORMATS, READ_SUFFIXES, Format
from fishannot.formats.text_files import opened, read_json
from fishannot.model import Annotations
from fishannot.model.packed import in_bulk
from fishannot.video.naming import shared_length

LABEL_ENDINGS = (".csv", ".viame.csv", ".json", ".coco.json", ".kwcoco.json", ".dive.json")
_SIGNATURE_LENGTH = 1 << 16


def name_of(path: Path) -> str:
    """The name of the video that a file is for."""
    endings = [ending for ending in (*LABEL_ENDINGS, *READ_SUFFIXES) if path.name.lower().endswith(ending)]
    return path.name[: len(path.name) - max(map(len, endings), default=0)] or path.name


def read_annotations(path: str | Path, video: str | None = None) -> Annotations:
    """`video` is the name of the one to take from a file that holds several."""
    return choose_video(read_videos(path), video, Path(path))


def choose_video(found: Sequence[Annotations], name: str | None, path: Path) -> Annotations:
    named = found if len(found) == 1 else named_like(found, name or "")
    if len(named) != 1:
        names = first_few((each.name for each in found), 4)
        advice = f"{len(named) or 'none'} of them named {name}" if name else "choose one with --video"
        raise FormatError(f"{path}: holds {len(found)} videos ({names}); {advice}")
    return named[0]


def named_like(found: Sequence[Annotations], name: str) -> list[Annotations]:
    """Those with this very name or, failing that, with it in another case or folder: the most alike of those."""
    if exact := [each for each in found if each.name == name]:
        return exact
    parts = PurePosixPath(name.casefold()).parts[::-1]
    ranks = []
    for each in found:
        own_parts = each.name.casefold().split("/")[::-1]
        length = shared_length([parts, own_parts])
        ranks.append((length, length == len(own_parts)))
    best = max(ranks, default=None)
    return [each for each, rank in zip(found, ranks, strict=True) if rank == best and rank[0]]


@in_bulk()
def read_videos(path: str | Path, truth: Path | None = None) -> list[Annotations]:
    """The annotations of each video in a file. A COCO list of results needs the images of its `truth`."""
    path = Path(path)
    path = path / mot.TRUTH if (path / mot.TRUTH).is_file() else path
    suffix = path.suffix.lower()
    if suffix not in READ_SUFFIXES and path.exists():
        known = ".csv (VIAME CSV), .json (COCO or DIVE JSON), .txt (MOTChallenge) or .xml (CVAT)"
        raise FormatError(f"{path}: the name of an annotation file must end in {known}")
    with opened(path) as file:
        detected = _detect_format(file, suffix)
        if detected and detected.read:
            found = detected.read(file)
        elif suffix == ".xml":
            raise NotAnnotationsError(
                "is not CVAT XML, whose root is <annotations>. For Pascal VOC, give the dataset's directory"
            )
        elif suffix == ".json":
            found = _from_json(json_values.load(file), truth)
        else:
            is_viame = suffix == ".csv" or viame_csv.HEADER.match(file.readline(100))
            file.seek(0)
            found = [viame_csv.read(file) if is_viame else mot.read(file, path)]
    for each in found:
        keeps_name = each.name and (detected or len(found) > 1 or path.name == mot.TRUTH.name)
        each.name = each.name if keeps_name else name_of(path)
        place = f"{path}: {each.name}" if len(found) > 1 else path
        each.warnings = [f"{place}: {warning}" for warning in each.warnings]
    return found


def detect_format(path: Path) -> Format | None:
    """Return the format whose signature the file has. Such a file names its own videos, whatever it is called."""
    with suppress(FormatError), opened(path) as file:
        return _detect_format(file, path.suffix.lower())
    return None


def _detect_format(file: IO[str], suffix: str) -> Format | None:
    start = file.read(_SIGNATURE_LENGTH)
    file.seek(0)
    return next((x for x in ALL_FORMATS if x.suffix == suffix and x.signature and x.signature.search(start)), None)


def _from_json(data: Any, truth: Path | None) -> list[Annotations]:
    if isinstance(data, list) and truth and truth.suffix.lower() == ".json":
        tables = read_json(truth)
        data = tables | {"annotations": data, "tracks": []} if coco_reading.is_coco(tables) else data
    if coco_reading.is_coco(data):
        return coco_reading.read(data)
    if dive_json.is_dive(data):
        return [dive_json.read(data)]
    raise NotAnnotationsError(
        "is not COCO, which has lists of images, annotations and categories, nor DIVE JSON with tracks,"
        " nor Label Studio JSON"
    )
