"""Confirmations, coverage, the confidence threshold and families, from the edit to the tables."""

import errno
import os
import shutil

import pytest

import fishannot
from fishannot import AnnotateSettings, Annotations, Box, FishannotError, Project, count, edits, write_annotations
from fishannot.model import Species
from fishannot.model.coverage import Coverage, FrameState
from fishannot.model.survey import CountConfirmation, Period
from tests.helpers import named, stock, swimmer, write_chapters, write_images, write_numbered
from tests.survey.test_counts import picked


@pytest.fixture
def count_clip(clip, tmp_path):
    """Return columns of maxn.csv for the clip's export, which must be the same through CSV, COCO and DIVE JSON."""

    def get_columns(*columns, with_video=True):
        results = []
        for suffix in (".csv", ".json", ".dive.json"):
            path = tmp_path / "export" / f"numbered{suffix}"
            write_annotations(path, edits.export_annotations(clip)[0])
            count([path, clip.video.path] if with_video else path, tmp_path / "out", overwrite=True)
            results.append(picked(tmp_path / "out" / "maxn.csv", *columns))
        assert results[0] == results[1] == results[2]
        return results[0]

    return get_columns


def make_school(label, fish_count, frames, first_id=0):
    return [named(swimmer(k, frames, 15 * k), label) for k in range(first_id, first_id + fish_count)]


def test_a_confirmation_belongs_to_one_species_and_lapses_when_its_count_changes(clip, count_clip):
    stock(clip, *make_school("cod", 3, range(5)), *make_school("ling", 2, range(5), first_id=3))
    edits.mark_reviewed(clip, range(2, 3))
    edits.confirm_count(clip, "ling", 2)
    columns = ("label", "maxn", "confirmed", "frame")
    expected = [("cod", "3", "FALSE", "0"), ("ling", "2", "TRUE", "2")]
    assert count_clip(*columns) == count_clip(*columns, with_video=False) == expected
    edits.draw_track(clip, 2, Box(150, 5, 170, 20), "ling")
    assert count_clip(*columns)[1] == ("ling", "3", "FALSE", "2")
    assert edits.export_annotations(clip)[0].confirmations == []
    clip.history.undo()
    assert count_clip(*columns) == expected


def test_importing_a_file_twice_drops_its_confirmation_and_its_review_marks(clip, count_clip, tmp_path):
    stock(clip, *make_school("cod", 2, range(5)))
    edits.confirm_count(clip, "cod", 1)
    edits.mark_reviewed(clip, range(8))
    write_annotations(tmp_path / "a.csv", edits.export_annotations(clip)[0])
    edits.import_annotations(clip, fishannot.read_annotations(tmp_path / "a.csv"), replacing=True)
    assert count_clip("maxn", "confirmed") == [("2", "TRUE")]
    edits.import_annotations(clip, fishannot.read_annotations(tmp_path / "a.csv"))
    assert count_clip("maxn", "confirmed") == [("4", "FALSE")]
    assert clip.reviewed() == [range(5, 8)]


def test_a_confirmation_survives_a_new_run_a_rename_and_a_rate_change(clip, count_clip):
    stock(clip, *make_school("sp1", 2, range(5)))
    edits.confirm_count(clip, "sp1", 3)
    edits.RunResults(clip).add([swimmer(0, range(5), 0), swimmer(1, range(5), 15)], settled=20)
    edits.rename_species(clip, "sp1", new_name := 'cod; "big", fps: 9%')
    edits.change_rate(clip, 10)
    assert count_clip("label", "maxn", "confirmed", "video_frame") == [(new_name, "2", "TRUE", "18")]


