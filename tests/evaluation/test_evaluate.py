import json
from dataclasses import replace

import pytest

from fishannot import (
    AnnotateSettings,
    Annotations,
    FishannotError,
    ReleaseSettings,
    ScoreSettings,
    convert,
    evaluate,
    open_video,
    release,
    write_annotations,
)
from fishannot.cli import main
from fishannot.detection.model_directory import save_model
from fishannot.detection.model_registry import find_model
from fishannot.errors import RateError
from fishannot.jobs.evaluate import score_videos
from fishannot.model import Status
from fishannot.training.holdout import _NAME_LENGTH
from tests.helpers import swimmer, write_images, write_survey


def fish(track_id, frames, name="cod", **more):
    return replace(swimmer(track_id, frames, status=Status.IMPORTED, **more), labels=((name, 1.0),))


def scored(tmp_path, truth, found, settings=None, **more):
    for name, side in (("truth.csv", truth), ("found.csv", found)):
        write_annotations(tmp_path / name, side if isinstance(side, Annotations) else Annotations(side, 5))
    return evaluate(tmp_path / "truth.csv", tmp_path / "found.csv", settings, **more)


def test_perfect_results_on_a_school_of_over_100_fish_score_100(tmp_path):
    school = [fish(track_id, range(2), y=20 * track_id) for track_id in range(150)]
    assert scored(tmp_path, school, school).boxes["ap"] == pytest.approx(100)
    limited = evaluate(tmp_path / "truth.csv", tmp_path / "found.csv", ScoreSettings(max_boxes=100))
    assert limited.boxes["ar"] == pytest.approx(100 * 100 / 150)


