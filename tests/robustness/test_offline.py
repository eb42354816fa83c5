import os
import subprocess
import sys

import pytest
import timm
from safetensors.torch import save_file

# Noted first, since a library may swallow the error that keeps the attempt from leaving.
MAIN_JOB = """
import socket, sys

def refuse(event, arguments):
    is_lookup = event.startswith(("socket.getaddr", "socket.gethostby", "socket.getname"))
    is_sent = event.startswith(("socket.connect", "socket.send"))
    if is_lookup or (is_sent and arguments[0].family != socket.AF_UNIX):
        with open("attempts", "a") as file:
            print(event, arguments, file=file)
        raise OSError("offline")

sys.addaudithook(refuse)
import edge_derm

data, target = sys.argv[1:]
run = edge_derm.train(data, size=32, epochs=1)
file = edge_derm.export(run, target=target)
edge_derm.check(file)
edge_derm.predict(file, data)
"""


@pytest.mark.parametrize("target", ["onnx", pytest.param("tflite-int8", marks=pytest.mark.slow)])
def test_with_weights_cached_the_main_job_opens_no_connection(few_lesions, tmp_path, target):
    name = "mobilenetv4_conv_small.e2400_r224_in1k"
    repository = tmp_path / "hub" / f"models--timm--{name}"
    for folder in ("refs", "snapshots/0"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("0", encoding="utf-8")
    save_file(timm.create_model(name).state_dict(), repository / "snapshots/0/model.safetensors")
    done = subprocess.run(
        [sys.executable, "-c", MAIN_JOB, few_lesions, target],
        cwd=tmp_path,
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert [file.read_text(encoding="utf-8") for file in tmp_path.glob("attempts")] == []
