"""The layers, against the papers' tables."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision.models import AlexNet

from edge_derm.models.backbones import pretrained_parts
from edge_derm.models.classifier import build_classifier
from edge_derm.models.registry import MODELS


def skeleton(name):
    with torch.device("meta"):
        return build_classifier(MODELS[name], 2, MODELS[name].size).network


def widths(module, kind):
    return [len(layer.weight) for layer in module.modules() if isinstance(layer, kind)]


def dropouts(module):
    return [layer.p for layer in module.modules() if isinstance(layer, nn.Dropout) and layer.p]


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("alexnet", 60),
        ("densenet121", 8.1),
        ("mobilenetv2", 3.5),
        ("xception", 22.9),
        ("inception-v3", 23.9),
        ("resnet50v2", 25.6),
    ],
)
def test_baselines_have_the_parameters_of_skinnetxs_table_2(name, millions):
    network = skeleton(name)
    imagenet_head = 1000 * (network.head.in_features + 1)
    count = sum(parameter.numel() for parameter in network.backbone.parameters()) + imagenet_head
    assert count / 1e6 == pytest.approx(millions, rel=0.02)


def test_skinnetx_has_the_layers_of_its_table_1():
    network = skeleton("skinnetx")
    assert [type(part).__name__ for part in pretrained_parts(network)] == [
        "EfficientNet",
        "Xception",
    ]
    assert widths(network, nn.Linear) == [256, 512, 256, 512, 2]
    assert (dropouts(network), network.head.in_features) == ([0.5, 0.5], 1024)


def test_each_branch_of_skinnetx_gets_its_own_normalisation():
    classifier, seen = build_classifier(MODELS["skinnetx"], 2, 32), []
    for part in pretrained_parts(classifier):
        part.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, :, 0, 0]))
    classifier(torch.ones(1, 3, 32, 32))
    imagenet = (1 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    assert torch.allclose(torch.stack(seen), torch.stack([imagenet, torch.ones(3)]), atol=1e-5)


def test_xception_drops_out_before_it_pools():
    network, shapes = skeleton("xception"), []
    dropout = next(m for m in network.modules() if isinstance(m, nn.Dropout) and m.p == 0.5)
    dropout.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    assert network(torch.empty(1, 3, 224, 224, device="meta")).shape == (1, 2)
    assert shapes == [(1, 2048, 7, 7)]


def test_the_hybrid_has_a_token_for_each_position_and_an_mlp_of_1024():
    masking, _, _, encoder = skeleton("hybrid").backbone
    assert masking.unet(torch.empty(1, 3, 299, 299, device="meta")).shape == (1, 1, 299, 299)
    assert encoder.positions.shape == (1, 6 * 6, 1536)
    assert widths(encoder.block.mlp, nn.Linear) == [1024, 1536]
    assert isinstance(encoder.block.mlp.act, nn.GELU)
    assert set(dropouts(encoder)) == {0.5}


def test_the_decks_of_ddcnn_f():
    pipeline = build_classifier(MODELS["ddcnn-f"], 2, 32).network.backbone
    assert widths(pipeline.deck_one, nn.Conv2d) == [15] * 4
    assert widths(pipeline.deck_two, nn.Conv2d) == [32, 64, 128, 256]
    assert widths(pipeline.deck_two, nn.Linear) == [256, 128, 64, 32, 2]
    pixels = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8).numpy()
    assert pipeline.fused_features(pixels).shape == (3, 64 + 4 + 1 + 3)


@torch.no_grad()
def test_alexnet_with_torchvisions_weights_gives_torchvisions_features(tmp_path):
    theirs, file = AlexNet().eval(), tmp_path / "alexnet.safetensors"
    save_file(theirs.state_dict(), file)
    theirs.classifier[-1] = nn.Identity()
    for size in (227, 100):
        ours, x = (
            build_classifier(MODELS["alexnet"], 2, size, [file]),
            torch.randn(2, 3, size, size),
        )
        assert torch.allclose(ours.network.backbone(x), theirs(x), atol=1e-5)
