"""Models as format 1 wrote them, which every later version must use. Never write the archive again; add another.

To pack small, the networks' weights repeat a short pattern. The tracker's link weights are real.
"""

import shutil
import tarfile
from pathlib import Path

import pytest

import fishannot
from fishannot.detection.model_registry import import_model
from fishannot.evaluation.identity import identity_score
from fishannot.model import UNSPECIFIED_FISH, BoxTable
from fishannot.species.folder import species_folder
from tests.helpers import write_boxes, write_patterned


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("models-format-1.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


def test_a_detector_is_imported_and_runs(stored, numbered, tmp_path):
    model, done = import_model(stored / "detector"), []
    assert (model.card.size, model.card.cut, model.card.scores) == ("small", 0.4, {"summary": "a fixture"})
    settings = fishannot.AnnotateSettings(model="detector", rate=1)
    fishannot.annotate(numbered, tmp_path / "a.csv", settings, on_progress=done.append)
    assert done[-1].done == 4 and not model.linking_weights()


def test_a_taught_tracker_still_tells_a_crowd_apart(stored, school, tmp_path):
    truth = school[1].table
    fishannot.track(school[0], write_boxes(tmp_path / "a.csv", truth, 5), tmp_path / "b.csv", model=stored / "tracker")
    assert identity_score(truth, BoxTable.of(fishannot.read_annotations(tmp_path / "b.csv").tracks)).idf1 > 0.95


def test_a_species_model_stays_chosen_after_a_restart_and_names_fish(stored, user, tmp_path):
    model = shutil.copytree(stored / "species", species_folder() / "reef")
    tracks = write_patterned(tmp_path / "b.mp4", ["spotted", "barred", "barred"], UNSPECIFIED_FISH)
    user.drop(tmp_path / "b.mp4")
    user.window.commands["species_model"].trigger()
    with user.dialog() as dialog:
        dialog.models.setCurrentText("reef")
    for _ in range(2):
        user.quit()
        user.start()
        user.drop(tmp_path / "b.mp4")
        user.press("Shift+G")
        if model.exists():
            user.stock(*tracks)
            user.wait(lambda: len(user.window.session.suggestions) == 3)
            assert [name for name, _ in user.window.session.suggestions.values()] == ["spotted", "barred", "barred"]
            shutil.rmtree(model)
    user.told("reef: does not exist")
