import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_masks

from fishannot import convert, edits, open_video, read_annotations, write_annotations
from fishannot.errors import FormatError, RateError
from fishannot.formats import fit_to_video
from tests.helpers import write_images

HEAD = "# metadata,fps: 5\n# reviewed frames: 0-3 7\n"
ROWS = "1,,0,1.5,2,30,40,0.9,-1,cod,0.9\n1,,1,2.5,2,31,40,0.8,-1,cod,0.9\n"


def read(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    return read_annotations(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + HEAD + ROWS,
        (HEAD + ROWS).replace("\n", "\r\n"),
        (HEAD + ROWS).replace("\n", "\r"),
        (HEAD + ROWS).replace(",", "\t"),
        (HEAD + ROWS).replace(",", ", "),
        (HEAD + ROWS).replace(",", ";").replace(".", ","),
        (HEAD + ROWS).replace("\n", ",,,\n,,,,\n\n"),
        "Reef survey, 2026\nid,name,frame,x1,y1,x2,y2,score,length\n" + HEAD + ROWS,
        HEAD.upper() + "".join(reversed(ROWS.splitlines(keepends=True))),
        HEAD.replace("# metadata,fps: 5", "#meta fps=5") + ROWS,
        HEAD.replace(",fps: 5", " - fps: 5") + ROWS,
        HEAD.replace(",fps: 5", ', fps: 5, model: "x"') + ROWS,
        HEAD + "".join(f'"{row}"\n' for row in ROWS.splitlines()),
        HEAD + ROWS.replace("cod", '"cod"').replace("1,,", '"1",,'),
        HEAD + ROWS.replace("1,,0,1.5,2,30,40,0.9,-1", "1.0,,0.0,30,40,1.5,2,0.9,"),
    ],
)
def test_csv_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    clean, found = read(tmp_path, HEAD + ROWS), read(tmp_path, text)
    assert clean.tracks[0].detections[1].box == (2.5, 2, 31, 40)
    assert (found.tracks, found.rate, found.reviewed) == (clean.tracks, 5, [range(4), range(7, 8)])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,,2,1,2,3,4,1,-1", "track id"),
        ("1,,2.5,1,2,3,4,1,-1", "frame"),
        ("1,,-2,1,2,3,4,1,-1", "frame"),
        ("1,,2,1,nan,3,4,1,-1", "box"),
        ("1,,2,1,2,3", "6 cells"),
        ("1,,2,1,2,3,4,1,-1,cod", "no score"),
        ("1,,2,1,2,3,4,1,-1,cod,1,(poly) 1 2 3", "pairs of numbers"),
        ('1,,2,1,2,3,4,1,-1,"cod,1', "end of data"),
        ("# metadata,fps: 10", "both 5 and 10"),
        ("1,,2,1,2,3,4,1,-1,cod,1,(poly) 1 2 3 4 inf 6", "an outline's point"),
        pytest.param("1,,2,1,2,3,4,1,-1,(poly)" + " 1 2" * 100_001, "100,000 points at most", id="long outline"),
        pytest.param("1,,2,1,2,3,4,1,-1,(note) " + "a" * 4_000_000, "characters at most", id="long line"),
    ],
)
def test_a_bad_row_is_refused_with_file_line_and_cause(tmp_path, row, cause):
    with pytest.raises(FormatError, match=rf"a\.csv: line 5: .*{cause}"):
        read(tmp_path, HEAD + ROWS + row + "\n")


def test_the_first_bad_row_of_many_is_the_one_named(tmp_path):
    rows = [f"{k},,0,1,2,3,4,1,-1" for k in range(9000)]
    rows[5000], rows[5500] = "1,,2,1,2,3,4,1,-1,cod", "x,,2,1,2,3,4,1,-1"
    with pytest.raises(FormatError, match=r"line 5003: the label"):
        read(tmp_path, HEAD + "\n".join(rows))


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch, name):
    for limit in ("MAX_TEXT_BYTES", "MAX_JSON_BYTES"):
        monkeypatch.setattr(f"fishannot.formats.values.{limit}", 20)
    with pytest.raises(FormatError, match="GB at most"):
        read(tmp_path, "not even the right format", name)


