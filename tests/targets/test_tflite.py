"""The file contract, read back with LiteRT's own interpreter and schema."""

import json
import zipfile

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image
from torch import nn

import edge_derm
from edge_derm.errors import UserError
from edge_derm.models.inputs import as_images
from edge_derm.quantization.kernels import plain_kernels
from edge_derm.quantization.pipeline import Quantization
from edge_derm.quantization.quantizers import activation_params
from edge_derm.targets.tflite.contract import is_one_xnnpack_partition, require_int8_contract
from edge_derm.targets.tflite.flatbuffer import parse, serialise
from tests.networks import exports_of
from tests.tflite_damage import with_scrambled_weights, with_wrapping_cast


def interpreter_of(content):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def run_bare(content, pixels):
    """As a user would, with no edge-derm."""
    runner = interpreter_of(content).get_signature_runner()
    return np.concatenate([runner(image=one[None])["probabilities"] for one in pixels])


@pytest.fixture(scope="module")
def int8(demo):
    return demo.gate.file.read_bytes()


def test_raw_bytes_in_and_probabilities_out(demo, int8, fp32_export, images):
    pixels = images.validation[:64]
    expected = (
        edge_derm.load(demo.training).module(as_images(pixels)).softmax(dim=1).detach().numpy()
    )
    fp32 = run_bare(fp32_export.file.read_bytes(), pixels)
    assert (pixels.dtype, fp32.dtype) == (np.uint8, np.float32)
    assert np.abs(fp32 - expected).max() < 1e-4
    assert np.abs(run_bare(int8, pixels) - expected).mean() < 0.01


def test_everything_up_to_the_closing_softmax_is_integer(int8):
    interpreter = interpreter_of(int8)
    operators = [node["op_name"] for node in interpreter._get_ops_details()]
    assert operators[0] == "QUANTIZE"
    assert operators[-3:] == ["DEQUANTIZE", "SOFTMAX", "DELEGATE"]
    assert set(operators[1:-3]) == {
        "PAD",
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "ADD",
        "MEAN",
        "FULLY_CONNECTED",
    }
    floats = [
        t["shape"].tolist() for t in interpreter.get_tensor_details() if t["dtype"] == np.float32
    ]
    assert floats == [[1, 2], [1, 2]]


def test_xnnpack_takes_the_network_as_one_partition(int8):
    first, *_, softmax, delegate = interpreter_of(int8)._get_ops_details()
    assert first["outputs"][0] in delegate["inputs"]
    assert list(delegate["outputs"]) == list(softmax["outputs"])


@pytest.mark.parametrize("kernels", list(OpResolverType), ids=lambda kernels: kernels.name)
def test_every_byte_reaches_the_network_exactly(int8, kernels):
    model = parse(int8)
    graph, model.signatureDefs = model.subgraphs[0], []
    graph.operators, graph.outputs = graph.operators[:1], graph.operators[0].outputs
    interpreter = Interpreter(model_content=serialise(model), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    pixels = np.arange(64 * 64 * 3).reshape(1, 64, 64, 3) % 256
    interpreter.set_tensor(graph.inputs[0], pixels.astype(np.uint8))
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(graph.outputs[0]), pixels - 128)


def test_the_built_in_kernels_lose_no_fraction_of_a_pools_offset(zoo, images):
    interpreter = Interpreter(
        model_content=zoo.content("tflite-int8"),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], images.validation[:1])
    interpreter.invoke()
    params = {each["index"]: each["quantization"] for each in interpreter.get_tensor_details()}
    *pools, _last = (op for op in interpreter._get_ops_details() if op["op_name"] == "MEAN")
    assert len(pools) == 2  # The last one drops its axes, and so has another kernel.
    for pool in pools:
        x, y = pool["inputs"][0], pool["outputs"][0]
        (x_scale, x_zero), (y_scale, y_zero) = params[x], params[y]
        assert abs(x_zero * x_scale / y_scale) % 1 < 0.05
        mean = (interpreter.get_tensor(x).astype(float) - x_zero).mean(axis=(1, 2)) * x_scale
        exact = (mean / y_scale + y_zero).clip(-128, 127)
        # The kernel rounds twice, which can cost a quarter of a step beyond the usual half.
        assert np.abs(interpreter.get_tensor(y).ravel() - exact).max() < 0.8


def test_the_file_says_what_it_is(demo, int8):
    model = parse(int8)
    entries = {entry.name: bytes(model.buffers[entry.buffer].data) for entry in model.metadata}
    said = json.loads(entries[b"edge_derm"])
    assert said["classes"] == ["other", "melanoma"]
    assert said["threshold"] == demo.training.threshold
    assert (said["data_kind"], said["data_licence"]) == ("generated", "CC0")
    assert said["gate"]["verdict"] == demo.gate.verdict
    assert said["gate"]["runtime"].startswith("LiteRT")
    assert said["gate"]["sensitivity"] == demo.gate.exported.sensitivity
    assert "nothing clinically" in said["notice"]
    assert "resize" in said["preprocessing"]
    assert entries[b"TFLITE_METADATA"][4:8] == b"M001"
    assert zipfile.ZipFile(demo.gate.file).read("labels.txt") == b"other\nmelanoma\n"
    assert str(demo.training.run.parent).encode() not in int8


