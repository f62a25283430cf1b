"""The choices for a run. They stand apart from the job, which the window never has to import."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from fishannot import defaults
from fishannot.detection.config import SIZES
from fishannot.errors import FishannotError, TrainingError, check_choice, check_steps_and_seed
from fishannot.machine import wished_device
from fishannot.tracking import TrackingSettings
from fishannot.video import Video


@dataclass(frozen=True)
class AnnotateSettings:
    rate: float = defaults.RATE_HZ
    model: str | Path = defaults.MODEL
    """One of starter and motion, a model's folder, or the name of one of the user's models."""
    flow: str = defaults.FLOW
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    small_fish: bool = False
    """Also look at overlapping tiles of a larger picture."""
    detect_every: int = 1
    """The detector looks at one annotation frame in so many, and the follower carries fish through the rest."""
    device: str = field(default=defaults.DEVICE, repr=False)
    """auto, cpu, cuda or mps."""
    workers: int | None = field(default=None, repr=False)
    """How many processes share the work on this machine; by default, as many as suit it."""

    def __post_init__(self) -> None:
        if not 1 <= self.detect_every <= defaults.MAX_DETECT_EVERY:
            raise FishannotError(f"the detector can look at one frame in 1 to {defaults.MAX_DETECT_EVERY}")
        if self.detect_every > 1 and not self.can_pass_over_frames:
            raise FishannotError("looking at only some frames needs a trained model and the learned tracker")
        if self.workers is not None and not 1 <= self.workers <= defaults.MAX_WORKERS:
            raise FishannotError(f"there can be from 1 to {defaults.MAX_WORKERS} workers")
        wished_device(self.device)

    @property
    def identity(self) -> str:
        """What results depend on, beyond the model's weights and a person's constraints."""
        weights = hashlib.sha256(b"".join(each.tobytes() for each in (self.tracking.weights or {}).values()))
        return f"{replace(self, rate=float(self.rate), model=str(self.model))} {weights.hexdigest()}"

    def every_in(self, video: Video) -> int:
        """Each image of a folder is looked at."""
        return 1 if video.image_names else self.detect_every

    def within(self, frames: range) -> AnnotateSettings:
        return replace(self, tracking=replace(self.tracking, constraints=self.tracking.constraints.within(frames)))

    @property
    def can_pass_over_frames(self) -> bool:
        return self.model not in defaults.MOTION_MODELS and self.tracking.uses_pictures


@dataclass(frozen=True)
class TrainSettings:
    minutes: float = defaults.MINUTES
    """For the whole run, reading and scoring included."""
    no_labels: bool = False
    start: str | Path = defaults.STARTER
    """A model, named as for annotating, or imagenet to start from a network that knows no fish."""
    size: str | None = None
    """small or large, when starting from imagenet."""
    refine: tuple[str, ...] = ()
    """Extra steps for the first labels of a run without labels: dino, deeplab and sam."""
    tracker: bool = False
    """Teach the tracker from corrected tracks, and leave the detector as it is."""
    steps: int | None = None
    """Optimizer steps. If given, `minutes` is no limit and `seed` fixes the result."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_steps_and_seed(self.steps, self.seed)
        if not defaults.MIN_MINUTES <= self.minutes <= defaults.MAX_MINUTES:
            raise TrainingError(f"training takes from {defaults.MIN_MINUTES} to {defaults.MAX_MINUTES} minutes")
        if self.start in defaults.MOTION_MODELS:
            raise TrainingError(f"{self.start} has no weights to start from; use starter, imagenet or a model")
        if self.size is not None:
            check_choice("size", self.size, SIZES, TrainingError)
        for step in self.refine:
            check_choice("refining step", step, defaults.REFINERS, TrainingError)
        if self.tracker and (self.no_labels or self.size or self.start == defaults.IMAGENET):
            raise TrainingError("the tracker learns from corrected tracks, starting from starter or another model")
        if self.refine and not self.no_labels:
            raise TrainingError("only training without labels has labels to refine")
