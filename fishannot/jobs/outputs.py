"""Long jobs that make a folder or a project, which appears only once the job has reported success."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fishannot.datasets.staging import staged
from fishannot.errors import FishannotError
from fishannot.files import replacing
from fishannot.formats.table import Report
from fishannot.jobs.progress import Pace, Progress

News = Progress | Report
Fill = Callable[[Path], Iterable[News]]
"""Writes at the path that it is given, perhaps in a child process. Its last item is the report."""


def making_folder(out: Path, overwrite: bool, footage: Iterable[Path], fill: Fill) -> Iterator[News]:
    with staged(out, overwrite, footage) as folder:
        report = yield from _until_reported(fill(folder))
    yield replace(report, path=out, warnings=[each.replace(str(folder), str(out)) for each in report.warnings])


def making_project(out: Path, fill: Fill) -> Iterator[News]:
    with replacing(out) as partial:
        try:
            report = yield from _until_reported(fill(partial))
        finally:
            for leftover in (partial.with_name(f"{partial.name}-journal"), partial.with_name(f".{partial.name}.lock")):
                leftover.unlink(missing_ok=True)
    yield replace(report, path=out)


def _until_reported(job: Iterable[News]) -> Generator[Progress, None, Report]:
    report = None
    with closing(_through(job)) as items:
        for news in items:
            if isinstance(news, Report):
                report = news
            else:
                yield news
    if report is None:
        raise FishannotError("it was stopped before the end, so nothing was written")
    yield Progress(1, 1, stage="Finishing")  # the last chance to stop
    return report


def paced(steps: Iterable[object], progress: Progress) -> Iterator[Progress]:
    """Take the steps, and report the same progress now and then, so that the job can be stopped."""
    yield progress
    pace = Pace()
    yield from (progress for _ in steps if pace.due())


def outcome(job: Iterable[News], on_progress: Callable[[Progress], None] | None) -> Report:
    """Run a job to its end."""
    with closing(_through(job)) as items:
        for news in items:
            if on_progress and isinstance(news, Progress):
                on_progress(news)
    assert isinstance(news, Report)
    return news


def _through(job: Iterable[News]) -> Generator[News]:
    """Closing this closes the job, which then clears up at once."""
    yield from job
