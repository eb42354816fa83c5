"""Chooses how PyTorch's threads wait for each other, by whether other programs are running."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def choose_wait_policy() -> None:
    """Call this before torch is imported, since OpenMP reads its settings only then.

    A waiting thread spins, which is fastest on an idle machine. But where the thread that it waits
    for has no core to run on, spinning makes each operation several times slower than sleeping.
    """
    if sys.platform != "linux" or "torch" in sys.modules:
        return
    import psutil  # Not at the top: `predict` with an exported file would start later.

    with suppress(OSError, psutil.Error):  # A thread may have ended, or /proc may be hidden.
        # At this instant. A load average would still count the command that has just ended.
        running = Path("/proc/loadavg").read_text(encoding="ascii").split()[3].partition("/")[0]
        # NumPy's threads spin for a moment after it is imported.
        own = (psutil.Process(thread.id) for thread in psutil.Process().threads())
        others = int(running) - sum(each.status() == psutil.STATUS_RUNNING for each in own)
        # PyTorch starts a thread for each physical core.
        if others + (psutil.cpu_count(logical=False) or 1) > psutil.cpu_count():
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