def test_each_mistake_is_listed_once_at_its_place_and_counted_in_the_matrix(tmp_path, capsys):
    truth = [fish(0, range(10)), fish(1, range(10), "ling", y=40), fish(2, range(2, 5), y=70)]
    found = [fish(5, range(6)), fish(6, range(6, 10)), fish(7, range(10), y=40), fish(8, [8, 9], "ling", y=70)]
    scores = scored(tmp_path, truth, [*found, fish(9, range(2, 5), y=70, confidence=0.2)])
    assert [
        (x.kind, x.frame, x.length, x.true and x.true.track, x.found and x.found.track) for x in scores.mistakes
    ] == [
        ("Switch", 6, 1, 0, 6),
        ("Missed", 2, 3, 2, None),
        ("False box", 8, 2, None, 8),
        ("Wrong species", 0, 10, 1, 7),
    ]
    assert main(["evaluate", str(tmp_path / "truth.csv"), str(tmp_path / "found.csv"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["confusion"] == {
        "classes": ["cod", "ling", "background"],
        "counts": [[10, 0, 3], [10, 0, 0], [0, 2, 0]],
    }
    assert (printed["switches"], printed["mota"], printed["ar"]) == (1, pytest.approx(100 * 17 / 23, abs=0.01), 100)
    assert main(["evaluate", str(tmp_path / "truth.csv"), str(tmp_path / "found.csv")]) == 0
    assert "1 video, 23 true boxes: 3 missed, 2 false" in capsys.readouterr().out


def test_only_frames_that_the_truth_covers_count_and_the_rest_are_reported(tmp_path):
    truth, found = [fish(0, range(4))], [fish(0, range(8))]
    sparse = scored(tmp_path, truth, found)
    assert sparse.counts["precision"] == 100 and "4 boxes were not scored" in sparse.warnings[0]
    assert scored(tmp_path, Annotations(truth, 5, [range(5)]), found).counts["precision"] == 80
    assert scored(tmp_path, truth, found, ScoreSettings(all_frames=True)).counts["precision"] == 50


def test_every_frame_counts_in_fishtrack23s_layout_and_in_a_video_without_fish(tmp_path):
    truths = {
        "Test/plain": Annotations([fish(0, range(4))], 5),
        "Test/marked": Annotations([fish(0, range(4))], 5, [range(5)]),
        "Train/empty": Annotations([], 5),
    }
    for name, truth in truths.items():
        write_annotations(tmp_path / "set" / f"{name}.csv", truth)
        write_annotations(tmp_path / "found" / f"{name}.csv", Annotations([fish(0, range(8))], 5))

    def false_boxes():
        return {video.name: video.false for video in evaluate(tmp_path / "set", tmp_path / "found").videos}

    assert false_boxes() == {"plain": 4, "marked": 1, "empty": 8}
    assert sum("taken to have every fish" in x for x in evaluate(tmp_path / "set", tmp_path / "found").warnings) == 1
    (tmp_path / "set" / "dataset.json").write_text("{}")  # our own releases mark what is complete
    assert false_boxes() == {"plain": 0, "marked": 1, "empty": 8}


def test_ignored_boxes_count_neither_way_and_bait_is_no_fish(tmp_path):
    truth = [fish(0, range(4)), fish(1, range(4), "ignore", y=40), fish(2, range(4), "non_fish_bait", y=70)]
    scores = scored(tmp_path, truth, [fish(k, range(4), y=10 + 30 * k) for k in range(3)])
    assert (scores.counts["precision"], scores.counts["recall"], scores.tracks["mota"]) == (50, 100, 0)


def test_empty_sides_and_truth_without_tracks(tmp_path):
    assert scored(tmp_path, [fish(0, range(4))], []).figures()["hota"] == 0
    nothing = scored(tmp_path, Annotations([], 5, [range(9)]), [fish(0, range(4))])
    assert (nothing.boxes["ap"], nothing.videos[0].false) == (None, 4)
    assert scored(tmp_path, [fish(k, [k]) for k in range(4)], [fish(0, range(4))]).tracks is None
    with pytest.raises(FishannotError, match="nothing to score"):
        scored(tmp_path, [fish(0, [9], "non_fish_bait")], [fish(0, range(4))])


def test_two_rates_meet_on_the_frames_that_both_have_and_a_missing_one_is_asked_for(tmp_path):
    slow, fast = Annotations([fish(0, range(4))], 5), Annotations([fish(0, range(8), step=3)], 10)
    for sides in ((slow, fast), (fast, slow)):
        scores = scored(tmp_path, *sides)
        assert scores.tracks["idf1"] == 100 and "4 boxes on frames that only one has" in scores.warnings[0]
    with pytest.raises(RateError, match=r"found\.csv: does not say"):
        scored(tmp_path, slow, replace(fast, rate=None))
    assert scored(tmp_path, slow, replace(fast, rate=None), rate=10).tracks["idf1"] == 100


def test_boxes_from_a_picture_of_another_size_are_neither_scored_nor_imported(tmp_path, numbered):
    small, large = (
        write_annotations(tmp_path / f"{width}.json", Annotations([fish(0, range(4))], 5, size=(width, 500))).path
        for width in (900, 1800)
    )
    with pytest.raises(FishannotError, match=r"1800 x 500, but .* has 900 x 500"):
        evaluate(small, large)
    with pytest.raises(FishannotError, match="is for a picture of 1800 x 500"):
        convert(large, tmp_path / "a.fishannot", video=numbered)
    assert convert(convert(large, tmp_path / "a.csv").path, tmp_path / "a.fishannot", video=numbered).boxes == 4


def test_images_are_paired_by_name(tmp_path):
    truth = Annotations([fish(0, [0, 1], step=0)], image_names={0: "b.png", 1: "c.png"})
    found = Annotations([fish(0, [0, 1], step=0)], image_names={0: "a.png", 1: "b.png"})
    assert scored(tmp_path, truth, found).counts == {"precision": 100, "recall": 50, "f1": pytest.approx(200 / 3)}


def test_folders_projects_and_every_format_pair_up_by_name(tmp_path):
    survey = write_survey(tmp_path / "survey", ["x/a", "y/a", "y/b"])
    write_annotations(survey / "y" / "a.csv", Annotations([swimmer(1, range(6), 60, status=Status.EDITED)], 10))
    (survey / "set.json").write_text('{"rate": 10}')
    project = convert(survey, tmp_path / "a.fishannot").path
    frames = release(survey, tmp_path / "frames", ReleaseSettings(media="frames", rate=5, test_share=0)).path
    together = convert(survey, tmp_path / "all.json").path
    for truth, results in (
        (survey, project),
        (project, survey),
        (frames, survey),
        (together, survey),
        (survey, together),
    ):
        scores = evaluate(truth, results)
        assert (len(scores.videos), scores.boxes["ap"], scores.tracks["hota"]) == (3, 100, 100), (truth, results)
    mot = (
        convert(survey, tmp_path / "mot", format="mot-truth").path,
        convert(survey, tmp_path / "txt", format="mot").path,
    )
    assert evaluate(*mot).tracks["mota"] == 100
    (mot[1] / "b.txt").unlink()
    with pytest.raises(FishannotError, match="no results for 1 video of the truth: b"):
        evaluate(*mot)


def test_cocos_own_list_of_results_is_read_with_its_truth(tmp_path):
    write_annotations(tmp_path / "truth.json", Annotations([fish(0, range(2))], 5))
    (tmp_path / "found.json").write_text('[{"image_id": 2, "category_id": 1, "bbox": [11, 10, 31, 13], "score": 0.7}]')
    assert evaluate(tmp_path / "truth.json", tmp_path / "found.json").boxes["ar"] == 50


def test_a_video_without_results_is_missed_whole_or_named(tmp_path):
    survey = write_survey(tmp_path / "survey", ["a", "b"])
    assert "no results for 1 video of the truth: b" in evaluate(survey, survey / "a.csv").warnings[0]
    (survey / "b.csv").rename(tmp_path / "b.csv")
    project = convert(survey, tmp_path / "a.fishannot").path
    (tmp_path / "b.csv").rename(survey / "b.csv")
    assert evaluate(survey, project).counts["recall"] == 50


def test_frames_are_checked_against_the_footage_that_lies_beside_them(tmp_path):
    survey = write_survey(tmp_path / "survey", ["a"])
    write_annotations(tmp_path / "a.csv", Annotations([fish(0, range(24))], 10))
    with pytest.raises(RateError, match="would fit at 30 Hz"):
        evaluate(survey, tmp_path / "a.csv")
    stills = write_images(tmp_path / "images" / "s", ["1.png", "2.png", "3.png"])
    for path, rate in ((stills / "s.csv", 5), (tmp_path / "s.csv", 1)):
        write_annotations(path, Annotations([fish(0, range(3))], rate))
    assert evaluate(stills, tmp_path / "s.csv").videos[0][3:] == (3, 0, 0, 0)


def test_dive_exports_take_their_folders_names(tmp_path):
    for name in "ab":
        for path in (tmp_path / "truth" / name / "annotations.viame.csv", tmp_path / "found" / f"{name}.csv"):
            write_annotations(path, Annotations([fish(0, range(3), y=ord(name) % 2 * 50)], 5))
    assert evaluate(tmp_path / "truth", tmp_path / "found").tracks["idf1"] == 100


@pytest.mark.parametrize(("labels", "expected_names"), [("by people", ["b"]), ("automatic", ["a", "b"])])
def test_a_model_is_not_scored_on_the_labels_that_it_learned(tmp_path, labels, expected_names):
    videos = write_survey(tmp_path / "videos", ["a", "b"])
    starter = find_model("starter")
    data = {"labels": labels, "learned": {open_video(videos / "a.mp4").fingerprint[:_NAME_LENGTH]: "0 3"}}
    save_model(tmp_path / "model", replace(starter.card, data=data), starter.weights(), False)
    settings = AnnotateSettings(model=tmp_path / "model")
    *_, scores = score_videos(sorted(videos.glob("*.mp4")), None, settings, ScoreSettings(), None)
    assert [video.name for video in scores.videos] == expected_names
    if labels == "by people":
        with pytest.raises(FishannotError, match=r"trained on a\.mp4; score it on"):
            list(score_videos([videos / "a.mp4"], None, settings, ScoreSettings(), None))
