import multiprocessing
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fishannot
from fishannot import AnnotateSettings, FishannotError, TrackingSettings, open_video
from fishannot.cli import main
from fishannot.edits import RunResults
from fishannot.evaluation.identity import identity_score
from fishannot.files import data_folder
from fishannot.jobs import parts, workers
from fishannot.jobs.annotate import annotate_video
from fishannot.jobs.detectors import make_detector
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import in_pieces
from fishannot.model import BoxTable, Region, Spot
from fishannot.model.coverage import FrameState, get_frame_states
from fishannot.tracking.constraints import Constraints
from fishannot.tracking.joining import joined
from fishannot.tracking.online import Ended
from tests.helpers import swimmer, write_images, write_numbered

ALONE = AnnotateSettings(workers=1)
MOTION = replace(ALONE, model="motion")
"""The cheapest detector, for tests of processes and files."""


def tracks_of(job):
    return [replace(track, id=0) for progress in job for track in progress.tracks]


def shown(tracks):
    return BoxTable.of([replace(x, id=place) for place, x in enumerate(tracks) if x.confidence >= 0.5])


@pytest.fixture
def begun(monkeypatch):
    """The first frame of each part that this process works on."""
    starts = []
    monkeypatch.setattr(workers, "work_on", lambda x, *rest: starts.append(x.part.own.start) or parts.work_on(x, *rest))
    return starts


@pytest.mark.parametrize(
    "settings",
    [ALONE, replace(ALONE, tracking=TrackingSettings("bytetrack")), MOTION],
    ids=["default", "bytetrack", "motion"],
)
def test_tracks_are_joined_across_the_borders_of_parts(long_school, settings, request, begun):
    video = open_video(long_school[0])
    whole = shown(tracks_of(annotate_video(video, settings)))
    request.getfixturevalue("short_parts")
    reports = list(annotate_video(video, settings))
    cut = shown(tracks_of(reports))
    assert len(begun) == 1 + 6

    def crossings(table):
        return sum(len(set(table.ids[table.frames == x - 1]) & set(table.ids[table.frames == x])) for x in begun[2:])

    assert crossings(cut) >= 0.8 * crossings(whole) > 8
    truth = long_school[1].table
    assert identity_score(truth, cut).idf1 > identity_score(truth, whole).idf1 - 10
    settled = 0
    for progress in reports:
        assert all(track.detections[-1].frame >= settled for track in progress.tracks)
        assert all((np.diff([x.frame for x in track.detections]) == 1).all() for track in progress.tracks)
        settled = max(settled, progress.settled)
    assert [each.done for each in reports] == sorted(each.done for each in reports)


@given(st.lists(st.sets(st.integers(0, 39), min_size=1), max_size=5))
def test_parts_that_agree_join_into_the_very_chains(frames_of_each):
    def ended(chain):
        return Ended(chain, np.c_[[range(chain[0].frame, chain[-1].frame + 1)] * 4].T if len(chain) > 1 else None)

    whole = [ended(swimmer(0, sorted(frames), y=30 * k).detections) for k, frames in enumerate(frames_of_each)]
    sides = [[x.within(span) for x in whole if x.within(span).chain] for span in (range(26), range(14, 40))]
    found = joined(*sides, 20, 6)
    assert Counter(x.box for each in found for x in each.chain) == Counter(x.box for y in whole for x in y.chain)
    seen_by_both = [each.chain for each in whole if each.within(range(14, 26)).chain]
    assert all(chain in [each.chain for each in found] for chain in seen_by_both)
    assert all(np.array_equal(each.boxes, ended(each.chain).boxes) for each in found)


def test_a_scrap_that_only_the_other_part_linked_takes_no_boxes_away():
    fish = Ended(swimmer(0, range(40)).detections)
    for earlier, later, kept in ((range(26), range(14, 17), range(20)), (range(22, 26), range(14, 40), range(20, 40))):
        assert [x.chain for x in joined([fish.within(earlier)], [fish.within(later)], 20, 6)] == [
            fish.within(kept).chain
        ]


def test_a_video_with_one_key_frame_is_one_part(tmp_path, short_parts):
    videos = (open_video(write_numbered(tmp_path / f"{gop}.mp4", 300, 5, gop=gop)) for gop in (25, 300))
    assert [len(parts.parts_of(x, ALONE, make_detector(ALONE, 5))) for x in videos] == [6, 1]


