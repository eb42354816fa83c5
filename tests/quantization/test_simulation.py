import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from edge_derm.data.cache import PixelStack
from edge_derm.data.samples import Sample
from edge_derm.models.classifier import Network
from edge_derm.quantization.pipeline import QuantizationImages
from edge_derm.quantization.preparation import prepared
from edge_derm.quantization.quantizers import ActivationQuantizer, WeightQuantizer
from edge_derm.quantization.ranges import search_ranges
from edge_derm.quantization.rounding import round_weights
from edge_derm.quantization.schemes import TFLITE
from edge_derm.quantization.sensitivity import errors_by_layer
from edge_derm.quantization.wrapping import simulate


@given(st.floats(-50, 1), st.floats(-1, 50), st.booleans())
def test_rounding_and_its_gradient_are_those_of_torchs_fake_quantization(low, high, symmetric):
    quantizer = ActivationQuantizer(symmetric)
    quantizer.set_range(low, high)
    x = (
        torch.randn(500, generator=torch.Generator().manual_seed(0)) * 100 * quantizer.scale
    ).requires_grad_()
    ours = quantizer(x)
    theirs = torch.fake_quantize_per_tensor_affine(
        x, quantizer.scale, quantizer.zero_point, -128, 127
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))


@pytest.fixture
def small():
    """A network, its simulation, and images whose channels are nearly the same."""
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=32), nn.ReLU()
    network = Network(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 32, 2).eval()
    nn.init.normal_(network.head.weight, std=2)
    images = torch.randn(256, 1, 1, 1) + 0.1 * torch.randn(256, 3, 12, 12)
    return network, simulate(prepared(network, 12), images[:1], 1 / 32, TFLITE), images


def test_a_channel_that_the_output_ignores_does_not_set_the_range(small):
    _, simulation, images = small
    first, second = (simulation.sites[f"backbone.{index}"].layer for index in (0, 2))
    first.weight.data[0] *= 30
    second.weight.data[0] = 0
    search_ranges(simulation, images.split(32))
    peaks = first(images).amax(dim=(0, 2, 3))
    assert 0.5 * peaks[1:].max() < 255 * simulation.activations[0].scale < 0.25 * peaks[0]


def test_weights_rounded_in_turn_err_far_less_than_those_rounded_to_nearest(small):
    network, simulation, images = small

    def weight_error():
        with simulation.overridden(
            lambda q, x: q.rounded(x) if isinstance(q, WeightQuantizer) else x
        ):
            return (simulation.network(images) - network(images)).abs().mean()

    search_ranges(simulation, images.split(32))
    nearest = weight_error()
    round_weights(simulation, images.split(32))
    assert weight_error() < nearest / 3


def test_calibration_takes_distinct_images_of_every_class():
    labels = ["nevus"] * 3000 + ["melanoma"] * 300 + ["rare"] * 4
    digests = ["one picture"] * 1000 + [str(i) for i in range(1000, len(labels))]
    samples = [
        Sample("", label, "", "train", label, digest, "", ())
        for label, digest in zip(labels, digests, strict=True)
    ]
    pixels = PixelStack(32, np.arange(len(samples)), None)
    rows = QuantizationImages(samples, pixels, pixels).calibration().slots
    assert len({digests[row] for row in rows}) == len(rows) == 512
    assert [sum(labels[row] == name for row in rows) for name in ("nevus", "melanoma", "rare")] == [
        254,
        254,
        4,
    ]


@torch.no_grad()
def test_the_layer_with_a_spoiled_range_is_named_and_can_be_left_in_float(small):
    network, simulation, images = small
    search_ranges(simulation, images.split(32))
    simulation.input.is_off = True
    simulation.sites["backbone.2"].outputs[0].scale *= 30

    def error():
        exact, rounded = (each(images).softmax(dim=1) for each in (network, simulation.network))
        return float((exact - rounded)[:, 1].abs().mean())

    before, (worst, estimate) = error(), next(iter(errors_by_layer(simulation, [images]).items()))
    assert (worst, estimate) == ("backbone.2", pytest.approx(before, rel=0.3))
    simulation.leave_in_float(worst)
    assert error() < before / 3
    assert simulation.float_layers == ["backbone.2", "head"]


@pytest.mark.parametrize("level", [0.1, 7.3, 111.1])
def test_a_layer_whose_input_is_constant_is_rounded(small, level):
    _, simulation, images = small
    first = simulation.sites["backbone.0"].layer
    first.weight.data.zero_()
    first.bias.data = level * (1 + torch.rand(32))
    search_ranges(simulation, [images])
    round_weights(simulation, [images] * 8)
    assert simulation.network(images).isfinite().all()
