"""Facts about the machine that this process runs on, and its rank in a job of torchrun."""

import os
import platform
import re
import sys
from pathlib import Path


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _linux_field(file: str, name: str) -> str | None:
    text = (
        Path(file).read_text(encoding="utf-8", errors="replace") if sys.platform == "linux" else ""
    )
    found = re.search(rf"^{name}\s*:\s*(.+)$", text, re.MULTILINE)
    return found[1] if found else None


def describe_machine() -> str:
    processor = _linux_field("/proc/cpuinfo", "(?:model name|Model)") or platform.processor()
    cores = "1 core" if usable_cores() == 1 else f"{usable_cores()} cores"
    return f"{processor} ({platform.system()} {platform.machine()}, {cores})".strip()


def peak_memory_mb() -> float:
    """The most memory that this process has held at once."""
    if sys.platform == "win32":
        import psutil

        return float(psutil.Process().memory_info().peak_wset / 1e6)
    # On Linux, getrusage would count the parent's memory from before this process began.
    if kilobytes := _linux_field("/proc/self/status", "VmHWM"):
        return int(kilobytes.split()[0]) * 1024 / 1e6

    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def is_distributed() -> bool:
    """Whether this process is one of several that torchrun or `train --devices` started."""
    return "LOCAL_WORLD_SIZE" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_worker() -> bool:
    """Whether this is a process other than rank 0, which reads the data and prints the result."""
    return is_distributed() and os.environ["RANK"] != "0"
