"""Identity errors of the learned tracker and of ByteTrack, and what the review queue does about those that are left.

    python -m tests.benchmarks.tracking [--schools N] [--queue] [--labelled VIDEO [--detections FILE]]

The schools' seeds were not used for training or tuning. With --labelled, the true tracks beside the video are also
given fresh faults, at their own rate and at a half and a third of it.
"""

import argparse
import math
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import fishannot
from fishannot import edits
from fishannot.evaluation.identity import UNMATCHED, IdentityScore, identity_score, matched_ids
from fishannot.model import Answer, BoxTable, Doubt, Question, box_iou
from fishannot.simulation import School, simulate_school
from fishannot.simulation.faults import Faults, detect
from fishannot.simulation.school import Truth
from fishannot.tracking.sightings import NONE, successors
from tests.helpers import write_boxes

GOAL, FIRST_SEED = 98, 2_000_000
FAULTS = {
    "random faults": Faults(0.04, misses=0.12, false=0.06),
    "faults in crowds": Faults(0.03, misses=0.04, hiding=0.6, crowding=1),
    "lasting faults": Faults(0.04, 0.6, 0.12, 0.4, 0.5, 0.05, 0.1, crowding=1),
}


def schools(count, folder, first_seed=FIRST_SEED):
    for seed in range(first_seed, first_seed + count):
        school, rng = School.random(seed), np.random.default_rng(seed)
        truth = simulate_school(folder / f"{seed}.mp4", school)
        found, _ = detect(rng, truth, school.size, Faults.random(rng))
        speed = "1-3 Hz" if school.rate < 5 else "5-10 Hz" if school.rate <= 10 else "15-30 Hz"
        groups = "schools", f"schools, {speed}", *["schools, moving camera"] * bool(school.pan)
        yield groups, folder / f"{seed}.mp4", write_boxes(folder / f"{seed}.csv", found, school.rate), truth.table


