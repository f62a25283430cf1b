"""Stored work stays on its fish when a video's tags are edited, and when a project from format 5 is opened."""

import shutil
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fishannot import FishannotError, Project, convert, edits, open_video, read_annotations
from fishannot.jobs.inputs import find_moved, ignore_regions_in
from fishannot.model import Box, Mask, Origin, Region
from fishannot.model.survey import Period, Stereo
from fishannot.store import Workspace
from fishannot.video.base import Video
from tests.helpers import contents, lines_of, number_on, numbered_picture, stock, swimmer, write_numbered
from tests.store.test_migration import downgrade_to_format_5
from tests.video.h264_fields import write_field_coded
from tests.video.tagging import FISH_BOX, find_fish, retag_video, write_fish_video

LEFT_HALF = Mask.from_cells(np.array([[1, 0], [1, 1]]), FISH_BOX)
"""The top right quarter of the fish's box is empty."""


class Format5Video(Video):
    """A video as fishannot saw it at project format 5."""

    def reader(self, threads=0):
        raise NotImplementedError


def make_format_5_project(video_path, edit):
    """`edit` gets a clip with the stored picture's size, and with each field counted as a frame."""
    video = open_video(video_path)
    timeline = video.field_numbering or video
    size = video.geometry.uncorrected.size
    old_video = Format5Video(video_path, size, timeline.native_rate, timeline.times_s, video.fingerprint, "", [])
    path = video_path.with_name("work.fishannot")
    with Project(path, create=True) as project:
        edit(project.clip(old_video))
    downgrade_to_format_5(path)
    return path


def draw_fish(clip):
    edits.draw_track(clip, 1, LEFT_HALF)
    edits.set_head_and_tail(clip, 0, 1, (FISH_BOX[:2], FISH_BOX[2:]))
    with clip.history.step("Ignore"):
        clip.regions.replace([Region((FISH_BOX[:2], FISH_BOX[2:], (120, 36)), False)])
    edits.reshape(clip, 0, 1, Box(0, 0, 9, 9).turned())


@pytest.mark.parametrize(
    ("tags", "expected_cells"),
    [
        ({"pixel_aspect": Fraction(4, 3)}, [[1, 0], [1, 1]]),
        ({"vflip": True}, [[1, 1], [1, 0]]),
    ],
)
def test_old_work_and_its_history_move_to_the_displayed_picture(tmp_path, tags, expected_cells):
    video = open_video(write_fish_video(tmp_path / "reef.mp4", **tags))
    path = make_format_5_project(video.path, draw_fish)
    expected_box = pytest.approx(find_fish(video.read(0)), abs=1)
    [region] = ignore_regions_in(path)[video.path]
    assert Box.around(np.array(region.corners)) == expected_box
    with Project(path) as project:
        project.clip(video).history.undo()
    with Project(path) as project:
        [detection] = project.clip(video).track(0).detections
    assert detection.box == expected_box
    assert detection.rotated.upright() == expected_box
    assert Box.around(np.array(detection.head_and_tail)) == expected_box
    assert (detection.shape.extent, detection.shape.cells().tolist()) == (expected_box, expected_cells)


def test_a_scale_from_non_square_pixels_gives_no_length_until_it_is_set_again(tmp_path):
    def measure_fish(clip):
        edits.draw_track(clip, 1, FISH_BOX)
        edits.set_head_and_tail(clip, 0, 1, ((120, 20), (150, 20)))
        edits.set_scale(clip, ((0, 0), (0, 50)), 500)
        edits.measure_by_scale(clip, 0, 1)
        assert clip.detections_on(1)[0].details.length == 300

    video = open_video(write_fish_video(tmp_path / "reef.mp4", pixel_aspect=Fraction(4, 3)))
    path = make_format_5_project(video.path, measure_fish)
    assert any("Set the scale again" in warning for warning in convert(path, tmp_path / "out.csv").warnings)
    with Project(path) as project:
        clip = project.clip(video)
        assert (clip.detections_on(1)[0].details.length, clip.survey.current.mm_per_pixel) == (None, None)
        edits.set_scale(clip, ((0, 0), (0, 50)), 500)
        assert clip.detections_on(1)[0].details.length == 400


