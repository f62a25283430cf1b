import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from fishannot import Annotations, FishannotError, Project, convert, edits, open_video, read_annotations, read_videos
from fishannot.cli import main
from fishannot.errors import RateError
from fishannot.jobs.footage import footage_in
from fishannot.model import Status
from tests.helpers import lines_of, stock, swimmer, write_images, write_numbered, write_survey

ROW = "3,,1,1,2,30,40,1,-1,cod,1\n"


def work_in(path):
    with Project(path) as project:
        clips = [project.clip(open_video(video)) for video in project.video_paths()]
        return {x.video.name: (x.placing.split, x.grid.rate, int(x.index().columns.states.sum())) for x in clips}


def test_a_fishtrack23_folder_becomes_a_project_with_its_labels_and_splits(tmp_path, capsys):
    folder = write_survey(tmp_path / "FishTrack23", ["Train/a", "test/b", "Train/no rate", "Train/broken"])
    (folder / "Train" / "labels.txt").write_text("fish cod ling")
    (folder / "Train" / "no rate.csv").write_text(ROW)
    (folder / "Train" / "broken.csv").write_text(f"#meta fps=5\n{ROW}oops,,1,1,2,3,4,1,-1")
    (write_images(folder / "Train" / "stills", ["f1.png", "f2.png"]) / "groundtruth.csv").write_text(ROW)
    (export := folder / "test" / "from dive").mkdir()
    write_numbered(export / "c.mp4", 40)
    (export / "annotations.viame.csv").write_text(ROW)
    (export / "meta.json").write_text('{"fps": 15}')
    shutil.copy(folder / "Train" / "a.mp4", folder / "Train" / "Video a.mp4")
    with pytest.raises(RateError, match=r"no rate\.csv: does not say"):
        convert(folder, out := tmp_path / "out" / "a.fishannot")
    assert list(out.parent.iterdir()) == []
    assert main(["convert", str(folder), str(out), "--rate", "6"]) == 1
    assert "broken.csv: line 3: the track id" in capsys.readouterr().err
    assert work_in(out) == {
        "a": ("Train", 10, 6),
        "no rate": ("Train", 6, 1),
        "broken": ("Train", 5, 0),
        "stills": ("Train", 6, 1),
        "b": ("Test", 10, 6),
        "c": ("Test", 15, 1),
    }
    assert {each.video.name for each in footage_in([out], False, print)} == {"a", "no rate", "broken", "stills"}


def test_an_import_from_the_command_line_never_doubles_or_replaces_work_unasked(survey, tmp_path):
    wishes = survey / "west-1.csv", tmp_path / "a.fishannot"
    convert(*wishes, video=survey / "west-1.mp4")
    with pytest.raises(FishannotError, match="has tracks in the project already"):
        convert(*wishes, video=survey / "west-1.mp4")
    assert convert(*wishes, video=survey / "west-1.mp4", overwrite=True).boxes == 6
    assert work_in(wishes[1]) == {"west-1": ("", 10, 6)}


def test_a_plan_says_what_an_import_will_do_and_changes_nothing(clip):
    stock(clip, swimmer(0, range(4)), swimmer(1, range(4), y=50, status=Status.EDITED))
    finer = Annotations([swimmer(0, [0, 1], y=50, status=Status.IMPORTED)], 10)
    assert edits.plan_import(clip, finer).effects == [
        "The video's annotation rate will change from 5 to 10 Hz.",
        "That removes 1 proposed track.",
        "Its track ids will be raised by 2, past those that this video has had.",
        "1 of its tracks start on tracks that are here already.",
    ]
    with pytest.raises(FishannotError, match="Neither rate"):
        edits.plan_import(clip, replace(finer, rate=6))
    before = lines_of(clip)
    edits.import_annotations(clip, replace(finer, rate=6), replacing=True)
    assert (clip.grid.rate, lines_of(clip)) == (6, {2: {0: 50, 1: 50}})
    clip.history.undo()
    assert (clip.grid.rate, lines_of(clip)) == (5, before)


