import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from fishannot import edits
from fishannot.ml.hub import SAM
from fishannot.model import Box, Origin
from fishannot.model.painting import pixels_of
from tests.gui.keys import CTRL, RIGHT, SHIFT
from tests.helpers import HANG_TIMEOUT_MS, contents, lines_of, overlap_of, swimmer, write_numbered

SQUARE = (120, 20), (180, 20), (180, 80), (120, 80)


def covered(user, track_id, frame, *points):
    cells = pixels_of(user.state(track_id, frame).shape.polygons(), Box(0, 0, 192, 96))
    return [bool(cells[y, x]) for x, y in points]


def test_turning_and_moving_a_keyframe_updates_the_frames_between(editor):
    editor.press("N")
    editor.drag((120, 40), (160, 50))
    editor.go_to(4)
    editor.drag((120, 40), (160, 50))
    editor.press("V")
    editor.drag(editor.on_video(140, 40) - QPoint(0, 22), (140 + 26, 45 - 15), keys=SHIFT)
    assert [math.degrees(editor.state(4, k).outline_box.angle) for k in range(5)] == pytest.approx([0, 15, 30, 45, 60])
    editor.go_to(2)
    editor.drag((140, 45), (140, 65))
    assert [editor.state(4, k).outline_box.y for k in range(5)] == pytest.approx([45, 55, 65, 55, 45], abs=0.5)
    editor.press("K")
    assert editor.state(4, 2).origin is Origin.INTERPOLATED and editor.state(4, 1).outline_box.y == pytest.approx(
        45, abs=0.5
    )
    editor.press("I")
    assert list(lines_of(editor.clip)[4]) == [0, 4]
    editor.press("I", "K")
    assert [state.origin for state in editor.clip.track(4).detections][1:3] == [Origin.INTERPOLATED, Origin.HUMAN]


def test_a_polygon_with_a_hole_and_another_part(editor):
    editor.press("2")
    editor.click(*SQUARE, (100, 90))
    editor.press("Ctrl+Z")
    editor.click(SQUARE[0])
    assert np.allclose(editor.state(4, 0).shape.polygons(), [[SQUARE]], atol=0.3)
    editor.click((140, 40), (160, 40), (160, 60), (140, 60), keys=SHIFT)
    editor.press("Return")
    editor.click((90, 20), (110, 20), (110, 40), keys=CTRL)
    editor.click(editor.window.options.finish)
    assert [[len(ring) for ring in polygon] for polygon in editor.state(4, 0).shape.polygons()] == [[4, 4], [3]]
    assert covered(editor, 4, 0, (125, 50), (150, 50), (106, 24)) == [True, False, True]
    assert editor.state(4, 0).box == pytest.approx((90, 20, 180, 80), abs=0.3)


def test_corners_are_moved_added_and_removed(editor):
    editor.press("2")
    editor.click(*SQUARE[:3])
    editor.double_click(SQUARE[3])
    editor.drag(SQUARE[0], (110, 10))
    editor.drag((150, 80), (150, 90))
    editor.point_at(SQUARE[1])
    editor.press("Del")
    assert np.allclose(editor.state(4, 0).shape.polygons(), [[[(110, 10), (180, 80), (150, 90), (120, 80)]]], atol=0.3)


def test_a_half_drawn_polygon_is_kept_on_its_own_frame_or_dropped_by_esc(editor):
    before = contents(editor.clip)
    editor.press("2")
    editor.click(*SQUARE)
    editor.press("Esc")
    assert contents(editor.clip) == before and editor.window.canvas.tool == "polygon"
    editor.click(*SQUARE)
    editor.go_to(3)
    assert lines_of(editor.clip)[4] == {0: 20}


def test_the_brush_adds_to_a_mask_and_the_eraser_takes_from_it(editor):
    editor.press("B", "]", "]")
    editor.drag((30, 56), (60, 56), (60, 70))
    assert covered(editor, 1, 0, (10, 56), (50, 56), (60, 68), (50, 68)) == [True, True, True, False]
    editor.press("E")
    editor.drag((20, 45), (20, 68))
    assert covered(editor, 1, 0, (10, 56), (20, 56)) == [True, False]
    steps = editor.clip.history.next_undo()
    editor.click((150, 30))
    assert editor.clip.history.next_undo() == steps
    editor.press("B", "N")
    editor.click((150, 30))
    assert editor.state(4, 0).box.centre == pytest.approx((150, 30), abs=0.8)
    editor.click(editor.on_fish(0), button=RIGHT)
    assert editor.window.session.selected == 0


