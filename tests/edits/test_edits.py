import pytest

from fishannot import edits
from fishannot.errors import EditError
from fishannot.model import Annotations, Box, Origin, RotatedBox, Status
from tests.helpers import contents, lines_of, stock, swimmer


def test_swap_exchanges_tails_and_leaves_species_with_the_heads(clip):
    stock(clip, swimmer(0, range(4), y=10), swimmer(1, range(1, 5), y=50))
    edits.set_species(clip, 0, " Gadus\nmorhua ")
    assert edits.swap_tails(clip, 0, 1, 2).tracks == {0, 1}
    assert lines_of(clip) == {0: {0: 10, 1: 10, 2: 50, 3: 50, 4: 50}, 1: {1: 50, 2: 10, 3: 10}}
    assert [(each.stop, each.species) for each in clip.summaries()] == [(5, "Gadus morhua"), (4, "unspecified_fish")]


def test_join_keeps_the_earlier_id_and_the_named_species(clip):
    stock(clip, swimmer(0, range(2, 5), y=12), swimmer(1, range(3), y=10))
    edits.set_species(clip, 0, "cod")
    edits.join_tracks(clip, 0, 1)
    assert lines_of(clip) == {1: {0: 10, 1: 10, 2: 10, 3: 12, 4: 12}}
    assert clip.summary(1).species == "cod"


def test_two_fish_on_one_frame_cannot_be_joined(clip):
    stock(clip, swimmer(0, range(3), y=10), swimmer(1, range(2, 5), y=50))
    with pytest.raises(EditError, match="different places on frame 2"):
        edits.join_tracks(clip, 0, 1)


@pytest.mark.parametrize("later", [range(2, 8), range(6, 9)])
def test_a_link_previews_what_it_then_does(clip, later):
    stock(clip, swimmer(0, range(5), y=10), swimmer(1, later, y=50))
    link, previewed = edits.plan_link(clip, 1, 0, 3), {}
    for track_id, line in lines_of(clip).items():
        for frame, top in line.items():
            previewed.setdefault(link.identity(track_id, frame), {})[frame] = top
    link.apply(clip)
    assert lines_of(clip) == previewed
    assert len(previewed) == (2 if later.start < 5 else 1)


def test_ids_are_never_reused(clip):
    stock(clip, swimmer(0, range(4)))
    edits.split_track(clip, 0, 1)
    clip.history.undo()
    edits.split_track(clip, 0, 3)
    assert lines_of(clip) == {0: {0: 10, 1: 10, 2: 10}, 2: {3: 10}}


def test_moving_a_box_takes_its_mask_along(clip):
    stock(clip, swimmer(0, [0]))
    edits.reshape(clip, 0, 0, RotatedBox(100, 50, 62, 26, 0))
    [state] = clip.track(0).detections
    assert state.box == pytest.approx((69, 37, 131, 63), abs=0.01)
    assert Box.around(state.shape.polygons()[0][0]) == pytest.approx(state.box, abs=0.01)
    assert state.origin is Origin.HUMAN


def test_drawing_on_fills_the_frames_between(clip):
    [track_id] = edits.draw_track(clip, 1, Box(0, 0, 10, 10)).tracks
    edits.add_state(clip, track_id, 3, Box(20, 10, 30, 20))
    middle = clip.track(track_id).detections[1]
    assert (middle.frame, middle.box, middle.origin) == (2, (10, 5, 20, 15), Origin.INTERPOLATED)


def test_a_finer_rate_keeps_work_on_its_pictures_and_a_coarser_one_is_refused(clip):
    stock(clip, swimmer(0, [1, 2], status=Status.EDITED), swimmer(1, [1, 2], y=50))
    edits.change_rate(clip, 10)
    assert lines_of(clip) == {0: {2: 10, 3: 10, 4: 10}}
    before = contents(clip)
    with pytest.raises(EditError, match="your own work at 10 Hz"):
        edits.change_rate(clip, 2)
    assert contents(clip) == before
    edits.change_rate(clip, 5)
    assert lines_of(clip) == {0: {1: 10, 2: 10}}


def test_imports_take_the_rate_that_holds_both_and_free_ids(clip):
    edits.import_annotations(clip, Annotations([swimmer(4, [1], status=Status.IMPORTED)], 5, [range(2)]))
    edits.import_annotations(clip, Annotations([swimmer(0, [1], y=50, status=Status.IMPORTED)], 10))
    assert (clip.grid.rate, lines_of(clip)) == (10, {4: {2: 10}, 5: {1: 50}})
    assert clip.reviewed() == [range(1), range(2, 3)]


def test_the_cut_takes_whole_proposed_tracks_only(clip):
    weak = [swimmer(k, range(3), y=20 * k, confidence=0.2) for k in range(2)]
    stock(clip, *weak, swimmer(2, range(3), confidence=0.2, status=Status.IMPORTED))
    edits.delete_state(clip, 1, 0)
    annotations, left_out = edits.export_annotations(clip)
    rows = {track.id: [state.confidence for state in track.detections] for track in annotations.tracks}
    assert (rows, left_out) == ({1: [0.5, 0.5], 2: [0.2, 0.2, 0.2]}, 1)
