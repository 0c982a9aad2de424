"""One optimisation step, and all the state that it changes."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor

from nearfar.models.nfnet import NFNet
from nearfar.training.batch import Batch
from nearfar.training.objective import Objective, Proposal
from nearfar.training.recipe import Recipe
from nearfar.training.replay import Replayed, Stages

WARM_UP = 0.03
"""The share of the run over which the rate rises from nearly nothing."""


def rate_factor(progress: float, recipe: Recipe) -> float:
    if recipe.schedule == "constant":
        return 1.0
    return min(1.0, 0.02 + progress / WARM_UP) * (0.505 + 0.495 * math.cos(math.pi * min(progress, 1.0)))


class Learner:
    def __init__(
        self, objective: Objective, sample: Callable[[], Batch], recipe: Recipe, device: torch.device
    ) -> None:
        self.objective = objective.train().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: NFNet = copy.deepcopy(objective.model).requires_grad_(False).eval()
        """The running average of the weights, which is what gets validated and kept."""
        self.steps = 0
        self._sample, self._recipe = sample, recipe
        self._graphed = device.type == "cuda" and recipe.optimizer == "adamw"
        stages = Stages(self._propose, objective.match, self._learn)
        self._take_step = Replayed(stages, device) if self._graphed else stages
        self._blend = torch.ones((), device=device)
        self.optimizer = self._optimizer(device)
        self._pairs = [
            (kept, live)
            for kept, live in zip(
                self.average.state_dict().values(), objective.model.state_dict().values(), strict=True
            )
            if live.is_floating_point()
        ]
        if recipe.compile:
            objective.model.compile(dynamic=False)

    def step(self, progress: float) -> Tensor:
        """Take a step at `progress` (0-1) through the run. Gives `Losses.flat()`, without waiting for it."""
        torch.manual_seed(self._recipe.seed << 32 | self.steps)  # a resumed run draws the same crops
        for group in self.optimizer.param_groups:
            rate = group["peak_rate"] * rate_factor(progress, self._recipe)
            group["lr"] = group["lr"].fill_(rate) if self._graphed else rate
        self._blend.fill_(max(1 - self._recipe.averaging, 20 / (20 + self.steps)))
        losses = self._take_step()
        self.steps += 1
        return losses

    def _propose(self) -> Proposal:
        self.optimizer.zero_grad()
        return self.objective.propose(self._sample())

    def _learn(self, proposal: Proposal, matches: Tensor) -> Tensor:
        losses = self.objective.losses(proposal, matches).flat()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.objective.parameters(), 10.0)
        self.optimizer.step()
        kept, live = (list(side) for side in zip(*self._pairs, strict=True))
        change = torch._foreach_sub(live, kept)
        torch._foreach_mul_(change, self._blend)
        torch._foreach_add_(kept, change)
        return losses.detach()

    def _optimizer(self, device: torch.device) -> torch.optim.Optimizer:
        recipe = self._recipe
        members: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.objective.named_parameters():
            rate = recipe.backbone_rate if name.startswith("model.backbone") else recipe.learning_rate
            members.setdefault((rate, recipe.weight_decay * (parameter.ndim > 1)), []).append(parameter)
        groups = [
            {
                "params": parameters,
                "peak_rate": rate,
                "lr": torch.tensor(rate, device=device) if self._graphed else rate,
                "weight_decay": decay,
            }
            for (rate, decay), parameters in members.items()
        ]
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9)
        return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True, capturable=self._graphed)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"live.{name}": value for name, value in self.objective.state_dict().items()}
        tensors |= {f"average.{name}": value for name, value in self.average.state_dict().items()}
        for name, parameter in self.objective.named_parameters():
            tensors |= {
                f"optimizer.{name}.{key}": value for key, value in self.optimizer.state[parameter].items()
            }
        return tensors

    def restore(self, tensors: dict[str, Tensor], steps: int) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)
            }

        self.objective.load_state_dict(under("live."))
        self.average.load_state_dict(under("average."))
        for name, parameter in self.objective.named_parameters():
            # Fused optimisers need their moments laid out in memory as the parameter is.
            self.optimizer.state[parameter] = {
                key: value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in under(f"optimizer.{name}.").items()
            }
        self.steps = steps
