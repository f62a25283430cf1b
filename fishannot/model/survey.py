"""What a survey knows of a video besides its fish: the period that counts, and how to measure in it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fishannot.errors import EditError

SCHOOL = "fishannot_school"
"""On a track that stands for several fish: their number."""
MEASURED_BY, RANGE_MM, RAY_MISS_MM = "fishannot_length_by", "fishannot_range_mm", "fishannot_ray_miss_mm"
"""On a box whose length is in millimetres."""
BY_SCALE = "scale"
BY_STEREO = "stereo"
"""The values of MEASURED_BY."""


class Period(NamedTuple):
    """In seconds of the video. Without an end, it is still being set."""

    start_s: float
    end_s: float | None

    def outlasts(self, length_s: float) -> bool:
        """By more than the rounding of a typed time."""
        return self.start_s >= length_s or (self.end_s or 0) > length_s + 1

    def checked(self) -> Period:
        if not 0 <= self.start_s < (self.start_s + 1 if self.end_s is None else self.end_s) < 1e9:
            raise EditError("A period must end after it starts, and neither can be before the video")
        return self


class CountConfirmation(NamedTuple):
    """A person confirmed that an annotation frame shows `fish_count` fish of `species`.

    It applies only while the labels give that count on that frame.
    """

    species: str
    fish_count: int
    frame: int


def remap_confirmations(
    confirmations: Iterable[CountConfirmation], frame_map: Sequence[int]
) -> list[CountConfirmation]:
    """Move frame k to `frame_map[k]`. Confirmations on frames that map to -1, or lie past its end, are dropped."""
    in_range = (confirmation for confirmation in confirmations if confirmation.frame < len(frame_map))
    moved = (confirmation._replace(frame=frame_map[confirmation.frame]) for confirmation in in_range)
    return [confirmation for confirmation in moved if confirmation.frame >= 0]


class Stereo(NamedTuple):
    right: str
    """The other camera's video: its path, from the left one's folder if it can be."""
    offset: int
    """The right video's frame, less the left's, at one moment."""
    calibration: dict[str, Any]


class SurveySettings(NamedTuple):
    period: Period | None = None
    mm_per_pixel: float | None = None
    stereo: Stereo | None = None


def school_size(value: object) -> int:
    """Of a SCHOOL attribute, which may have been typed."""
    return int(value) if isinstance(value, int | float) and 1 <= value < 1e9 else 1
