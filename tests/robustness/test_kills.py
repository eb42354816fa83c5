"""Whole commands, stopped at seeded random moments and then given again."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from dataclasses import replace

import pytest

import edge_derm
from edge_derm.cli.app import main
from edge_derm.data.download import catalogue, isic_archive
from edge_derm.errors import UserError
from tests.data.download.test_fetch import IDS, assert_whole, jpeg
from tests.robustness.tiny import TINY_FLAGS, assert_same_run

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])]

# With the libraries loaded beforehand, the moments fall into the work, and not into imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [f"edge_derm.{name}" for name in ("workflows.shrink", "quantization.retries", "targets.onnx")]
)


def exit_code_of(command):
    """`export` gives 3 after writing a model that is no better than chance, as the tiny one is."""
    return 3 if command == "export" else 0


def _command(arguments, environment, log, server, ready):
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    if server:
        isic_archive.SEARCH_URL = f"{server}/search/"
        sets = catalogue.CATALOGUE
        sets["ham10000"] = replace(sets["ham10000"], masks_url=f"{server}/masks")
    sys.argv = ["edge-derm", *map(str, arguments)]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ready.send(True)
    main()


class Commands:
    def __init__(self, folder, stop):
        self.log, self.stop, self.server = folder / "log", stop, None
        self.moments = random.Random(int(stop))

    def start(self, *arguments):
        ready, tell = PROCESSES.Pipe(duplex=False)
        values = arguments, dict(os.environ), self.log, self.server, tell
        process = PROCESSES.Process(target=_command, args=values)
        process.start()
        assert ready.poll(300)
        return process

    def finish(self, *arguments):
        """How many seconds it took."""
        process, started = self.start(*arguments), time.monotonic()
        process.join()
        assert process.exitcode == exit_code_of(arguments[0]), self.log.read_text(encoding="utf-8")
        return time.monotonic() - started

    def interrupt(self, seconds, *arguments):
        process = self.start(*arguments)
        process.join(self.moments.uniform(0.02, seconds))
        if process.is_alive():
            os.kill(process.pid, self.stop)
        process.join()
        expected = exit_code_of(arguments[0]), 130, -self.stop
        assert process.exitcode in expected, self.log.read_text(encoding="utf-8")


@pytest.fixture
def commands(tmp_path, stop, cache):
    return Commands(tmp_path, stop)


def assert_finished_or_refused(run, whole):
    if (run / "run.json").exists():
        assert edge_derm.evaluate(run).auc == edge_derm.evaluate(whole).auc
    else:
        with pytest.raises(UserError, match=r"not finished|is not a run|does not exist"):
            edge_derm.load(run)


def test_train(commands, few_lesions, cache, tmp_path):
    train = "train", few_lesions, *TINY_FLAGS, "--epochs", 3, "--resume", "--out"
    seconds = commands.finish(*train, whole := tmp_path / "whole")
    for attempt in range(6):
        shutil.rmtree(cache)
        for _ in range(3):
            commands.interrupt(seconds, *train, run := tmp_path / str(attempt))
            assert_finished_or_refused(run, whole)
        commands.finish(*train, run)
        assert_same_run(run, whole)


def test_export(commands, run):
    export = "export", run, "--target", "onnx-int8", "--ptq", "--budget"
    export += ("auc=1,sensitivity=1,specificity=1",)
    seconds = commands.finish(*export)
    before = {file: file.read_bytes() for file in run.rglob("[!.]*.*")}
    for _ in range(10):
        commands.interrupt(seconds, *export)
        assert {file: file.read_bytes() for file in run.rglob("[!.]*.*")} == before


def test_shrink(commands, tiny_run, tmp_path):
    shrink = "shrink", tiny_run, "--student", "timm/test_resnet:32", "--target", "onnx"
    shrink += "--epochs", 3, "--no-pretrained", "--out"
    seconds = commands.finish(*shrink, whole := tmp_path / "whole")
    for attempt in range(3):
        run = tmp_path / str(attempt)
        for _ in range(3):
            if not (run / "run.json").exists():
                commands.interrupt(seconds, *shrink, run)
                assert_finished_or_refused(run, whole)
        if not (run / "run.json").exists():
            commands.finish(*shrink, run)
        for name in ("weights.safetensors", "split.csv"):
            assert (run / name).read_bytes() == (whole / name).read_bytes()
        assert json.loads((run / "shrink.json").read_bytes())["candidates"][0]["epochs"] == 3


def test_fetch(commands, archive, tmp_path):
    commands.server = archive.url
    archive.faults = {path: ["slow"] * 1000 for path in archive.files}
    fetch = "data", "fetch", "ham10000", "--out"
    seconds = commands.finish(*fetch, tmp_path / "whole")
    for attempt in range(5):
        for _ in range(3):
            commands.interrupt(seconds / 2, *fetch, data := tmp_path / str(attempt))
            assert all(image.read_bytes() == jpeg(image.stem) for image in data.glob("[!.]*.jpg"))
            assert len(list(data.glob("masks/*/*"))) in (0, len(IDS))
        commands.finish(*fetch, data)
        assert_whole(data)
        assert edge_derm.check_data(data).masks == len(IDS)


def test_two_commands_at_once_survive_the_end_of_a_third(commands, few_lesions, tiny_run, tmp_path):
    train = "train", few_lesions, *TINY_FLAGS, "--out"
    rivals = [commands.start(*train, tmp_path / "run") for _ in range(2)]
    commands.interrupt(0.5, *train, tmp_path / "other")
    for process in rivals:
        process.join()
    assert sorted(process.exitcode for process in rivals) == [0, 2]
    assert_finished_or_refused(tmp_path / "run", tiny_run)

    exports = [commands.start("export", tmp_path / "run", "--target", "onnx") for _ in range(2)]
    for process in exports:
        process.join()
    assert [process.exitcode for process in exports] == [exit_code_of("export")] * 2
    (file,) = (tmp_path / "run/exports").iterdir()
    assert edge_derm.check(file).changed_decisions == 0
