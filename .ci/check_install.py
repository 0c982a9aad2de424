"""Run by the Python of a base install, outside the checkout: the installed command counts a photo."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.cbook

import nearfar

CROWD = "ShanghaiTech/part_B_final/test_data/images/IMG_2.jpg"

assert Path(nearfar.__file__).is_relative_to(sys.prefix), "nearfar was imported from the checkout"
assert find_spec("torch") is None, "the base install brought torch"

data = os.environ.get("NEARFAR_DATA")
photo = Path(data, CROWD) if data else matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
with tempfile.TemporaryDirectory() as folder:
    command = [Path(sys.executable).with_name("nearfar"), "count", photo, "--json", "--save", folder]
    command += ["--report", report := Path(folder, "report.html")]
    record = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert [Path(picture).is_file() for picture in record["pictures"]] == [True, True]
    assert "Leaflet" in report.read_text(encoding="utf-8"), "the report lacks its viewer"

assert record["count"] == len(record["points"]) == nearfar.count(photo).count
assert nearfar.CrowdCounter("fast")(photo).count > 0
assert record["count"] > 0 or not data, "nobody was found in a crowd"
print(f"{record['count']} in {photo}")
