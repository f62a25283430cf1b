import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gui.conftest import themed, user  # noqa: F401

ROOT = Path(__file__).parents[2]


@pytest.fixture
def program():
    """Runs fishannot in a process of its own, with no display unless one is named."""

    def run(*arguments, module="fishannot", stdout=subprocess.PIPE, **variables):
        screenless = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"), "")
        return subprocess.run(
            [sys.executable, "-m", module, *map(str, arguments)],
            env=os.environ | screenless | {"PYTHONUTF8": "1"} | {name: str(x) for name, x in variables.items()},
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            cwd=ROOT,
        )

    return run


@pytest.fixture
def broken(tmp_path):
    """A search path on which these modules have this source."""

    def make(**sources):
        (folder := tmp_path / "broken").mkdir()
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
        return os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])

    return make
