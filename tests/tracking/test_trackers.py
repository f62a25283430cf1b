import pytest

from fishannot.model import Box, Detection, FrameDetections, Origin
from fishannot.tracking import TRACKERS, Linker, TrackingSettings


def seen(frame, x, y=0, confidence=0.9):
    return Detection(frame, Box(x, y, x + 40, y + 20), confidence, Origin.MODEL)


def link(detections, cut_at=None, **settings):
    linker, tracks = Linker(TrackingSettings(**settings), 5, (960, 540)), []
    for frame in range(40):
        tracks += linker.update(FrameDetections(frame, [d for d in detections if d.frame == frame], frame == cut_at))
    return tracks + linker.finish()


@pytest.mark.parametrize("tracker", TRACKERS)
def test_crossing_fish_keep_their_identities_through_a_gap(tracker):
    right = [seen(k, 10 * k) for k in range(21) if k not in (10, 11)]
    left = [seen(k, 200 - 10 * k, y=8) for k in range(21)]
    tracks = sorted(link(right + left, tracker=tracker), key=lambda track: track.detections[0].box.left)
    assert [state.box.left for state in tracks[0].detections] == pytest.approx(range(0, 210, 10), abs=0.01)
    assert [state.frame for state in tracks[0].detections if state.origin is Origin.INTERPOLATED] == [10, 11]
    assert [state.box for state in tracks[1].detections] == [pytest.approx(state.box) for state in left]


def test_only_sort_drops_a_track_on_weak_detections():
    fading = [seen(k, 10 * k, confidence=0.9 if k < 8 else 0.3) for k in range(12)]
    assert [len(link(fading, tracker=name)[0].detections) for name in TRACKERS] == [12, 12, 8]


@pytest.mark.parametrize("tracker", ["learned", "bytetrack"])
def test_a_fish_that_moves_its_own_length_each_frame_is_followed(tracker):
    assert [len(track.detections) for track in link([seen(k, 42 * k) for k in range(9)], tracker=tracker)] == [9]


def test_short_still_and_duplicate_tracks_are_dropped():
    fish = [seen(k, 10 * k) for k in range(20)]
    double = [seen(k, 10 * k + 2, y=1) for k in range(4, 15)]
    short, still = [seen(k, 10 * k, y=100) for k in range(2)], [seen(k, k % 2, y=200) for k in range(20)]
    assert [len(track.detections) for track in link(fish + double + short + still)] == [20]
    assert len(link(short + still, min_states=1, keep_still=True)) == 2


def test_no_track_crosses_a_cut():
    assert [len(track.detections) for track in link([seen(k, 10 * k) for k in range(20)], cut_at=8)] == [8, 12]


@pytest.mark.parametrize(("usual", "shown"), [(0.9, True), (0.2, False)])
def test_every_row_is_on_its_tracks_side_of_the_cut(usual, shown):
    [track] = link([seen(k, 10 * k, confidence={0: 1.0, 3: 0.1}.get(k, usual)) for k in range(12) if k != 6])
    assert {state.confidence >= 0.5 for state in track.detections} == {track.confidence >= 0.5} == {shown}
