import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog

from fishannot import Project, open_video
from fishannot.datasets.staging import staged
from fishannot.detection import model_registry
from fishannot.errors import ProjectError
from tests.breaking.test_damage import alarm_in
from tests.helpers import contents, lines_of, swimmer, write_numbered

resource = pytest.importorskip("resource")


@contextmanager
def full_disk(room=100):
    """No file can be written past this many bytes, here or in a job."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def save_as(monkeypatch, user, path, kind=0):
    monkeypatch.setattr(user.window.files, "_ask_save", lambda title, stem, kinds: (path, list(kinds)[kind]))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path.parent))


def backed_up(user):
    user.window.catalogue.workspace._copier.submit(int).result()


def test_on_a_full_disk_an_edit_is_refused_whole_and_works_once_there_is_room(editor):
    before = contents(editor.clip)
    editor.click(editor.on_fish(0))
    backed_up(editor)
    with full_disk():
        for key in ("Delete", "Ctrl+Z", "C"):
            editor.window.notice.hide()
            editor.press(key)
            editor.told("could not be saved")
        editor.window.catalogue.backing_up.timeout.emit()
        assert "backup could not be made" in alarm_in(editor)
    assert contents(editor.clip) == before and 0 in editor.window.session.shown
    editor.press("Delete")
    assert 0 not in lines_of(editor.clip)


@pytest.mark.parametrize(
    ("command", "name", "kind"),
    [
        ("export", "a.csv", 0),
        ("export", "a", -1),
        ("save_frame", "a.png", 0),
        ("save_range", "a.mp4", 0),
        ("export_model", "a", 0),
        ("project", "a.fishannot", 0),
    ],
)
def test_on_a_full_disk_nothing_is_left_half_written(editor, tmp_path, monkeypatch, command, name, kind):
    (out := tmp_path / "out").mkdir()
    before = contents(editor.clip)
    save_as(monkeypatch, editor, out / name, kind)
    backed_up(editor)
    with full_disk():
        editor.window.commands[command].trigger()
        editor.told("cannot be")
        editor.wait(lambda: not editor.window.files.exporter.busy)
    assert [path.name for path in out.iterdir() if path.suffix != ".lock"] == [] and contents(editor.clip) == before


def test_a_run_on_a_full_disk_stops_with_the_reason(user, reef):
    user.drop(reef[0])
    backed_up(user)
    with full_disk():
        user.click("annotate")
        user.told("could not be saved")
    user.wait(lambda: not multiprocessing.active_children())
    assert not user.window.runner.busy and not user.clip.summaries()


def test_a_folder_that_a_killed_export_began_is_cleared_by_the_next_but_a_live_one_is_not(tmp_path):
    with staged(tmp_path / "live", False) as live:
        (live / "a.txt").write_text("half")
        shutil.copytree(live.parent, tmp_path / ".killed.partial")
        (bare := tmp_path / ".killed at once.partial").mkdir()
        os.utime(bare, (0, 0))
        with staged(tmp_path / "next", False):
            pass
    assert {path.name for path in tmp_path.iterdir()} == {"live", "next"} and (tmp_path / "live" / "a.txt").exists()


IN_A_READ_ONLY_FOLDER = """
import sys
from contextlib import closing
from pathlib import Path
from fishannot import FishannotError, edits, open_video
from fishannot.cli import main
from fishannot.store import Workspace
folder = Path(sys.argv[1])
with closing(Workspace()) as workspace:
    clip = workspace.clip(open_video(*workspace.open_project(folder / "work.fishannot")))
    print([track.species for track in clip.index().values()])
    for act in (lambda: edits.delete_track(clip, 0), lambda: workspace.gather([], folder / "new.fishannot")):
        try:
            act()
        except FishannotError as error:
            print(error)
print(main(["count", str(folder / "work.fishannot"), "--out", str(folder / "counts")]))
print(main(["count", str(folder / "work.fishannot"), "--out", str(folder.parent / "counts")]))
"""


def test_an_old_project_in_a_read_only_folder_is_read_and_changes_are_refused(tmp_path, without_root_access):
    folder = shutil.copytree(Path(__file__).parents[1] / "store" / "format-1", tmp_path / "archive")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    folder.chmod(0o555)
    run = subprocess.run(
        [*without_root_access, sys.executable, "-c", IN_A_READ_ONLY_FOLDER, folder], capture_output=True
    )
    folder.chmod(0o755)
    species, edit, new, refused, *_, written = run.stdout.decode().splitlines() or [run.stderr]
    assert "cod" in species and "read-only" in edit and "read-only" in new and (refused, written) == ("1", "0")
    assert b"Permission denied" in run.stderr and b"Traceback" not in run.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_video_that_is_unplugged_stops_its_run_keeps_its_work_and_comes_back(user, tmp_path, monkeypatch):
    (card := tmp_path / "card").mkdir()
    user.drop(write_numbered(card / "a.mp4", 120))
    user.stock(swimmer(0, range(6)))
    before = contents(user.clip)
    user.click("annotate")
    user.wait(multiprocessing.active_children)
    card.rename(tmp_path / "away")
    user.told("a.mp4")
    assert user.window.notice.property("problem") and contents(user.clip) == before
    save_as(monkeypatch, user, tmp_path / "a.csv")
    user.press("Ctrl+E")
    user.told("Exported 1 track")
    user.drop(tmp_path / "away" / "a.mp4")
    user.go_to(9)
    assert user.window.player.shown.still and contents(user.clip) == before


@pytest.mark.parametrize("job", ["annotate", "export", "train"])
def test_a_killed_worker_is_reported_and_the_window_carries_on(editor, tmp_path, monkeypatch, job):
    before = contents(editor.clip)
    save_as(monkeypatch, editor, tmp_path / "out" / "a", -1)
    editor.window.commands[job].trigger()
    if dialog := editor.window.training:
        editor.wait(dialog.start.isEnabled)
        dialog.start.click()
        dialog.hide()
    editor.wait(multiprocessing.active_children)
    os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)
    editor.told("stopped unexpectedly")
    assert contents(editor.clip) == before and not model_registry.own_models() and not list(tmp_path.glob("out/*"))
    assert editor.window.commands[job].isEnabled()


def test_a_project_that_is_open_elsewhere_or_newer_is_refused_and_the_work_on_screen_stays(editor, tmp_path):
    before, video = contents(editor.clip), open_video(write_numbered(tmp_path / "b.mp4", 12))
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        project.clip(video)
        editor.drop(path)
        editor.told("is open in another fishannot")
        (link := tmp_path / "link.fishannot").symlink_to(path)
        with pytest.raises(ProjectError, match="is open in another"):
            Project(link)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    editor.drop(path)
    editor.told("newer fishannot")
    assert contents(editor.clip) == before


def test_the_work_on_screen_stays_open_while_a_project_with_the_same_video_is_opening(editor, tmp_path):
    with Project(tmp_path / "a.fishannot", create=True) as project:
        project.clip(editor.clip.video)
    editor.window.catalogue.add([tmp_path / "a.fishannot"])
    with editor.window.catalogue.visiting(editor.clip.video):
        assert editor.clip.history.next_undo()
    assert editor.clip.history.next_undo()
    editor.wait(lambda: not editor.clip.summaries())


def test_without_a_network_a_download_is_explained_and_the_rest_works(user, reef, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "nothing downloaded"))
    user.drop(reef[0])
    user.click("annotate")
    user.told("Auto-annotate found 3")
    user.press("Shift+G")
    user.told("could not be downloaded")
    assert not user.window.namer.on
