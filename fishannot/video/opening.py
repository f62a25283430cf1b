"""From the paths that a user gives to videos."""

import os
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from fishannot.errors import VideoError
from fishannot.video.base import Video
from fishannot.video.chapters import Chapters, check_whole, files_of, joint_fingerprint
from fishannot.video.file import VideoFile, fingerprint_of
from fishannot.video.images import IMAGE_SUFFIXES, ImageFolder, visible_with_suffix

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".ogv", ".3gp", ".mxf", ".dv"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".vob", ".mod", ".tod", ".h264", ".h265", ".hevc", ".y4m"),
}


def open_video(path: str | Path) -> Video:
    """Index a video file, its chapters or a folder of images. This reads through each file once, without decoding."""
    path = Path(path)
    if (files := files_of(path)) != [path]:
        check_whole(path)
        return Chapters.of(path, list(map(open_video, files)))
    try:
        if path.is_dir():
            return ImageFolder.open(path)
        if path.stat().st_size == 0:
            raise VideoError(f"{path}: is empty")
        return VideoFile.open(path)
    except FileNotFoundError as error:
        raise VideoError(f"{path}: does not exist") from error
    except OSError as error:
        raise VideoError(f"{path}: cannot be read: {error.strerror}") from error


def times_changed(path: Path) -> list[int]:
    """Of each of a video's files. A fingerprint reads too little to notice a repair, or an image that was replaced."""
    with suppress(OSError):
        names = visible_with_suffix([x.name for x in path.iterdir()], IMAGE_SUFFIXES) if path.is_dir() else []
        return [file.stat().st_mtime_ns for file in [path / name for name in names] or files_of(path)]
    return []


def fingerprint_at(path: Path) -> str:
    """Of a video file or its chapters, without opening them."""
    files = files_of(path)
    return fingerprint_of(path) if files == [path] else joint_fingerprint(map(fingerprint_of, files))


def find_videos(path: Path) -> list[Path]:
    """The path itself, or for a folder every video and every folder with images in it, at any depth."""
    if not path.is_dir():
        return [path]
    found = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = natsorted(name for name in subfolders if not name.startswith("."))
        videos = visible_with_suffix(names, VIDEO_SUFFIXES)
        found += [Path(folder, name) for name in videos]
        images = visible_with_suffix(names, IMAGE_SUFFIXES)
        if any(not videos or _has_content(Path(folder, name)) for name in images):
            found.append(Path(folder))
    if not found:
        raise VideoError(f"{path}: holds no videos or images")
    return found


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
