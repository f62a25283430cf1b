"""Counts, releases and training take the same labels from a project and the file beside its video."""

import json
import shutil
from contextlib import contextmanager

import pytest

from fishannot import Annotations, Box, Project, ReleaseSettings, count, edits, open_video, release, write_annotations
from fishannot.errors import ChecksError, FormatError
from fishannot.jobs.footage import footage_in
from fishannot.jobs.sources import labelled_in
from fishannot.labels.policy import select_named_boxes
from fishannot.model.coverage import Coverage
from fishannot.model.following import Followed, Leg
from tests.helpers import named, swimmer


@pytest.fixture
def video_path(tmp_path, numbered):
    return shutil.copy(numbered, tmp_path / "clip.mp4")


@pytest.fixture
def open_clip(tmp_path, video_path):
    @contextmanager
    def open_project():
        with Project(tmp_path / "work.fishannot", create=True) as project:
            yield project.clip(open_video(video_path))

    return open_project


def write_cod(directory, frames=range(20), reviewed="0-19"):
    rows = "".join(f"0,,{frame},150,70,180,90,1,-1,cod,1\n" for frame in frames)
    (directory / "clip.csv").write_text(f"#meta fps=5\n# reviewed frames: {reviewed}\n{rows}")


def annotate(clip, settled=20):
    tracks = [swimmer(k, range(10), 15 * k) for k in range(3)]
    edits.RunResults(clip).add(tracks, settled, Coverage.from_run(20, stop_frame=settled))


def count_project(directory):
    campaign = count(directory / "work.fishannot", directory / "tables", overwrite=True)
    return {each.species: each.max_n for each in campaign.deployments[0].counts}


def release_project(directory, **settings):
    release(directory / "work.fishannot", directory / "release", ReleaseSettings(**settings), overwrite=True)
    return json.loads((directory / "release" / "dataset.json").read_text())


def count_training_fish(directory):
    [footage] = footage_in([directory / "work.fishannot"], False, print)
    return {frame: len(truth.fish) for frame, truth in footage.truth.items() if truth.complete}


def count_species_examples(directory):
    [labels] = labelled_in([directory / "work.fishannot"], None, None, print)
    return {track.labels[0][0]: len(track.detections) for track in select_named_boxes(labels)}


@pytest.mark.parametrize("name_a_track", [False, True])
def test_a_run_does_not_displace_a_reviewed_file(tmp_path, open_clip, name_a_track):
    write_cod(tmp_path)
    with open_clip() as clip:
        annotate(clip)
        if name_a_track:
            edits.set_species(clip, 0, "ling")
    assert count_project(tmp_path) == {"cod": 1}
    assert release_project(tmp_path)["splits"]["Train"]["species"] == {"cod": 20}
    assert count_training_fish(tmp_path) == dict.fromkeys(range(20), 1)
    assert count_species_examples(tmp_path) == {"cod": 20}


def test_each_frame_comes_from_one_source_where_both_have_manual_work(tmp_path, open_clip):
    write_cod(tmp_path, range(4), reviewed="0-3")
    with open_clip() as clip:
        annotate(clip)
        edits.mark_reviewed(clip, range(3, 4))
        edits.draw_track(clip, 15, Box(1, 2, 30, 40), "ling")
    assert count_project(tmp_path) == {"unspecified_fish": 3, "cod": 1, "ling": 1}
    assert count_training_fish(tmp_path) == {0: 1, 1: 1, 2: 1, 3: 3, 15: 1}
    assert release_project(tmp_path)["splits"]["Train"]["species"] == {"cod": 3, "ling": 1, "unspecified_fish": 3}


def test_later_edits_replace_an_earlier_export_beside_the_video(tmp_path, open_clip):
    with open_clip() as clip:
        annotate(clip)
        edits.set_species(clip, [0, 1, 2], "cod")
        write_annotations(tmp_path / "clip.csv", edits.export_annotations(clip)[0])
        edits.delete_track(clip, 0)
        edits.set_species(clip, 1, "ling")
    assert count_project(tmp_path) == {"cod": 1, "ling": 1}


def test_an_import_replaces_the_file_and_a_finished_file_replaces_an_unfinished_run(tmp_path, open_clip):
    model_output = Annotations([named(swimmer(0, range(5)), "ling")], 5, coverage=Coverage.from_run(20, stop_frame=20))
    write_annotations(tmp_path / "clip.csv", model_output)
    with open_clip() as clip:
        annotate(clip, settled=12)
    assert count_project(tmp_path) == {"ling": 1}
    with open_clip() as clip:
        annotate(clip)
    assert count_project(tmp_path) == {"unspecified_fish": 3}
    write_cod(tmp_path)
    with open_clip() as clip:
        edits.import_annotations(clip, model_output, replacing=True)
    assert count_project(tmp_path) == {"ling": 1}


def test_an_unreadable_file_is_not_replaced_by_unchecked_tracks(tmp_path, open_clip):
    (tmp_path / "clip.csv").write_text("#meta fps=5\n0,,0,1,2,3,4,1,-1\noops,,1,1,2,3,4,1,-1\n")
    with open_clip() as clip:
        annotate(clip)
    with pytest.raises(FormatError, match="line 3"):
        count_project(tmp_path)


