"""Tracks in short clips, and in folders whose images differ in size."""

import cv2
import pytest

from fishannot import (
    Annotations,
    FishannotError,
    Project,
    TrackingSettings,
    annotate,
    edits,
    open_video,
    read_annotations,
    track,
    write_annotations,
)
from fishannot.model import Box, Detection, Track
from fishannot.simulation import Scene, simulate
from tests.helpers import numbered_picture, write_numbered

SMALL = (192, 96)
LARGE = (384, 192)
TRACKERS = ["learned", "bytetrack"]


def write_sized_images(directory, sizes):
    directory.mkdir()
    for index, size in enumerate(sizes):
        cv2.imwrite(str(directory / f"{index}.png"), numbered_picture(0, size))
    return directory


def link_boxes(tmp_path, video, frames, tracker, step=6):
    tracks = [Track(frame, [Detection(frame, Box(10, 10, 50, 30).moved(step * frame, 0))]) for frame in frames]
    write_annotations(tmp_path / "boxes.csv", Annotations(tracks, 5))
    track(video, tmp_path / "boxes.csv", tmp_path / "tracks.csv", TrackingSettings(tracker))
    return sorted([box.frame for box in each.detections] for each in read_annotations(tmp_path / "tracks.csv").tracks)


@pytest.mark.parametrize("tracker", TRACKERS)
def test_tracks_end_where_the_image_size_changes(tmp_path, tracker):
    video = write_sized_images(tmp_path / "stills", [SMALL] * 4 + [LARGE] + [SMALL] * 4 + [LARGE])
    assert link_boxes(tmp_path, video, [0, 1, 2, 3, 5, 6, 7, 8, 9], tracker) == [[0, 1, 2, 3], [5, 6, 7, 8], [9]]


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize(("video_frame_count", "expected"), [(3, [[0]]), (9, [[0, 1]]), (30, [])])
def test_only_a_clip_shorter_than_min_states_keeps_shorter_tracks(tmp_path, tracker, video_frame_count, expected):
    video = write_numbered(tmp_path / "clip.mp4", video_frame_count)
    frames = [0] if video_frame_count == 3 else [0, 1]
    assert link_boxes(tmp_path, video, frames, tracker, step=0) == expected


def test_annotate_finds_fish_in_a_clip_of_two_annotation_frames(tmp_path):
    simulate(tmp_path / "short.mp4", Scene(0.3, (480, 270), fish=3, seed=1))
    assert len(open_video(tmp_path / "short.mp4").grid(5)) == 2
    assert annotate(tmp_path / "short.mp4", tmp_path / "short.csv").tracks > 0


def test_edits_do_not_interpolate_across_image_sizes(tmp_path):
    video = open_video(write_sized_images(tmp_path / "stills", [SMALL, SMALL, SMALL, LARGE, SMALL]))
    with Project(tmp_path / "work.fishannot", create=True) as project:
        clip = project.clip(video)
        edits.draw_track(clip, 0, Box(10, 10, 50, 30))
        edits.add_state(clip, 0, 2, Box(20, 10, 60, 30))
        edits.add_state(clip, 0, 4, Box(30, 10, 70, 30))
        with pytest.raises(FishannotError, match="differ in size"):
            edits.toggle_interpolation(clip, 0, 3)
        assert clip.track_frames(0) == [0, 1, 2, 4]
