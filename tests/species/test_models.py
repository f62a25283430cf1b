import json

import pytest
import torch

import fishannot
from fishannot.cli import main
from fishannot.errors import FishannotError
from fishannot.simulation import Scene, simulate
from fishannot.species.folder import SpeciesModel
from fishannot.species.network import Describer
from tests.helpers import SPECIES_NETWORK, write_patterned

QUICK = fishannot.SpeciesSettings(steps=2)


@pytest.fixture
def small_memory(monkeypatch):
    """The network fails as a full GPU does, on more than 10 crops."""
    forward = Describer.forward

    def limited(network, levels):
        if len(levels) > 10:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(network, levels)

    monkeypatch.setattr(Describer, "forward", limited)


def test_a_model_trained_in_little_memory_names_another_videos_boxes_whatever_their_labels(
    tmp_path, needs, small_memory
):
    needs(SPECIES_NETWORK)
    write_patterned(tmp_path / "lesson" / "a.mp4", ["barred", "spotted"] * 3)
    truth = write_patterned(tmp_path / "other" / "b.mp4", ["spotted", "barred", "barred", "spotted"], "wrong")
    assert main(["train-species", str(tmp_path / "lesson"), "--out", str(tmp_path / "model"), "--steps", "12"]) == 0
    naming = ["classify", str(tmp_path / "other"), "--model", str(tmp_path / "model"), "--out", str(tmp_path / "out")]
    assert main([*naming, "--min-confidence", "0"]) == 0
    found = list(fishannot.read_annotations(tmp_path / "out" / "b.csv").tracks)
    assert [x.labels[0][0] for x in found] == ["spotted", "barred", "barred", "spotted"]
    assert [[d.box for d in x.detections] for x in found] == [[d.box for d in x.detections] for x in truth]
    assert all(len(x.labels) == 2 and x.labels[0][1] >= x.labels[1][1] for x in found)
    assert main(naming) != 0
    assert main([*naming, "--min-confidence", "1", "--overwrite"]) == 0
    assert {x.labels[0][0] for x in fishannot.read_annotations(tmp_path / "out" / "b.csv").tracks} == {
        "unspecified_fish"
    }

    (tmp_path / "out" / "b.mp4").write_bytes((tmp_path / "other" / "b.mp4").read_bytes())
    with pytest.raises(FishannotError, match="a person named"):
        fishannot.train_species(tmp_path / "out", tmp_path / "second", QUICK)
    with pytest.raises(FishannotError, match="names species, and finds no fish"):
        fishannot.annotate(
            tmp_path / "other" / "b.mp4", tmp_path / "x.csv", fishannot.AnnotateSettings(model=str(tmp_path / "model"))
        )
    card = next((tmp_path / "model").glob("*.json"))
    card.write_text(json.dumps(json.loads(card.read_text()) | {"species": ["barred"]}))
    with pytest.raises(FishannotError, match="is damaged"):
        fishannot.classify(tmp_path / "other", tmp_path / "model", tmp_path / "third")


def test_steps_and_seed_determine_the_weights(tmp_path, needs):
    needs(SPECIES_NETWORK)
    write_patterned(tmp_path / "a.mp4", ["barred", "spotted"])

    def train(seed):
        settings = fishannot.SpeciesSettings(steps=1, seed=seed)
        outcome = fishannot.train_species(tmp_path / "a.mp4", tmp_path / "model", settings, overwrite=True)
        return SpeciesModel.open(outcome.path).card["sha256"]

    assert train(seed=1) == train(seed=1) != train(seed=2)


def test_a_species_in_the_last_video_is_learned_after_the_reading_deadline(tmp_path, needs, monkeypatch):
    needs(SPECIES_NETWORK)
    monkeypatch.setattr("fishannot.jobs.train_species._READING_SHARE", 0)
    write_patterned(tmp_path / "in" / "a.mp4", ["barred"] * 2)
    write_patterned(tmp_path / "in" / "b.mp4", ["spotted"])
    outcome = fishannot.train_species(tmp_path / "in", tmp_path / "model", fishannot.SpeciesSettings(tune=False))
    assert SpeciesModel.open(outcome.path).card["species"] == ["barred", "spotted"]


@pytest.mark.parametrize(("option", "value"), [("steps", "0"), ("seed", "-1")])
def test_invalid_steps_and_seed_are_refused(tmp_path, capsys, option, value):
    assert main(["train-species", str(tmp_path), "--out", str(tmp_path / "model"), f"--{option}={value}"]) == 1
    assert f"{option} must be" in capsys.readouterr().err


def test_one_species_is_too_few_to_train_on(tmp_path):
    write_patterned(tmp_path / "a.mp4", ["barred"] * 2)
    with pytest.raises(FishannotError, match="2 species or more; found 1"):
        fishannot.train_species(tmp_path / "a.mp4", tmp_path / "model", QUICK)
    assert not (tmp_path / "model").exists()


def test_false_tracks_are_mined_only_where_frames_were_reviewed(tmp_path, needs):
    needs(SPECIES_NETWORK)
    write_patterned(tmp_path / "a.mp4", ["barred", "spotted"])
    simulate(tmp_path / "unboxed.mp4", Scene(3, (320, 180), 10, fish=4))
    settings, mined = fishannot.SpeciesSettings(steps=1, background=True, tune=False), []
    for reviewed in ([], [range(15)]):
        fishannot.write_annotations(tmp_path / "unboxed.csv", fishannot.Annotations([], 5, reviewed))
        outcome = fishannot.train_species(tmp_path.glob("*.mp4"), tmp_path / "model", settings, overwrite=True)
        mined.append(len(SpeciesModel.open(outcome.path).load()[1].false_looks))
    assert mined[0] == 0 < mined[1]
