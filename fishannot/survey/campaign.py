"""The tables of a whole campaign."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from fishannot.errors import first_few
from fishannot.files import replace_file_set
from fishannot.model.packed import changes
from fishannot.model.taxa import is_counted, taxon_of
from fishannot.model.tracks import is_species
from fishannot.survey.counts import Count, numbers_of, species_of
from fishannot.survey.deployments import Deployment, Length
from fishannot.survey.eventmeasure import POINT_COLUMNS, point_rows
from fishannot.survey.tables import write_table
from fishannot.survey.taxa import lacks_family

Rows = Iterator[Sequence[Any]]
_TAXON = ("family", "genus", "species")
_MAXN = (
    *("opcode", "label", *_TAXON, "code", "maxn", "confirmed", "file", "video_frame", "frame", "time_s"),
    *("period_time_s", "mean_count", "first_arrival_s", "tracks", "complete", "coverage", "partial_maxn"),
)
_LENGTHS = ("opcode", "label", *_TAXON, "code", *Length._fields[1:], "doubts")
_PATHS = ("opcode", "track", "label", "number", "file", "video_frame", "time_s", "x", "y", "heading_deg", "speed_px_s")
_TIDY_FILE_NAMES = ("maxn.csv", "lengths.csv", "trajectories.csv")


def file_names(campaign: str) -> list[str]:
    return [*_TIDY_FILE_NAMES, *(f"{campaign}_{x}" for x in ("Count.csv", "Length.csv", "Points.txt"))]


def list_labels_without_family(deployments: Sequence[Deployment]) -> list[str]:
    """Return the counted species that need a family before CheckEM's tables can be written."""
    return sorted({label for each in deployments for label in _list_rejected_labels(each) if is_species(label)})


def _list_rejected_labels(deployment: Deployment) -> list[str]:
    """CheckEM silently drops rows whose family is Unknown. EventMeasure's own rows pass through as they are."""
    labels = (count.species for count in deployment.observed_counts if deployment.tracked)
    return [label for label in labels if lacks_family(label, deployment.taxa)]


def _select_archive_counts(deployment: Deployment) -> list[Count]:
    rejected_labels = _list_rejected_labels(deployment)
    return [count for count in deployment.counts if count.species not in rejected_labels]


def write_campaign(directory: Path, campaign: str, deployments: Sequence[Deployment]) -> list[str]:
    """Replace the campaign's set of tables, whole or not at all. Returns warnings about CheckEM's tables."""
    tables = [
        (_MAXN, _max_n_rows),
        (_LENGTHS, _length_rows),
        (_PATHS, _path_rows),
        (("opcode", *_TAXON, "count", "code"), _archive_counts),
        (("opcode", *_TAXON, "count", "length_mm", "code"), _archive_lengths),
        (POINT_COLUMNS, _point_rows),
    ]
    names = file_names(campaign)
    archive_names = ", ".join(names[len(_TIDY_FILE_NAMES) :])
    warnings = []
    if obstacle := _find_archive_obstacle(deployments):
        del tables[len(_TIDY_FILE_NAMES) :]
        warnings.append(f"{archive_names} were not written: {obstacle}")
    elif with_unnamed_fish := [each.name for each in deployments if _list_rejected_labels(each)]:
        warnings.append(f"{archive_names} leave out the fish without a species, in {first_few(with_unnamed_fish)}")
    with replace_file_set(directory, names) as staging_directory:
        for name, (titles, make_rows) in zip(names, tables, strict=False):
            rows = (row for deployment in deployments for row in make_rows(deployment))
            write_table(staging_directory / name, titles, rows, "\t" if name.endswith(".txt") else ",")
    return warnings


def _find_archive_obstacle(deployments: Sequence[Deployment]) -> str | None:
    """Return why CheckEM would read less from its tables than they appear to hold."""
    if labels := list_labels_without_family(deployments):
        return (
            f"CheckEM drops rows without a family, and none is known for {first_few(labels, 10)}."
            " Give a species list that has them, or one with the columns label and family"
        )
    if not any(each.coverage.is_finished for each in deployments):
        return "no deployment is finished"
    if any(each.counts for each in deployments) and not any(map(_select_archive_counts, deployments)):
        return "CheckEM drops rows without a family, and no fish has a species yet"
    return None