def test_a_12_megapixel_photo_gives_the_same_answer_everywhere(demo, fp32_export, tmp_path):
    answers = []
    for source in sorted((demo.data / "images").iterdir())[:12:3]:
        Image.open(source).resize((4000, 3000), Image.Resampling.BICUBIC).save(
            tmp_path / "photo.jpg", quality=92
        )
        by_the_docs = Image.open(tmp_path / "photo.jpg").resize((64, 64), Image.Resampling.BILINEAR)
        answers.append([run_bare(fp32_export.file.read_bytes(), [np.asarray(by_the_docs)])[0, 1]])
        for model in (demo.training, fp32_export):
            answers[-1].append(
                edge_derm.predict(model, tmp_path / "photo.jpg")[0].probabilities["melanoma"]
            )
    assert np.ptp(answers, axis=1).max() < 0.02


def test_the_file_has_the_scales_and_weights_that_qat_trained(zoo):
    fake_quant = zoo.fake_quant("tflite-int8")
    interpreter = Interpreter(model_content=zoo.content("tflite-int8"))
    tensors = [t for t in interpreter.get_tensor_details() if t["dtype"] == np.int8]
    per_tensor = {t["quantization"] for t in tensors}
    assert per_tensor >= set(map(activation_params, fake_quant.activations))
    by_scales = {t["quantization_parameters"]["scales"].tobytes(): t["index"] for t in tensors}
    for layer in fake_quant.layers.values():
        scales = layer.weight_quantizer.get_parameters_for_torch_fq()[2].numpy()
        stored = interpreter.get_tensor(by_scales[scales.tobytes()])
        is_depthwise = getattr(layer.module, "groups", 1) > 1
        with plain_kernels():
            trained = layer.weight_quantizer(layer.module.weight).detach()
        in_file = np.moveaxis(stored, -1 if is_depthwise else 0, 0).reshape(len(scales), -1)
        np.testing.assert_allclose(
            in_file * scales[:, None], trained.movedim(1, -1).flatten(1), rtol=1e-5
        )


def test_a_file_with_other_scales_than_the_trained_ones_is_refused(zoo, monkeypatch):
    fake_quant, content = zoo.fake_quant("tflite-int8"), zoo.content("tflite-int8")
    monkeypatch.setattr(fake_quant.activations[0], "input_range", torch.nn.Parameter(torch.ones(1)))
    with pytest.raises(UserError, match="changed the scales or weights"):
        require_int8_contract(content, fake_quant)


def test_a_file_with_other_weights_than_the_trained_ones_is_refused(zoo):
    damaged = with_scrambled_weights(zoo.content("tflite-int8"))
    with pytest.raises(UserError, match="changed the scales or weights"):
        require_int8_contract(damaged, zoo.fake_quant("tflite-int8"))


def test_a_file_with_one_weight_off_by_one_step_is_refused(zoo):
    model = parse(zoo.content("tflite-int8"))
    graph = model.subgraphs[0]
    buffer = model.buffers[graph.tensors[graph.operators[-3].inputs[1]].buffer]
    buffer.data = np.frombuffer(buffer.data, np.uint8).copy()
    buffer.data[0] ^= 1
    with pytest.raises(UserError, match="changed the scales or weights of 1 layers"):
        require_int8_contract(serialise(model), zoo.fake_quant("tflite-int8"))


def test_a_file_with_another_bias_is_refused(zoo):
    model = parse(zoo.content("tflite-int8"))
    graph = model.subgraphs[0]
    buffer = model.buffers[graph.tensors[graph.operators[-3].inputs[2]].buffer]
    buffer.data = (np.frombuffer(buffer.data, np.int32) * 2 + 9).view(np.uint8)
    with pytest.raises(UserError, match="changed the scales or weights of 1 layers"):
        require_int8_contract(serialise(model), zoo.fake_quant("tflite-int8"))


def test_hard_swish_without_qat_keeps_its_gates_bias_of_equal_values(
    images, tmp_path_factory, monkeypatch
):
    def layers():
        stem, norm, after = (
            nn.Conv2d(3, 16, 3, 2),
            nn.BatchNorm2d(16),
            nn.Conv2d(16, 16, 3, groups=16),
        )
        norm.weight.data = torch.logspace(-1, 1, 16)
        pool = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return [stem, norm, nn.Hardswish(), after, nn.BatchNorm2d(16), nn.ReLU(), *pool]

    monkeypatch.setattr(Quantization, "train", lambda *_, **__: None)
    exports = exports_of(layers, images, tmp_path_factory)
    assert np.abs(exports.probabilities("tflite-int8") - exports.expected).mean() < 0.01


def test_a_file_with_the_wrapping_cast_is_refused(zoo):
    with pytest.raises(UserError, match="CAST"):
        require_int8_contract(
            with_wrapping_cast(zoo.content("tflite-int8")), zoo.fake_quant("tflite-int8")
        )


def test_every_kind_of_layer_is_integer_and_in_one_partition(zoo):
    interpreter = interpreter_of(zoo.content("tflite-int8"))
    assert [node["op_name"] for node in interpreter._get_ops_details()].count("DELEGATE") == 1
    assert is_one_xnnpack_partition(zoo.content("tflite-int8"))
    assert sum(t["dtype"] == np.float32 for t in interpreter.get_tensor_details()) == 2


def test_xnnpack_and_the_plain_kernels_agree(zoo):
    """They differ in how they round, but a kernel that saturated would be far off."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=zoo.content("tflite-int8"), experimental_op_resolver_type=plain
    )
    runner = interpreter.get_signature_runner()
    theirs = np.concatenate([runner(image=one[None])["probabilities"] for one in zoo.pixels])
    assert np.abs(theirs - zoo.probabilities("tflite-int8")).mean() < 0.01
