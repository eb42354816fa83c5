"""`bench`: latency, memory, size and accuracy of models, side by side."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from edge_derm import progress
from edge_derm.devices.local import Timing, time_locally
from edge_derm.errors import UserError, require_between, unknown_name
from edge_derm.files import PathLike, Paths, as_paths
from edge_derm.machine import describe_machine
from edge_derm.metadata import notice_for
from edge_derm.metrics.scores import Scores, score
from edge_derm.runs.benchmarks import SavedTiming, save_timing
from edge_derm.runs.folder import Run
from edge_derm.runs.run_images import ImagesNotFound
from edge_derm.runtimes.loading import load
from edge_derm.runtimes.runner import Runner
from edge_derm.workflows.held_out import own_split, run_not_found, run_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measurement(Timing):
    model: Path
    target: str
    runtime: str
    size_bytes: int
    accuracy: Scores | None
    """On the run's test split, if the run and its images are there."""
    fp32_auc: float | None
    """For a file, as its gate measured it on the same images, so that torch is not needed."""


@dataclass(frozen=True)
class Benchmark:
    device: str
    models: list[Measurement]
    notice: str


def _accuracy(path: Path, runner: Runner, source: Run | None, data: list[Path]) -> Scores | None:
    if source is None:
        logger.warning("No accuracy for %s. %s", path, run_not_found(path, runner.info))
        return None
    try:
        images = own_split(source, "test", data)
    except ImagesNotFound as error:
        if data:
            raise
        logger.warning("No accuracy for %s. %s", path, error)
        return None
    probabilities = runner.probabilities_of_all(images.pixels)
    runner.require_numbers(probabilities)
    return score(probabilities, images.truth, runner.threshold)


def _to_save(device: str, runner: Runner, timing: Timing) -> SavedTiming:
    return SavedTiming(
        device=device,
        file=runner.file.name,
        sha256=runner.sha256,
        runtime=runner.runtime,
        threads=timing.threads,
        median_ms=timing.median_ms,
        p90_ms=timing.p90_ms,
        peak_memory_mb=timing.peak_memory_mb,
        measured=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def bench(
    models: Paths,
    *more_models: PathLike,
    device: str = "local",
    threads: int = 1,
    runs: int | None = None,
    run: PathLike | None = None,
    data: Paths | None = None,
) -> Benchmark:
    """Time runs and exported files, one image at a time, from pixels to probabilities.

    Each timing is also saved in the model's run, for its report.
    """
    if device != "local":
        raise unknown_name("device", device, ["local"])
    require_between("--threads", threads, 1, 256)
    require_between("--runs", 1 if runs is None else runs, 1, 10_000_000)
    paths = as_paths(models) + as_paths(more_models)
    if not paths:
        raise UserError("Give at least one run or exported file to time.")
    runners = [load(path) for path in paths]
    # All timing comes first: the threads that scoring starts would stay busy for a while.
    timings = list(
        progress.track((time_locally(path, threads, runs) for path in paths), "Timing", len(paths))
    )

    given_runs = {
        r.info.run_id: path for path, r in zip(paths, runners, strict=True) if path.is_dir()
    }
    machine, measurements = describe_machine(), []
    for path, runner, timing in zip(paths, runners, timings, strict=True):
        info = runner.info
        source = run_of(path, info, Path(run) if run else given_runs.get(info.run_id))
        if source:
            save_timing(source.path, _to_save(machine, runner, timing))
        accuracy = _accuracy(path, runner, source, as_paths(data))
        measurements.append(
            Measurement(
                **vars(timing),
                model=path,
                target=info.target,
                runtime=runner.runtime,
                size_bytes=runner.file.stat().st_size,
                accuracy=accuracy,
                fp32_auc=info.gate.fp32_auc if info.gate else accuracy.auc if accuracy else None,
            )
        )
    return Benchmark(machine, measurements, notice_for(*(r.info.data_kind for r in runners)))
