import shutil

import pytest

import fishannot
from fishannot.detection.model_registry import find_model, import_model
from fishannot.errors import OutputError, TrainingError
from fishannot.evaluation.identity import identity_score
from fishannot.jobs.footage import footage_in
from fishannot.jobs.train_tracker import train_tracker
from fishannot.model import Annotations, BoxTable, Status
from fishannot.tracking.scorer import shipped_weights
from tests.helpers import tracks_of, write_boxes


def labelled(school, folder, tracks):
    fishannot.write_annotations(folder / "a.csv", Annotations(tracks, 5))
    return shutil.copy(school[0], folder / "a.mp4")


def teach_tracker(video, out, steps, seed=0):
    """Return the progress reports. The deadline has already passed, which `steps` must override."""
    return list(train_tracker(footage_in([video], False, print), out, False, find_model("starter"), 0, steps, seed))


def test_steps_and_seed_determine_the_weights(school, tmp_path, monkeypatch):
    monkeypatch.setattr("fishannot.jobs.train_tracker._MAX_DRAWS", 2)
    table = school[1].table
    video = labelled(school, tmp_path, tracks_of(table.take(table.rows_on(0, 9))))
    for name, seed in (("first", 1), ("second", 1), ("other", 2)):
        reports = teach_tracker(video, tmp_path / name, steps=3, seed=seed)
        assert sum(report.loss is not None for report in reports) == 3
    first, second, other = (find_model(tmp_path / name).digest for name in ("first", "second", "other"))
    assert first == second != other


def test_corrections_teach_the_tracker_and_the_model_carries_it(school, tmp_path):
    """These fish leap up and down by more than their own depth, which the shipped tracker does not expect."""
    table = school[1].table
    depths = table.boxes[:, 3:] - table.boxes[:, 1:2]
    table = table._replace(boxes=table.boxes + (table.frames + table.ids)[:, None] % 2 * depths * (0, 1.5, 0, 1.5))
    video = labelled(school, tmp_path, tracks_of(table))
    assert "Link F1" in teach_tracker(video, tmp_path / "m", steps=40)[-1].outcome.text

    model, starter = import_model(tmp_path / "m"), find_model("starter")
    assert all((values == starter.weights()[name]).all() for name, values in list(model.weights().items())[:5])
    assert model.linking_weights().keys() == shipped_weights().keys()
    boxes, switches = write_boxes(tmp_path / "boxes.csv", table, 5), []
    for each in ("starter", model.path):
        fishannot.track(video, boxes, tmp_path / "out.csv", model=each, overwrite=True)
        switches.append(
            identity_score(table, BoxTable.of(fishannot.read_annotations(tmp_path / "out.csv").tracks)).switches
        )
    assert switches[1] < switches[0] / 2


def test_a_model_that_another_run_wrote_meanwhile_is_not_replaced(school, tmp_path):
    def rival(_):
        if not (tmp_path / "m").exists():
            find_model("starter").copy_to(tmp_path / "m")

    table = school[1].table
    video = labelled(school, tmp_path, tracks_of(table.take(table.rows_on(0, 12))))
    with pytest.raises(OutputError, match="already exists"):
        fishannot.train(video, tmp_path / "m", fishannot.TrainSettings(tracker=True), on_progress=rival)
    assert not find_model(tmp_path / "m").linking_weights()


def test_a_models_own_tracks_teach_nothing(school, tmp_path):
    video = labelled(school, tmp_path, tracks_of(school[1].table, Status.PROPOSED))
    with pytest.raises(TrainingError, match="that a person corrected or drew; found 0"):
        fishannot.train(video, tmp_path / "m", fishannot.TrainSettings(tracker=True))


def test_the_tracker_still_takes_the_weights_that_users_have_taught():
    assert {values.shape for name, values in shipped_weights().items() if name.endswith("first.weight")} == {(138, 128)}
    assert sum(values.size for values in shipped_weights().values()) == 2 * 53_604
