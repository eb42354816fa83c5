"""The papers' metrics, which take the likeliest class and not edge-derm's threshold."""

from dataclasses import dataclass

import numpy as np

from edge_derm.metrics.auc import Booleans, Floats
from edge_derm.metrics.proportions import design_effect, wilson_interval
from edge_derm.metrics.scores import Truth, score


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def paper_metrics(probabilities: Floats, truth: Truth) -> dict[str, Estimate | None]:
    """With 95% intervals. Precision is None where nothing was flagged."""
    flagged, positive = probabilities.argmax(axis=1) == truth.positive_index, truth.positive
    right = (flagged == positive).astype(np.float64)

    def share_right(among: Booleans) -> Estimate | None:
        if not among.any():
            return None
        value = float(right[among].mean())
        cases = among.sum() / design_effect(right[among], truth.groups[among])
        return Estimate(value, *wilson_interval(value, float(cases)))

    # F1 is 2J / (1 + J), where J is the share that is right among the flagged and the positive.
    overlap, scores = share_right(flagged | positive), score(probabilities, truth, 0.5)
    return {
        "accuracy": share_right(np.ones_like(positive)),
        "sensitivity": share_right(positive),
        "specificity": share_right(~positive),
        "precision": share_right(flagged),
        "f1": overlap and Estimate(*(2 * j / (1 + j) for j in vars(overlap).values())),
        "auc": Estimate(scores.auc, *scores.auc_interval),
    }
