"""A video's review queue, and the answers given so far. Spots are stored by video frame, so they suit any rate."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fishannot.model import Answer, Box, Doubt, Question, Spot
from fishannot.store.history import transaction
from fishannot.video import FrameGrid


class Reviews:
    def __init__(self, db: sqlite3.Connection, path: Path, video_id: int, grid: Callable[[], FrameGrid]) -> None:
        self._db, self._path, self._id, self._grid = db, path, video_id, grid
        self._parsed: dict[FrameGrid, dict[tuple[str, bool, str], Answer | None]] = {}

    def answers(self) -> list[Answer]:
        """Oldest first. Those on frames that this rate passes over are left out."""
        query = "SELECT question, yes, spots FROM answers WHERE video = ? ORDER BY key"
        rows = self._db.execute(query, (self._id,)).fetchall()
        grid = self._grid()
        parsed = self._parsed.setdefault(grid, {})
        for row in rows:
            if row not in parsed:
                parsed[row] = _answer(grid, row[0], row[1], json.loads(row[2]))
        return list(filter(None, map(parsed.get, rows)))

    def add_answer(self, answer: Answer) -> None:
        """Call it inside a `history.step`."""
        question, yes, spots = _fields(self._grid(), answer)
        self._db.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?)", (self._id, question, yes, json.dumps(spots)))

    def doubts(self, basis: int) -> tuple[Iterator[Doubt], float] | None:
        """With the confidence cut that they were found at. None unless they are for the tracks of that step."""
        query = "SELECT doubts, cut FROM queues WHERE video = ? AND basis = ?"
        for text, cut in self._db.execute(query, (self._id, basis)):
            grid = self._grid()
            found = ((_answer(grid, *fields), rest) for fields, *rest in json.loads(text))
            return (Doubt(answer, *rest) for answer, rest in found if answer), cut
        return None

    def save_doubts(self, basis: int, doubts: Iterable[Doubt], cut: float) -> None:
        """They can be worked out again, so this is no undo step."""
        grid = self._grid()
        text = json.dumps([(_fields(grid, doubt.answer), *doubt[1:]) for doubt in doubts])
        with transaction(self._db, self._path):
            self._db.execute("INSERT OR REPLACE INTO queues VALUES (?, ?, ?, 0, ?)", (self._id, basis, cut, text))

    def follow_images(self, places: list[int]) -> None:
        """Image k is now `places[k]`, or gone if that is -1."""
        self._db.execute("DELETE FROM queues WHERE video = ?", (self._id,))
        for key, text in self._db.execute("SELECT key, spots FROM answers WHERE video = ?", (self._id,)).fetchall():
            spots = [[places[index] if index >= 0 else -1, *rest] for index, *rest in json.loads(text)]
            self._db.execute("UPDATE answers SET spots = ? WHERE key = ?", (json.dumps(spots), key))

    def share_done(self, basis: int) -> float | None:
        query = "SELECT share_done FROM queues WHERE video = ? AND basis = ? AND doubts != '[]'"
        return next((share for (share,) in self._db.execute(query, (self._id, basis))), None)

    def save_share_done(self, share: float) -> None:
        with transaction(self._db, self._path):
            self._db.execute("UPDATE queues SET share_done = ? WHERE video = ?", (share, self._id))


def _fields(grid: FrameGrid, answer: Answer) -> tuple[str, bool, list[list[float]]]:
    """A spot is its video frame, how many annotation frames have shown that one already, and its box."""
    spots = ((grid.video_frame(spot.frame), spot) for spot in (answer.a, answer.b))
    rows = [[index, spot.frame - int(grid.indices.searchsorted(index)), *spot.box] for index, spot in spots]
    return answer.question.value, answer.yes, rows


def _answer(grid: FrameGrid, question: str, yes: bool, spots: list[list[float]]) -> Answer | None:
    frames = [int(grid.indices.searchsorted(index) + repeat) for index, repeat, *_ in spots]
    if any(k >= len(grid) or grid.video_frame(k) != spot[0] for k, spot in zip(frames, spots, strict=True)):
        return None
    a, b = (Spot(frame, Box(*spot[2:])) for frame, spot in zip(frames, spots, strict=True))
    return Answer(Question(question), a, b, bool(yes))
