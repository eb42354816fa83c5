import socket
import subprocess

import numpy as np
import pytest

import edge_derm
from edge_derm.evaluation.selection import own_split
from edge_derm.models.registry import DDCNN_F, MODELS
from edge_derm.quantization.pipeline import CalibrationSizes
from edge_derm.runs.folder import open_run
from edge_derm.targets.registry import TARGETS
from edge_derm.targets.tflite.contract import is_one_xnnpack_partition

LARGEST_ERROR = {"fp32": 1e-4, "fp16": 1e-2}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("network", ["zoo", "small_hybrid"])
def test_each_kind_of_layer_matches_pytorch(request, network, target, monkeypatch):
    exports = request.getfixturevalue(network)
    with monkeypatch.context() as patch:
        if network == "small_hybrid":  # As litert-torch does for a graph of the real one's size.
            patch.setenv("LAYOUT_OPTIMIZE_PARTITIONER", "GREEDY")
        # Nothing is installed or fetched on the way.
        patch.setattr(socket.socket, "connect", pytest.fail)
        patch.setattr(subprocess, "check_call", pytest.fail)
        errors = np.abs(exports.probabilities(target) - exports.expected)
    assert exports.expected[:, 1].std() > 0.1
    if limit := LARGEST_ERROR.get(TARGETS[target].precision):
        assert errors.max() < limit
    else:
        assert errors.mean() < 0.025


def test_what_a_transformer_leaves_in_float_is_named(small_hybrid):
    fake_quant = small_hybrid.fake_quant("tflite-int8")
    assert {"3 layer_norm", "2 matmul", "1 gelu"} <= set(fake_quant.float_operations)
    assert not fake_quant.float_layers


@pytest.mark.slow
@pytest.mark.parametrize("model", sorted(MODELS.keys() - {DDCNN_F, "hybrid-unmasked"}))
def test_every_model_in_each_format_as_float_and_as_int8(small_run, model, tmp_path, monkeypatch):
    """The other targets differ from these by layer, and `hybrid` contains `hybrid-unmasked`."""
    monkeypatch.setattr(CalibrationSizes, "for_size", lambda _work: CalibrationSizes(128))
    run = small_run(model)
    plan = {"targets": ["tflite-int8", "tflite-fp32", "onnx", "tensorrt-int8"]}
    release = edge_derm.export(run, plan=plan, ptq=True, out=tmp_path)
    pixels = own_split(open_run(run.run), "val").pixels[:]
    expected = edge_derm.load(run).probabilities(pixels)
    for file in release.files:
        errors = np.abs(edge_derm.load(file).probabilities(pixels) - expected)
        if limit := LARGEST_ERROR.get(TARGETS[file.target].precision):
            assert errors.max() < limit, file.target
        else:
            assert errors.mean() < 0.02, file.target
            assert bool(file.left_in_float) == model.startswith("hybrid")
            assert all(name[0].isdigit() for name in file.left_in_float), "No layer is among them."
    if not model.startswith("hybrid"):
        assert is_one_xnnpack_partition(release.files[0].file.read_bytes())
