import csv
import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from fishannot import Project, edits, open_video, read_annotations, read_videos, write_annotations
from fishannot.errors import OutputError
from fishannot.model import Annotations, Box, Details, Detection, Mask, Origin, Polygons, RotatedBox, Status, Track
from fishannot.model.shapes import area_of
from tests.helpers import swimmer

quarters = st.integers(-40, 4000).map(lambda n: n / 4)
scores = st.integers(1, 1000).map(lambda n: n / 1000)
awkward = ["=1+1", "'=x", "(poly) 1 2", "(juv) cod", 'a "b", c', "#1", "12", "é;ü", "@a", "-", "fps: 9", '"q']
texts = st.sampled_from(awkward) | st.text("abc,\"' é;#()=", min_size=1, max_size=8).map(str.strip).filter(bool)
labels = st.dictionaries(texts, scores, min_size=1, max_size=3).map(
    lambda pairs: tuple(sorted(pairs.items(), key=lambda pair: -pair[1]))
)
values = st.booleans() | st.integers(-9, 9) | quarters | st.sampled_from(["two words", "007", 'a, "b"'])
attributes = st.dictionaries(st.sampled_from(["sex", "tag", "é"]), values)
rings = st.lists(st.tuples(quarters, quarters), min_size=3, max_size=5).map(np.array)
shapes = st.lists(st.lists(rings, min_size=1, max_size=2), min_size=1, max_size=2).map(Polygons.of)
details = st.builds(
    Details,
    length=st.none() | scores,
    attributes=attributes,
    points=st.dictionaries(st.sampled_from(["head", "tail", "fin"]), st.tuples(quarters, quarters)),
    notes=st.lists(texts, max_size=2).map(tuple),
    tokens=st.sampled_from([(), ("(mask) masks/1.png",)]),
)


@st.composite
def detections(draw, frame):
    x, y = draw(quarters), draw(quarters)
    box = Box(x, y, x + draw(st.integers(1, 90)), y + draw(st.integers(1, 90)))
    rotated = draw(st.sampled_from([None, RotatedBox(x, y, 30.5, 8.5, -0.625)]))
    origin = draw(st.sampled_from(Origin))
    own = replace(draw(details), labels=draw(st.sampled_from([(), (), (("early", 0.25), ("late", 0.0))])))
    return Detection(frame, box, draw(scores), origin, rotated, draw(st.none() | shapes), own)


@st.composite
def annotations(draw):
    tracks = []
    for track_id in sorted(draw(st.sets(st.integers(0, 99), max_size=3))):
        states = [draw(detections(k)) for k in sorted(draw(st.sets(st.integers(0, 50), min_size=1, max_size=3)))]
        states[-1] = replace(states[-1], details=replace(states[-1].details, labels=()))  # it speaks for the track
        status = draw(st.sampled_from([Status.IMPORTED, Status.EDITED]))
        tracks.append(Track(track_id, states, draw(labels), 1, status, draw(attributes)))
    reviewed = draw(st.sampled_from([[], [range(1)], [range(3, 9), range(20, 22)]]))
    return Annotations(tracks, draw(st.sampled_from([5, 10, 30000 / 1001])), reviewed)


def comparable(tracks):
    """A track's confidence is worked out on reading. DIVE's form holds a rotated box's size as two edges."""

    def tidy(state):
        box, rotated = (each and type(each)(*(round(x, 2) for x in each)) for each in (state.box, state.rotated))
        return replace(state, box=box, rotated=rotated)

    return [replace(track, confidence=1, detections=list(map(tidy, track.detections))) for track in tracks]


def sort_polygons(tracks):
    """COCO is written with each fish's largest polygon first."""

    def sort_shape(shape):
        return shape and Polygons.of(sorted(shape.polygons(), key=lambda polygon: -area_of([polygon])))

    return [replace(x, detections=[replace(y, shape=sort_shape(y.shape)) for y in x.detections]) for x in tracks]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".dive.json"])
@given(annotations(), st.booleans())
def test_everything_written_reads_back(suffix, written, dive_rotation):
    with tempfile.TemporaryDirectory() as folder:
        report = write_annotations(path := Path(folder, f"fish{suffix}"), written, dive_rotation)
        read = read_annotations(path)
    expected = sort_polygons(written.tracks) if suffix == ".json" else written.tracks
    assert comparable(read.tracks) == comparable(expected)
    assert (read.rate, read.reviewed, read.warnings, report.warnings) == (written.rate, written.reviewed, [], [])


