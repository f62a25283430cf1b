"""Setting a video's ignore regions."""

import numpy as np

from fishannot.errors import EditError
from fishannot.model import Box, Region, Status
from fishannot.model.regions import outside
from fishannot.store import Change, Clip


def set_regions(clip: Clip, regions: list[Region]) -> Change:
    """Proposed tracks lose what a new region covers, now and in later runs. A person's tracks are left alone."""
    if any(len(region.corners) < 3 or not np.isfinite(region.corners).all() for region in regions):
        raise EditError("A region needs three corners or more")
    before = clip.regions.all()
    new = (Box.around(np.array(region.corners)) for region in regions if region not in before)
    near = clip.summaries({track_id for box in new for track_id in clip.tracks_through(box)})
    with clip.history.step("Change the ignore regions") as change:
        clip.regions.replace(regions)
        for track in (clip.track(each.id) for each in near if each.status is Status.PROPOSED):
            if (left := outside(regions, track)) is not track:
                clip.remove_detections(track.id, range(len(clip.grid)))
                clip.add_detections(track.id, left.detections if left else [])
                clip.mark_changed(track.id)
    return change