def test_a_cancelled_run_gives_no_maxn_until_the_video_is_finished(clip, count_clip, tmp_path):
    run = edits.RunResults(clip)
    run.add(make_school("Gadidae", 2, range(4)), settled=5, coverage=Coverage.from_run(20, stop_frame=5))
    edits.confirm_count(clip, "Gadidae", 0)
    columns = ("maxn", "partial_maxn", "confirmed", "complete")
    assert count_clip(*columns, "mean_count", "coverage") == [("", "2", "FALSE", "FALSE", "1.6", "0.25")]
    assert count_clip(*columns, with_video=False) == [("", "2", "FALSE", "FALSE")]
    assert not list((tmp_path / "out").glob("*_Count.csv"))
    edits.set_period(clip, Period(0, 0.8))
    assert count_clip(*columns) == count_clip(*columns, with_video=False) == [("2", "", "TRUE", "TRUE")]
    edits.set_period(clip, None)
    edits.mark_reviewed(clip, range(5, 20))
    assert count_clip(*columns, "mean_count") == [("2", "", "TRUE", "TRUE", "0.4")]


def test_cancelling_a_second_run_makes_a_finished_video_unfinished(clip, count_clip):
    edits.RunResults(clip).add([swimmer(0, range(15))], settled=20)
    assert count_clip("maxn", "complete") == [("1", "TRUE")]
    edits.RunResults(clip).add([swimmer(0, range(6))], settled=10, coverage=Coverage.from_run(20, stop_frame=10))
    assert count_clip("maxn", "coverage") == [("", "0")]  # the old and the new track show one fish twice
    clip.history.undo()
    assert count_clip("maxn", "complete") == [("1", "TRUE")]


def test_a_run_that_finds_nothing_gives_a_complete_zero(tmp_path, numbered):
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        edits.RunResults(project.clip(fishannot.open_video(numbered))).add([], settled=20)
    count(path, tmp_path / "out")
    assert picked(tmp_path / "out" / "maxn.csv", "maxn", "confirmed", "complete") == [("0", "FALSE", "TRUE")]


def test_undrawn_frames_of_a_hand_labeled_video_are_not_in_the_mean(clip, count_clip):
    edits.draw_track(clip, 3, Box(1, 2, 30, 40), "cod")
    assert count_clip("maxn", "mean_count", "complete") == [("1", "", "")]
    edits.mark_reviewed(clip, range(3, 5))
    assert count_clip("mean_count") == [("0.5",)]


def test_damaged_frames_are_recorded_by_annotate_and_left_out_of_the_mean(tmp_path):
    path = write_numbered(tmp_path / "reef.mp4", 120, options={"movflags": "faststart"})
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3].ljust(len(content), b"\0"))
    fishannot.annotate(path, tmp_path / "reef.csv", AnnotateSettings(model="motion", workers=1))
    coverage = fishannot.read_annotations(tmp_path / "reef.csv").coverage
    [analyzed] = coverage.ranges[FrameState.ANALYZED]
    assert 0 < analyzed.stop < 20 and coverage.ranges[FrameState.UNREADABLE] == [range(analyzed.stop, 20)]
    write_annotations(tmp_path / "reef.csv", Annotations(make_school("cod", 3, analyzed), 5, coverage=coverage))
    count(path, tmp_path / "out")
    assert picked(tmp_path / "out" / "maxn.csv", "maxn", "mean_count", "complete") == [("3", "3", "FALSE")]


@pytest.mark.parametrize("through_project", [False, True])
def test_the_threshold_applies_to_another_detectors_scores(tmp_path, numbered, through_project):
    scores = [(0.9, 0.9), (0.5, 0.5), (0.49, 0.49), (0.01, 0.01), (0, 0), (-1, 1), (0, 1)]
    rows = "".join(
        f"{k},,0,{k},1,30,30,{score},-1,cod,{label_score}\n" for k, (score, label_score) in enumerate(scores)
    )
    (source := tmp_path / "a.csv").write_text(f"#meta fps=5\n{rows}")
    if through_project:
        source = fishannot.convert(source, tmp_path / "a.fishannot", video=numbered).path
    for threshold, expected in ((0.5, 4), (0.3, 5)):
        campaign = count(source, tmp_path / "out", min_confidence=threshold, overwrite=True)
        assert campaign.deployments[0].counts[0].max_n == expected


