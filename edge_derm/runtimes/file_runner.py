"""What the runners of exported files share."""

import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_derm.errors import UserError
from edge_derm.images import Pixels
from edge_derm.metadata import ModelInfo
from edge_derm.runtimes.portable.networks import Network
from edge_derm.runtimes.runner import Runner


class ForeignFile(UserError):
    """A model that can be timed, but not asked for a diagnosis."""

    def __init__(self, path: Path, kind: str) -> None:
        super().__init__(
            f"{path} is {kind} file, but edge-derm did not export it, so its classes and "
            "threshold are unknown.\nGive a file from `edge-derm export`."
        )


class FileRunner(Runner):
    network: Network

    def __init__(self, path: Path, info: ModelInfo, runtime: str) -> None:
        self.file, self.info, self.runtime = path, info, runtime
        # A network has one input buffer: two threads would get each other's answers.
        self._in_use = threading.Lock()

    def probabilities(self, pixels: Pixels) -> NDArray[np.float64]:
        rows = np.empty((len(pixels), len(self.info.classes)))
        with self._in_use:
            for index, image in enumerate(pixels):
                rows[index] = self.network.run(image[None].astype(self.network.dtype, copy=False))
        return rows
