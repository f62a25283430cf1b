import random
from contextlib import closing

import numpy as np
import pytest

from fishannot import convert, open_video, read_annotations
from fishannot.video.sampling import Sampler
from tests.helpers import number_on, write_numbered
from tests.video.h264_fields import write_field_coded
from tests.video.tagging import retag_video

LAYOUTS = {
    "a timestamp per frame": {},
    "a timestamp per field": {"stamp_fields": True},
    "frame and field pictures mixed": {"progressive_frames": (3, 4, 13, 20)},
}


def assert_exact_frames(video, frame_count=52):
    assert (video.frame_count, video.native_rate, video.warnings) == (frame_count, 25, [])
    assert video.times_s == pytest.approx(np.arange(frame_count) / 25)
    with closing(video.reader()) as reader:
        for index in random.Random(0).sample(range(frame_count), frame_count):
            assert [number_on(picture.pixels()) for picture in reader.pictures([index])] == [index]
    for rate in (5, 25):
        grid = video.grid(rate)
        sampler = Sampler(video, grid, (96, 48))
        assert [number_on(sample.pixels) for sample in sampler] == grid.indices.tolist()
        assert sampler.damaged == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_fields_make_one_frame(tmp_path, layout):
    assert_exact_frames(open_video(write_field_coded(tmp_path / "00001.MTS", **LAYOUTS[layout])))


@pytest.mark.parametrize("name", ["remuxed.mp4", "remuxed.mkv"])
def test_two_fields_make_one_frame_after_remuxing(tmp_path, name):
    source = write_field_coded(tmp_path / "00001.MTS", stamp_fields=True)
    assert_exact_frames(open_video(retag_video(source, tmp_path / name)))


def test_interlaced_frame_pictures_are_not_paired(tmp_path):
    assert_exact_frames(open_video(write_numbered(tmp_path / "mbaff.ts", 52, fps=25, x264="interlaced=1")))


@pytest.mark.parametrize(
    ("exporter", "expected_pictures"), [("fishannot", [0, 5, 10, 17, 22]), ("dive:python", [0, 5, 10, 30, 35])]
)
def test_only_our_earlier_exports_are_renumbered(tmp_path, exporter, expected_pictures):
    """Counting fields, groups of 13 frames began at numbers 0 and 26, so numbers 30 and 35 showed 17 and 22."""
    path = write_field_coded(tmp_path / "00001.MTS")
    rows = "".join(f"{frame},,{frame},10,10,50,50,1,-1,cod,1\n" for frame in (0, 1, 2, 6, 7))
    (tmp_path / "old.csv").write_text(f'# metadata,fps: 5,"exported_by: ""{exporter}"""\n{rows}')
    convert(tmp_path / "old.csv", tmp_path / "new.csv", video=path)
    convert(tmp_path / "new.csv", tmp_path / "again.json", video=path)
    annotations = read_annotations(tmp_path / "again.json")
    grid = open_video(path).grid(annotations.rate)
    assert [grid.video_frame(track.detections[0].frame) for track in annotations.tracks] == expected_pictures
