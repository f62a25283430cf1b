"""FISHANNOT_KILLS=200 pytest -s tests/breaking/test_kills.py"""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import cv2
import pytest

from fishannot import Annotations, edits, open_video, read_annotations, write_annotations
from fishannot.datasets.staging import MANIFEST
from fishannot.detection.model_registry import find_model, models_folder
from fishannot.model import Status
from fishannot.store import Workspace
from tests.breaking.victim import IMPORTED_TRACKS, digest
from tests.helpers import named, swimmer

KILLS, KILLS_A_PROJECT = int(os.environ.get("FISHANNOT_KILLS", 5)), 20
SPANS_S = {"edits": 1.5, "imports": 1.5, "runs": 5, "exports": 3, "training": 18 if KILLS > 5 else 2}
WRITE_BOTH_KINDS = """
import sys
from pathlib import Path
from fishannot.datasets.staging import staged
from fishannot.files import writing
with staged(Path(sys.argv[1], "a folder"), False), writing(Path(sys.argv[1], "a file")):
    pass
"""


def living_in(session):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, own_session = stat.read_text().rpartition(")")[2].split()[:4]
            found += [stat.parent.name] * (state != "Z" and int(own_session) == session)
    return found


def killed(activity, folder, seed):
    """What it printed, and whether it had a worker then."""
    command = [sys.executable, "-m", "tests.breaking.victim", activity, folder, str(seed)]
    log = folder / "log"
    with log.open("w") as file:
        app = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, cwd=Path(__file__).parents[2])
    try:
        while "ready" not in log.read_text() and app.poll() is None:
            time.sleep(0.01)
        with suppress(subprocess.TimeoutExpired):
            app.wait(random.Random(seed).uniform(0, SPANS_S[activity]))
        assert app.poll() is None and "Traceback" not in log.read_text(), log.read_text()
        had_worker = len(living_in(app.pid)) > 1
    finally:
        app.kill()
        app.wait()
    give_up = time.monotonic() + 60
    while left := living_in(app.pid):
        assert time.monotonic() < give_up, f"workers were left running: {left}"
        time.sleep(0.02)
    return [line.split() for line in log.read_text().split("\n")[:-1] if line.startswith(("begin", "done"))], had_worker


def check_work(video, said):
    """The one change that was under way may have been saved, but only whole."""
    finished = next(value for word, value in reversed(said) if word == "done")
    alarms = []
    with closing(Workspace(alarms.append)) as workspace:
        clip = workspace.clip(video)
        if digest(clip) != finished and said[-1][0] == "begin":
            clip.history.redo() if said[-1][1] == "undo" else clip.history.undo()
        assert digest(clip) == finished
        assert list(clip.index().values()) == clip.summaries()
        assert sum(track.species == "ling" for track in clip.summaries()) % IMPORTED_TRACKS == 0
        with closing(sqlite3.connect(workspace.home_of(video))) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not alarms


def check_outputs(out, video):
    """Each is removed once it has been read, and the count returned."""
    shown = [x for place in (out, out / "models", models_folder()) for x in place.glob("[!.]*") if x.name != "models"]
    for path in shown:
        if path.parent.name == "models":
            assert find_model(path).all_weights()
        elif path.is_dir():
            subprocess.run(["sha256sum", "--check", "--quiet", MANIFEST], cwd=path, check=True)
        elif path.suffix == ".mp4":
            assert open_video(path).frame_count == video.grid(5).indices[-1] + 1
        elif path.suffix == ".png":
            assert cv2.imread(str(path)).shape[1::-1] == video.size
        else:
            assert read_annotations(path).tracks.box_count >= 20 * IMPORTED_TRACKS
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return len(shown)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
@pytest.mark.parametrize("first", range(0, KILLS, KILLS_A_PROJECT))
def test_a_kill_loses_no_finished_edit_and_leaves_nothing_half_done(reef, tmp_path, first):
    video = open_video(shutil.copy(reef[0], tmp_path))
    tracks = [swimmer(k, range(20), y=6 * k, status=Status.IMPORTED) for k in range(IMPORTED_TRACKS)]
    write_annotations(tmp_path / "more.csv", Annotations([named(track, "ling") for track in tracks], 5))
    with closing(Workspace()) as workspace:
        edits.import_annotations(workspace.clip(video), read_annotations(tmp_path / "more.csv"))
        if first // KILLS_A_PROJECT % 2:
            workspace.gather([video], tmp_path / "work.fishannot")
    for seed in range(first, min(first + KILLS_A_PROJECT, KILLS)):
        activity = list(SPANS_S)[seed % len(SPANS_S)]
        said, had_worker = killed(activity, tmp_path, seed)
        check_work(video, said)
        outputs, partials = check_outputs(tmp_path / "out", video), list(tmp_path.rglob(".*.partial"))
        for path in partials:
            os.utime(path, (0, 0))  # as if the next start came much later
        changes, midway = sum(word == "begin" for word, _ in said), said[-1][0] == "begin"
        print(f"kill {seed} {activity}: {changes=} {midway=} {had_worker=} {outputs=} partials={len(partials)}")
    for folder in {path.parent for path in partials if ".partial" not in str(path.parent)}:
        subprocess.run([sys.executable, "-c", WRITE_BOTH_KINDS, folder], check=True)
    assert not list(tmp_path.rglob(".*.partial"))
