"""A release's dataset card: a page for people, with plots, and the same facts as JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fishannot import __version__
from fishannot.datasets.draft import Draft
from fishannot.datasets.plots import bar_chart
from fishannot.datasets.staging import MANIFEST
from fishannot.datasets.totals import by_split
from fishannot.files import writing
from fishannot.formats.layout import CARD_DATA, Labelled
from fishannot.model import Array, PackedTracks
from fishannot.model.coverage import FrameState
from fishannot.model.geometry import box_areas
from fishannot.model.placing import SPLITS

_PLOTTED_SPECIES = 30
_MAKERS = {
    "drawn": "drawn by a person",
    "imported": "imported from a file that does not say who made them",
    "interpolated": "interpolated between drawn or imported boxes",
    "corrected": "made by a model or interpolated, in a track that a person accepted as it was",
    "reviewed": "made by a model or interpolated, on a frame that a person reviewed",
    "unchecked": "made by a model, and not checked",
}
_SPECIES_SOURCES = {
    "person": "named by a person",
    "model": "named by a model, and not checked",
    "unrecorded": "named in a source that does not say by whom",
    "unnamed": "without a species",
}
_IDENTITY_SOURCES = {
    "drawn": "drawn by a person",
    "imported": "imported from a file that does not say who linked them",
    "accepted": "accepted by a person as they were",
    "relinked": "linked by a model, with at least one link corrected by a person",
    "unchecked": "linked by a model, and not checked",
}
_MEDIA = {
    "copy": "The media hold the original pictures alone, without sound or metadata.",
    "exact": "The media are exact copies of the originals.",
    "link": "The media are links to the originals; resolve them when you copy the folder (`cp -rL`).",
    "frames": "Each video is a folder of its annotation frames: frame 0 is `frame000001.png`.",
}


def write_card(folder: Path, draft: Draft, videos: Sequence[Labelled]) -> None:
    """`videos` are the draft's, as they were written."""
    settings, splits = draft.settings, by_split(videos)
    facts = {
        "title": settings.title,
        "version": settings.version,
        "licence": settings.licence.strip() or None,
        "written_by": f"fishannot {__version__}",
        "split_by": settings.by,
        "reviewed_only": settings.reviewed_only,
        "renamed": dict(sorted(settings.rename.items())),
        "media": settings.media,
        "splits": splits,
        "findings": dict(Counter(finding.fault.value for finding in draft.findings)),
        "videos": [
            {
                "name": x.annotations.name,
                **x.placing._asdict(),
                "rate": x.rate,
                "tracks": len(x.tracks),
                "boxes": x.tracks.box_count,
                **_describe_coverage(x),
            }
            for x in videos
        ],
    }
    species = Counter(splits[SPLITS[0]]["species"]) + Counter(splits[SPLITS[1]]["species"])
    names = sorted(species, key=lambda name: (-species[name], name))
    shown = names[:_PLOTTED_SPECIES]
    title = "Boxes by species" + f": the commonest {len(shown)} of {len(names)}" * (len(shown) < len(names))
    texts = {
        CARD_DATA: json.dumps(facts, indent=1) + "\n",
        "README.md": "\n\n".join(_page(facts, names)) + "\n",
        "plots/species.svg": bar_chart(
            title, shown, {x: [splits[x]["species"].get(n, 0) for n in shown] for x in SPLITS}
        ),
        "plots/sizes.svg": _histogram("Boxes by size (the square root of the area, in pixels)", videos, _sides, 8),
        "plots/track-lengths.svg": _histogram("Tracks by length, in boxes", videos, lambda x: x.heads.counts, 2),
    }
    for name, text in texts.items():
        with writing(folder / name) as file:
            file.write(text)


def _describe_coverage(labels: Labelled) -> dict[str, int | None]:
    """`analyzed_frames` includes the reviewed ones, and is None where the labels do not state their coverage."""
    states = labels.get_frame_states()
    return {
        "frames": len(states),
        "analyzed_frames": None if FrameState.ASSUMED in states else int((states == FrameState.ANALYZED).sum()),
        "reviewed_frames": sum(map(len, labels.annotations.reviewed)),
    }


def _sides(tracks: PackedTracks) -> Array:
    return np.sqrt(box_areas(tracks.rows.boxes))


