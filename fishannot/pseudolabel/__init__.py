"""Finding fish without labels, from how they move against the background."""

from fishannot.pseudolabel.motion import MotionDetector
from fishannot.pseudolabel.paper import PaperDetector

__all__ = ["MotionDetector", "PaperDetector"]
