"""Frames from video files, and annotated videos."""
