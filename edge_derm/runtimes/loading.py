"""Picks the runtime for a model, and imports only that one."""

import logging
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_derm.errors import UserError, require_between
from edge_derm.runtimes.file_runner import ForeignFile
from edge_derm.runtimes.runner import Runner
from edge_derm.system.files import PathLike, require_fetched
from edge_derm.system.installation import require_pytorch
from edge_derm.system.threads import choose_wait_policy

if TYPE_CHECKING:
    from edge_derm.runtimes.foreign.spec import Spec

logger = logging.getLogger(__name__)

SpecLike = PathLike | Mapping[str, Any]
"""A TOML file that describes another tool's model, or the same keys in a dict."""

_RUNNERS = {
    ".tflite": "edge_derm.runtimes.litert:open_tflite",
    ".onnx": "edge_derm.runtimes.onnx_runtime:open_onnx",
}


def load(model: PathLike, threads: int | None = None, *, spec: SpecLike | None = None) -> Runner:
    """Open a run folder, an exported file, or with `spec` any TFLite or ONNX classifier.

    Args:
        model: A run folder, or a .tflite or .onnx file. A loaded model is returned as it is.
        threads: How many CPU threads to use. For a run, this sets it for all of torch.
        spec: For a file from another tool: a TOML file or a dict with its classes, mean, std,
            outputs and threshold.

    Returns:
        A runner with `.predict(paths_or_images)`, `.classes`, `.threshold`, `.size` and `.info`.
        It can be passed wherever its path is taken. For a run, `.module` is the FP32
        `torch.nn.Module`.

    Raises:
        UserError: If the model is missing or damaged, lacks a spec or does not fit it, or needs
            a runtime that is not installed.
    """
    require_between("threads", threads, 1, 256)
    return load_each([model], spec, threads)[0]


def load_each(
    models: Sequence[PathLike],
    spec: SpecLike | Sequence[SpecLike] | None,
    threads: int | None = None,
) -> list[Runner]:
    """`spec` is for all the files from other tools, or is a list with one for each of them."""
    specs: list[Any]
    specs = list(spec) if isinstance(spec, list | tuple) else [] if spec is None else [spec]
    if specs:
        from edge_derm.runtimes.foreign.spec import read_spec

        specs = list(map(read_spec, specs))
    runners: list[Runner] = []
    for model in models:
        used = sum(runner.is_foreign for runner in runners) if len(specs) > 1 else 0
        try:
            runners.append(runner := open_model(model, threads, next(iter(specs[used:]), None)))
        except ForeignFile:
            from edge_derm.runtimes.foreign.starter import spec_needed

            raise spec_needed(Path(model)) from None
        if runner.defect:
            logger.warning("%s: %s", Path(model), runner.defect)
    require_specs_used(len(specs), sum(runner.is_foreign for runner in runners))
    return runners


def require_specs_used(specs: int, foreign_files: int) -> None:
    if specs and not foreign_files:
        raise UserError(
            "--spec is for a file from another tool. Runs and edge-derm's own files know their "
            "classes and threshold.\nLeave --spec out."
        )
    if specs > foreign_files:
        raise UserError(
            f"There are {specs} specs for {foreign_files} files from other tools.\n"
            "Give one for all of them, or one for each."
        )


def _open_foreign(path: Path, threads: int | None, spec: "SpecLike | Spec | None") -> Runner:
    if spec is None:
        raise ForeignFile(
            f"{path} has no classes or threshold in it, since edge-derm did not export it.\n"
            "Give a file from `edge-derm export`."
        )

    from edge_derm.runtimes.foreign.runner import ForeignRunner
    from edge_derm.runtimes.foreign.spec import read_spec

    return ForeignRunner(path, read_spec(spec), threads)


def open_model(
    model: PathLike, threads: int | None = None, spec: "SpecLike | Spec | None" = None
) -> Runner:
    """As `load`, for a caller that itself reports a defect, and a spec that was not needed."""
    if isinstance(model, Runner):
        if not (threads or (spec and model.is_foreign)):
            return model
        spec = spec or getattr(model, "spec", None)
    path = Path(model)
    if path.is_dir():
        from edge_derm.runs.folder import open_run

        run = open_run(path)
        require_pytorch(f"Running the run {path}, unlike its exported files,")
        choose_wait_policy()

        from edge_derm.runtimes.pytorch import TorchRunner

        return TorchRunner(run, threads)
    if not path.is_file():
        raise UserError(f"{path} does not exist.\nGive a run folder, or a .tflite or .onnx file.")
    require_fetched(path, content := path.read_bytes())
    runner = _RUNNERS.get(path.suffix.lower(), _RUNNERS[".tflite"])
    try:
        opener: Callable[[Path, bytes, int | None], Runner] = pkgutil.resolve_name(runner)
        with suppress(ForeignFile):
            return opener(path, content, threads)
        return _open_foreign(path, threads, spec)
    except ImportError as error:
        if (error.name or "").startswith("edge_derm"):
            raise
        raise UserError(f"{path} needs a runtime that is not installed: {error}") from error


def exported_files(run: Path) -> list[Path]:
    from edge_derm.runs.folder import EXPORTS

    return sorted(file for file in (run / EXPORTS).glob("[!.]*") if file.suffix in _RUNNERS)
