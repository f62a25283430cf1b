"""Starting the window."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING

from fishannot.jobs import log
from fishannot.machine import share_one_heap
from fishannot_app.system import start_qt

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from fishannot_app.window import Window


def run(inputs: list[Path], annotate_at_once: bool = False) -> int:
    """`annotate_at_once` starts Auto-annotate on the first video, if it has no tracks yet."""
    share_one_heap()
    application = start_qt()
    from fishannot_app.dialogs.alarm import Alarm

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # every edit is on disk already
    alarm = Alarm()
    log.listeners.append(alarm.raised.emit)
    try:
        window = _open(application, inputs, annotate_at_once)
    except Exception as error:  # whoever double-clicked has no terminal to read it in
        log.report(error, aloud=True)
        application.exec()
        return 1
    else:
        status = application.exec()
        window.tell_last_alarms()
        return status
    finally:
        log.listeners.clear()


def _open(application: QApplication, inputs: list[Path], annotate_at_once: bool) -> Window:
    from PySide6.QtCore import Qt

    from fishannot_app import theme
    from fishannot_app.preferences import Preferences
    from fishannot_app.tasks import collect_garbage_here
    from fishannot_app.window import Window

    theme.apply(application, Preferences().light)
    window = Window()
    window.show()
    collect_garbage_here(window, window.session.clip_changed)

    def annotate() -> None:
        if not window.session.tracks:
            window.commands["annotate"].trigger()

    if annotate_at_once:
        window.session.clip_changed.connect(annotate, Qt.ConnectionType.SingleShotConnection)
    window.files.open_paths(inputs)
    return window
