"""A training run: steps until its budget is spent, with validation, logs and checkpoints on the way."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.tensorboard import SummaryWriter

from nearfar.core.errors import DataError, ModelError, UsageError
from nearfar.core.settings import require
from nearfar.core.spec import CELL, Architecture, ModelSpec
from nearfar.counting.counter import CrowdCounter
from nearfar.counting.depth_maps import DepthSource, check_depth_source
from nearfar.datasets.sample import Sample
from nearfar.metrics import score
from nearfar.models.backend import TorchBackend, torch_device
from nearfar.models.nfnet import NFNet
from nearfar.models.weights import load_model, save_model
from nearfar.training.bank import ImageBank, check_fits
from nearfar.training.learner import Learner
from nearfar.training.memory import room_for_steps
from nearfar.training.objective import Losses, Objective
from nearfar.training.recipe import Recipe
from nearfar.training.run_folder import Record, RunFolder
from nearfar.training.sampling import CropSampler
from nearfar.training.validation import calibrate, predict, uncalibrated

LOG_EVERY = 20


@dataclass(frozen=True)
class Material:
    """What a run learns from."""

    train: Sequence[Sample]
    val: Sequence[Sample]
    negatives: Sequence[Sample] = ()
    depth: DepthSource | None = None
    start: Path | None = None
    """Weights to start from."""
    teacher: Path | None = None


class Update(NamedTuple):
    progress: float
    steps: int
    loss: float
    validation: dict[str, Any] | None


def train(
    material: Material, recipe: Recipe, out: Path, device: str = "cpu", resume: bool = False
) -> Iterator[Update]:
    """Train into the folder `out`, and report now and then. Nothing runs until the reports are read."""
    require(recipe.steps is not None or recipe.minutes is not None, "give a budget: --minutes or --steps")
    if not material.train or not material.val:
        raise DataError("training needs at least one training image and one validation image")
    check_depth_source(recipe.network, material.depth)
    require(recipe.negative_share > 0 or not material.negatives, "--negatives needs negative_share above 0")
    folder = RunFolder(out)
    state, record = folder.open(recipe, resume)
    if record.progress >= 1:
        return

    budget = _Budget(recipe, record)
    learner = _learner(material, recipe, torch_device(device), fresh=state is None)
    if state is not None:
        learner.restore(state, record.steps)
    out.mkdir(parents=True, exist_ok=True)
    with (
        room_for_steps(recipe, torch_device(device)),
        SummaryWriter(str(folder.logs), purge_step=record.steps + 1) as logs,
    ):
        while record.progress < 1:
            losses = learner.step(record.progress)
            stage = int(record.progress * recipe.validations)
            budget.spend(record, learner.steps)
            due = int(record.progress * recipe.validations) > stage
            if not due and record.steps % LOG_EVERY:
                continue
            if not losses.isfinite().all():
                raise UsageError(f"the loss is not finite at step {record.steps}: try a lower learning_rate")
            scalars = {
                f"loss/{name}": loss for name, loss in zip(Losses.names(), losses.tolist(), strict=True)
            }
            figures = None
            if due:
                figures = _validate(learner, material, recipe, device, folder, record)
                scalars |= {
                    "val/mae": figures["mae"],
                    "val/rmse": figures["rmse"],
                    "val/f1": figures["f1"]["8"],
                }
                folder.save(learner.state(), recipe, record)
            for name, value in scalars.items():
                logs.add_scalar(name, value, record.steps)
            yield Update(record.progress, record.steps, float(losses.sum()), figures)


class _Budget:
    """Progress by steps or by the clock, whichever is ahead.

    The minutes include loading and compiling, and the schedule is spread over what those leave.
    """

    def __init__(self, recipe: Recipe, record: Record) -> None:
        self._steps, self._seconds = recipe.steps or math.inf, 60 * (recipe.minutes or math.inf)
        self._began = time.monotonic() - record.seconds
        self._first: tuple[float, float] | None = None

    def spend(self, record: Record, steps: int) -> None:
        record.steps, record.seconds = steps, time.monotonic() - self._began
        seconds, progress = self._first = self._first or (record.seconds, record.progress)
        left = self._seconds - seconds
        by_clock = progress + (1 - progress) * (record.seconds - seconds) / left if left > 0 else 1
        record.progress = min(1.0, max(steps / self._steps, by_clock))


def _learner(material: Material, recipe: Recipe, device: torch.device, fresh: bool) -> Learner:
    check_fits([*material.train, *material.negatives], recipe, device)
    torch.manual_seed(recipe.seed)
    model = NFNet(recipe.network, pretrained=recipe.pretrained and fresh and material.start is None)
    _check_any_size(model)
    if fresh and material.start is not None:
        try:
            model.load_state_dict(load_model(material.start)[0].state_dict())
        except RuntimeError as error:
            raise ModelError(f"the weights of {material.start} do not fit these network settings") from error
    teacher = None
    if material.teacher is not None:
        teacher = load_model(material.teacher)[0].to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if recipe.compile:
            teacher.compile(dynamic=False)
    bank = ImageBank(material.train, material.negatives, recipe, device, material.depth)
    return Learner(Objective(model, recipe, teacher), CropSampler(bank, recipe), recipe, device)


@torch.no_grad()
def _check_any_size(model: NFNet) -> None:
    """Some of timm's models take one size only, or put their channels last."""
    try:
        model.eval()(torch.zeros(1, 64, 96, 3), torch.zeros(1, 64 // CELL, 96 // CELL))
    except (RuntimeError, AssertionError) as error:
        raise UsageError(f"{model.network.backbone} does not take images of any size: {error}") from error


def _validate(
    learner: Learner, material: Material, recipe: Recipe, device: str, folder: RunFolder, record: Record
) -> dict[str, Any]:
    """Score the averaged weights, and keep them if their MAE is the lowest so far."""
    spec = ModelSpec(recipe.network)
    backend = TorchBackend(learner.average, uncalibrated(spec), device)
    found = predict(CrowdCounter(backend, max_side=recipe.max_side, depth=material.depth), material.val)
    spec, found = calibrate(spec, material.val, found)
    figures = score([sample.points_xy for sample in material.val], [image.points_xy for image in found])
    figures["best"] = all(figures["mae"] < earlier["mae"] for earlier in record.history)
    if figures["best"]:
        folder.export.unlink(missing_ok=True)  # it would hide the better weights
        save_model(folder.weights, learner.average, spec)
    record.history.append({"steps": record.steps, **figures})
    return figures


def network_of(weights: Path) -> Architecture:
    return load_model(weights)[1].network
