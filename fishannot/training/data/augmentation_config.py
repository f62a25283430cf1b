"""How far training crops may differ from the footage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AugmentationConfig:
    """Probabilities are per crop."""

    zoom_range: tuple[float, float] = (0.7, 1.7)
    """Relative to the scale at which the detector would see the frame."""
    recolor_probability: float = 0.6
    grayscale_probability: float = 0.2
    scattered_fish_probability: float = 0.35
    school_probability: float = 0.12
    simulated_fraction: float = 0.35
    """The fraction of pasted fish that are simulated, when there are real cutouts too."""
    simulated_variant_count: int = 300
    """How many different sprites of each simulated type there are. Each takes about 20 ms to render."""
    faint_fraction: float = 0.3
    """The fraction of pasted fish that are so faint that mainly the motion channels show them."""
    box_margin: float = 0.4
    """Scales the margin around pasted fish, to match the labels of the footage."""
    clutter_probability: float = 0.3
    occluder_probability: float = 0.15
    hard_negative_probability: float = 0.25
    distortion_probability: float = 0.2
    """For each of several effects of water and camera: sway, ripples, marine snow, grain and blur."""
    no_motion_probability: float = 0.15
    large_crop_probability: float = 0.3


GENERAL = AugmentationConfig()
"""For a model that must work on footage unlike its training data."""
FINE_TUNING = AugmentationConfig(
    zoom_range=(0.75, 1.35),
    recolor_probability=0.2,
    grayscale_probability=0.04,
    scattered_fish_probability=0.3,
    school_probability=0.2,
    simulated_variant_count=40,
    faint_fraction=0.1,
    clutter_probability=0.1,
    occluder_probability=0.03,
    hard_negative_probability=0.05,
    distortion_probability=0.1,
    no_motion_probability=0.08,
    large_crop_probability=0.2,
)
"""For a model that is to improve on the given footage."""
NO_PASTING = AugmentationConfig(
    zoom_range=(0.8, 1.3),
    recolor_probability=0.2,
    grayscale_probability=0,
    scattered_fish_probability=0,
    school_probability=0,
    clutter_probability=0,
    occluder_probability=0,
    hard_negative_probability=0,
    distortion_probability=0,
    no_motion_probability=0,
    large_crop_probability=0,
)