def _histogram(title: str, videos: Sequence[Labelled], measure: Callable[[PackedTracks], Array], first: int) -> str:
    """Each bin after the first is twice as wide as the one before."""
    values = {
        x: np.concatenate([[], *(measure(each.tracks) for each in videos if each.placing.split == x)]) for x in SPLITS
    }
    edges = [0, first]
    while edges[-1] <= max(each.max(initial=0) for each in values.values()):
        edges.append(2 * edges[-1])
    rows = [f"{low:,} to {high - 1:,}" if low else f"under {high}" for low, high in pairwise(edges)]
    return bar_chart(title, rows, {split: np.histogram(each, edges)[0].tolist() for split, each in values.items()})


def _page(facts: dict[str, Any], species: list[str]) -> Iterable[str]:
    splits = list(facts["splits"].values())

    def counts(title: str, *keys: str) -> list[Any]:
        values = [split[keys[0]].get(keys[1], 0) if keys[1:] else split[keys[0]] for split in splits]
        return [title, *values, sum(values)]

    def make_share_table(unit: str, key: str, titles: dict[str, str]) -> str:
        rows = [counts(title, key, kind) for kind, title in titles.items()]
        total = max(sum(row[-1] for row in rows), 1)
        return _table([unit, *SPLITS, "all", "share"], ([*row, f"{row[-1] / total:.1%}"] for row in rows))

    yield f"# {_text(facts['title'])}"
    licence = _text(facts["licence"] or "not stated, so ask the authors before you use it")
    yield f"- Version: {_text(facts['version'])}\n- Licence: {licence}\n- Written by {facts['written_by']}"
    yield "## Counts"
    kinds = ("videos", "tracks", "boxes", "outlines", "frames_with_fish", "reviewed_frames")
    yield _table(["", *SPLITS, "all"], (counts(kind.replace("_", " "), kind) for kind in kinds))
    yield f"It is split by {facts['split_by']}. No video has frames in both splits."
    yield "## Who made the boxes"
    yield make_share_table("boxes", "made_by", _MAKERS)
    yield "Only reviewed frames are known to have a box on every fish." + (
        " Boxes that nobody had checked were left out." * facts["reviewed_only"]
    )
    yield "## Who named the tracks"
    yield make_share_table("tracks", "named_by", _SPECIES_SOURCES)
    yield "## Who linked the tracks"
    yield make_share_table("tracks", "linked_by", _IDENTITY_SOURCES)
    yield "## Species"
    yield "![Boxes by species](plots/species.svg)"
    yield _table(["species", *SPLITS, "all"], (counts(name, "species", name) for name in species))
    if facts["renamed"]:
        yield _table(["renamed from", "to"], facts["renamed"].items())
    yield "## Sizes and track lengths"
    yield "![Boxes by size](plots/sizes.svg)\n\n![Tracks by length](plots/track-lengths.svg)"
    if facts["findings"]:
        yield "## Known faults"
        yield _table(["fault", "places"], facts["findings"].items())
    yield "## Videos"
    keys = list(facts["videos"][0])
    titles = [f"{key} (Hz)" if key == "rate" else key.replace("_", " ") for key in keys]
    yield _table(titles, (("not stated" if x is None else x for x in video.values()) for video in facts["videos"]))
    yield "## Files"
    yield (
        "Each video has its tracks twice: as VIAME CSV (`.csv`) and as COCO (`.coco.json`), whose category ids are the"
        " line numbers in `Train/labels.txt`. Frame k is the first video frame at or after k / rate seconds."
        f" {_MEDIA[facts['media']]} `{CARD_DATA}` has this page's counts,"
        f" and `sha256sum --check {MANIFEST}` checks every file."
    )


def _table(titles: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> str:
        return f"{value:,}" if isinstance(value, int) else f"{value:.5g}" if isinstance(value, float) else _text(value)

    lines = [" | ".join(titles), " | ".join(["---"] * len(titles)), *(" | ".join(map(cell, row)) for row in rows)]
    return "\n".join(f"| {line} |" for line in lines)


def _text(text: str) -> str:
    """No markup. An underscore inside a word is none."""
    plain = re.sub(r"[\\`*\[\]|#~$&!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return plain.replace("<", "&lt;").replace(">", "&gt;")
