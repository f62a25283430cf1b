"""Training a species model in the background."""

from datetime import datetime

from fishannot.detection.model_registry import free_place
from fishannot.errors import FishannotError
from fishannot.jobs.process import ChildJob
from fishannot.jobs.train_species import SpeciesOutcome
from fishannot.model.placing import TEST
from fishannot.species.folder import SpeciesModel, species_folder
from fishannot.species.settings import SpeciesSettings
from fishannot_app.background.gathering import Gathered, gather
from fishannot_app.background.namer import Namer
from fishannot_app.background.worker import Worker
from fishannot_app.catalogue import Catalogue
from fishannot_app.session import Session


class SpeciesTrainer(Worker):
    def __init__(self, session: Session, catalogue: Catalogue, namer: Namer) -> None:
        super().__init__(session, for_one_video=False)
        self._catalogue, self._namer = catalogue, namer

    def train(self, settings: SpeciesSettings) -> None:
        session, found = self._session, list[Gathered]()
        out = free_place(f"{datetime.now():%Y-%m-%d %H.%M} species", species_folder())

        def progressed(news: object) -> None:
            if isinstance(news, SpeciesOutcome):
                notes = [note for result in found for note in result.notes]
                try:
                    self._namer.use(SpeciesModel.open(news.path))
                except FishannotError as error:
                    notes.append(str(error))
                notes += news.warnings
                session.noticed.emit("\n".join([f"The model learned {news.text}.", *notes]), bool(notes))

        def gathered(error: FishannotError | None) -> None:
            videos = [x.labels for x in found if x.labels and x.placing.split != TEST]
            if error:
                self._end(error)
            else:
                job = ChildJob("fishannot.jobs.train_species:learn_species", videos, out, settings)
                self.run("Learning the species", job, progressed)

        paths = self._catalogue.present
        self.watch("Reading the names", gather(self._catalogue, paths, None, True, found.append, gathered))
