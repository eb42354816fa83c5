"""Replays a network's forward and backward passes as CUDA graphs.

A GPU runs a small layer in less time than Python takes to ask for it, and so mostly waits.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

logger = logging.getLogger(__name__)


class _InPrecision(nn.Module):
    """Fabric's own wrapper adds hooks, which a graph cannot hold."""

    def __init__(self, module: nn.Module, fabric: Fabric) -> None:
        super().__init__()
        self.module, self._precision = module, fabric.strategy.precision

    def forward(self, x: Tensor) -> Any:
        with self._precision.forward_context():
            return self._precision.convert_output(self.module(x))


def _consults_the_cpu(module: nn.Module, batch: Tensor) -> bool:
    """Such a step would be left out of the replay. It is rare, but any timm model may be named."""
    module(batch)  # The first pass may set things up.
    usual = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        module(batch)
    except RuntimeError as error:
        if "synchroniz" not in str(error):
            raise
        logger.debug("No CUDA graph: %s", error)
        return True
    finally:
        torch.cuda.set_sync_debug_mode(usual)
    return False


@contextmanager
def replayed(module: nn.Module, fabric: Fabric, batch_size: int, size: int) -> Iterator[nn.Module]:
    """`module` in training mode, for batches of this shape. Change its weights only in place."""
    forward = _InPrecision(module, fabric).train()
    batch = torch.randn(batch_size, size, size, 3, device=fabric.device).permute(0, 3, 1, 2)
    statistics = [(buffer, buffer.clone()) for buffer in module.buffers()]
    with warnings.catch_warnings(action="ignore"):  # The debug mode calls itself a prototype.
        can_replay = not _consults_the_cpu(forward, batch)
    if can_replay:
        torch.cuda.make_graphed_callables(forward, (batch,), 1, allow_unused_input=True)
    for buffer, before in statistics:
        buffer.copy_(before)
    try:
        yield forward
    finally:
        # This reference to itself would keep the graphs' memory until Python next collects cycles.
        vars(forward).pop("forward", None)
