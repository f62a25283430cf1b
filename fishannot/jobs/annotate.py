"""Auto-annotate: a video's parts are shared out among workers, and their tracks come back as one stream."""

import math
import pickle
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import replace

from fishannot import defaults
from fishannot.detection.model_registry import find_model
from fishannot.errors import FishannotError
from fishannot.jobs.checkpoints import Checkpoints
from fishannot.jobs.detectors import make_detector, make_linker
from fishannot.jobs.parts import Findings, News, Order, Part, parts_of
from fishannot.jobs.progress import REPORT_INTERVAL_S, Progress, reports
from fishannot.jobs.settings import AnnotateSettings
from fishannot.jobs.workers import PARTS_EACH, LocalWorkers, Workers
from fishannot.model import Track
from fishannot.model.coverage import Coverage
from fishannot.tracking.joining import joined
from fishannot.tracking.online import Ended
from fishannot.video import Video

WAITING = "waiting for workers"


def annotate_video(
    video: Video, settings: AnnotateSettings, workers: Workers | None = None, traced_from: float = math.inf
) -> Generator[Progress]:
    """Yields tracks of every confidence, soon after each ends. See `Order` for `traced_from`."""
    grid = video.grid(settings.rate)
    if settings.model not in (defaults.STARTER, *defaults.MOTION_MODELS):
        settings = replace(settings, model=find_model(settings.model).path.absolute())
    detector = make_detector(settings, grid.rate, bool(video.image_names))
    linker = make_linker(settings, detector, video)
    orders = [
        Order(video, settings.within(part.seen), part, detector.identity, traced_from)
        for part in parts_of(video, settings, detector)
    ]
    loose, damaged, passed_over = list[Ended](), list[int](), dict[int, str]()
    with ExitStack() as stack:
        workers = workers or stack.enter_context(closing(LocalWorkers(settings, len(orders))))
        run = stack.enter_context(closing(_Run(orders, workers)))
        for part, errand in run:
            tracks: list[Track] = []
            for found in errand.findings():
                run.begin_more()
                if found is None:
                    yield Progress(run.done, len(grid), stage="" if workers.count else WAITING)
                elif part.own.start:  # these wait for the tracks that came over the border, to settle together
                    tracks += found.tracks
                    yield Progress(run.done, len(grid))
                else:
                    yield from reports(found.tracks, run.done, len(grid), min(found.settled, part.settled))
            assert found
            chains = joined(loose, found.loose, part.own.start, part.overlap, settings.tracking.constraints.together)
            loose = [each for each in chains if each.chain[-1].frame >= part.inner.stop]
            tracks += linker.tracks_of([each for each in chains if each.chain[-1].frame < part.inner.stop])
            yield from reports(tracks, run.done, len(grid), part.settled)
            damaged += found.damaged
            passed_over |= found.passed_over
            # A chain that crosses into the next part is not reported yet, so its frames are still pending.
            stop_frame = min([part.settled, *(each.chain[0].frame for each in loose)])
            coverage = Coverage.from_run(len(grid), stop_frame, [*damaged, *passed_over])
            if part.own.stop < len(grid):
                yield Progress(run.done, len(grid), settled=part.settled, coverage=coverage)
    reasons = Counter(passed_over.values())
    warnings = [f"{video.path}: {count} frames were passed over: {why}" for why, count in reasons.items()]
    if damaged:
        count, first_s = f"{len(damaged)} of {len(grid)} annotation frames", damaged[0] / grid.rate
        warnings.append(f"{video.path}: {count} are damaged and were passed over, the first at {first_s:.1f} s")
    coverage = Coverage.from_run(len(grid), len(grid), [*damaged, *passed_over])
    yield Progress(len(grid), len(grid), settled=len(grid), warnings=warnings, coverage=coverage)
    run.checkpoints.discard()


class _Errand:
    """An order that is under way, or that an earlier run has finished."""

    def __init__(self, order: Order, workers: Workers, checkpoints: Checkpoints) -> None:
        self.order, self._checkpoints, self._whole = order, checkpoints, order.part.seen == order.part.own
        self.news = checkpoints.load(order) or []
        self.future: Future[None] | None = None if self.news else workers.start(order, self._hear)

    def _hear(self, news: News) -> None:
        if news.last and not self._whole:
            self._checkpoints.save(self.order, [*self.news, news])
        self.news.append(news)

    def findings(self) -> Iterator[Findings | None]:
        """None comes while there is no news, so that the progress of other parts gets reported."""
        heard = 0
        while True:
            over = not self.future or self.future.done()
            for news in self.news[heard:]:
                if self._whole:  # it needs no checkpoint, and may be of any length
                    self.news[heard] = news._replace(findings=b"")
                heard += 1
                yield pickle.loads(news.findings)
                if news.last:
                    return
            if over:
                failure = self.future.exception() if self.future and not self.future.cancelled() else None
                raise failure or FishannotError("the run was stopped")
            if not wait([self.future] if self.future else [], REPORT_INTERVAL_S).done and heard == len(self.news):
                yield None


class _Run:
    """Iterates over a video's parts in order, and keeps the next few under way."""

    def __init__(self, orders: list[Order], workers: Workers) -> None:
        self._orders, self._workers, self._begun = iter(orders), workers, deque[_Errand]()
        self.checkpoints = Checkpoints(orders[0])

    def __iter__(self) -> Iterator[tuple[Part, _Errand]]:
        while self.begin_more():
            yield self._begun[0].order.part, self._begun[0]
            self._begun.popleft()

    def begin_more(self) -> bool:
        """Other videos may share the workers, and each keeps at least one part under way."""
        while not self._begun or (len(self._begun) < PARTS_EACH * self._workers.count and not self._workers.full):
            if (order := next(self._orders, None)) is None:
                break
            self._begun.append(_Errand(order, self._workers, self.checkpoints))
        return bool(self._begun)

    @property
    def done(self) -> int:
        return self._begun[0].order.part.own.start + sum(each.news[-1].done for each in self._begun if each.news)

    def close(self) -> None:
        for each in self._begun:
            if each.future:
                each.future.cancel()
