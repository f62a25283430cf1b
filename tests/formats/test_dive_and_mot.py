import json

import pytest

from fishannot import convert, read_annotations
from fishannot.errors import FormatError
from fishannot.model import Origin


def dive(tmp_path, *features, version=2, **header):
    track = {"id" if version == 2 else "trackId": 4, "confidencePairs": [["cod", 0.8]], "features": list(features)}
    data = {"version": version, "tracks": {"4": track}, "groups": {}} | header if version > 1 else {"4": track}
    (tmp_path / "a.json").write_text(json.dumps(data))
    return tmp_path / "a.json"


KEYS = (
    {"frame": 0, "bounds": [0, 0, 10, 10], "interpolate": True},
    {"frame": 4, "bounds": [40, 0, 50, 18]},
    {"frame": 7, "bounds": [0, 0, 10, 10], "interpolate": True},
)


@pytest.mark.parametrize("version", [1, 2])
def test_dive_fills_only_the_spans_that_are_marked(tmp_path, version):
    [track] = read_annotations(dive(tmp_path, *KEYS, version=version)).tracks
    assert (track.id, [state.frame for state in track.detections]) == (4, [0, 1, 2, 3, 4, 7])
    assert (track.detections[1].box, track.detections[1].origin) == ((10, 0, 20, 12), Origin.INTERPOLATED)


def test_dive_keyframes_come_back_as_keyframes_even_by_way_of_a_csv(tmp_path):
    convert(convert(dive(tmp_path, *KEYS, fps=5), tmp_path / "b.csv").path, tmp_path / "c.dive.json")
    data = json.loads((tmp_path / "c.dive.json").read_text())
    track = data["tracks"]["4"]
    assert (data["version"], data["fps"], data["groups"], track["begin"], track["end"]) == (2, 5, {}, 0, 7)
    assert [(each["frame"], each["interpolate"]) for each in track["features"]] == [(0, True), (4, False), (7, False)]


def test_what_dive_has_and_we_do_not_is_named(tmp_path):
    line = {"features": [{"geometry": {"type": "LineString", "coordinates": [[0, 0], [1, 1]]}, "properties": {}}]}
    marks = ({"frame": k, "bounds": [0, 0, 1, 1], "interpolate": True, "geometry": line} for k in (0, 9))
    found = read_annotations(dive(tmp_path, *marks, groups={"1": {"members": {}}}))
    assert len(found.tracks[0].detections) == 2
    assert [each.split(": ")[1][:8] for each in found.warnings] == ["1 groups", "2 lines ", "1 spans "]


@pytest.mark.parametrize(
    ("features", "version", "cause"),
    [
        (KEYS, 3, "version 3"),
        ([{"frame": 0}], 2, "track 4: 'bounds' is missing"),
        ([KEYS[0], KEYS[1] | {"frame": 99_000_000}], 2, "10,000,000 boxes at most"),
    ],
)
def test_bad_dive_json_is_refused_with_the_cause(tmp_path, features, version, cause):
    with pytest.raises(FormatError, match=cause):
        read_annotations(dive(tmp_path, *features, version=version))


def mot(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return read_annotations(path)


@pytest.mark.parametrize(
    "row", ["1, 1, 162, 367, 93, 110, 1, 1, 1", "1;1;162,0;367;93;110;-1;-1;-1;-1;;", "1,1,162,367,93,110"]
)
def test_mots_first_frame_is_frame_0(tmp_path, row):
    [track] = mot(tmp_path / "a.txt", row).tracks
    assert [(x.frame, x.box, x.confidence) for x in track.detections] == [(0, (162, 367, 255, 477), 1)]
    assert (track.id, track.labels) == (1, (("unspecified_fish", 1),))


def test_a_mot_file_that_counts_from_0_or_is_named_csv_is_refused(tmp_path):
    with pytest.raises(FormatError, match=r"a\.txt: line 2: the frame, which MOTChallenge counts from 1"):
        mot(tmp_path / "a.txt", "\n0,1,162,367,93,110,1,1,1")
    with pytest.raises(FormatError, match="looks like MOTChallenge"):
        mot(tmp_path / "a.csv", "1,1,162,367,93,110,1,1,1")


def test_a_csv_that_a_spreadsheet_named_txt_is_still_a_csv(tmp_path):
    [track] = mot(tmp_path / "a.txt", "# metadata\tfps: 5\n7\t\t2\t1\t2\t30\t40\t1\t-1\tcod\t1\n").tracks
    assert (track.id, track.detections[0].frame) == (7, 2)


def test_mot_truth_takes_its_rate_length_and_names_from_beside_it(tmp_path):
    (tmp_path / "seq" / "gt").mkdir(parents=True)
    (tmp_path / "seq" / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=3\n")
    (tmp_path / "seq" / "gt" / "labels.txt").write_text("cod\nling\n")
    found = mot(tmp_path / "seq" / "gt" / "gt.txt", "1,1,0,0,5,5,1,2,0.5\n3,2,0,0,5,5,0,1,1\n")
    assert (found.name, found.rate, [x.labels[0][0] for x in found.tracks]) == ("seq", 10, ["ling", "ignore"])
    assert found.tracks[0].detections[0].details.attributes == {"visibility": 0.5}
    with pytest.raises(FormatError, match=r"line 1: .* from 1 to 3"):
        mot(tmp_path / "seq" / "gt" / "gt.txt", "4,1,0,0,5,5,1,1,1")
