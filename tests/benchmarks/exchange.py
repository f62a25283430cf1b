"""Time CSV import into a project, and export from it, against a bare `csv.reader` pass (Linux).

    python tests/benchmarks/exchange.py [--shares 0.1 1] [--rows plain scored outlined]

All the boxes are in one video. Each side is a whole process, start-up included, and the best of three.
"""

import argparse
import csv
import inspect
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def bare_pass(path):
    with Path(path).open(newline="") as file:
        for cells in csv.reader(file):
            if cells[0][0] != "#":
                int(cells[0]), int(cells[2]), list(map(float, cells[3:9])), float(cells[10])
                for cell in cells[11:]:
                    list(map(float, cell.split()[1 if cell[1] == "p" else 2 :]))


def write_rows(path, share, kind):
    """`plain` is as FishTrack23. On each row `scored` has its own score, and `outlined` a polygon and two points."""
    from census import SPECIES, TRACKS, true_boxes

    random = np.random.default_rng(1)
    table = true_boxes(round(share * TRACKS), 25, random)
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = (np.c_[np.cos(turn), np.sin(turn)] + 1) / 2
    with path.open("w") as file:
        file.write("# metadata,fps: 5\n")
        for frame, track, box in zip(
            table.frames.tolist(), table.ids.tolist(), table.boxes.round(1).tolist(), strict=True
        ):
            score = round(random.random(), 6) if kind == "scored" else 1
            clock = f"{frame // 18000:02}:{frame // 300 % 60:02}:{frame % 300 / 5:09.6f}"
            file.write(
                f"{track},{clock},{frame},{','.join(map(str, box))},{score},-1,species_{track % SPECIES},{score}"
            )
            if kind == "outlined":
                points = (box[:2] + ring * np.subtract(box[2:], box[:2])).astype(int).ravel().tolist()
                file.write(
                    f",(poly) {' '.join(map(str, points))},(kp) head {box[0]} {box[1]},(kp) tail {box[2]} {box[3]}"
                )
            file.write("\n")
    return len(table.ids), int(table.frames.max()) + 1


def write_video(path, frames):
    import av

    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 5, {"preset": "ultrafast"})
        stream.codec_context.width = stream.codec_context.height = 16
        for _ in range(frames):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "bgr24")))
        output.mux(stream.encode())


def measured(*command, before=lambda: None):
    """Seconds and megabytes."""
    runs = []
    for _ in range(3):
        before()
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(runs)


def compare(folder, share, kind):
    table, video, project, out = (Path(folder, name) for name in ("in.csv", "in.mp4", "in.fishannot", "out.csv"))
    subprocess.run([sys.executable, __file__, "--prepare", folder, "--shares", str(share), "--rows", kind], check=True)
    bare_s, _ = measured(
        "-c", f"import csv; from pathlib import Path\n{inspect.getsource(bare_pass)}\nbare_pass({str(table)!r})"
    )
    convert = "-m", "fishannot", "convert"
    imported = measured(*convert, table, project, "--video", video, before=lambda: project.unlink(missing_ok=True))
    exported = measured(*convert, project, out, "--overwrite")
    print(f"bare {bare_s:.2f} s", end="")
    for name, (seconds, megabytes) in (("import", imported), ("export", exported)):
        print(f"; {name} {seconds:.2f} s, {seconds / bare_s:.1f}x, {megabytes:.0f} MB", end="")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--rows", nargs="+", default=["plain", "scored", "outlined"])
    parser.add_argument("--prepare", type=Path, help="only write the input there")
    options = parser.parse_args()
    if options.prepare:  # apart, since a child's peak memory starts at its parent's
        boxes, frames = write_rows(options.prepare / "in.csv", options.shares[0], options.rows[0])
        write_video(options.prepare / "in.mp4", frames)
        print(f"{options.rows[0]}, {boxes:,} boxes: ", end="")
        return
    for kind in options.rows:
        for share in options.shares:
            with tempfile.TemporaryDirectory() as folder:
                compare(folder, share, kind)


if __name__ == "__main__":
    main()
