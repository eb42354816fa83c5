"""The points of ROC, precision-recall and reliability curves, each as (x, y)."""

import numpy as np

from edge_derm.metrics.auc import Booleans, Floats

Curve = tuple[Floats, Floats]

_MOST_BINS = 10
_FEWEST_IN_A_BIN = 20


def _flagged_counts(scores: Floats, positive: Booleans) -> tuple[Floats, Floats]:
    """True and false flags at each distinct threshold, from the strictest."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    true, false = (np.bincount(ranks, side).astype(np.float64) for side in (positive, ~positive))
    return true.cumsum(), false.cumsum()


def roc(scores: Floats, positive: Booleans) -> Curve:
    true, false = _flagged_counts(scores, positive)
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


def precision_recall(scores: Floats, positive: Booleans) -> Curve:
    true, false = _flagged_counts(scores, positive)
    return true / true[-1], true / (true + false)


def reliability(scores: Floats, positive: Booleans) -> Curve:
    """The mean probability and the share of positives, in bins of about equally many images."""
    bins = int(np.clip(len(scores) // _FEWEST_IN_A_BIN, 1, _MOST_BINS))
    edges = np.quantile(scores, np.linspace(0, 1, bins + 1)[1:-1])
    members = np.unique(np.searchsorted(edges, scores), return_inverse=True)[1]
    sizes = np.bincount(members).astype(np.float64)
    return np.bincount(members, scores) / sizes, np.bincount(members, positive) / sizes