@pytest.mark.parametrize(("ours", "theirs"), [(10, 5), (5, 10), (30, 6), (5, 60), (15, 10)])
def test_imported_boxes_land_on_their_pictures_whatever_the_two_rates(clip, ours, theirs):
    edits.change_rate(clip, ours)
    stock(clip, swimmer(0, [0], status=Status.EDITED))
    edits.import_annotations(clip, Annotations([swimmer(5, [1, 2, 7], status=Status.IMPORTED)], theirs))
    landed = {clip.grid.video_frame(x.frame): x.box.left for x in clip.track(5).detections if x.origin == "motion"}
    assert landed == {k * 30 // min(theirs, 30): 5 + 6 * k for k in (1, 2, 7)}


def test_a_coco_file_of_several_videos_is_never_merged(survey, tmp_path):
    together = convert(survey, tmp_path / "all.json").path
    with pytest.raises(FishannotError, match=r"holds 6 videos \(north-1, .*--video"):
        convert(together, tmp_path / "one.csv")
    for video in ("west-2", survey / "west-2.mp4"):
        convert(together, tmp_path / "one.csv", video=video, overwrite=True)
        assert read_annotations(tmp_path / "one.csv").tracks == read_annotations(survey / "west-2.csv").tracks
    assert len(work_in(convert(together, tmp_path / "a.fishannot", video=survey).path)) == 6
    assert [each.name for each in read_videos(convert(tmp_path / "a.fishannot", tmp_path / "b.json").path)][
        5
    ] == "west-2"

    data = json.loads(together.read_text())
    data["videos"][0]["name"], data["videos"][1]["name"] = "../../out.mp4", "WEST-2"
    together.write_text(json.dumps(data))
    names = {path.name for path in convert(together, tmp_path / "each", format="csv").path.glob("*.csv")}
    assert names == {"_.._out.csv", "WEST-2.csv", "south-1.csv", "south-2.csv", "west-1.csv", "west-2-2.csv"}


@pytest.mark.parametrize(
    ("kind", "numbers", "lost"),
    [
        ("yolo", [0.25, 0.25, 0.25, 0.25], "1 outline, 1 note"),
        ("yolo-obb", [0.125, 0.125, 0.375, 0.125, 0.375, 0.375, 0.125, 0.375], "1 outline, 1 note"),
        ("yolo-seg", [0.125, 0.125, 0.375, 0.125, 0.375, 0.375], "left out: 1 rotated box, 1 note"),
    ],
)
def test_yolo_has_shares_of_the_picture_and_empty_files_for_reviewed_frames(tmp_path, numbered, kind, numbers, lost):
    row = '0,,2,24,12,72,36,1,-1,"a: ""b""",1,(poly) 24 12 72 12 72 36,(atr) rotation 0,(note) x'
    (tmp_path / "a.csv").write_text(f"# metadata,fps: 5\n# reviewed frames: 4\n{row}\n")
    report = convert(tmp_path / "a.csv", out := tmp_path / "out", video=numbered, format=kind)
    labels = {path.name: path.read_text().split() for path in (out / "labels" / "train").iterdir()}
    assert {path.name for path in (out / "images" / "train").iterdir()} == {"a_000002.jpg", "a_000004.jpg"}
    assert labels["a_000004.txt"] == [] and np.array(labels["a_000002.txt"], float).tolist() == [0, *numbers]
    assert '  0: "a: \\"b\\""\n' in (out / "data.yaml").read_text() and lost in report.warnings[0]


def test_mot_truth_is_a_folder_that_reads_back_with_its_rate(survey, tmp_path):
    convert(survey, out := tmp_path / "out", format="mot-truth")
    assert (out / "west-1" / "gt" / "gt.txt").read_text().startswith("1,1,5,10,31,13,1,1,1\n")
    found = read_annotations(out / "west-1")
    assert (found.rate, found.listed, found.size, found.tracks.box_count) == (10, [range(10)], (192, 96), 6)
