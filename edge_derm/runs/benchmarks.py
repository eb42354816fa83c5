"""`benchmarks/`: the latest timing of each of a run's models on each device, for the report."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from edge_derm.files import write_whole

logger = logging.getLogger(__name__)

BENCHMARKS = "benchmarks"


@dataclass(frozen=True)
class SavedTiming:
    device: str
    file: str
    sha256: str
    """Of the file that was timed, since a later export can take its name."""
    runtime: str
    threads: int
    median_ms: float
    p90_ms: float
    peak_memory_mb: float | None
    measured: str


def save_timing(run: Path, timing: SavedTiming) -> None:
    key = f"{timing.device} {timing.file} {timing.runtime} {timing.threads}"
    name = hashlib.sha256(key.encode("utf-8", "replace")).hexdigest()[:16]
    try:
        write_whole(
            run / BENCHMARKS / f"{name}.json", json.dumps(asdict(timing), indent=1).encode()
        )
    except OSError as error:
        logger.warning("The timing is not saved in %s for its report: %s.", run, error.strerror)


def saved_timings(run: Path) -> list[SavedTiming]:
    timings = []
    for path in (run / BENCHMARKS).glob("[!.]*.json"):
        try:
            timings.append(TypeAdapter(SavedTiming).validate_json(path.read_bytes()))
        except (OSError, ValueError):
            logger.warning("Left out %s, which is damaged. Delete it, or run `bench` again.", path)
    return sorted(timings, key=lambda timing: (timing.device, timing.threads, -timing.median_ms))
