"""Zones, ground calibration and people per square metre."""

from nearfar.scene.ground import Ground
from nearfar.scene.measure import Figures, Measures, Zone
from nearfar.scene.parse import parse_scene, read_scene
from nearfar.scene.scene import Scene

__all__ = ["Figures", "Ground", "Measures", "Scene", "Zone", "parse_scene", "read_scene"]