@pytest.fixture
def write_campaign_labels(tmp_path):
    videos = write_chapters(tmp_path / "set", ["a", "b"])

    def write_labels(*labels_by_video):
        for video, labels in zip(videos, labels_by_video, strict=True):
            tracks = [named(swimmer(k, range(3), 15 * k), label) for k, label in enumerate(labels)]
            write_annotations(video.with_suffix(".csv"), Annotations(tracks, 5))
        return tmp_path / "set"

    return write_labels


def test_one_taxon_has_one_label_in_every_deployment_and_table(write_campaign_labels, tmp_path):
    count(write_campaign_labels(["Gadus morhua"], ["gadus_morhua", "GADUS MORHUA"]), tmp_path / "out")
    assert picked(tmp_path / "out" / "maxn.csv", "label", "maxn") == [("Gadus morhua", "1"), ("Gadus morhua", "2")]
    assert set(picked(tmp_path / "out" / "trajectories.csv", "label")) == {("Gadus morhua",)}


def test_checkem_tables_are_written_only_with_families(write_campaign_labels, tmp_path):
    directory = write_campaign_labels(["cod", "unspecified_fish"], ["Molva molva", "Labridae"])
    out = tmp_path / "out"
    (species_list := tmp_path / "list.csv").write_text("label,family\ncod,Gadidae\nmolva_molva,Lotidae\n")
    campaign = count(directory, out, species_list=species_list)
    assert picked(out / "set_Count.csv", "family") == [("Gadidae",), ("Labridae",), ("Lotidae",)]
    assert "leave out the fish without a species, in a" in campaign.warnings[-1]
    campaign = count(directory, out, overwrite=True)
    assert campaign.labels_without_family == ["Molva molva", "cod"]
    assert sorted(path.name for path in out.iterdir()) == ["lengths.csv", "maxn.csv", "trajectories.csv"]
    count(write_campaign_labels(["unspecified_fish"], []), out, overwrite=True)
    assert not (out / "set_Count.csv").exists()


