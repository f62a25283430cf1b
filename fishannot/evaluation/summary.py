"""Scores as text."""

from collections.abc import Iterator

from fishannot.errors import counted
from fishannot.evaluation.scores import Figures, Scores

_COCO = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "ar": "AR"}
_MAX_CLASSES = 20


def figure_lines(scores: Scores) -> dict[str, dict[str, str]]:
    """For each subject that the truth can score, its figures by name."""

    def shown(figures: Figures | None, titles: dict[str, str]) -> dict[str, str]:
        values = ((title, (figures or {}).get(name)) for name, title in titles.items())
        return {title: f"{x:.1f}" if isinstance(x, float) else str(x) for title, x in values if x is not None}

    confusion, several = scores.confusion, len(scores.confusion.names) > 2
    lines = {
        "Boxes": shown(
            scores.boxes | scores.counts, _COCO | {"precision": "precision", "recall": "recall", "f1": "F1"}
        ),
        "Masks": shown(scores.masks, _COCO),
        "Tracks": shown(scores.tracks, {"hota": "HOTA", "idf1": "IDF1", "mota": "MOTA", "switches": "switches"}),
        "Species": shown(scores.by_species, _COCO)
        | {"MCC": f"{confusion.mcc:.3f}", "MCC of fish found": f"{confusion.mcc_of_matched:.3f}"},
    }
    return {subject: figures for subject, figures in lines.items() if figures and (several or subject != "Species")}


def headline(scores: Scores) -> str:
    fish, missed, false = (sum(getattr(video, name) for video in scores.videos) for name in ("fish", "missed", "false"))
    videos, boxes = counted(len(scores.videos), "video"), counted(fish, "true box", "true boxes")
    return f"{videos}, {boxes}: {missed} missed, {false} false"


def as_text(scores: Scores) -> Iterator[str]:
    yield headline(scores)
    for subject, figures in figure_lines(scores).items():
        yield f"{subject:8} " + "   ".join(f"{title} {value}" for title, value in figures.items())
    names, counts = scores.confusion
    if len(names) <= _MAX_CLASSES + 1:
        titles = [
            f"{place:2} {name!r:.42}" if not name.isprintable() else f"{place:2} {name:.40}"
            for place, name in enumerate(names, 1)
        ]
        left, width = max(map(len, [*titles, "true \\ found"])), len(str(counts.max())) + 2
        yield "\n" + "true \\ found".ljust(left) + "".join(f"{place:{width}}" for place in range(1, len(names) + 1))
        yield from (
            title.ljust(left) + "".join(f"{n:{width}}" for n in row) for title, row in zip(titles, counts, strict=True)
        )
    else:
        yield f"\n--json gives the confusion matrix of all {len(names) - 1} species."
