"""What a training run tells while it goes, and at its end. Nothing here needs torch."""

from dataclasses import dataclass, field
from pathlib import Path

from fishannot.errors import counted
from fishannot.model import Array


@dataclass
class Outcome:
    path: Path
    before: float | None
    """AP50 on the held-out frames of the model that the run started from, if it started from one."""
    after: float
    held_out: int
    """How many frames those are."""
    by_people: bool
    """Whether people labelled them. Otherwise the scores are against automatic labels and pasted fish."""
    pictures: list[tuple[Array, Array]] = field(default_factory=list)
    """Held-out frames as BGR, with what the earlier and the new model find drawn in."""
    tracker: bool = False
    """The tracker was taught, and the scores are the F1 of its links."""
    step_count: int = 0
    min_step_count: int = 0
    """A run with fewer optimizer steps is too short to learn."""

    @property
    def undertrained(self) -> bool:
        return self.step_count < self.min_step_count

    @property
    def worse(self) -> bool:
        return self.before is not None and round(self.after, 1) < round(self.before, 1)

    @property
    def is_usable(self) -> bool:
        """Whether the model may replace the one that Auto-annotate uses."""
        return not self.worse and not self.undertrained

    @property
    def text(self) -> str:
        change = f"{self.after:.1f}" if self.before is None else f"{self.before:.1f} before, {self.after:.1f} after"
        against = "" if self.by_people else ", against automatic labels and pasted fish"
        measure = "Link F1" if self.tracker else "AP50"
        text = f"{measure} {change}, on {counted(self.held_out, 'held-out frame')}{against}"
        if self.undertrained:
            text += (
                f". It made only {counted(self.step_count, 'step')}, and learning needs {self.min_step_count} or more"
            )
        return text


@dataclass
class TrainingProgress:
    stage: str
    seconds_left: float = 0
    share_done: float = 0
    """Of the whole time."""
    loss: float | None = None
    score: float | None = None
    """AP50 on the held-out frames, when it has just been measured."""
    pictures: list[Array] = field(default_factory=list)
    """Held-out frames as BGR, with what the network now finds drawn in."""
    warnings: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
