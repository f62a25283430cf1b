"""Opening an annotation file as text, within the size limits and with its path in every error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fishannot.errors import FormatError
from fishannot.formats import json_values, values


def read_json(path: Path) -> Any:
    with opened(path) as file:
        return json_values.load(file)


@contextmanager
def opened(path: Path) -> Iterator[IO[str]]:
    limit = values.MAX_JSON_BYTES if path.suffix.lower() == ".json" else values.MAX_TEXT_BYTES
    try:
        if (size := path.stat().st_size) > limit:
            raise FormatError(f"is {size / 1e9:.1f} GB, and such a file may be {limit / 1e9:g} GB at most")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise FormatError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise FormatError(f"{path}: is not UTF-8 text; save it with the UTF-8 encoding") from error
    except FormatError as error:
        raise type(error)(f"{path}: {error}") from error
