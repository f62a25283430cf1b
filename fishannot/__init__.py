"""Turn underwater video into fish tracks. docs/usage.md describes the API."""

import importlib.util
from typing import TYPE_CHECKING

__version__ = "0.4.0"

if TYPE_CHECKING:
    from fishannot.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The API loads on first use, so that the command line and the window start at once."""
        if name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        return getattr(importlib.import_module("fishannot.api"), name)
