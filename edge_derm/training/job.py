"""A run that is ready to be trained. Preparing one needs no torch."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edge_derm.data.cache import PixelStack
from edge_derm.data.samples import Sample
from edge_derm.runs.record import Plan

if TYPE_CHECKING:
    from edge_derm.models.classifier import Classifier


@dataclass(frozen=True)
class Job:
    folder: Path
    plan: Plan
    samples: list[Sample]
    inherited: list[Sample]
    pixels: PixelStack | None = None
    """Without them, the images are found by their content."""
    start: Callable[[], "Classifier"] | None = None
    """A resumed job has none: its folder holds the weights that it started from."""
    shared_checkpoint: Path | None = None
    """For runs that differ only in their last stage, and so can share the others."""


def was_launched() -> bool:
    """Whether this process is one of several that torchrun, or a leader, started."""
    return "LOCAL_WORLD_SIZE" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_follower() -> bool:
    """Whether another process prepares the job, and tells the result."""
    return was_launched() and os.environ["RANK"] != "0"
