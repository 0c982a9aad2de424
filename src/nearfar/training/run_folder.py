"""A run's folder: the best model, and the checkpoint from which the run resumes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from nearfar.core.errors import ModelError, UsageError
from nearfar.core.settings import updated
from nearfar.counting.backends import EXPORT, RUN_MODEL, WEIGHTS
from nearfar.models.weights import read_tensors, write_tensors
from nearfar.training.recipe import Recipe

CHECKPOINT_VERSION = 1


@dataclass
class Record:
    """How far a run has come."""

    steps: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    """The figures of each validation."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.weights = path / f"{RUN_MODEL}{WEIGHTS}"
        self.export = path / f"{RUN_MODEL}{EXPORT}"
        self.checkpoint = path / f"checkpoint{WEIGHTS}"
        self.logs = path / "logs"

    def check_new(self) -> None:
        if any(path.exists() for path in (self.weights, self.export, self.checkpoint)):
            raise UsageError(f"{self.path} already holds a run: give --resume, or another --out")

    def save(self, tensors: dict[str, Tensor], recipe: Recipe, record: Record) -> None:
        state = {"format": CHECKPOINT_VERSION, "recipe": asdict(recipe), "record": asdict(record)}
        write_tensors(self.checkpoint, tensors, {"run": json.dumps(state)})

    def load(self) -> tuple[dict[str, Tensor], Recipe, Record]:
        tensors, metadata = read_tensors(self.checkpoint)
        if "run" not in metadata:
            raise ModelError(f"{self.checkpoint} is not a nearfar checkpoint")
        state = json.loads(metadata["run"])
        if state["format"] > CHECKPOINT_VERSION:
            raise ModelError(
                f"{self.checkpoint} has the newer format version {state['format']}: upgrade nearfar"
            )
        return tensors, updated(Recipe(), state["recipe"]), Record(**state["record"])
