"""The tutorial's steps and the page of keys. To write the manual's pictures and that page afresh:

pytest tests/gui/test_manual.py --write-manual
"""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from fishannot.detection import model_registry
from fishannot.jobs.settings import TrainSettings
from fishannot.simulation import demo_clip
from fishannot_app.actions import MENUS
from tests.gui.widgets import press

DOCS = Path(__file__).parents[2] / "docs"
KEYS = """# Keys

Ctrl+K lists these and every other action in the window, and runs the one you type. On macOS, Ctrl is ⌘.
[The window](window.md) and [Editing](editing.md) cover the mouse.
"""


@pytest.fixture
def writes(request):
    return request.config.getoption("--write-manual")


def test_the_page_of_keys_is_the_table_of_actions(qapp, writes):
    lines = [KEYS]
    for menu, groups in MENUS.items():
        keyed = [action for group in groups for action in group if action.keys]
        lines += [f"## {menu.replace('&', '')}\n", "| key | action |", "|---|---|"] * bool(keyed)
        for action in keyed:
            keys = " or ".join(f"`{QKeySequence(key).toString()}`" for key in action.keys.split())
            lines.append(f"| {keys} | {action.title.replace('&&', '&').rstrip('…')} |")
        lines += [""] * bool(keyed)
    if writes:
        (DOCS / "keys.md").write_text("\n".join(lines), "utf-8")
    assert (DOCS / "keys.md").read_text("utf-8") == "\n".join(lines)


def test_the_tutorial(user, writes, tmp_path, monkeypatch):
    window, session, text = user.window, user.window.session, (DOCS / "tutorial.md").read_text("utf-8")

    def shot(name, widget=window):
        assert f"(pictures/{name}.png)" in text and (writes or (DOCS / "pictures" / f"{name}.png").exists())
        if writes:
            window.notice.hide()
            user.qtbot.wait(500)
            widget.grab().save(str(DOCS / "pictures" / f"{name}.png"))

    def choose(menu, name):
        command = window.commands[name]
        assert f"**{menu} > {command.text().rstrip('…')}**" in text and command in window.commands.menus[menu].actions()
        command.trigger()

    user.drop(demo_clip())
    user.click("annotate")
    user.told("Auto-annotate found")
    counts = window.timeline.places.counts
    user.go_to(frame := int(np.median(np.flatnonzero(counts == counts.max()))))
    a, b, *_ = (fish.track_id for fish in window.canvas.surface.fish())
    user.click(user.on_fish(a))
    shot("window")

    before = user.clip.detections_on(frame)
    user.hold(user.on_fish(a), user.on_fish(b))
    shot("swap")
    user.let_go()
    assert user.clip.detections_on(frame)[a] == before[b]
    user.press("Ctrl+Z")

    user.click("review")
    user.wait(lambda: not window.reviewer.busy and window.tabs.currentWidget() is window.review)
    shot("review")
    user.press("Esc")
    assert not session.in_review

    user.click("gallery")
    user.wait(lambda: window.gallery.on_page and all(map(window.gallery.portraits.of, window.gallery.on_page)))
    user.click(user.on_card(0))
    user.click(user.on_card(2), keys=Qt.KeyboardModifier.ControlModifier)
    user.click(window.gallery.species)
    user.type("snapper")
    user.press("Return")
    assert [track.species for track in session.shown.values()].count("snapper") == 2
    shot("gallery")
    user.click("gallery")

    choose("Train", "all_reviewed")
    user.click("train")
    training = window.training
    user.wait(lambda: training.setup.with_labels.isChecked() and training.start.isEnabled())
    monkeypatch.setattr("fishannot_app.dialogs.train.TrainSettings", partial(TrainSettings, steps=80 if writes else 2))
    QTest.mouseClick(training.start, Qt.MouseButton.LeftButton)
    user.wait(lambda: training.running.losses)
    user.wait(training.outcome.isVisible)
    assert model_registry.own_models()
    shot("train", training)
    training.close()
    user.come_back()

    choose("File", "release")
    releasing, tracks = window.releasing, len(session.shown)
    user.wait(lambda: releasing.releaser.draft and not releasing.releaser.busy)
    releasing.options.licence.setEditText("CC BY 4.0")
    user.wait(lambda: releasing.export.isEnabled())
    shot("release", releasing)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    press(releasing, "Export…")
    user.wait(lambda: "read them back" in releasing.status.text())
    releasing.close()
    user.come_back()
    user.drop(tmp_path / "Fish tracks 1.0")
    with user.dialog():
        pass
    user.told(f"Imported {tracks} tracks")
    assert [track.species for track in session.shown.values()].count("snapper") == 2
