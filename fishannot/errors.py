"""Errors whose message is written for the user: what is wrong, where, and what to do."""

from collections.abc import Collection, Iterable


class FishannotError(Exception):
    """Base of every error that the window and the command line show without a traceback."""


class VideoError(FishannotError):
    """A video or image cannot be read."""


class FormatError(FishannotError):
    """An annotation file cannot be read, or does not fit its video."""


class NotAnnotationsError(FormatError):
    """A file holds something else altogether."""


class RateError(FormatError):
    """An annotation file gives no rate, or one that its rows contradict. `fits` is a rate that would hold them."""

    def __init__(self, message: str, fits: float | None = None) -> None:
        super().__init__(message)
        self.fits = fits


class ModelError(FishannotError):
    """A model cannot be found, read or fetched."""


class TrainingError(FishannotError):
    """There is too little to learn from, or too little time."""


class OutputError(FishannotError):
    """A result cannot be written."""


class ChecksError(FishannotError):
    """A release has faults that must be mended, or accepted, first."""


class ProjectError(FishannotError):
    """A project cannot be opened or changed."""


class DamagedError(ProjectError):
    """A project's file is no longer what was written."""


class EditError(FishannotError):
    """An edit makes no sense for the tracks it was given. Nothing was changed."""


def counted(count: int, one: str, many: str = "") -> str:
    """For messages: "1 track", "2 tracks"."""
    return f"{count} {one if count == 1 else many or one + 's'}"


def first_few(names: Iterable[str], most: int = 3) -> str:
    """For messages: "a, b, c, ..."."""
    names = list(names)
    return ", ".join(names[:most] + ["..."] * (len(names) > most))


def check_choice(what: str, name: str, choices: Collection[str], error: type[FishannotError] = FishannotError) -> None:
    if name not in choices:
        raise error(f"there is no {what} {name!r}; choose from {', '.join(choices)}")


def check_steps_and_seed(steps: int | None, seed: int) -> None:
    if steps is not None and steps < 1:
        raise TrainingError(f"steps must be at least 1; got {steps}")
    if not 0 <= seed < 2**32:
        raise TrainingError(f"seed must be between 0 and {2**32 - 1}; got {seed}")
