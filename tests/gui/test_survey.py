import json
import shutil

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from fishannot import Annotations, edits, write_annotations
from fishannot.model import Status
from fishannot.survey.calibration import read_calibration
from fishannot.video.writing import recording
from tests.gui.keys import LEFT, PLAIN, SHIFT
from tests.gui.test_exchange import column_of, press
from tests.helpers import RIG, named, seen_by, stereo_pictures, swimmer, write_chapters
from tests.survey.test_counts import PERIOD, POINTS, picked


def test_a_card_opens_as_deployments_and_other_chapters_can_be_joined(user, tmp_path):
    card = write_chapters(tmp_path / "card")[0].parent
    write_chapters(card, ["GH010124", "GH030124"], 20), write_chapters(card, ["MAH08", "MAH09"], 30)
    user.drop(card)
    user.told("the chapter GH020124 is missing")
    listed = ["GH010123..GH020123", "GH010124", "GH030124", "MAH08", "MAH09"]
    assert [path.stem for path in user.window.catalogue.paths] == listed and len(user.window.session.grid) == 20
    user.go_to(15)
    user.window.commands["join"].trigger()
    with user.dialog() as dialog:
        dialog.first.setCurrentText("MAH08.MP4")
    user.wait(lambda: user.clip.video.name == "MAH08..MAH09")
    user.quit(), user.start(), user.drop(card)
    assert [path.stem for path in user.window.catalogue.paths] == [*listed[:3], "MAH08..MAH09"]


def test_confirming_maxn_shows_every_fish_takes_clicks_and_reaches_the_table(user, numbered, tmp_path):
    user.drop(numbered)
    user.stock(
        *(named(swimmer(k, range(k * 2, 8), 10 + 20 * k), "cod") for k in range(3)),
        *(swimmer(3, range(9), 75, 0.2), named(swimmer(4, range(12, 16)), "ling")),
    )
    session, panel = user.window.session, user.window.counts
    session.set_unticked(["cod"])
    user.press("Ctrl+M")
    assert list(zip(column_of(panel.table, 1), column_of(panel.table, 0), strict=True)) == [("cod", "3"), ("ling", "1")]
    user.click(panel.begin)
    user.press("Esc")
    assert not session.counting
    user.click(panel.begin)
    user.wait(lambda: user.window.player.frame == 4 and user.window.player.shown.still)
    assert len(user.window.canvas.surface.fish()) == 4
    user.click(user.on_fish(2), user.on_fish(1), user.on_fish(3), (150, 60))
    assert column_of(panel.table, 0)[0] == "3" and session.tracks[3].species == "cod" and 2 not in session.tracks
    user.press("Y")
    user.wait(lambda: user.window.player.frame == 12)
    user.answer("25")
    user.click(user.on_fish(4), keys=SHIFT)
    user.come_back()
    user.press("Y")
    user.told("confirmed for 2 of 2 species")
    assert user.window.canvas.tool == "select" and not session.is_drawn(0)
    user.click(panel.export)
    with user.dialog() as dialog:
        dialog.folder.setText(str(tmp_path / "out"))
    with user.dialog() as family_dialog:
        assert not (tmp_path / "out" / f"{numbered.parent.name}_Count.csv").exists()
        assert picked(tmp_path / "out" / "maxn.csv", "label", "maxn", "confirmed") == [
            ("ling", "25", "TRUE"),
            ("cod", "3", "TRUE"),
        ]
        family_dialog.fields["cod"].setText("Gadidae")
        family_dialog.fields["ling"].setText("Lotidae")
    user.wait(lambda: not user.window.surveyor.busy)
    count_table = tmp_path / "out" / f"{numbered.parent.name}_Count.csv"
    assert picked(count_table, "family", "count") == [("Gadidae", "3"), ("Lotidae", "25")]


def export_counts(user, output_directory):
    user.window.commands["export_counts"].trigger()
    with user.dialog() as dialog:
        dialog.folder.setText(str(output_directory))
    user.told("tables of 1 deployment")
    return output_directory / "maxn.csv"


def test_skipping_one_species_and_confirming_another_confirms_only_that_one(user, numbered, tmp_path):
    user.drop(numbered)
    labels = ("Gadidae", "Gadidae", "Lotidae")
    user.stock(*(named(swimmer(k, range(8), 10 + 20 * k), label) for k, label in enumerate(labels)))
    user.press("Ctrl+M")
    user.click(user.window.counts.begin)
    user.press("Down", "Y")
    user.told("confirmed for 1 of 2 species")
    assert user.clip.reviewed() == []
    maxn_path = export_counts(user, tmp_path / "out")
    assert picked(maxn_path, "label", "confirmed") == [("Gadidae", "FALSE"), ("Lotidae", "TRUE")]


def test_an_unfinished_run_shows_a_lower_bound_and_does_not_displace_a_reviewed_file(user, numbered, tmp_path):
    video_path = shutil.copy(numbered, tmp_path / "clip.mp4")
    cod = named(swimmer(0, range(20), 70, status=Status.EDITED), "Gadidae")
    write_annotations(tmp_path / "clip.csv", Annotations([cod], 5, [range(20)]))
    user.drop(video_path)
    user.window.session.refresh(edits.RunResults(user.clip).add([swimmer(0, range(3)), swimmer(1, [1], 40)], settled=5))
    user.press("Ctrl+M")
    panel = user.window.counts
    assert column_of(panel.table, 0) == ["≥ 2"]
    assert "Unfinished" in panel.facts.text() and "clip.csv" in panel.facts.text()
    assert "unfinished" in user.window.videos.list.item(0).text()
    assert picked(export_counts(user, tmp_path / "out"), "label", "maxn", "complete") == [("Gadidae", "1", "TRUE")]


