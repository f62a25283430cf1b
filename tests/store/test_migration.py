"""Format 6 records coverage and confirmations. A migrated project claims no more than it can prove."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fishannot import Annotations, Project, count, edits, open_video
from fishannot.model.coverage import FrameState
from tests.helpers import named, swimmer
from tests.survey.test_counts import picked


def downgrade_to_format_5(path):
    with closing(sqlite3.connect(path)) as db:
        for table in ("coverage", "confirmations", "journal_coverage", "journal_confirmations", "footage"):
            db.execute(f"DROP TABLE {table}")
        db.execute("PRAGMA user_version = 5")


def count_project(path):
    count(path, path.parent / "tables", overwrite=True)
    return picked(path.parent / "tables" / "maxn.csv", "maxn", "partial_maxn", "confirmed", "complete")


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("stop_frame", "expected"), [(20, ("1", "", "FALSE", "")), (6, ("", "1", "FALSE", "FALSE"))], ids=["ended", "cut"]
)
def test_an_earlier_run_covers_the_frames_up_to_its_last_box(
    tmp_path, numbered, monkeypatch, read_only, stop_frame, expected
):
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(open_video(numbered))
        edits.RunResults(clip).add([named(swimmer(0, range(stop_frame)), "cod")], settled=stop_frame)
        edits.mark_reviewed(clip, range(1))
    downgrade_to_format_5(path)
    if read_only:
        monkeypatch.setattr("os.access", lambda *_: False)
    assert count_project(path) == [expected]


def test_migrated_coverage_follows_undo_and_redo_into_another_project(tmp_path, numbered):
    video = open_video(numbered)
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        clip = project.clip(video)
        edits.import_annotations(clip, Annotations([swimmer(0, range(3), 60)], 5))
        edits.RunResults(clip).add([swimmer(0, range(5))], settled=6)
        clip.history.undo()
    downgrade_to_format_5(path)
    with Project(path) as old, Project(tmp_path / "b.fishannot", create=True) as new:
        clip = new.clip(video, bring_from=old)
        assert clip.coverage.has_import() and edits.export_annotations(clip)[0].coverage is None
        clip.history.redo()
        assert edits.export_annotations(clip)[0].coverage.ranges == {FrameState.PENDING: [range(20)]}
        clip.history.undo()
        clip.history.undo()
        assert clip.coverage.get_current() is None


def test_a_project_in_format_6_keeps_its_coverage_and_confirmations(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    shutil.copy(Path(__file__).with_name("format-6") / "work.fishannot", tmp_path / "old")
    with Project(tmp_path / "old" / "work.fishannot") as project:
        clip = project.clip(open_video(*project.video_paths()))
        assert clip.coverage.get_current().ranges == {
            FrameState.UNREADABLE: [range(3, 4)],
            FrameState.ANALYZED: [range(3)],
        }
        assert clip.confirmations.list_all() == [("cod", 2, 1)]
        assert clip.track(0).attributes == {"fishannot_named": True, "fishannot_accepted": True}
        clip.history.undo()
        assert clip.confirmations.list_all() == []
