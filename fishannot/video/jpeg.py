"""Removing everything from a JPEG image that its pixels do not depend on, without decoding it (ITU-T T.81, Annex B)."""

import re
from contextlib import suppress

from PIL import ExifTags, Image

START_OF_IMAGE = b"\xff\xd8"
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd7\xff])")
_SOI = 0xD8
_EOI = 0xD9
_SOS = 0xDA
_APP0 = 0xE0
_APP1 = 0xE1
_APP14 = 0xEE
_COMMENT = 0xFE
_CODING_MARKERS = {*range(0xC0, 0xC8), *range(0xC9, 0xD0), _SOS, 0xDB, 0xDC, 0xDD}
"""Frame and scan headers, coding tables, the line count and the restart interval."""


def strip_jpeg(data: bytes, max_image_count: int = 1) -> bytes:
    """Return the first images in `data`, without metadata or trailing data. An interlaced MJPEG frame has two."""
    parts = []
    offset = 0
    image_count = 0
    in_scan = False
    while image_count < max_image_count:
        match = _MARKER.search(data, offset)
        if in_scan:
            parts.append(data[offset : match.start() if match else None])
        if match is None:
            break
        marker = match[1][0]
        offset = match.end()
        in_scan = marker == _SOS
        if marker in (_SOI, _EOI):
            parts.append(match[0])
            image_count += marker == _EOI
            continue
        payload_start = offset + 2
        offset += int.from_bytes(data[offset:payload_start])
        if payload := _filter_segment(marker, data[payload_start:offset]):
            parts += [match[0], (len(payload) + 2).to_bytes(2), payload]
    return b"".join(parts)


def _filter_segment(marker: int, payload: bytes) -> bytes:
    """Return the part of a segment that a decoder needs, which may be empty."""
    if marker in _CODING_MARKERS:
        return payload
    if marker == _APP0 and payload.startswith(b"JFIF\0"):
        return payload[:12] + b"\0\0"  # a thumbnail of 0 x 0 pixels
    if marker == _APP0 and payload.startswith(b"AVI1"):
        return payload[:5].ljust(14, b"\0")  # the field order
    if marker == _APP14 and payload.startswith(b"Adobe"):
        return payload[:12]  # the color transform
    if marker == _COMMENT and payload.rstrip(b"\0") == b"CS=ITU601":  # FFmpeg's mark for limited range
        return payload
    if marker == _APP1 and payload.startswith(b"Exif\0"):
        return _extract_orientation(payload)
    return b""


def _extract_orientation(exif_payload: bytes) -> bytes:
    """Return an Exif block with the orientation alone, or nothing for an image that is upright."""
    source = Image.Exif()
    with suppress(SyntaxError, OSError, ValueError):
        source.load(exif_payload)
        if (orientation := source.get(ExifTags.Base.Orientation)) in range(2, 9):
            target = Image.Exif()
            target[ExifTags.Base.Orientation] = orientation
            return target.tobytes()
    return b""