def labelled(video, detections, folder):
    labels = fishannot.read_annotations(video.with_suffix(".csv"))
    table, size = BoxTable.of(labels.tracks), fishannot.open_video(video).size
    if detections:
        yield ("given detections",), video, detections, table
    for seed, (name, faults) in enumerate([*FAULTS.items()] * 3):
        stride = 1 + seed // len(FAULTS)
        part = table.take(table.frames % stride == 0)
        part = part._replace(frames=part.frames // stride)
        truth = Truth(*part[:3], part.boxes, np.ones(len(part.ids)), part.axes)
        found, rate = detect(np.random.default_rng(seed), truth, size, faults)[0], labels.rate / stride
        yield (
            ("fresh faults", f"fresh faults, {rate:.2g} Hz", name),
            video,
            write_boxes(folder / f"{seed}.csv", found, rate),
            part,
        )


def shown(clip):
    table = clip.table()
    return table.take(np.isin(table.ids, [track.id for track in clip.summaries() if track.shown_at(0.5)]))


def is_right(answer, found, truth):
    """As someone watching the loop would: by the nearest box on each side that is plainly on one fish."""
    fish = matched_ids(truth, found)

    def fish_at(spot, direction):
        rows = found.rows_on(spot.frame)
        track = found.ids[rows][box_iou(np.array([spot.box]), found.boxes[rows]).argmax()]
        near = np.flatnonzero(
            (found.ids == track) & (fish != UNMATCHED) & ((found.frames - spot.frame) * direction >= 0)
        )
        return fish[near[np.abs(found.frames[near] - spot.frame).argmin()]] if len(near) else None

    if answer.question is Question.FISH:
        rows = truth.rows_on(answer.a.frame)
        return (box_iou(np.array([answer.a.box]), truth.boxes[rows]).max(initial=0) >= 0.5) == answer.yes
    a, b = fish_at(answer.a, -1), fish_at(answer.b, 1)
    return a is not None and b is not None and (a == b) == answer.yes


def errors(found, truth):
    """Switches, and the jumps of a track to another fish that are not switches too, as the fixes for them."""
    fish = matched_ids(truth, found)
    rows = np.flatnonzero(fish != UNMATCHED)
    by_fish, by_track = successors(fish[rows]), successors(found.ids[rows])
    switched = (by_fish != NONE) & (found.ids[rows] != found.ids[rows[by_fish]])
    jumped = (
        (by_track != NONE) & (fish[rows] != fish[rows[by_track]]) & ~switched & ~np.isin(by_track, by_fish[switched])
    )
    ends = [(k, by_fish[k], True) for k in np.flatnonzero(switched)] + [
        (k, by_track[k], False) for k in np.flatnonzero(jumped)
    ]
    return [Answer(Question.CONTINUES, found.spot(rows[a]), found.spot(rows[b]), yes) for a, b, yes in ends]


def answer(fix, queue, truth):
    clip, before = queue.clip, queue.clip.summaries([fix.a, fix.b])
    change = fix.accept(clip) if is_right(fix.doubt.answer, shown(clip), truth) else fix.reject(clip)
    queue.refresh(before + clip.summaries(change.tracks))


def review(clip, truth, gestures):
    """How many of the E errors a user who answers from the truth is rid of after 2E identity items."""
    queue, first = fishannot.review_queue(clip), len(errors(shown(clip), truth))

    def start_again():
        while clip.history.next_undo().step != queue.basis:
            clip.history.undo()
        queue.refresh()

    if gestures:
        print("to reach the goal, knowing where the errors are:", dict(by_hand(clip, truth)))
        start_again()
        scores = [identity_score(truth, shown(clip)).idf1]
        while queue.open and scores[-1] < GOAL:
            answer(queue.open[0], queue, truth)
            scores.append(identity_score(truth, shown(clip)).idf1)
        best = int(np.argmax(scores))
        print(
            f"by the queue: IDF1 {scores[0]:.1f} to {scores[best]:.1f} after {best} of {len(scores) - 1} answers,",
            end=" ",
        )
        print("and then", dict(by_hand(clip, truth)))
        start_again()
    for _ in range(2 * first):
        for fix in [fix for fix in queue.open if fix.doubt.answer.question is not Question.FISH][:1]:
            answer(fix, queue, truth)
    return Counter(found=first - len(errors(shown(clip), truth)))


def by_hand(clip, truth):
    """The gestures of someone who knows where the errors are: the best fix first, then a box at a time."""
    counts = Counter()

    def tried(fix):
        fix.accept(clip)
        after = identity_score(truth, shown(clip)).idf1
        clip.history.undo()
        return after

    while (score := identity_score(truth, shown(clip))).idf1 < GOAL:
        fixes = [edits.plan_fix(clip, Doubt(answer, 1, 1, swap=True), 0.5) for answer in errors(shown(clip), truth)]
        gains = sorted(((tried(fix), place) for place, fix in enumerate(fixes) if fix), reverse=True)
        if not gains or gains[0][0] <= score.idf1:
            counts["boxes"] = math.ceil((GOAL / 100 * score.boxes - 2 * score.hits) / (2 - GOAL / 100))
            break
        fixes[gains[0][1]].accept(clip)
        counts["drags"] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schools", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--labelled", type=Path)
    parser.add_argument("--detections", type=Path)
    parser.add_argument("--queue", action="store_true")
    options, scores, tallies = parser.parse_args(), {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = [*labelled(options.labelled, options.detections, folder)] if options.labelled else []
        for groups, video, boxes, truth in (*cases, *schools(options.schools, folder, options.first_seed)):
            for tracker in ("bytetrack", "learned"):
                out, settings = folder / "out.csv", fishannot.TrackingSettings(tracker)
                fishannot.track(video, boxes, out, settings, overwrite=True, min_confidence=0.05)
                (folder / "work.fishannot").unlink(missing_ok=True)
                with fishannot.Project(folder / "work.fishannot", create=True) as project:
                    clip, result = project.clip(fishannot.open_video(video)), fishannot.read_annotations(out)
                    edits.change_rate(clip, result.rate)
                    edits.RunResults(clip).add(list(result.tracks), len(clip.grid))
                    found = shown(clip)
                    score, tally = identity_score(truth, found), Counter(all=len(errors(found, truth)))
                    if options.queue and (tracker == "learned" or "given detections" in groups):
                        tally.update(review(clip, truth, gestures="given detections" in groups))
                for group in groups:
                    scores.setdefault((group, tracker), []).append(score)
                    tallies.setdefault((group, tracker), Counter()).update(tally)
    for (group, tracker), each in sorted(scores.items()):
        total, tally = IdentityScore.total(each), tallies[group, tracker]
        line = f"{group:28} {tracker:10} IDF1 {total.idf1:5.1f}  switches {total.switches:4}  errors {tally['all']:4}"
        print(line + f"  among the first 2E items {tally['found'] / max(tally['all'], 1):4.0%}" * ("found" in tally))


if __name__ == "__main__":
    main()