@given(annotations())
def test_a_project_gives_back_what_was_imported(numbered, written):
    video, written = open_video(numbered), replace(written, rate=30)
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "a.fishannot"), create=True) as project:
        edits.import_annotations(clip := project.clip(video), written)
        assert list(clip.tracks()) == written.tracks and clip.reviewed() == written.reviewed
        index = clip.index().columns
        assert [track for batch in clip.bulk.read(index.ids, index.states) for track in batch] == written.tracks
        clip.history.undo()
        assert (list(clip.tracks()), clip.reviewed(), clip.grid.rate) == ([], [], 5)


@given(st.lists(annotations(), min_size=2, max_size=3))
def test_several_videos_share_a_coco_file_and_keep_their_own_ids(videos):
    videos = [replace(each, name=f"dive {place}") for place, each in enumerate(videos)]
    with tempfile.TemporaryDirectory() as folder:
        write_annotations(path := Path(folder, "all.json"), videos)
        read, tracks = read_videos(path), json.loads(path.read_text())["tracks"]
    assert len({track["id"] for track in tracks}) == len(tracks)
    for found, written in zip(read, videos, strict=True):
        assert comparable(found.tracks) == comparable(sort_polygons(written.tracks))
        assert (found.name, found.rate, found.reviewed) == (written.name, written.rate, written.reviewed)


@given(annotations())
def test_mot_keeps_boxes_frames_and_identities_and_says_what_it_cannot(written):
    with tempfile.TemporaryDirectory() as folder:
        said = " ".join(write_annotations(path := Path(folder, "fish.txt"), written).warnings)
        read = read_annotations(path)
    shift = any(track.id == 0 for track in written.tracks)
    ours, theirs = ([[(x.frame, x.box, x.confidence) for x in t.detections] for t in a.tracks] for a in (written, read))
    assert ours == theirs and [t.id for t in read.tracks] == [t.id + shift for t in written.tracks]
    states = [state for track in written.tracks for state in track.detections]
    assert ("raised by 1" in said, "outline" in said, "note" in said, "the rate" in said) == (
        *(shift, any(x.shape for x in states), any(x.details.notes for x in states), True),
    )


@given(st.lists(st.lists(st.booleans(), min_size=6, max_size=6), min_size=5, max_size=5).filter(np.any))
def test_run_length_masks_keep_every_pixel(cells):
    mask = Mask.cropped(np.array(cells), Box(0, 0, 6, 5))
    written = Annotations([Track(0, [Detection(0, mask.extent, shape=mask)])], 5, size=(6, 5))
    with tempfile.TemporaryDirectory() as folder:
        assert write_annotations(path := Path(folder, "a.json"), written, format="coco-rle").warnings == []
        assert read_annotations(path).tracks[0].detections[0].shape == mask
        assert (coco_masks.decode(json.loads(path.read_text())["annotations"][0]["segmentation"]) == cells).all()


@pytest.mark.parametrize("suffix", [".csv", ".json", ".dive.json"])
def test_a_label_that_only_the_last_of_many_rows_has_is_written(tmp_path, clip, suffix):
    rows = "".join(f"{k // 20},,{k % 20},1,2,30,{k},1,-1,cod,1\n" for k in range(9, 20_010))
    (tmp_path / "a.csv").write_text(
        f"#meta fps=5\n{rows}7,,19,1,2,3,4,1,-1,ling,1\n".replace("\n7,,19,1,2,30", "\n0,,0,1,2,30")
    )
    edits.import_annotations(clip, given := read_annotations(tmp_path / "a.csv"))
    assert write_annotations(tmp_path / f"b{suffix}", edits.export_annotations(clip)[0]).boxes == 20_002
    assert read_annotations(tmp_path / f"b{suffix}").tracks == given.tracks
    assert (given.tracks[7].labels, given.tracks[7].detections[0].details.labels) == ((("ling", 1),), (("cod", 1),))


def test_a_csv_says_which_texts_it_had_to_change(tmp_path):
    details = Details(attributes={"tag no": "12", "parts": [1, 2]}, notes=("two\nlines",))
    written = Annotations([Track(0, [Detection(0, Box(1, 2, 3, 4), details=details)])], 5)
    said = write_annotations(tmp_path / "a.csv", written).warnings
    assert [
        any(word in each for each in said) for word in ("spaces replaced", "as numbers", "lists", "line breaks")
    ] == [True] * 4
    assert write_annotations(tmp_path / "a.json", written).warnings == []


