"""Frames in: video files and folders of images, behind one interface."""

from fishannot.video.base import Picture, Reader, Video
from fishannot.video.grid import FrameGrid
from fishannot.video.opening import find_videos, open_video

__all__ = ["FrameGrid", "Picture", "Reader", "Video", "find_videos", "open_video"]