def test_a_persons_word_outweighs_the_boxes_at_a_border():
    upper, lower = (swimmer(0, range(40), y).detections for y in (10, 50))
    sides = [[Ended(x).within(span) for x in (upper, lower)] for span in (range(26), range(14, 40))]
    said = Spot(12, upper[12].box), Spot(22, lower[22].box)
    assert upper[:13] + lower[22:] in [each.chain for each in joined(*sides, 20, 6, [said])]


def test_footage_that_grew_during_a_run_is_not_taken_for_done(tmp_path):
    folder = write_images(tmp_path / "dive", ["1.png", "2.png"])
    grow = lambda *_: shutil.copy(folder / "1.png", folder / "3.png")  # noqa: E731
    assert not fishannot.annotate_all(folder, tmp_path / "out", on_progress=grow)[0].failures
    assert "already exists" in fishannot.annotate_all(folder, tmp_path / "out")[0].failures[0]


def test_results_do_not_depend_on_who_does_the_work(long_school, short_parts):
    video = open_video(long_school[0])
    alone = tracks_of(annotate_video(video, ALONE))
    assert tracks_of(annotate_video(video, AnnotateSettings(workers=3))) == alone != []
    assert not multiprocessing.active_children()


def test_the_windows_job_can_have_workers_of_its_own(long_school, tmp_path):
    video, settings = open_video(long_school[0]), AnnotateSettings(workers=2, small_fish=True)
    done = [each.done for each in ChildJob("fishannot.jobs.annotate:annotate_video", video, settings)]
    assert done[-1] == 300


def test_a_script_needs_no_main_guard_and_may_be_a_pools_worker(long_school, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, fishannot, fishannot.jobs.parts as parts\n"
        "print('begun')\n"
        "import multiprocessing; multiprocessing.current_process().daemon = True\n"
        "parts._PART_COST = 0\n"
        "print(fishannot.annotate(*sys.argv[1:], fishannot.AnnotateSettings(model='motion', workers=2)).tracks > 0)\n"
    )
    ran = subprocess.run([sys.executable, script, long_school[0], tmp_path / "a.csv"], capture_output=True, text=True)
    assert (ran.stdout.split(), ran.stderr) == (["begun", "True"], "")


def test_a_stopped_run_does_only_the_parts_that_are_left_or_that_an_edit_touched(long_school, short_parts, begun):
    video = open_video(long_school[0])
    whole = tracks_of(annotate_video(video, ALONE))
    for claimed, again in (({}, set()), ({75: np.array([[0.0, 0, 1, 1]])}, {50})):
        job = annotate_video(video, ALONE)
        next(progress for progress in job if progress.settled > 100)
        job.close()
        begun.clear()
        edited = replace(ALONE, tracking=TrackingSettings(constraints=Constraints(claimed)))
        assert tracks_of(annotate_video(video, edited)) == whole
        assert {start for start in begun if start < 150} == again and 250 in begun
        assert not list((data_folder() / "runs").iterdir())


def test_a_killed_worker_fails_its_video_alone_and_a_rerun_finishes_the_batch(long_school, short_parts, tmp_path):
    videos = [shutil.copy(long_school[0], tmp_path / name) for name in ("a.mp4", "b.mp4")]
    with videos[1].open("ab") as file:
        file.write(bytes(8))
    killed = []

    def kill(*_):
        if not killed and multiprocessing.active_children():
            killed.append(multiprocessing.active_children()[0].kill())

    settings = replace(MOTION, workers=2)
    reports = fishannot.annotate_all(videos, tmp_path / "out", settings, on_progress=kill)
    assert sorted("stopped unexpectedly" in "".join(each.failures) for each in reports) == [False, True]
    assert all(each.failures[0].startswith(str(x)) for x, each in zip(videos, reports, strict=True) if each.failures)
    assert [each.path.exists() for each in reports] == [not each.failures for each in reports]
    again = fishannot.annotate_all(videos, tmp_path / "out", settings)
    assert [(each.skipped, each.failures) for each in again] == [(True, []), (False, [])]
    assert (tmp_path / "out" / "a.csv").read_bytes() == (tmp_path / "out" / "b.csv").read_bytes()


def test_a_rerun_skips_only_a_result_of_the_same_footage_and_settings(reef, numbered, tmp_path, capsys):
    video, result = shutil.copy(reef[0], tmp_path / "a.mp4"), tmp_path / "out" / "a.csv"
    command = ["annotate", str(video), "--out", str(result.parent), "--model", "motion"]
    assert main(command) == main(command) == 0
    assert capsys.readouterr().out.count("already done") == 1
    written = result.read_bytes()
    assert main([*command, "--rate", "2"]) == main([*command, "--min-confidence", "0.1"]) == 1
    result.write_bytes(written + b"# mine\n")
    assert main(command) == 1
    result.write_bytes(written)
    shutil.copy(numbered, video)
    assert main(command) == 1
    assert capsys.readouterr().err.count("already exists") == 4 and result.read_bytes() == written


