"""The state of an unfinished training, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.optim import Optimizer

from edge_derm.errors import UserError
from edge_derm.files import write_whole

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    epoch: int
    training_loss: float
    validation_score: float
    seconds: float


def snapshot(weights: Weights) -> Weights:
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}


@dataclass
class TrainingState:
    module: nn.Module
    optimizer: Optimizer
    averaged: Weights
    best: Weights
    history: list[Epoch] = field(default_factory=list)

    def save(self, path: Path) -> None:
        parts = {"module": self.module.state_dict(), "averaged": self.averaged, "best": self.best}
        parts |= {
            str(index): moments for index, moments in self.optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{part}/{name}": tensor
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        history = json.dumps([asdict(epoch) for epoch in self.history])
        write_whole(path, save(snapshot(tensors), {"history": history}))

    def restore(self, path: Path) -> None:
        parts: dict[str, Weights] = defaultdict(dict)
        try:
            with safe_open(path, "pt") as file:
                self.history = [Epoch(**epoch) for epoch in json.loads(file.metadata()["history"])]
            for key, tensor in load(path.read_bytes()).items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor
        except SafetensorError as error:
            raise UserError(
                f"{path} is damaged, so this run cannot be resumed. Train again."
            ) from error
        self.module.load_state_dict(parts.pop("module"))
        self.best = parts.pop("best")
        for name, tensor in parts.pop("averaged").items():
            self.averaged[name].copy_(tensor)
        moments = {int(index): named for index, named in parts.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        # The fused optimizer walks a parameter and its moments in memory order, so they must agree.
        for parameter, named in self.optimizer.state.items():
            for name in named.keys() - {"step"}:
                named[name] = parameter.detach().clone().copy_(named[name])
