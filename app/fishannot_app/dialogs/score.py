"""The scoring dialog. It can be closed while it works, and opened again."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QPushButton, QStackedWidget, QVBoxLayout, QWidget

from fishannot.errors import FishannotError, RateError, counted
from fishannot.evaluation.mistakes import Boxed, Kind, Mistake
from fishannot.evaluation.scores import Scores, ScoreSettings
from fishannot.evaluation.summary import headline
from fishannot.files import writing
from fishannot.jobs.pairing import as_results, as_truth
from fishannot.jobs.process import ChildJob
from fishannot.jobs.progress import Progress
from fishannot.model import UNSPECIFIED_FISH, Status
from fishannot.model.placing import TEST
from fishannot_app import wording
from fishannot_app.background.gathering import Gathered, gather
from fishannot_app.background.runner import Runner
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.dialogs.base import LastingDialog, buttons_row, paragraph
from fishannot_app.dialogs.score_pages import Result, Setup
from fishannot_app.places import TRUE_COLOUR, WRONG_COLOUR, Place
from fishannot_app.session import Session
from fishannot_app.tasks import Task

_BESIDE, _OWN_TRUTH = _OWN_RESULTS, _MODEL = 0, 1


class ScoreDialog(LastingDialog):
    place_chosen = Signal(object, object)
    """With all the places, and the one to start from."""

    def __init__(self, window: QWidget, session: Session, catalogue: Catalogue, runner: Runner, worker: Worker) -> None:
        super().__init__(window, "Score against the truth", 1040, 640)
        self._session, self._catalogue, self._runner, self._worker = session, catalogue, runner, worker
        self.setup, self._pages, self._status = Setup(), QStackedWidget(), paragraph()
        self.outcome: Result | None = None
        self._reading: Task | None = None
        self._stage = ""
        self._pages.addWidget(self.setup)
        titles = "Score something else", "Save as JSON…", "Close", "Cancel", "Score"
        self.again, self.save, close, self.cancel, self.start = buttons = list(map(QPushButton, titles))
        for button, action in zip(buttons, (self._set_up, self._save, self.hide, self._stop, self._start), strict=True):
            button.clicked.connect(action)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(20, 16, 20, 16)
        layout.addWidget(self._pages, 1)
        layout.addLayout(buttons_row(self._status, self.again, self.save, close, self.cancel, self.start))
        worker.changed.connect(self._show)
        catalogue.switching_project.connect(self._forget)
        self._chosen_for: object = None

    def _forget(self) -> None:
        self._stop()
        self._set_up()
        self.hide()

    def _choose_at_first(self) -> None:
        """Labels that were imported can only be the truth, since Auto-annotate drops what repeats them."""
        clip, tracks = self._session.clip, self._session.tracks
        imported = clip is not None and clip.coverage.has_import() and not tracks.having(Status.PROPOSED).all()
        if self._chosen_for != (situation := (self._catalogue.workspace.chosen, imported, bool(tracks))):
            self._chosen_for = situation
            self.setup.truth.ways[_OWN_TRUTH if imported else _BESIDE].setChecked(True)
            self.setup.results.ways[_MODEL if imported or not tracks else _OWN_RESULTS].setChecked(True)

    def present(self) -> None:
        if self.outcome is None and not self._worker.busy:
            self._choose_at_first()
            self._set_up()
        super().present()
        self._show()

    def _set_up(self) -> None:
        videos, clip, count = self.setup.videos, self._session.clip, len(self._catalogue.present)
        before = videos.currentData()
        videos.clear()
        videos.addItem("the one on screen", "this")
        if count > 1:
            videos.addItem(f"all {count} that are listed", "all")
            videos.addItem(f"those in the {TEST} split", TEST)
        videos.setCurrentIndex(max(videos.findData(before or (TEST if clip and clip.placing.split else "this")), 0))
        if self.outcome:
            self._pages.removeWidget(self.outcome)
            self.outcome.deleteLater()
        self.outcome = None
        self._show()

    def _start(self) -> None:
        setup, clip, found = self.setup, self._session.clip, list[Gathered]()
        setup.rate.interpretText()
        if any(side.chosen == len(side.ways) - 1 for side in (setup.truth, setup.results)):
            setup.note.setText("Choose a file or a folder.")
        elif (setup.truth.chosen, setup.results.chosen) == (_OWN_TRUTH, _OWN_RESULTS):
            setup.note.setText("Your work would be scored against itself. Choose another truth, or other results.")
        elif clip:
            setup.note.setText("")
            paths = [clip.video.path] if setup.videos.currentData() == "this" else self._catalogue.present
            self._stage = "Reading the videos"
            self._reading = gather(
                self._catalogue, paths, None, False, found.append, lambda error: self._score(found, error)
            )
            self._show()

    def _score(self, found: list[Gathered], error: FishannotError | None) -> None:
        setup, self._reading = self.setup, None
        notes = [note for result in found for note in result.notes]
        found = [x for x in found if x.video and (setup.videos.currentData() != TEST or x.placing.split == TEST)]
        if error or not found:
            self._fail(
                error
                or FishannotError(
                    notes[0] if notes else f"No video is in the {TEST} split; a dataset release makes one."
                )
            )
            return
        truth, results = setup.truth.chosen, setup.results.chosen
        truths = [
            entry for result in found if result.labels and truth == _OWN_TRUTH and (entry := as_truth(result.labels))
        ]
        own = [as_results(x.path, x.labels, notes.append) for x in found if results == _OWN_RESULTS]
        if own and (count := sum(result.has_import for result in found)):
            notes.append(
                f"The results include what was imported into {counted(count, 'video')}, which may be the truth itself"
            )
        job = ChildJob(
            "fishannot.jobs.evaluate:score_videos",
            [each.path for each in found],
            truth if isinstance(truth, Path) else truths if truth == _OWN_TRUTH else None,
            results if isinstance(results, Path) else own if results == _OWN_RESULTS else self._runner.settings,
            ScoreSettings(self._session.cut, all_frames=setup.all_frames.isChecked()),
            setup.rate.given,
        )

        def progressed(news: Progress | Scores) -> None:
            if isinstance(news, Scores):
                self._finish(
                    replace(news, warnings=notes + news.warnings), results == _OWN_RESULTS, truth == _OWN_TRUTH
                )
            else:
                self._stage = news.stage

        self._worker.run("Scoring", job, progressed, self._fail)

    def _fail(self, error: FishannotError) -> None:
        self.setup.note.setText(str(error))
        if isinstance(error, RateError):
            self.setup.asking.show()
        if not self.isVisible():
            self._session.complain(error)
        self._show()

    def _stop(self) -> None:
        if self._reading:
            self._reading.abandon()
        self._reading = None
        self._worker.stop()
        self._show()

    def _finish(self, scores: Scores, own_results: bool, own_truth: bool) -> None:
        self._set_up()
        self.outcome = outcome = Result(self._session, scores)
        outcome.errors.list(list(_places(scores, own_results, own_truth)))
        outcome.errors.chosen.connect(lambda place: self.place_chosen.emit(outcome.errors.all, place))
        self._pages.setCurrentIndex(self._pages.addWidget(outcome))
        if not self.isVisible():
            self._session.noticed.emit(f"Scored {headline(scores)}. See Review > Score against the truth.", False)

    def _save(self) -> None:
        assert self.outcome
        if name := QFileDialog.getSaveFileName(self, "Save the scores", "scores.json", "JSON (*.json)")[0]:
            try:
                with writing(Path(name)) as file:
                    json.dump(self.outcome.scores.figures(), file, indent=1)
                self._status.setText(f"Saved {name}.")
            except FishannotError as error:
                self._status.setText(str(error))

    def _show(self) -> None:
        done, share = self.outcome is not None, self._worker.share_done
        busy = not done and (self._worker.busy or self._reading is not None)
        self.setup.setEnabled(not busy)
        self._status.setText(
            f"{self._stage}… {wording.share(share) if share and not self._reading else ''}" if busy else ""
        )
        for button, visible in (
            (self.again, done),
            (self.save, done),
            (self.cancel, busy),
            (self.start, not busy and not done),
        ):
            button.setVisible(visible)


def _places(scores: Scores, own_results: bool, own_truth: bool) -> Iterator[Place]:
    videos = [(Path(video.path or ""), video.rate or 1) for video in scores.videos]
    for mistake in scores.mistakes:
        kind, video, frame, _, true, found = mistake
        sides = (true, "true", TRUE_COLOUR), (found, "found", WRONG_COLOUR)
        boxes = tuple((each.box, f"{word} {_named(each)}", colour) for each, word, colour in sides if each)
        own = found if own_results else true if own_truth else None
        yield Place(kind.value, _detail(mistake), *videos[video], frame, own.track if own else None, boxes)


def _named(fish: Boxed) -> str:
    return str(fish.track) if fish.species == UNSPECIFIED_FISH else f"{fish.track} {fish.species[:32]}"


def _detail(mistake: Mistake) -> str:
    kind, _, _, length, true, found = mistake
    if true and found and kind is Kind.SWITCH:
        return f"fish {true.track} passes to track {found.track}"
    if true and found:
        what = f"{true.species} taken for {found.species}"
    else:
        what = f"fish {_named(true)}" if true else f"track {_named(found)} ({found.confidence:.2f})" if found else ""
    return f"{what}, {counted(length, 'frame')}"
