"""Our figures beside those of pycocotools, TrackEval and scikit-learn."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import matthews_corrcoef

from fishannot import (
    Annotations,
    ScoreSettings,
    TrackingSettings,
    convert,
    evaluate,
    read_annotations,
    track,
    write_annotations,
)
from fishannot.evaluation.pairs import best_matching
from fishannot.model import Box, BoxTable, Details, Detection, Origin, Polygons, Status, Track, box_iou

STATS = [
    "ap",
    "ap50",
    "ap75",
    "ap_small",
    "ap_medium",
    "ap_large",
    "ar1",
    "ar10",
    "ar",
    "ar_small",
    "ar_medium",
    "ar_large",
]


def crowd(random, frames=14, fish=14):
    """True tracks that overlap a good deal, and results with every kind of mistake."""
    sides = [], []
    for number in range(fish):
        place, size, label = random.uniform(0, 120, 2), random.uniform(8, 130) * np.array([1, 0.7]), "abc"[number % 3]
        first, states = random.integers(frames - 3), ({}, {})
        for frame in range(first, first + random.integers(3, frames)):
            place += random.normal(0, 5, 2)
            for side, copy in [(0, 0)] + [(1, k) for k in range(random.choice(3, p=(0.2, 0.65, 0.15)))]:
                edges = (np.r_[place, place + size] + side * random.normal(0, 0.07, 4) * size[0]).round(1)
                ring = Box.between(*edges).turned().to_picture([(-1, 0), (0, -1), (1, -0.5), (0.5, 1)]).round(1)
                score, key = random.integers(3, 21) / 20 if side else 1, copy * 100 + side * (frame // 6) * 200 + number
                details = Details(attributes={"iscrowd": True} if number == 0 and not side else {})
                state = Detection(
                    frame, Box.between(*edges), score, Origin.IMPORTED, None, Polygons.of([[ring]]), details
                )
                states[side].setdefault(key, []).append(state)
        for side, tracks in enumerate(sides):
            for key, own in states[side].items():
                name = random.choice([label, "a"], p=(0.7, 0.3)) if side else label
                tracks.append(Track(int(key), own, ((str(name), 1.0),), status=Status.IMPORTED))
    return [Annotations(sorted(x, key=lambda t: t.id), 5, [range(2 * frames)], size=(220, 200)) for x in sides]


def coco_figures(truth_path, found_path, kind, by_species):
    truth, data = COCO(truth_path), json.loads(found_path.read_text())
    ids = {each["name"]: each["id"] for each in truth.cats.values()}
    results = [
        {"image_id": x["image_id"], "score": x["score"], "category_id": ids.get(x["confidence_pairs"][0][0], 1)}
        | ({"bbox": x["bbox"]} if kind == "bbox" else {"segmentation": truth.annToRLE(x)})
        for x in data["annotations"]
        if x["image_id"] in truth.imgs
    ]
    for each in () if by_species else (*results, *truth.anns.values()):
        each["category_id"] = 1
    run = COCOeval(truth, truth.loadRes(results), kind)
    run.evaluate(), run.accumulate(), run.summarize()
    return {
        name: None if x < 0 else pytest.approx(100 * x, abs=0.005) for name, x in zip(STATS, run.stats, strict=True)
    }


@pytest.mark.parametrize("seed", range(5))
def test_precision_and_recall_are_those_of_pycocotools(tmp_path, seed):
    paths = tmp_path / "truth.json", tmp_path / "found.json"
    for path, side in zip(paths, crowd(np.random.default_rng(seed)), strict=True):
        write_annotations(path, side)
    scores = evaluate(*paths)
    assert 1 < scores.by_species["ap"] < scores.boxes["ap"] < 90
    assert scores.boxes == coco_figures(*paths, "bbox", by_species=False)
    assert scores.by_species == coco_figures(*paths, "bbox", by_species=True)
    assert scores.masks == coco_figures(*paths, "segm", by_species=False)
    cells = np.repeat(np.arange(scores.confusion.counts.size), scores.confusion.counts.ravel())
    assert scores.confusion.mcc == pytest.approx(matthews_corrcoef(*np.divmod(cells, len(scores.confusion.names))))


def trackeval_figures(videos):
    metrics = pytest.importorskip("trackeval").metrics
    sequences = []
    for sides in videos:
        tables = [BoxTable.of(each.tracks) for each in sides]
        tables[1] = tables[1].take(tables[1].confidences >= 0.5)
        frames = range(max(table.frames.max() for table in tables) + 1)
        data = {"num_timesteps": len(frames)}
        for name, table in zip(("gt", "tracker"), tables, strict=True):
            ids = np.unique(table.ids, return_inverse=True)[1]
            data |= {f"{name}_ids": [ids[table.rows_on(k)] for k in frames]}
            data |= {f"num_{name}_ids": ids.max() + 1, f"num_{name}_dets": len(ids)}
        sequences.append(
            data | {"similarity_scores": [box_iou(*(x.boxes[x.rows_on(k)] for x in tables)) for k in frames]}
        )
    kinds = metrics.HOTA(), metrics.CLEAR({"PRINT_CONFIG": False}), metrics.Identity({"PRINT_CONFIG": False})
    hota, clear, identity = (x.combine_sequences(dict(enumerate(map(x.eval_sequence, sequences)))) for x in kinds)
    shares = {name.lower(): hota[name].mean() for name in ("HOTA", "DetA", "AssA")}
    shares |= {"idf1": identity["IDF1"], "mota": clear["MOTA"], "switches": clear["IDSW"] / 100}
    return pytest.approx({name: 100 * value for name, value in shares.items()}, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_track_scores_are_those_of_trackeval(tmp_path, seed):
    videos = [crowd(np.random.default_rng([seed, k]), 30, (3, 12, 40)[k]) for k in range(3)]
    for number, (truth, found) in enumerate(videos):
        truth.tracks = truth.tracks[1:]  # TrackEval has no crowds
        write_annotations(tmp_path / "truth" / f"{number}.csv", truth)
        write_annotations(tmp_path / "found" / f"{number}.json", found)
    scores = evaluate(tmp_path / "truth", tmp_path / "found", ScoreSettings(all_frames=True))
    assert scores.tracks["switches"] > 10 and scores.tracks == trackeval_figures(videos)


def test_a_tangle_too_large_for_a_table_is_matched_as_well(monkeypatch):
    random = np.random.default_rng(0)
    rows, columns = np.nonzero(random.random((60, 70)) < 0.1)
    weights = random.integers(1, 9, len(rows)) * 1.0
    best = weights[best_matching(rows, columns, weights)].sum()
    monkeypatch.setattr("fishannot.evaluation.pairs._MAX_DENSE_CELLS", 0)
    assert weights[best_matching(rows, columns, weights)].sum() == best > 300


def test_figures_agree_on_the_shared_tank(shared, tmp_path):
    tank = shared / "footage" / "tank"
    found = track(
        tank / "tank.mp4", tank / "detections" / "tank.csv", tmp_path / "found.json", TrackingSettings("sort")
    ).path
    scores, truth = (
        evaluate(tank, found),
        convert(tank / "tank.csv", tmp_path / "truth.json", video=tank / "tank.mp4").path,
    )
    assert scores.boxes == coco_figures(truth, found, "bbox", by_species=False)
    assert scores.tracks == trackeval_figures([(read_annotations(truth), read_annotations(found))])
