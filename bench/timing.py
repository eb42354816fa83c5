"""How the benchmarks time things side by side, and print them."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from tabulate import tabulate

# Linux starts a process's peak memory at its parent's size, so a small parent stands in between.
_MEASURE = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds = time.perf_counter() - started
print(json.dumps([code, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024]))
"""


def seconds_and_peak_bytes(command: Sequence[object], **options: Any) -> tuple[float, int]:
    """The memory is that of the command's largest process. An inconclusive gate is no failure."""
    launcher = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, encoding="utf-8", check=True, **options)
    code, seconds, peak = json.loads(done.stdout)
    if code not in (0, 3):
        sys.exit(f"{command} failed:\n{done.stderr}")
    return seconds, peak


def interleaved_medians_ms(
    calls: dict[str, Callable[[], object]], seconds: float = 8, turn_seconds: float = 0.02
) -> dict[str, float]:
    """Short turns in alternating order, so that a busy moment costs all of them the same."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    names, end = list(calls), time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[names[0]]) < 3:
        names.reverse()
        for name in names:
            calls[name]()  # Brings its weights back into the processor's cache.
            turn_end = time.perf_counter() + turn_seconds
            while (started := time.perf_counter()) < turn_end:
                calls[name]()
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * median(values) for name, values in times.items()}


def print_table(rows: list[dict[str, object]]) -> None:
    print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n")
