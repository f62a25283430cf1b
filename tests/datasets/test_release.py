import hashlib
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import fishannot
from fishannot import FishannotError, Project, ReleaseSettings, edits, open_video, read_annotations, release
from fishannot.cli import main
from fishannot.datasets.balance import FREE, balanced
from fishannot.model import Box, Status
from tests.helpers import number_on, stock, swimmer, write_images, write_numbered, write_survey


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def card_of(folder):
    return json.loads((folder / "dataset.json").read_text())


def in_test(folder):
    return {each["name"] for each in card_of(folder)["videos"] if each["split"] == "Test"}


def add_rows(path, *rows):
    path.write_text(path.read_text() + "".join(f"{row}\n" for row in rows))


def test_a_release_has_the_layout_a_card_checksums_and_the_same_bytes_each_time(survey, tmp_path):
    report = release(
        survey, out := tmp_path / "out", ReleaseSettings(licence="CC0 1.0", version="2.1", test_share=0.33)
    )
    files, test = files_in(out), sorted(in_test(out))
    assert (report.tracks, report.boxes, report.warnings) == (6, 36, [])
    assert {name for name in files if name.startswith("Test")} == {
        f"Test/{name}{ending}" for name in test for ending in (".mp4", ".csv", ".coco.json")
    }
    assert [split["species"] for split in card_of(out)["splits"].values()] == [
        {"cod": 12, "ling": 6, "pout": 6},
        {"cod": 6, "ling": 6},
    ]
    assert (
        files["Train/labels.txt"] == b"cod\nling\npout\n" and b"Version: 2.1\n- Licence: CC0 1.0" in files["README.md"]
    )
    assert "12 + 6" in "".join(ElementTree.fromstring(files["plots/species.svg"]).itertext())
    listed = dict(reversed(line.split("  ")) for line in files.pop("SHA256SUMS").decode().splitlines())
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}

    moved = shutil.move(survey, tmp_path / "elsewhere")
    arguments = ["--out", tmp_path / "again", "--licence", "CC0 1.0", "--version", "2.1", "--test-share", "0.33"]
    assert main(list(map(str, ["release", *sorted(moved.glob("*.mp4"), reverse=True), *arguments]))) == 0
    assert files_in(tmp_path / "again") == files_in(out)


def test_the_chapters_of_a_recording_share_a_split(tmp_path):
    survey = write_survey(tmp_path / "card", ["GH010001", "GH020001", "GH030001", "GH010002"])
    release(survey, tmp_path / "out", ReleaseSettings(test_share=0.45))
    assert in_test(tmp_path / "out") == {"GH010002"}


@pytest.fixture(params=["link", "frames"])
def coco_files(request, survey, tmp_path):
    """Map each kind of COCO file that we write to whether its images are on disk."""
    add_rows(
        survey / "west-2.csv", "5,,2,1,2,30,40,1,3,cod,1,(poly) 1 2 30 2 30 40,(hole) 20 5 25 5 25 9,(kp) head 3 4"
    )
    release(survey, tmp_path / "out", ReleaseSettings(media=request.param))
    files = dict.fromkeys((tmp_path / "out").rglob("*.coco.json"), request.param == "frames")
    files[fishannot.convert(survey, tmp_path / "all.json").path] = False
    files[fishannot.convert(survey, tmp_path / "runs.json", format="coco-rle").path] = False
    assert len(files) == 8
    return files


def test_our_coco_loads_in_pycocotools(coco_files):
    for path in coco_files:
        coco = COCO(path)
        assert [each["name"] for each in coco.cats.values()] == ["cod", "ling", "pout"]
        assert all(coco.annToMask(item).sum() == pytest.approx(item["area"], rel=0.2) for item in coco.anns.values())


@pytest.mark.kwcoco
def test_our_coco_passes_kwcoco_validation(coco_files):
    import kwcoco

    for path, has_images in coco_files.items():
        assert kwcoco.CocoDataset(path).validate(missing=has_images, verbose=0)["errors"] == []


