"""Runs a file of a TensorRT target as an engine, where there is a GPU to build it for."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_derm import progress
from edge_derm.errors import UserError
from edge_derm.images import Pixels
from edge_derm.metadata import ModelInfo
from edge_derm.runtimes.file_runner import FileRunner
from edge_derm.runtimes.portable.engines import EngineNetwork, TensorRt
from edge_derm.runtimes.portable.networks import CannotRun, Network


class EngineRunner(FileRunner):
    def __init__(self, path: Path, info: ModelInfo, content: bytes) -> None:
        self._tensorrt, self._content = TensorRt(), content
        super().__init__(path, info, self._tensorrt.runtime)

    @cached_property
    def network(self) -> Network:  # type: ignore[override]
        """A build takes minutes, which those who only want `info` should not wait for."""
        with progress.task("Preparing the TensorRT engine"):
            file = self._tensorrt.engine_file(self._content, self.info.target)
            return EngineNetwork(self._tensorrt, file)

    def probabilities(self, pixels: Pixels) -> NDArray[np.float64]:
        try:
            return super().probabilities(pixels)
        except CannotRun as error:
            raise UserError(
                f"{self.file.name}: {error}\n"
                "With CUDA_VISIBLE_DEVICES set to -1, ONNX Runtime runs the file on the CPU."
            ) from error
