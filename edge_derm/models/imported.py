"""A timm classifier that was trained elsewhere, taken over with its own head."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from timm.models import load_state_dict
from torch import nn

from edge_derm.errors import UserError
from edge_derm.models.backbones import reading_weights, timm_network
from edge_derm.models.classifier import Classifier, Normalisation, build_classifier
from edge_derm.models.registry import ModelSpec


def _unwrapped(saved: dict[str, Any], first_name: str) -> dict[str, Any]:
    """Out of a training checkpoint, and without the prefix of a wrapper such as Lightning's."""
    weights = saved.get("model_state_dict", saved)
    prefixes = (name.removesuffix(first_name) for name in weights if name.endswith(first_name))
    prefix = min(prefixes, key=len, default="")
    return {
        name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)
    }


@torch.no_grad()
def import_classifier(
    model: ModelSpec,
    file: Path,
    size: int,
    classes: Sequence[str],
    outputs: Sequence[str],
    normalisation: Normalisation,
) -> Classifier:
    """`outputs` names the class of each of its logits. A single logit is that of a sigmoid."""
    theirs = timm_network(model.backbone, size, None, num_classes=len(outputs))
    head = theirs.get_classifier()
    if not isinstance(head, nn.Linear):
        raise UserError(f"{model.name} does not end in one dense layer, so it cannot be imported.")
    head_name = next(name for name, part in theirs.named_modules() if part is head)
    with reading_weights(file, model.name):
        weights = _unwrapped(load_state_dict(str(file)), next(iter(theirs.state_dict())))
        if (count := len(weights.get(f"{head_name}.weight", outputs))) != len(outputs):
            raise UserError(f"{file} has {count} outputs, and --classes names {len(outputs)}.")
        theirs.load_state_dict(weights)
    theirs.reset_classifier(0)

    classifier = build_classifier(model, len(classes), size, normalisation=normalisation)
    classifier.network.get_submodule("backbone.1").load_state_dict(theirs.state_dict())
    rows = [classes.index(name) for name in outputs]
    classifier.network.head.weight[rows] = head.weight
    if head.bias is not None:
        classifier.network.head.bias[rows] = head.bias
    return classifier
