"""The Annotate, Review, Train and Models menus."""

from collections.abc import Callable
from dataclasses import replace

from fishannot import edits
from fishannot.edits.runs import RELINK, RUN
from fishannot.jobs.settings import AnnotateSettings
from fishannot.training.suggestions import frames_worth_correcting
from fishannot_app.actions.base import (
    Action,
    W,
    has_video,
    has_video_and_idle,
    idle,
    in_review,
    marked_here,
    sees_video,
    video_path,
)
from fishannot_app.dialogs.species_models import ChooseSpeciesModelDialog, TrainSpeciesDialog


def _can_queue(w: W) -> bool:
    return has_video(w) and not w.runner.has(RUN, video_path(w))


def _can_review(w: W) -> bool:
    """Not while a job could replace this video's tracks."""
    return has_video(w) and bool(w.session.tracks) and not w.runner.will_change([video_path(w)])


def _annotate(w: W, title: str = RUN) -> None:
    w.runner.annotate([video_path(w)], title)


def _mark_reviewed(w: W, frames: range) -> None:
    """It vouches for every fish there, so none may be out of sight."""
    session = w.session
    if session.passing.meeting(frames).sum() > session.shown.meeting(frames).sum():
        session.refused.emit("Some fish here are hidden. Tick every species before marking frames as reviewed.")
    else:
        session.edit(edits.mark_reviewed, frames, session.cut)


def _toggle_reviewed(w: W) -> None:
    frames = marked_here(w) or range(w.player.frame, w.player.frame + 1)
    if any(frames.start in span and frames[-1] in span for span in w.session.reviewed):
        w.session.edit(edits.mark_unreviewed, frames)
    else:
        _mark_reviewed(w, frames)


def _choice(name: str, title: str, change: Callable[[AnnotateSettings], AnnotateSettings]) -> Action:
    def choose(w: W) -> None:
        w.runner.settings = change(w.runner.settings)

    return Action(
        name,
        title,
        choose,
        enabled=has_video_and_idle,
        checked=lambda w: change(w.runner.settings) == w.runner.settings,
    )


def _model(name: str, title: str) -> Action:
    return Action(name, title, lambda w: w.models.choose(name), enabled=idle, checked=lambda w: w.models.chosen == name)


def _flow(name: str, title: str) -> Action:
    return _choice(name, title, lambda settings: replace(settings, flow=name))


def _tracker(name: str, title: str) -> Action:
    return _choice(name, title, lambda settings: replace(settings, tracking=replace(settings.tracking, tracker=name)))


def _has_weights(w: W) -> bool:
    return w.models.has_weights


def _toggle_small_fish(w: W) -> None:
    w.runner.settings = replace(w.runner.settings, small_fish=not w.runner.settings.small_fish)


def _toggle_sparingly(w: W) -> None:
    w.runner.sparingly = not w.runner.sparingly


def _accept(w: W) -> None:
    w.reviewer.answer(True) if in_review(w) else w.counter.confirm()


def _suggest(w: W) -> None:
    """Pressed again on a suggested frame, it goes on to the next best."""
    assert w.session.clip
    frames = frames_worth_correcting(w.session.clip)
    if not frames:
        w.session.noticed.emit("Nothing to suggest: Auto-annotate has left no unreviewed tracks here.", False)
        return
    w.player.pause()
    w.player.go_to(frames[(frames.index(w.player.frame) + 1) % len(frames) if w.player.frame in frames else 0])
    w.session.noticed.emit("Correct the boxes on this frame, then press C to mark it as reviewed.", False)


def _toggle_suggesting(w: W) -> None:
    w.namer.switch(not w.namer.on)
    w.show_gallery(w.namer.on or w.in_gallery)


ANNOTATE = [
    [
        Action("annotate", "Auto-annotate", _annotate, "Ctrl+R", "annotate", _can_queue),
        Action(
            "annotate_all",
            "Auto-annotate all videos",
            lambda w: w.runner.annotate(w.catalogue.present),
            "Ctrl+Shift+R",
        ),
        Action("link_again", "Link the proposed tracks again", lambda w: _annotate(w, RELINK), enabled=_can_review),
        Action("cancel", "Cancel", lambda w: w.runner.cancel(), enabled=lambda w: w.runner.busy),
    ],
    [
        Action(
            "small_fish",
            "Look closely for small fish (slower)",
            _toggle_small_fish,
            enabled=lambda w: has_video_and_idle(w) and w.models.has_weights,
            checked=lambda w: w.runner.settings.small_fish,
        ),
        Action(
            "sparingly",
            "Detect on one frame in three (faster)",
            _toggle_sparingly,
            enabled=lambda w: has_video_and_idle(w) and w.runner.settings.can_pass_over_frames,
            checked=lambda w: w.runner.sparingly,
        ),
    ],
    [_flow("dis", "Flow for motion: DIS"), _flow("raft", "Flow for motion: RAFT (slow without a GPU)")],
    [
        _tracker("learned", "Tracker: learned"),
        _tracker("bytetrack", "Tracker: ByteTrack"),
        _tracker("sort", "Tracker: SORT"),
    ],
]

REVIEW = [
    [
        Action("review", "Review the doubtful tracks", lambda w: w.reviewer.begin(), "Q", "review", _can_review),
        Action("search", "Look for them again", lambda w: w.reviewer.search(), enabled=_can_review),
    ],
    [
        Action(
            "accept",
            "Yes: accept this fix, fish or count",
            _accept,
            "Y",
            enabled=lambda w: in_review(w) or bool(w.session.counting),
        ),
        Action("reject", "No: reject this fix or fish", lambda w: w.reviewer.answer(False), "N", enabled=in_review),
    ],
    [Action("score", "Score against the truth…", lambda w: w.show_scoring())],
]

TRAIN = [
    [Action("train", "Train a model…", lambda w: w.show_training(), "Ctrl+Shift+T", "train")],
    [
        Action("suggest", "Go to a frame worth correcting", _suggest, "W", enabled=sees_video),
        Action("reviewed", "Mark or unmark this frame or range as reviewed", _toggle_reviewed, "C", enabled=sees_video),
        Action(
            "all_reviewed", "Mark the whole video as reviewed", lambda w: _mark_reviewed(w, range(len(w.session.grid)))
        ),
    ],
    [
        Action("suggest_species", "Suggest species", _toggle_suggesting, "Shift+G", checked=lambda w: w.namer.on),
        Action(
            "apply_species",
            "Apply the suggestions",
            lambda w: w.namer.apply(),
            enabled=lambda w: bool(w.session.suggestions),
        ),
        Action(
            "train_species",
            "Train a species model…",
            lambda w: TrainSpeciesDialog(w, w.species_trainer).present("Train"),
            enabled=lambda w: has_video(w) and not w.species_trainer.busy,
        ),
        Action("species_model", "Choose a species model…", lambda w: ChooseSpeciesModelDialog(w, w.namer).present()),
    ],
]

MODELS = [
    [_model("starter", "Starter")],
    [_model("motion", "Motion alone"), _model("motion-baseline", "Motion baseline (Saleh et al.)")],
    [
        Action("import_model", "Import a model…", lambda w: w.models.ask_import(), enabled=idle),
        Action("export_model", "Export this model…", lambda w: w.models.ask_export(), enabled=_has_weights),
    ],
]
