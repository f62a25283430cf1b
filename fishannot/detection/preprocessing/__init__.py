"""Conversion of video frames to network input channels."""
