import os
import random
from contextlib import closing

import pytest

from fishannot import open_video
from fishannot.video.display import Look
from fishannot.video.remembering import open_remembered
from fishannot.video.viewing import FrameSource, Wish
from tests.helpers import number_on, write_images, write_numbered


@pytest.mark.parametrize("kind", ["video", "images"])
@pytest.mark.parametrize("seed", range(3))
def test_any_wish_gives_its_own_frame_whatever_was_prepared_before(tmp_path, numbered, monkeypatch, kind, seed):
    monkeypatch.setattr("fishannot.video.viewing._CACHE_BYTES", 192 * 96 * 3 * (4, 12, 100)[seed])
    path = numbered if kind == "video" else write_images(tmp_path / "stills", [f"{k}.png" for k in range(120)])
    rng, index = random.Random(seed), 0
    if kind == "images":
        (path / "50.png").write_text("damaged")
    with closing(FrameSource(open_video(path))) as source:
        for _ in range(80):
            stride = rng.choice([-6, -1, 1, 6])
            index = rng.choice([rng.randrange(120), 50, *[(index + stride) % 120] * 3])
            wish = Wish(index, range(120)[index::stride][1:41], Look(motion=rng.random() < 0.2))
            still = source.still(wish)
            if kind == "images" and index == 50:
                assert still is None
            elif not wish.look.motion:
                assert number_on(still.pixels) == index
            pieces = rng.choice([0, 3, 2000])
            assert not all(source.prepare(wish) for _ in range(pieces)) or pieces < 2000


def test_a_remembered_index_is_used_until_the_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("fishannot.video.remembering._MIN_FRAMES", 1)
    path = write_numbered(tmp_path / "dive.mp4", 30)
    open_remembered(path)
    with monkeypatch.context() as patch:
        patch.setattr("fishannot.video.remembering.open_video", None)
        assert number_on(open_remembered(path).read(27)) == 27
    stamp = path.stat().st_mtime_ns
    os.utime(write_numbered(path, 40), ns=(stamp, stamp))
    assert open_remembered(path).frame_count == 40


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_numbered(tmp_path / "dive.mp4", 5)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert open_video(path).frame_count == 5
