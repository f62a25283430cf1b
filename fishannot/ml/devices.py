"""The hardware that torch has to work with."""

import re
from collections.abc import Callable

import torch

from fishannot import defaults
from fishannot.errors import FishannotError
from fishannot.machine import wished_device


def best_device(wish: str = defaults.DEVICE) -> torch.device:
    """For auto, CUDA or Apple's MPS when present."""
    name, found = wished_device(wish), torch.accelerator.current_accelerator(check_available=True)
    if name == "cpu" or (name == defaults.DEVICE and not found):
        return torch.device("cpu")
    if not found or name not in (defaults.DEVICE, found.type):
        raise FishannotError(f"torch finds no {name} device on this machine; choose auto or cpu")
    return found


def shrinking[Given, Result](work: Callable[[int, Given], Result], batch: int, given: Given) -> tuple[Result, int]:
    """Do the work with a batch of this size, halved until it fits in memory. Returns that size too."""
    while True:
        try:
            return work(batch, given), batch
        except RuntimeError as error:  # MPS, cuBLAS and cuDNN have no class of their own for it
            if not re.search("out of memory|ALLOC_FAILED", str(error)):
                raise
        if batch == 1:
            raise FishannotError("the GPU has too little free memory for one picture; use the CPU, or fewer workers")
        batch //= 2


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the hardware is fast at, if any."""
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
    return torch.bfloat16 if device.type == "cuda" and torch.cuda.is_bf16_supported(False) else torch.float16


def half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, half_type(device), enabled=half_type(device) is not None)