def test_heads_are_drawn_moved_found_and_flipped(editor):
    editor.press("3")
    editor.drag((35, 16), (6, 16))
    editor.drag((6, 16), (6, 20))
    assert np.allclose(editor.state(0, 0).head_and_tail, [(35, 16), (6, 20)], atol=0.3)
    editor.press("Del")
    assert editor.state(0, 0).head_and_tail is None
    editor.click((150, 30), (170, 30))
    editor.told("no box between")
    editor.click(editor.on_fish(1), button=RIGHT)
    editor.press("H")
    assert all(x.head_and_tail[0][0] > x.head_and_tail[1][0] + 25 for x in editor.clip.track(1).detections)
    editor.press("Shift+H")
    assert all(x.head_and_tail[0][0] < x.head_and_tail[1][0] for x in editor.clip.track(1).detections)


def test_a_region_takes_what_stays_in_it_and_may_keep_what_swims_through(editor, tmp_path):
    editor.stock(swimmer(4, range(9), y=30, step=0))
    editor.press("4")
    editor.drag((2, 28), (45, 70))
    assert 4 not in lines_of(editor.clip) and len(lines_of(editor.clip)[1]) == 16
    editor.click(editor.window.options.keep_passing)
    assert min(lines_of(editor.clip)[1]) == 5
    editor.click((150, 10), (180, 10), (180, 40))
    editor.press("Return")
    editor.click((20, 40))
    editor.press("Del")
    [region] = editor.clip.regions.all()
    assert len(region.corners) == 3
    editor.drop(write_numbered(tmp_path / "other.mp4", 9))
    editor.click(editor.on_item(editor.window.videos.list, 0))
    editor.wait(lambda: editor.window.commands["copy_regions"].isEnabled())
    editor.window.commands["copy_regions"].trigger()
    editor.told("changed 1 video of 2")
    editor.drop(tmp_path / "other.mp4")
    assert editor.clip.regions.all() == [region]


def test_clicks_segment_a_fish_and_enter_need_not_wait(user, reef, needs):
    needs(SAM)
    user.drop(reef[0])
    user.go_to(20)
    first, second = (next(x for x in track.detections if x.frame == 20) for track in reef[1].tracks[:2])
    user.press("S")
    user.click(first.box.centre)
    assert user.window.segmenter.busy
    user.press("Return")
    user.wait(lambda: user.window.session.tracks)
    assert overlap_of(user.state(0, 20).shape, first.shape) > 0.6
    with user.qtbot.waitSignal(user.window.segmenter.outlined, timeout=HANG_TIMEOUT_MS) as heard:
        user.click(second.box.centre)
    user.click((second.box.right + 20, second.box.top), keys=SHIFT)
    user.click(user.window.options.finish)
    user.wait(lambda: len(user.window.session.tracks) == 2)
    assert overlap_of(user.state(1, 20).shape, second.shape) > 0.6 and user.state(1, 20).shape != heard.args[0].mask


def test_a_folder_without_the_model_is_refused(editor, tmp_path):
    editor.answer(tmp_path)
    editor.window.commands["take_sam"].trigger()
    editor.told("has no config.json")


def test_boxes_become_masks_for_a_track_and_then_for_the_video(user, reef):
    user.drop(reef[0])
    truth = [next(x for x in track.detections if x.frame == 20) for track in reef[1].tracks]
    for state in truth:
        user.window.session.edit(edits.draw_track, 20, state.box)
    user.go_to(20)
    user.click(user.on_fish(0))
    user.press("Ctrl+B")
    user.window.commands["outline_video"].trigger()
    assert user.window.videos.jobs.count() == 2
    user.told("made 2 masks")
    assert min(overlap_of(user.state(k, 20).shape, state.shape) for k, state in enumerate(truth)) > 0.7
    user.press("Ctrl+Z")
    assert [bool(user.state(k, 20).shape) for k in range(3)] == [True, False, False]
