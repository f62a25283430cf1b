"""Annotations in and out."""

from fishannot.formats.fitting import describe_video, fit_to_video
from fishannot.formats.reading import read_annotations, read_videos
from fishannot.formats.table import FORMATS, READ_SUFFIXES, Format, format_of, write_annotations

__all__ = [
    "FORMATS",
    "READ_SUFFIXES",
    "Format",
    "describe_video",
    "fit_to_video",
    "format_of",
    "read_annotations",
    "read_videos",
    "write_annotations",
]
