"""Reading annotation files, and finding the video that each is for. It runs off the window's thread."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fishannot.errors import FishannotError, counted
from fishannot.formats import read_videos
from fishannot.formats.reading import named_like
from fishannot.formats.resolution import resolve_annotations
from fishannot.model import Annotations
from fishannot.model.vocabulary import Taxon
from fishannot.survey import eventmeasure
from fishannot.video import Video
from fishannot.video.chapters import files_of
from fishannot.video.naming import result_names
from fishannot.video.remembering import open_remembered


class Incoming(NamedTuple):
    file: Path
    annotations: Annotations
    video: Video
    taxa: Mapping[str, Taxon] = {}


def incoming(
    files: Sequence[Path], on_screen: Video, listed: Sequence[Path], problems: list[str]
) -> Iterator[Incoming]:
    """Annotations go to the listed videos by name. A lone file that names none of them is for the one on screen."""
    found: list[tuple[Path, Annotations]] = []
    tables: dict[Path, str] = {}
    for file in files:
        try:
            if kind := eventmeasure.kind_of(file):
                tables[file] = kind
            else:
                found += [(file, each) for each in read_videos(file)]
        except FishannotError as error:
            problems.append(str(error))
    yield from _from_eventmeasure(tables, listed, problems) if tables else ()
    everything, names = [each for _, each in found], result_names(list(listed)).items()
    places = {id(each): path for path, name in names for each in named_like(everything, name.as_posix())}
    if len(files) == len(found) == 1 and (id(everything[0]) not in places or everything[0].name == on_screen.name):
        yield _resolve(*found[0], on_screen)
        return
    taken: set[Path] = set()
    for file, each in found:
        try:
            if (path := places.get(id(each))) is None or path in taken:
                cause = "has other annotations among these" if path else "is not open"
                raise FishannotError(f"{file.name}: the video {each.name} {cause}, so these are not imported")
            taken.add(path)
            yield _resolve(file, each, on_screen if path == on_screen.path else open_remembered(path))
        except FishannotError as error:
            problems.append(str(error))


def _resolve(file: Path, annotations: Annotations, video: Video) -> Incoming:
    """Resolve here, so that the preview does not do so on the window's thread."""
    with suppress(FishannotError):  # the preview reports it, or asks for a rate
        annotations = resolve_annotations(annotations, video, file)
    return Incoming(file, annotations, video)


def _from_eventmeasure(files: dict[Path, str], listed: Sequence[Path], problems: list[str]) -> Iterator[Incoming]:
    """Points and periods go to the listed videos whose files they name."""
    source, tables = next(iter(files)), eventmeasure.Tables.read(files)
    problems += [
        f"{file.name}: only Points and Period files are imported"
        for file, kind in files.items()
        if kind not in ("points", "periods")
    ]
    named = tables.file_names()
    for path in (path for path in listed if named & {file.name.casefold() for file in files_of(path)}):
        try:
            if annotations := tables.on_video(video := open_remembered(path)):
                yield Incoming(source, annotations, video, tables.taxa)
        except FishannotError as error:
            problems.append(str(error))
    if others := named - {file.name.casefold() for path in listed for file in files_of(path)}:
        problems.append(f"{counted(len(others), 'video')} of {source.name}, such as {min(others)}, are not open")
