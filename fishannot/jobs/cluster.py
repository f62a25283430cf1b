"""Workers on other machines, through a Dask scheduler: one that is running already, or one that we start for Slurm.

Workers read the footage where it lies, so every machine must see it under the same path. Only tracks are sent.
"""

import ipaddress
import itertools
import logging
import math
import re
import signal
import threading
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from fishannot.errors import FishannotError, VideoError
from fishannot.files import data_folder
from fishannot.jobs import tls
from fishannot.jobs.parts import News, Order, work_on
from fishannot.jobs.workers import Hear, Workers
from fishannot.video.opening import fingerprint_at

LOOPBACK = "127.0.0.1"
_SLURM_DEFAULTS = {"jobs": "1", "cores": "8", "walltime": "04:00:00", "timeout_minutes": "720"}
_SLURM_KEYS = (*_SLURM_DEFAULTS, "memory", "queue", "account", "gpus")
_COUNT_PATTERN = r"[1-9]\d{0,3}"
_VALUE_PATTERNS = {"jobs": _COUNT_PATTERN, "cores": _COUNT_PATTERN, "timeout_minutes": r"(?=.*[1-9])\d+(\.\d+)?"}
_CONNECT_S, _COUNT_S, _NEXT_JOB_S = 15, 0.5, 300
_GB_A_CORE, _GB_WITH_TORCH = 2, 4
_GONE = "the scheduler has gone; run this again to carry on"


@dataclass(frozen=True)
class Cluster:
    """Give either `scheduler` or `slurm`."""

    scheduler: str | None = None
    """An address, such as tls://head:8786."""
    slurm: Mapping[str, object] | None = None
    """Any of jobs and timeout_minutes (for the first job to start), and for each job cores, memory, walltime, queue,
    account and gpus."""
    listen: str = LOOPBACK
    """The host name or address at which Slurm's jobs reach this machine."""

    def __post_init__(self) -> None:
        if (self.scheduler is None) == (self.slurm is None):
            raise FishannotError("a cluster needs either a scheduler's address or Slurm settings")
        if self.scheduler is not None:
            _check_address(self.scheduler)
        for key, value in [*(self.slurm or {}).items(), ("listen", self.listen)]:
            if key not in (*_SLURM_KEYS, "listen"):
                raise FishannotError(f"there is no Slurm setting {key!r}; choose from {', '.join(_SLURM_KEYS)}")
            # They are written into a shell script.
            if not re.fullmatch(_VALUE_PATTERNS.get(key, r"\w[\w.:-]*"), str(value), re.ASCII):
                raise FishannotError(f"{key} cannot be {value!r}")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _check_address(address: str) -> None:
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        sound = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        sound = False
    if not sound:
        raise FishannotError(f"{address}: is not a scheduler's address, such as tls://head:8786")
    if parts.scheme != "tls" and not is_loopback(parts.hostname or ""):
        raise FishannotError(
            f"{address}: has no TLS, so anyone on its network could run code as you;"
            f" give a tls:// address, or localhost:{parts.port} for this machine or an SSH tunnel"
        )