@pytest.mark.parametrize(("rate", "pictures"), [(5, [0, 6, 12]), (None, [0, 3, 6, 9, 12, 15]), (6, [0, 5, 10, 15])])
def test_extracted_frames_show_the_picture_that_each_box_was_on(survey, tmp_path, rate, pictures):
    release(survey / "north-1.mp4", out := tmp_path / "out", ReleaseSettings(rate=rate, media="frames"))
    labels = read_annotations(out / "Train" / "north-1" / "north-1.csv")
    states = labels.tracks[0].detections
    shown = [number_on(cv2.imread(str(out / "Train" / "north-1" / labels.image_names[x.frame]))) for x in states]
    assert shown == pictures and (labels.rate, labels.image_names[0]) == (rate or 10, "frame000001.png")
    assert [state.box.left for state in states] == pytest.approx([5 + 2 * index for index in pictures], abs=0.6)


def test_a_long_clip_at_the_ntsc_rate_keeps_every_box_on_its_picture(tmp_path):
    video = write_numbered(tmp_path / "a.mp4", 2100, "30000/1001", x264="subme=0")
    add = "".join(f"{k},,{k},1,2,30,40,1,-1,cod,1\n" for k in (1, 166, 167, 350))
    (tmp_path / "a.csv").write_text(f"# metadata,fps: 5\n{add}")
    fishannot.convert(tmp_path / "a.csv", tmp_path / "yolo", video=video, format="yolo")
    images = sorted((tmp_path / "yolo" / "images" / "train").iterdir())
    assert [number_on(cv2.imread(str(path))) for path in images] == [6, 996, 1001, 2098]


def test_splits_keep_sites_whole_follow_wishes_and_survive_a_second_release(survey, tmp_path):
    release(survey, tmp_path / "a", ReleaseSettings(by="site"))
    assert in_test(tmp_path / "a") in ({"north-1", "north-2"}, {"south-1", "south-2"})
    release(
        survey, tmp_path / "b", ReleaseSettings(by="site", test=["WEST-1"], sites={"north-1": "west"}, test_share=0)
    )
    assert in_test(tmp_path / "b") == {"north-1", "west-1", "west-2"}
    release(tmp_path / "b", tmp_path / "c", ReleaseSettings(by="site"))
    assert card_of(tmp_path / "c")["videos"] == card_of(tmp_path / "b")["videos"]
    release(tmp_path / "b", tmp_path / "d", ReleaseSettings(resplit=True))
    assert "west-2" not in in_test(tmp_path / "d")
    with pytest.raises(FishannotError, match="no labelled video or site is named 'east'"):
        release(survey, tmp_path / "e", ReleaseSettings(test=["east"]))


@given(st.integers(0, 1000), st.integers(2, 40))
def test_balancing_leaves_neither_split_empty_and_keeps_what_is_pinned(seed, groups):
    random = np.random.default_rng(seed)
    boxes, pinned = random.integers(1, 50, (groups, 4)) * (random.random((groups, 4)) < 0.6), np.full(groups, FREE)
    pinned[0] = seed % 2
    test = balanced(boxes, np.ones(groups), pinned, 0.2)
    assert test[0] == seed % 2 and 0 < test.sum() < groups
    assert groups < 25 or abs(boxes[test].sum(axis=0) / boxes.sum(axis=0) - 0.2).max() < 0.07


@given(st.integers(0, 1000), st.integers(2, 12), st.sampled_from([0.2, 0.5, 0.9]))
def test_balancing_keeps_every_species_in_train_whenever_a_split_can(seed, group_count, test_share):
    random = np.random.default_rng(seed)
    boxes = random.integers(1, 500, (group_count, 20)) * (random.random((group_count, 20)) < 0.25)
    boxes = boxes[:, boxes.any(axis=0)]
    test = balanced(boxes, np.ones(group_count), np.full(group_count, FREE), test_share)
    is_possible = any(np.delete(boxes, group, axis=0).any(axis=0).all() for group in range(group_count))
    assert 0 < test.sum() < group_count
    assert boxes[~test].any(axis=0).all() == is_possible


