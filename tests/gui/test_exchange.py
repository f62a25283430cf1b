import json
import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from fishannot import Annotations, Project, convert, edits, open_video, write_annotations
from fishannot.datasets.staging import MANIFEST
from fishannot.model import Status
from fishannot_app.background.releaser import Releaser
from tests.formats.foreign_files import format_biigle
from tests.gui.keys import LEFT, PLAIN
from tests.gui.widgets import press
from tests.helpers import lines_of, swimmer, write_survey


def click_cell(table, row, column=1):
    QApplication.processEvents()
    QTest.mouseClick(table.viewport(), LEFT, PLAIN, table.visualRect(table.model().index(row, column)).center())


def column_of(table, column):
    return [table.model().index(row, column).data() for row in range(table.model().rowCount())]


def test_an_import_is_shown_first_asks_for_a_missing_rate_and_is_one_undo_step(user, numbered, tmp_path):
    (tmp_path / "a.csv").write_text("4,00:00:03.000000,30,1,2,30,40,1,-1,cod,1\n5,00:00:04.000000,40,1,2,30,40,1,-1\n")
    user.drop(numbered, tmp_path / "a.csv")
    with user.dialog() as preview:
        assert preview.rate.isVisible() and preview.rate.value() == 10 and lines_of(user.clip) == {}
        assert "1 track, 1 box" in preview.summary.text() and "one frame past the end" in preview.notes.toPlainText()
        preview.rate.setValue(15)
        assert "2 tracks" in preview.summary.text() and "from 5 to 15 Hz" in preview.notes.toPlainText()
    user.told("Imported 2 tracks")
    assert (user.window.session.grid.rate, lines_of(user.clip)) == (15, {4: {30: 2}, 5: {40: 2}})
    user.press("Ctrl+Z")
    assert (user.clip.grid.rate, lines_of(user.clip)) == (5, {})


def test_a_report_is_previewed_on_the_video_that_it_names_without_asking_for_a_rate(user, tmp_path):
    survey = write_survey(tmp_path / "survey", ["a", "b"])
    rows = [(1, "cod", "Circle", [[30, 20, 9], [40, 20, 9]], [0.2, 0.3]), (2, "murky", "WholeFrame", [], [0])]
    (tmp_path / "report.csv").write_text(format_biigle(rows, "b.mp4"))
    user.drop(survey / "a.mp4", survey / "b.mp4", tmp_path / "report.csv")
    with user.dialog() as preview:
        assert not preview.rate.isVisible() and "1 track, 4 boxes" in preview.summary.text()
        assert "whole-frame annotations were left out" in preview.notes.toPlainText()
    user.drop(survey / "b.mp4")
    assert list(lines_of(user.clip)[1]) == [6, 7, 8, 9]


def test_a_rate_that_nothing_suggests_must_be_typed(user, numbered, tmp_path):
    (tmp_path / "a.csv").write_text("4,,3,1,2,30,40,1,-1,cod,1\n")
    user.drop(numbered, tmp_path / "a.csv")
    with user.dialog() as preview:
        pass
    assert "Type the annotation rate" in preview.problem.text() and lines_of(user.clip) == {}
    with user.dialog():
        QTest.keyClicks(preview.rate, "10")
    assert (user.clip.grid.rate, lines_of(user.clip)) == (10, {4: {3: 2}})


def test_a_file_goes_to_the_listed_video_that_it_is_named_for(user, tmp_path):
    survey = write_survey(tmp_path / "survey", ["a", "b"])
    user.drop(survey / "a.mp4", survey / "b.mp4", survey / "b.csv")
    with user.dialog():
        pass
    assert (user.clip.video.name, lines_of(user.clip)) == ("a", {})
    user.drop(survey / "b.mp4")
    assert list(lines_of(user.clip)) == [1]


