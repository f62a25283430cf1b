"""Pictures for detections that are already known. Only the stretches that have any are decoded."""

from collections.abc import Callable, Iterable, Iterator

from fishannot.detection.preprocessing.background_model import sighted
from fishannot.model import Detection, FrameDetections
from fishannot.model.tracks import merged_ranges
from fishannot.tracking.cues import FOLLOWED
from fishannot.video import FrameGrid, Video
from fishannot.video.sampling import Sampler, sampling_size

SIGHT_PIXELS = 512 * 288
_WORTH_A_SEEK_S = 4


def with_sights(
    video: Video, grid: FrameGrid, frames: Iterable[int], detections_on: Callable[[int], list[Detection]]
) -> Iterator[FrameDetections]:
    """Every frame of the grid. Those far from `frames`, and those that cannot be decoded, have no sight."""
    size, reach = sampling_size(video, SIGHT_PIXELS), max(FOLLOWED, round(_WORTH_A_SEEK_S * grid.rate))
    spans = merged_ranges(range(frame, frame + reach) for frame in frames)
    samplers = (Sampler(video, grid, size, span.start, span.stop) for span in spans)
    seen = (found for sampler in samplers for found in sighted(iter(sampler), bool(video.image_names)))
    coming = next(seen, None)
    for frame in range(len(grid)):
        if coming and coming.frame == frame:
            yield coming._replace(detections=detections_on(frame))
            coming = next(seen, None)
        else:
            yield FrameDetections(frame, detections_on(frame))
