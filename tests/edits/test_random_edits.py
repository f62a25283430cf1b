import random
from contextlib import suppress

import numpy as np
import pytest

from fishannot import Project, edits, open_video
from fishannot.errors import EditError
from fishannot.model import Annotations, Box, Mask, Polygons, Region, Status
from tests.helpers import contents, lines_of, stock, swimmer


def outline_all(clip):
    spots = clip.spots(list(clip.index()), bare=True)
    return edits.OutlineResults(clip, "grabcut").add([(x, Mask.from_cells(np.eye(3), x.box)) for x in spots])


def random_edit(rng, clip):
    a, b, c = (rng.choice([*lines_of(clip), *lines_of(clip), 999]) for _ in range(3))
    frame = rng.choice([rng.randrange(22), *list(lines_of(clip).get(a, []))[::3]])
    box, frames = Box(rng.random(), 2, 30, 40), range(frame, frame + rng.randrange(1, 7))
    shape = Polygons.of([[box.turned(rng.random()).corners()]])
    region = Region(tuple(map(tuple, box.moved(rng.randrange(99), 0).turned().corners().tolist())), rng.random() < 0.5)
    return rng.choice(
        [
            (edits.swap_tails, a, b, frame),
            (edits.join_tracks, a, b),
            (edits.merge_tracks, [a, b, c]),
            (edits.split_track, a, frame),
            (edits.reshape, a, frame, box.turned(0.3)),
            (edits.add_state, a, rng.randrange(22), rng.choice([box, shape])),
            (edits.draw_track, frame, rng.choice([box, shape])),
            (edits.remove_outline, a, frame),
            (edits.toggle_keyframe, a, frame),
            (edits.toggle_interpolation, a, frame),
            (edits.interpolate, a, frames),
            (edits.set_head_and_tail, a, frame, ((1, 2), (3, 4))),
            (edits.find_heads, [a, b]),
            (edits.flip_heads, [a, b]),
            (edits.delete_state, a, frame),
            (edits.delete_range, [a, b], frames),
            (edits.trim_start, a, frame),
            (edits.trim_end, a, frame),
            (edits.delete_track, a),
            (edits.accept_tracks, [a, b]),
            (edits.set_species, [a, b], "'; DROP TABLE tracks; --"),
            (edits.rename_species, "unspecified_fish", 'sp"1'),
            (edits.set_attribute, [a, b], "seen by", rng.choice([True, 2, "x", None]), rng.choice([None, frames])),
            (edits.set_note, a, frame, "one\ntwo"),
            (edits.set_regions, [*clip.regions.all()[1:], region]),
            (edits.mark_reviewed, frames),
            (edits.confirm_count, "unspecified_fish", frame),
            (edits.mark_unreviewed, frames),
            (outline_all,),
            (edits.change_rate, rng.choice([5, 10])),
            (edits.import_annotations, Annotations([swimmer(1, [3, 4, 7], status=Status.IMPORTED)], 5, [range(2)])),
        ]
    )


def check_summaries(clip):
    index, counts = clip.index(), np.zeros(len(clip.grid), int)
    assert list(index.values()) == clip.summaries()
    for track in clip.tracks():
        frames, summary = [state.frame for state in track.detections], index[track.id]
        assert frames == [frame for span in index.spans(summary) for frame in span] and len(frames) == summary.states
        counts[frames] += 1
    assert (index.fish_counts(len(counts)) == counts).all()


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_stay_consistent_and_undo_and_redo_exactly(tmp_path, numbered, monkeypatch, seed):
    monkeypatch.setattr("fishannot.store.indexing._SAVE_AFTER_TRACKS", 25)
    rng, path, video = random.Random(seed), tmp_path / "work.fishannot", open_video(numbered)
    with Project(path, create=True) as project:
        clip, onlooker = project.clip(video), project.clip(video)
        stock(clip, *(swimmer(k, range(k, k + 9), y=4 * k) for k in range(10)))
        history = [contents(clip)]
        for turn in range(90):
            (function, *arguments), before = random_edit(rng, clip), clip.history.next_undo()
            with suppress(EditError):
                function(clip, *arguments)
            if clip.history.next_undo() != before:
                history.append(contents(clip))
            assert contents(clip) == history[-1]
            check_summaries(clip if turn % 9 else onlooker)
        assert len(history) > 30
    with Project(path) as project:
        clip = project.clip(video)
        for earlier in reversed(history[:-1]):
            check_summaries(clip)
            clip.history.undo()
            assert contents(clip) == earlier
        for later in history[1:]:
            clip.history.redo()
            assert contents(clip) == later
        assert clip.history.redo() is None