def test_rows_past_the_end_get_the_rate_that_fits_and_cancel_changes_nothing(editor, tmp_path):
    (tmp_path / "a.csv").write_text("# metadata,fps: 5\n" + "".join(f"1,,{k},1,2,30,40,1,-1\n" for k in range(120)))
    before = lines_of(editor.clip)
    editor.drop(tmp_path / "a.csv")
    editor.wait(QApplication.activeModalWidget)
    preview = QApplication.activeModalWidget()
    assert preview.rate.value() == 30 and "That removes 4 proposed tracks" in preview.notes.toPlainText()
    press(preview, "Cancel")
    assert lines_of(editor.clip) == before


def test_a_file_of_several_videos_goes_to_each_by_name(user, tmp_path):
    survey = write_survey(tmp_path / "survey", ["a", "b", "c"])
    together = convert(survey, tmp_path / "all.json").path
    user.drop(survey / "a.mp4", survey / "b.mp4", together)
    with user.dialog() as preview:
        assert "the video c is not open" in preview.notes.toPlainText()
    user.told("Imported 2 tracks")
    user.drop(survey / "b.mp4")
    assert list(lines_of(user.clip)) == [1]


@pytest.mark.parametrize(
    ("kind", "name", "made"), [("MOTChallenge results", "out", "out.txt"), ("YOLO masks", "y", "y/data.yaml")]
)
def test_an_export_says_what_its_format_left_out(editor, tmp_path, monkeypatch, kind, name, made):
    def choose(dialog):
        dialog.selectNameFilter(chosen := next(each for each in dialog.nameFilters() if each.startswith(kind)))
        dialog.filterSelected.emit(chosen)
        dialog.selectFile(str(tmp_path / name))
        return True

    monkeypatch.setattr(QFileDialog, "exec", choose)
    editor.click("export")
    editor.told("has no place for these")
    assert "Exported 3 tracks" in editor.window.notice.text.text() and (tmp_path / made).is_file()


def test_a_dataset_folder_opens_as_a_project_whose_test_videos_are_kept_from_training(user, tmp_path):
    folder = write_survey(tmp_path / "set", ["Train/a", "Test/b"])
    (folder / "Test" / "b.csv").write_text("3,,1,1,2,30,40,1,-1,ling,1\n")
    user.drop(folder)
    with user.dialog() as dialog:
        assert "2 videos (1 in Train, 1 in Test)" in dialog.summary.text() and dialog.rate.isVisible()
        press(dialog, "Make the project")
        assert "Type the annotation rate" in dialog.problem.text()
        dialog.rate.setValue(6)
    user.told("Imported 2 tracks into set.fishannot")
    assert (user.window.catalogue.project, user.clip.placing.split) == (tmp_path / "set.fishannot", "Train")
    user.window.catalogue.show(folder / "Test" / "b.mp4")
    user.wait(lambda: user.clip.video.name == "b")
    assert (user.clip.placing.split, user.clip.grid.rate, lines_of(user.clip)) == ("Test", 6, {3: {1: 2}})
    user.window.show_training()
    user.wait(lambda: user.window.training.setup.videos.count() == 2)
    assert [each.video.name for each in user.window.training.setup.chosen] == ["a"]


