"""Counting a campaign: from videos with labels, annotation files, projects and EventMeasure's tables."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fishannot import defaults
from fishannot.datasets.staging import safe_names
from fishannot.errors import FishannotError, FormatError, VideoError, counted, first_few
from fishannot.files import absolute, refuse_existing
from fishannot.formats import READ_SUFFIXES, fit_to_video
from fishannot.formats.fitting import missing_rate, with_rate
from fishannot.formats.layout import Labelled, dataset_videos
from fishannot.formats.resolution import resolve_annotations
from fishannot.jobs.inputs import is_project, open_clip, paths_of
from fishannot.jobs.pairing import Entry, entry_beside, paired, truth_in, video_entry
from fishannot.jobs.sources import Warn, resolve_clip_labels
from fishannot.labels.policy import has_manual_labels
from fishannot.labels.threshold import apply_threshold
from fishannot.model.survey import Period
from fishannot.model.taxa import taxa_of
from fishannot.model.tracks import ranges_of
from fishannot.model.vocabulary import Taxon
from fishannot.store import Project
from fishannot.survey import eventmeasure
from fishannot.survey.campaign import file_names, list_labels_without_family, write_campaign
from fishannot.survey.deployments import Deployment, Part, deployment_of, unify_spellings
from fishannot.survey.tables import Row, has_columns
from fishannot.survey.taxa import read_species_list
from fishannot.video import Video, open_video
from fishannot.video.chapters import check_whole, files_of, next_chapter, recordings
from fishannot.video.naming import result_names

Parts = dict[Path, Part | None]
"""By video. None is one that was never annotated."""
_OTHER_TABLE_COLUMNS = (("opcode",), ("genus", "species"), ("label", "family"))


@dataclass
class Campaign:
    path: Path
    deployments: list[Deployment]
    warnings: list[str] = field(default_factory=list)
    labels_without_family: list[str] = field(default_factory=list)
    """While there are any, the tables for CheckEM are not written."""


def count(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    campaign: str | None = None,
    species_list: str | Path | None = None,
    rate: float | None = None,
    min_confidence: float = defaults.CONFIDENCE_CUT,
    overwrite: bool = False,
) -> Campaign:
    """Write every deployment's counts, lengths and trajectories into a folder. `rate` is for files that lack one."""
    paths, out, warnings = paths_of(inputs), Path(out), list[str]()
    tables, others = _eventmeasure_files(paths)
    name = campaign or _likely_campaign([*tables, *paths][0])
    for file in file_names(safe_names([name])[0]):
        refuse_existing(out / file, overwrite)
    parts, taxa = _parts_in(paths, {*tables, *others}, rate, min_confidence, warnings.append)
    taxa |= read_species_list(Path(species_list)) if species_list else {}
    known, deployments = eventmeasure.Tables.read(tables), deployments_of(parts, taxa, warnings.append)
    deployments = _with_periods(deployments, known, warnings.append)
    for each in known.deployments(warnings, taxa):
        if any(other.name == each.name for other in deployments):
            raise FishannotError(f"{each.name}: has both tracks and EventMeasure points; count each by itself")
        deployments.append(each)
    return write_counts(out, name, deployments, warnings)


def write_counts(out: Path, campaign: str, deployments: list[Deployment], warnings: list[str]) -> Campaign:
    if not deployments:
        raise FishannotError(
            "there is nothing to count: no video has tracks or labels, and there are no EventMeasure points"
        )
    deployments = unify_spellings(deployments)
    for each in deployments:
        if not each.coverage.is_finished:
            warnings.append(
                f"{each.name}: is unfinished, so it has no MaxN. Annotate it to the end, or review the rest"
            )
        elif each.coverage.is_complete is False:
            warnings.append(f"{each.name}: some frames could not be analysed; its counts are of the others")
        if outside := int((~each.inside[each.tracks.rows.frames]).sum()):
            warnings.append(
                f"{each.name}: {counted(outside, 'box lies', 'boxes lie')} outside its period, and did not count"
            )
    if bare := sum(bool((each.timeline.video_frames < 0).any()) for each in deployments):
        lacks = "MeanCount, video frames and EventMeasure points"
        warnings.append(f"{lacks} were left out for {counted(bare, 'deployment')}; give the videos as inputs too")
    warnings += write_campaign(out, safe_names([campaign])[0], deployments)
    return Campaign(out, deployments, warnings, list_labels_without_family(deployments))


