"""The videos that a command was given."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fishannot.errors import VideoError
from fishannot.files import PROJECT_SUFFIX
from fishannot.formats.split_directories import get_dataset_root
from fishannot.model import Region
from fishannot.store import Clip, Project
from fishannot.video import Video, find_videos, open_video
from fishannot.video.chapters import files_of, is_there
from fishannot.video.opening import fingerprint_at
from fishannot.video.remembering import open_remembered


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX and not path.is_dir()


def paths_of(inputs: str | Path | Iterable[str | Path]) -> list[Path]:
    return [get_dataset_root(Path(path)) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]


def videos_in(path: Path) -> list[Path]:
    """`path` is a video, a folder of videos or images, or a project."""
    if is_project(path):
        with Project(path) as project:
            return project.video_paths()
    return find_videos(path)


def open_clip(project: Project, video: Video, warn: Callable[[str], None]) -> Clip:
    """Return the video's clip, and pass to `warn` whatever had to be changed to fit its work to the video."""
    warning_count = len(video.warnings)
    clip = project.clip(video)
    for warning in video.warnings[warning_count:]:
        warn(warning)
    return clip


def ignore_regions_in(path: Path) -> dict[Path, list[Region]]:
    """Only a project has any."""
    if not is_project(path):
        return {}
    with Project(path) as project:
        regions = project.ignore_regions()
        for video_path in filter(regions.get, regions):
            with suppress(VideoError):  # the batch reports a video that does not open
                video = open_remembered(video_path)
                if project.holds(video):  # its clip has them in the pixels of the picture as it is displayed now
                    regions[video_path] = project.clip(video).regions.all()
        return regions


def find_moved(
    missing: Mapping[str, Path], directory: Path, content_fingerprints: Mapping[str, str] = frozendict()
) -> Iterator[tuple[Path, Video]]:
    """Yield the old path and the video for each of a project's missing videos that is in `directory`, under any name.

    Both mappings are keyed by fingerprint. Files are indexed to compare their content only if some are still missing.
    """
    remaining = dict(missing)
    paths = find_videos(directory)
    parents = {path.parent for path in paths}
    recordings = (parent / old.name for old in missing.values() if files_of(old) != [old] for parent in parents)
    candidates = [*filter(is_there, recordings), *paths]
    for path in candidates:
        with suppress(VideoError, OSError):
            if remaining and (path.is_dir() or fingerprint_at(path) in remaining):
                video = open_video(path)
                if video.fingerprint in remaining:
                    yield remaining.pop(video.fingerprint), video
    by_content = {content_fingerprints[key]: old for key, old in remaining.items() if key in content_fingerprints}
    for path in candidates:
        with suppress(VideoError):
            if by_content and (video := open_video(path)).content_fingerprint in by_content:
                yield by_content.pop(video.content_fingerprint), video
