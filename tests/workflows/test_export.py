"""Plans, trying harder, and models that cannot be exported. ONNX converts fastest."""

import json

import pytest

import edge_derm
from edge_derm.errors import UserError
from edge_derm.quantization.pipeline import Quantization
from edge_derm.quantization.quantizers import range_parameter
from edge_derm.system.toml_files import bundled_names
from edge_derm.targets.release_plan import read_plan

TINY = {"size": 32, "pretrained": False, "batch_size": 16, "epochs": 4}
LOOSE = "auc=1,sensitivity=1,specificity=1"


@pytest.fixture(scope="module")
def run(lesions, tmp_path_factory):
    out = tmp_path_factory.mktemp("export") / "run"
    return edge_derm.train(lesions, model="timm/test_resnet", out=out, **TINY).run


def test_the_bundled_plans():
    plans = {name: read_plan(name) for name in bundled_names("export")}
    assert list(plans) == ["jetson-nano", "jetson-orin", "phone"]
    nano = plans["jetson-nano"]
    assert (nano.targets, nano.tensorrt_version) == (["tensorrt-fp16"], "8.2")


def test_a_plan_ends_with_one_table_and_rejects_a_file_that_is_too_large(run, cli, tmp_path):
    (tmp_path / "my.toml").write_text(
        'targets = ["onnx", "onnx-int8"]\nmax_size_mb = 1\nbudget.auc = 0.5', encoding="utf-8"
    )
    done = cli(
        "export",
        run,
        "--plan",
        "my.toml",
        "--ptq",
        "--out",
        "out",
        "--budget",
        "sensitivity=1,specificity=1",
    )
    assert done.returncode == 1, done.stderr
    assert "over the plan's 1" in done.stdout
    large, small = (line.split() for line in done.stdout.splitlines()[-2:])
    assert (large[:2], small[0]) == (["onnx", "fail"], "onnx-int8")
    (file,) = (tmp_path / "out").iterdir()
    assert edge_derm.load(file).info.gate.budget == {"auc": 0.5, "sensitivity": 1, "specificity": 1}

    checked = json.loads(cli("check", file, "--run", run, "--json").stdout)
    assert checked["runtime"].startswith("ONNX Runtime")
    assert edge_derm.evaluate(file, run=run).auc == checked["exported"]["auc"]


@pytest.fixture
def spoiled_range(monkeypatch):
    """One layer's output is rounded far too coarsely, which no QAT can mend."""
    calibrate = Quantization.calibrate

    def spoiled(self, device):
        calibrate(self, device)
        range_parameter(self.fake_quant.layers["backbone.conv1.0"].output_quantizers[0]).data *= 512

    monkeypatch.setattr(Quantization, "calibrate", spoiled)


@pytest.mark.usefixtures("spoiled_range")
def test_over_budget_it_trains_longer_and_keeps_everything_int8(run, tmp_path, caplog, monkeypatch):
    epochs = []
    monkeypatch.setattr(Quantization, "train", lambda _self, count, **_: epochs.append(count))
    file = edge_derm.export(run, target="onnx-int8", explain=True, out=tmp_path)
    assert epochs[0] < epochs[1]
    assert not file.left_in_float
    assert edge_derm.load(file).info.quantization == "ptq", "QAT changed nothing."
    assert next(iter(file.layer_errors)) == "backbone.conv1.0"
    assert "--allow-float" in caplog.text


@pytest.mark.usefixtures("spoiled_range")
def test_with_ptq_the_gate_alone_finds_the_drop(run, tmp_path, monkeypatch):
    monkeypatch.delattr(Quantization, "validation_probabilities")
    file = edge_derm.export(run, target="onnx-int8", ptq=True, out=tmp_path)
    assert file.verdict == "fail"
    assert file.file.parent.name == "rejected"


def test_a_file_says_qat_when_qats_weights_were_kept(run, tmp_path, monkeypatch):
    calibrate = Quantization.calibrate

    def with_a_bias(self, device):
        calibrate(self, device)
        self.fake_quant.layers["head"].module.bias.data[1] += 0.3

    monkeypatch.setattr(Quantization, "calibrate", with_a_bias)
    file = edge_derm.export(run, target="onnx-int8", out=tmp_path, budget=LOOSE)
    assert edge_derm.load(file).info.quantization == "qat"


@pytest.mark.usefixtures("spoiled_range")
@pytest.mark.parametrize(
    "target",
    [
        "tflite-int8",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("onnx-int8", "tensorrt-int8")),
    ],
)
def test_with_allow_float_the_worst_layer_stays_in_float_and_is_named(run, tmp_path, target):
    file = edge_derm.export(run, target=target, ptq=True, allow_float=True, out=tmp_path)
    assert {"backbone.conv1.0", "backbone.conv1.3"} <= set(file.left_in_float)
    assert list(edge_derm.load(file).info.left_in_float) == file.left_in_float
    assert file.mean_abs_probability_change < 0.02


def test_float_operators_are_named_before_any_calibration(few_lesions, tmp_path, monkeypatch):
    options = TINY | {"epochs": 1, "size": 64}
    run = edge_derm.train(few_lesions, model="timm/test_vit", out=tmp_path / "run", **options)
    with monkeypatch.context() as patch:
        patch.setattr(Quantization, "calibrate", pytest.fail)
        with pytest.raises(UserError, match=r"layer_norm(.|\n)*--allow-float"):
            edge_derm.export(run)
    file = edge_derm.export(run, target="onnx-int8", ptq=True, allow_float=True)
    assert "13 layer_norm" in file.left_in_float


def test_the_pipeline_points_to_shrink(small_run):
    with pytest.raises(UserError, match="edge-derm shrink"):
        edge_derm.export(small_run("ddcnn-f"))


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"plan": "phones"}, 'Did you mean "phone"'),
        ({"plan": "phone", "target": "onnx"}, "not both"),
        ({"target": "onnx", "explain": True}, "int8 target"),
        ({"target": "tensorrt-int8", "tensorrt_version": "7.1"}, "8.2 and later"),
    ],
)
def test_mistakes(run, options, saying):
    with pytest.raises(UserError, match=saying):
        edge_derm.export(run, **options)
