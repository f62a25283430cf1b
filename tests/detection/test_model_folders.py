import hashlib
import json
import shutil

import numpy as np
import pytest

from fishannot import api
from fishannot.cli import main
from fishannot.detection import model_registry
from fishannot.detection.config import CONFIGS, DEFAULT_CONFIG
from fishannot.detection.model_directory import Card, save_model
from fishannot.detection.network import CellPredictor
from fishannot.detection.networks import build_network
from fishannot.errors import ModelError, OutputError
from fishannot.ml import hub
from fishannot_resources import STARTER


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "my model")


def card_with(**fields):
    def change(folder):
        card = folder / "card.json"
        card.write_text(json.dumps(json.loads(card.read_text()) | fields))

    return change


def signed_weights(content):
    def change(folder):
        (folder / "weights.safetensors").write_bytes(content)
        card_with(sha256=hashlib.sha256(content).hexdigest())(folder)

    return change


def other_network(size):
    return lambda folder: save_model(folder, Card(size, 0.5), {"w": np.zeros(3, np.float32)}, overwrite=True)


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda folder: (folder / "card.json").unlink(), "is not a fishannot model: it has no card.json"),
        (lambda folder: (folder / "card.json").write_text('{"format": "fis'), "card.json is not valid JSON"),
        (lambda folder: (folder / "card.json").write_bytes(b"\x80\xfe"), "card.json is not valid JSON"),
        (lambda folder: (folder / "card.json").write_text("[1]"), "another program's"),
        (card_with(version=3), "newer fishannot"),
        (card_with(architecture=["transformer"]), "no valid 'architecture'"),
        (card_with(size=["huge"]), "no valid 'size'"),
        (card_with(cut=1.5), "no valid 'cut'"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "weights.safetensors cannot be read"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"half"), "not the file that its card describes"),
        (signed_weights(b"not safetensors"), "cannot be decoded"),
        (other_network("small"), "not those of fishannot's small network"),
        (other_network("large"), "not those of fishannot's large network"),
        (shutil.rmtree, "there is no model"),
    ],
)
def test_a_damaged_or_foreign_folder_is_refused_with_the_reason(tmp_path, numbered, copy, capsys, harm, reason):
    harm(copy)
    assert main(["annotate", str(numbered), "--model", str(copy), "--out", str(tmp_path / "out")]) == 1
    said = capsys.readouterr().err
    assert reason in said and said.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_weights_that_do_not_fit_are_not_imported(copy):
    other_network("small")(copy)
    with pytest.raises(ModelError, match="not those of"):
        model_registry.import_model(copy)
    assert not model_registry.own_models()


def test_an_imported_copy_gives_the_same_results_under_its_name(tmp_path, reef, copy):
    assert [model_registry.import_model(copy).path.name for _ in range(2)] == ["my model", "my model (2)"]
    shutil.rmtree(copy)
    for name in ("starter", "my model"):
        api.annotate(reef[0], tmp_path / f"{name}.json", api.AnnotateSettings(model=name))
    assert json.loads((tmp_path / "starter.json").read_text())["annotations"]
    assert (tmp_path / "starter.json").read_text() == (tmp_path / "my model.json").read_text()


@pytest.mark.parametrize("name", ["../up", "a/b\\c", 'q"u?o:te', "..", "line\nbreak", "x" * 400])
def test_any_name_stays_inside_the_models_folder(name):
    place = model_registry.free_place(name)
    place.mkdir(parents=True)
    assert place.resolve().parent == model_registry.models_folder().resolve()


def test_no_model_takes_a_name_that_windows_keeps_for_a_device():
    names = [model_registry.free_place(name).name for name in ("CON", "nul.v2", "Com1 ", "conger", "x" * 59 + ".y")]
    assert names == ["_CON", "_nul.v2", "_Com1", "conger", "x" * 59]


def test_only_a_model_is_ever_overwritten(tmp_path, copy):
    starter = model_registry.find_model("starter")
    with pytest.raises(OutputError, match="--overwrite"):
        starter.copy_to(copy)
    starter.copy_to(copy, overwrite=True)
    (copy / "thesis.docx").write_text("years of work")
    with pytest.raises(OutputError, match="is not a model"):
        starter.copy_to(copy, overwrite=True)


@pytest.mark.parametrize(
    ("architecture", "size", "digest"),
    [
        ("solo", "small", "5c1c31bf27f9"),
        ("solo", "large", "02218386a486"),
        ("pyramid", "small", "e44b690c4c04"),
        ("pyramid", "large", "fa75795d5699"),
    ],
)
def test_the_networks_still_take_stored_weights(architecture, size, digest):
    weights = build_network(CONFIGS[architecture, size]).export_weights()
    shapes = sorted((name, values.size) for name, values in weights.items())
    assert hashlib.sha256(repr(shapes).encode()).hexdigest()[:12] == digest


@pytest.mark.parametrize("architecture", ["solo", "pyramid"])
def test_the_large_size_annotates(tmp_path, numbered, architecture):
    network = build_network(CONFIGS[architecture, "large"])
    for module in network.modules():
        if isinstance(module, CellPredictor):
            module.bias.data[0] = -1e4
    save_model(tmp_path / "large", Card("large", 0.5, architecture=architecture), network.export_weights())
    done = []
    settings = api.AnnotateSettings(model=tmp_path / "large", rate=1)
    assert api.annotate(numbered, tmp_path / "none.csv", settings, on_progress=done.append).tracks == 0
    assert done[-1].done == 4


def test_without_a_network_the_message_says_how_to_supply_a_hub_model(tmp_path, monkeypatch):
    def unreachable(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    with pytest.raises(ModelError, match=r"timm/mobilenetv3_large_100\.ra_in1k.*config\.json and model") as refusal:
        build_network(DEFAULT_CONFIG, pretrained=True)
    folder = tmp_path / "home" / "hub" / "timm" / "mobilenetv3_large_100.ra_in1k"
    assert str(refusal.value).endswith(str(folder))
    folder.mkdir(parents=True)
    for name in ("config.json", "model.safetensors"):
        (folder / name).write_text("{}")
    assert hub.hub_folder("timm/mobilenetv3_large_100.ra_in1k") == folder
    with pytest.raises(ModelError, match="does not hold the weights"):
        build_network(DEFAULT_CONFIG, pretrained=True)
