"""Two CPU processes on loopback."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading

import pytest
import torch
from torch import distributed

import edge_derm
from edge_derm.system.machine import usable_cores
from edge_derm.training.compute import distributed as module

TINY = {"model": "timm/test_resnet", "size": 32, "pretrained": False, "batch_size": 16, "epochs": 3}
FLAGS = [
    "--model",
    "timm/test_resnet",
    "--size",
    "32",
    "--no-pretrained",
    "--batch-size",
    "16",
    "--epochs",
    "3",
]


def record_of(run):
    return json.loads((run / "run.json").read_bytes())


@pytest.fixture(scope="module")
def by_two(lesions, tmp_path_factory):
    out = tmp_path_factory.mktemp("two") / "run"
    with pytest.MonkeyPatch.context() as patch:
        (temporary := out.with_name("José García")).mkdir()
        patch.setattr("tempfile.tempdir", str(temporary))
        return edge_derm.train(lesions, devices=2, device="cpu", out=out, **TINY)


def test_two_processes_learn_and_count_each_validation_image_once(by_two):
    single = edge_derm.evaluate(by_two, split="val")
    assert by_two.validation.images == single.images
    assert by_two.validation.brier_score == pytest.approx(single.brier_score, abs=1e-6)
    history = json.loads((by_two.run / "history.json").read_bytes())
    assert history[by_two.best_epoch - 1]["validation_score"] == pytest.approx(single.auc)
    assert single.auc_interval[0] > 0.5
    assert "2 processes" in record_of(by_two.run)["hardware"]
    assert "WORLD_SIZE" not in os.environ


@pytest.mark.slow
def test_torchrun_over_two_machines_with_no_shared_disk_gives_the_same_run(
    lesions, by_two, tmp_path
):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    machines, cores = [], sorted(os.sched_getaffinity(0))
    # As many threads as each process of `by_two` has, since their number changes the rounding.
    threads = max(1, usable_cores() // 2)
    for rank, own_cores in (("0", cores[:threads]), ("1", cores[-threads:])):
        (tmp_path / rank).mkdir()
        launcher = f"--nnodes 2 --node-rank {rank} --master-addr 127.0.0.1 --master-port {port}"
        command = ["-m", "edge_derm", "train", str(lesions), *FLAGS, "--out", "run", "--json"]
        own = {"EDGE_DERM_CACHE": str(tmp_path / f"cache{rank}"), "GLOO_SOCKET_IFNAME": "lo"}
        machines.append(
            subprocess.Popen(
                [sys.executable, "-m", "torch.distributed.run", *launcher.split(), *command],
                cwd=tmp_path / rank,
                env=os.environ | own,
                stdout=subprocess.PIPE,
            )
        )
        os.sched_setaffinity(machines[-1].pid, own_cores)
    first, second = (machine.communicate(timeout=280)[0] for machine in machines)
    assert [machine.returncode for machine in machines] == [0, 0]
    assert (second, list((tmp_path / "1").iterdir())) == (b"", [])
    assert json.loads(first)["validation"]["auc"] == by_two.validation.auc
    assert record_of(tmp_path / "0/run")["id"] == record_of(by_two.run)["id"]


@pytest.mark.parametrize("count", [1, 7, 116])
def test_three_processes_get_each_row_once(count, monkeypatch):
    monkeypatch.setattr(distributed, "all_gather_object", lambda _parts, _own: None)
    given = []

    def work(rows):
        given.extend(rows)
        return [torch.zeros(1)]

    for rank in range(3):
        dist = module.single_process("cpu")
        dist.rank, dist.world_size = rank, 3
        dist.map_rows(count, work)
    assert given == list(range(count))


def test_starting_a_process_group_leaves_fabrics_logger_as_it_was(caplog):
    caplog.set_level("DEBUG", "lightning_fabric")
    module.single_process("cpu")
    assert logging.getLogger("lightning_fabric").level == logging.DEBUG


def test_a_worker_that_dies_ends_the_job_with_its_log(tmp_path, monkeypatch, caplog):
    """Rank 0 would otherwise wait for the process group's timeout."""
    log = tmp_path / "log"
    with log.open("wb") as output:
        dead, waiting = (
            subprocess.Popen([sys.executable, "-c", code], stderr=output)
            for code in ("raise MemoryError('no room')", "import time; time.sleep(60)")
        )
    monkeypatch.setattr(module, "_GRACE_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(os, "_exit", sys.exit)
        with pytest.raises(SystemExit, match="2"):
            module._watch([dead, waiting], log, threading.Event())
    assert "MemoryError: no room" in caplog.text
    assert waiting.wait() != 0