def deployments_of(parts: Parts, taxa: Mapping[str, Taxon], warn: Warn) -> list[Deployment]:
    """Chapters that were annotated apart are put together. All of them must be there."""
    for whole in [path for path in parts if _is_superseded_by_chapters(path, parts)]:
        warn(f"{whole}: its unchecked tracks were not used, since its chapters have a person's labels")
        parts = dict.fromkeys(files_of(whole)) | {path: part for path, part in parts.items() if path != whole}
    joined = {file for path, part in parts.items() if part for file in files_of(path) if file != path}
    for path in (path for path in joined if parts.get(path)):
        warn(f"{path}: its own labels were not used, since its whole deployment has some")
    groups = recordings(path for path in parts if path not in joined)
    for first, uses in Counter(files_of(whole)[0] for whole in groups).items():
        if uses > 1:
            raise VideoError(f"{first}: only some of its chapters were annotated as one; annotate them all as one")
    truncated = set[Path]()
    for whole in groups:
        if (later := next_chapter(files_of(whole)[-1])) and later.exists():
            truncated.add(whole)
            warn(f"{later}: is the next chapter of {whole.name}, but was not given, so it was not counted")
    if bare := [whole for whole, files in groups.items() if not any(map(parts.get, files))]:
        warn(f"{counted(len(bare), 'video')} without tracks or labels left out: {first_few(x.name for x in bare)}")
    groups = {whole: files for whole, files in groups.items() if whole not in bare}
    names = result_names([files_of(whole)[0] for whole in groups])
    found = []
    for (whole, files), name in zip(groups.items(), names.values(), strict=True):
        if whole not in files:
            check_whole(whole, files)
        for file in (file for file in files if parts[file] is None):
            raise VideoError(f"{file}: is a chapter of {name}, but has no tracks or labels; annotate it too")
        deployment = deployment_of(name.as_posix(), list(filter(None, map(parts.get, files))), taxa)
        found.append(replace(deployment, has_missing_chapter=whole in truncated))
    return found


def _is_superseded_by_chapters(path: Path, parts: Parts) -> bool:
    """Return whether `path` is a joined recording with a model's labels only, while a chapter has a person's."""

    def is_manual(part: Part | None) -> bool:
        if part is None:
            return False
        return has_manual_labels(part.tracks, ranges_of(np.flatnonzero(part.timeline.reviewed)))

    chapters = [file for file in files_of(path) if file != path]
    return any(is_manual(parts.get(chapter)) for chapter in chapters) and not is_manual(parts[path])


def _likely_campaign(path: Path) -> str:
    full = absolute(path)
    return re.sub(r"_(Points|Period|Lengths|MovieSeq)$", "", full.name if full.is_dir() else full.stem, flags=re.I)


def _eventmeasure_files(paths: Sequence[Path]) -> tuple[dict[Path, str], list[Path]]:
    """Those of each kind, and other tables with named columns, which are no annotation files."""
    tables, others = {}, []
    for given in paths:
        visible = (x for x in given.rglob("*") if not any(part[0] == "." for part in x.relative_to(given).parts))
        files = sorted(filter(Path.is_file, visible)) if given.is_dir() else [given]
        for file in (absolute(x) for x in files if x.suffix.lower() in (".txt", ".csv", ".tsv")):
            ours = (
                given.is_dir() and (file.parent / "maxn.csv").exists() and (file.parent / "trajectories.csv").exists()
            )
            if not ours and (kind := eventmeasure.kind_of(file)):
                tables[file] = kind
            elif given.is_dir() and any(has_columns(file, *columns) for columns in _OTHER_TABLE_COLUMNS):
                others.append(file)
    return tables, others


