"""Removing in-stream metadata from compressed video, without decoding it.

Each filter has an allowlist: whatever the pictures do not depend on is dropped, whether or not it is understood.
"""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fishannot.video import nal
from fishannot.video.jpeg import strip_jpeg

_CODECS_WITHOUT_METADATA = {
    *("vp8", "vp9", "ffv1", "flv1", "h263", "msmpeg4v2", "msmpeg4v3", "wmv1", "wmv2", "wmv3"),
    *("prores", "rawvideo", "v210", "huffyuv", "ffvhuff", "utvideo"),
}
_SEI_TYPES = {0, 1, 6, 47, 129, 137, 144, 147}
"""Buffering period, picture timing, recovery point, orientation, active parameter sets and HDR levels."""
_SEI_USER_DATA = 5
_X264_VERSION = re.compile(re.escape(bytes.fromhex("dc45e9bde6d948b7962cd820d923eeef")) + rb"x264 - core \d{1,4}")
_MPEG4_ENCODER_VERSION = re.compile(rb"\xb2(DivX\d{1,4}(b|Build)\d{1,5}p?|XviD\d{1,4}|Lavc\d{1,3}(\.\d{1,3}){2})\0*")
"""FFmpeg works around the bugs of old encoders, so these two version strings affect the decoded pixels."""
_MPEG2_START_CODES = {*range(0xB0), 0xB3, 0xB5, 0xB7, 0xB8}
_MPEG4_START_CODES = {*range(0x30), 0xB0, 0xB1, 0xB3, 0xB5, 0xB6}
_AV1_OBU_TYPES = {1, 2, 3, 4, 6, 7}
_AV1_CONFIG_HEADER_BYTES = 4
_HVCC_HEADER_BYTES = 22
_DV_BLOCK_BYTES = 80
_DV_HEADER_SECTION = 0
_DV_VAUX_SECTION = 2
_DV_VIDEO_SECTION = 4
_DV_FORMAT_PACKS = (0x60, 0x61)


class BitstreamFilter(NamedTuple):
    filter_packet: Callable[[bytes], bytes]
    filter_extradata: Callable[[bytes], bytes]


def create_bitstream_filter(codec_name: str, extradata: bytes | None) -> BitstreamFilter | None:
    """Return None for a codec whose bitstream may hold data that no filter here can remove."""
    match codec_name:
        case "h264" | "hevc":
            length_size = nal.get_length_size(codec_name, extradata)
            filter_unit = _filter_h264_unit if codec_name == "h264" else _filter_hevc_unit
            filter_packet = partial(_filter_nal_units, filter_unit, length_size)
            filter_record = _filter_avcc if codec_name == "h264" else _filter_hvcc
            return BitstreamFilter(filter_packet, filter_record if length_size else filter_packet)
        case "mpeg1video" | "mpeg2video" | "mpeg4":
            start_codes = _MPEG4_START_CODES if codec_name == "mpeg4" else _MPEG2_START_CODES
            filter_mpeg = partial(_filter_start_codes, start_codes)
            return BitstreamFilter(filter_mpeg, filter_mpeg)
        case "av1":
            return BitstreamFilter(_filter_obus, _filter_av1c)
        case "mjpeg":
            return BitstreamFilter(partial(strip_jpeg, max_image_count=2), lambda _: b"")
        case "dvvideo":
            return BitstreamFilter(_filter_dv, lambda _: b"")
    return BitstreamFilter(bytes, bytes) if codec_name in _CODECS_WITHOUT_METADATA else None


def _filter_nal_units(filter_unit: Callable[[bytes], bytes], length_size: int, data: bytes) -> bytes:
    return nal.join_units(filter(None, map(filter_unit, nal.split_units(data, length_size))), length_size)


def _filter_h264_unit(unit: bytes) -> bytes:
    """Keep slices, parameter sets and delimiters (H.264, table 7-1)."""
    unit_type = unit[0] & 31
    if unit_type == 6:
        return _filter_sei(header=unit[:1], payload=unit[1:])
    return unit if 1 <= unit_type <= 11 else b""


def _filter_hevc_unit(unit: bytes) -> bytes:
    """Keep slices, parameter sets and delimiters (H.265, table 7-1)."""
    unit_type = unit[0] >> 1 & 63
    if unit_type == 39:
        return _filter_sei(header=unit[:2], payload=unit[2:])
    return unit if unit_type <= 9 or 16 <= unit_type <= 21 or 32 <= unit_type <= 37 else b""


