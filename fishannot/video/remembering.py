"""Opening a long video at once, from the index that was made the last time."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path

from fishannot import __version__
from fishannot.errors import OutputError
from fishannot.files import data_folder, writing
from fishannot.video.base import Video
from fishannot.video.chapters import Chapters, check_whole, files_of
from fishannot.video.file import VideoFile, fingerprint_of
from fishannot.video.opening import open_video

_LAYOUT = 2
"""Raise it when `VideoFile` or its index changes."""
_MIN_FRAMES, _MAX_VIDEOS = 3000, 100


def open_remembered(path: Path) -> Video:
    """Indexes are pickles, in the user's own data folder. They are never shared."""
    if (files := files_of(path)) != [path]:
        check_whole(path)
        return Chapters.of(path, list(map(open_remembered, files)))
    folder, saved = data_folder() / "indexes", None
    with suppress(Exception):  # an old pickle can fail in any way, and is then made again
        known = __version__, _LAYOUT, path, path.stat().st_mtime_ns, fingerprint_of(path)
        saved = folder / hashlib.sha256(ascii(known).encode()).hexdigest()[:32]
        return pickle.loads(saved.read_bytes())
    video = open_video(path)
    if saved and isinstance(video, VideoFile) and video.frame_count >= _MIN_FRAMES:
        with suppress(OutputError, OSError):
            with writing(saved, binary=True) as file:
                pickle.dump(video, file)
            for old in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime)[:-_MAX_VIDEOS]:
                old.unlink()
    return video
