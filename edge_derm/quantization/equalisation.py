"""Evens out the ranges of channels that must share one scale, with the FP32 output unchanged.

What a channel gains in the layers that write it, the layers that read it give back. In between,
it may go through anything that a positive factor passes through.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor, fx, nn
from torch.nn import functional

from edge_derm import progress
from edge_derm.quantization.tracing import layer_of, source_of

# A channel that is nearly silent in the calibration images may not be so in others.
_LARGEST_GAIN = 4
# A batch norm makes every channel count, however faint, as throughout DenseNet.
_LARGEST_GAIN_BEFORE_A_NORM = 256
_USUAL_PEAK_QUANTILE = 0.99
_KEEP_CHANNELS = (torch.relu, torch.max_pool2d, functional.avg_pool2d)

Channels = tuple[fx.Node, ...]
"""A tensor's channels: those of the outputs of these convolutions, one after another."""


class _Streams:
    """Follows each convolution's output to the convolutions that read it."""

    def __init__(self, graph: fx.GraphModule) -> None:
        self.summed = DisjointSet()
        """Writers whose outputs are added, and so need the same gains."""
        self.sharing = DisjointSet()
        """Writers whose outputs meet in one tensor, and so should have one range."""
        self.readers: dict[nn.Conv2d, Channels] = {}
        self._channels: dict[fx.Node, Channels] = {}
        self._stuck: set[fx.Node] = set()
        for node in graph.graph.nodes:
            self._follow(node)

    def _follow(self, node: fx.Node) -> None:
        inputs = [self._channels.get(source, ()) for source in node.all_input_nodes]
        if isinstance(layer := layer_of(node), nn.Conv2d):
            if inputs[0]:
                self.readers[layer] = inputs[0]
            self._channels[node] = (node,)
            self.summed.add(node)
            self.sharing.add(node)
        elif all(inputs) and (channels := self._passed_on(node, inputs)):
            self._channels[node] = channels
            for writer in (writer for each in inputs for writer in each):
                self.sharing.merge(channels[0], writer)
        else:
            self._stuck.update(*inputs)

    def _passed_on(self, node: fx.Node, inputs: list[Channels]) -> Channels:
        arguments: Any = node.args
        if node.target in _KEEP_CHANNELS:
            return self._channels[source_of(node)]
        if node.target is torch.cat and arguments[1:] == (1,):
            return tuple(writer for part in arguments[0] for writer in self._channels[part])
        if node.target is torch.add and len(inputs) == 2 and not node.kwargs:
            first, second = ([writer.meta["shape"][1] for writer in each] for each in inputs)
            if first == second:
                for pair in zip(*inputs, strict=True):
                    self.summed.merge(*pair)
                return inputs[0]
        return ()

    def free(self) -> list[list[set[fx.Node]]]:
        """The streams that nothing but convolutions reads, each as its sets of summed writers."""
        return [
            [self.summed.subset(root) for root in {self.summed[writer] for writer in stream}]
            for stream in self.sharing.subsets()
            if self._stuck.isdisjoint(stream)
        ]


def _is_norm(layer: nn.Conv2d) -> bool:
    return layer.weight[0].numel() == 1


def _usual_peaks(
    graph: fx.GraphModule, streams: _Streams, batches: Sequence[Tensor]
) -> dict[fx.Node, Tensor]:
    """By channel, for each writer: the largest that any reader usually sees."""
    peaks: dict[nn.Module, list[Tensor]] = defaultdict(list)
    hooks = [
        reader.register_forward_pre_hook(lambda m, x: peaks[m].append(x[0].abs().amax(dim=(2, 3))))
        for reader in streams.readers
    ]
    for batch in progress.track(batches, "Equalising channels", len(batches)):
        graph(batch)
    for hook in hooks:
        hook.remove()
    usual: dict[fx.Node, Tensor] = defaultdict(lambda: torch.zeros(()))
    for reader, writers in streams.readers.items():
        seen = torch.cat(peaks[reader]).quantile(_USUAL_PEAK_QUANTILE, dim=0)
        for writer, own in zip(
            writers, seen.split([w.meta["shape"][1] for w in writers]), strict=True
        ):
            root = streams.summed[writer]
            usual[root] = usual[root].maximum(own)
    return usual


@torch.no_grad()
def equalise_channels(graph: fx.GraphModule, batches: Sequence[Tensor]) -> None:
    streams = _Streams(graph)
    usual, gains = _usual_peaks(graph, streams, batches), dict[fx.Node, Tensor]()
    mixed = {w for reader, ws in streams.readers.items() if not _is_norm(reader) for w in ws}
    for stream in streams.free():
        peaks = [usual[streams.summed[next(iter(writers))]] for writers in stream]
        highest = max(each.max() for each in peaks)
        for writers, own in zip(stream, peaks, strict=True):
            gain = torch.where(own > 0, highest / own, 1)
            if mixed.isdisjoint(writers):
                gain = gain.clamp(max=_LARGEST_GAIN_BEFORE_A_NORM)
            else:
                # Only half of the way: a reader's weights also share a scale across these channels.
                gain = gain.sqrt().clamp(max=_LARGEST_GAIN)
            gains |= dict.fromkeys(writers, gain)
    for writer, gain in gains.items():
        layer: Any = layer_of(writer)
        layer.weight *= gain.view(-1, 1, 1, 1)
        layer.bias *= gain
    for reader, channels in streams.readers.items():
        if channels[0] in gains:
            by_group = torch.cat([gains[writer] for writer in channels]).view(reader.groups, -1)
            by_filter = by_group.repeat_interleave(reader.out_channels // reader.groups, 0)
            reader.weight /= by_filter[:, :, None, None]
