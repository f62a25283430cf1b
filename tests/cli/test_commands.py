import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from fishannot import Annotations, Project, open_video, read_annotations, write_annotations
from fishannot.cli import main
from fishannot.model import Origin
from tests.helpers import recall_and_precision, stock, swimmer, write_images, write_numbered


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def test_annotate_writes_tracks_marked_as_a_models(run, reef):
    status, out, _ = run("annotate", reef[0], "--out", "out")
    found = read_annotations("out/reef.csv")
    assert (status, found.rate, len(found.tracks)) == (0, 5, 3) and "3 tracks" in out
    assert min(recall_and_precision(reef[1].tracks, found.tracks)) > 0.85
    for state in (state for track in found.tracks for state in track.detections):
        assert state.confidence >= 0.5 and state.shape and state.rotated
        assert state.origin in (Origin.MODEL, Origin.INTERPOLATED)


def test_annotate_says_how_many_tracks_the_cut_left_out(run, reef):
    run("annotate", reef[0], "--out", "all", "--min-confidence", "0")
    track_count = len(read_annotations("all/reef.csv").tracks)
    assert track_count >= 3
    assert (
        f"0 tracks, 0 boxes; {track_count} below the confidence cut left out"
        in run("annotate", reef[0], "--out", ".", "--min-confidence", "1")[1]
    )


def test_results_are_replaced_only_when_asked(run, numbered, tmp_path):
    (tmp_path / "numbered.csv").write_text("labels")
    status, _, err = run("annotate", numbered, "--out", ".")
    assert (status, (tmp_path / "numbered.csv").read_text()) == (1, "labels") and "--overwrite" in err
    assert run("annotate", numbered, "--out", ".", "--overwrite", "--rate", "100")[0] == 0
    assert read_annotations("numbered.csv").rate == 30


def test_a_batch_passes_bad_files_and_keeps_namesakes_apart(run, numbered, tmp_path):
    for folder in ("in/north", "in/south"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(numbered, f"{folder}/GH01.mp4")
    write_numbered(tmp_path / "in/south/GH01.flv", 1)
    write_images(tmp_path / "in/stills.v2", ["1.png", "2.png"])
    (tmp_path / "in/broken.mp4").write_text("?")
    status, _, err = run("annotate", "missing.mp4", "in", "in/north/GH01.mp4", "--out", "out")
    written = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert written == ["north/GH01.csv", "south/GH01.flv.csv", "south/GH01.mp4.csv", "stills.v2.csv"]
    assert status == 1 and "missing.mp4: does not exist" in err and "broken.mp4: is not a video" in err


def test_damage_in_the_middle_is_reported_and_the_rest_is_annotated(run, reef, tmp_path):
    data = bytearray(reef[0].read_bytes())
    data[len(data) // 2 : len(data) // 2 + 20_000] = bytes(20_000)
    (tmp_path / "hurt.mp4").write_bytes(data)
    status, _, err = run("annotate", "hurt.mp4", "--out", ".")
    frames = {state.frame for track in read_annotations("hurt.csv").tracks for state in track.detections}
    assert status == 0 and "hurt.mp4" in err and "damaged" in err and {2, 37} <= frames


@pytest.mark.parametrize("tracker", ["ByteTrack", "sort"])
def test_track_links_loose_boxes_and_keeps_their_species(run, reef, tracker):
    path, truth = reef
    states = [state for track in truth.tracks for state in track.detections]
    loose = [replace(truth.tracks[0], id=k, detections=[s], labels=(("cod", 1),)) for k, s in enumerate(states)]
    write_annotations("boxes.csv", Annotations(loose))
    assert "--rate" in run("track", path, "--detections", "boxes.csv", "--out", "out")[2]
    assert run("track", path, "--detections", "boxes.csv", "--out", "out", "--rate", 5, "--tracker", tracker)[0] == 0
    found = read_annotations("out/reef.csv").tracks
    assert [track.labels[0][0] for track in found] == ["cod"] * 3
    assert min(recall_and_precision(truth.tracks, found)) > 0.98


def test_convert_keeps_every_row_and_the_declared_rate(run, numbered, tmp_path):
    write_annotations("a.csv", Annotations([swimmer(5, range(21), confidence=0.01)], 5))
    status, _, err = run("convert", "a.csv", "a.json", "--video", numbered, "--rate", 10)
    data = json.loads((tmp_path / "a.json").read_text())
    assert (status, len(data["annotations"])) == (0, 21) and "declares 5 Hz" in err and "1 boxes have no picture" in err
    assert data["videos"] == [{"id": 1, "name": "numbered", "width": 192, "height": 96, "annotation_fps": 5}]


def test_a_project_is_an_input_too(run, numbered):
    with Project("a.fishannot", create=True) as project:
        stock(project.clip(open_video(numbered)), swimmer(0, range(3)), swimmer(1, range(3), confidence=0.1))
    assert "1 track, 3 boxes; 1 below" in run("convert", "a.fishannot", "a.csv")[1]
    assert run("annotate", "a.fishannot", "--out", "out")[1].startswith("out")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("annotate VIDEO --out file", "is a file, not a folder"),
        ("annotate VIDEO --out file/below", "cannot be written"),
        ("annotate VIDEO --out o --rate 0", "--rate"),
        ("annotate VIDEO --out o --rate nan", "--rate"),
        ("annotate VIDEO --out o --model yolo", "no model 'yolo'"),
        ("annotate VIDEO --out o --tracker x", "no tracker 'x'"),
        ("annotate . --out o", "holds no videos"),
        ("track VIDEO --detections no.csv --out o", "no.csv: cannot be read"),
        ("convert file a.csv", "must end in"),
        ("anotate VIDEO", "neither a command"),
    ],
)
def test_a_mistake_ends_in_one_clear_line(run, numbered, tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    status, _, err = run(*(numbered if word == "VIDEO" else word for word in arguments.split()))
    assert status != 0 and cause in err and err.count("\n") == 1


def test_the_command_line_loads_neither_qt_nor_torch(numbered, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "fishannot", "annotate", numbered, "--out", tmp_path]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert (
        "fishannot.jobs.batch" in imports and "PySide6" not in imports and "torch" not in imports.replace("torch.", "")
    )
