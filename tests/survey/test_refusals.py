"""Inputs that could give a wrong number without a word."""

import pytest

from fishannot import Annotations, FishannotError, count, edits, write_annotations
from fishannot.model import RotatedBox
from fishannot.model.survey import Period
from fishannot.survey.taxa import read_species_list
from tests.helpers import named, stock, swimmer, write_chapters
from tests.survey.test_counts import PERIOD, picked

HEADING = "OpCode\tFilename\tFrame\tTime (mins)\tPeriod\tPeriod time (mins)\tFamily\tGenus\tSpecies\tNumber\tComment\n"


def point(time=1, period="1", genus="Gadus", comment=""):
    when = f"{time * 100}\t{time}\t{period}\t{time - 1 if period else ''}"
    return f"7\ta.MP4\t{when}\tGadidae\t{genus}\tmorhua\t1\t{comment}\n"


def maxn(tmp_path, *inputs, **options):
    count(inputs, tmp_path / "out", overwrite=True, **options)
    return picked(tmp_path / "out" / "maxn.csv", "maxn", "confirmed")


def labelled(folder, *tracks, names=("GH010123", "GH020123"), **more):
    for path in (paths := write_chapters(folder, names)):
        write_annotations(path.with_suffix(".csv"), Annotations(list(tracks), 5, **more))
    return paths


def test_quotes_in_comments_and_the_case_of_a_taxon_lose_no_fish(tmp_path):
    rows = [point(comment='"big one'), point(genus="GADUS"), point(comment='about 12"'), *[point(9, "")] * 5]
    (file := tmp_path / "x_Points.txt").write_text(HEADING + "".join(rows))
    assert maxn(tmp_path, file) == [("3", "TRUE")]
    file.write_text(HEADING + point() + point(5, "2"))
    with pytest.raises(FishannotError, match="line 3: 7 has several periods"):
        maxn(tmp_path, file)


def test_labels_that_spell_one_taxon_are_one_species(tmp_path):
    labelled(tmp_path / "card", named(swimmer(0, range(4)), "Gadus morhua"), named(swimmer(1, [2]), "gadus_morhua"))
    assert maxn(tmp_path, tmp_path / "card") == [("2", "FALSE")]


@pytest.mark.parametrize("other", [swimmer(1, [2], confidence=0.4), swimmer(1, [2])])
def test_a_reviewed_frame_confirms_no_faint_box_and_no_suggested_name(tmp_path, other):
    other = named(other, "cod", **({"fishannot_suggested": True} if other.confidence > 0.5 else {}))
    labelled(tmp_path / "card", named(swimmer(0, [2], 50), "cod"), other, reviewed=[range(2, 3)])
    assert maxn(tmp_path, tmp_path / "card", min_confidence=0.3) == [("2", "FALSE")]


def test_footage_that_is_short_of_its_period_or_its_chapters_is_named(tmp_path):
    first, _ = labelled(tmp_path / "card", swimmer(0, range(4)))
    assert "GH020123.MP4: is the next chapter" in count(first, tmp_path / "one").warnings[0]
    labelled(tmp_path / "long", swimmer(0, range(4)), period=Period(1, 3600))
    with pytest.raises(FishannotError, match="a chapter may be missing"):
        maxn(tmp_path, tmp_path / "long")


def test_a_period_is_placed_by_its_file_and_never_given_to_two_cameras(tmp_path):
    (tmp_path / "a").mkdir()
    first, _ = labelled(tmp_path / "a" / "left", swimmer(0, range(10)))
    write_annotations(first.with_suffix(".csv"), Annotations([swimmer(k, range(10), 9 * k) for k in range(3)], 5))
    (file := tmp_path / "x_Period.txt").write_text(PERIOD.replace("GH010123.MP4\t30", "GH020123.MP4\t6"))
    assert maxn(tmp_path, first.parent, file) == [("1", "FALSE")]
    labelled(tmp_path / "a" / "right", swimmer(0, range(4)))
    with pytest.raises(FishannotError, match="fits both"):
        maxn(tmp_path, tmp_path / "a", file)


def test_a_species_list_with_an_unknown_heading_is_refused(tmp_path):
    (file := tmp_path / "list.txt").write_text("Code\tFamily\tScientific name\n37\tLabridae\tCoris auricularis\n")
    with pytest.raises(FishannotError, match="needs the columns"):
        read_species_list(file)


def test_joining_keeps_a_persons_name_and_spreads_no_school(clip):
    stock(clip, *(swimmer(k, range(4 * k, 4 * k + 4)) for k in range(3)))
    edits.suggest_species(clip, {0: (("wrasse", 0.9),)}), edits.accept_tracks(clip, 0)
    edits.set_species(clip, 1, "cod"), edits.join_tracks(clip, 0, 1)
    assert edits.suggest_species(clip, {0: (("wrasse", 0.9),)}) is None and clip.summary(0).species == "cod"
    edits.set_school(clip, 2, 40)
    with pytest.raises(FishannotError, match="different numbers of fish"):
        edits.join_tracks(clip, 0, 2)


def test_a_refused_suggestion_does_not_come_back(clip):
    stock(clip, swimmer(0, range(4)))
    edits.suggest_species(clip, {0: (("wrasse", 0.9),)}), edits.set_species(clip, 0, "unspecified_fish")
    assert edits.suggest_species(clip, {0: (("wrasse", 0.9),)}) is None


def test_a_nudge_keeps_a_stereo_length_and_a_move_to_another_fish_drops_it(clip):
    stock(clip, track := swimmer(0, range(4)))
    box = track.detections[0].box
    edits.keep_stereo_length(clip, 0, 0, ((box[0], box.centre[1]), (box[2], box.centre[1])), (300, 2000, 1))
    edits.reshape(clip, 0, 0, RotatedBox(box.centre[0] + 1, box.centre[1], box.width, box.height, 0))
    edits.add_state(clip, 0, 0, box)
    assert clip.detections_on(0)[0].details.length == 300
    edits.reshape(clip, 0, 0, RotatedBox(100, 60, box.width, box.height, 0))
    assert clip.detections_on(0)[0].details.length is None
