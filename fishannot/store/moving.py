"""Keeping a video's work whole when it goes to another project, or its images change."""

import sqlite3

import numpy as np

from fishannot.errors import ProjectError
from fishannot.store.clip import Clip
from fishannot.store.schema import JOURNALLED


def copy_work(source: sqlite3.Connection, source_video: int, target: sqlite3.Connection, target_video: int) -> None:
    """Copy a video's rows and undo history, with every key moved past those that the target has ever used."""
    shift = dict.fromkeys((*JOURNALLED, "steps"), 0)
    shift |= dict(target.execute("SELECT name, seq FROM main.sqlite_sequence"))
    shift |= {"shapes": shift["detections"], "rates": target_video - source_video}
    shift["surveys"] = shift["rates"]
    ours = {"rates": "key = ?", "surveys": "key = ?", "shapes": "key IN (SELECT key FROM detections WHERE video = ?)"}

    def copy(table: str, keyed_as: str, which: str) -> None:
        rows = source.execute(f"SELECT * FROM {table} WHERE {which}", (source_video,))
        moved = {"key": shift[keyed_as], "step": shift["steps"], "video": target_video - source_video}
        moved["id"] = shift["steps"] if table == "steps" else 0
        values = ", ".join(f"? + {int(moved[name])}" if name in moved else "?" for name, *_ in rows.description)
        target.executemany(f"INSERT INTO {table} VALUES ({values})", rows)

    copy("steps", "steps", "video = ?")
    for table in JOURNALLED:
        copy(table, table, ours.get(table, "video = ?"))
        copy(f"journal_{table}", table, "step IN (SELECT id FROM steps WHERE video = ?)")
    for basis, *rest in source.execute(
        "SELECT basis, cut, share_done, doubts FROM queues WHERE video = ?", (source_video,)
    ):
        target.execute(
            "INSERT INTO queues VALUES (?, ?, ?, ?, ?)", (target_video, basis and basis + shift["steps"], *rest)
        )
    copy("looks", "steps", "video = ?")
    for placing in source.execute("SELECT split, site FROM placings WHERE video = ?", (source_video,)):
        target.execute("INSERT INTO placings VALUES (?, ?, ?)", (target_video, *placing))
    # Rows that only the journal holds still own their keys.
    used_keys = dict(source.execute("SELECT name, seq FROM main.sqlite_sequence"))
    # A read-only project in an earlier format has its migrated coverage in a temporary table, outside that sequence.
    (journal_key,) = source.execute("SELECT ifnull(max(key), 0) FROM journal_coverage").fetchone()
    used_keys["coverage"] = max(used_keys.get("coverage", 0), journal_key)
    for table in used_keys.keys() - {"videos", "changed_tracks"}:
        target.execute("DELETE FROM main.sqlite_sequence WHERE name = ?", (table,))
        target.execute("INSERT INTO main.sqlite_sequence VALUES (?, ?)", (table, used_keys[table] + shift[table]))
    (next_track,) = source.execute("SELECT next_track FROM videos WHERE id = ?", (source_video,)).fetchone()
    target.execute("UPDATE videos SET next_track = ? WHERE id = ?", (next_track, target_video))


def follow_images(clip: Clip, before: list[str], now: list[str]) -> None:
    """Keep each box on its image. Unless images were only added at the end, the undo history no longer applies."""
    if now[: len(before)] == before:
        return
    places = {mark: index for index, mark in enumerate(now)}
    frames = np.array([places.get(mark, -1) for mark in before])
    if stranded := clip.stranded_track(frames):
        name = before[stranded[1]].rpartition("/")[0]
        raise ProjectError(
            f"{clip.video.path}: {name} is gone or has changed, and track {stranded[0]} has a box on it."
            " Put it back, or rename the folder to start afresh"
        )
    clip.renumber(frames, len(now), fill=False)
    clip.reviews.follow_images(frames.tolist())
    clip.history.clear()
    clip.video.warnings.append(f"{clip.video.path}: its images have changed. Boxes kept to theirs; Undo starts afresh")