@pytest.mark.parametrize(
    ("names", "settings", "cause"),
    [
        (["west-1", "west-2"], ReleaseSettings(test=["west-2"]), "came in Test or was asked for there"),
        (["west-1", "west-2"], ReleaseSettings(train=["west-1"]), "Test would be empty"),
        (["west-2"], ReleaseSettings(test_share=1), "the test share is 1"),
    ],
)
def test_a_release_says_why_a_species_is_not_in_train(tmp_path, names, settings, cause):
    report = release(write_survey(tmp_path / "input", names), tmp_path / "out", settings)
    [warning] = (each for each in report.warnings if "is not in Train" in each)
    assert warning.startswith("pout ") and warning.endswith(cause)


def test_boxes_that_a_higher_rate_adds_are_not_credited_to_the_file(tmp_path, numbered):
    (tmp_path / "numbered.csv").write_text(
        "#meta fps=5\n" + "".join(f"1,,{k},1,2,30,40,1,-1,cod,1\n" for k in range(4))
    )
    release(shutil.copy(numbered, tmp_path), tmp_path / "out", ReleaseSettings(rate=10, reviewed_only=True))
    made = card_of(tmp_path / "out")["splits"]["Train"]["made_by"]
    assert (made["imported"], made["interpolated"]) == (4, 3)


def test_species_are_merged_and_their_names_stay_text(survey, tmp_path):
    name = "=<b>|[x](y)\n& gadid"
    release(survey, out := tmp_path / "out", ReleaseSettings(title="<img>", rename={"Cod": name, "ling": name}))
    assert (out / "Train" / "labels.txt").read_text() == "=<b>|[x](y) & gadid\npout\n"
    assert (
        "<" not in (page := (out / "README.md").read_text()) and r"=&lt;b&gt;\|\[x\](y) \& gadid | 24 | 6 | 30" in page
    )
    assert "=<b>|[x](y) & gadid" in "".join(ElementTree.parse(out / "plots" / "species.svg").getroot().itertext())
    assert ",'=<b>" in next(out.rglob("north-1.csv")).read_text()
    with pytest.raises(FishannotError, match="no species 'hake'"):
        release(survey, tmp_path / "other", ReleaseSettings(rename={"hake": "cod"}))


def test_the_card_says_who_made_the_boxes_and_unchecked_work_can_be_left_out(tmp_path, numbered):
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(open_video(numbered))
        stock(clip, swimmer(0, range(10)), swimmer(1, range(4), y=40), swimmer(2, range(5), y=70, confidence=0.1))
        edits.accept_tracks(clip, [1])
        edits.mark_reviewed(clip, range(3))
        edits.draw_track(clip, 15, Box(1, 2, 30, 40))
    assert "1 track below the confidence cut" in release(path, tmp_path / "all").warnings[0]
    made = {"corrected": 4, "drawn": 1, "imported": 0, "interpolated": 0, "reviewed": 3, "unchecked": 7}
    assert card_of(tmp_path / "all")["splits"]["Train"]["made_by"] == made
    for source in (path, tmp_path / "all"):
        report = release(source, tmp_path / "checked", ReleaseSettings(reviewed_only=True), overwrite=True)
        assert card_of(tmp_path / "checked")["splits"]["Train"]["made_by"] == made | {"unchecked": 0}
        assert any("7 boxes that nobody has checked" in each for each in report.warnings)


@pytest.mark.parametrize(
    ("row", "cause", "stops"),
    [
        ("7,,3,500,2,530,40,1,-1,cod,1", "boxes outside the picture, in 1 place: north-2, frame 3, track 7", True),
        ("1,,3,50,50,80,90,1,-1,cod,1", "one id twice on a frame, in 1 place: north-2, frame 3, track 2 (its id", True),
        ("7,,3,-9,2,30,40,1,-1,cod,1", "over the picture's edge, in 1 place: north-2, frame 3, track 7", False),
        ("7,,3,1,2,30,40,1,-1", "without a species, in 1 place: north-2, frame 3, track 7", False),
    ],
)
def test_each_check_names_the_place(survey, tmp_path, capsys, row, cause, stops):
    add_rows(survey / "north-2.csv", row)
    for source in (survey, fishannot.convert(survey, tmp_path / "a.fishannot").path):
        arguments = ["release", str(source), "--out", str(out := tmp_path / f"out{source.suffix}")]
        assert main(arguments) == stops and cause in capsys.readouterr().err and out.exists() != stops
        assert main([*arguments, "--despite-problems", "--overwrite"]) == 0