def _point_rows(each: Deployment) -> Rows:
    return point_rows(each, _select_archive_counts(each)) if (each.timeline.video_frames >= 0).all() else iter(())


def _known(frame: int) -> int | None:
    return None if frame < 0 else int(frame)


def _max_n_rows(deployment: Deployment) -> Rows:
    """A deployment without fish has a row too, so that its zero is not lost. An unfinished one has no `maxn`."""
    timeline = deployment.timeline
    is_finished, is_complete, analyzed_fraction = deployment.coverage

    def make_row(max_n: int, confirmed: bool, **cells: object) -> list[object]:
        cells |= {
            "opcode": deployment.name,
            "maxn" if is_finished else "partial_maxn": max_n,
            "confirmed": confirmed and is_finished,
            "complete": is_complete,
            "coverage": analyzed_fraction,
        }
        return [cells.get(column) for column in _MAXN]

    for count in deployment.observed_counts:
        time_s = float(timeline.times_s[count.peak])
        yield make_row(
            count.max_n,
            count.confirmed,
            label=count.species,
            **taxon_of(count.species, deployment.taxa)._asdict(),
            file=timeline.files[count.peak],
            video_frame=_known(timeline.video_frames[count.peak]),
            frame=_known(timeline.frames[count.peak]),
            time_s=time_s,
            period_time_s=deployment.since_start_s(time_s),
            mean_count=count.mean_count,
            first_arrival_s=deployment.since_start_s(float(timeline.times_s[count.first])),
            tracks=count.tracks if deployment.tracked else None,
        )
    if not deployment.observed_counts and not deployment.given_lengths:
        yield make_row(0, bool(timeline.whole and timeline.reviewed[deployment.inside].all()))


def _archive_counts(each: Deployment) -> Rows:
    counts = _select_archive_counts(each)
    for (*taxon, code), count in sorted((taxon_of(x.species, each.taxa), x.max_n) for x in counts):
        yield each.name, *taxon, count, code


def _length_rows(each: Deployment) -> Rows:
    for length in each.lengths():
        yield each.name, length.species, *taxon_of(length.species, each.taxa), *length[1:], length.doubts


def _archive_lengths(each: Deployment) -> Rows:
    """One for each fish: the median of its measurements that are within the limits."""
    fish: dict[object, list[Length]] = defaultdict(list)
    rejected_labels = _list_rejected_labels(each)
    for place, length in enumerate(x for x in each.lengths() if not x.doubts and x.species not in rejected_labels):
        fish[(place,) if length.track is None else length.track].append(length)
    for own in fish.values():
        *taxon, code = taxon_of(own[0].species, each.taxa)
        yield each.name, *taxon, own[0].number, float(median(x.length_mm for x in own)), code


def _path_rows(each: Deployment) -> Rows:
    """The heading is clockwise from the top of the picture. Both it and the speed are from the boxes on either side."""
    line, tracks = each.timeline, each.tracks
    fish = np.array(list(map(is_counted, species_of(tracks))), bool) & each.tracked
    for batch in tracks.keeping(tracks.spread(fish) & each.inside[tracks.rows.frames]).batches():
        ids, moments, boxes = batch.spread(batch.heads.ids), batch.rows.frames, batch.rows.boxes
        rows, first, centres = np.arange(len(ids)), changes(ids), (boxes[:, :2] + boxes[:, 2:]) / 2
        before, after, times_s = rows - ~first, rows + ~np.roll(first, -1), line.times_s[moments]
        (across, down), spent_s = (centres[after] - centres[before]).T, times_s[after] - times_s[before]
        speeds = np.hypot(across, down) / np.where(spent_s > 0, spent_s, np.nan)
        headings = np.where(speeds > 0, np.degrees(np.arctan2(across, -down)).round(1) % 360, np.nan)
        columns = (
            *(
                ids,
                batch.spread(np.array(species_of(batch), object)),
                batch.spread(numbers_of(batch)),
                line.files[moments],
            ),
            *(np.where(line.video_frames[moments] < 0, np.nan, line.video_frames[moments]), times_s),
            *(*centres.round(2).T, headings, speeds.round(2)),
        )
        yield from ((each.name, *row) for row in zip(*(column.tolist() for column in columns), strict=True))
