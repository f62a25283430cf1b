"""What a release will hold: the work that is wanted, under its final names, split and checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from natsort import natsorted

from fishannot.datasets.checks import Fault, Finding, findings_in, summaries
from fishannot.datasets.positions import remove_position_attributes
from fishannot.datasets.settings import ReleaseSettings
from fishannot.datasets.splits import placings_of
from fishannot.errors import FishannotError, counted
from fishannot.formats.coco_writing import names_in
from fishannot.formats.layout import Labelled
from fishannot.formats.values import best_first
from fishannot.model import UNSPECIFIED_FISH, Labels, PackedTracks
from fishannot.model.coverage import Coverage, FrameState, get_frame_states
from fishannot.model.packed import objects
from fishannot.model.placing import SPLITS
from fishannot.model.provenance import Provenance, provenance_of
from fishannot.model.survey import CountConfirmation
from fishannot.model.taxa import count_fish, get_taxon_key, select_taxon, spellings
from fishannot.video.chapters import recordings
from fishannot.video.naming import result_names


@dataclass
class Draft:
    videos: list[Labelled]
    settings: ReleaseSettings
    findings: list[Finding]
    warnings: list[str]

    @property
    def obstacles(self) -> list[str]:
        """Why it cannot be written. A video in both splits is never allowed."""
        lines = summaries(self.findings).items()
        waived = self.settings.despite_problems
        return [line for fault, line in lines if fault is Fault.BOTH_SPLITS or (fault.stops and not waived)]


def draft_release(sources: Sequence[Labelled], settings: ReleaseSettings) -> Draft:
    warnings, names = list[str](), result_names([each.video.path for each in sources])
    rename = _renaming(settings.rename, set[str]().union(*(names_in(each.tracks) for each in sources)))
    videos, unchecked = [], 0
    for each in natsorted(sources, key=lambda each: names[each.video.path].as_posix()):
        tracks, coverage = (
            _remove_unchecked_boxes(each) if settings.reviewed_only else (each.tracks, each.annotations.coverage)
        )
        unchecked += each.tracks.box_count - tracks.box_count
        if each.tracks and not tracks and not each.annotations.reviewed:
            warnings.append(f"{each.video.path}: has no reviewed work, so it was left out")
            continue
        tracks = tracks.with_heads(labels=objects(map(rename, tracks.heads.labels)))
        tracks = tracks.with_rows(labels=objects(labels and rename(labels) for labels in tracks.rows.labels))
        name = names[each.video.path].as_posix()
        if settings.media not in ("exact", "link"):
            tracks, position_names = remove_position_attributes(tracks)
            if position_names:
                warnings.append(
                    f"{name}: attributes that hold a position were left out: {', '.join(sorted(position_names))}"
                )
        confirmations = [x._replace(species=rename(((x.species, 1.0),))[0][0]) for x in each.annotations.confirmations]
        annotations = replace(each.annotations, tracks=tracks, name=name, listed=[], coverage=coverage)
        annotations.confirmations = _drop_lapsed(confirmations, tracks)
        videos.append(replace(each, annotations=annotations))
    if not videos:
        raise FishannotError(f"there is no {'reviewed work' if sources else 'labelled video'} to release")
    if unchecked:
        warnings.append(f"{counted(unchecked, 'box', 'boxes')} that nobody has checked left out")
    for each, placing in zip(videos, placings_of(videos, settings, warnings.append), strict=True):
        each.placing = placing
    firsts: dict[str, Labelled] = {}
    for each in (each for each in videos if firsts.setdefault(each.video.footage_id, each) is not each):
        warnings.append(
            f"{each.annotations.name} is the same footage as {firsts[each.video.footage_id].annotations.name}"
        )
    splits = {each.video.path: each.placing.split for each in videos}
    for whole in (whole for whole, files in recordings(splits).items() if len(set(map(splits.get, files))) > 1):
        warnings.append(f"{whole.stem} has chapters in both splits, as they came or were asked for")
    for split in (split for split in SPLITS if all(each.placing.split != split for each in videos)):
        warnings.append(f"{split} is empty, since a {settings.by} is never divided and none was given to it")
    return Draft(videos, settings, findings_in(videos, settings.by == "site", settings.reviewed_only), warnings)


def _remove_unchecked_boxes(labels: Labelled) -> tuple[PackedTracks, Coverage | None]:
    """Return the checked boxes, and a coverage in which each frame that lost a box is pending."""
    is_checked = provenance_of(labels.tracks, labels.annotations.reviewed) != Provenance.UNCHECKED
    if is_checked.all():
        return labels.tracks, labels.annotations.coverage
    states = get_frame_states(labels.annotations.coverage, len(labels.video.grid(labels.rate)))
    states[labels.tracks.rows.frames[~is_checked]] = FrameState.PENDING
    return labels.tracks.keeping(is_checked), Coverage.from_states(states)


def _drop_lapsed(confirmations: list[CountConfirmation], tracks: PackedTracks) -> list[CountConfirmation]:
    """Return the confirmations whose count `tracks` still give."""
    return [
        CountConfirmation(species, fish_count, frame)
        for species, fish_count, frame in confirmations
        if count_fish(select_taxon(tracks.keeping(tracks.rows.frames == frame), species, {})) == fish_count
    ]


def _renaming(wishes: Mapping[str, str], known: set[str]) -> Callable[[Labels], Labels]:
    names = {name: _tidy(name) or UNSPECIFIED_FISH for name in known}
    for old, new in wishes.items():
        found = [old] if old in known else [name for name in known if _tidy(name).casefold() == _tidy(old).casefold()]
        if not found or not _tidy(new):
            raise FishannotError(f"{old!r} needs a new name" if found else f"there is no species {old!r} to rename")
        same_taxon = (name for name in known if get_taxon_key(name, {}) == get_taxon_key(found[0], {}))
        names |= dict.fromkeys([*found, *(name for name in same_taxon if name not in wishes)], _tidy(new))
    respelled = spellings(names.values(), {})
    requested = {get_taxon_key(new, {}): _tidy(new) for new in wishes.values()}
    names = {old: requested.get(get_taxon_key(new, {}), respelled.get(new, new)) for old, new in names.items()}

    @cache
    def renamed(labels: Labels) -> Labels:
        """Merged species keep the best of their scores."""
        scores: dict[str, float] = {}
        for name, score in labels:
            new = names.get(name, name)
            scores[new] = max(score, scores.get(new, score))
        return best_first(list(scores.items()))

    return renamed


def _tidy(name: str) -> str:
    return " ".join(name.split())
