"""Exact frames from any file that FFmpeg reads."""

import hashlib
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from fishannot.errors import VideoError
from fishannot.model import Array
from fishannot.video.base import Picture, Size, Video
from fishannot.video.field_numbering import FieldNumbering
from fishannot.video.geometry import PictureGeometry
from fishannot.video.index import Packet, PacketIndex, index_packets, open_stream, packets_of, stated_length_s

# HEVC is absent: a picture that it calls non-reference can still serve a higher temporal layer.
_CODECS_THAT_SKIP_SAFELY = {"h264", "mpeg2video"}
_FINGERPRINT_BYTES = 1 << 16


@dataclass(eq=False)
class VideoFile(Video):
    packets: PacketIndex
    picture_geometry: PictureGeometry

    @classmethod
    def open(cls, path: Path) -> VideoFile:
        container, stream = open_stream(path)
        with container:
            packets = index_packets(path, container, stream)
            readable_s = packets.times_s[-1] + 1 / packets.native_rate
            stated_s = stated_length_s(container, stream, readable_s)
            pixel_aspect = Fraction(ratio.numerator, ratio.denominator) if (ratio := stream.sample_aspect_ratio) else 0
        # Annotation frames depend on the rate, so the same packets at another rate are other footage.
        content = f"{packets.stream_digest} {packets.native_rate:.2f}"
        video = cls(
            path=path,
            size=(0, 0),
            native_rate=packets.native_rate,
            times_s=packets.times_s,
            fingerprint=fingerprint_of(path),
            content_fingerprint=hashlib.sha256(content.encode()).hexdigest()[:32],
            warnings=[],
            packets=packets,
            picture_geometry=PictureGeometry.from_size((0, 0)),
        )
        with closing(video.reader(1)) as reader:
            first = next(reader.decoded(range(video.frame_count)), None)
        if first is None:
            raise VideoError(f"{path}: is damaged; none of its frames can be decoded")
        video.picture_geometry = PictureGeometry.from_frame(first[1], Fraction(pixel_aspect))
        video.size = video.geometry.size
        if stated_s - readable_s > max(0.25, 4 / video.native_rate):
            video.warnings.append(
                f"{path}: is cut short; only the first {readable_s:.1f} of {stated_s:.1f} s are there"
            )
        if packets.uneven:
            video.warnings.append(f"{path}: its frame rate is uneven; annotation frames follow its clock")
        return video

    @property
    def geometry(self) -> PictureGeometry:
        return self.picture_geometry

    @property
    def field_numbering(self) -> FieldNumbering | None:
        return self.packets.field_numbering

    def key_frame_before(self, index: int) -> int:
        return int(self.packets.key_frames[self.packets.key_before(index)])

    def reader(self, threads: int = 0) -> _FileReader:
        return _FileReader(self, threads)


def fingerprint_of(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(0, size - _FINGERPRINT_BYTES)):
            file.seek(start)
            digest.update(file.read(_FINGERPRINT_BYTES))
    return digest.hexdigest()[:32]


@dataclass
class _FilePicture:
    index: int
    size: Size
    damaged: bool
    frame: av.VideoFrame
    geometry: PictureGeometry
    scaler: VideoReformatter
    threads: int

    def pixels(self, size: Size | None = None) -> Array:
        width, height = (size or self.size)[:: -1 if self.geometry.quarter_turns % 2 else 1]
        pixels = self.scaler.reformat(
            self.frame, width, height, "bgr24", interpolation="AREA", threads=self.threads
        ).to_ndarray()
        return self.geometry.orient_pixels(pixels)