def test_an_unfinished_video_is_not_released_as_whole(tmp_path, open_clip):
    with open_clip() as clip:
        annotate(clip, settled=12)
    with pytest.raises(ChecksError, match=r"unfinished videos, in 1 place: clip \(8 of 20 frames\)"):
        release_project(tmp_path)
    card = release_project(tmp_path, despite_problems=True)
    assert (card["videos"][0]["analyzed_frames"], card["videos"][0]["frames"]) == (12, 20)
    assert count(tmp_path / "release", tmp_path / "tables").deployments[0].counts == []


def test_species_geometry_and_identity_are_checked_separately(tmp_path, open_clip):
    def get_sources():
        totals = release_project(tmp_path)["splits"]["Train"]
        return [{name: n for name, n in totals[key].items() if n} for key in ("made_by", "named_by", "linked_by")]

    def get_tracker_examples():
        return footage_in([tmp_path / "work.fishannot"], False, print)[0].corrected

    with open_clip() as clip:
        annotate(clip)
        edits.set_species(clip, [0, 1, 2], "cod")
    assert get_sources() == [{"unchecked": 30}, {"person": 3}, {"unchecked": 3}]
    assert (count_species_examples(tmp_path), get_tracker_examples()) == ({"cod": 10}, [])
    with open_clip() as clip:
        edits.mark_reviewed(clip, range(2))
    assert get_sources() == [{"reviewed": 6, "unchecked": 24}, {"person": 3}, {"unchecked": 3}]
    with open_clip() as clip:
        edits.accept_tracks(clip, [0, 2])
        edits.swap_tails(clip, 0, 1, 5)
    assert get_sources()[::2] == [{"corrected": 10, "reviewed": 4, "unchecked": 16}, {"accepted": 1, "relinked": 2}]
    assert get_tracker_examples() == [0, 1, 2]


def test_a_box_that_was_hidden_during_a_review_is_not_released_as_reviewed(tmp_path, open_clip):
    with open_clip() as clip:
        edits.RunResults(clip).add([swimmer(0, range(4)), swimmer(1, range(4), 40, confidence=0.6)], settled=20)
        edits.mark_reviewed(clip, range(2), cut=0.8)
    expected = release_project(tmp_path)["splits"]["Train"]["made_by"]
    assert (expected["reviewed"], expected["unchecked"]) == (2, 6)
    release(tmp_path / "release", tmp_path / "again")
    assert json.loads((tmp_path / "again" / "dataset.json").read_text())["splits"]["Train"]["made_by"] == expected


def test_a_release_has_one_class_for_all_spellings_of_a_taxon(tmp_path, open_clip):
    with open_clip() as clip:
        annotate(clip)
        for track_id, label in enumerate(("Gadus morhua", "gadus_morhua", "GADUS MORHUA")):
            edits.set_species(clip, track_id, label)
        edits.confirm_count(clip, "gadus_morhua", 4)
    assert release_project(tmp_path)["splits"]["Train"]["species"] == {"Gadus morhua": 30}
    assert release_project(tmp_path, rename={"gadus_morhua": "cod"})["splits"]["Train"]["species"] == {"cod": 30}
    assert count(tmp_path / "release", tmp_path / "tables").deployments[0].counts[0].confirmed


def test_boxes_that_appear_on_reviewed_frames_later_are_unchecked_until_reviewed_again(tmp_path, open_clip):
    def count_reviewed_boxes():
        return release_project(tmp_path)["splits"]["Train"]["made_by"]["reviewed"]

    with open_clip() as clip:
        edits.RunResults(clip).add([swimmer(0, range(4)), swimmer(1, range(4), 40, confidence=0.2)], settled=20)
        edits.mark_reviewed(clip, range(8))
        edits.set_species(clip, [0, 1], "cod")
        last_spot = clip.track(0).detections[-1].spot
        edits.add_followed(clip, Followed(None, None, Leg(last_spot, swimmer(0, range(4, 6)).detections, None, "")))
    assert count_reviewed_boxes() == 4
    assert count_training_fish(tmp_path) == dict.fromkeys(range(4), 1) | dict.fromkeys(range(4, 8), 0)
    with open_clip() as clip:
        edits.mark_reviewed(clip, range(8))
    assert count_reviewed_boxes() == 10


def test_yolo_leaves_out_frames_that_lost_unchecked_boxes(tmp_path, open_clip):
    with open_clip() as clip:
        annotate(clip)
        edits.mark_reviewed(clip, range(1))
        for frame in (5, 15):
            edits.draw_track(clip, frame, Box(150, 60, 180, 90))
    release_project(tmp_path, reviewed_only=True, yolo="yolo")
    label_files = sorted(path.name for path in (tmp_path / "release").glob("YOLO/labels/*/*"))
    assert label_files == ["clip_000000.txt", "clip_000015.txt"]
