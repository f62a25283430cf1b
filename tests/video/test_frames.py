import random
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest

from fishannot.errors import VideoError
from fishannot.video import find_videos, open_video
from fishannot.video.sampling import Sampler
from tests.helpers import number_on, numbered_picture, write_images, write_numbered

KINDS = {
    "h264.mp4": {},
    "hevc.mp4": {"codec": "libx265"},
    "ten-bit.mov": {"codec": "libx265", "pixels": "yuv420p10le"},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "sorenson.flv": {"codec": "flv"},
    "h264.flv": {},
    "transport.ts": {},
    "hevc.ts": {"codec": "libx265"},
    "program.mpg": {"codec": "mpeg2video"},
    "h264.avi": {},
    "xvid.avi": {"codec": "mpeg4"},
    "raw.h264": {},
    "open-groups.hevc": {"codec": "libx265", "gop": 26},
    "open-groups.avi": {"x264": "open-gop=1"},
    "open-groups.mp4": {"x264": "open-gop=1"},
    "refresh.mp4": {"x264": "intra-refresh=1"},
    "uneven.mkv": {"ticks": [n + n // 7 * 3 for n in range(110)]},
    "späce #1 %d: odd.mp4": {},
}


@pytest.mark.parametrize("name", KINDS)
def test_any_frame_is_exact_in_order_at_random_and_at_the_annotation_rate(tmp_path, name):
    video = open_video(write_numbered(tmp_path / name, 110, **KINDS[name]))
    assert (video.frame_count, video.size) == (110, (192, 96))
    assert len(video.warnings) == ("ticks" in KINDS[name])
    with closing(video.reader()) as reader:
        assert [number_on(picture.pixels()) for picture in reader.pictures(range(110))] == list(range(110))
        for index in random.Random(0).sample(range(110), 110):
            assert [number_on(picture.pixels()) for picture in reader.pictures([index])] == [index]
        assert [number_on(picture.pixels()) for picture in reader.pictures([3, 4, 80, 109])] == [3, 4, 80, 109]
    grid = video.grid(5)
    assert [number_on(sample.pixels) for sample in Sampler(video, grid, (96, 48))] == grid.indices.tolist()


@pytest.mark.parametrize("name", ["clip.mp4", "milliseconds.mkv"])
def test_annotation_frames_at_ntsc_rate(tmp_path, name):
    video = open_video(write_numbered(tmp_path / name, 2100, Fraction(30000, 1001)))
    grid = video.grid(5)
    assert [number_on(video.read(grid.video_frame(k))) for k in (1, 166, 167, 350)] == [6, 996, 1001, 2098]
    assert grid.indices.tolist() == [-(-k * 6000 // 1001) for k in range(351)]
    assert len(video.grid(29.97)) == len(video.grid(30)) == len(video.grid(1000)) == 2100


def test_exact_boundaries_are_not_late(tmp_path):
    grid = open_video(write_numbered(tmp_path / "pal.mp4", 750, 25)).grid(10)
    assert grid.indices.tolist() == [-(-k * 25 // 10) for k in range(300)]
    assert [grid.position(n) for n in (3, 4, 5)] == [1, 1.5, 2]


def test_a_gap_in_the_clock_is_followed_and_reported(tmp_path):
    video = open_video(write_numbered(tmp_path / "gap.mp4", 120, ticks=[n + 30 * (n > 59) for n in range(120)]))
    assert video.grid(5).indices[9:17].tolist() == [54, 60, 60, 60, 60, 60, 60, 66]
    assert "uneven" in video.warnings[0]


@pytest.mark.parametrize("last_before", [57, 58, 59])
def test_a_long_gap_keeps_the_clock_wherever_b_frames_fall(tmp_path, last_before):
    ticks = [n + 90 * (n > last_before) for n in range(120)]
    assert open_video(write_numbered(tmp_path / "gap.mp4", 120, ticks=ticks)).times_s * 30 == pytest.approx(ticks)


def test_transport_streams_joined_end_to_end(tmp_path):
    part = write_numbered(tmp_path / "part.ts", 60).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    video = open_video(tmp_path / "joined.ts")
    assert [number_on(video.read(index)) for index in (70, 5, 119, 59, 60)] == [10, 5, 59, 59, 0]


def test_a_transport_stream_that_starts_between_keyframes(tmp_path):
    whole = write_numbered(tmp_path / "whole.ts", 100).read_bytes()
    (tmp_path / "late.ts").write_bytes(whole[188 * 20 :])
    video = open_video(tmp_path / "late.ts")
    assert [number_on(video.read(index)) for index in (0, 30)] == [25, 55]


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_rotated_video_is_upright(tmp_path, turn):
    video = open_video(write_numbered(tmp_path / "turned.mp4", 5, turn=turn))
    wanted = np.rot90(numbered_picture(3), turn // 90)
    assert video.size == wanted.shape[1::-1]
    assert np.abs(video.read(3).astype(int) - wanted).mean() < 4


def test_images_are_in_natural_order_and_each_is_a_frame(tmp_path):
    video = open_video(write_images(tmp_path / "stills", ["é1.png", "é2.PNG", "é10.png"]))
    assert [number_on(video.read(index)) for index in range(3)] == [0, 1, 2]
    assert (len(video.grid(1)), video.grid(1).rate) == (3, 1)


def test_folders_are_searched_at_any_depth(tmp_path):
    write_images(tmp_path / "card" / "stills", ["1.png"])
    for name in ("b10.MP4", "b2.mp4", "._b2.mp4", "snapshot.jpg", "b2.csv"):
        (tmp_path / "card" / name).touch()
    assert [path.name for path in find_videos(tmp_path / "card")] == ["b2.mp4", "b10.MP4", "stills"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("words.mp4", b"not a video\n" * 100, "not a video"),
        ("notes.txt", b"fish were seen\n" * 1000, "no video"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(VideoError, match=f"{name}.*{cause}"):
        open_video(tmp_path / name)


def test_an_mp4_cut_before_its_index_is_refused(tmp_path, numbered):
    (tmp_path / "cut.mp4").write_bytes(numbered.read_bytes()[:2000])
    with pytest.raises(VideoError, match="cut short"):
        open_video(tmp_path / "cut.mp4")


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.flv", "cut.avi"])
def test_the_readable_part_of_a_cut_file_is_kept_and_reported(tmp_path, name):
    options = {"options": {"movflags": "faststart"}} if name.endswith("mp4") else {}
    path = write_numbered(tmp_path / name, 600, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    video = open_video(path)
    assert 100 < video.frame_count < 560
    assert "cut short" in video.warnings[0]
    assert number_on(video.read(100)) == 100


def test_real_footage_seeks_to_the_pictures_that_it_plays(shared):
    for path in find_videos(shared / "footage" / "unlabelled"):
        video = open_video(path)
        with closing(video.reader()) as reader:
            played = [picture.pixels((64, 36)) for picture in reader.pictures(range(video.frame_count))]
            assert len(played) == video.frame_count
            wanted = sorted(random.Random(1).sample(range(len(played)), 12))
            assert all((each.pixels((64, 36)) == played[each.index]).all() for each in reader.pictures(wanted))
