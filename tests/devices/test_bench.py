"""`bench` on this machine, and TensorRT's engines in the other commands."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import onnx
import onnx.parser
import pytest

import edge_derm
from edge_derm.errors import UserError
from edge_derm.runs.benchmarks import save_timing, saved_timings
from tests.apk.model_edits import as_foreign


@pytest.fixture
def their_onnx(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 13]>
        g (float[N, 3, 8, 8] x) => (float[N, 3] y) { y = ReduceMean<axes=[2, 3], keepdims=0>(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "=1+1 | <b>.onnx")
    return tmp_path / "=1+1 | <b>.onnx"


@pytest.mark.slow
def test_speed_up_and_comparison_use_the_saved_results(run, exported, cli):
    (fp32,) = edge_derm.bench(exported("onnx"), runs=5, gate=False).models
    save_timing(run, replace(fp32, device="Another board", median_ms=1000))
    done = cli("bench", exported("tflite-int8"), "--runs", 5, "--compare", "--json")
    result = json.loads(done.stdout)
    (int8,) = result["models"]
    assert int8["speed_up"] == pytest.approx(fp32.median_ms / int8["median_ms"])
    assert {t["device"] for t in result["earlier"]} == {"Another board", result["device"]}
    assert (int8["noisy"], int8["verdict"]) == (True, int8["gate"]["verdict"])
    assert [t.speed_up for t in saved_timings(run) if t.speed_up] == [int8["speed_up"]]


@pytest.mark.slow
def test_gating_a_file_keeps_torch_out_and_a_kept_reference_gives_the_same(exported, tmp_path):
    code = (
        "import edge_derm, sys\n"
        "a, b = (edge_derm.bench(sys.argv[1], runs=1).models[0].gate for _ in 'ab')\n"
        "assert a == b and a.mean_abs_probability_change < 1e-4 and 'torch' not in sys.modules"
    )
    environment = os.environ | {"EDGE_DERM_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code, exported("onnx")], env=environment, check=True)


def test_other_peoples_files_are_timed_and_their_names_stay_text(
    exported, their_onnx, cli, tmp_path
):
    theirs = as_foreign(exported("tflite-int8"), tmp_path / "theirs.tflite")
    done = cli("bench", their_onnx, theirs, "--runs", 3, "--format", "csv", "--max-latency", 1e4)
    first, second = csv.DictReader(done.stdout.splitlines())
    assert (done.returncode, first["file"], second["runs"]) == (0, f"'{their_onnx.name}", "3")
    assert (second["device"] != "", second["accuracy.auc"]) == (True, "")

    done = cli("bench", their_onnx, "--runs", 3, "--format", "markdown", "--max-latency", 1e-5)
    assert r"|  | =1+1 \| \<b\>.onnx |" in done.stdout
    assert (done.returncode, "over --max-latency" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"device": "abd"}, 'Did you mean "adb"'),
        ({"backend": "npu"}, "Unknown backend"),
        ({"threads": [1, 0]}, "--threads must be"),
        ({"runs": 5, "sustained": True}, "not both"),
        ({"python": "python3"}, "goes with --device ssh"),
        ({"benchmark_model": "x"}, "goes with --device adb"),
        ({"engine_out": "x", "backend": "cpu"}, "--engine-out needs"),
    ],
)
def test_mistakes(their_onnx, options, saying):
    with pytest.raises(UserError, match=saying):
        edge_derm.bench(their_onnx, **options)


@pytest.fixture
def with_gpu(gpu):
    paths = [gpu["PYTHONPATH"], *filter(None, [os.environ.get("PYTHONPATH")])]
    return gpu | {"PYTHONPATH": os.pathsep.join(paths)}


def test_the_board_itself_builds_an_engine_for_any_batch_size(with_gpu, their_onnx, cli):
    done = cli("bench", their_onnx, "--runs", 1, **with_gpu)
    assert "TensorRT 10.3.0 on Stand-in Orin" in done.stdout, done.stderr


def test_predict_runs_an_engine_that_is_built_once_for_each_gpu_and_version(
    with_gpu, exported, lesions, cli, tmp_path
):
    file, image = exported("tensorrt-fp16"), next((lesions / "images").iterdir())
    expected = edge_derm.load(file).predict(image)[0].probabilities

    def melanoma(**changes):
        environment = with_gpu | {"EDGE_DERM_CACHE": str(tmp_path)} | changes
        done = cli("predict", file, image, "--json", **environment)
        return json.loads(done.stdout)[0]["probabilities"]["melanoma"]

    for changes in ({}, {"STAND_IN_TENSORRT": "8.5.2"}, {"STAND_IN_NANO": "1"}):
        assert melanoma(**changes) == pytest.approx(expected["melanoma"], abs=1e-3)
    assert melanoma(STAND_IN_FAULT="swap") == pytest.approx(expected["other"], abs=1e-3)
    assert melanoma(STAND_IN_FAULT="swap", CUDA_VISIBLE_DEVICES="-1") == expected["melanoma"]
    assert len((tmp_path / "builds").read_text(encoding="utf-8").splitlines()) == 3


@pytest.mark.slow
def test_export_check_and_evaluate_judge_the_engine(with_gpu, run, cli, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    export = ("export", copy, "--target", "tensorrt-fp16", "--json")
    good = json.loads(cli(*export, **with_gpu).stdout)
    assert edge_derm.load(good["file"]).info.gate.runtime == "TensorRT 10.3.0 on Stand-in Orin"

    wrong = with_gpu | {"STAND_IN_FAULT": "swap"}
    assert cli("check", good["file"], **wrong).returncode == 1
    evaluated = json.loads(cli("evaluate", good["file"], "--json", **wrong).stdout)
    assert evaluated["auc"] == pytest.approx(1 - good["exported"]["auc"], abs=0.01)
