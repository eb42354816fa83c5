"""Makes probabilities mean what they say, by rescaling and shifting the logits (Platt's method)."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from torch import Tensor, nn

from edge_derm.metrics.auc import Floats, Integers

# A model no better than chance would otherwise be flattened to a constant, or turned over.
_SCALE_LIMITS = (0.05, 20)


@torch.no_grad()
def calibrate(head: nn.Linear, logits: Tensor, labels: Integers) -> Floats:
    """Fit a scale and a shift per class to held-out images, and fold them into `head`.

    The shift also undoes the oversampling of rare classes. Gives those images' new probabilities.
    """
    scores, classes = logits.double().numpy(), logits.shape[1]
    # Softened targets keep the fit finite when a few images happen to separate perfectly.
    doubt = 1 / (np.bincount(labels, minlength=classes)[labels, None] + 2)
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def cross_entropy(values: Floats) -> float:
        return -float(np.sum(targets * log_softmax(values[0] * scores + values[1:], axis=1))) / len(
            labels
        )

    bounds = [_SCALE_LIMITS, *[(None, None)] * classes]
    scale, *shifts = minimize(cross_entropy, [1] + [0] * classes, bounds=bounds).x
    head.weight.mul_(scale)
    head.bias.mul_(scale).add_(torch.tensor(shifts))
    # What all logits have in common does not change the probabilities, but would use up int8 range.
    head.weight.sub_(head.weight.mean(dim=0))
    head.bias.sub_(head.bias.mean())
    return np.asarray(softmax(scale * scores + shifts, axis=1))