def _filter_sei(header: bytes, payload: bytes) -> bytes:
    """AVCHD camcorders write their GPS position as user data here."""
    messages = []
    for message_type, message in _split_sei_messages(nal.unescape_payload(payload)):
        if message_type == _SEI_USER_DATA and (version := _X264_VERSION.match(message)):
            messages.append(bytes([message_type, len(version[0]) + 1]) + version[0] + b"\0")
        elif message_type in _SEI_TYPES and len(message) < 255:
            messages.append(bytes([message_type, len(message)]) + message)
    return header + nal.escape_payload(b"".join(messages) + b"\x80") if messages else b""


def _split_sei_messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the size of each message are sums of bytes that end with one below 255."""
    header_pattern = re.compile(rb"(\xff*[^\xff])(\xff*[^\xff])")
    offset = 0
    while header := header_pattern.match(data, offset):
        offset = header.end() + sum(header[2])
        if offset <= len(data):
            yield sum(header[1]), data[header.end() : offset]


def _filter_avcc(record: bytes) -> bytes:
    """The record has room for parameter sets alone. Drop whatever follows them, which muxers derive again."""
    _, offset = nal.read_parameter_sets(record, offset=6, count=record[5] & 31)
    _, offset = nal.read_parameter_sets(record, offset=offset + 1, count=record[offset])
    has_format_fields = len(record) >= offset + 4 and record[offset] >= 0xFC
    return record[: offset + 3] + b"\0" if has_format_fields else record[:offset]


def _filter_hvcc(record: bytes) -> bytes:
    arrays = []
    offset = _HVCC_HEADER_BYTES + 1
    for _ in range(record[_HVCC_HEADER_BYTES]):
        array_type = record[offset : offset + 1]
        count = int.from_bytes(record[offset + 1 : offset + 3])
        units, offset = nal.read_parameter_sets(record, offset + 3, count)
        if kept := [len(unit).to_bytes(2) + unit for unit in map(_filter_hevc_unit, units) if unit]:
            arrays.append(array_type + len(kept).to_bytes(2) + b"".join(kept))
    return record[:_HVCC_HEADER_BYTES] + bytes([len(arrays)]) + b"".join(arrays)


def _filter_start_codes(start_codes: Container[int], data: bytes) -> bytes:
    units = filter(None, data.split(nal.START_CODE)[1:])
    return b"".join(
        nal.START_CODE + unit for unit in units if unit[0] in start_codes or _MPEG4_ENCODER_VERSION.fullmatch(unit)
    )


def _filter_obus(data: bytes) -> bytes:
    """Keep AV1's headers, frames and tile groups (AV1 specification, section 5.3)."""
    size_pattern = re.compile(rb"[\x80-\xff]{0,7}[\x00-\x7f]")
    units = []
    start = 0
    while start < len(data):
        header = data[start]
        has_extension = bool(header & 4)
        stop = len(data)
        if header & 2 and (size := size_pattern.match(data, start + 1 + has_extension)):
            stop = size.end() + sum((byte & 127) << 7 * index for index, byte in enumerate(size[0]))
        if header >> 3 in _AV1_OBU_TYPES:
            units.append(data[start:stop])
        start = stop
    return b"".join(units)


def _filter_av1c(record: bytes) -> bytes:
    header_size = _AV1_CONFIG_HEADER_BYTES if record[0] & 0x80 else 0
    return record[:header_size] + _filter_obus(record[header_size:])


def _filter_dv(data: bytes) -> bytes:
    """Blank the subcode, the audio, and every auxiliary pack but the two that give the format (IEC 61834)."""
    block_count = len(data) // _DV_BLOCK_BYTES
    blocks = np.frombuffer(data, np.uint8, block_count * _DV_BLOCK_BYTES).reshape(-1, _DV_BLOCK_BYTES).copy()
    sections = blocks[:, 0] >> 5
    blocks[sections == _DV_HEADER_SECTION, 8:] = 0xFF
    blocks[~np.isin(sections, (_DV_HEADER_SECTION, _DV_VAUX_SECTION, _DV_VIDEO_SECTION)), 3:] = 0xFF
    packs = blocks[sections == _DV_VAUX_SECTION, 3:78].reshape(-1, 5)
    packs[~np.isin(packs[:, 0], _DV_FORMAT_PACKS)] = 0xFF
    blocks[sections == _DV_VAUX_SECTION, 3:78] = packs.reshape(-1, 75)
    return blocks.tobytes()
