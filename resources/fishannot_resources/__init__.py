"""Files that ship with fishannot."""

from pathlib import Path

ICONS = Path(__file__).parent / "icons"
STARTER = Path(__file__).parent / "starter"
GRAPHS = Path(__file__).parent / "graphs"
LINKING = Path(__file__).parent / "linking.safetensors"
TRACK_CLASSIFIER = Path(__file__).parent / "track_classifier.json"
