"""Storing a run's tracks as they arrive, around the work that a person has done."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fishannot import defaults
from fishannot.edits.review import confirmed_part
from fishannot.errors import EditError
from fishannot.model import Box, Question, Spot, Status, Track
from fishannot.model.coverage import Coverage, FrameState, get_frame_states
from fishannot.model.regions import outside
from fishannot.model.tracks import SAME_FISH_IOU
from fishannot.store import Change, Clip
from fishannot.store.facts import CoverageSource
from fishannot.tracking.constraints import Constraints

RUN, RELINK, IMPORT, RATE = "Auto-annotate", "Link again", "Import", "Change the rate"
"""How the titles begin of the steps that replace tracks wholesale."""


def latest_wholesale_step(clip: Clip) -> int:
    return clip.history.latest((RUN, RELINK, IMPORT, RATE))


def constraints_of(clip: Clip, own: list[Spot] | None = None) -> Constraints:
    """What tracking must leave as it is: a person's `own` boxes, and their last word on each link."""
    claimed: dict[int, list[Box]] = defaultdict(list)
    for frame, box in clip.spots(clip.index().own()) if own is None else own:
        claimed[frame].append(box)
    links = {(x.a, x.b): x.yes for x in clip.reviews.answers() if x.question is Question.CONTINUES}
    apart, together = ([pair for pair, same in links.items() if same == wanted] for wanted in (False, True))
    return Constraints({frame: np.array(boxes) for frame, boxes in claimed.items()}, apart, together)


class RunResults:
    """One run on one clip: a single undo step, however many batches it comes in.

    Earlier proposals give way as the run passes them, so a cancelled run leaves the rest of the video as it was.
    Tracks that a person edited, imported or deleted stay, and new tracks that repeat them are dropped.

    From its first change, every frame is pending until the run has stored all of that frame's tracks.
    """

    def __init__(self, clip: Clip, title: str = RUN) -> None:
        self.clip, self.title = clip, title
        self._rate = clip.grid.rate
        self._first_id = clip.next_track_id
        self._step = 0
        self._new: set[int] = set()
        self._coverage_key: int | None = None
        self._coverage_before = clip.coverage.get_current()

    def add(self, tracks: list[Track], settled: int, coverage: Coverage | None = None) -> Change:
        """Store finished tracks. The run has now delivered every track that ends before frame `settled`.

        `coverage` describes all that the run has delivered so far. A run that ends without one analyzed every frame.
        """
        clip = self.clip
        if clip.grid.rate != self._rate or (self._step and not clip.history.is_applied(self._step)):
            raise EditError(f"{self.title} stopped, because it was undone or the rate changed")
        if self._step and self._coverage_key != clip.coverage.get_latest_key(CoverageSource.RUN):
            raise EditError(f"{self.title} stopped, because its results were replaced")
        if coverage is None and settled >= len(clip.grid):
            coverage = self._get_final_coverage()
        index = clip.index()
        ids, starts, stops, *_ = index.columns
        from_earlier_run = index.having(Status.PROPOSED) & (ids < self._first_id)
        outdated = ids[from_earlier_run & (stops <= settled)].tolist()
        regions = clip.regions.all()
        whole = dict(enumerate(filter(None, (outside(regions, track) for track in tracks))))
        parts = (self._novel_part(replace(track, id=place)) for place, track in whole.items())
        novel = [track for track in parts if track]
        if not outdated and not novel and coverage is None:
            return Change(self.title, self._step)
        # Undo goes in the order of steps, so a proposed track that was reviewed meanwhile needs a later step.
        since = clip.summaries(clip.history.tracks_changed_since(self._step)) if self._step else []
        continues = 0 if any(track.status is Status.PROPOSED for track in since) else self._step
        with clip.history.step(self.title, continues) as change:
            if clip.history.tracks_awaiting_redo().intersection(outdated) or clip.history.is_awaiting_redo("coverage"):
                clip.history.forget_undone()
            if coverage or not self._step:
                # A remaining track of an earlier run may duplicate a new one, so its frames are not final.
                stop_frame = int(starts[from_earlier_run & (stops > settled)].min(initial=len(clip.grid)))
                self._record_coverage(coverage or Coverage(), stop_frame)
            for old in clip.summaries(outdated):
                kept = confirmed_part(clip, old)
                clip.remove_track(old.id)
                if kept:
                    clip.add_track(replace(kept, id=clip.next_track_id))
            # Tracks that will be seen get the next ids, and so colours that differ.
            for track in sorted(
                novel, key=lambda new: (new.confidence < defaults.CONFIDENCE_CUT, new.detections[0].frame)
            ):
                clip.add_track(replace(self._with_confirmed(track, whole[track.id]), id=clip.next_track_id))
        self._step = change.step
        return change

    def _get_final_coverage(self) -> Coverage:
        frame_count = len(self.clip.grid)
        if self.title == RELINK:  # linking stored boxes analyzes no frame
            return Coverage.from_states(get_frame_states(self._coverage_before, frame_count))
        return Coverage.from_run(frame_count, stop_frame=frame_count)

    def _record_coverage(self, coverage: Coverage, stop_frame: int) -> None:
        states = get_frame_states(coverage, len(self.clip.grid))
        states[stop_frame:] = FrameState.PENDING
        self.clip.coverage.append(Coverage.from_states(states), CoverageSource.RUN)
        self._coverage_key = self.clip.coverage.get_latest_key(CoverageSource.RUN)

    def _with_confirmed(self, part: Track, whole: Track) -> Track:
        """On reviewed frames, a new track that will be seen takes over the confirmed boxes that it passes through."""
        if whole.confidence < defaults.CONFIDENCE_CUT or len(part.detections) == len(whole.detections):
            return part
        clip, states, reviewed = self.clip, list(part.detections), self.clip.reviewed()
        taken: dict[int, set[int]] = defaultdict(set)
        for state in (state for state in whole.detections if any(state.frame in span for span in reviewed)):
            there = {owner: old for owner, old in clip.detections_on(state.frame).items() if old.confirmed}
            free = (each.id for each in clip.summaries(there) if each.status is Status.PROPOSED)
            fit, owner = max(
                ((there[each].box.iou(state.box), each) for each in free if each not in self._new), default=(0, 0)
            )
            if fit >= SAME_FISH_IOU:
                states.append(there[owner])
                taken[owner].add(state.frame)
        if clip.history.tracks_awaiting_redo() & taken.keys():
            clip.history.forget_undone()
        for owner, frames in taken.items():
            old = clip.track(owner)
            clip.remove_track(owner)
            if rest := [state for state in old.detections if state.frame not in frames]:
                clip.add_track(replace(old, detections=rest))
        self._new.add(clip.next_track_id)
        return replace(part, detections=sorted(states, key=lambda state: state.frame))

    def _novel_part(self, track: Track) -> Track | None:
        kept: dict[int, list[Box]] = defaultdict(list)
        for frame, box in self.clip.kept_boxes(range(track.detections[0].frame, track.detections[-1].frame + 1)):
            kept[frame].append(box)
        reviewed = self.clip.reviewed()
        novel = [
            state
            for state in track.detections
            if not any(state.box.iou(box) >= SAME_FISH_IOU for box in kept[state.frame])
            and not any(state.frame in span for span in reviewed)
        ]
        if len(novel) == len(track.detections):
            return track
        least = 1 if self.title == RELINK else max(defaults.MIN_STATES, len(track.detections) / 2)
        return replace(track, detections=novel) if len(novel) >= least else None
