"""A minimal encoder of field-coded H.264, which x264 cannot write. Every macroblock is uncompressed (I_PCM)."""

import re
from fractions import Fraction

import av
import numpy as np

from tests.helpers import numbered_picture

SIZE = (192, 96)
FRAME_TICKS = 3600


def encode_unsigned(value):
    return f"{value + 1:b}".rjust(2 * (value + 1).bit_length() - 1, "0")


def pack_bits(bits):
    padded = bits.ljust(-(-len(bits) // 8) * 8, "0")
    return int(padded, 2).to_bytes(len(padded) // 8)


def make_unit(header, payload):
    return b"\0\0\0\1" + bytes([header]) + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)


def make_parameter_sets():
    """High profile with a scaling list, 25 frames a second, and one frame of reordering."""
    ue = encode_unsigned
    scaling_lists = "1" + "1" + ue(3) + ue(20) + "0" * 7
    sps = f"{100:08b}{0:08b}{40:08b}" + ue(0) + ue(1) + ue(0) + ue(0) + "0" + scaling_lists
    sps += ue(4) + ue(0) + ue(4) + ue(2) + "0" + ue(SIZE[0] // 16 - 1) + ue(SIZE[1] // 32 - 1) + "0010"
    sps += "1" + "0000" + f"1{1:032b}{50:032b}1" + "000" + "11" + ue(0) * 2 + ue(9) * 2 + ue(1) + ue(3)
    pps = ue(0) * 2 + "00" + ue(0) * 3 + "000" + ue(0) * 3 + "000"
    return make_unit(0x67, pack_bits(sps + "1")) + make_unit(0x68, pack_bits(pps + "1"))


def make_slice(luma, parity, frame_num, order, is_idr, is_reference):
    """`parity` is 0 for the top field, 1 for the bottom field, or None for a frame picture."""
    ue = encode_unsigned
    bits = ue(0) + ue(7) + ue(0) + f"{frame_num:08b}" + ("0" if parity is None else f"1{parity}")
    bits += (ue(0) if is_idr else "") + f"{order:08b}" + ("00" if is_idr else "0" if is_reference else "") + ue(0)
    rows = luma if parity is None else luma[parity::2]
    payload = b""
    for block in rows.reshape(-1, 16, SIZE[0] // 16, 16).swapaxes(1, 2).reshape(-1, 256):
        payload += pack_bits(bits + ue(25)) + block.tobytes() + b"\x80" * 128
        bits = ""
    return make_unit(0x65 if is_idr else 0x61 if is_reference else 0x01, payload + b"\x80")


def write_field_coded(path, frame_count=52, stamp_fields=False, gop=13, progressive_frames=(), extra_units=b""):
    """Write a transport stream of numbered pictures, in which every other frame is coded after its successor."""
    with av.open(str(path), "w", format="mpegts") as output:
        stream = output.add_mux_stream("h264", 25, width=SIZE[0], height=SIZE[1])
        stream.time_base = Fraction(1, 90000)
        for position in range(frame_count):
            offset = position % gop
            display_offset = offset and (offset + 1 if offset % 2 else offset - 1)
            index = position - offset + display_offset
            luma = np.ascontiguousarray(numbered_picture(index)[..., 0])
            fields = []
            for parity in (None,) if index in progressive_frames else (0, 1):
                is_idr = not offset and not parity
                order = 2 * display_offset + (parity or 0)
                picture = make_slice(
                    luma, parity, (offset + 2) // 2 if offset else 0, order, is_idr, not offset or offset % 2
                )
                fields.append(
                    make_unit(9, b"\x10") + (make_parameter_sets() if is_idr else b"") + extra_units + picture
                )
            for parity, data in enumerate(fields if stamp_fields else [b"".join(fields)]):
                packet = av.Packet(data)
                packet.stream = stream
                packet.time_base = stream.time_base
                packet.pts = (index + 26) * FRAME_TICKS + parity * FRAME_TICKS // 2
                packet.dts = (position + 25) * FRAME_TICKS + parity * FRAME_TICKS // 2
                packet.is_keyframe = not offset and not parity
                output.mux(packet)
    return path
