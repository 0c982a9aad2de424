"""Counting with the bundled model reaches for no network, leaves no tracking files and loads no torch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from stand_ins import write_photo

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# As sitecustomize it also watches child processes, from which analytics are often sent.
# It blocks each attempt as well as logging it, since the caller may swallow the error.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby", "urllib.")):
        with open(os.environ["ATTEMPTS"], "a") as log:
            print(event, file=log)
        raise OSError("no network in this test")

sys.addaudithook(watch)
"""
COMMAND = """
from nearfar.cli import main
try:
    main(["count", "a.png", "--save", "out", "--save-depth", "--csv", "a.csv"])
except SystemExit as stop:
    assert not stop.code
"""
LIBRARY = "import nearfar; nearfar.count('a.png').plot()"


def modules_after(code):
    """Run the code as a new user would, with no opt-out or CI variable, and return the packages it loaded."""
    Path("home").mkdir(), Path("watcher").mkdir(), Path("attempts").touch()
    Path("watcher/sitecustomize.py").write_text(WATCHER)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(Path("home").resolve()),
        "PYTHONPATH": str(Path("watcher").resolve()),
        "ATTEMPTS": str(Path("attempts").resolve()),
    }
    code += "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    return {name.split(".")[0] for name in json.loads(output.splitlines()[-1])}


@pytest.mark.parametrize("code", [COMMAND, LIBRARY], ids=["command", "library"])
def test_counting_is_offline_and_without_torch(code):
    write_photo("a.png")
    modules = modules_after(code)
    assert "openvino" in modules
    assert not modules & {"torch", "timm", "nncf", "ray", "matplotlib", "pi_heif"}
    assert Path("attempts").read_text() == ""
    written = [path.relative_to("home") for path in Path("home").rglob("*") if path.is_file()]
    assert [path for path in written if "nearfar" not in path.parts] == []


def test_the_watcher_sees_an_attempt():
    modules_after(
        "import contextlib, socket\nwith contextlib.suppress(OSError): socket.getaddrinfo('127.0.0.1', 0)"
    )
    assert Path("attempts").read_text() == "socket.getaddrinfo\n"


def test_starting_the_command_loads_nothing_heavy():
    modules = modules_after("import nearfar, nearfar.cli")
    assert not modules & {"numpy", "scipy", "PIL", "openvino", "torch", "matplotlib"}


def test_a_plain_count_loads_only_what_it_needs():
    write_photo("a.png")
    modules = modules_after(COMMAND.replace(', "--save", "out", "--save-depth", "--csv", "a.csv"', ""))
    assert not modules & {"scipy", "shapely", "av", "fastapi", "openvino_telemetry"}
