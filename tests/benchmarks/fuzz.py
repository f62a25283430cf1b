"""Feed the readers damaged files. Each must be refused with a message, or read and then written, stored and scored.

python tests/benchmarks/fuzz.py [--minutes M] [--seed S] [SAMPLE...]
"""

import argparse
import json
import random
import re
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import fishannot
from fishannot import FishannotError, edits
from fishannot.formats import FORMATS
from fishannot.simulation import Scene, simulate

ROWS = """# metadata,fps: 5
# reviewed frames: 0-2
7,a.png,0,1.5,2,30,40,0.8,31.5,cod,0.9,ling,0.1,(atr) rotation 0.5,(trk-atr) sex f,(poly) 1 2 30 2 30 40,(kp) head 3 4
7,b.png,1,2,2,31,40,0.7,-1,cod,0.9,(poly) 1 2 30 2 30 40,(hole) 20 5 25 5 25 9,"(note) a, b",(mask) 1.png
8,00:00:00.400000,2,5,5,9,9,1,-1
"""
ODD = [
    None,
    True,
    -1,
    0,
    0.5,
    1e17,
    1e400,
    10**30,
    2**53 - 1,
    "",
    "x",
    "1",
    "\ud800",
    "\0",
    "../a",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
]
PIECES = [
    *'",;\t\n\r#()\0 -e.\x1c\x85',
    "nan",
    "inf",
    "1e400",
    "9" * 30,
    "(poly)",
    "(hole)",
    "(kp)",
    "(atr) rbox_x 1",
    "fps: 0.001",
    "²",
]


def damaged_json(data, dice):
    holders = [data]
    for holder in holders:
        holders += [
            x for x in (holder.values() if isinstance(holder, dict) else holder) if x and isinstance(x, dict | list)
        ]
    for holder in dice.sample(holders, min(len(holders), dice.randint(1, 2))):
        key = dice.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if dice.random() < 0.2:
            del holder[key]
        else:
            holder[key] = dice.choice(ODD)
    return json.dumps(data)


def damaged_text(text, dice):
    parts = re.split(r"([, \n])", text)
    for _ in range(dice.randint(1, 3)):
        place = dice.randrange(len(parts))
        parts[place : place + dice.randint(0, 2)] = [dice.choice([dice.choice(PIECES), dice.choice(parts), ""])]
    return "".join(parts)


def use(path, folder, clip, dice):
    videos = fishannot.read_videos(path)
    name = dice.choice([name for name, each in FORMATS.items() if each.suffix])
    with suppress(FishannotError):
        fishannot.write_annotations(out := folder / f"out{FORMATS[name].suffix}", videos[0], format=name)
        try:
            assert fishannot.read_annotations(out).tracks.box_count == videos[0].tracks.box_count
        except FishannotError as error:
            raise AssertionError(f"our own file is refused: {error}") from error
    with suppress(FishannotError):
        videos[0].rate = videos[0].rate or 5
        edits.import_annotations(clip, videos[0], replacing=True)
        list(clip.tracks()), clip.tracks_labelled("cod"), clip.history.undo()
    with suppress(FishannotError):
        json.dumps(fishannot.evaluate(path, path).figures(), allow_nan=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", nargs="*", type=Path)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dice, outcomes, slowest = random.Random(options.seed), Counter(), 0
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as name, fishannot.Project(Path(name, "a.fishannot"), create=True) as project:
        simulate((folder := Path(name)) / "a.mp4", Scene(2, (64, 48), fish=1))
        (folder / "own.csv").write_text(ROWS)
        video, own = fishannot.open_video(folder / "a.mp4"), fishannot.read_annotations(folder / "own.csv")
        own.size, samples = video.size, [*options.samples, *[folder / "own.csv"] * 3]
        for kind, each in FORMATS.items():
            samples += (
                [fishannot.write_annotations(folder / f"{kind}{each.suffix}", own, format=kind).path]
                if each.suffix
                else []
            )
        texts, end = (
            [(path.suffix, path.read_text("utf-8")) for path in samples],
            time.monotonic() + 60 * options.minutes,
        )
        while (began := time.monotonic()) < end:
            suffix, text = dice.choice(texts)
            whole = suffix == ".json" and dice.random() < 0.9
            text = damaged_json(json.loads(text), dice) if whole else damaged_text(text, dice)
            (path := folder / f"in{suffix}").write_text(text, "utf-8")
            try:
                use(path, folder, project.clip(video), dice)
                outcomes["read"] += 1
            except FishannotError:
                outcomes["refused"] += 1
            except Exception as error:
                frames = [each for each in traceback.extract_tb(error.__traceback__) if "fishannot" in each.filename]
                where = (
                    f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
                    if frames
                    else str(error)[-60:]
                )
                outcomes[where] += 1
                if outcomes[where] == 1:
                    print(f"{where}: {error!r:.200}\n    {text!r:.1500}")
            slowest = max(slowest, time.monotonic() - began)
    print(dict(outcomes), f"slowest {slowest:.1f} s")


if __name__ == "__main__":
    main()