def test_a_read_only_old_project_is_converted_in_memory(tmp_path, monkeypatch):
    video = open_video(write_fish_video(tmp_path / "reef.mp4", pixel_aspect=Fraction(4, 3)))
    path = make_format_5_project(video.path, lambda clip: edits.draw_track(clip, 1, FISH_BOX))
    content = path.read_bytes()
    monkeypatch.setattr("os.access", lambda *_: False)
    with Project(path) as project:
        for clip in (project.clip(video), project.clip(video)):
            assert next(iter(edits.export_annotations(clip)[0].tracks)).detections[0].box == Box(160, 12, 224, 36)
        with pytest.raises(FishannotError, match="read-only"):
            edits.draw_track(clip, 2, FISH_BOX)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("stamp_fields", "rate", "pictures_by_frame", "expected_rate"),
    [
        (True, 5, {1: 5, 2: 10, 7: 35}, 5),
        (True, 25, {2: 1, 4: 2, 90: 45}, 25),
        (False, 5, {1: 5, 2: 10, 6: 17, 16: 41}, 25),
        (False, 25, {12: 12, 26: 13, 90: 51}, 25),
    ],
)
def test_old_boxes_on_field_coded_video_keep_their_pictures(
    tmp_path, stamp_fields, rate, pictures_by_frame, expected_rate
):
    """`pictures_by_frame` is what was shown at project format 5. Each box has its picture's number as its top."""

    def draw_boxes(clip):
        edits.change_rate(clip, rate)
        for frame, picture in pictures_by_frame.items():
            box = Box(0, picture, 9, 99)
            edits.add_state(clip, 0, frame, box) if clip.summaries() else edits.draw_track(clip, frame, box)
        with clip.history.step("Review"):
            clip.add_reviewed(range(frame, frame + 1))

    video = open_video(write_field_coded(tmp_path / "00001.MTS", stamp_fields=stamp_fields))
    path = make_format_5_project(video.path, draw_boxes)
    for _ in range(2):
        with Project(path) as project:
            clip = project.clip(video)
            detections = clip.track(0).detections
            drawn = [detection for detection in detections if detection.origin is Origin.HUMAN]
            pictures = [number_on(video.read(clip.grid.video_frame(detection.frame))) for detection in drawn]
            assert pictures == [detection.box.top for detection in drawn] == list(pictures_by_frame.values())
            assert [detection.frame for detection in detections] == list(range(drawn[0].frame, drawn[-1].frame + 1))
            assert (clip.grid.rate, clip.reviewed()) == (expected_rate, [range(drawn[-1].frame, drawn[-1].frame + 1)])


def test_an_old_period_and_stereo_offset_on_field_coded_video_get_true_times(tmp_path):
    def set_survey(clip):
        edits.set_period(clip, Period(26 / 25, 78 / 25))
        edits.set_stereo(clip, Stereo("right.MTS", 26, {}))

    video = open_video(write_field_coded(tmp_path / "00001.MTS"))
    with Project(make_format_5_project(video.path, set_survey)) as project:
        survey = project.clip(video).survey.current
    assert (*survey.period, survey.stereo.offset) == pytest.approx((13 / 25, 39 / 25, 13))


@pytest.mark.parametrize("name", ["reef.mp4", "reef.mkv"])
def test_a_retagged_video_keeps_its_work_in_a_project(tmp_path, name):
    video = write_numbered(tmp_path / name, 30)
    (tmp_path / "labels.csv").write_text("# metadata,fps: 5\n0,,1,10,10,50,50,1,-1,cod,1\n")
    convert(tmp_path / "labels.csv", tmp_path / "work.fishannot", video=video)
    copy = retag_video(video, video.with_stem("copy"), title="Site 2")
    assert convert(tmp_path / "work.fishannot", tmp_path / "copy.csv", video=copy).boxes == 1
    retag_video(copy, title="Site 3")
    convert(tmp_path / "work.fishannot", tmp_path / "out.csv")
    assert read_annotations(tmp_path / "out.csv").tracks[0].detections[0].box == Box(10, 10, 50, 50)