def test_a_release_is_checked_mended_adjusted_and_written(user, tmp_path, monkeypatch):
    survey = write_survey(tmp_path / "survey")
    user.drop(survey)
    user.stock(swimmer(0, range(4)), swimmer(1, [3], y=500))
    user.window.session.edit(edits.accept_tracks, [0, 1])
    user.window.catalogue.show(survey / "west-2.mp4")
    user.wait(lambda: user.clip.video.name == "west-2")
    user.press("Ctrl+Shift+E")
    dialog = user.window.releasing

    def settle():
        user.wait(lambda: dialog.isVisible() and dialog.releaser.draft and not dialog.releaser.busy)

    settle()
    assert column_of(dialog.videos, 3) == ["both"] + ["its file"] * 5 and not dialog.export.isEnabled()
    dialog.tabs.setCurrentIndex(2)
    click_cell(dialog.checks.table, 0)
    user.wait(lambda: user.clip.video.name == "north-1" and user.window.player.frame == 3)
    assert user.window.session.selected == 1 and not dialog.isVisible()
    user.come_back()
    user.press("Delete")
    user.click(user.window.places.back)
    settle()

    dialog.tabs.setCurrentIndex(0)
    before = column_of(dialog.videos, 0)
    click_cell(dialog.videos, row := before.index("Train"), 0)
    settle()
    assert (splits := column_of(dialog.videos, 0)) == [*before[:row], "Test", *before[row + 1 :]]
    dialog.tabs.setCurrentIndex(1)
    click_cell(dialog.species, column_of(dialog.species, 1).index("pout"), 2)
    QTest.keyClicks(dialog.focusWidget(), "cod")
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    user.wait(lambda: dialog.releaser.settings.rename)
    dialog.options.licence.setEditText("CC0 1.0")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    press(dialog, "Export…")
    user.wait(lambda: "read them back" in dialog.status.text())
    card = json.loads((tmp_path / "Fish tracks 1.0" / "dataset.json").read_text())
    assert [x["split"] for x in sorted(card["videos"], key=lambda x: x["name"])] == splits
    assert (card["licence"], card["renamed"], user.clip.placing.split) == ("CC0 1.0", {"pout": "cod"}, splits[0])


def test_a_cancelled_release_leaves_nothing(user, tmp_path, monkeypatch):
    user.drop(write_survey(tmp_path / "survey"))
    user.window.show_release()
    dialog, place = user.window.releasing, tmp_path / "place"
    user.wait(dialog.export.isEnabled)
    place.mkdir(), (place / "other").touch()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(place))
    press(dialog, "Export…")
    user.wait(lambda: len(list(place.iterdir())) > 1)
    press(dialog, "Cancel")
    user.wait(lambda: list(place.iterdir()) == [place / "other"])


def test_scoring_shows_figures_and_curves_and_each_error_leads_to_its_place(editor, tmp_path):
    truth = [swimmer(0, range(32), step=3), swimmer(1, range(32), y=50, step=3)]
    write_annotations(tmp_path / "truth.csv", Annotations(truth))
    editor.window.commands["score"].trigger()
    dialog = editor.window.scoring
    dialog.setup.truth.path.setText(str(tmp_path / "truth.csv"))
    press(dialog, "Score")
    editor.wait(dialog.setup.asking.isVisible)
    dialog.setup.rate.setValue(10)
    editor.wait(dialog.start.isVisible)
    press(dialog, "Score")
    editor.wait(lambda: dialog.outcome)
    result = dialog.outcome
    assert result.scores.counts["recall"] == pytest.approx(100 * 29 / 32) and len(result.plots) == 3
    assert column_of(result.errors.table, 1) == ["fish 0 passes to track 2", "fish 0, 3 frames"]
    result.tabs.setCurrentIndex(1)
    click_cell(result.errors.table, 0)
    editor.wait(lambda: editor.window.player.frame == 9)
    assert editor.window.session.selected == 2 and len(editor.window.session.pointers) == 2


def test_a_model_is_scored_without_touching_the_work(user, reef, tmp_path):
    write_annotations(tmp_path / "reef.csv", reef[1])
    user.drop(shutil.copy(reef[0], tmp_path))
    user.window.commands["score"].trigger()
    press(dialog := user.window.scoring, "Score")
    user.wait(lambda: dialog.outcome)
    assert dialog.outcome.scores.masks["ap50"] > 70 and not user.window.session.tracks


def drafted(user):
    user.window.show_release()
    releaser = user.window.releasing.releaser
    user.wait(lambda: releaser.draft and not releaser.busy)
    return {each.annotations.name: (each.placing.split, each.tracks.box_count) for each in releaser.draft.videos}