@pytest.mark.parametrize(("function_name", "call_count"), [("fsync", 6), ("replace", 18)])
def test_a_full_disk_leaves_the_earlier_set_of_tables_whole(
    write_campaign_labels, tmp_path, monkeypatch, function_name, call_count
):
    def read_files():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    def fail_once(*arguments):
        if next(call_indices) == failing_index:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_function(*arguments)

    count(write_campaign_labels(["Gadidae"], []), out := tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    expected = read_files()
    directory = write_campaign_labels(["Lotidae"], ["Labridae"])
    real_function = getattr(os, function_name)
    monkeypatch.setattr(os, function_name, fail_once)
    for failing_index in range(call_count):  # noqa: B007 - fail_once reads it
        call_indices = iter(range(99))
        with pytest.raises(FishannotError, match="No space left"):
            count(directory, out, overwrite=True)
        assert read_files() == expected


def test_the_facts_of_chapters_and_reordered_images_stay_on_their_pictures(tmp_path):
    first, second = write_chapters(tmp_path / "card")
    finished = Coverage.from_run(10, stop_frame=10)
    write_annotations(first.with_suffix(".csv"), Annotations([], 5, coverage=finished))
    labels = Annotations(make_school("cod", 2, range(5)), 5, confirmations=[CountConfirmation("cod", 2, 4)])
    labels.coverage = finished
    write_annotations(second.with_suffix(".csv"), labels)
    count(tmp_path / "card", tmp_path / "out")
    assert picked(tmp_path / "out" / "maxn.csv", "confirmed", "complete", "time_s") == [("TRUE", "TRUE", "2.8")]

    directory = write_images(tmp_path / "stills", ["b.png", "c.png"])
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(fishannot.open_video(directory))
        edits.RunResults(clip).add(make_school("cod", 1, range(2)), settled=2)
        edits.confirm_count(clip, "cod", 1)
    shutil.copy(directory / "b.png", directory / "a.png")
    with Project(path) as project:
        clip = project.clip(fishannot.open_video(directory))
        assert clip.confirmations.list_all() == [("cod", 1, 2)]
        assert clip.coverage.get_current().ranges[FrameState.PENDING] == [range(1)]


def test_a_recording_without_its_next_chapter_has_a_maxn_only_within_a_period(tmp_path):
    first, _ = write_chapters(tmp_path / "card")
    labels = Annotations(make_school("cod", 2, range(5)), 5, coverage=Coverage.from_run(10, stop_frame=10))
    for labels.period, expected in ((None, ("", "FALSE")), (Period(0, 1.5), ("2", "TRUE"))):
        write_annotations(first.with_suffix(".csv"), labels)
        count(first, tmp_path / "out", overwrite=True)
        assert picked(tmp_path / "out" / "maxn.csv", "maxn", "complete") == [expected]


def test_a_run_on_joined_chapters_does_not_displace_their_reviewed_labels(tmp_path):
    for chapter in write_chapters(tmp_path / "card"):
        write_annotations(chapter.with_suffix(".csv"), Annotations(make_school("cod", 1, range(5)), 5, [range(10)]))
    model_output = Annotations(make_school("unspecified_fish", 4, range(5)), 5)
    write_annotations(tmp_path / "card" / "GH010123..GH020123.csv", model_output)
    count(tmp_path / "card", tmp_path / "out")
    assert picked(tmp_path / "out" / "maxn.csv", "label", "maxn", "complete") == [("cod", "1", "TRUE")]


def test_a_file_that_labels_only_its_reviewed_frames_has_its_mean_over_those(tmp_path, numbered):
    (path := tmp_path / "numbered.csv").write_text("#meta fps=5\n# reviewed frames: 0 10\n0,,10,1,1,9,9,1,-1,cod,1\n")
    assert count([path, numbered], tmp_path / "out").deployments[0].counts[0].mean_count == 0.5


def test_exported_points_do_not_turn_a_models_count_into_a_confirmed_one(clip, count_clip, tmp_path):
    stock(clip, *make_school("Gadidae", 3, range(5)), *make_school("Lotidae", 2, range(5), first_id=3))
    edits.confirm_count(clip, "Lotidae", 2)
    expected = count_clip("maxn", "confirmed")
    count(tmp_path / "out" / "numbered_Points.txt", tmp_path / "again")
    assert picked(tmp_path / "again" / "maxn.csv", "maxn", "confirmed") == expected == [("3", "FALSE"), ("2", "TRUE")]


def test_a_species_threshold_and_a_rename_apply_to_every_spelling(clip, count_clip):
    stock(clip, named(swimmer(0, range(5)), "Gadus morhua"), named(swimmer(1, range(5), 40, 0.6), "gadus_morhua"))
    clip.vocabulary.change(lambda vocabulary: vocabulary.with_species("Gadus morhua", Species(cut=0.7)))
    assert count_clip("label", "maxn") == [("Gadus morhua", "1")]
    edits.rename_species(clip, "Gadus morhua", "cod")
    assert count_clip("label", "maxn") == [("cod", "2")]


def test_scores_have_one_row_for_the_spellings_of_a_taxon(tmp_path):
    for name, label in (("truth", "Gadus morhua"), ("results", "gadus_morhua")):
        write_annotations(tmp_path / name / "a.csv", Annotations(make_school(label, 1, range(5)), 5))
    scores = fishannot.evaluate(tmp_path / "truth", tmp_path / "results")
    assert {name: values["ap"] for name, values in scores.species.items()} == {"Gadus morhua": 100}
