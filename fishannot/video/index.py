"""One pass over a file's packets, without decoding, that learns when each frame is shown and where to seek."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer
from av.video import VideoStream

from fishannot.errors import VideoError
from fishannot.model import Array
from fishannot.video.field_numbering import FieldNumbering
from fishannot.video.fields import FieldPairer

Packet = Any  # av.Packet, which is generic in some releases only
_MAX_GAP_S = 3600
_PLACEHOLDER_BYTES = 19
_MAX_REORDERING = 32
_NO_STAMP = -(2**63)
_DIGEST_SAMPLE_BYTES = 1 << 16


def open_stream(path: Path) -> tuple[InputContainer, VideoStream]:
    try:
        # A playlist can name addresses on the network. Only files are ever opened.
        container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
    except OSError as error:
        raise VideoError(f"{path}: cannot be read: {error.strerror}") from error
    except av.FFmpegError as error:
        raise VideoError(f"{path}: is not a video, or was cut short before its index was written") from error
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams or container.format.name == "tty":  # FFmpeg shows text files as terminal art
        container.close()
        raise VideoError(f"{path}: holds no video that can be decoded")
    return container, max(streams, key=lambda stream: stream.codec_context.width * stream.codec_context.height)


def packets_of(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The stream's packets from the current position, as far as the file can be read."""
    # DivX and Xvid pack two frames in one packet, and follow it with a placeholder.
    packed = stream.codec_context.name == "mpeg4" and container.format.name == "avi"
    unpacker = BitStreamFilterContext("mpeg4_unpack_bframes", stream) if packed else None
    # PyAV raises IndexError for a stream that first appears in the middle of a damaged file.
    with suppress(av.FFmpegError, IndexError):
        for packet in container.demux(stream):
            if packet.size and unpacker:
                placeholder = packet.size <= _PLACEHOLDER_BYTES
                for unpacked in unpacker.filter(packet):
                    unpacked.is_keyframe = unpacked.is_keyframe and not placeholder
                    yield unpacked
            elif packet.size:
                yield packet


@dataclass(eq=False)
class PacketIndex:
    """Packets are numbered in file order, frames in the order they are shown."""

    frame_of_packet: Array
    """-1 for a packet that is never shown. The two fields of a frame have one value."""
    packet_of_frame: Array
    key_packets: Array
    key_frames: Array
    """The first frame that decoding from each of `key_packets` gives."""
    key_stamps: list[int | None]
    """What to seek to for each of `key_packets`."""
    landmarks: dict[tuple[int | None, int], int]
    """The packet number for a keyframe's position and size in bytes, to learn where a seek landed."""
    counted: bool
    """The file does not say in which order frames are shown, so they are counted as the decoder gives them."""
    times_s: Array
    native_rate: float
    uneven: bool
    stream_digest: str
    """A hash of the packets, which editing the container's tags does not change."""
    field_numbering: FieldNumbering | None = None

    def key_before(self, frame: int) -> int:
        """The place among `key_frames` of the last one at or before this frame."""
        return max(0, int(self.key_frames.searchsorted(frame, "right")) - 1)


class _PacketScan(NamedTuple):
    stamps: Array
    """Each packet's timestamp, or _NO_STAMP."""
    discarded_packets: list[int]
    keys: list[tuple[int, tuple[int | None, int]]]
    """Each keyframe's packet number, with its position and size in bytes."""
    second_fields: list[int]
    digest: str


def index_packets(path: Path, container: InputContainer, stream: VideoStream) -> PacketIndex:
    scan = _scan_packets(container, stream)
    if not len(scan.stamps):
        raise VideoError(f"{path}: holds no frames")
    index = _build_index(path, scan, stream)
    if scan.second_fields:
        field_index = _build_index(path, scan._replace(second_fields=[]), stream)
        index.field_numbering = _get_field_numbering(field_index, index, scan.second_fields)
    return index


