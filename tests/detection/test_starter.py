"""The starter model, through `annotate`, on simulated footage. It was trained on other scenes in this style."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from fishannot import api
from fishannot.model import Annotations, Box, Detection, Origin, Track
from fishannot.simulation import Scene, simulate
from fishannot_resources import STARTER
from tests.helpers import f1_against, write_stills

SCENE = Scene(seconds=6, size=(480, 270), fish=3, seed=2)


def rewritten(source, path, change):
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = None
        for index, frame in enumerate(old.decode(video=0)):
            picture = np.ascontiguousarray(change(index, frame.to_ndarray(format="bgr24")))
            if stream is None:
                stream = new.add_stream("libx264", 25, {"crf": "16", "preset": "ultrafast"})
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            new.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        new.mux(stream.encode())
    return path


def moved(truth, change):
    states = [state for track in truth.tracks for state in track.detections]
    boxes = [(state.frame, change(state.frame, np.array(state.box))) for state in states]
    return Annotations([Track(0, [Detection(frame, Box(*box))]) for frame, box in boxes if box is not None])


@pytest.mark.parametrize(
    "change",
    [{}, {"water": "grey"}, {"shake_px": 3}, {"flicker": 0.05, "clock": True}, {"cut_at_s": 3}],
    ids=lambda change: "-".join(change) or "plain",
)
def test_finds_and_outlines_the_fish(tmp_path, change):
    truth = simulate(tmp_path / "clip.mp4", replace(SCENE, **change))
    report = api.annotate(tmp_path / "clip.mp4", tmp_path / "found.csv")
    assert f1_against(truth, report.path) > 0.85
    states = [state for track in api.read_annotations(report.path).tracks for state in track.detections]
    assert all(state.shape and state.rotated for state in states)
    assert {state.origin for state in states} <= {Origin.MODEL, Origin.INTERPOLATED}
    fill = np.median(
        [cv2.contourArea(each.shape.polygons()[0][0]) / each.box.width / each.box.height for each in states]
    )
    assert 0.3 < fill < 0.75


def test_shows_nothing_in_swaying_weed_and_snow(tmp_path):
    simulate(tmp_path / "empty.mp4", replace(SCENE, fish=0, weed=40, snow=80, clock=True))
    assert api.annotate(tmp_path / "empty.mp4", tmp_path / "found.csv").tracks == 0


def test_follows_a_panning_camera(tmp_path):
    truth = simulate(tmp_path / "wide.mp4", replace(SCENE, size=(640, 270)))
    rewritten(tmp_path / "wide.mp4", tmp_path / "pan.mp4", lambda index, picture: picture[:, index : index + 480])

    def in_view(frame, box):
        seen = np.clip(box - 5 * frame * np.array([1, 0, 1, 0]), 0, 480)
        return seen if seen[2] - seen[0] > 10 else None

    assert f1_against(moved(truth, in_view), api.annotate(tmp_path / "pan.mp4", tmp_path / "found.csv").path) > 0.8


def test_finds_fish_that_hover_for_the_whole_clip(tmp_path):
    truth = simulate(tmp_path / "slow.mp4", replace(SCENE, seconds=0.3, fps=500), rate=100)
    rewritten(tmp_path / "slow.mp4", tmp_path / "hover.mp4", lambda index, picture: picture)
    assert f1_against(truth, api.annotate(tmp_path / "hover.mp4", tmp_path / "found.csv").path) > 0.7


def test_each_fish_in_unrelated_stills_is_a_track(tmp_path):
    truth = write_stills(tmp_path / "stills", 6)
    report = api.annotate(tmp_path / "stills", tmp_path / "found.csv")
    assert report.tracks == report.boxes
    assert f1_against(truth, report.path) > 0.7


def score_distant_scene(directory, scene_size, small_fish):
    """Return the F1 on a 1080p video in which the whole scene covers only `scene_size` pixels."""
    truth = simulate(directory / "small.mp4", replace(SCENE, seconds=3, size=scene_size, snow=0, weed=0))
    top = 400
    left = 560
    borders = (top, 1080 - top - scene_size[1], left, 1920 - left - scene_size[0])
    video = rewritten(
        directory / "small.mp4", directory / "far.mp4", lambda _, image: cv2.copyMakeBorder(image, *borders, 1)
    )
    report = api.annotate(video, directory / f"{small_fish}.csv", api.AnnotateSettings(small_fish=small_fish))
    return f1_against(moved(truth, lambda _, box: box + np.tile((left, top), 2)), report.path)


def test_the_default_pass_finds_small_fish(tmp_path):
    assert score_distant_scene(tmp_path, (256, 144), small_fish=False) > 0.7


def test_tiles_find_even_smaller_fish_once_each(tmp_path):
    plain, tiled = (score_distant_scene(tmp_path, (128, 72), small_fish) for small_fish in (False, True))
    assert tiled > max(0.4, plain + 0.3)


def test_is_small_enough_to_ship():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) <= 15_000_000


@pytest.mark.parametrize("copies", [1, 2, 6])
def test_a_burst_of_photographs_keeps_its_fish_even_after_a_thumbnail(tmp_path, reef, copies):
    (tmp_path / "burst").mkdir()
    picture = api.open_video(reef[0]).read(100)
    cv2.imwrite(str(tmp_path / "burst" / "0.png"), np.full((36, 64, 3), 90, np.uint8))
    for index in range(copies):
        cv2.imwrite(str(tmp_path / "burst" / f"{index + 1}.png"), picture)
    states = [state for track in reef[1].tracks for state in track.detections if state.frame == 20]
    truth = Annotations([Track(0, [replace(state, frame=index + 1)]) for state in states for index in range(copies)])
    assert f1_against(truth, api.annotate(tmp_path / "burst", tmp_path / "found.csv").path) > 0.7