def test_a_note_may_span_lines_that_look_like_comments(tmp_path):
    [track] = read(tmp_path, '1,,0,1,2,3,4,1,0,cod,1,"(note) a\n\n# b",(poly) 1e1 2 3 4 5 6\n').tracks
    assert track.detections[0].details.notes == ("a\n\n# b",) and track.detections[0].shape.extent == (3, 2, 10, 6)


def test_a_name_given_twice_on_a_row_is_reported(tmp_path):
    assert (
        read(tmp_path, "1,,0,1,2,3,4,1,0,(kp) fin 1 2,(kp) fin 5 6,(atr) a 1,(atr) a 1").warnings[0].endswith(": fin")
    )


def test_rows_for_two_videos_are_not_merged(tmp_path):
    with pytest.raises(FormatError, match=r"line 2: .*both a\.mp4 and b\.mp4"):
        read(tmp_path, "1,a.mp4,0,1,2,3,4,1,-1\n2,b.mp4,0,1,2,3,4,1,-1\n")


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_images_that_share_a_frame_number_keep_their_own_boxes(tmp_path, suffix):
    video = open_video(write_images(tmp_path / "some", ["a.png", "b.png"]))
    assert "share a frame number" in read(tmp_path, "0,b.png,0,1,2,3,4,1,-1\n1,a.png,0,1,2,3,4,1,-1\n").warnings[0]
    fitted = fit_to_video(read_annotations(convert(tmp_path / "a.csv", tmp_path / f"b{suffix}").path), video, tmp_path)
    assert [(x.frame, x.details.attributes) for track in fitted.tracks for x in track.detections] == [(1, {}), (0, {})]


@pytest.mark.parametrize(("clock", "offered"), [("00:00:01.000000", 10), ("00:00:01.600000", None)])
def test_even_times_suggest_a_rate_but_never_set_it(tmp_path, clock, offered):
    found = read(tmp_path, f"1,00:00:00.200000,2,1,2,3,4,1,-1\n1,{clock},10,1,2,3,4,1,-1\n")
    assert (found.rate, found.likely_rate) == (None, offered)


def test_viames_quotes_inside_a_note(tmp_path):
    [track] = read(tmp_path, '1,,0,1,2,3,4,1,0,cod,1,(note) "a, b"').tracks
    assert track.detections[0].details.notes == ("a, b",)


def test_one_id_twice_on_a_frame_keeps_both_boxes(tmp_path):
    found = read(tmp_path, ROWS + ROWS)
    assert [len(track.detections) for track in found.tracks] == [2, 1, 1]
    assert "2 boxes repeat an id" in found.warnings[0]


def coco(**item):
    item = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 3, 4, 2]} | item
    images = [{"id": 1, "file_name": "a.png"}]
    return json.dumps({"images": images, "categories": [{"id": 1, "name": "cod"}], "annotations": [item]})


def test_run_length_masks_are_decoded(tmp_path):
    cells = np.zeros((8, 10), np.uint8, order="F")
    cells[3:5, 2:6] = 1
    encoded = coco_masks.encode(cells)
    for counts in (encoded["counts"].decode(), [19, 2, 6, 2, 6, 2, 6, 2, 35]):
        [track] = read(tmp_path, coco(segmentation={"size": [8, 10], "counts": counts}), "a.json").tracks
        assert track.detections[0].shape.extent == (2, 3, 6, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "not COCO"),
        (coco(attributes={"a": json.loads("[" * 40 + "]" * 40)}), "annotation 1: .*32 deep"),
        (coco(segmentation={"size": [8, 10], "counts": [70, 20]}), "do not add up"),
        ("[" * 100_000, "nested too deeply"),
        (coco(image_id=9), "annotation 1: there is no image"),
        (coco(bbox=[1, 2]), "annotation 1: .*wrong type or length"),
        (coco(bbox=None), "neither a bbox nor an outline"),
    ],
    ids=range(8),
)
def test_bad_coco_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(FormatError, match=rf"a\.json: .*{cause}"):
        read(tmp_path, text, "a.json")


