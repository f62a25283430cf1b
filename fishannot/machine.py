"""What this computer has to work with. Nothing here imports torch."""

import ctypes
import gc
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from fishannot import defaults
from fishannot.errors import check_choice

DEVICE_VARIABLE = "FISHANNOT_DEVICE"
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def cores() -> int:
    """Those that this process may use, which on a cluster are few of the machine's."""
    return os.process_cpu_count() or 1


def wished_device(wish: str = defaults.DEVICE) -> str:
    """A wish of auto gives way to the environment's."""
    name = (os.environ.get(DEVICE_VARIABLE) or wish if wish == defaults.DEVICE else wish).lower()
    check_choice("device", name, defaults.DEVICES)
    return name


@cache
def nvidia_memory_gb() -> float:
    """What is free on the first NVIDIA GPU, or 0. Asking torch would take seconds."""
    command = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    with suppress(OSError, subprocess.SubprocessError, ValueError, IndexError):
        unseen = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        said = subprocess.run(command, capture_output=True, check=True, timeout=20, creationflags=unseen)
        return float(said.stdout.split()[0]) / 1024
    return 0


def collect_garbage_seldom() -> None:
    """For a process of our own. Boxes come by the thousand and hold no cycles."""
    gc.set_threshold(50_000)


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again can take longer than the work on them."""
    _tune_glibc(_TRIM_THRESHOLD, 1 << 30)
    _tune_glibc(_MMAP_THRESHOLD, 1 << 25)


def share_one_heap() -> None:
    """Before any thread starts. glibc gives each a heap, and what was freed in one is of no use to the others."""
    _tune_glibc(_ARENA_MAX, 1)


def _tune_glibc(option: int, value: int) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(option, value)


def mapped_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Result]:
    """`map` on other threads, with at most `ahead` results waiting. With no threads it is `map` itself."""
    if not threads:
        yield from map(function, items)
        return
    pool, waiting = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
