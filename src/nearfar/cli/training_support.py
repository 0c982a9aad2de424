"""What the commands that need torch share: settings, progress, and a word on the missing extra."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nearfar.cli.messages import say
from nearfar.core.errors import UsageError

if TYPE_CHECKING:
    from nearfar.training.loop import Update

ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings in YAML.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in network.tau=8. Repeatable."),
]
_LOG_EVERY_SECONDS = 30.0


@contextmanager
def needs_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f"this command needs {error.name}: install nearfar with its train extra") from error


def parse_settings(config: Path | None, changes: list[str] | None) -> list[dict[str, Any]]:
    """The YAML file's settings, and then each `--set`, in the order in which they apply."""
    import yaml

    texts = [(str(config), config.read_bytes())] if config else []
    texts += [(f"--set {change}", change.replace("=", ": ", 1).encode()) for change in changes or ()]
    layers = []
    for name, text in texts:
        try:
            layer = yaml.safe_load(text) or {}
        except yaml.YAMLError as error:
            raise UsageError(f"{name} cannot be read: {error}") from error
        if not isinstance(layer, dict):
            raise UsageError(f"{name} must give a setting's name and its value")
        layers.append(layer)
    return layers


def follow(updates: Iterable["Update"]) -> None:
    """Run training to its end, with a bar on a terminal and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import Progress

    on_terminal = sys.stderr.isatty()
    last_line = time.monotonic()
    with Progress(console=Console(stderr=True), transient=True, disable=not on_terminal) as bar:
        task = bar.add_task("Loading the images", total=1)
        for progress, steps, loss, figures in updates:
            state = f"step {steps:,}, loss {loss:.3g}"
            bar.update(task, completed=progress, description=f"Training, {state}")
            if figures is not None:
                state += f", validation MAE {figures['mae']:.1f}, F1 at 8 px {figures['f1']['8']:.1f}"
                state += " (kept)" if figures["best"] else ""
            elif on_terminal or time.monotonic() - last_line < _LOG_EVERY_SECONDS:
                continue
            say(f"{progress:4.0%} {state}")
            last_line = time.monotonic()
