import csv
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fishannot
from fishannot import Annotations, FishannotError, Project, count, edits, open_video, write_annotations
from fishannot.cli import main
from fishannot.model import PackedTracks
from fishannot.model.survey import CountConfirmation, Period
from fishannot.model.taxa import taxon_of
from fishannot.survey.counts import Spans
from fishannot.survey.taxa import read_species_list
from tests.helpers import named, stock, swimmer, write_chapters


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".txt" else ","))


def picked(path, *columns):
    return [tuple(row[column] for column in columns) for row in table(path)]


@pytest.fixture
def card(tmp_path):
    """Two chapters of two seconds, annotated apart at 5 Hz."""
    first, second = write_chapters(tmp_path / "card")
    early = [named(swimmer(0, range(1, 10)), "gadus_morhua"), named(swimmer(1, range(3), 50), "non_fish_bait")]
    late = [named(swimmer(k, range(k, 5), 20 * k), "gadus_morhua") for k in range(3)]
    late += [named(swimmer(3, [7]), "=Labridae", fishannot_school=40), swimmer(4, range(9), confidence=0.1)]
    confirmations = [CountConfirmation("Gadus morhua", 3, 3)]
    write_annotations(first.with_suffix(".csv"), Annotations(early, 5))
    write_annotations(second.with_suffix(".csv"), Annotations(late, 5, confirmations=confirmations))
    return first.parent


def test_chapters_count_as_one_deployment_in_every_table(card, tmp_path):
    out = tmp_path / "out"
    (species_list := tmp_path / "list.csv").write_text("family,genus,species\nGadidae,Gadus,morhua\n")
    assert main(["count", str(card), "--out", str(out), "--species-list", str(species_list)]) == 0
    school, cod = table(out / "maxn.csv")
    assert cod == {
        "opcode": "GH010123",
        "label": "gadus_morhua",
        "family": "Gadidae",
        "genus": "Gadus",
        "species": "morhua",
        "code": "",
        "maxn": "3",
        "confirmed": "TRUE",
        "file": "GH020123.MP4",
        "video_frame": "18",
        "frame": "3",
        "time_s": "2.6",
        "period_time_s": "2.6",
        "mean_count": "1.05",
        "first_arrival_s": "0.2",
        "tracks": "4",
        "complete": "",
        "coverage": "",
        "partial_maxn": "",
    }
    assert (school["label"], school["family"], school["maxn"], school["confirmed"]) == (
        "'=Labridae",
        "'=Labridae",
        "40",
        "FALSE",
    )
    assert picked(out / "card_Count.csv", "opcode", "genus", "count") == [
        ("GH010123", "Unknown", "40"),
        ("GH010123", "Gadus", "3"),
    ]
    path = picked(out / "trajectories.csv", "time_s", "x", "y", "heading_deg", "speed_px_s")
    assert path[0] == ("0.2", "26.5", "16.5", "90", "30") and path[-1][3:] == ("", "") and len(path) == 22
    count(out / "card_Points.txt", tmp_path / "again")
    assert table(tmp_path / "again" / "card_Count.csv") == table(out / "card_Count.csv")
    with pytest.raises(FishannotError, match="--overwrite"):
        count(card, out)


def test_results_count_with_their_videos_or_without(card, tmp_path):
    (results := tmp_path / "results").mkdir()
    for file in card.glob("*.csv"):
        shutil.move(file, results)
    assert "give the videos as inputs too" in "".join(count(results, tmp_path / "a").warnings)
    count([results, card], tmp_path / "b")
    columns = "maxn", "frame", "time_s", "mean_count"
    assert [picked(tmp_path / x / "maxn.csv", *columns)[1] for x in "ab"] == [
        ("3", "3", "", ""),
        ("3", "3", "2.6", "1.05"),
    ]


