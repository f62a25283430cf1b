"""The choices for a species model."""

from dataclasses import dataclass

from fishannot import defaults
from fishannot.errors import TrainingError, check_choice, check_steps_and_seed


@dataclass(frozen=True)
class SpeciesSettings:
    """The defaults are those that measured best; docs/figures.md has each refinement's effect."""

    minutes: float = defaults.MINUTES
    network: str = defaults.SPECIES_NETWORK
    enlarge: float = defaults.CROP_ENLARGEMENT
    """A crop's size over its box's."""
    average: bool = True
    """Name a track from several of its boxes, rather than each box by itself."""
    small_apart: bool = False
    """Give crops under 7,000 square pixels, and the others, features of their own beside the shared ones."""
    grey: bool = False
    """For a model that must serve grey and colour cameras alike."""
    background: bool = False
    """Learn from false detections on reviewed frames, and hide whole tracks that look like those."""
    tune: bool = True
    """Otherwise the pretrained network stays as it is."""
    steps: int | None = None
    """Optimizer steps. If given, `minutes` is ignored and `seed` fixes the result."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("network", self.network, defaults.SPECIES_NETWORKS, TrainingError)
        if not defaults.MIN_MINUTES <= self.minutes <= defaults.MAX_MINUTES:
            raise TrainingError(f"the time must be from {defaults.MIN_MINUTES} to {defaults.MAX_MINUTES} minutes")
        if not 1 <= self.enlarge <= 3:
            raise TrainingError(f"crops can be enlarged by 1 to 3 times, not {self.enlarge:g}")
        check_steps_and_seed(self.steps, self.seed)
