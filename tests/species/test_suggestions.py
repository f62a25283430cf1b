import numpy as np
import pytest

from fishannot import edits
from fishannot.model import UNSPECIFIED_FISH, PackedTracks, Status, Track
from fishannot.species.folder import Lessons
from fishannot.species.linking import fish_of
from fishannot.species.probe import USUAL_CALIBRATION
from fishannot.species.suggestions import Described, Suggestions
from tests.helpers import contents, give_looks, stock, swimmer


@pytest.fixture
def shoal(clip):
    """Ids that leave the same remainder after dividing by three look alike."""
    stock(clip, *(swimmer(k, range(4), 2 * k) for k in range(30)))
    give_looks(clip, 3)
    return clip


def suggestions(clip):
    return Suggestions(Described.of(clip, "dinov2"))


def test_two_names_reach_their_look_alikes_and_leave_an_unnamed_kind_unsure(shoal):
    edits.set_species(shoal, [0, 3], "cod")
    assert suggestions(shoal).best == {}
    edits.set_species(shoal, [1, 4], "ling")
    before = contents(shoal)
    edits.suggest_species(shoal, suggestions(shoal).labels(0.5))
    assert [x.species for x in shoal.summaries()] == ["cod", "ling", UNSPECIFIED_FISH] * 10
    assert shoal.summary(6).status is Status.PROPOSED
    shoal.history.undo()
    assert contents(shoal) == before


def test_a_persons_name_is_never_changed_and_a_suggestion_never_teaches(shoal):
    edits.set_species(shoal, 0, "cod"), edits.set_species(shoal, 1, "ling")
    edits.suggest_species(shoal, stale := suggestions(shoal).labels(0))
    edits.set_species(shoal, 3, "haddock")
    assert Described.of(shoal, "dinov2").examples.ids.tolist() == [0, 1, 3]
    edits.suggest_species(shoal, stale | {0: (("ling", 0.9),)})
    assert (shoal.summary(0).species, shoal.summary(3).species) == ("cod", "haddock")


def test_look_alikes_are_of_one_kind_and_a_changed_track_loses_its_looks(shoal):
    groups = suggestions(shoal).groups(np.arange(30), 0.5).values()
    assert sorted(np.concatenate(list(groups))) == list(range(30)) and all(len(set(x % 3)) == 1 for x in groups)
    edits.split_track(shoal, 5, 2), edits.delete_track(shoal, 6)
    assert set(range(30)) - set(Described.of(shoal, "dinov2").ids) == {5, 6}


def test_boxes_with_an_id_each_are_linked_into_fish_but_real_tracks_are_kept():
    fish = [swimmer(0, range(10), step=2), swimmer(1, range(10), 60, step=2)]
    lone = [Track(k, (state,)) for k, state in enumerate(x for track in fish for x in track.detections)]
    found = fish_of(PackedTracks.of(lone), 10)
    assert len(set(found[:10])) == len(set(found[10:])) == 1 and found[0] != found[10]
    assert len(set(fish_of(PackedTracks.of(lone), None))) == 20
    halves = [swimmer(0, range(5), step=2), swimmer(1, range(5, 10), step=2)]
    assert fish_of(PackedTracks.of(halves), 10).tolist() == [0] * 5 + [1] * 5


def test_tracks_like_a_models_false_ones_are_suggested_as_no_fish(shoal):
    looks = Described.of(shoal, "dinov2").looks
    lessons = Lessons(["cod", "ling"], looks[:2], list(USUAL_CALIBRATION), looks[[2, 5]], looks[[0, 1, 3, 4]])
    edits.suggest_species(shoal, Suggestions(Described.of(shoal, "dinov2"), (), lessons).labels(0.5))
    assert [x.species for x in shoal.summaries()] == ["cod", "ling", "non_fish_background"] * 10
