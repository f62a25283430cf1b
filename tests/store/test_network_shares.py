"""Projects on Windows network paths and on read-only shares."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from fishannot import Project, open_video
from fishannot.errors import ProjectError
from fishannot.model import Placing
from fishannot.store.connection import make_read_only_uri
from tests.helpers import lines_of, stock, swimmer, write_numbered

# On Windows, os.access reports every directory as writable.
USE_READ_ONLY_SHARE = """
import os, sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from fishannot import edits
from fishannot.cli import main
from fishannot_app.window import Window

os.access = lambda *_, **__: True
project, other_video, output_directory = map(Path, sys.argv[1:])
assert main(["convert", str(project), str(output_directory / "tracks.csv")]) == 0

def wait_until(condition):
    while not condition():
        application.processEvents()

application = QApplication([])
window = Window()
messages = []
window.session.noticed.connect(lambda text, _: messages.append(text))
window.catalogue.add([project])
wait_until(lambda: window.catalogue.opening is None)
assert messages == [] and list(window.session.tracks) == [0], messages
assert "work.fishannot (read-only)" in window.windowTitle()

assert window.session.edit(edits.delete_track, 0) is None and "read-only" in messages.pop()
window.commands["annotate"].trigger()
wait_until(lambda: not window.runner.busy)
assert "read-only" in messages.pop() and list(window.session.tracks) == [0]

window.catalogue.add([other_video])
wait_until(lambda: window.catalogue.opening is None)
assert window.session.clip.video.path == other_video and "read-only" not in window.windowTitle(), messages

window.catalogue.add([project])
wait_until(lambda: window.catalogue.opening is None)
window.catalogue.make_project(output_directory / "copy.fishannot")
wait_until(lambda: messages)
assert window.session.edit(edits.delete_track, 0) and "read-only" not in window.windowTitle(), messages
window.close()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the path is a single file name only on POSIX")
@pytest.mark.parametrize("name", [r"\\nas\survey\récif #1?%41.fishannot", r"C:\survey\a.fishannot"])
def test_sqlite_is_given_a_windows_path_unchanged(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Project(name, create=True).close()
    with closing(sqlite3.connect(make_read_only_uri(PureWindowsPath(name)), uri=True)) as db:
        assert db.execute("SELECT count(*) FROM videos").fetchone() == (0,)
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            db.execute("DELETE FROM videos")


@pytest.mark.parametrize(("directory_mode", "file_mode"), [(0o555, 0o644), (0o755, 0o444)])
def test_a_read_only_share_opens_read_only(tmp_path, numbered, without_root_access, directory_mode, file_mode):
    share = tmp_path / "share"
    with Project(share / "work.fishannot", create=True) as project:
        stock(project.clip(open_video(shutil.copy(numbered, share))), swimmer(0, range(4)))
    (share / ".work.fishannot.lock").unlink(missing_ok=True)
    before = {path: path.read_bytes() for path in share.iterdir()}
    arguments = project.path, write_numbered(tmp_path / "other.mp4", 9), tmp_path / "output"
    project.path.chmod(file_mode)
    share.chmod(directory_mode)
    result = subprocess.run(
        [*without_root_access, sys.executable, "-c", USE_READ_ONLY_SHARE, *arguments], capture_output=True, text=True
    )
    share.chmod(0o755)
    assert result.returncode == 0, result.stderr
    assert {path: path.read_bytes() for path in share.iterdir()} == before


def test_an_old_read_only_project_refuses_a_change_that_it_would_lose(tmp_path, monkeypatch):
    path = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old") / "work.fishannot"
    monkeypatch.setattr("os.access", lambda *_: False)
    with Project(path) as project:
        clip = project.clip(open_video(*project.video_paths()))
        with pytest.raises(ProjectError, match="read-only"):
            clip.place(Placing("Test", "north"))
        assert project.read_only and set(lines_of(clip)) == {0, 1}
