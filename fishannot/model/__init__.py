"""Plain data: boxes, shapes, detections and tracks."""

from fishannot.model.doubts import Answer, Doubt, Question
from fishannot.model.frames import Cues, FrameDetections, Sight
from fishannot.model.geometry import Array, Box, RotatedBox, box_iou
from fishannot.model.index import TrackIndex
from fishannot.model.packed import PackedTracks
from fishannot.model.placing import Placing
from fishannot.model.regions import Region
from fishannot.model.shapes import Mask, Polygons, Shape
from fishannot.model.table import BoxTable
from fishannot.model.tracks import (
    UNSPECIFIED_FISH,
    Annotations,
    Details,
    Detection,
    Labels,
    Origin,
    Point,
    Spot,
    Status,
    Track,
    TrackSummary,
)
from fishannot.model.vocabulary import Attribute, AttributeKind, Species, Vocabulary

__all__ = [
    "UNSPECIFIED_FISH",
    "Annotations",
    "Answer",
    "Array",
    "Attribute",
    "AttributeKind",
    "Box",
    "BoxTable",
    "Cues",
    "Details",
    "Detection",
    "Doubt",
    "FrameDetections",
    "Labels",
    "Mask",
    "Origin",
    "PackedTracks",
    "Placing",
    "Point",
    "Polygons",
    "Question",
    "Region",
    "RotatedBox",
    "Shape",
    "Sight",
    "Species",
    "Spot",
    "Status",
    "Track",
    "TrackIndex",
    "TrackSummary",
    "Vocabulary",
    "box_iou",
]