def test_one_video_in_both_splits_is_never_written(tmp_path):
    folder = write_survey(tmp_path / "set", ["Train/a", "Test/b"])
    shutil.copy(folder / "Train" / "a.mp4", folder / "Test" / "b.mp4")
    with pytest.raises(FishannotError, match=r"one video in both splits.*b \(in Test, while a is in Train"):
        release(folder, tmp_path / "out", ReleaseSettings(despite_problems=True))
    release(folder, tmp_path / "out", ReleaseSettings(train=["a"]))
    assert in_test(tmp_path / "out") == set()


@pytest.mark.parametrize("failure", ["full disk", "lost rows", "stopped", "stopped late"])
def test_a_failure_leaves_the_earlier_release_and_nothing_else(survey, tmp_path, monkeypatch, failure):
    def fill_up(*_, **__):
        raise OSError(28, "No space left on device")

    def stop(progress):
        if (failure, progress.stage) in (("stopped", "Writing south-1"), ("stopped late", "Finishing")):
            raise KeyboardInterrupt

    release(survey, out := tmp_path / "place" / "out")
    before, write = files_in(out), fishannot.formats.viame_csv.write
    if failure == "full disk":
        monkeypatch.setattr("fishannot.formats.coco_writing.write", fill_up)
    if failure == "lost rows":
        monkeypatch.setattr(
            "fishannot.formats.viame_csv.write", lambda f, a, *more: write(f, replace(a, tracks=[]), *more)
        )
    with pytest.raises((FishannotError, KeyboardInterrupt)) as error:
        release(survey, out, ReleaseSettings(version="2"), overwrite=True, on_progress=stop)
    assert {"full disk": "No space left", "lost rows": "boxes 0 instead of 6"}.get(failure, "") in str(error.value)
    assert ".partial" not in str(error.value)
    assert files_in(out) == before and list(out.parent.iterdir()) == [out]


def test_only_a_release_of_ours_is_ever_replaced(survey, tmp_path):
    release(survey, out := survey / "out")
    with pytest.raises(FishannotError, match="--overwrite"):
        release(survey, out)
    assert release(survey, out, overwrite=True).tracks == 6
    for source, place, cause in (
        (out, out, "part of the input"),
        (survey / "north-1.mp4", survey, "part of the input"),
    ):
        with pytest.raises(FishannotError, match=cause):
            release(source, place, overwrite=True)
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "a.mp4").touch()
    (theirs / "SHA256SUMS").write_text(f"{hashlib.sha256().hexdigest()}  a.mp4\n")
    with pytest.raises(FishannotError, match="did not write"):
        release(survey, theirs, overwrite=True)
    (out / "Train" / "notes.txt").write_text("mine")
    with pytest.raises(FishannotError, match=r"notes\.txt, which fishannot did not write"):
        release(survey, out, overwrite=True)


def test_videos_without_labels_are_named_and_namesakes_keep_their_folders(tmp_path):
    folder = write_survey(tmp_path / "set", ["x/a", "y/a", "y/b", "y/empty"])
    (folder / "y" / "b.csv").unlink()
    (folder / "y" / "empty.csv").write_text("# 1: Detection or Track-id\n")
    stills = write_images(folder / "stills", ["1.png", "2.png"])
    fishannot.write_annotations(stills / "any.csv", fishannot.Annotations([swimmer(0, [1], status=Status.EDITED)]))
    report = release(folder, out := tmp_path / "out", ReleaseSettings(test_share=0))
    assert "1 video without labels left out: b.mp4" in report.warnings
    tables = {name for name in files_in(out) if name.endswith(".csv")}
    assert tables == {f"Train/{name}.csv" for name in ("x/a", "y/a", "empty", "stills/stills")}


def test_the_shared_reef_is_released_with_each_common_species_on_both_sides(shared, tmp_path):
    release(shared / "footage" / "reef", tmp_path / "out", ReleaseSettings(media="link"))
    train, test = card_of(tmp_path / "out")["splits"].values()
    assert len(train["species"]) == 15 and len(test["species"]) >= 13
    assert test["boxes"] / (train["boxes"] + test["boxes"]) == pytest.approx(0.2, abs=0.03)
