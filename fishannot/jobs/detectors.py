"""The interface of a detector, and the one that `--model` names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from fishannot import defaults
from fishannot.detection.model_registry import find_model
from fishannot.errors import FishannotError, check_choice
from fishannot.jobs.settings import AnnotateSettings
from fishannot.model import FrameDetections
from fishannot.pseudolabel import MotionDetector, PaperDetector
from fishannot.pseudolabel.flow import FLOWS, Flow
from fishannot.tracking import Linker, TrackingSettings
from fishannot.tracking.scorer import Weights, shipped_weights
from fishannot.video.base import Size, Video
from fishannot.video.sampling import Sample


class Detector(Protocol):
    @property
    def max_pixels(self) -> int:
        """Frames are scaled down to about this many pixels."""

    @property
    def in_parts(self) -> bool:
        """Whether it can begin in the middle of a video."""

    @property
    def cost(self) -> float:
        """About how long a frame takes it, where the small network takes 1."""

    @property
    def identity(self) -> object:
        """What its results depend on, beyond the settings that chose it."""

    def detect(self, samples: Iterator[Sample], threads: int = 1) -> Iterator[FrameDetections]:
        """One result for each sample, in order, in the pixels of the source picture."""

    def tracking(self, settings: TrackingSettings, size: Size) -> TrackingSettings:
        """The settings, with the thresholds and scoring that suit this detector's confidences."""


_MOTION_DETECTORS: dict[str, Callable[[Flow], Detector]] = {
    "motion": MotionDetector,
    "motion-baseline": PaperDetector,
    "flow-baseline": partial(PaperDetector, subtract=False),
}


def linking_weights(model: str | Path) -> Weights:
    """Those that a person's corrections gave this model, or else those that ship."""
    own = {} if model in (defaults.STARTER, *defaults.MOTION_MODELS) else find_model(model).linking_weights()
    return own or shipped_weights()


def with_weights(settings: TrackingSettings, model: str | Path) -> TrackingSettings:
    return replace(settings, weights=settings.weights or linking_weights(model))


def make_linker(settings: AnnotateSettings, detector: Detector, video: Video) -> Linker:
    grid = video.grid(settings.rate)
    tracking = with_weights(settings.tracking, settings.model)
    if len(grid) < tracking.min_states:  # no fish has time to move
        tracking = replace(tracking, keep_still=True)
    return Linker(detector.tracking(tracking, video.size), grid.rate, video.size, settings.every_in(video), video)


def make_detector(settings: AnnotateSettings, rate: float, stills: bool = False) -> Detector:
    """`rate` is that of the samples it will get, which a slow video keeps below the rate asked for."""
    check_choice("flow", settings.flow, FLOWS)
    if settings.model not in _MOTION_DETECTORS:
        from fishannot.detection.detector import NetworkDetector

        every = 1 if stills else settings.detect_every
        model = find_model(settings.model)
        return NetworkDetector(model, rate, stills, settings.small_fish, settings.tracking, every, settings.device)
    if settings.small_fish:
        raise FishannotError(f"looking for small fish needs a trained model, and {settings.model} is not one")
    return _MOTION_DETECTORS[str(settings.model)](FLOWS[settings.flow](settings.device))
