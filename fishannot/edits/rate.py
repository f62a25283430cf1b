"""Changing the annotation rate without moving any box off its picture."""

from dataclasses import replace

from fishannot.edits.review import confirmed_part
from fishannot.edits.runs import RATE
from fishannot.errors import EditError
from fishannot.model import Status
from fishannot.model.coverage import Coverage
from fishannot.store import Change, Clip
from fishannot.store.facts import CoverageSource


def change_rate(clip: Clip, rate: float) -> Change:
    """A person's work is renumbered, and must lie on frames that the new rate has. Proposed tracks are removed."""
    with clip.history.step(f"{RATE} to {clip.video.grid(rate).rate:.4g} Hz") as change:
        move_to_rate(clip, rate)
    return change


def move_to_rate(clip: Clip, rate: float) -> None:
    """`change_rate`, inside a step that the caller has begun."""
    old, new = clip.grid, clip.video.grid(rate)
    frames = old.frames_on(new)
    if len(old) != len(new) or (frames != range(len(old))).any():
        proposed = [summary for summary in clip.summaries() if summary.status is Status.PROPOSED]
        for summary in proposed:
            kept = confirmed_part(clip, summary)
            clip.remove_track(summary.id)
            if kept:
                clip.add_track(replace(kept, status=Status.EDITED))
        if stranded := clip.stranded_track(frames):
            raise EditError(
                f"Track {stranded[0]} is your own work at {old.rate:.4g} Hz, and has boxes on frames that"
                f" {new.rate:.4g} Hz passes over. Choose a multiple of {old.rate:.4g} Hz, or delete the track"
            )
        clip.renumber(frames, len(new), fill=True)
        if proposed:  # the run's results are gone
            clip.coverage.append(Coverage.from_run(len(new), stop_frame=0), CoverageSource.RENUMBERING)
    clip.set_rate(new.rate)
