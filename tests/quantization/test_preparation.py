import copy

import pytest
import torch
from torch import nn

from edge_derm.models.classifier import build_classifier
from edge_derm.quantization.preparation import (
    equalise_channels,
    fold_batch_norms,
    spell_out_activations,
)


@pytest.mark.parametrize(
    ("backbone", "all_folded"),
    [
        ("mobilenetv4_conv_small", True),
        ("mobilenetv2_050", True),
        ("resnet10t", True),
        ("tf_mobilenetv3_small_075", True),
        ("regnetx_002", True),
        ("test_efficientnet", True),
        ("resnetv2_18", False),
        ("densenet121", False),
    ],
)
def test_rewrites_leave_the_output_unchanged(backbone, all_folded):
    torch.manual_seed(0)
    network, x = build_classifier(backbone, 2, 64).network, torch.randn(8, 3, 64, 64)
    nn.init.normal_(network.head.weight)
    for norm in (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)):
        nn.init.uniform_(norm.weight, 0.1, 2)
        nn.init.normal_(norm.bias, std=0.3)
        norm.momentum = 1
    network.train()(torch.randn(32, 3, 64, 64))
    expected, rewritten = network.eval()(x), copy.deepcopy(network)

    fold_batch_norms(rewritten, x[:1])
    spell_out_activations(rewritten, x[:1])
    equalise_channels(rewritten, [x])

    assert (rewritten(x) - expected).abs().max() < 1e-3 * expected.abs().max()
    assert all_folded != any(isinstance(layer, nn.BatchNorm2d) for layer in rewritten.modules())


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.branch, self.last = (
            nn.Conv2d(3, 4, 1),
            nn.Conv2d(4, 4, 1),
            nn.Conv2d(4, 2, 1),
        )

    def stream(self, x):
        y = self.first(x)
        return y + self.branch(y)

    def forward(self, x):
        return self.last(self.stream(x))


def test_one_loud_channel_of_a_residual_stream_is_evened_out():
    torch.manual_seed(0)
    network, x = Residual(), torch.randn(16, 3, 8, 8)
    network.branch.weight.data[0] *= 100

    def imbalance():
        peaks = network.stream(x).abs().amax(dim=(0, 2, 3))
        return peaks.max() / peaks.min()

    before = imbalance()
    equalise_channels(network, [x])
    assert imbalance() < before / 3
