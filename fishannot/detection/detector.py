"""The detector that runs a trained model."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from fishannot.detection import score_calibration
from fishannot.detection.backends import Runner, runner
from fishannot.detection.model_directory import Model
from fishannot.detection.preprocessing.background_model import View, views
from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.detection.tiling import TILED_PIXELS, fish_in, pieces_of
from fishannot.machine import mapped_ahead
from fishannot.model import FrameDetections
from fishannot.tracking import TrackingSettings
from fishannot.video.base import Size
from fishannot.video.sampling import Sample

_MAX_THREADS = 6
_MAX_PIXELS = 1024 * 576
_TILES_COST = 8
_Seen = tuple[View, Planes | None]


class NetworkDetector:
    in_parts = True

    def __init__(
        self,
        model: Model,
        rate: float,
        stills: bool,
        small_fish: bool,
        tracking: TrackingSettings,
        every: int,
        device: str,
    ) -> None:
        self._model, self._device, self._cut, self._rate, self._tiles = model, device, model.card.cut, rate, small_fish
        self._pixels, self._stills, self._every = model.card.config.pixel_count, stills, every
        self._least = score_calibration.least_score(self._cut, tracking)
        self.max_pixels = min(self._pixels * (TILED_PIXELS if small_fish else 1), 2 * _MAX_PIXELS)
        self.cost = model.card.config.cost * (_TILES_COST if small_fish else 1)
        self.identity = model.digest, model.card.cut, small_fish, every

    def tracking(self, settings: TrackingSettings, size: Size) -> TrackingSettings:
        return score_calibration.tracking(settings, self._rate, self._stills)

    def detect(self, samples: Iterator[Sample], threads: int = 1) -> Iterator[FrameDetections]:
        threads = min(threads, _MAX_THREADS)
        network = runner(self._model, self._device, threads)
        seen = (
            (x, None if x.sample.frame % self._every else x.planes()) for x in views(samples, self._rate, self._stills)
        )
        batches = iter(lambda: list(islice(seen, self._every * (1 if self._tiles else network.batch))), [])
        # Beside a GPU, one more thread readies the next batch while this one runs.
        helpers = 2 if network.batch > 1 else threads * (threads > 1)
        for found in mapped_ahead(
            partial(self._detected, network), batches, helpers, helpers + threads // network.batch
        ):
            yield from found

    def _detected(self, network: Runner, batch: list[_Seen]) -> list[FrameDetections]:
        pieces = [
            pieces_of(planes, x.sample.source_size, self._pixels, self._tiles) if planes else [] for x, planes in batch
        ]
        outputs, results = iter(network.run_all([piece.encoded for own in pieces for piece in own])), []
        for (view, _), own in zip(batch, pieces, strict=True):
            fish = fish_in(own, list(islice(outputs, len(own))), self._least) if own else []
            found = score_calibration.detections(view.sample.frame, fish, self._cut)
            results.append(
                FrameDetections(view.sample.frame, found, view.after_cut, alone=view.alone, sight=view.sight)
            )
        return results
