"""Runs an .onnx file in ONNX Runtime, on the CPU and without torch."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge_derm.errors import UserError
from edge_derm.images import Pixels
from edge_derm.metadata import METADATA_NAME, ModelInfo
from edge_derm.runtimes.runner import Runner


def open_session(path: Path, threads: int | None, fuses_int8: bool = True) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads or 1, 4
    options.add_session_config_entry("session.disable_quant_qdq", "0" if fuses_int8 else "1")
    try:
        # From bytes, so that a file cannot name other files to be read with it.
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    # Its exceptions have no base class of their own.
    except Exception as error:
        raise UserError(
            f"{path} is damaged, cut short or no ONNX file: ONNX Runtime cannot load it ({error})."
        ) from error


class OnnxRunner(Runner):
    runtime = f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self.file, self._session = path, open_session(path, threads)
        entry = self._session.get_modelmeta().custom_metadata_map.get(METADATA_NAME)
        if entry is None:
            raise UserError(
                f"{path} is an ONNX file, but edge-derm did not export it, so its classes and "
                "threshold are unknown.\nGive a file from `edge-derm export`."
            )
        self.info = ModelInfo.from_json(entry.encode("utf-8"), str(path))
        if self.info.target.startswith("tensorrt"):
            self.runtime += " (the ONNX file, not a TensorRT engine)"
        if self.info.target == "tensorrt-int8":
            # Its int8 kernels would round elsewhere than TensorRT's, and can saturate.
            self._session = open_session(path, threads, fuses_int8=False)
        takes_bytes = self._session.get_inputs()[0].type == "tensor(uint8)"
        self._input_type = np.uint8 if takes_bytes else np.float32

    def probabilities(self, pixels: Pixels) -> NDArray[np.float64]:
        images = pixels.astype(self._input_type, copy=False)[:, None]
        rows = [self._session.run(None, {"image": image})[0][0] for image in images]
        return np.array(rows, np.float64).reshape(len(pixels), -1)
