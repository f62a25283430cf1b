"""Questions about tracks, and a person's answers. Both name boxes by where they are, so they outlast edits."""

from enum import StrEnum
from typing import NamedTuple

from fishannot.model.tracks import SAME_FISH_IOU, Spot


class Question(StrEnum):
    CONTINUES = "continues"
    """Is the fish at `b` the one that was at `a`?"""
    DUPLICATE = "duplicate"
    """Are the tracks at `a` and `b` on one fish?"""
    FISH = "fish"
    """Is the track at `a` a fish?"""


class Answer(NamedTuple):
    question: Question
    a: Spot
    b: Spot
    yes: bool

    def asks_the_same(self, other: Answer) -> bool:
        pairs = (self.a, other.a), (self.b, other.b)
        same = (x.frame == y.frame and x.box.iou(y.box) >= SAME_FISH_IOU for x, y in pairs)
        return self.question is other.question and all(same)


class Doubt(NamedTuple):
    """An answer that the tracks do not give now, and that may be the right one."""

    answer: Answer
    chance: float
    gain: float
    """What checking it is expected to be worth."""
    swap: bool = False
    """The two loose ends that the new link would leave belong together too."""
