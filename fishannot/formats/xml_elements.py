"""Streaming the elements of an XML document. Entities are never expanded."""

from collections.abc import Iterator
from typing import IO, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
lazy from xml.parsers import expat

from fishannot.errors import FormatError

_CHUNK_LENGTH = 1 << 16


def iterate_children(file: IO[str]) -> Iterator[Element]:
    """Yield each child of the root element once it is complete, and keep none of them."""
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entity
    try:
        chunk = file.read(_CHUNK_LENGTH).lstrip()
        while chunk:
            parser.Parse(chunk)
            for root in document:
                yield from root[:-1]
                del root[:-1]
            chunk = file.read(_CHUNK_LENGTH)
        parser.Parse("", True)
    except expat.ExpatError as error:
        raise FormatError(f"line {error.lineno}: is not valid XML: {expat.ErrorString(error.code)}") from error
    yield from document[0]


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise FormatError(f"declares the XML entity {name[:40]!r}, and entities are never expanded; remove its DOCTYPE")
