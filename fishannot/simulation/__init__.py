"""Simulated underwater footage with known tracks and masks, for the demo and the tests."""

from fishannot.simulation.footage import Scene, demo_clip, simulate, simulate_school
from fishannot.simulation.school import School

__all__ = ["Scene", "School", "demo_clip", "simulate", "simulate_school"]
