"""Which lane each track's bar is in. A bar gets one when it first comes into view, and then stays in it."""

from bisect import bisect_left
from collections.abc import Iterable


class Lanes:
    def __init__(self) -> None:
        self._rows: list[list[tuple[int, int]]] = []
        """Each lane's bars in order, as start and stop."""
        self._placed: dict[int, tuple[int, int, int]] = {}
        self._former: dict[int, int] = {}

    def place(self, bars: list[tuple[int, int, int]]) -> list[int]:
        """The lanes of these ids, starts and stops. An edited track keeps its lane if it still fits."""
        new = [bar for bar in bars if bar[0] not in self._placed]
        for track_id, start, stop in sorted(new, key=lambda bar: (bar[0] not in self._former, bar[1], bar[0])):
            former = [self._former.pop(track_id)] if track_id in self._former else []
            for lane in (*former, *range(len(self._rows) + 1)):
                if lane == len(self._rows):
                    self._rows.append([])
                row = self._rows[lane]
                at = bisect_left(row, (start, stop))
                if (not at or row[at - 1][1] < start) and (at == len(row) or row[at][0] > stop):
                    row.insert(at, (start, stop))
                    self._placed[track_id] = lane, start, stop
                    break
        return [self._placed[bar[0]][0] for bar in bars]

    def release(self, ids: Iterable[int]) -> None:
        for track_id in self._placed.keys() & ids:
            lane, start, stop = self._placed.pop(track_id)
            del self._rows[lane][bisect_left(self._rows[lane], (start, stop))]
            self._former[track_id] = lane
