"""Copies of media that cannot say where they were taken, because they hold their pictures and nothing else."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import av
import cv2
import numpy as np

from fishannot.errors import OutputError
from fishannot.files import writing
from fishannot.video.bitstream_filters import BitstreamFilter, create_bitstream_filter
from fishannot.video.images import IMAGE_SUFFIXES
from fishannot.video.index import Packet, open_stream, packets_of
from fishannot.video.jpeg import START_OF_IMAGE, strip_jpeg

NO_CLEAN_COPY = "cannot be copied without its metadata; extract its frames, or choose exact copies"
_EMPTY_PACKET = bytes(8)
"""Replaces a damaged packet that has nothing to keep, so that later frames keep their indices."""
_WEBP_LOSSLESS = (cv2.IMWRITE_WEBP_QUALITY, 101)


def copy_pictures_alone(source: Path, target: Path) -> Iterator[None]:
    """Copy without sound, tags, other streams or in-stream metadata. No pixel changes. Yields after each packet."""
    with writing(target, binary=True) as file:
        if source.suffix.lower() in IMAGE_SUFFIXES:
            file.write(_strip_image(source))
            yield
        else:
            yield from _remux_video(source, file)


def _remux_video(source: Path, file: IO[bytes]) -> Iterator[None]:
    container, stream = open_stream(source)
    format_name = container.format.name.split(",")[0]
    if format_name == "mov" and source.suffix.lower() != ".mov":
        format_name = "mp4"
    codec_name = stream.codec_context.codec.canonical_name
    extradata = stream.codec_context.extradata
    try:
        with container, av.open(file, "w", format_name, options={"fflags": "+bitexact"}) as output:
            if (bitstream_filter := create_bitstream_filter(codec_name, extradata)) is None:
                raise OutputError(f"{source}: is {codec_name} video, which {NO_CLEAN_COPY}")
            output_stream = output.add_stream_from_template(stream, opaque=True)
            if format_name in ("mov", "avi"):  # there the tag selects the variant of a codec, as with ProRes
                output_stream.codec_context.codec_tag = stream.codec_context.codec_tag
            if extradata:
                output_stream.codec_context.extradata = bitstream_filter.filter_extradata(extradata) or None
            previous = None
            for packet in packets_of(container, stream):
                copy = _copy_packet(packet, bitstream_filter)
                _supply_timestamps(copy, previous)
                previous = copy.pts, copy.dts, copy.duration
                copy.stream = output_stream
                output.mux(copy)
                yield
    except OSError:
        raise
    except (av.FFmpegError, ValueError, IndexError) as error:
        raise OutputError(f"{source}: {NO_CLEAN_COPY}") from error


def _copy_packet(packet: Packet, bitstream_filter: BitstreamFilter) -> Packet:
    """Of the packet's side data, only a change of parameter sets is kept."""
    copy: Packet = av.Packet(bitstream_filter.filter_packet(bytes(packet)) or _EMPTY_PACKET)
    for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
        setattr(copy, name, getattr(packet, name))
    if packet.has_sidedata("new_extradata"):
        side_data = packet.get_sidedata("new_extradata")
        side_data.update(bitstream_filter.filter_extradata(bytes(side_data)).ljust(side_data.data_size, b"\0"))
        copy.set_sidedata(side_data)
    return copy


def _supply_timestamps(packet: Packet, previous: tuple[int | None, int | None, int | None] | None) -> None:
    """A frame's second field may have no timestamps, and muxers need them."""
    if previous and packet.pts is None and packet.dts is None:
        pts, dts, duration = previous
        if pts is not None and dts is not None:
            packet.pts = pts + (duration or 1)
            packet.dts = dts + (duration or 1)


def _strip_image(source: Path) -> bytes:
    """Encoding a JPEG again would lose detail. Every other format is written from its pixels, without loss."""
    data = source.read_bytes()
    if data.startswith(START_OF_IMAGE):
        return strip_jpeg(data)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if data else None
    if pixels is None:
        raise OutputError(f"{source}: cannot be decoded, so its metadata cannot be removed; repair or remove it")
    suffix = source.suffix.lower()
    if suffix in (".jpg", ".jpeg"):  # a misnamed file in a lossless format
        suffix = ".png"
    elif suffix in (".pgm", ".ppm"):
        suffix = ".pnm"
    return cv2.imencode(suffix, pixels, _WEBP_LOSSLESS if suffix == ".webp" else ())[1].tobytes()
