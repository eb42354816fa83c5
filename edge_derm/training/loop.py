"""The one loop, for supervised training and for QAT.

The learning rate stays constant after its warm-up, and what is validated and kept is a running
average of the weights. That overfits less than letting the rate decay.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

from edge_derm import progress
from edge_derm.errors import UserError
from edge_derm.training.checkpoint import Epoch, TrainingState, Weights, snapshot

logger = logging.getLogger(__name__)

_WARM_UP_SHARE = 0.05
_LARGEST_GRADIENT_NORM = 1.0


class Lesson(ABC):
    """What is learned, from which images, and how the result is judged."""

    title: str
    module: nn.Module
    epochs: int
    steps_per_epoch: int

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """For AdamW, each with its `lr`."""

    @abstractmethod
    def losses(self, forward: nn.Module, generator: torch.Generator) -> Iterator[Tensor]:
        """One loss for each step. `forward` is `module`, on its device and in its precision."""

    @abstractmethod
    def validate(self) -> float:
        """The score of `module` on the validation images. Higher is better."""

    @abstractmethod
    def describe(self, score: float) -> str: ...


def best_epoch(history: list[Epoch]) -> Epoch:
    """Of equals, the latest: a small validation set often cannot tell epochs apart."""
    return max(reversed(history), key=lambda epoch: epoch.validation_score)


def _floating(module: nn.Module) -> Weights:
    return {
        name: tensor for name, tensor in module.state_dict().items() if tensor.is_floating_point()
    }


@contextmanager
def _swapped_in(module: nn.Module, weights: Weights) -> Iterator[None]:
    own = snapshot(module.state_dict())
    module.load_state_dict(weights, strict=False)
    yield
    module.load_state_dict(own)


def fit(lesson: Lesson, fabric: Fabric, seed: int, checkpoint: Path | None = None) -> list[Epoch]:
    """Train, and leave the best epoch's averaged weights in `lesson.module`, on the CPU.

    With a `checkpoint`, the state is saved after each epoch, and training goes on from it.
    """
    module = lesson.module.to(fabric.device)
    # With float16, the fused optimizer would unscale the gradients itself, after they are clipped.
    fused = fabric.strategy.precision.precision != "16-mixed"
    adamw = torch.optim.AdamW(lesson.parameter_groups(), fused=fused)
    peak_rates = [group["lr"] for group in adamw.param_groups]
    forward, optimizer = fabric.setup(module, adamw)
    live = _floating(module)
    state = TrainingState(
        module, adamw, {name: tensor.clone() for name, tensor in live.items()}, {}
    )
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
    elif checkpoint:
        state.save(checkpoint)

    steps, step = (
        lesson.epochs * lesson.steps_per_epoch,
        len(state.history) * lesson.steps_per_epoch,
    )
    with progress.task(lesson.title, steps - step) as advance:
        for epoch in range(len(state.history), lesson.epochs):
            started = time.perf_counter()
            # Each epoch has a seed of its own, so a resumed run goes on exactly as it would have.
            torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))
            total_loss = torch.zeros((), device=fabric.device)
            for loss in lesson.losses(forward, torch.default_generator):
                for group, peak in zip(adamw.param_groups, peak_rates, strict=True):
                    group["lr"] = peak * min((step + 0.5) / steps / _WARM_UP_SHARE, 1)
                fabric.backward(loss)
                fabric.clip_gradients(
                    forward, optimizer, max_norm=_LARGEST_GRADIENT_NORM, error_if_nonfinite=False
                )
                optimizer.step()
                optimizer.zero_grad()
                # A running average over about the last quarter of the steps so far.
                torch._foreach_lerp_(
                    list(state.averaged.values()), list(live.values()), 3 / (step + 3)
                )
                total_loss += loss.detach()
                step += 1
                advance(1)
            if not total_loss.isfinite():
                raise UserError(
                    f"Training diverged in epoch {epoch + 1}. Try another --seed or --model."
                )

            with _swapped_in(module, state.averaged), torch.no_grad():
                score = lesson.validate()
            mean_loss = float(total_loss) / lesson.steps_per_epoch
            state.history.append(Epoch(epoch + 1, mean_loss, score, time.perf_counter() - started))
            if best_epoch(state.history) is state.history[-1]:
                state.best = snapshot(state.averaged)
            if checkpoint:
                state.save(checkpoint)
            logger.info("Epoch %d of %d: %s", epoch + 1, lesson.epochs, lesson.describe(score))

    module.cpu().eval().load_state_dict(state.best, strict=False)
    return state.history
