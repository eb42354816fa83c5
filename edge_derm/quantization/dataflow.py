"""Which layer feeds which. Autograd's graph shows this for any network, traceable or not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

# Operations that scale their output's channel when that channel of their inputs is scaled.
_KEEP_SCALE = frozenset({"AddBackward0", "ReluBackward0"})

Node = Any


@dataclass
class Stream:
    """Tensors that share their channels, joined by ReLUs and residual additions."""

    writers: list[nn.Conv2d] = field(default_factory=list)
    readers: list[nn.Conv2d] = field(default_factory=list)


def _kind(node: Node) -> str:
    return type(node).__name__


def _is_plain_conv(layer: nn.Module) -> bool:
    """Other subclasses may transform their weights, as weight standardisation does."""
    return type(layer).__name__ in ("Conv2d", "Conv2dSame")


def _readers_of_each(output: Tensor) -> dict[Node, list[Node]]:
    readers = defaultdict(list)
    pending = [output.grad_fn]
    while pending:
        node = pending.pop()
        for source, _ in node.next_functions if node else ():
            readers[source].append(node)
            if len(readers[source]) == 1:
                pending.append(source)
    return readers


class Dataflow:
    def __init__(self, network: nn.Module, example: Tensor) -> None:
        self._inputs: dict[nn.Module, Node] = {}
        convs: dict[Node, Any] = {}

        def before(layer: nn.Module, inputs: tuple[Any, ...]) -> None:
            self._inputs[layer] = getattr(inputs[0], "grad_fn", None) if inputs else None

        def after(layer: nn.Module, _inputs: tuple[Any, ...], output: Tensor) -> None:
            convs[output.grad_fn] = layer

        hooks = [layer.register_forward_pre_hook(before) for layer in network.modules()]
        hooks += [
            layer.register_forward_hook(after)
            for layer in network.modules()
            if _is_plain_conv(layer)
        ]
        with torch.enable_grad():
            self._readers = _readers_of_each(network(example.clone().requires_grad_()))
        for hook in hooks:
            hook.remove()
        calls = Counter(convs.values())
        self._convs: dict[Node, nn.Conv2d] = {node: c for node, c in convs.items() if calls[c] == 1}

    def private_source(self, layer: nn.Module) -> nn.Conv2d | None:
        """The convolution whose output `layer`, and nothing else, reads."""
        node = self._inputs.get(layer)
        return self._convs.get(node) if len(self._readers[node]) == 1 else None

    def streams(self) -> list[Stream]:
        """The streams that only convolutions write and read."""
        visited: set[Node] = set()
        found = (self._stream(node, visited) for node in self._convs if node not in visited)
        return [stream for stream in found if stream]

    def _stream(self, start: Node, visited: set[Node]) -> Stream | None:
        stream, is_closed, pending = Stream(), True, [start]
        while pending:
            if (node := pending.pop()) in visited:
                continue
            visited.add(node)
            if node in self._convs:
                stream.writers.append(self._convs[node])
            elif _kind(node) in _KEEP_SCALE and all(source for source, _ in node.next_functions):
                pending += [source for source, _ in node.next_functions]
            else:
                is_closed = False
            for reader in self._readers[node]:
                if reader in self._convs:
                    stream.readers.append(self._convs[reader])
                elif _kind(reader) in _KEEP_SCALE:
                    pending.append(reader)
                else:
                    is_closed = False
        same_width = len({conv.out_channels for conv in stream.writers}) == 1
        return stream if is_closed and same_width and stream.readers else None
