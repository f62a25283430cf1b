"""Which track Click to segment draws on. A mock stands in for the network, and outlines the fish under each click."""

import numpy as np
import pytest

from fishannot.jobs.outline import Outlined
from fishannot.model import Box, Mask
from tests.gui.keys import CTRL
from tests.helpers import swimmer


class MockSegmenter:
    def __init__(self, segmenter):
        self.segmenter = segmenter
        self.prompts = []

    def answer_all(self):
        """Each fish is a rectangle of 30 x 12 px, centred on its click."""
        while self.prompts:
            prompt = self.prompts.pop(0)
            cells = np.zeros((200, 300), np.uint8)
            for x, y in (np.round(point).astype(int) for point, on_fish in prompt.clicks if on_fish):
                cells[y - 6 : y + 6, x - 15 : x + 15] = 1
            self.segmenter.outlined.emit(Outlined(prompt, Mask.cropped(cells, Box(0, 0, 300, 200))))


@pytest.fixture
def network(user, numbered, monkeypatch):
    mock = MockSegmenter(user.window.segmenter)
    monkeypatch.setattr(user.window.segmenter, "ask", mock.prompts.append)
    user.drop(numbered)
    user.press("S")
    return mock


def segment_fish(user, network, frame, *points, **options):
    user.go_to(frame)
    user.click(*points, **options)
    user.press("Return")
    network.answer_all()


def get_centres(user):
    return {
        track.id: {each.frame: tuple(np.round(each.box.centre)) for each in track.detections}
        for track in user.clip.tracks()
    }


def test_the_same_fish_on_the_next_frame_continues_its_track(user, network):
    segment_fish(user, network, 0, (40, 30))
    segment_fish(user, network, 1, (48, 30))
    assert get_centres(user) == {0: {0: (40, 30), 1: (48, 30)}}


@pytest.mark.parametrize(
    ("frame", "point"),
    [(0, (140, 70)), (0, (55, 32)), (1, (140, 70)), (15, (40, 30))],
    ids=["same frame", "overlapping", "next frame", "same position 3 s later"],
)
def test_another_fish_starts_a_new_track(user, network, frame, point):
    segment_fish(user, network, 0, (40, 30))
    segment_fish(user, network, frame, point)
    assert get_centres(user) == {0: {0: (40, 30)}, 1: {frame: point}}


def test_a_tracked_fish_that_overlaps_the_selected_one_gets_its_own_outline(user, network):
    user.stock(swimmer(0, [0], y=10), swimmer(1, [0], y=17))
    before = user.state(0, 0)
    user.window.session.select(0)
    segment_fish(user, network, 0, (20, 24))
    assert user.state(0, 0) == before and get_centres(user)[1] == {0: (20, 24)}


def test_ctrl_click_continues_the_selected_track_anywhere(user, network):
    segment_fish(user, network, 0, (40, 30))
    segment_fish(user, network, 2, (140, 70), keys=CTRL)
    assert get_centres(user) == {0: {0: (40, 30), 1: (90, 50), 2: (140, 70)}}


@pytest.mark.parametrize("is_answered_at_once", [True, False])
def test_clicks_on_several_fish_without_enter_give_a_track_each(user, network, is_answered_at_once):
    for point in [(40, 30), (140, 70), (160, 70), (40, 70)]:  # the third is on the second fish's tail
        user.click(point)
        if is_answered_at_once:
            network.answer_all()
    user.press("Return")
    network.answer_all()
    assert get_centres(user) == {0: {0: (40, 30)}, 1: {0: (150, 70)}, 2: {0: (40, 70)}}