class ClusterWorkers(Workers):
    def __init__(self, cluster: Cluster) -> None:
        try:
            import distributed

            start_slurm = None if cluster.slurm is None else _slurm_class()
        except ImportError as error:
            raise FishannotError('a cluster needs Dask: run pip install ".[cluster]" in fishannot\'s folder') from error
        super().__init__()
        tls.isolate_tls_errors()
        self._stack = ExitStack()
        self._turns = itertools.count()
        self._slurm = cluster.slurm is not None
        self._count = 0
        self._counted_at = -math.inf
        self._deadline = math.inf
        self._timeout_message = ""
        for name in ("distributed", "distributed.client", "tornado.application"):  # they would repeat our errors
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            place: Any = cluster.scheduler
            if start_slurm:
                jobs, options = _slurm_options(cluster)
                timeout_minutes = float(options.pop("timeout_minutes"))
                self._deadline = time.monotonic() + 60 * timeout_minutes
                self._timeout_message = (
                    f"no Slurm job connected within timeout_minutes={timeout_minutes:g}; see the logs in"
                    f" {options['log_directory']}, check --listen, or raise timeout_minutes in --slurm"
                )
                place = self._stack.enter_context(start_slurm(**options))
                self._stack.callback(_remove_keys, place)
                place.sync(_submit, place, jobs)
            self._client = self._stack.enter_context(
                distributed.Client(place, timeout=_CONNECT_S, set_as_default=False)
            )
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            with suppress(AssertionError):  # Dask objects to closing a job that was never started
                self._stack.close()
            what = f"{cluster.scheduler}: cannot be reached" if cluster.scheduler else "Slurm's jobs cannot be started"
            raise FishannotError(f"{what}: {' '.join(str(error.__cause__ or error).split())}") from error

    @property
    def count(self) -> int:
        if (now := time.monotonic()) > self._counted_at + _COUNT_S:
            try:
                self._count, self._counted_at = sum(self._client.nthreads().values()), now
            except Exception as error:  # a closed client raises the base class
                raise FishannotError(_GONE) from error
        if self._count:
            self._deadline = now + _NEXT_JOB_S
            self._timeout_message = "Slurm's jobs have ended; run this again to carry on"
        elif self._slurm and now > self._deadline:
            raise FishannotError(self._timeout_message)
        return self._count

    def _start(self, order: Order, hear: Hear) -> Future[None]:
        ours: Future[None] = Future()

        def finish(theirs: Any) -> None:
            with suppress(InvalidStateError):
                try:
                    for news in theirs.result():
                        hear(news)
                    ours.set_result(None)
                except FishannotError as error:
                    ours.set_exception(error)
                except CancelledError:
                    ours.set_exception(FishannotError(_GONE))
                except BaseException as error:
                    ours.set_exception(FishannotError(f"{order.video.path}: its work on the cluster failed: {error!r}"))

        try:
            task = self._client.submit(_work_on, _Sealed(order), pure=False, priority=-next(self._turns))
        except Exception as error:
            raise FishannotError(_GONE) from error
        ours.add_done_callback(lambda _: task.release())
        task.add_done_callback(finish)
        return ours

    def close(self) -> None:
        for each in list(self._open):
            with suppress(InvalidStateError):
                each.set_exception(FishannotError("the run was stopped"))
        self._stack.close()


class _Sealed:
    """Dask would take a dataclass apart, in search of its own futures."""

    def __init__(self, order: Order) -> None:
        self.order = order


def _work_on(sealed: _Sealed) -> list[News]:
    video = sealed.order.video
    try:
        same = video.path.is_dir() or fingerprint_at(video.path) == video.fingerprint
    except OSError, VideoError:
        same = False
    if not same:
        raise VideoError(f"{video.path}: a worker does not see this video; put it where all machines do")
    return list(work_on(sealed.order, 1))


def _slurm_class() -> Any:
    """Importing dask-jobqueue takes over Ctrl-C, to end the program as if it had succeeded."""
    if threading.current_thread() is not threading.main_thread():
        raise FishannotError("Slurm's jobs can be started only from the program's main thread")
    ours = signal.getsignal(signal.SIGINT)
    from dask_jobqueue import SLURMCluster

    signal.signal(signal.SIGINT, ours)
    return SLURMCluster


def _remove_keys(slurm: Any) -> None:
    """dask-jobqueue leaves its temporary files to the garbage collector."""
    for name, file in vars(slurm).items():
        if name.startswith("_job_") and hasattr(file, "close"):
            file.close()


async def _submit(slurm: Any, jobs: int) -> None:
    """Awaiting the cluster raises what sbatch said. `scale` alone would only log it."""
    slurm.scale(jobs=jobs)
    await slurm


def _slurm_options(cluster: Cluster) -> tuple[int, dict[str, Any]]:
    """How many jobs, and the options for each."""
    given: dict[str, Any] = _SLURM_DEFAULTS | {key: str(value) for key, value in (cluster.slurm or {}).items()}
    jobs, cores, gpus = int(given.pop("jobs")), int(given.pop("cores")), given.pop("gpus", None)
    folder = data_folder() / "slurm"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # Even with no dashboard, each Dask process serves some pages, and by default to everyone.
    pages = f"{LOOPBACK}:0"
    own_host = ["--host", LOOPBACK] * is_loopback(cluster.listen)
    preload = ["--preload", tls.__name__, "--preload-nanny", tls.__name__]
    return jobs, {"memory": f"{(_GB_WITH_TORCH if gpus else _GB_A_CORE) * cores}GB", **given} | {
        "name": "fishannot",
        "job_name": "fishannot",
        "cores": cores,
        "silence_logs": "critical",
        "processes": cores,
        "security": True,  # keys for this run alone, which the jobs read from the folder
        "shared_temp_directory": str(folder),
        "log_directory": str(folder),
        "job_extra_directives": [f"--gpus={gpus}"] if gpus else None,
        "worker_extra_args": ["--no-dashboard", "--dashboard-address", pages, *own_host, *preload],
        "scheduler_options": {"host": cluster.listen, "dashboard": False, "dashboard_address": pages},
    }