@pytest.mark.parametrize(
    ("gone", "cause"),
    [("GH010123.*", "the chapter GH010123 is missing"), ("GH020123.csv", r"GH020123\.MP4: is a chapter .* no tracks")],
)
def test_a_missing_chapter_is_refused(card, tmp_path, gone, cause):
    for file in card.glob(gone):
        file.unlink()
    with pytest.raises(FishannotError, match=cause):
        count(card, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", [".csv", ".json", ".dive.json"])
def test_nothing_outside_the_period_counts_and_it_travels_in_exports(card, tmp_path, suffix):
    whole = open_video(card / "GH010123..GH020123.MP4")
    with Project(path := tmp_path / "a.fishannot", create=True) as project:
        stock(
            clip := project.clip(whole), swimmer(0, range(20)), swimmer(1, range(4), 40), swimmer(2, range(12, 14), 70)
        )
        edits.set_period(clip, Period(1, None))
    with pytest.raises(FishannotError, match="a start but no end"):
        count(path, tmp_path / "out")
    with Project(path) as project:
        edits.set_period(project.clip(whole), Period(1, 2.8))
    for file in card.glob("*.csv"):
        file.unlink()
    fishannot.convert(path, card / f"{whole.name}{suffix}")
    for source in (path, card):
        count(source, tmp_path / "out", overwrite=True)
        columns = "maxn", "file", "video_frame", "period_time_s", "mean_count", "first_arrival_s", "tracks"
        assert picked(tmp_path / "out" / "maxn.csv", *columns) == [("2", "GH020123.MP4", "12", "1.4", "1.2", "0", "2")]


def test_a_deployment_without_fish_keeps_its_zero_and_one_never_looked_at_is_named(tmp_path):
    empty, _ = write_chapters(tmp_path / "set", ["a", "b"])
    write_annotations(empty.with_suffix(".csv"), Annotations([], 5))
    assert "left out: b.MP4" in count(tmp_path / "set", tmp_path / "out").warnings[0]
    assert picked(tmp_path / "out" / "maxn.csv", "opcode", "label", "maxn") == [("a", "", "0")]


@given(st.lists(st.sets(st.integers(0, 19), min_size=1), max_size=5))
def test_the_window_and_the_tables_see_the_same_stretches(tmp_path_factory, numbered, frames):
    tracks = [named(swimmer(k, sorted(own)), "ab"[k % 2], fishannot_school=k) for k, own in enumerate(frames)]
    with Project(tmp_path_factory.mktemp("p") / "a.fishannot", create=True) as project:
        stock(clip := project.clip(open_video(numbered)), *tracks)
        both = (
            Spans.of_index(clip.index(), clip.attribute_values("fishannot_school")),
            Spans.of_tracks(PackedTracks.of(tracks)),
        )
    for spans in both:
        found = [(t, spans.names[s], n, k) for a, b, t, s, n in zip(*spans[:5], strict=True) for k in range(a, b)]
        assert found == [(t, "ab"[t % 2], max(t, 1), k) for t, own in enumerate(frames) for k in sorted(own)]


POINTS = """OpCode\tFilename\tFrame\tTime\tFamily\tGenus\tSpecies\tCode\tNumber
7\tGH010123.MP4\t6\t0.00333\tGadidae\tGadus\tmorhua\t1\t9
7\tGH020123.MP4\t6\t0.03667\tGadidae\tGadus\tmorhua\t1\t2
7\tGH020123.MP4\t6\t0.03667\tGadidae\tGadus\tmorhua\t\t1
7\tGH020123.MP4\t6\t0.03667\tLabridae\t\tsp1\t\t1
7\tGH020123.MP4\t9\t0.03833\t\t\t\t\t
"""
PERIOD = "OpCode\tFilenameStart\tFrameStart\tTimeStart\tFilenameEnd\tFrameEnd\tTimeEnd\tHasEnd\n"
PERIOD += "7\tGH010123.MP4\t30\t0.01667\tGH020123.MP4\t30\t0.05\t1\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: (
            "\ufeffReef survey\n\n" + text.replace("\t", ",").replace("OpCode", "opcode").replace("\n", ",,\r\n")
        ),
        lambda text: text.replace("\t", ";").replace("0.", "0,") + ";;;\n",
    ],
)
def test_eventmeasure_tables_as_people_save_them(tmp_path, saved):
    for name, text in (("x_Points.txt", POINTS), ("x_Period.txt", PERIOD)):
        (tmp_path / name).write_text(saved(text), "utf-8", newline="")
    count(tmp_path, tmp_path / "out")
    assert [list(row.values()) for row in table(tmp_path / "out" / "x_Count.csv")] == [
        ["7", "Gadidae", "Gadus", "morhua", "3", "1"],
        ["7", "Labridae", "", "sp1", "1", ""],
    ]
    assert count(tmp_path, tmp_path / "out", overwrite=True).deployments[0].counts[0].max_n == 3


@pytest.mark.parametrize(
    ("points", "period", "cause"),
    [
        (POINTS, PERIOD.replace("0.05\t1", "\t0"), r"Period\.txt: line 2: the period of 7 has no end"),
        (POINTS.replace("\t9\n", "\tmany\n"), PERIOD, r"Points\.txt: line 2: Number must be a number"),
        (POINTS.replace("Number", "N"), PERIOD, r"Points\.txt: .*Number"),
    ],
)
def test_bad_eventmeasure_tables_are_refused(tmp_path, points, period, cause):
    (tmp_path / "Points.txt").write_text(points), (tmp_path / "Period.txt").write_text(period)
    with pytest.raises(FishannotError, match=cause):
        count(tmp_path, tmp_path / "out")


def test_an_eventmeasure_period_applies_to_the_tracks_of_its_files(card, tmp_path):
    (card / "Period.txt").write_text(PERIOD)
    [deployment] = count(card, tmp_path / "out").deployments
    assert [(each.species, each.max_n) for each in deployment.counts] == [("gadus_morhua", 3)]


@pytest.mark.parametrize(
    "text",
    [
        "Gadidae\tGadus\tmorhua\t126436\r\nLabridae\tUnknown\tsp1\t\r\n",
        "Our list\nCAAB code;FAMILY;Genus;Species\n126436;Gadidae;Gadus;Gadus morhua\n\n;Labridae;Unknown;sp1\n",
    ],
)
def test_a_species_list_gives_labels_their_family_and_code(tmp_path, text):
    (tmp_path / "list.txt").write_text(text, newline="")
    taxa = read_species_list(tmp_path / "list.txt")
    assert list(taxa) == ["Gadus morhua", "Labridae Unknown sp1"]
    assert taxon_of("gadus_morhua", taxa) == ("Gadidae", "Gadus", "morhua", "126436")
    assert taxon_of("gadus", taxa) == ("Gadidae", "Gadus", "spp", "")
    assert taxon_of("unspecified_fish", taxa) == ("Unknown", "Unknown", "spp", "")


def test_the_shared_survey_gives_checkems_maxn(shared, tmp_path):
    count(shared / "survey", tmp_path)
    columns = "opcode", "family", "genus", "species", "count"
    assert sorted(picked(next(tmp_path.glob("*_Count.csv")), *columns)) == sorted(
        picked(shared / "survey" / "expected_maxn.csv", *columns)
    )
