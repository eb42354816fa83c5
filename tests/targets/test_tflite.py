"""The file contract, read back with LiteRT's own interpreter and schema."""

import json
import zipfile

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image
from timm.layers import SqueezeExcite
from torch import nn

import edge_derm
from edge_derm.errors import UserError
from edge_derm.models.classifier import Classifier, Network, as_images, build_classifier
from edge_derm.quantization.pipeline import quantize
from edge_derm.runs.folder import open_run
from edge_derm.targets import tflite
from edge_derm.targets.tflite.contract import require_int8_contract
from edge_derm.targets.tflite.flatbuffer import parse, serialise
from edge_derm.workflows.export import quantization_images
from tests.tflite_damage import with_scrambled_weights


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


@pytest.fixture(scope="module")
def images(demo):
    return quantization_images(open_run(demo.training.run), [])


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
    assert operators[:4] == ["CAST", "MUL", "ADD", "SUB"]
    assert operators[-3:] == ["DEQUANTIZE", "SOFTMAX", "DELEGATE"]
    assert set(operators[4:-3]) == {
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
    graph.operators, graph.outputs = graph.operators[:4], graph.operators[3].outputs
    interpreter = Interpreter(model_content=serialise(model), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    pixels = np.arange(64 * 64 * 3).reshape(1, 64, 64, 3) % 256
    interpreter.set_tensor(graph.inputs[0], pixels.astype(np.uint8))
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(graph.outputs[0]), pixels - 128)


def test_the_file_says_what_it_is(demo, int8):
    model = parse(int8)
    entries = {entry.name: bytes(model.buffers[entry.buffer].data) for entry in model.metadata}
    said = json.loads(entries[b"edge_derm"])
    assert said["classes"] == ["other", "melanoma"]
    assert said["threshold"] == demo.training.threshold
    assert (said["data_kind"], said["data_licence"], said["quantization"]) == (
        "generated",
        "CC0",
        "qat",
    )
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


def small_classifier(images, *middle):
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 16, 3, 2, 1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *middle,
    ]
    network = Network(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 16, 2)
    classifier = Classifier(network, 0.25, 64).eval()
    # An untrained network gives nearly the same answer for every image, which any file could match.
    logits = classifier(as_images(images.training[:64])).detach()
    gain = 0.5 / (logits[:, 1] - logits[:, 0]).std()
    network.head.weight.data *= gain
    network.head.bias.data = (network.head.bias.data - logits.mean(dim=0)) * gain
    return classifier


@pytest.fixture(scope="module")
def awkward(images):
    """A model with dead channels and large biases, after QAT."""
    torch.manual_seed(0)
    conv = nn.Conv2d(16, 16, 3, padding=1)
    conv.weight.data[:4] *= torch.tensor([0, 1e-12, 1e-8, 1e-6]).view(4, 1, 1, 1)
    conv.bias.data[:4] = torch.tensor([0, 2, -30, 2])
    classifier = small_classifier(images, conv, nn.ReLU())
    simulation = quantize(classifier, images, qat=True)
    return classifier, simulation, tflite.build(classifier, simulation)


def test_dead_channels_and_large_biases_still_match_fp32(awkward, images):
    classifier, _, content = awkward
    pixels = images.validation[:200]
    expected = classifier(as_images(pixels)).softmax(dim=1).detach().numpy()
    assert expected[:, 1].std() > 0.03
    assert np.abs(run_bare(content, pixels) - expected).mean() < 0.01


def test_the_file_has_the_scales_and_weights_that_qat_trained(awkward):
    _, simulation, content = awkward
    interpreter = Interpreter(
        model_content=content,
    )
    network = {i for node in interpreter._get_ops_details()[4:] for i in node["inputs"]}
    tensors = [
        t
        for t in interpreter.get_tensor_details()
        if t["dtype"] == np.int8 and t["index"] in network
    ]
    per_tensor = {
        t["quantization"] for t in tensors if len(t["quantization_parameters"]["scales"]) == 1
    }
    assert per_tensor == {
        (q.scale, q.zero_point) for q in [simulation.input, *simulation.activations]
    }
    by_scales = {t["quantization_parameters"]["scales"].tobytes(): t["index"] for t in tensors}
    for layer, quantizer in simulation.weights.items():
        stored = interpreter.get_tensor(by_scales[quantizer.scale.numpy().tobytes()])
        trained = (
            quantizer.rounded(layer.weight).movedim(1, -1).flatten(1) / quantizer.scale[:, None]
        ).round()
        np.testing.assert_array_equal(stored.reshape(trained.shape), trained)


def test_a_file_with_other_scales_than_the_trained_ones_is_refused(awkward, monkeypatch):
    _, simulation, content = awkward
    monkeypatch.setattr(simulation.activations[0], "scale", 0.5)
    with pytest.raises(UserError, match="changed the scales or weights"):
        require_int8_contract(content, simulation)


def test_a_file_with_other_weights_than_the_trained_ones_is_refused(awkward):
    _, simulation, content = awkward
    with pytest.raises(UserError, match="changed the scales or weights"):
        require_int8_contract(with_scrambled_weights(content), simulation)


def test_layers_of_one_shape_keep_their_own_weights(images):
    classifier = small_classifier(images, *(nn.Conv2d(16, 16, 3, padding=1) for _ in range(12)))
    classifier.to(memory_format=torch.channels_last)
    pixels = images.validation[:8]
    expected = classifier(as_images(pixels)).softmax(dim=1).detach().numpy()
    assert np.abs(run_bare(tflite.build(classifier, None), pixels) - expected).max() < 1e-3


def test_swish_and_squeeze_excitation_stay_integer(images):
    torch.manual_seed(0)
    gates = [SqueezeExcite(16, gate_layer=gate) for gate in (nn.Sigmoid, nn.Hardsigmoid)]
    classifier = small_classifier(
        images, nn.Conv2d(16, 16, 1), nn.SiLU(), *gates, nn.Conv2d(16, 16, 1), nn.Hardswish()
    )
    pixels = images.validation[:64]
    simulation = quantize(classifier, images, qat=False)
    x = classifier.normalise(as_images(pixels))
    with torch.no_grad():
        fp32, simulated = classifier.network(x).softmax(dim=1), simulation.network(x).softmax(dim=1)
    assert np.corrcoef(fp32[:, 1], simulated[:, 1])[0, 1] > 0.8
    assert (
        np.abs(run_bare(tflite.build(classifier, simulation), pixels) - simulated.numpy()).mean()
        < 0.005
    )


def test_a_padded_max_pool_does_not_split_the_partition(awkward):
    assert [node["op_name"] for node in interpreter_of(awkward[2])._get_ops_details()].count(
        "DELEGATE"
    ) == 1


def test_a_model_that_would_keep_float_operators_is_refused(images):
    classifier = small_classifier(images, nn.Conv2d(16, 16, 1), nn.Softplus())
    with pytest.raises(UserError, match="would stay in float"):
        tflite.build(classifier, quantize(classifier, images, qat=False))


def test_a_transformer_is_refused_before_any_range_is_searched(images):
    with pytest.raises(UserError, match="layer_norm"):
        quantize(build_classifier("test_vit", 2, 64), images, qat=True)