def test_a_format_5_project_finds_its_video_and_then_follows_its_tags(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    shutil.copy(Path(__file__).with_name("format-5") / "work.fishannot", tmp_path / "old")
    with Project(tmp_path / "old" / "work.fishannot") as project:
        [path] = project.video_paths()
        expected = contents(project.clip(open_video(path)))
        assert expected[0] and contents(project.clip(open_video(retag_video(path, title="Site 3")))) == expected


def test_other_footage_under_the_same_name_gets_no_work(tmp_path):
    path = write_numbered(tmp_path / "GH010001.mp4", 30)
    with closing(Workspace()) as workspace:
        stock(workspace.clip(open_video(path)), swimmer(0, [1]))
        write_numbered(path, 30, first=30)
        assert not workspace.has_seen(path)
        assert lines_of(workspace.clip(open_video(path))) == {}


def test_a_lone_videos_work_follows_its_tags_and_moves_with_it_into_a_project(tmp_path):
    path = write_numbered(tmp_path / "reef.mp4", 30)
    original = Path(shutil.copy(path, tmp_path / "original.mp4"))
    with closing(Workspace()) as workspace:
        stock(workspace.clip(open_video(path)), swimmer(0, [1]))
    retag_video(path, title="Site 3")
    with closing(Workspace()) as workspace:
        assert workspace.has_seen(path)
        assert lines_of(workspace.clip(open_video(path))) == {0: {1: 10}}
        workspace.gather([open_video(path)], tmp_path / "work.fishannot")
        stock(workspace.clip(open_video(path)), swimmer(1, [2]))
    renamed = retag_video(path, tmp_path / "site-4.mp4", title="Site 4")
    with closing(Workspace()) as workspace:
        for each in (original, renamed, path):
            assert lines_of(workspace.clip(open_video(each))) == {0: {1: 10}, 1: {2: 10}}


def test_a_moved_and_retagged_video_is_found(tmp_path):
    path = write_numbered(tmp_path / "reef.mp4", 30)
    (tmp_path / "archive").mkdir()
    with Project(tmp_path / "work.fishannot", create=True) as project:
        project.clip(open_video(path))
        moved = retag_video(path.rename(tmp_path / "archive" / "site-3.mp4"), title="Site 3")
        [(old_path, video)] = find_moved(project.missing_videos(), moved.parent, project.get_content_fingerprints())
        assert (old_path, video.path, project.holds(video)) == (path, moved, True)


@pytest.mark.parametrize("rotation", [90, 180])
def test_boxes_follow_an_edited_rotation_but_not_a_rotated_copy(tmp_path, rotation):
    path = write_fish_video(tmp_path / "reef.mp4")
    with Project(tmp_path / "work.fishannot", create=True) as project:
        edits.draw_track(project.clip(open_video(path)), 1, LEFT_HALF)
        assert not project.holds(open_video(retag_video(path, tmp_path / "copy.mp4", rotation=rotation)))
        video = open_video(retag_video(path, rotation=rotation))
        [detection] = project.clip(video).track(0).detections
    assert detection.box == pytest.approx(find_fish(video.read(0)), abs=1)
    assert np.array_equal(detection.shape.cells(), np.rot90(LEFT_HALF.cells(), rotation // 90))


def test_retagged_stills_keep_their_work(tmp_path):
    (directory := tmp_path / "stills").mkdir()

    def write_stills(**tags):
        for index in range(3):
            Image.fromarray(numbered_picture(index)).save(directory / f"{index}.jpg", **tags)

    write_stills()
    with closing(Workspace()) as workspace:
        stock(workspace.clip(open_video(directory)), swimmer(0, [1]))
    write_stills(comment="Site 3")
    with closing(Workspace()) as workspace:
        assert lines_of(workspace.clip(open_video(directory))) == {0: {1: 10}}