def tilted():
    track = swimmer(7, [2])
    return replace(track, detections=[track.detections[0].fitted_to(RotatedBox(100, 50, 60, 20, 0.5))])


def rows_of(path):
    return list(csv.reader(line for line in path.read_text("utf-8").splitlines() if not line.startswith("#")))


def test_csv_box_columns_are_upright_unless_dive_is_asked_for(tmp_path):
    track = tilted()
    write_annotations(tmp_path / "plain.csv", Annotations([track], 5))
    write_annotations(tmp_path / "dive.csv", Annotations([track], 5), dive_rotation=True)
    [plain], [dive] = rows_of(tmp_path / "plain.csv"), rows_of(tmp_path / "dive.csv")
    outline = np.array(plain[-1].split()[1:], float).reshape(-1, 2)
    assert plain[:3] == ["7", "00:00:00.400000", "2"]
    assert [float(cell) for cell in plain[3:7]] == pytest.approx(Box.around(outline), abs=0.01)
    assert "(atr) rbox_angle 0.5" in plain and not any("rotation" in cell for cell in plain)
    assert dive[3:7] == ["70", "40", "130", "60"] and "(atr) rotation 0.5" in dive
    assert (tmp_path / "plain.csv").read_text().splitlines()[1].startswith("# metadata,fps: 5,")


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_dives_form_reads_back_to_both_boxes(tmp_path, suffix):
    write_annotations(tmp_path / f"dive{suffix}", Annotations([tilted()], 5), dive_rotation=True)
    [state], [wanted] = read_annotations(tmp_path / f"dive{suffix}").tracks[0].detections, tilted().detections
    assert state.rotated == pytest.approx(wanted.rotated)
    assert state.box == pytest.approx(wanted.box, abs=0.01)


def test_coco_has_the_safe_shape_and_loads_in_pycocotools(tmp_path):
    write_annotations(tmp_path / "a.json", Annotations([swimmer(3, [0, 2])], 5, [range(4, 5)], size=(192, 96)))
    data = json.loads((tmp_path / "a.json").read_text())
    assert data["videos"][0]["annotation_fps"] == 5 and data["tracks"] == [{"id": 3, "name": "3"}]
    assert [(image["frame_index"], image["width"]) for image in data["images"]] == [(0, 192), (2, 192), (4, 192)]
    coco = COCO(tmp_path / "a.json")
    item = coco.anns[1]
    assert (item["track_id"], item["bbox"], item["prob"], item["iscrowd"]) == (3, [5, 10, 31, 13], [0.9], 0)
    assert coco.annToMask(item).sum() == pytest.approx(math.pi * 15.5 * 6.5, rel=0.1)


def test_a_label_cannot_become_a_formula_or_a_new_row(tmp_path):
    write_annotations(tmp_path / "a.csv", Annotations([replace(tilted(), labels=(("=cmd()\n1,2", 1),))], 5))
    assert [row[9] for row in rows_of(tmp_path / "a.csv")] == ["'=cmd() 1,2"]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_a_disk_that_fills_leaves_the_earlier_file_and_nothing_else(tmp_path, suffix):
    def tracks():
        yield tilted()
        raise OSError(28, "No space left on device")

    (path := tmp_path / f"a{suffix}").write_text("earlier")
    with pytest.raises(OutputError, match="No space left"):
        write_annotations(path, Annotations(tracks(), 5))
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "earlier")]


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.dive.json"])
def test_a_detectors_track_keeps_its_confidence_whatever_its_rows_and_species_say(tmp_path, name):
    plain = replace(swimmer(1, range(4), confidence=0.6), labels=(("unspecified_fish", 0.9),), confidence=0.9)
    named = replace(plain, id=2, labels=(("cod", 0.3),), attributes={"fishannot_suggested": True})
    tracks = [plain, named]
    for _ in range(2):
        write_annotations(tmp_path / name, Annotations(tracks, 5))
        tracks = read_annotations(tmp_path / name).tracks
        assert [(x.confidence, x.attributes) for x in tracks] == [(0.9, {}), (0.9, named.attributes)]
