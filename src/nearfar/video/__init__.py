"""Frames from video files, and annotated videos."""

DEFAULT_FPS = 1.0
