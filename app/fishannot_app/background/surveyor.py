"""Writing a campaign's tables in the background."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fishannot.errors import FishannotError, counted
from fishannot.jobs.count import Campaign, Parts, deployments_of, write_counts
from fishannot.model.taxa import taxa_of
from fishannot.survey.deployments import Part
from fishannot_app.background.gathering import Gathered, gather
from fishannot_app.background.runner import Runner
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.session import Session


class Surveyor(Worker):
    def __init__(self, session: Session, catalogue: Catalogue, runner: Runner) -> None:
        super().__init__(session, for_one_video=False)
        self._catalogue, self._runner = catalogue, runner
        catalogue.switching_project.connect(self.stop)

    def export(self, folder: Path, campaign: str, ask_families: Callable[[list[str]], None]) -> None:
        """`ask_families` receives the labels that lack a family, while there are any."""
        self._runner.check_finished(self._catalogue.present)
        session, found, taxa = self._session, list[Gathered](), taxa_of(self._session.vocabulary)

        def take(each: Gathered) -> None:
            found.append(each)
            self.share_done = len(found) / len(self._catalogue.present)
            self.changed.emit()

        def write() -> Iterator[Campaign]:
            notes = [f"{path}: has moved, so it was left out" for path in missing]
            parts: Parts = dict.fromkeys(missing)
            for each in found:
                if each.error:
                    raise FishannotError(each.error)
                notes += each.warnings
                parts[each.path] = Part.of(each.labels) if each.labels else None
            yield write_counts(folder, campaign, deployments_of(parts, taxa, notes.append), notes)

        def written(result: Campaign) -> None:
            news = f"Wrote the tables of {counted(len(result.deployments), 'deployment')} to {folder}."
            session.noticed.emit("\n".join([news, *result.warnings]), bool(result.warnings))
            if result.labels_without_family:
                ask_families(result.labels_without_family)

        def gathered(error: FishannotError | None) -> None:
            self._end(error) if error else self.run("Writing the tables", write(), written)

        self.stop()
        missing = list(self._catalogue.missing.values())
        self.watch("Counting", gather(self._catalogue, self._catalogue.present, session.cut, True, take, gathered))
