"""Time the window from a name to the repainted suggestions, in the gallery, among 5,000 tracks with stored looks.

python -m tests.benchmarks.naming
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from fishannot_app.window import Window
from tests.helpers import give_looks, stock, swimmer, write_numbered


def main(folder):
    os.environ["FISHANNOT_HOME"] = str(folder)
    app, window = QApplication([]), Window()
    session = window.session
    window.show()
    write_numbered(folder / "a.mp4", 30)
    window.files.open_paths([folder / "a.mp4"])
    while session.clip is None:
        app.processEvents()
    stock(session.clip, *(swimmer(k, range(k % 8, k % 8 + 4), k % 80) for k in range(5000)))
    give_looks(session.clip, 20)
    session.show_clip(session.clip)
    window.commands["suggest_species"].trigger()
    for named in (20, 2500):
        for kind in range(20):
            session.name_tracks(range(kind, named, 20), f"species {kind}")
        times = []
        for track in range(named, named + 20):
            began = time.perf_counter()
            session.name_tracks([track], f"species {track % 20}")
            while track in session.suggestions or not session.suggestions:
                app.processEvents()
            window.gallery.repaint()
            times.append(time.perf_counter() - began)
        print(f"with {named} named: median {np.median(times[1:]):.3f} s, worst {max(times[1:]):.3f} s")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
