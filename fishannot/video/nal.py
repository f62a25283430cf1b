"""NAL units: how H.264 and HEVC divide a packet (ITU-T H.264 section 7.3.1 and Annex B; ISO/IEC 14496-15)."""

import re
from collections.abc import Iterable, Iterator

START_CODE = b"\0\0\1"
_LENGTH_SIZE_OFFSETS = {"h264": 4, "hevc": 21}
_EMULATION = re.compile(rb"\x00\x00(?=[\x00-\x03])")


def get_length_size(codec_name: str, extradata: bytes | None) -> int:
    """Return the byte count of each unit's length prefix, or 0 if start codes delimit the units."""
    offset = _LENGTH_SIZE_OFFSETS[codec_name]
    if not extradata or len(extradata) <= offset or extradata.startswith((START_CODE, b"\0" + START_CODE)):
        return 0
    return (extradata[offset] & 3) + 1


def split_units(data: bytes, length_size: int) -> Iterator[bytes]:
    """Yield the non-empty units of a packet, without their prefixes."""
    if length_size:
        offset = 0
        while (start := offset + length_size) < len(data):
            offset = start + int.from_bytes(data[offset:start])
            if offset > start:
                yield data[start:offset]
        return
    offset = data.find(START_CODE)
    while offset >= 0:
        start = offset + len(START_CODE)
        offset = data.find(START_CODE, start)
        if unit := data[start : offset if offset >= 0 else None].rstrip(b"\0"):
            yield unit


def join_units(units: Iterable[bytes], length_size: int) -> bytes:
    """Build a packet from units: the inverse of `split_units`."""
    parts = []
    for unit in units:
        parts += [len(unit).to_bytes(length_size) if length_size else b"\0" + START_CODE, unit]
    return b"".join(parts)


def unescape_payload(data: bytes) -> bytes:
    """Remove emulation prevention bytes."""
    return data.replace(b"\0\0\3", b"\0\0")


def escape_payload(data: bytes) -> bytes:
    """Insert emulation prevention bytes."""
    return _EMULATION.sub(b"\0\0\3", data)


def read_parameter_sets(extradata: bytes, offset: int, count: int) -> tuple[list[bytes], int]:
    """Read `count` units with 16-bit lengths from an avcC or hvcC record. Return them and the offset after them."""
    units = []
    for _ in range(count):
        start = offset + 2
        offset = start + int.from_bytes(extradata[offset:start])
        units.append(extradata[start:offset])
    return units, offset
