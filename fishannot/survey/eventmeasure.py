"""EventMeasure's Points, Period and Lengths tables. Their times are in minutes, and frames count within a file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fishannot.defaults import POINT_BOX_PX
from fishannot.errors import FormatError
from fishannot.model import UNSPECIFIED_FISH, Annotations, Box, Detection, Origin, PackedTracks, Status, Track
from fishannot.model.coverage import FrameState
from fishannot.model.survey import SCHOOL, CountConfirmation, Period
from fishannot.model.taxa import spellings, taxon_of
from fishannot.model.vocabulary import Taxon
from fishannot.survey.counts import Count, Timeline, numbers_of, species_of
from fishannot.survey.deployments import Deployment, Length
from fishannot.survey.tables import Row, has_columns, read_table
from fishannot.survey.taxa import labels_for, taxon_in
from fishannot.video import Video

KINDS = {
    "points": ("OpCode", "Filename", "Frame", "Family", "Genus", "Species", "Number"),
    "periods": ("OpCode", "FilenameStart", "FrameStart", "TimeStart", "HasEnd"),
    "lengths": ("OpCode", "FilenameLeft", "FrameLeft", "Length", "Family", "Genus", "Species"),
    "files": ("OpCode", "Camera", "Filename", "Frames", "Rate"),
}
POINT_COLUMNS = (
    *("OpCode", "PointIndex", "Filename", "Frame", "Time", "Period", "PeriodTime", "ImageCol", "ImageRow", "RectWidth"),
    *("RectHeight", "Family", "Genus", "Species", "Code", "Number", "Stage", "Activity", "Comment"),
    "Confirmed",
)


def kind_of(path: Path) -> str | None:
    if path.suffix.lower() not in (".txt", ".csv", ".tsv") or not has_columns(path, "OpCode"):
        return None
    kind = next((kind for kind, columns in KINDS.items() if has_columns(path, *columns)), None)
    return kind or (
        "points" if has_columns(path, "OpCode", "Frame", "Filename") else None
    )  # reading says what it lacks


class Tables(NamedTuple):
    """The rows of each kind, by deployment."""

    rows: dict[str, dict[str, list[Row]]]
    labels: dict[Taxon, str]

    @classmethod
    def read(cls, files: dict[Path, str]) -> Tables:
        rows: dict[str, dict[str, list[Row]]] = {kind: defaultdict(list) for kind in KINDS}
        for path, kind in files.items():
            own = defaultdict(list)
            for row in read_table(path, *KINDS[kind]):
                if not row.text("OpCode"):
                    raise FormatError(f"{row.place}: has no OpCode")
                own[row.text("OpCode")].append(row)
            if twice := own.keys() & rows[kind].keys():
                raise FormatError(f"{path}: the {kind} of {min(twice)} are in another file too; give only one of them")
            rows[kind] |= own
        fish = (row for kind in ("points", "lengths") for own in rows[kind].values() for row in own)
        return cls(rows, labels_for(filter(lambda taxon: any(taxon[:3]), map(taxon_in, fish))))

    @property
    def taxa(self) -> dict[str, Taxon]:
        """Each with a code, if any of its rows has one."""
        return {label: taxon for taxon, label in sorted(self.labels.items())}

    def _label(self, row: Row) -> str:
        return self.labels.get(taxon_in(row), UNSPECIFIED_FISH)

    def _period_row(self, name: str) -> Row | None:
        rows = self.rows["periods"].get(name, [])
        if rows[1:]:
            raise FormatError(f"{rows[1].place}: {name} has several periods; keep the one that should be counted")
        for row in rows:
            if row.text("HasEnd").casefold() in ("0", "false", "") or not row.text("TimeEnd"):
                raise FormatError(f"{row.place}: the period of {name} has no end; give it one in EventMeasure")
        return rows[0] if rows else None

    def period(self, name: str) -> Period | None:
        if (row := self._period_row(name)) is None:
            return None
        if (start := row.number("TimeStart")) >= (end := row.number("TimeEnd")):
            raise FormatError(f"{row.place}: the period of {name} ends before it starts")
        return Period(60 * start, 60 * end)

    def deployments(self, warnings: list[str], listed: Mapping[str, Taxon]) -> Iterator[Deployment]:
        """`listed` gives the codes that the rows lack."""
        taxa = {name: x._replace(code=x.code or taxon_of(name, listed).code) for name, x in self.taxa.items()}
        for name in dict.fromkeys([*self.rows["points"], *self.rows["lengths"]]):
            rows = self._fish(name, "points", warnings)
            places = {(x.text("Filename"), x.whole_number("Frame")): _time_s(x) for x in rows}
            order = sorted(places, key=lambda place: (np.nan_to_num(places[place]), place))
            moments = {place: moment for moment, place in enumerate(order)}
            files, frames = np.array([x[0] for x in order], object), np.array([x[1] for x in order], int)
            times_s, unknown = np.array([places[x] for x in order]), np.full(len(order), -1)
            reviewed = np.ones(len(order), bool)
            states = np.full(len(order), FrameState.ASSUMED, np.uint8)
            line = Timeline(times_s, files, frames, unknown, reviewed, states, ~reviewed, whole=False)
            marks = (self._mark(k, x, moments[x.text("Filename"), x.whole_number("Frame")]) for k, x in enumerate(rows))
            period = self.period(name) or _period_of_points(rows)
            for row in (row for row in rows if period and not row.text("Time")):
                raise FormatError(f"{row.place}: has no Time, so it is not known whether it lies in the period")
            lengths = [
                x for x in self._lengths(name, warnings) if not period or period[0] <= x.time_s <= (period[1] or 0)
            ]
            tracks = PackedTracks.of(marks)
            confirmations = _list_confirmations(tracks, rows, taxa)
            yield Deployment(name, line, tracks, period, taxa, False, lengths, confirmations=confirmations)

    def _fish(self, name: str, kind: str, warnings: list[str]) -> list[Row]:
        """As in CheckEM, a row without a number is no fish."""
        rows = self.rows[kind].get(name, [])
        kept = [row for row in rows if row.text("Number") and row.whole_number("Number")]
        if len(kept) < len(rows):
            warnings.append(f"{name}: {len(rows) - len(kept)} of its {kind} have no number of fish, and were left out")
        return kept

    def _mark(self, track_id: int, row: Row, frame: int) -> Track:
        x, y, width, height = (row.number(t) if row.text(t) else 0 for t in POINT_COLUMNS[7:11])
        side = POINT_BOX_PX / 2
        box = (
            Box.between(x, y, x + width, y + height)
            if width and height
            else Box(x - side, y - side, x + side, y + side)
        )
        attributes: dict[str, Any] = {t.lower(): row.text(t) for t in ("Stage", "Activity") if row.text(t)}
        attributes |= {"note": row.text("Comment")} if row.text("Comment") else {}
        attributes |= {SCHOOL: number} if (number := row.whole_number("Number")) > 1 else {}
        state = Detection(frame, box, origin=Origin.IMPORTED)
        return Track(track_id, [state], ((self._label(row), 1.0),), 1.0, Status.IMPORTED, attributes)

    def _lengths(self, name: str, warnings: list[str]) -> Iterator[Length]:
        for row in (row for row in self._fish(name, "lengths", warnings) if row.text("Length")):
            place = row.text("FilenameLeft"), row.whole_number("FrameLeft"), _time_s(row)
            distance, miss = (row.number(title) if row.text(title) else None for title in ("Range", "RMS"))
            yield Length(
                self._label(row),
                row.number("Length"),
                "EventMeasure",
                *place,
                None,
                distance,
                miss,
                row.whole_number("Number"),
            )

    def _named(self) -> Iterator[tuple[str, str]]:
        """Each deployment with each file that its points or its period name."""
        for kind, title in (("points", "Filename"), ("periods", "FilenameStart"), ("periods", "FilenameEnd")):
            yield from ((name, row.text(title).casefold()) for name, rows in self.rows[kind].items() for row in rows)

    def file_names(self) -> set[str]:
        return {file for _, file in self._named() if file}

    def on_video(self, video: Video) -> Annotations | None:
        """The points and the period that name its files, with a frame for each of the video's."""
        firsts = {path.name.casefold(): first for path, first in video.chapters}
        warnings, periods = list[str](), list[Period]()

        def frame(row: Row, end: str = "") -> int | None:
            first = firsts.get(row.text(f"Filename{end}").casefold())
            if first is None:
                return None
            stop = min(x for x in (*firsts.values(), video.frame_count) if x > first)
            if (index := first + row.whole_number(f"Frame{end}")) >= stop:
                raise FormatError(f"{row.place}: {row.text(f'Filename{end}')} has only {stop - first} frames")
            return index

        names = {name for name, file in self._named() if file in firsts}
        if len(names) > 1:
            raise FormatError(
                f"{video.path.name}: a file of that name is in both {min(names)} and {max(names)}; import each apart"
            )
        if not names:
            return None
        name = names.pop()
        fish = self._fish(name, "points", warnings)
        if len(rows := [row for row in fish if frame(row) is not None]) < len(fish):
            warnings.append(f"{name}: {len(fish) - len(rows)} of its points are in other files, and were left out")
        if row := self._period_row(name):
            start, end = frame(row, "Start"), frame(row, "End")
            if start is None or end is None:
                files = f"{row.text('FilenameStart')} to {row.text('FilenameEnd')}"
                raise FormatError(f"{row.place}: the period runs from {files}; join those chapters first")
            periods.append(Period(*video.times_s[[start, end]].tolist()).checked())
        tracks = PackedTracks.of(self._mark(k, row, frame(row) or 0) for k, row in enumerate(rows))
        tracks = video.geometry.uncorrected.get_transform_to(video.geometry).map_tracks(tracks)
        return Annotations(
            tracks, video.native_rate, name=video.name, warnings=warnings, period=next(iter(periods), None)
        )


