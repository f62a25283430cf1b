import shutil
from functools import partial
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from fishannot.detection import model_registry
from fishannot.jobs.settings import TrainSettings
from fishannot.training.reports import Outcome, TrainingProgress
from fishannot_resources import STARTER
from tests.helpers import stock, swimmer, tracks_of


def push(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=widget.rect().adjusted(8, 8, 0, 0).topLeft())


def open_dialog(user):
    user.click("train")
    dialog = user.window.training
    user.wait(lambda: dialog.setup.videos.count() and "Opening" not in dialog.setup.note.text())
    return dialog


def listed_models(user):
    menu = next(menu for menu in user.window.findChildren(QMenu) if menu.title() == "&Models")
    menu.aboutToShow.emit()
    return {action.text(): action for action in menu.actions() if action.isCheckable()}


def chosen(user):
    return [text for text, action in listed_models(user).items() if action.isChecked()]


def test_too_little_data_is_explained_before_the_start(user, numbered):
    user.drop(numbered)
    dialog = open_dialog(user)
    assert dialog.setup.without_labels.isChecked() and dialog.start.isEnabled()
    push(dialog.setup.with_labels)
    assert "found 0 frames, 0 with fish" in dialog.setup.note.text() and not dialog.start.isEnabled()
    dialog.setup.videos.item(0).setCheckState(Qt.CheckState.Unchecked)
    assert "at least one video" in dialog.setup.note.text()


def test_labels_beside_a_video_count_with_the_work_done_here(user, numbered, tmp_path):
    (tmp_path / "a.csv").write_text("# metadata,fps: 5\n1,,7,10,10,30,30,1,-1,cod,1\n")
    user.drop(shutil.copy(numbered, tmp_path / "a.mp4"))
    user.press("C")
    assert "2 labelled frames" in open_dialog(user).setup.videos.item(0).text()


def test_review_train_cancel_and_resume(user, reef, monkeypatch):
    monkeypatch.setattr("fishannot_app.dialogs.train.TrainSettings", partial(TrainSettings, steps=10))
    user.drop(reef[0])
    user.click("annotate")
    user.told("Auto-annotate found")
    user.window.commands["all_reviewed"].trigger()
    dialog = open_dialog(user)
    assert "40 labelled frames" in dialog.setup.videos.item(0).text() and dialog.setup.with_labels.isChecked()
    push(dialog.start)
    user.wait(lambda: dialog.running.losses and not dialog.running.examples.pictures[0].image.isNull())
    push(dialog.cancel)
    assert dialog.start.text() == "Resume" and not model_registry.own_models()
    push(dialog.start)
    user.wait(dialog.outcome.isVisible)
    (model,) = model_registry.own_models()
    assert "before" in dialog.outcome.figures.text() and not dialog.outcome.after.pictures[0].image.isNull()
    assert model.name in listed_models(user)
    assert "too short" in dialog.outcome.verdict.text()
    assert chosen(user) == ["Starter"]


@pytest.mark.parametrize(("after", "default"), [(60, "Starter"), (80, "new")])
def test_only_a_model_that_is_no_worse_becomes_the_default(user, numbered, after, default):
    user.drop(numbered)
    open_dialog(user).hide()
    path = shutil.copytree(STARTER, model_registry.free_place("new"))
    user.window.trainer.progressed.emit(TrainingProgress("Done", outcome=Outcome(path, 70, after, 3, True)))
    user.told(f"70.0 before, {after}.0 after")
    user.quit()
    user.start()
    assert chosen(user) == [default]


def test_import_choose_and_export(user, tmp_path, monkeypatch):
    def pick(folder):
        monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(folder))

    pick(tmp_path)
    user.window.commands["import_model"].trigger()
    user.told("is not a fishannot model")
    pick(shutil.copytree(STARTER, tmp_path / "cod & <b>ling"))
    user.window.commands["import_model"].trigger()
    assert chosen(user) == ["cod && _b_ling"]
    pick(tmp_path / "stick")
    user.window.commands["export_model"].trigger()
    assert (
        model_registry.find_model(tmp_path / "stick" / "cod & _b_ling").card
        == model_registry.find_model("starter").card
    )
    listed_models(user)["Motion alone"].trigger()
    assert not user.window.commands["export_model"].isEnabled()
    listed_models(user)["cod && _b_ling"].trigger()
    assert Path(user.window.runner.settings.model) == model_registry.own_models()[0]


def test_go_to_a_suggested_frame_and_mark_it(user, numbered):
    user.drop(numbered)
    stock(user.clip, swimmer(0, range(12, 16), confidence=0.55))
    user.window.session.show_clip(user.clip)
    user.press("W")
    user.wait(lambda: user.window.player.shown.position in range(12, 16))
    frame = user.window.player.frame
    user.press("C")
    assert user.clip.reviewed() == [range(frame, frame + 1)]
    user.press("C")
    assert user.clip.reviewed() == []


def test_the_dialog_teaches_the_tracker_from_imported_tracks(user, school):
    user.drop(school[0])
    dialog = open_dialog(user)
    push(dialog.setup.tracker)
    assert "found 0" in dialog.setup.note.text() and not dialog.start.isEnabled()
    dialog.hide()
    stock(user.clip, *tracks_of(school[1].table.take(school[1].frames < 24)))
    dialog = open_dialog(user)
    assert "corrected tracks" in dialog.setup.videos.item(0).text()
    push(dialog.start)
    user.wait(dialog.outcome.isVisible)
    assert "Link F1" in dialog.outcome.figures.text()
    assert model_registry.find_model(model_registry.own_models()[0]).linking_weights()
