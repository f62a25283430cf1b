"""Opening, importing and exporting: ask for a file, then call the library off the window's thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from fishannot import edits
from fishannot.errors import FishannotError, counted
from fishannot.files import PROJECT_SUFFIX, absolute
from fishannot.formats import FORMATS, READ_SUFFIXES, format_of, write_annotations
from fishannot.formats.layout import Labelled, split_folders
from fishannot.formats.reading import name_of
from fishannot.formats.split_directories import get_dataset_root
from fishannot.formats.table import Report
from fishannot.jobs.inventory import Inventory
from fishannot.jobs.outputs import making_folder
from fishannot.jobs.process import ChildJob
from fishannot.video.chapters import files_of
from fishannot.video.opening import VIDEO_SUFFIXES
from fishannot_app.background.incoming import Incoming, incoming
from fishannot_app.background.runner import Runner
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.dialogs.dataset import DatasetDialog
from fishannot_app.dialogs.importing import ImportDialog
from fishannot_app.session import Session
from fishannot_app.tasks import Task

_EXPORTS = {
    f"{each.title}{', rotated boxes as DIVE has them' * dive}{', a folder' * (not each.suffix)} (*{each.suffix})": (
        each,
        dive,
    )
    for each in FORMATS.values()
    for dive in (False, True)
    if not dive or each.name in ("csv", "coco")
}


class Files(QObject):
    def __init__(self, window: QWidget, session: Session, catalogue: Catalogue, runner: Runner) -> None:
        super().__init__(session)
        self._window, self._session, self._catalogue, self._runner = window, session, catalogue, runner
        self.importer, self.exporter = Worker(session, for_one_video=False), Worker(session, for_one_video=False)

    @property
    def _folder(self) -> Path:
        return self._session.clip.video.path.parent if self._session.clip else Path.cwd()

    def open_paths(self, paths: list[Path]) -> None:
        """Annotation files are imported, a folder with Train and Test may become a project, and the rest is opened."""
        paths = list(map(get_dataset_root, paths))
        labels = [path for path in paths if path.suffix.lower() in READ_SUFFIXES and not path.is_dir()]
        others = [path for path in paths if path not in labels]
        if len(paths) == 1 and split_folders(paths[0]):
            self.open_dataset(paths[0])
        elif others:
            self._catalogue.add(others, lambda _: self.import_files(labels))
        elif labels and self._session.clip is None:
            self._session.noticed.emit(f"Open the video first, then drop {labels[0].name} on it.", True)
        else:
            self.import_files(labels)

    def ask_open_dataset(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Open a labelled dataset", str(self._folder)):
            self.open_dataset(Path(name))

    def open_dataset(self, folder: Path) -> None:
        folder, session, catalogue = absolute(folder), self._session, self._catalogue

        def counted_up(news: object) -> None:
            if isinstance(news, Inventory) and (news.labelled or news.warnings):
                dialog = DatasetDialog(self._window, session, catalogue, self.importer, folder, news)
                dialog.present("Make the project", dialog.others)
            elif isinstance(news, Inventory):
                catalogue.add([folder], lambda _: session.noticed.emit("No labels lie beside these videos.", False))

        if self._is_free(self.importer):
            self.importer.run(
                f"Looking at {folder.name}", ChildJob("fishannot.jobs.inventory:take_inventory", folder), counted_up
            )

    def _is_free(self, worker: Worker) -> bool:
        if worker.busy:
            self._session.refused.emit(f"{worker.text} must finish first.")
        return not worker.busy

    def ask_open(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted({*VIDEO_SUFFIXES, PROJECT_SUFFIX}))
        kinds = f"Videos and projects ({patterns});;All files (*)"
        hidden = QFileDialog.Option.HideNameFilterDetails
        names, _ = QFileDialog.getOpenFileNames(self._window, "Open", str(self._folder), kinds, options=hidden)
        self.open_paths([Path(name) for name in names])

    def ask_open_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self._window, "Open a folder of videos or images", str(self._folder)
        ):
            self.open_paths([Path(name)])

    def ask_project(self) -> None:
        kinds = {f"Project (*{PROJECT_SUFFIX})": PROJECT_SUFFIX}
        if chosen := self._ask_save("Keep the work on these videos in a project", "survey", kinds):
            self._catalogue.make_project(chosen[0])

    def ask_relink(self) -> None:
        title = "Choose a folder to search for the moved videos"
        if name := QFileDialog.getExistingDirectory(self._window, title, str(self._folder)):
            self._catalogue.relink(Path(name))

    def ask_picture_path(self, title: str, subject: str, suffix: str) -> Path | None:
        """Never that of footage that is open."""
        assert self._session.clip
        stem, kinds = f"{self._session.clip.video.name} {subject}", {f"{suffix[1:].upper()} (*{suffix})": suffix}
        chosen = self._ask_save(title, stem, kinds)
        if chosen and {chosen[0].resolve(), chosen[0].resolve().parent} & {
            x.resolve() for path in self._catalogue.paths for x in files_of(path)
        }:
            self._session.noticed.emit(f"{chosen[0]}: would change your footage; choose another place", True)
            return None
        return chosen[0] if chosen else None

    def ask_import(self) -> None:
        kinds = f"Annotations ({' '.join(f'*{suffix} *{suffix.upper()}' for suffix in READ_SUFFIXES)})"
        names, _ = QFileDialog.getOpenFileNames(self._window, "Import annotations", str(self._folder), kinds)
        self.import_files([Path(name) for name in names])

    def import_files(self, files: list[Path]) -> None:
        session, problems = self._session, list[str]()
        if not files or session.clip is None or not self._is_free(self.importer):
            return
        video, listed = session.clip.video, self._catalogue.present

        def read() -> Iterator[list[Incoming]]:
            yield list(incoming(files, video, listed, problems))

        def preview(found: list[Incoming]) -> None:
            if found:
                ImportDialog(self._window, session, self._catalogue, self._runner, found, problems).present("Import")
            else:
                session.noticed.emit("\n".join(problems), True)

        self.importer.run(f"Reading {files[0].name}", read(), preview)

    def ask_export(self) -> None:
        session = self._session
        if session.clip is None or not self._is_free(self.exporter):
            return
        try:
            self._runner.check_finished([session.clip.video.path])
        except FishannotError as error:
            session.refused.emit(str(error))
            return
        endings = {kind: each.suffix for kind, (each, _) in _EXPORTS.items()}
        if (answer := self._ask_save("Export annotations", session.clip.video.name, endings)) is None:
            return
        path, (chosen, dive_rotation) = answer[0], _EXPORTS[answer[1]]
        if (
            chosen.suffix
            and format_of(path).suffix != chosen.suffix
            and not (chosen.name == "dive" and path.suffix == ".json")
        ):
            chosen = format_of(path)  # the name that was typed counts for more
        annotations, left_out = edits.export_annotations(session.clip, session.cut)
        work = Labelled(session.clip.video, annotations, session.clip.placing)  # the store is read on this thread only

        def progressed(news: object) -> None:
            if isinstance(news, Report):
                told = f"Exported {counted(news.tracks, 'track')} to {path}."
                told += f" Left out: {left_out} below the confidence cut." if left_out else ""
                remarks = [warning.removeprefix(f"{path}: ") for warning in news.warnings]
                session.noticed.emit("\n".join([told, *remarks]), bool(remarks))

        if chosen.suffix:
            Task(
                self,
                lambda: [write_annotations(path, annotations, dive_rotation, chosen.name)],
                progressed,
                session.complain,
            )
        else:
            fill = partial(ChildJob, "fishannot.jobs.convert:fill_export", [work], chosen.name)
            self.exporter.run(f"Exporting {path.name}", making_folder(path, False, [], fill), progressed)

    def _ask_save(self, title: str, stem: str, suffixes: dict[str, str]) -> tuple[Path, str] | None:
        """The path and the kind of file chosen. The dialog adds the ending itself, so it asks before replacing."""
        dialog = QFileDialog(self._window, title, str(self._folder), ";;".join(suffixes))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        first = next(iter(suffixes.values()))
        dialog.setDefaultSuffix(first)
        dialog.selectFile(stem + first)

        def follow(kind: str) -> None:
            typed = Path((dialog.selectedFiles() or [stem])[0])
            dialog.setDefaultSuffix(suffixes[kind])
            dialog.selectFile((stem if typed.is_dir() else name_of(typed)) + (suffixes[kind] or f" {kind.split()[0]}"))

        dialog.filterSelected.connect(follow)
        chosen = (Path(dialog.selectedFiles()[0]), dialog.selectedNameFilter()) if dialog.exec() else None
        dialog.deleteLater()
        if chosen is None or not suffixes[chosen[1]] or chosen[0].suffix.lower() in suffixes.values():
            return chosen
        path = Path(f"{chosen[0]}{suffixes[chosen[1]]}")  # the dialog took "dive 2024.06" to have an ending
        if path.exists():
            self._session.noticed.emit(f"{path}: already exists; type its whole name to replace it", True)
            return None
        return path, chosen[1]
