import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from fishannot.model import Box, Mask, RotatedBox


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.integers(0, 1)))
def test_a_mask_keeps_its_cells_and_can_always_be_outlined(cells):
    mask = Mask.from_cells(cells, Box(0, 0, *cells.shape[::-1]))
    assert (mask.cells() == cells).all()
    rings = [ring for polygon in mask.polygons() for ring in polygon]
    assert bool(rings) == cells.any()
    assert all(len(ring) >= 3 for ring in rings)


def test_polygons_fill_back_to_the_mask_with_its_hole():
    cells = cv2.ellipse(np.zeros((60, 90), np.uint8), (45, 30), (40, 14), 25, 0, 360, 1, -1)
    cv2.circle(cells, (45, 30), 5, 0, -1)
    [rings] = Mask.from_cells(cells, Box(0, 0, 90, 60)).polygons()
    outer, hole = (coco_masks.decode(coco_masks.frPyObjects([ring.ravel().tolist()], 60, 90))[..., 0] for ring in rings)
    assert ((outer - hole) != cells).sum() < 0.02 * cells.sum()


def test_the_rotated_box_is_the_smallest_rectangle_and_turns_clockwise():
    box = RotatedBox(100, 100, 120, 30, math.radians(20))
    assert box.corners()[1, 1] > box.corners()[0, 1]  # the right end is lower on screen
    cells = cv2.fillPoly(np.zeros((200, 200), np.uint8), [(box.corners() - 0.5).round().astype(np.int32)], 1)
    found = Mask.from_cells(cells, Box(0, 0, 200, 200)).rotated_box()
    assert found[:4] == pytest.approx(box[:4], abs=2.6)
    assert found.angle == pytest.approx(box.angle, abs=0.02)


def test_boxes_blend_by_the_shortest_turn():
    before, after = RotatedBox(0, 0, 40, 10, math.radians(44)), RotatedBox(10, 0, 10, 40, math.radians(-44))
    assert before.towards(after, 0.5) == pytest.approx((5, 0, 40, 10, math.radians(45)))