def _scan_packets(container: InputContainer, stream: VideoStream) -> _PacketScan:
    stamps = array("q")
    sizes = array("q")
    discarded_packets = []
    keys = []
    second_fields = []
    digest = hashlib.sha256()
    next_sample = 0
    pairer = FieldPairer.from_stream(stream)
    # AVI has no timestamps: it numbers packets in file order, whatever order they are shown in.
    is_avi = container.format.name == "avi"
    for number, packet in enumerate(packets_of(container, stream)):
        stamp = packet.dts if is_avi else packet.pts
        stamps.append(_NO_STAMP if stamp is None else stamp)
        sizes.append(packet.size)
        if packet.is_discard:
            discarded_packets.append(number)
        if packet.is_keyframe:
            keys.append((number, (packet.pos, packet.size)))
        if pairer and pairer.is_second_field(bytes(packet)):
            second_fields.append(number)
        if number == next_sample:  # sizes alone do not identify a stream whose packets all have one size
            data = memoryview(packet)
            digest.update(data[len(data) // 2 :][:_DIGEST_SAMPLE_BYTES])
            next_sample = 2 * number + 1
    digest.update(np.array(sizes, "<i8").tobytes())
    return _PacketScan(np.array(stamps), discarded_packets, keys, second_fields, digest.hexdigest())


def _build_index(path: Path, scan: _PacketScan, stream: VideoStream) -> PacketIndex:
    pts = scan.stamps
    second_fields = np.array(scan.second_fields, int)
    starts_frame = np.ones(len(pts), bool)
    starts_frame[second_fields] = False
    keys = [(number, mark) for number, mark in scan.keys if starts_frame[number]]
    key_packets = np.array([number for number, _ in keys] or [0])
    shown = starts_frame & (np.arange(len(pts)) >= key_packets[0])
    shown[scan.discarded_packets] = False

    tick_s = float(stream.time_base or 0)
    stamped = bool((pts[starts_frame] != _NO_STAMP).all()) and _runs_forward(pts[shown] * tick_s)
    counted = not stamped or (stream.container.format.name == "avi" and stream.codec_context.has_b_frames)
    order = np.arange(len(pts)) if counted else pts
    shown &= order >= order[key_packets[0]]  # earlier frames lean on a picture from before the file's start
    packet_of_frame = np.flatnonzero(shown)[np.argsort(order[shown], kind="stable")]
    if not len(packet_of_frame):
        raise VideoError(f"{path}: holds no frames")
    frame_of_packet = np.full(len(pts), -1)
    frame_of_packet[packet_of_frame] = np.arange(len(packet_of_frame))
    frame_of_packet[second_fields] = frame_of_packet[second_fields - 1]

    stated = np.sort(pts[packet_of_frame] - pts[packet_of_frame].min()) * tick_s if stamped else None
    rate = float(stream.guessed_rate or stream.average_rate or 25)
    if len(second_fields):
        rate = _get_frame_rate(rate, stated, stream)
    times_s = np.arange(len(packet_of_frame)) / rate
    uneven = False
    # Containers that count milliseconds round an even rate; the exact times are the right ones.
    if stated is not None and np.abs(stated - times_s).max() > 0.0011:
        times_s = stated
        uneven = bool(np.abs(np.diff(stated) * rate - 1).max() > 0.5)
    mark_counts = Counter(mark for _, mark in keys)
    return PacketIndex(
        frame_of_packet,
        packet_of_frame,
        key_packets,
        np.maximum.accumulate(np.searchsorted(order[packet_of_frame], order[key_packets])),
        pts[key_packets].tolist() if stamped and keys else [None] * len(key_packets),
        {mark: number for number, mark in keys if mark_counts[mark] == 1},
        counted,
        times_s,
        rate,
        uneven,
        scan.digest,
    )


def _get_frame_rate(guessed_rate: float, times_s: Array | None, stream: VideoStream) -> float:
    """FFmpeg's `guessed_rate` for field-coded video may count fields."""
    if times_s is not None and len(times_s) > 1:
        frame_duration_s = float(np.median(np.diff(times_s)))
    else:
        frame_duration_s = 1 / float(stream.codec_context.framerate or guessed_rate)
    return guessed_rate / 2 if frame_duration_s * guessed_rate > 1.5 else guessed_rate


def _get_field_numbering(field_index: PacketIndex, index: PacketIndex, second_fields: list[int]) -> FieldNumbering:
    """`field_index` takes each packet for a frame. Work out what a reader gives under each of its numbers."""
    frame_indices = index.frame_of_packet[field_index.packet_of_frame]
    was_shown = ~np.isin(field_index.packet_of_frame, second_fields) & (frame_indices >= 0)
    if field_index.counted:
        # Frames are counted from each keyframe's number, so they fill the first numbers of its group of pictures.
        group_starts = field_index.frame_of_packet[index.key_packets].clip(0)
        shown_counts = np.concatenate(([0], np.cumsum(was_shown)))
        numbers = np.arange(len(frame_indices))
        groups = (group_starts.searchsorted(numbers, "right") - 1).clip(0)
        counted_indices = shown_counts[group_starts[groups]] + numbers - group_starts[groups]
        was_shown = counted_indices < np.append(shown_counts[group_starts[1:]], shown_counts[-1])[groups]
        frame_indices = np.where(was_shown, counted_indices, frame_indices)
    return FieldNumbering(field_index.times_s, field_index.native_rate, frame_indices.clip(0), was_shown)


def _runs_forward(times_s: Array) -> bool:
    """False for the clock of files joined end to end, which starts again or leaps."""
    if len(times_s) < 2:
        return True
    order = np.argsort(times_s, kind="stable")
    steps, moved = np.diff(times_s[order]), np.abs(order - np.arange(len(order)))
    return bool((steps == 0).mean() < 0.05 and moved.max() <= _MAX_REORDERING and steps.max() < _MAX_GAP_S)


def stated_length_s(container: InputContainer, stream: VideoStream, readable_s: float) -> float:
    """How long the file says that its video is. Call it after the packets have been read."""
    tick_s = float(stream.time_base or 0)
    if stream.duration:
        return max(stream.duration, stream.frames if container.format.name == "avi" else 0) * tick_s
    stated_s = (container.duration or 0) / av.time_base
    if stated_s > readable_s and container.streams.audio:  # the sound may really run on after the picture
        with suppress(av.FFmpegError, IndexError):
            container.seek(container.duration or 0)
            ends = [
                float(packet.pts * packet.time_base) for packet in container.demux() if packet.pts and packet.time_base
            ]
            if max(ends, default=0) > stated_s - 0.25:
                return readable_s
    # Matroska's duration runs from timestamp 0, and a remuxed transport stream starts later.
    return stated_s - (stream.start_time or 0) * tick_s
