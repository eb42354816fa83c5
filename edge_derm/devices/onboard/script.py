"""Times one model, or runs the images on stdin through it, in a process of its own.

Only there is the first run really the first, and the peak memory that of this model alone.
"""

import json
import os
import platform
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from edge_derm.devices.onboard.stopwatch import time_action
from edge_derm.runtimes.portable.engines import EngineNetwork, TensorRt
from edge_derm.runtimes.portable.networks import (
    CannotRun,
    LiteRtNetwork,
    LoadedNetwork,
    OnnxNetwork,
)

_IMAGES_AT_A_TIME = 32


def _found(pattern: str, file: str) -> "str | None":
    try:
        match = re.search(pattern, Path(file).read_text(encoding="utf-8", errors="replace"))
    except OSError:
        return None
    return match.group(1) if match else None


class Script:
    def open(self, file: str, threads: int, target: "str | None") -> LoadedNetwork:
        path = Path(file)
        if path.suffix == ".engine":
            return EngineNetwork(TensorRt(), path)
        if path.suffix == ".onnx":
            return OnnxNetwork(path.read_bytes(), threads, target)
        return LiteRtNetwork(path.read_bytes(), threads)

    def peak_memory_mb(self) -> "float | None":
        kilobytes = _found(r"VmHWM:\s*(\d+)", "/proc/self/status")
        return int(kilobytes) * 1024 / 1e6 if kilobytes else None

    def describe(self) -> Any:
        cores = "1 core" if os.cpu_count() == 1 else f"{os.cpu_count()} cores"
        facts = {
            "model": _found(r"([^\0]+)", "/proc/device-tree/model")
            or _found(r"model name\s*: (.+)", "/proc/cpuinfo")
            or platform.machine(),
            "system": f"{platform.system()} {platform.machine()}, {cores}",
            "python": platform.python_version(),
        }
        try:
            tensorrt = TensorRt()
        except CannotRun as reason:
            return {"facts": facts, "no_gpu": str(reason)}
        facts.update(tensorrt=tensorrt.version, gpu=tensorrt.gpu.name)
        return {"facts": facts, "no_gpu": None}

    def build(self, file: str, target: "str | None") -> Any:
        return str(TensorRt().engine_file(Path(file).read_bytes(), target))

    def measure(self, model: Any, runs: int, seconds: float) -> Any:
        started = time.perf_counter()
        network = self.open(**model)
        load_ms = (time.perf_counter() - started) * 1000
        noise = np.random.RandomState(0).randint(256, size=network.shape)
        # Only other people's models take floats without taking raw pixels.
        is_scaled = model["target"] is None and np.dtype(network.dtype).kind == "f"
        tensor = (noise / 255 if is_scaled else noise).astype(network.dtype)
        figures, took = time_action(lambda: network.run(tensor), runs, seconds)
        print("Timed.", flush=True)
        figures.update(
            runtime=network.runtime, load_ms=load_ms, peak_memory_mb=self.peak_memory_mb()
        )
        return {"figures": figures, "seconds": took, "delegation": network.delegation()}

    def classify(self, model: Any) -> Any:
        network = self.open(**model)
        size, rows = _IMAGES_AT_A_TIME * int(np.prod(network.shape)), []
        for pixels in iter(lambda: sys.stdin.buffer.read(size), b""):
            images = np.frombuffer(pixels, np.uint8).reshape(-1, *network.shape[1:])
            rows.extend(network.run_each(images.astype(network.dtype)).tolist())
        return rows

    def run_tensors(self, model: Any) -> Any:
        """For another tool's model, stdin has whole input tensors in place of pixels."""
        network = self.open(**model)
        size = int(np.prod(network.shape)) * np.dtype(network.dtype).itemsize
        return [
            network.run(np.frombuffer(tensor, network.dtype).reshape(network.shape)).tolist()
            for tensor in iter(lambda: sys.stdin.buffer.read(size), b"")
        ]

    def main(self) -> None:
        # ONNX Runtime reads this on import, and a board lacks our package, which sets it here.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        action, arguments = json.loads(sys.argv[1])
        try:
            reply = {"result": getattr(self, action)(**arguments)}
        except ImportError as error:
            way_out = "Install it there, or name a Python that has it with --python."
            reply = {"error": f"{sys.executable} lacks {error}.\n{way_out}"}
        except (CannotRun, OSError) as error:
            reply = {"error": str(error)}
        print("\nedge_derm=" + json.dumps(reply), flush=True)


def main() -> None:
    Script().main()