def _parts_in(
    paths: Sequence[Path], passed_over: set[Path], rate: float | None, cut: float, warn: Warn
) -> tuple[Parts, dict[str, Taxon]]:
    parts: Parts = {}
    taxa, entries, videos = dict[str, Taxon](), list[Entry](), list[Entry]()
    for given in (x for x in paths if absolute(x) not in passed_over):
        if is_project(given):
            with Project(given) as project:
                taxa |= taxa_of(project.vocabulary.current)
                for path in project.video_paths():
                    work = resolve_clip_labels(open_clip(project, open_video(path), warn), rate, cut, warn)
                    parts[path] = Part.of(work) if work else None
        elif given.is_dir() or given.suffix.lower() in READ_SUFFIXES:
            entries += truth_in(given, None, warn, passed_over)
            with suppress(VideoError):
                videos += map(video_entry, dataset_videos(given) if given.is_dir() else ())
        else:
            videos.append(video_entry(given))
            entries += filter(None, [entry_beside(given)])
    entries = list({(entry.name, entry.source.resolve()): entry for entry in entries}.values())
    chapters = [video_entry(file) for video in videos for file in files_of(video.source)]
    candidates = list({candidate.name: candidate for candidate in (*videos, *chapters)}.values())
    for entry, partner in zip(entries, paired(entries, candidates), strict=True):
        video = entry.video or (partner.video if partner else None)
        name = entry.name if entry.annotations else Path(entry.name).name  # a report may have namesakes
        key = absolute(video or entry.source.parent / f"{name}.csv")
        if parts.get(key):
            raise FormatError(f"{key}: has labels in two of the inputs; give only one of them")
        parts[key] = _part(entry, open_video(video) if video else None, rate, cut, warn)
    for path in (absolute(entry.source) for entry in videos):
        parts.setdefault(path, None)
    return parts, taxa


def _part(entry: Entry, video: Video | None, rate: float | None, cut: float, warn: Warn) -> Part:
    labels = entry.read()
    labels = labels if labels.rate else with_rate(labels, rate, entry.source)
    labels = resolve_annotations(labels, video, entry.source)
    if video:
        labels = fit_to_video(labels, video, entry.source)
    elif labels.tracks and not (labels.rate or labels.image_names):
        raise missing_rate(labels, entry.source)
    for warning in labels.warnings:
        warn(warning)
    labels = apply_threshold(replace(labels, warnings=[]), cut, entry.source, warn)
    return Part.of(Labelled(video, labels)) if video else Part.without_video(labels)


def _with_periods(deployments: list[Deployment], known: eventmeasure.Tables, warn: Warn) -> list[Deployment]:
    """An EventMeasure period is for the deployment with its name, or else with its first file."""
    stems = [{_stem(file) for file in set(each.timeline.files)} for each in deployments]
    deployments, taken = list(deployments), dict[int, str]()
    for name, (row, *_) in known.rows["periods"].items():
        places = [k for k, each in enumerate(deployments) if each.name == name]
        places = places or [k for k, files in enumerate(stems) if _stem(row.text("FilenameStart")) in files]
        if places[1:]:
            both = " and ".join(deployments[k].name for k in places[:2])
            raise FormatError(f"{row.place}: the period of {name} fits both {both}; count each by itself")
        if not places and name not in known.rows["points"] | known.rows["lengths"]:
            warn(f"{name}: has a period, but no points and no video here, so it is in no table")
        for place in places:
            each, period = deployments[place], known.period(name)
            if taken.setdefault(place, name) != name:
                raise FormatError(f"{each.name}: fits the periods of both {taken[place]} and {name}; give only its own")
            if (each.timeline.video_frames >= 0).all() and len(each.timeline.files):
                period = Period(_time_s(each, row, "Start"), _time_s(each, row, "End"))
            deployments[place] = replace(each, period=period)
    return deployments


def _stem(file: str) -> str:
    return Path(file).stem.casefold()


def _time_s(deployment: Deployment, row: Row, end: str) -> float:
    """By its file and frame, since EventMeasure's clock may have begun at another chapter."""
    line, file = deployment.timeline, row.text(f"Filename{end}")
    own = np.isin(line.files, [each for each in set(line.files) if _stem(each) == _stem(file)])
    if not own.any():
        where = f"{end.lower()}s in the chapter {Path(file).stem}"
        raise VideoError(f"{deployment.name}: its period {where}, which is not part of it")
    fit = np.polyfit(line.video_frames[own], line.times_s[own], min(int(own.sum()) - 1, 1))
    return float(np.polyval(fit, row.whole_number(f"Frame{end}")))
