"""The choices for a dataset release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fishannot import defaults
from fishannot.errors import FishannotError
from fishannot.video.grid import check_rate


@dataclass(frozen=True)
class ReleaseSettings:
    """A pattern is the name of a video or a site, in which * stands for any text."""

    title: str = defaults.RELEASE_TITLE
    version: str = defaults.RELEASE_VERSION
    licence: str = ""
    test_share: float = defaults.TEST_SHARE
    by: str = "video"
    """Or "site": what is kept whole in one split."""
    resplit: bool = False
    """Forget the splits that videos came with."""
    train: Sequence[str] = ()
    test: Sequence[str] = ()
    """Patterns for the videos that must be in each split."""
    sites: Mapping[str, str] = field(default_factory=dict)
    """The site of the videos that fit each pattern."""
    reviewed_only: bool = False
    rate: float | None = None
    """Without one, each video keeps its own."""
    rename: Mapping[str, str] = field(default_factory=dict)
    """Species that are given one name are merged."""
    media: str = "copy"
    yolo: str | None = None
    """The name of a YOLO format to add."""
    despite_problems: bool = False

    def __post_init__(self) -> None:
        choices = {"media": defaults.MEDIA, "by": defaults.SPLIT_BY, "yolo": (None, *defaults.YOLO_FORMATS)}
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise FishannotError(
                    f"{name} must be one of {', '.join(filter(None, known))}, not {getattr(self, name)!r}"
                )
        if not 0 <= self.test_share <= 1:
            raise FishannotError(f"the test share must be from 0 to 1, not {self.test_share:g}")
        if self.rate is not None:
            check_rate(self.rate)