def _list_confirmations(marks: PackedTracks, rows: Sequence[Row], taxa: Mapping[str, Taxon]) -> list[CountConfirmation]:
    """A person placed each point, so its frame's count is confirmed, unless our own export says that it was not."""
    labels = species_of(marks)
    respelled = spellings(labels, taxa)
    fish_counts = Counter[tuple[str, int]]()
    for row, label, moment, fish_count in zip(rows, labels, marks.rows.frames.tolist(), numbers_of(marks), strict=True):
        if row.text("Confirmed").casefold() != "false":
            fish_counts[respelled.get(label, label), moment] += int(fish_count)
    return [CountConfirmation(label, fish_count, moment) for (label, moment), fish_count in fish_counts.items()]


def _time_s(row: Row) -> float:
    return 60 * row.number("Time") if row.text("Time") else np.nan


def _period_of_points(rows: Sequence[Row]) -> Period | None:
    """Without a Period file, the points still say when it began, and which of them lie in it."""
    inside = [row for row in rows if row.text("Period") and row.text("PeriodTime") and row.text("Time")]
    if not inside:
        return None
    for row in (row for row in inside if row.text("Period") != inside[0].text("Period")):
        raise FormatError(f"{row.place}: {row.text('OpCode')} has several periods; keep the one that should be counted")
    return Period(_time_s(inside[0]) - 60 * inside[0].number("PeriodTime"), max(map(_time_s, inside)))


