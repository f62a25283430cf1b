"""Whole training runs, on tiny simulated clips."""

import json
import shutil
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pytest

from fishannot import api
from fishannot.cli import main
from fishannot.jobs.footage import footage_in
from fishannot.jobs.train import train_model
from fishannot.model import Box
from fishannot.simulation import Scene, simulate
from fishannot.training import gathering
from fishannot.training.detector import trainer
from tests.helpers import f1_against, swimmer, write_survey

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
SCENE = Scene(seconds=6, size=(320, 180), fish=3, seed=4)


def f1_of(model, video, truth):
    out = video.with_name("found.csv")
    return f1_against(truth, api.annotate(video, out, api.AnnotateSettings(model=model), overwrite=True).path)


def test_learns_fish_from_nothing_without_labels(tmp_path, needs, capsys):
    needs(BACKBONE)
    simulate(tmp_path / "in" / "clip.mp4", SCENE)
    (tmp_path / "in" / "clip.csv").write_text("never, read")
    options = ["--no-labels", "--from", "imagenet", "--steps", "120", "--seed", "1", "--out", str(tmp_path / "model")]
    assert main(["train", str(tmp_path / "in"), *options]) == 0
    assert "against automatic labels" in capsys.readouterr().out
    unseen = simulate(tmp_path / "other.mp4", replace(SCENE, seed=5))
    assert f1_of(tmp_path / "model", tmp_path / "other.mp4", unseen) > 0.5
    card = (tmp_path / "model" / "card.json").read_text()
    assert json.loads(card)["data"]["videos"] == ["clip.mp4"]
    assert tmp_path.name not in card
    assert not list((tmp_path / "home" / "training").iterdir())


def test_learns_what_the_labels_say_from_boxes_alone(tmp_path):
    """The boxes are three times too tall, so the starter gets none of them right."""

    def tall(state):
        left, top, right, bottom = state.box
        return replace(state, box=Box(left, 2 * top - bottom, right, 2 * bottom - top), shape=None, rotated=None)

    video = tmp_path / "clip.mp4"
    truth = simulate(video, SCENE)
    truth.tracks = [replace(track, detections=[*map(tall, track.detections)]) for track in truth.tracks]
    api.write_annotations(tmp_path / "clip.csv", truth)
    reports = []
    outcome = api.train(video, tmp_path / "model", api.TrainSettings(steps=100, seed=1), on_progress=reports.append)
    assert outcome.before < 10 and outcome.after > 40 and not outcome.worse
    assert outcome.held_out == 4 and len(outcome.pictures) == 3
    losses = [report.loss for report in reports if report.loss]
    assert sum(losses[-3:]) < sum(losses[:3])
    assert f1_of(outcome.path, video, truth) > 0.3


@pytest.fixture
def labelled(tmp_path, reef):
    api.write_annotations(tmp_path / "reef.csv", reef[1])
    return shutil.copy(reef[0], tmp_path)


def read_card(model_directory):
    return json.loads((model_directory / "card.json").read_text())


def test_a_seed_fixes_the_weights_even_if_the_run_is_interrupted(tmp_path, labelled, monkeypatch):
    monkeypatch.setattr("fishannot.jobs.train.CHECKPOINT_INTERVAL_S", 0)
    footage = footage_in([tmp_path / "reef.mp4"], False, print)
    footage[0].truth = dict(list(footage[0].truth.items())[:7])
    settings = api.TrainSettings(steps=4, seed=3)
    interrupted = train_model(footage, tmp_path / "resumed", settings)
    assert next(interrupted).stage == "Starting"
    next(report for report in interrupted if report.loss)
    interrupted.close()
    assert not (tmp_path / "resumed").exists()

    runs = {"other_seed": replace(settings, seed=4), "resumed": settings, "uninterrupted": settings}
    reports = {name: list(train_model(footage, tmp_path / name, runs[name])) for name in runs}
    assert [run[0].stage for run in reports.values()] == ["Starting", "Carrying on", "Starting"]
    assert [sum(report.loss is not None for report in run) for run in reports.values()] == [2, 1, 2]
    digests = {name: read_card(tmp_path / name)["sha256"] for name in runs}
    assert digests["resumed"] == digests["uninterrupted"] != digests["other_seed"]


