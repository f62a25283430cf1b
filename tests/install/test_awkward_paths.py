"""Spaces, accents and the marks that mean something in a URL, a pattern or a format string."""

import json
import shutil
from pathlib import Path

import pytest

from fishannot import Annotations, Project, read_annotations, write_annotations
from fishannot.cli import main
from fishannot_resources import STARTER
from tests.helpers import SPECIES_NETWORK, tracks_of, write_images, write_patterned

ODD = "#1 récif Ø 魚 [a] 5%d"


@pytest.fixture(autouse=True)
def here(own_data_folder, tmp_path, monkeypatch):
    (folder := tmp_path / ODD).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FISHANNOT_HOME", str(folder / f"{ODD} data"))
    return folder


@pytest.fixture
def run(capsys):
    def call(command):
        """Each @ stands for the odd name."""
        status = main([word.replace("@", ODD) for word in command.split()])
        out, err = capsys.readouterr()
        assert status == 0, err
        return out

    return call


def odd(name):
    return Path(name.replace("@", ODD)).absolute()


def test_from_footage_to_tracks_scores_counts_and_a_release(run, reef):
    write_images(odd("@in/@stills"), [f"{ODD}{k}.png" for k in range(3)])
    shutil.copy(reef[0], odd("@in/@.mp4"))
    shutil.copytree(STARTER, odd("@model"))
    run("annotate @in --out @out --model @model --rate 2")
    assert odd("@out/@stills.csv").exists() and len(read_annotations(odd("@out/@.csv")).tracks) == 3
    assert "3 tracks" in run("track @in/@.mp4 --detections @out/@.csv --out @linked --model @model")
    run("convert @out/@.csv @.fishannot --video @in/@.mp4")
    for out in ("@.json", "@.dive.json", "@.txt", "@in/@.csv", "@yolo --format yolo"):
        assert "3 tracks" in run(f"convert @.fishannot {out}")
    assert list(odd("@yolo").rglob("*.jpg"))
    assert json.loads(run("evaluate @.json @.fishannot --json"))["idf1"] == 100
    assert "1 deployment" in run("count @.fishannot --out @tables")
    assert any(ODD in table.read_text("utf-8") for table in odd("@tables").glob("*.csv"))

    odd("@in/@stills.csv").write_text(f"1,{ODD}1.png,1,10,10,30,30,1,-1,cod,1\n", "utf-8")
    run("release @in --out @release")
    assert "4 tracks" in run("convert @release @again.fishannot")
    with Project(odd("@again.fishannot")) as project:
        assert sorted(path.name for path in project.video_paths()) == [f"{ODD}.mp4", f"{ODD}stills"]


def test_training(run, school):
    shutil.copy(school[0], odd("@.mp4"))
    write_annotations(odd("@.csv"), Annotations(tracks_of(school[1].table.take(school[1].table.rows_on(0, 16))), 5))
    run("train @.mp4 --tracker --out @model --steps 2")
    assert json.loads(odd("@model/card.json").read_bytes())["data"]["tracker"]["videos"] == [f"{ODD}.mp4"]


def test_species(run, needs):
    needs(SPECIES_NETWORK)
    write_patterned(odd("@in/@.mp4"), ["barred", "spotted"])
    run("train-species @in --out @model --no-tune")
    run("classify @in --model @model --out @out --min-confidence 0")
    assert [track.labels[0][0] for track in read_annotations(odd("@out/@.csv")).tracks] == ["barred", "spotted"]


def test_the_window(user, reef):
    write_images(odd("@stills"), [f"{ODD}{k}.png" for k in range(3)])
    user.drop(odd("@stills"))
    assert len(user.window.session.grid) == 3
    user.drop(shutil.copy(reef[0], odd("@.mp4")))
    user.click("annotate")
    user.told("found 3 new tracks")
    for name, command in {"@.fishannot": "project", "@.csv": "export", "@.png": "save_frame"}.items():
        user.answer(odd(name))
        user.window.commands[command].trigger()
        user.wait(odd(name).exists)
        user.come_back()
    user.quit()

    user.start()
    assert odd("@.fishannot") in user.window.preferences.recent
    user.drop(odd("@.fishannot"))
    user.drop(odd("@.mp4"))
    assert user.window.catalogue.project == odd("@.fishannot")
    assert len(user.window.session.shown) == len(read_annotations(odd("@.csv")).tracks) == 3
