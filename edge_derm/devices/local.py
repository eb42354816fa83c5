"""Times a model on this machine, in a process of its own.

Only there is the first run really the first, and the peak memory that of this model alone.
"""

import json
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from edge_derm.errors import UserError
from edge_derm.machine import peak_memory_mb
from edge_derm.runtimes.loading import load

_WARM_UP_SECONDS = 0.5
_FEWEST_SECONDS = 2.0
_FEWEST_RUNS = 100


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p90_ms: float
    p99_ms: float
    first_run_ms: float
    runs: int
    threads: int
    peak_memory_mb: float
    """Of the whole process, with Python and the runtime."""


def _measure(model: Path, threads: int, runs: int | None) -> Timing:
    runner = load(model, threads)
    pixels = np.random.default_rng(0).integers(
        256, size=(1, runner.size, runner.size, 3), dtype=np.uint8
    )

    def repeat(fewest_runs: int, fewest_seconds: float) -> list[float]:
        times_ms: list[float] = []
        end = time.perf_counter() + fewest_seconds
        while (started := time.perf_counter()) < end or len(times_ms) < fewest_runs:
            runner.probabilities(pixels)
            times_ms.append((time.perf_counter() - started) * 1000)
        return times_ms

    (first_run_ms,) = repeat(1, 0)
    repeat(3, _WARM_UP_SECONDS)
    times_ms = repeat(runs, 0) if runs else repeat(_FEWEST_RUNS, _FEWEST_SECONDS)
    median, p90, p99 = np.percentile(times_ms, [50, 90, 99]).tolist()
    return Timing(median, p90, p99, first_run_ms, len(times_ms), threads, peak_memory_mb())


def time_locally(model: Path, threads: int, runs: int | None) -> Timing:
    request = json.dumps([str(model), threads, runs])
    # -P: a file in the user's folder must not stand in for a module of the same name.
    command = [sys.executable, "-P", "-m", __name__, request]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if done.returncode:
        raise UserError(f"Timing {model} failed:\n{done.stderr.strip()[-1000:]}")
    return Timing(**json.loads(done.stdout.splitlines()[-1]))


if __name__ == "__main__":
    path, thread_count, run_count = json.loads(sys.argv[1])
    sys.stdout.write(json.dumps(asdict(_measure(Path(path), thread_count, run_count))))
