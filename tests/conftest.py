import os
import shutil
import subprocess
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if worker_count := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):  # OpenMP threads spin when cores are oversubscribed
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.process_cpu_count() // int(worker_count))))

import pytest
from hypothesis import settings

from fishannot.errors import ModelError
from fishannot.ml.hub import hub_folder
from fishannot.simulation import Scene, School, simulate, simulate_school
from fishannot.store import Project
from fishannot.video import open_video
from tests.helpers import write_numbered

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--write-manual", action="store_true", help="write the manual's pictures and its page of keys")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FISHANNOT_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("real footage and files are not here")
    return folder


@pytest.fixture(scope="session")
def reef(tmp_path_factory):
    """A simulated clip of three fish, and its true tracks."""
    path = tmp_path_factory.mktemp("reef") / "reef.mp4"
    return path, simulate(path, Scene(fish=3, size=(480, 270), seed=1))


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    """A simulated crowd at 5 Hz, and the table of its true boxes."""
    path = tmp_path_factory.mktemp("school") / "school.mp4"
    return path, simulate_school(path, School(frames=70, fish=16, seed=1_000_501))


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """Four seconds at 30 frames a second, in which each picture spells its own index."""
    return write_numbered(tmp_path_factory.mktemp("numbered") / "numbered.mp4", 120)


@pytest.fixture
def clip(tmp_path, numbered):
    with Project(tmp_path / "work.fishannot", create=True) as project:
        yield project.clip(open_video(numbered))


@pytest.fixture
def needs():
    def fetch(*names):
        try:
            for name in names:
                hub_folder(name)
        except ModelError:
            pytest.skip(f"{name} cannot be downloaded here")

    return fetch


@pytest.fixture
def without_root_access():
    """A command prefix under which file permissions apply, also to root."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root cannot give up its right to write anywhere")
    return prefix