def test_a_run_that_gains_nothing_stops_and_says_that_it_was_too_short(tmp_path, labelled, monkeypatch, capsys):
    monkeypatch.setattr(trainer, "_VALIDATION_COUNT", 10**12)
    monkeypatch.setattr(trainer.Trainer, "_compute_ap50", lambda _: 50.0)
    assert main(["train", labelled, "--minutes", "60", "--out", str(tmp_path / "model")]) == 0
    assert read_card(tmp_path / "model")["settings"]["stopped_early"]
    output = capsys.readouterr()
    assert "too short to learn" in output.err
    assert "made only 14 steps" in output.out


@pytest.mark.parametrize(("labeled_track_count", "expects_warning"), [(1, True), (3, False)])
def test_partly_labeled_frames_are_listed_before_training(tmp_path, reef, labeled_track_count, expects_warning):
    api.write_annotations(tmp_path / "reef.csv", replace(reef[1], tracks=reef[1].tracks[:labeled_track_count]))
    footage = footage_in([Path(shutil.copy(reef[0], tmp_path))], False, print)
    reports = train_model(footage, tmp_path / "model", api.TrainSettings(steps=2))
    warnings = [warning for report in takewhile(lambda x: x.loss is None, reports) for warning in report.warnings]
    assert any("look only partly labelled, among them reef.mp4 frame" in text for text in warnings) == expects_warning


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--minutes", "0"], "from 0.25 to"),
        (["--minutes", "nan"], "from 0.25 to"),
        (["--steps", "0"], "steps must be at least 1; got 0"),
        (["--from", "motion"], "no weights to start from"),
        (["--from", "nowhere"], "there is no model 'nowhere'"),
        (["--size", "large"], "starts from imagenet"),
        (["--refine", "sam"], "only training without labels"),
        (["--no-labels", "--refine", "magic"], "no refining step 'magic'"),
        (["--out", "."], "is not a model"),
    ],
)
def test_a_mistake_is_refused_before_any_training(tmp_path, labelled, capsys, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["train", labelled, "--out", "model", *options]) == 1
    assert cause in capsys.readouterr().err


def test_nothing_learns_from_a_datasets_test_split_unless_it_is_given_by_itself(tmp_path):
    survey = write_survey(tmp_path / "set", ["Train/a", "Test/b", "YOLO/c", "More/d"])
    api.write_annotations(survey / "Test" / "b.csv", api.Annotations([replace(swimmer(1, [0]), labels=[("x", 1)])], 10))
    for given, learned in ((survey, ["d", "a"]), (survey / "Test", ["b"])):
        assert [each.video.name for each in footage_in([given], True, print)] == learned
    with pytest.raises(api.FishannotError, match="2 species or more; found 1"):
        api.train_species(survey, tmp_path / "model")


def test_our_own_results_are_too_little_to_learn_from(tmp_path, reef, capsys):
    video = shutil.copy(reef[0], tmp_path)
    assert api.annotate(video, tmp_path / "reef.csv").boxes > 50
    assert main(["train", video, "--out", str(tmp_path / "model")]) == 1
    assert "needs 5 frames that a person labelled or reviewed" in capsys.readouterr().err


def test_footage_without_fish_is_explained(tmp_path):
    simulate(tmp_path / "empty.mp4", replace(SCENE, fish=0, seconds=2, weed=0, snow=0))
    with pytest.raises(api.FishannotError, match="too few to learn from"):
        api.train(tmp_path / "empty.mp4", tmp_path / "model", api.TrainSettings(no_labels=True, steps=1))


def test_frames_are_thinned_evenly_to_fit_the_memory(tmp_path, labelled, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_BYTES", 10_000_000)
    footage = footage_in([tmp_path / "reef.mp4"], False, print)
    (examples,) = gathering.labelled_examples(footage, 512 * 288, float("inf"))
    assert 8_000_000 < sum(example.nbytes for example in examples) <= 10_000_000
    assert (examples[0].index, examples[-1].index) == (0, 195)


def test_an_unreadable_video_in_a_folder_is_left_out_with_a_warning(tmp_path, labelled):
    (tmp_path / "broken.mp4").write_text("not a video")
    warnings = []
    assert [each.video.name for each in footage_in([tmp_path], False, warnings.append)] == ["reef"]
    assert "broken.mp4" in warnings[0]
