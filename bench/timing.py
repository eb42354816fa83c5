"""How the benchmarks time things side by side, and print them."""

import time
from collections.abc import Callable
from statistics import median

from tabulate import tabulate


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
