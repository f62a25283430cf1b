"""The frames whose correction would teach a model most."""

import numpy as np

from fishannot.model import Array, Status
from fishannot.store import Clip

_APART_S = 2.0
_END_S, _END_DOUBT = 0.4, 0.3


def frames_worth_correcting(clip: Clip, count: int = 20) -> list[int]:
    """Best first: where tracks are doubtful, crowded, or begin and end. None is near another or near a reviewed one."""
    rate, doubt = clip.grid.rate, np.zeros(len(clip.grid))
    end, apart = max(1, round(_END_S * rate)), 0 if clip.video.image_names else max(1, round(_APART_S * rate))
    index, frame_count = clip.index(), len(doubt)
    tracks = index.where(index.having(Status.PROPOSED)).columns

    def over(starts: Array, stops: Array, weights: Array) -> Array:
        rise, fall = (np.bincount(np.clip(x, 0, frame_count), weights, frame_count + 1) for x in (starts, stops))
        return np.cumsum(rise - fall)[:-1].round(6)

    doubt += over(tracks.starts, tracks.stops, tracks.confidences * (0.2 + 4 * (1 - tracks.confidences)))
    for edges in (tracks.starts, tracks.stops):
        doubt += over(edges - end, edges + end, _END_DOUBT * tracks.confidences * (edges % frame_count > 0))
    for span in clip.reviewed():
        doubt[max(span.start - apart // 2, 0) : span.stop + apart // 2] = 0
    frames: list[int] = []
    while len(frames) < count and doubt.max() > 0:
        frames.append(int(doubt.argmax()))
        doubt[max(frames[-1] - apart, 0) : frames[-1] + apart + 1] = 0
    return frames
