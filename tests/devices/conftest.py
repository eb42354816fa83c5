"""A small run with its files, a real sshd on loopback, and stand-ins for a Jetson's programs."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import edge_derm
from tests.devices.simulated import STAND_INS, SimulatedBoard, needed, write_program


@pytest.fixture(scope="session")
def recorded(pytestconfig):
    default = "../shared/devices/recorded"
    folder = pytestconfig.rootpath / os.environ.get("EDGE_DERM_TEST_RECORDED", default)
    if not folder.is_dir():
        pytest.skip("The devices' recorded output is not here. Set EDGE_DERM_TEST_RECORDED.")
    return folder.resolve()


@pytest.fixture(scope="session")
def tiny_run(lesions, tmp_path_factory):
    options = {"size": 32, "pretrained": False, "batch_size": 16, "epochs": 2}
    out = tmp_path_factory.mktemp("tiny") / "run"
    return edge_derm.train(lesions, model="timm/test_resnet", out=out, **options).run


@pytest.fixture(scope="session")
def exported(tiny_run):
    @cache
    def file(target, tensorrt_version=None):
        budget = "auc=0.05,sensitivity=0.2,specificity=0.2"
        return edge_derm.export(
            tiny_run, target=target, ptq=True, tensorrt_version=tensorrt_version, budget=budget
        ).file

    return file


@pytest.fixture
def run(tiny_run):
    """With nothing measured yet."""
    shutil.rmtree(tiny_run / "benchmarks", ignore_errors=True)
    return tiny_run


@pytest.fixture(scope="session")
def _gpu_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    flags = ["-shared", "-fPIC", "-o", folder / "libcuda.so.1"]
    subprocess.run([needed("gcc"), *flags, STAND_INS / "cuda.c"], check=True)
    shutil.copy(STAND_INS / "tensorrt.py", folder)
    return folder


@pytest.fixture
def gpu(_gpu_folder, tmp_path, monkeypatch):
    """The environment of a process that has TensorRT and a GPU."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return {
        "PYTHONPATH": str(_gpu_folder),
        "LD_LIBRARY_PATH": str(_gpu_folder),
        "STAND_IN_TENSORRT": "10.3.0",
        "STAND_IN_BUILDS": str(tmp_path / "builds"),
    }


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """Its folder and port. Each login first reads the folder's file `login`."""
    program, folder = needed("sshd"), tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        PermitUserRC no
        SetEnv HOME={folder}
        ForceCommand . {folder}/login; eval "exec $SSH_ORIGINAL_COMMAND"
    """
    (folder / "config").write_text(settings, encoding="utf-8")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    command = [program, "-D", "-E", folder / "log", "-f", folder / "config"]
    with subprocess.Popen(command) as server:
        try:
            scan = ["ssh", "-F", "none", "-o", "ConnectionAttempts=20", "-o", "BatchMode=yes"]
            scan += ["-o", f"UserKnownHostsFile={folder}/known", "-o", "StrictHostKeyChecking=no"]
            scan += ["-o", "PubkeyAuthentication=no", "-p", str(port), "127.0.0.1"]
            subprocess.run(scan, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            assert (folder / "known").exists(), (folder / "log").read_text(encoding="utf-8")
            yield folder, port
        finally:
            server.terminate()


@pytest.fixture
def board(sshd, tmp_path, monkeypatch):
    """A Linux board with this Python's LiteRT and ONNX Runtime, but without edge-derm."""
    server, port = sshd
    home = tmp_path / "board's $(home)"
    board = SimulatedBoard(f"ssh://{getpass.getuser()}@127.0.0.1:{port}", home, server / "login")
    write_program(home / "bin" / "python3", f'exec {shlex.quote(sys.executable)} "$@"')
    shutil.copy(server / "known", tmp_path / "known_hosts")
    configuration = f"""
        IdentityFile {server}/user
        IdentitiesOnly yes
        UserKnownHostsFile {tmp_path}/known_hosts
        StrictHostKeyChecking no
    """
    (tmp_path / "ssh_config").write_text(configuration, encoding="utf-8")
    # ssh takes no other home folder than the account's, so it is told its configuration.
    real = f'{needed("ssh")} -F {tmp_path}/ssh_config "$@"'
    write_program(tmp_path / "bin" / "ssh", f"echo $$ >{tmp_path}/ssh.pid; exec {real}")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    yield board
    board.assert_left_as_found()


@pytest.fixture
def jetson(board, gpu, recorded):
    board.set(**gpu, RECORDED=str(recorded))
    release = '[ "$1" = /etc/nv_tegra_release ] && set -- "$RECORDED/nv_tegra_release-r36.txt"'
    board.program("cat", f'{release}\nexec /bin/cat "$@"')
    board.program("nvpmodel", '[ "$*" = -q ] && cat "$RECORDED/nvpmodel-orin-nano.txt"')
    board.program("jetson_clocks", 'echo "Error: Run this script as a root user"; exit 1')
    board.program("trtexec", f'exec python3 -S {STAND_INS / "trtexec.py"} "$@"')
    line = 'echo "$(cat "$RECORDED/tegrastats-orin-nx.txt")"'
    board.program("tegrastats", f'[ "$1" = --interval ] && while :; do {line}; sleep 0.05; done')
    return board
