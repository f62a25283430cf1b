"""What a project knows of each video's content, apart from its file."""

import json
import sqlite3
from typing import NamedTuple

from fishannot.video import Video
from fishannot.video.geometry import PictureGeometry


class Footage(NamedTuple):
    content_fingerprint: str
    geometry: PictureGeometry
    """That of the picture which the stored coordinates refer to."""

    @classmethod
    def from_video(cls, video: Video) -> Footage:
        return cls(video.content_fingerprint, video.geometry)


def read_footage(db: sqlite3.Connection, video_id: int | None) -> Footage | None:
    """Return None for a video that has not been opened since its project was in format 5 or earlier."""
    query = "SELECT content_fingerprint, geometry FROM footage WHERE video = ?"
    row = db.execute(query, (video_id,)).fetchone()
    return Footage(row[0], PictureGeometry(**json.loads(row[1]))) if row else None


def write_footage(db: sqlite3.Connection, video_id: int, footage: Footage) -> None:
    row = video_id, footage.content_fingerprint, json.dumps(footage.geometry._asdict())
    db.execute("INSERT OR REPLACE INTO footage VALUES (?, ?, ?)", row)