def test_replaced_images_are_not_taken_for_done_and_a_warning_is_given_again(tmp_path):
    folder = write_images(tmp_path / "dive", ["1.bmp", "2.bmp", "3.bmp"])
    (folder / "3.bmp").write_bytes(b"damaged")
    [first], [again] = (fishannot.annotate_all(folder, tmp_path / "out") for _ in range(2))
    assert again.skipped and again.warnings == first.warnings != []
    shutil.copy(folder / "1.bmp", folder / "2.bmp")
    assert "already exists" in fishannot.annotate_all(folder, tmp_path / "out")[0].failures[0]


def test_a_batch_that_overwrites_carries_on_where_it_stopped_and_then_starts_afresh(tmp_path):
    videos = [write_numbered(tmp_path / f"{count}.mp4", count) for count in (10, 11)]

    def skipped(**more):
        return [x.skipped for x in fishannot.annotate_all(videos, tmp_path / "out", ALONE, overwrite=True, **more)]

    assert skipped() == skipped() == [False, False]
    with pytest.raises(ZeroDivisionError):
        skipped(on_report=lambda _: 1 / 0)
    assert skipped()[0] and skipped() == [False, False]


def test_a_result_that_cannot_be_put_in_place_keeps_its_checkpoints(long_school, short_parts, begun, tmp_path):
    block = lambda _: (tmp_path / "a.csv").mkdir(exist_ok=True)  # noqa: E731
    with pytest.raises(FishannotError, match="cannot be written"):
        fishannot.annotate(long_school[0], tmp_path / "a.csv", MOTION, on_progress=block)
    begun.clear()
    assert fishannot.annotate(long_school[0], tmp_path / "b.csv", MOTION).tracks and not begun
    assert not list((data_folder() / "runs").iterdir())


def test_a_chapters_ignore_regions_count_for_its_recording(reef, tmp_path):
    chapters = [shutil.copy(reef[0], tmp_path / f"GH0{k}0001.mp4") for k in (1, 2)]
    with fishannot.Project(path := tmp_path / "a.fishannot", create=True) as project:
        for chapter in chapters:
            with chapter.open("ab") as file:
                file.write(chapter.name.encode())
            with (clip := project.clip(open_video(chapter))).history.step("Ignore it all"):
                clip.regions.replace([Region(((0, 0), (480, 0), (480, 270), (0, 270)), keep_passing=False)])
    [report] = fishannot.annotate_all(path, tmp_path / "out", deployments=True)
    assert (report.tracks, report.failures) == (0, [])


def test_a_projects_ignore_regions_count(reef, tmp_path):
    with fishannot.Project(path := tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(open_video(reef[0]))
        with clip.history.step("Ignore the left half"):
            clip.regions.replace([Region(((0, 0), (240, 0), (240, 270), (0, 270)), keep_passing=False)])
    leftmost = [
        min(x.box.centre[0] for track in fishannot.read_annotations(report.path).tracks for x in track.detections)
        for each in (path, reef[0])
        for report in fishannot.annotate_all(each, tmp_path / each.suffix[1:])
    ]
    assert leftmost[0] >= 240 > leftmost[1]


def test_refuses_impossible_settings():
    for wrong, cause in (({"workers": 0}, "from 1 to"), ({"device": "tpu"}, "no device 'tpu'")):
        with pytest.raises(FishannotError, match=cause):
            AnnotateSettings(**wrong)


def test_wherever_a_run_is_cancelled_the_frames_recorded_as_analyzed_have_all_their_boxes(
    long_school, short_parts, tmp_path
):
    video = open_video(long_school[0])
    snapshots = []
    with fishannot.Project(tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(video)
        run = RunResults(clip)
        for progress in in_pieces(annotate_video(video, MOTION)):
            run.add(progress.tracks, progress.settled, progress.coverage)
            states = get_frame_states(clip.coverage.get_current(), len(clip.grid))
            snapshots.append((states == FrameState.ANALYZED, clip.index().fish_counts(len(clip.grid))))
    *partial_snapshots, (is_analyzed_at_end, expected_counts) = snapshots
    assert is_analyzed_at_end.all() and any(is_analyzed.any() for is_analyzed, _ in partial_snapshots)
    for is_analyzed, fish_counts in partial_snapshots:
        assert not is_analyzed.all() and (fish_counts == expected_counts)[is_analyzed].all()