def point_rows(deployment: Deployment, counts: Sequence[Count]) -> Iterator[list[Any]]:
    """As people mark them: every fish of a species on its first frame and on its MaxN frame."""
    tracks, line, period = deployment.tracks, deployment.timeline, deployment.period
    owners = tracks.spread(np.arange(len(tracks)))
    species = np.array(species_of(tracks), object)
    numbers = numbers_of(tracks)
    wanted = sorted({(moment, x.species) for x in counts for moment in (x.first, x.peak)})
    confirmed_frames = {count.species: count.confirmed_frames for count in counts}
    index = 0
    for moment, name in wanted:
        rows, time_s = np.flatnonzero(tracks.rows.frames == moment), float(line.times_s[moment])
        frame, taxon = int(line.video_frames[moment]), taxon_of(name, deployment.taxa)
        when = time_s / 60, *(("1", deployment.since_start_s(time_s) / 60) if period else ("", None))
        for row in rows[species[owners[rows]] == name].tolist():
            attributes = tracks.heads.attributes[owners[row]] or {}
            centre = Box(*tracks.rows.boxes[row].tolist()).centre
            if geometry := deployment.geometry:
                centre = tuple(geometry.get_transform_to(geometry.uncorrected).map_points(centre).round(3).tolist())
            more = int(numbers[owners[row]]), *(str(attributes.get(key, "")) for key in ("stage", "activity", "note"))
            yield [
                deployment.name,
                index,
                line.files[moment],
                frame,
                *when,
                *centre,
                0,
                0,
                *taxon,
                *more,
                moment in confirmed_frames[name],
            ]
            index += 1
