"""Zones, ground calibration and people per square metre."""
