"""Field-coded H.264, as AVCHD camcorders write it: FFmpeg gives each field a packet, and two fields make a frame.

The syntax elements are those of ITU-T H.264, sections 7.3.2.1.1 and 7.3.3.
"""

from contextlib import suppress
from typing import NamedTuple

from av.video import VideoStream

from fishannot.video.nal import get_length_size, read_parameter_sets, split_units, unescape_payload

_SPS_TYPE = 7
_SLICE_TYPES = (1, 5)
_PROFILES_WITH_CHROMA_FORMAT = {100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135}
_SLICE_HEADER_BYTES = 24


class _BitReader:
    """Raises ValueError at the end of its data."""

    def __init__(self, payload: bytes) -> None:
        data = unescape_payload(payload)
        self._value = int.from_bytes(data)
        self._remaining = 8 * len(data)

    def read_bits(self, count: int) -> int:
        self._remaining -= count
        bits = self._value >> self._remaining
        self._value -= bits << self._remaining
        return bits

    def read_unsigned(self) -> int:
        """Read an Exp-Golomb code."""
        zero_count = self._remaining - self._value.bit_length()
        return self.read_bits(2 * zero_count + 1) - 1

    def read_signed(self) -> int:
        code = self.read_unsigned()
        return (code + 1) // 2 if code % 2 else -code // 2


class _SequenceParameters(NamedTuple):
    has_separate_planes: bool
    frame_num_bits: int
    allows_fields: bool


class _Field(NamedTuple):
    frame_num: int
    is_reference: bool
    is_bottom: bool


class FieldPairer:
    """Recognizes the second field of each frame. Give it every packet, in file order."""

    def __init__(self, parameters: _SequenceParameters, length_size: int) -> None:
        self._parameters = parameters
        self._length_size = length_size
        self._first_field: _Field | None = None

    @classmethod
    def from_stream(cls, stream: VideoStream) -> FieldPairer | None:
        """Return None if the stream cannot hold field pictures, so that its packets need no parsing."""
        extradata = stream.codec_context.extradata
        if stream.codec_context.name != "h264" or not extradata:
            return None
        length_size = get_length_size("h264", extradata)
        with suppress(ValueError, IndexError):
            if length_size:
                units, _ = read_parameter_sets(extradata, offset=6, count=extradata[5] & 31)
            else:
                units = list(split_units(extradata, length_size))
            for unit in units:
                if unit[0] & 31 == _SPS_TYPE and (parameters := _parse_sps(unit)).allows_fields:
                    return cls(parameters, length_size)
        return None

    def is_second_field(self, packet_data: bytes) -> bool:
        """Return whether this packet completes the frame that the previous packet began."""
        first = self._first_field
        field = self._parse_field(packet_data)
        is_second = first is not None and field == first._replace(is_bottom=not first.is_bottom)
        self._first_field = None if is_second else field
        return is_second

    def _parse_field(self, packet_data: bytes) -> _Field | None:
        """Return None for a frame picture or a damaged packet."""
        with suppress(ValueError):
            for unit in split_units(packet_data, self._length_size):
                if unit[0] & 31 == _SPS_TYPE:
                    self._parameters = _parse_sps(unit)
                elif unit[0] & 31 in _SLICE_TYPES:
                    return _parse_slice_header(unit, self._parameters)
        return None


def _parse_slice_header(unit: bytes, parameters: _SequenceParameters) -> _Field | None:
    reader = _BitReader(unit[1:_SLICE_HEADER_BYTES])
    for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
        reader.read_unsigned()
    if parameters.has_separate_planes:
        reader.read_bits(2)  # colour_plane_id
    frame_num = reader.read_bits(parameters.frame_num_bits)
    if not parameters.allows_fields or not reader.read_bits(1):  # field_pic_flag
        return None
    return _Field(frame_num, is_reference=bool(unit[0] & 0x60), is_bottom=bool(reader.read_bits(1)))


def _parse_sps(unit: bytes) -> _SequenceParameters:
    reader = _BitReader(unit[1:])
    profile = reader.read_bits(8)
    reader.read_bits(16)  # constraint flags, level_idc
    reader.read_unsigned()  # seq_parameter_set_id
    has_separate_planes = False
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        is_444 = reader.read_unsigned() == 3
        has_separate_planes = is_444 and bool(reader.read_bits(1))
        reader.read_unsigned()  # bit_depth_luma_minus8
        reader.read_unsigned()  # bit_depth_chroma_minus8
        reader.read_bits(1)  # qpprime_y_zero_transform_bypass_flag
        if reader.read_bits(1):  # seq_scaling_matrix_present_flag
            _skip_scaling_lists(reader, list_count=12 if is_444 else 8)
    frame_num_bits = reader.read_unsigned() + 4
    _skip_picture_order_fields(reader)
    reader.read_unsigned()  # max_num_ref_frames
    reader.read_bits(1)  # gaps_in_frame_num_value_allowed_flag
    reader.read_unsigned()  # pic_width_in_mbs_minus1
    reader.read_unsigned()  # pic_height_in_map_units_minus1
    return _SequenceParameters(has_separate_planes, frame_num_bits, allows_fields=not reader.read_bits(1))


def _skip_scaling_lists(reader: _BitReader, list_count: int) -> None:
    for list_index in range(list_count):
        if reader.read_bits(1):
            scale = 8
            for _ in range(16 if list_index < 6 else 64):
                scale = (scale + reader.read_signed()) % 256
                if not scale:
                    break


def _skip_picture_order_fields(reader: _BitReader) -> None:
    order_type = reader.read_unsigned()
    if order_type == 0:
        reader.read_unsigned()  # log2_max_pic_order_cnt_lsb_minus4
    elif order_type == 1:
        reader.read_bits(1)  # delta_pic_order_always_zero_flag
        reader.read_signed()  # offset_for_non_ref_pic
        reader.read_signed()  # offset_for_top_to_bottom_field
        for _ in range(reader.read_unsigned()):
            reader.read_signed()  # offset_for_ref_frame
