"""After any sequence of edits, imports, cancels and undos, no export claims more than happened."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from fishannot import Box, Project, count, edits, open_video, read_annotations, write_annotations
from fishannot.errors import EditError
from fishannot.model.coverage import Coverage, FrameState
from tests.helpers import named, swimmer
from tests.survey.test_counts import table

LABELS = ("Gadus morhua", "gadus_morhua", "Molva molva")


def normalize(label):
    return label.casefold().replace("_", " ")


@dataclass
class Facts:
    """What happened, by video frame. It is kept apart from anything that the project stores."""

    analyzed: set = field(default_factory=set)
    reviewed: set = field(default_factory=set)
    confirmed: set = field(default_factory=set)


class Scenario:
    def __init__(self, clip, rng, directory):
        self.clip = clip
        self.rng = rng
        self.directory = directory
        self.events = []
        self.exports = []
        self.run = None

    def get_facts(self):
        facts = Facts()
        for step, apply_event in self.events:
            if self.clip.history.is_applied(step):
                apply_event(facts)
        return facts

    def to_video_frames(self, frames):
        return {self.clip.grid.video_frame(frame) for frame in frames}

    def count_on(self, label, frame):
        return sum(
            track.attributes.get("fishannot_school", 1)
            for track in self.clip.tracks()
            if normalize(track.labels[0][0]) == normalize(label) and track.confidence >= 0.5
            if any(detection.frame == frame for detection in track.detections)
        )

    def start_run(self):
        """Abandoning the previous run cancels it."""
        frame_count = len(self.clip.grid)
        starts = [self.rng.randrange(frame_count - 3) for _ in range(4)]
        frame_ranges = [range(start, min(start + self.rng.randrange(3, 9), frame_count)) for start in starts]
        self.undelivered = [
            named(swimmer(k, frames, 20 * k, self.rng.choice([0.9, 0.9, 0.3]), step=2), self.rng.choice(LABELS))
            for k, frames in enumerate(frame_ranges)
        ]
        self.damaged = self.rng.choice([[], [], [], [7, 8]])
        self.run = edits.RunResults(self.clip)
        self.run_steps = set()
        self.run_start = len(self.events)
        self.settled = 0
        self.continue_run()

    def continue_run(self):
        if self.run is None:
            return
        run = self.run
        self.run = None
        frame_count = len(self.clip.grid)
        self.settled = min(self.settled + self.rng.choice([6, frame_count]), frame_count)
        tracks = [track for track in self.undelivered if track.detections[-1].frame < self.settled]
        self.undelivered = [track for track in self.undelivered if track not in tracks]
        stop_frame = min([self.settled, *(track.detections[0].frame for track in self.undelivered)])
        change = run.add(tracks, self.settled, Coverage.from_run(frame_count, stop_frame, self.damaged))
        if not self.run_steps:
            self.run_start = len(self.events)
        self.run_steps.add(change.step)
        analyzed = self.to_video_frames(set(range(stop_frame)) - set(self.damaged))
        since_start = [(step, event) for step, event in self.events[self.run_start :]]
        if any(getattr(event, "is_replacing", False) and self.clip.history.is_applied(x) for x, event in since_start):
            analyzed = set()
        self.events.append((change.step, lambda facts: setattr(facts, "analyzed", analyzed)))
        self.run = run if self.settled < frame_count else None

    def confirm_peak(self):
        label = self.rng.choice(LABELS)
        frame = max(range(len(self.clip.grid)), key=partial(self.count_on, label))
        claim = (normalize(label), self.count_on(label, frame), self.clip.grid.video_frame(frame))
        if change := edits.confirm_count(self.clip, label, frame):
            self.events.append((change.step, lambda facts: facts.confirmed.add(claim)))

    def review(self):
        frame_count = len(self.clip.grid)
        frames = range(*sorted(self.rng.sample(range(frame_count + 1), 2)))
        video_frames = self.to_video_frames(frames)
        if self.rng.random() < 0.7:
            step = edits.mark_reviewed(self.clip, frames).step
            self.events.append((step, lambda facts: facts.reviewed.update(video_frames)))
        else:
            step = edits.mark_unreviewed(self.clip, frames).step
            self.events.append((step, lambda facts: facts.reviewed.difference_update(video_frames)))

    def edit(self):
        track_id = self.rng.choice([*self.clip.index(), 999])
        frame = self.rng.randrange(len(self.clip.grid))
        function, *arguments = self.rng.choice(
            [
                (edits.draw_track, frame, Box(100, 5, 120, 20), self.rng.choice(LABELS)),
                (edits.set_species, [track_id], self.rng.choice(LABELS)),
                (edits.delete_track, track_id),
                (edits.split_track, track_id, frame),
                (edits.trim_end, track_id, frame),
                (edits.set_school, track_id, 4),
                (edits.change_rate, self.rng.choice([5, 10])),
            ]
        )
        function(self.clip, *arguments)

    def import_export(self):
        if not self.exports:
            return
        path, exported = self.rng.choice(self.exports)
        replacing = self.rng.random() < 0.4

        def apply_import(facts):
            for name, values in vars(exported).items():
                setattr(facts, name, values | (set() if replacing else getattr(facts, name)))

        apply_import.is_replacing = replacing
        self.events.append((edits.import_annotations(self.clip, read_annotations(path), replacing).step, apply_import))

    def check_exports(self):
        """Return the rows of maxn.csv, after checking them and the exported file against the facts."""
        facts = self.get_facts()
        path = self.directory / f"{len(self.exports)}" / f"numbered{self.rng.choice(['.csv', '.json'])}"
        write_annotations(path, edits.export_annotations(self.clip)[0])
        self.exports.append((path, facts))
        exported = read_annotations(path)
        analyzed_spans = exported.coverage.ranges.get(FrameState.ANALYZED, []) if exported.coverage else []
        assert self.to_video_frames(frame for span in analyzed_spans for frame in span) <= facts.analyzed
        assert self.to_video_frames(frame for span in exported.reviewed for frame in span) <= facts.reviewed
        for label, fish_count, frame in exported.confirmations:
            assert (normalize(label), fish_count, self.clip.grid.video_frame(frame)) in facts.confirmed
            assert self.count_on(label, frame) == fish_count

        count([path, self.clip.video.path], path.parent / "tables")
        rows = table(path.parent / "tables" / "maxn.csv")
        all_frames = self.to_video_frames(range(len(self.clip.grid)))
        for row in rows:
            assert row["complete"] != "TRUE" or all_frames <= facts.analyzed | facts.reviewed
            if row["confirmed"] == "TRUE" and row["label"]:
                assert (normalize(row["label"]), int(row["maxn"]), int(row["video_frame"])) in facts.confirmed
            elif row["confirmed"] == "TRUE":
                assert all_frames <= facts.reviewed
        return rows


def run_scenario(directory, video, seed):
    """Return every row of maxn.csv that was exported along the way."""
    rng = random.Random(seed)
    rows = []
    with Project(directory / "work.fishannot", create=True) as project:
        scenario = Scenario(project.clip(video), rng, directory)
        history = scenario.clip.history
        actions = [scenario.start_run, scenario.review, scenario.import_export, history.redo]
        actions += 2 * [scenario.continue_run, scenario.confirm_peak, scenario.edit, history.undo]
        for _ in range(50):
            with suppress(EditError):
                rng.choice(actions)()
            rows += scenario.check_exports()
    return rows


def test_no_export_claims_more_than_happened(tmp_path, numbered):
    rows = [row for seed in range(5) for row in run_scenario(tmp_path / str(seed), open_video(numbered), seed)]
    claims = {(row["confirmed"], row["complete"]) for row in rows}
    assert {("TRUE", "TRUE"), ("FALSE", "TRUE"), ("FALSE", "FALSE")} <= claims
