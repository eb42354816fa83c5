import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


@pytest.fixture(scope="module")
def _busy_machine():
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            command = ["nice", "-n", "19", "sh", "-c", "while :; do :; done"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        yield


@pytest.mark.usefixtures("_busy_machine")
@pytest.mark.parametrize(("own", "spins"), [({}, False), ({"OMP_WAIT_POLICY": "ACTIVE"}, True)])
def test_on_a_busy_machine_torchs_threads_sleep_unless_the_user_has_chosen(own, spins):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run(
        [sys.executable, "-c", "import edge_derm; edge_derm.shrink"],
        env=others | own | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert "GOMP_SPINCOUNT" in done.stderr
    assert ("GOMP_SPINCOUNT = '0'" not in done.stderr) == spins
