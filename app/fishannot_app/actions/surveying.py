"""The Survey menu."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from fishannot import edits
from fishannot.errors import FishannotError, counted
from fishannot.model.survey import SCHOOL, Period, school_size
from fishannot.survey.taxa import read_species_list, with_taxa
from fishannot_app.actions.base import (
    Action,
    W,
    has_track,
    has_video_and_idle,
    sees_track,
    sees_video,
    selected,
    selection,
    video_path,
)
from fishannot_app.dialogs.surveying import CampaignDialog, FamilyDialog, JoinDialog, PeriodDialog


def _period(w: W) -> None:
    PeriodDialog(w, w.session, w.player, w.period_finder).present(
        "Confirm", {"Whole video": lambda: w.session.edit(edits.set_period, None)}
    )


def _set_end(w: W, start: bool) -> None:
    timeline, (start_s, end_s) = w.counter.tally.timeline, w.session.period or (0, None)
    assert timeline
    now_s = float(timeline.times_s[w.player.frame])
    w.session.edit(
        edits.set_period, Period(now_s, end_s if end_s and end_s > now_s else None) if start else Period(start_s, now_s)
    )


def _confirm(w: W) -> None:
    w.bring_up(w.counts)
    w.reviewer.show(None)
    w.counter.begin(w.counts.species if w.counter.count_of(w.counts.species) else None)


def _school(w: W) -> None:
    assert w.session.clip
    track = w.session.clip.track(selected(w), range(0))
    question = f"How many fish does track {track.id} stand for?"
    if number := w.canvas.ask_number("School", question, school_size(track.attributes.get(SCHOOL)), 0):
        w.session.edit(edits.set_school, track.id, int(number))


def _measure(w: W) -> None:
    clip, frame = w.session.clip, w.player.frame
    if clip and w.session.edit(edits.measure_by_scale, selection(w), frame):
        length_mm = clip.detections_on(frame)[selected(w)].details.length
        w.session.noticed.emit(
            f"Track {selected(w)} is {length_mm:.0f} mm long, if it is side-on at the scale's distance.", False
        )


def _export(w: W) -> None:
    place = w.catalogue.project or video_path(w).parent
    name = place.stem if w.catalogue.project else place.name

    def export(directory: Path, campaign: str) -> None:
        def ask_families(labels: list[str]) -> None:
            FamilyDialog(w, w.session, labels, lambda: export(directory, campaign)).present("Write the tables")

        w.surveyor.export(directory, campaign, ask_families)

    CampaignDialog(w, name, place.parent / f"{name} counts", export).present("Export")


def _import_species_list(w: W) -> None:
    kinds = "Species lists (*.csv *.txt *.tsv *.CSV *.TXT)"
    if name := QFileDialog.getOpenFileName(w, "Import a species list", "", kinds)[0]:
        try:
            taxa = read_species_list(Path(name))
        except FishannotError as error:
            w.session.complain(error)
            return
        w.session.change_vocabulary(lambda vocabulary: with_taxa(vocabulary, taxa))
        species = counted(len(taxa), "species", "species")
        w.session.noticed.emit(f"Imported {species}. Type any part of a name to choose one.", False)


SURVEY = [
    [
        Action("counts", "Counts", lambda w: w.bring_up(w.counts), "Ctrl+M"),
        Action("confirm_counts", "Confirm MaxN", _confirm, "Ctrl+Shift+M", enabled=lambda w: bool(w.session.passing)),
        Action("school", "Count this track as a school…", _school, enabled=has_track),
        Action("export_counts", "Export counts and lengths…", _export),
    ],
    [
        Action("period", "The period that counts…", _period),
        Action("period_start", "Start the period here", lambda w: _set_end(w, start=True), enabled=sees_video),
        Action("period_end", "End the period here", lambda w: _set_end(w, start=False), enabled=sees_video),
    ],
    [
        Action(
            "join",
            "Join chapters…",
            lambda w: JoinDialog(w, w.catalogue, video_path(w)).present("Join"),
            enabled=has_video_and_idle,
        ),
        Action(
            "part",
            "List its chapters apart",
            lambda w: w.catalogue.part(video_path(w)),
            enabled=lambda w: bool(w.session.clip and w.session.clip.video.chapters[1:]),
        ),
    ],
    [
        Action(
            "set_scale", "Set the scale from a known distance", lambda w: w.canvas.set_tool("scale"), enabled=sees_video
        ),
        Action("measure", "Measure by the scale", _measure, "Shift+L", enabled=sees_track),
        Action("stereo", "Measure in stereo…", lambda w: w.show_stereo(), "Ctrl+L", enabled=sees_video),
    ],
    [Action("species_list", "Import a species list…", _import_species_list)],
]
