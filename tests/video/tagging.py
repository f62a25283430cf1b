"""Copies of a video with other tags and the same packets."""

from fractions import Fraction

import av
import cv2
import numpy as np

from fishannot.model import Box

STORED_SIZE = (192, 96)
FISH_BOX = Box(120, 12, 168, 36)
"""In stored pixels."""


def write_fish_video(path, pixel_aspect=Fraction(1), rotation=0, hflip=False, vflip=False):
    """Write 30 frames at 30 fps of a white rectangle at FISH_BOX on black."""
    picture = cv2.rectangle(np.zeros((*STORED_SIZE[::-1], 3), np.uint8), FISH_BOX[:2], (167, 35), (255,) * 3, -1)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 30, width=STORED_SIZE[0], height=STORED_SIZE[1])
        stream.codec_context.sample_aspect_ratio = pixel_aspect
        if rotation or hflip or vflip:
            stream.set_display_rotation(rotation, hflip=hflip, vflip=vflip)
        for _ in range(30):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        output.mux(stream.encode())
    return path


def find_fish(picture):
    """Return the box around the white pixels."""
    left, top, width, height = cv2.boundingRect((picture[..., 1] > 128).astype(np.uint8))
    return Box(left, top, left + width, top + height)


def retag_video(path, target=None, rotation=0, **tags):
    """Remux the video with these container tags, in place unless `target` is given."""
    temporary = (target or path).with_stem("retagged")
    with av.open(str(path)) as source, av.open(str(temporary), "w") as output:
        output.metadata.update(tags)
        stream = output.add_stream_from_template(source.streams.video[0])
        if rotation:
            stream.set_display_rotation(rotation)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return temporary.replace(target or path)
