"""What an action is, and the conditions that many share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fishannot_app.window import Window

type W = Window


def always(w: W) -> bool:
    return True


def has_video(w: W) -> bool:
    return w.session.clip is not None


def has_track(w: W) -> bool:
    return bool(w.session.selection)


def sees_video(w: W) -> bool:
    return has_video(w) and not w.in_gallery


def sees_track(w: W) -> bool:
    """For edits at the playhead, which the gallery hides."""
    return has_track(w) and not w.in_gallery


def idle(w: W) -> bool:
    return not w.runner.busy


def has_video_and_idle(w: W) -> bool:
    return has_video(w) and idle(w)


def in_review(w: W) -> bool:
    return w.session.in_review is not None


def video_path(w: W) -> Path:
    assert w.session.clip
    return w.session.clip.video.path


def selected(w: W) -> int:
    assert w.session.selected is not None
    return w.session.selected


def selection(w: W) -> list[int]:
    return list(w.session.selection)


def marked_here(w: W) -> range | None:
    return w.session.marked_at(w.player.frame)


@dataclass(frozen=True)
class Action:
    id: str
    title: str
    run: Callable[[W], object]
    keys: str = ""
    """Separated by spaces."""
    icon: str = ""
    enabled: Callable[[W], bool] = has_video
    checked: Callable[[W], bool] | None = None
