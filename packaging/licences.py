"""The list of what is in the app, with each package's licence as its own metadata gives it."""

import platform
import re
import shutil
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

_TEXT = re.compile(r"licen[cs]e|copying|notice|third.?party", re.IGNORECASE)
_TERMS = """\
# What this app holds

fishannot's own code is under the MIT licence, but this app as a whole is not. PyAV's wheel brings FFmpeg with the x264
and x265 codecs. That FFmpeg calls itself LGPL, version 3 or later, but the two codecs are GPL, version 2 or later.

Using the app binds you to nothing. Whoever passes it on does so under the GPL, version 3: keep this folder with it,
provide the source of all that is in it, and add no restriction. Qt is under the LGPL, version 3. Some countries
have patents on H.264 and H.265, which none of these licences covers.

The starter model starts from timm's MobileNetV3, and was fitted on public data that its card.json credits.

The texts that came with a package are in the folder of its name. The libraries inside a wheel have terms of their own.

| package | version | licence | libraries inside its wheel |
|---|---|---|---|
"""


def write_licences(bundled: Iterable[Path], folder: Path) -> Path:
    """`bundled` are the files that go into the app, where they are installed."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(Path(__file__).with_name("texts"), folder)  # the wheels that call for these lack them
    unclaimed, rows = {path.resolve() for path in bundled if path.is_file()}, []
    for package in sorted(metadata.distributions(), key=lambda each: each.name.lower()):
        files = {Path(str(file.locate())).resolve(): file for file in package.files or []}
        # PyInstaller's part is the program that starts the app.
        if (ours := unclaimed & files.keys()) or package.name == "pyinstaller":
            unclaimed -= ours
            for path, file in files.items():
                if _TEXT.search(str(file)) and path.suffix not in (".py", ".pyc", ".h") and ".." not in file.parts:
                    _copy(path, folder.joinpath(package.name, *file.parts[1:]))
            inside = {x.name.split(".")[0].rsplit("-", 1)[0] for x in ours if x.parent.name.endswith("libs")}
            rows.append(f"| {package.name} | {package.version} | {_licence(package)} | {', '.join(sorted(inside))} |")
    rows.append(f"| Python | {platform.python_version()} | PSF-2.0 | |")
    python = Path(sysconfig.get_path("stdlib")).resolve()
    _copy((python.parent if platform.system() == "Windows" else python) / "LICENSE.txt", folder / "Python" / "LICENSE")
    others = sorted({path.name for path in unclaimed if path.suffix != ".py" and not path.is_relative_to(python)})
    system = f"\n\nFrom the system that built it, under the terms that they have there: {', '.join(others)}.\n"
    (folder / "README.md").write_text(_TERMS + "\n".join(rows) + system, "utf-8")
    return folder


def _licence(package: metadata.Distribution) -> str:
    """The field `License` may hold a name, or a whole text."""
    fields = package.metadata
    classes = [each.split(" :: ")[-1] for each in fields.get_all("Classifier", []) if each.startswith("License")]
    first_line = fields.get("License", "").strip().partition("\n")[0]
    return fields.get("License-Expression") or ", ".join(classes) or first_line or "see its folder"


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
