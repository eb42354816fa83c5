"""Devices made of folders and small programs."""

import os
import shlex
import shutil
import time
from pathlib import Path

import psutil
import pytest

STAND_INS = Path(__file__).parent / "stand_ins"


def needed(program):
    """CI installs everything, so a skip there would only hide a fault."""
    found = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {program}.")


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    path.chmod(0o755)


def assert_cleared(folder, pid_file):
    """A device that was cut off clears up by itself, a moment later."""

    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids = pid_file.read_text(encoding="utf-8").split() if pid_file.exists() else []
    deadline = time.monotonic() + 10
    while left := [*folder.iterdir(), *filter(is_running, pids)]:
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


class SimulatedBoard:
    def __init__(self, address, home, login):
        self.address, self.home, self._login = address, home, login
        (home / "tmp").mkdir(parents=True)
        login.write_text(f"cd {shlex.quote(str(home))}; printf 'Welcome'\n", encoding="utf-8")
        self.set(HOME=str(home), TMPDIR=str(home / "tmp"), PATH=f"{home / 'bin'}:/usr/bin:/bin")
        self.set(OMP_NUM_THREADS="1")

    def at_login(self, line):
        with self._login.open("a", encoding="utf-8") as file:
            print(line, file=file)

    def set(self, **variables):
        for name, value in variables.items():
            self.at_login(f"export {name}={shlex.quote(value)}")

    def program(self, name, script):
        write_program(self.home / "bin" / name, f'echo $$ >>"$HOME/pids"\n{script}')

    def assert_left_as_found(self):
        assert_cleared(self.home / "tmp", self.home / "pids")
