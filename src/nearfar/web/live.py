"""The cameras' states, figures, history and alerts, read from what a watcher stores."""

import time
from dataclasses import asdict
from typing import Annotated, Any

import shapely
from fastapi import APIRouter, Query, Response

from nearfar.monitor.config import Camera, Config
from nearfar.monitor.history import History
from nearfar.monitor.records import STOPPED, WHOLE, Figures, Status
from nearfar.web.refusals import json_response

_LONGEST_SECONDS = 31 * 86_400
_NO_SETTINGS: dict[str, Any] = {"rules": [], "outlines": []}


class LiveView:
    def __init__(self, config: Config) -> None:
        self._history = History(config.history.path)
        self._settings = {camera.name: _settings(camera) for camera in config.cameras}
        self.router = APIRouter(prefix="/api/cameras", tags=["Cameras"])
        self.router.get("", summary="Every camera as it is now, and the alerts")(self.cameras)
        self.router.get("/history", summary="The past of a camera or a zone")(self.history)

    def cameras(self) -> Response:
        """A count is null unless its camera is `online`, and is out of date after `expires`."""
        now, watching = time.time(), self._history.watching()
        statuses = {status.camera: status for status in self._history.current()}
        detail = "the running watcher does not have this camera" if watching else STOPPED
        for name in self._settings:
            statuses.setdefault(name, Status(name, "stopped", now, now, {WHOLE: Figures()}, detail))
        return json_response(
            {
                "now": now,
                "watching": watching,
                "cameras": [
                    status.to_record() | self._settings.get(name, _NO_SETTINGS)
                    for name, status in statuses.items()
                ],
                "active_alerts": [alert.to_record() for alert in self._history.active_alerts()],
                "recent_alerts": [alert.to_record() for alert in self._history.recent_alerts()],
            }
        )

    def history(
        self,
        camera: str,
        zone: str = WHOLE,
        seconds: Annotated[float, Query(gt=0, le=_LONGEST_SECONDS)] = 3600,
    ) -> Response:
        """A null count is a gap. A long series is thinned to the highest count of each stretch."""
        now = time.time()
        points = self._history.series(camera, zone, now - seconds)
        return json_response({"now": now, "points": [asdict(point) for point in points]})


def _settings(camera: Camera) -> dict[str, Any]:
    """What the page draws of a camera's settings. Its address is no part of that."""
    return {
        "rules": [
            {"zone": rule.zone, "measure": rule.measure, "thresholds": rule.thresholds}
            for rule in camera.alerts
        ],
        "outlines": [
            {
                "name": zone.name,
                "polygon": zone.polygon,
                "inside": shapely.Polygon(zone.polygon).representative_point().coords[0],
            }
            for zone in camera.zones.zones
        ],
    }
