"""From detections to tracks: the table of trackers, and the pass that runs one."""

from fishannot.tracking.linking import TRACKERS, Linker, TrackingSettings

__all__ = ["TRACKERS", "Linker", "TrackingSettings"]