def test_labels_that_spell_one_taxon_are_counted_and_confirmed_as_one(user, numbered):
    user.drop(numbered)
    labels = ("Gadus morhua", "gadus_morhua", "ling")
    user.stock(*(named(swimmer(k, range(8), 10 + 20 * k), label) for k, label in enumerate(labels)))
    user.press("Ctrl+M")
    table = user.window.counts.table
    assert (column_of(table, 1), column_of(table, 0)) == (["Gadus morhua", "ling"], ["2", "1"])
    species_list = user.window.species.list
    assert user.window.species.names == ["Gadus morhua", "ling"] and species_list.topLevelItem(0).text(2) == "2"
    user.window.session.set_unticked(["Gadus morhua"])
    assert list(user.window.session.shown) == [2]
    user.click(user.window.counts.begin)
    assert set(user.window.canvas.in_hand.counted()) == {0, 1}
    user.press("Y")
    assert column_of(table, 2)[0] == "✓" and user.clip.summary(1).species == "gadus_morhua"


def test_the_period_is_proposed_confirmed_and_limits_the_counts(user, reef):
    user.drop(reef[0])
    user.stock(swimmer(0, range(3)), swimmer(1, range(20), 40))
    user.press("Ctrl+M")
    user.click((panel := user.window.counts).period)
    with user.dialog() as dialog:
        user.wait(lambda: "lay still" in dialog.news.text())
        assert dialog.start.text() == "0:00.00" and dialog.end.text()
        dialog.start.setText("1")
    assert column_of(panel.table, 0) == ["1"] and panel.period.text().startswith("Period: 0:01 to")
    user.press("Ctrl+Z")
    assert column_of(panel.table, 0) == ["2"]
    user.window.commands["period_start"].trigger()
    assert "no end" in panel.facts.text() and column_of(panel.table, 0) == []


def test_eventmeasure_points_periods_and_species_lists_import(user, tmp_path, monkeypatch):
    card = write_chapters(tmp_path / "card")[0].parent
    (points := tmp_path / "Points.txt").write_text(POINTS), (period := tmp_path / "Period.txt").write_text(PERIOD)
    user.drop(card, points, period)
    with user.dialog() as preview:
        assert "4 tracks" in preview.summary.text() and "will start at 1.0 s" in preview.notes.toPlainText()
    counts = user.window.counter.tally.counts
    assert [(x.species, x.max_n, x.peak) for x in counts] == [("Gadus morhua", 3, 66), ("Labridae sp1", 1, 66)]
    (tmp_path / "list.csv").write_text("family,genus,species,code\nLotidae,Molva,molva,9\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "list.csv"), ""))
    user.window.commands["species_list"].trigger()
    assert user.clip.vocabulary.current.of("Molva molva").taxon == ("Lotidae", "Molva", "molva", "9")
    assert "Molva molva" in user.window.session.species_names()


def test_a_scale_is_drawn_and_a_fish_measured_by_it(editor):
    editor.window.commands["set_scale"].trigger()
    editor.answer("500")
    editor.drag((20, 80), (120, 80))
    editor.told("The scale is set")
    editor.press("3")
    editor.drag((6, 16), (36, 16))
    editor.press("Shift+L")
    assert editor.state(0, 0).details.length == pytest.approx(150, abs=3)


def test_a_fish_is_measured_in_stereo_with_a_proposed_match(user, tmp_path):
    (tmp_path / "rig.json").write_text(json.dumps(RIG))
    rig, fish = read_calibration(tmp_path / "rig.json"), ((-50, 60, 2000), (250, 60, 2000))
    for name, picture, delay in zip(("left", "right"), stereo_pictures(rig, fish), (0, 4), strict=True):
        with recording(tmp_path / f"{name}.mp4", 10, (640, 360)) as write:
            for index in range(8):
                write(picture if index == delay else picture * 0)
    user.drop(tmp_path / "left.mp4")
    user.press("Ctrl+L")
    with user.dialog() as pairing:
        pairing.right.setText("right.mp4"), pairing.calibration.setText("rig.json"), pairing.offset.setValue(4)
        (tmp_path / "rig.json").write_text(json.dumps(RIG | {"T": [mm / 10 for mm in RIG["T"]]}))
        press(pairing, "Pair")
        assert "choose its unit" in pairing.problem.text()
        pairing.unit.setCurrentText("centimetres")
        four_terms = {name: RIG[name][:4] for name in ("dist_L", "dist_R")}
        (tmp_path / "rig.json").write_text(json.dumps(RIG | four_terms | {"T": [mm / 10 for mm in RIG["T"]]}))
        press(pairing, "Pair")
        assert "choose its lens model" in pairing.problem.text()
        pairing.lens_model.setCurrentText("pinhole")
    dialog = user.window.measuring
    user.wait(lambda: dialog.left.pixels is not None)
    for end in seen_by(rig, fish)[0]:
        QTest.mouseClick(dialog.left, LEFT, PLAIN, dialog.left.view.map(QPointF(*end)).toPoint())
    user.wait(dialog.keep.isEnabled)
    press(dialog, "Keep this length")
    [track] = user.clip.tracks()
    assert track.detections[0].details.length == pytest.approx(300, abs=8) and track.status is Status.EDITED
    dialog.offset.setValue(50)
    user.wait(lambda: "has no frame 50" in dialog.result_line.text())
    assert not dialog.keep.isEnabled()