def test_a_release_keeps_a_folders_splits_and_never_brings_back_deleted_work(user, tmp_path):
    folder = write_survey(tmp_path / "set", ["Train/a", "Test/b"])
    (folder / "Train" / "a.csv").write_text("#meta fps=5\n3,,1,1,2,30,40,1,-1,ling,1\n")
    shutil.copy(folder / "Train" / "a.mp4", folder / "Train" / "copy.mp4")
    user.drop(*folder.glob("Train/a.*"), folder / "Train" / "copy.mp4", folder / "Test")
    with user.dialog():
        pass
    assert drafted(user) == {"a": ("Train", 1), "copy": ("Train", 1), "b": ("Test", 6)}
    user.window.session.edit(edits.delete_track, 3)
    user.window.releasing.releaser.refresh()
    user.wait(lambda: column_of(user.window.releasing.videos, 5) == ["0", "6", "0"])


def test_accepting_problems_covers_those_alone_and_a_failure_is_shown(editor, tmp_path, monkeypatch):
    editor.stock(swimmer(8, [3], y=500, status=Status.EDITED))
    drafted(editor)
    (dialog := editor.window.releasing).despite.setChecked(True)
    editor.wait(dialog.export.isEnabled)
    (tmp_path / "Fish tracks 1.0").touch()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    press(dialog, "Export…")
    assert "Nothing was written" in dialog.status.text()
    (tmp_path / "Fish tracks 1.0").unlink()
    editor.stock(swimmer(9, [3], y=600, status=Status.EDITED))
    press(dialog, "Export…")
    editor.wait(lambda: "see the Checks tab" in dialog.status.text() and not dialog.releaser.busy)
    assert not dialog.despite.isChecked() and not dialog.releaser.writer.busy and not list(tmp_path.glob("*Fish*"))


def test_a_release_that_outlasts_its_project_adds_nothing_to_the_next(user, tmp_path, numbered):
    with Project(other := tmp_path / "other.fishannot", create=True) as project:
        project.clip(open_video(numbered))
    user.drop(write_survey(tmp_path / "survey", ["a", "b"]))
    drafted(user)
    (releaser := user.window.releasing.releaser).write(tmp_path / "out")
    user.wait(lambda: releaser.writer.busy)
    user.drop(other)
    user.wait(lambda: not releaser.writer.busy)
    assert (tmp_path / "out" / "README.md").exists() and user.window.catalogue.workspace.open_project(other) == [
        numbered
    ]


def test_an_earlier_release_is_replaced_only_on_request(editor, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    editor.window.show_release()
    dialog, written = editor.window.releasing, []
    monkeypatch.setattr("fishannot_app.dialogs.release.check_place", lambda *_, **__: None)
    monkeypatch.setattr(dialog.releaser, "write", written.append)
    (tmp_path / "out").mkdir(), (tmp_path / "out" / MANIFEST).touch()
    editor.wait(dialog.export.isEnabled)
    press(dialog, "Export…")
    with editor.dialog():
        pass
    assert not written
    press(dialog, "Export…")
    press(QApplication.activeModalWidget(), "Replace")
    assert written == [tmp_path / "out"]


def test_a_test_folder_is_kept_from_training_without_a_project_too(user, tmp_path):
    user.window.catalogue.add([write_survey(tmp_path / "set", ["Train/a", "Test/b"])])
    user.wait(lambda: user.clip)
    found, ended = {}, []
    user.window.trainer.survey(lambda x, _, for_testing: found.update({x.video.name: for_testing}), ended.append)
    user.wait(lambda: ended)
    assert found == {"a": False, "b": True}


def test_moving_a_chapter_in_a_release_moves_its_recording(user, tmp_path):
    user.drop(write_survey(tmp_path / "card", ["GH010001", "GH020001", "other"]))
    user.window.show_release()
    releaser = user.window.findChild(Releaser)
    user.wait(lambda: releaser.draft and not releaser.busy)
    for split in ("Test", "Train"):
        releaser.place((first := releaser.draft.videos[0]).video.path, first.placing._replace(split=split))
        user.wait(lambda: not releaser.busy)
        assert [x.placing.split for x in releaser.draft.videos[:2]] == [split, split]
