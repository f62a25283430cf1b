"""Species MCC for each box on videos that were left out, through `train-species` and `classify`.

    python tests/benchmarks/species.py FOLDER [--named N] [--folds K] [SETTING=VALUE...]

Every video is left out once. Copies of one video go together. `--named` keeps only so many tracks of each species.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import matthews_corrcoef

import fishannot
from fishannot.jobs.sources import labelled_in
from fishannot.jobs.train_species import learn_species
from fishannot.species.linking import fish_of


def only_some(videos, count, random):
    found = []
    for each in videos:
        names, kinds = each.tracks.species()
        found.append((fish_of(each.tracks, each.rate, kinds), np.array(names)[kinds]))
    tracks = {(place, fish): name for place, pairs in enumerate(found) for fish, name in zip(*pairs, strict=True)}
    keys, names = list(tracks), np.array(list(tracks.values()))
    kept = [keys[k] for name in np.unique(names) for k in random.permutation(np.flatnonzero(names == name))[:count]]
    for place, each in enumerate(videos):
        wanted = np.isin(found[place][0], [fish for video, fish in kept if video == place])
        yield replace(each, annotations=replace(each.annotations, tracks=each.tracks.keeping(wanted)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--named", type=int)
    parser.add_argument("--folds", type=int, default=4)
    options = parser.parse_intermixed_args()
    settings = fishannot.SpeciesSettings(
        **{key: json.loads(x) for key, x in (each.split("=") for each in options.settings)}
    )
    videos, random = list(labelled_in([options.folder], None, None, lambda _: None)), np.random.default_rng(0)
    order = list(dict.fromkeys(each.video.fingerprint for each in videos))
    rows = []
    for fold in range(options.folds):
        tests = [each for each in videos if order.index(each.video.fingerprint) % options.folds == fold]
        lessons = [each for each in videos if each not in tests]
        with tempfile.TemporaryDirectory() as folder:
            lessons = list(only_some(lessons, options.named, random)) if options.named else lessons
            *_, outcome = learn_species(lessons, Path(folder, "model"), settings)
            fishannot.classify([each.video.path for each in tests], outcome.path, folder, min_confidence=0)
            for each in tests:
                found = fishannot.read_annotations(Path(folder, f"{each.video.name}.csv")).tracks.box_labels()
                rows += [(true[0][0], *ours[0]) for true, ours in zip(each.tracks.box_labels(), found, strict=True)]
    true, found, chances = map(np.array, zip(*rows, strict=True))
    sure = chances >= 0.5
    print(
        f"{' '.join(options.settings)} named {options.named}: MCC {matthews_corrcoef(true, found):.3f};"
        f" {sure.mean():.0%} named at the cut, {(true == found)[sure].mean():.0%} of them rightly,"
        f" and {(true == found)[~sure].mean():.0%} of the rest would have been"
    )


if __name__ == "__main__":
    main()
