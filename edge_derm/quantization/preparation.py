"""Rewrites a network so that it quantizes well. No rewrite changes its FP32 output."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from edge_derm.quantization.dataflow import Dataflow

# A channel that is nearly silent in the calibration images may not be so in others.
_LARGEST_CHANNEL_GAIN = 4
_USUAL_PEAK_QUANTILE = 0.99


def fold_batch_norms(network: nn.Module, example: Tensor) -> None:
    flow = Dataflow(network, example)
    norm: Any
    for name, norm in list(network.named_modules()):
        if isinstance(norm, nn.BatchNorm2d) and (conv := flow.private_source(norm)):
            statistics: Any = (
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
            # timm keeps the activation inside its batch norm layers.
            network.set_submodule(name, getattr(norm, "act", nn.Identity()))


class _TimesSigmoid(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(x)


@torch.no_grad()
def spell_out_activations(network: nn.Module, example: Tensor) -> None:
    """The converter would take these apart itself, and leave the steps in between in float."""
    flow = Dataflow(network, example)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.SiLU):
            network.set_submodule(name, _TimesSigmoid())
        elif (
            isinstance(layer, nn.Hardsigmoid)
            and (conv := flow.private_source(layer))
            and conv.bias is not None
        ):
            conv.weight.div_(6)
            conv.bias.div_(6).add_(0.5)
            network.set_submodule(name, nn.Hardtanh(0, 1))


@torch.no_grad()
def equalise_channels(network: nn.Module, batches: Sequence[Tensor]) -> None:
    """Even out the ranges of a tensor's channels, since they must share one scale.

    What a channel gains in the layers that write it, the layers that read it give back.
    """
    streams = Dataflow(network, batches[0][:1]).streams()
    peaks: dict[nn.Module, list[Tensor]] = defaultdict(list)
    hooks = [
        reader.register_forward_pre_hook(lambda m, x: peaks[m].append(x[0].abs().amax(dim=(2, 3))))
        for stream in streams
        for reader in stream.readers
    ]
    for batch in batches:
        network(batch)
    for hook in hooks:
        hook.remove()

    for stream in streams:
        ranges = torch.stack(
            [torch.cat(peaks[r]).quantile(_USUAL_PEAK_QUANTILE, dim=0) for r in stream.readers]
        )
        ranges = ranges.amax(dim=0)
        # Only half of the way: the readers' weights also share one scale across these channels.
        gain = (
            torch.where(ranges > 0, ranges.max() / ranges, 1)
            .sqrt()
            .clamp(max=_LARGEST_CHANNEL_GAIN)
        )
        for writer in stream.writers:
            writer.weight *= gain.view(-1, 1, 1, 1)
            if writer.bias is not None:
                writer.bias *= gain
        for reader in stream.readers:
            by_filter = gain.view(reader.groups, -1).repeat_interleave(
                reader.out_channels // reader.groups, 0
            )
            reader.weight /= by_filter[:, :, None, None]
