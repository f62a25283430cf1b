"""What Qt needs from the system. Importing this does not load Qt."""

import ctypes
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fishannot.errors import FishannotError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

# The libraries that Qt's wheel links to, with their Debian packages.
_FOR_QT = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_FOR_X11 = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
}
_NO_DISPLAY = "there is no display to open the window on; see --help for the commands that need none"


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))


def _load_qt() -> None:
    try:
        import PySide6.QtWidgets  # noqa: F401
    except ImportError as error:
        raise FishannotError(_missing_libraries() or f"Qt cannot be loaded: {error}") from error


def check_window_can_open() -> None:
    if not _has_display():
        raise FishannotError(_NO_DISPLAY)
    _load_qt()


def start_qt() -> QApplication:
    check_window_can_open()
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    said: list[str] = []

    def hear(kind: QtMsgType, _: object, text: str) -> None:
        said.append(text)
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts once this returns, so nothing can be raised
            missing = _missing_libraries() if any('"xcb"' in each for each in said) else ""
            reason = missing or f"the window cannot be opened: {said[0].splitlines()[0].strip()}"
            print(f"fishannot: error: {reason}", file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(hear)
    application = QApplication(["fishannot"])
    qInstallMessageHandler(None)
    application.setDesktopFileName("fishannot")
    return application


def _missing_libraries() -> str:
    """What to install, all in one go; or nothing."""
    wanted = _FOR_QT | _FOR_X11 if sys.platform == "linux" else {}
    missing = {library: package for library, package in wanted.items() if not _loads(library)}
    remedy = f"on Debian or Ubuntu, run: sudo apt install {' '.join(missing.values())}"
    return f"the window needs {', '.join(missing)}; {remedy}" if missing else ""


def describe() -> Iterator[str]:
    """For `fishannot doctor`."""
    _load_qt()
    from PySide6.QtCore import qVersion

    yield f"Qt {qVersion()}"
    if not _has_display():
        yield _NO_DISPLAY
    elif os.environ.get("DISPLAY") and (missing := _missing_libraries()):
        raise FishannotError(missing)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