class _FileReader:
    def __init__(self, video: VideoFile, threads: int) -> None:
        self._video, self._threads = video, threads
        self._index = video.packets
        self._scaler = VideoReformatter()
        self._open()

    def _open(self) -> None:
        self._container, self._stream = open_stream(self._video.path)
        self._stream.codec_context.thread_type, self._stream.codec_context.thread_count = "AUTO", self._threads
        self._at_start = True

    def close(self) -> None:
        self._container.close()

    def pictures(self, indices: Sequence[int]) -> Generator[Picture]:
        for index, frame in self.decoded(indices):
            yield _FilePicture(
                index, self._video.size, frame.is_corrupt, frame, self._video.geometry, self._scaler, self._threads
            )

    def decoded(self, indices: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Decode from keyframes, and jump over any stretch between them in which nothing is wanted."""
        done = 0
        while done < len(indices):
            key = self._index.key_before(indices[done])
            for index, frame in self._decode_from(key, indices):
                place = bisect_left(indices, index, done)
                if place == len(indices):
                    return
                if indices[place] == index:
                    done = place + 1
                    yield index, frame
                    if (
                        done == len(indices)
                        or self._index.key_before(indices[done]) > self._index.key_before(index) + 1
                    ):
                        break
            else:
                return

    def _decode_from(self, key: int, indices: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        first = int(self._index.key_frames[key])
        frames = self._counted_from(key) if self._index.counted else self._stamped_from(key, indices)
        return ((index, frame) for index, frame in frames if index >= first)

    def _stamped_from(self, key: int, indices: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        frames = self._frames_from(key, indices)
        opening = list(islice(frames, 1))
        if key and not any(frame.pict_type == PictureType.I for frame in opening):
            # Streams that refresh the picture a strip at a time call a frame key that is not yet whole.
            opening, frames = [], self._frames_from(max(0, key - 2), indices)
        return ((frame.pts, frame) for frame in chain(opening, frames) if frame.pts is not None)

    def _counted_from(self, key: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """The count is set right at each keyframe. Frames after one may lean on the group before, so start there."""
        group, index = max(0, key - 1), -1
        for frame in self._frames_from(group, None):
            index += 1
            if frame.pts is not None and self._index.key_before(frame.pts) > group:
                group = self._index.key_before(frame.pts)
                index = int(self._index.key_frames[group])
            if group >= key:
                yield index, frame

    def _frames_from(self, key: int, indices: Sequence[int] | None) -> Iterator[av.VideoFrame]:
        """With `indices`, frames that are neither wanted nor referred to may be left out."""
        packets = self._packets_from(key)
        codec = self._stream.codec_context
        codec.flush_buffers()
        for index, packet in zip(self._index.frame_of_packet[self._index.key_packets[key] :], packets, strict=False):
            packet.pts = int(index)  # the decoder hands it back with the frame
            if indices is not None and codec.name in _CODECS_THAT_SKIP_SAFELY:
                place = bisect_left(indices, index)
                codec.skip_frame = "DEFAULT" if place < len(indices) and indices[place] == index else "NONREF"
            with suppress(av.FFmpegError):  # a damaged packet costs its own frame only
                yield from codec.decode(packet)
        with suppress(av.FFmpegError):
            yield from codec.decode(None)

    def _packets_from(self, key: int) -> Iterator[Packet]:
        """Packets from a keyframe on. A seek may land late, so it is retried from earlier, then from the start."""
        target = self._index.key_packets[key]
        for earlier in (key, key - 1, key - 3):
            stamp = self._index.key_stamps[earlier] if earlier >= 0 else None
            if stamp is None or (self._at_start and key == 0):
                break
            self._at_start = False
            try:
                self._container.seek(stamp, stream=self._stream)
            except av.FFmpegError:
                break
            packets = packets_of(self._container, self._stream)
            for packet in packets:
                number = self._index.landmarks.get((packet.pos, packet.size))
                if number == target:
                    return chain([packet], packets)
                if number is not None and number > target:
                    break
        if not self._at_start:
            self.close()
            self._open()
        self._at_start = False
        packets = packets_of(self._container, self._stream)
        for _ in zip(range(target), packets, strict=False):
            pass
        return packets
