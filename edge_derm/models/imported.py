"""A timm classifier that was trained elsewhere, taken over with its own head."""

from collections.abc import Sequence
from pathlib import Path

import torch
from timm.models import load_state_dict
from torch import nn

from edge_derm.errors import UserError
from edge_derm.models.backbones import reading_weights, timm_network
from edge_derm.models.classifier import Classifier, Normalisation, build_classifier
from edge_derm.models.registry import ModelSpec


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
        weights = load_state_dict(str(file))
        if (count := len(weights[f"{head_name}.weight"])) != len(outputs):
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