def test_coco_keeps_unknown_keys_crowds_and_named_tracks(tmp_path):
    [track] = read(tmp_path, coco(iscrowd=1, weight=0.5, track_id="fish-a"), "a.json").tracks
    assert (track.attributes, track.detections[0].details.attributes) == (
        {"name": "fish-a"},
        {"iscrowd": True, "weight": 0.5},
    )
    [item] = json.loads(convert(tmp_path / "a.json", tmp_path / "b.json").path.read_text())["annotations"]
    assert (item["iscrowd"], item["attributes"]) == (1, {"weight": 0.5})


def test_odd_values_from_json_can_be_stored_and_written(tmp_path, clip):
    found = read(tmp_path, coco(attributes={"a": [float("nan")]}, fishannot_tokens=["(poly) x"]), "a.json")
    edits.import_annotations(clip, replace(found, rate=5))
    edits.rename_species(clip, "cod", "ling")
    write_annotations(tmp_path / "b.csv", edits.export_annotations(clip)[0])
    details = read_annotations(tmp_path / "b.csv").tracks[0].detections[0].details
    assert (details.attributes, details.notes) == ({"a": '["nan"]'}, ("(poly) x",))


def test_a_missing_rate_is_asked_for(tmp_path, numbered):
    with pytest.raises(RateError, match="does not say"):
        fit_to_video(read(tmp_path, ROWS), open_video(numbered), tmp_path)


def test_rows_past_the_end_are_reported_with_the_rate_that_fits(tmp_path, numbered):
    rows = "".join(f"1,,{k},1,2,3,4,1,-1\n" for k in range(120))
    with pytest.raises(RateError, match="100 boxes lie past the end") as refusal:
        fit_to_video(read(tmp_path, HEAD + rows), open_video(numbered), tmp_path)
    assert refusal.value.fits == 30


def test_rows_find_their_images_by_name(tmp_path):
    video = open_video(write_images(tmp_path / "some", ["b.png", "d.png"]))
    rows = "".join(f"{k},{name}.png,{k},1,2,3,4,1,-1\n" for k, name in enumerate("abcde"))
    fitted = fit_to_video(read(tmp_path, rows), video, tmp_path)
    assert [(track.id, track.detections[0].frame) for track in fitted.tracks] == [(1, 0), (3, 1)]
    assert "3 boxes belong to images that are not in" in fitted.warnings[0]


def test_coco_keeps_each_images_name_and_size(tmp_path):
    names = ["frame_000000.png", "frame_000003.png"]
    folder = write_images(tmp_path / "stills", names)
    cv2.imwrite(str(folder / names[1]), np.zeros((70, 50, 3), np.uint8))
    read(tmp_path, "".join(f"{k},{name},{k},1,2,3,4,1,-1\n" for k, name in enumerate(names)))
    convert(tmp_path / "a.csv", tmp_path / "a.json", video=folder, rate=1)
    assert convert(tmp_path / "a.json", tmp_path / "b.json", video=folder).warnings == []
    images = json.loads((tmp_path / "b.json").read_text())["images"]
    assert [(each["file_name"], each["width"]) for each in images] == [(names[0], 192), (names[1], 50)]


def counts(annotations):
    states = [state for track in annotations.tracks for state in track.detections]
    polygons = [polygon for state in states if state.shape for polygon in state.shape.polygons()]
    return {
        "tracks": len(annotations.tracks),
        "detections": len(states),
        "polygons": len(polygons),
        "holes": sum(len(polygon) - 1 for polygon in polygons),
        "keypoints": sum(len(state.details.points) for state in states),
        "min_frame": min((state.frame for state in states), default=None),
        "max_frame": max((state.frame for state in states), default=None),
        "fps": annotations.rate,
    }


def test_real_files_read_with_the_right_counts_before_and_after_conversion(shared, tmp_path):
    folder = shared / "formats" / "files"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "refuse" in expected:
            with pytest.raises(FormatError, match=name):
                read_annotations(folder / name)
            continue
        copies = [
            convert(folder / name, tmp_path / f"{name}{suffix}").path for suffix in (".csv", ".json", ".dive.json")
        ]
        for path in (folder / name, *copies):
            assert expected.items() <= counts(read_annotations(path)).items(), path.name
