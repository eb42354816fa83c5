"""Chooses the threshold so that a target sensitivity holds on new patients, with 90% confidence.

The threshold is a one-sided nonparametric tolerance bound, as in Neyman-Pearson classification.
Of n independent positives, the share of all positives that score below the r-th lowest has the
distribution Beta(r, n + 1 - r). Images of one patient are not independent, so both parameters are
divided by the design effect (Korn and Graubard). The rank r may be fractional (Hutson), because
whole ranks would overshoot the confidence and cost specificity.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from edge_derm.metrics.auc import Booleans, Floats, Integers
from edge_derm.metrics.numerics import beta_cdf, beta_quantile, find_root
from edge_derm.metrics.scores import Truth

CONFIDENCE = 0.9
# An estimated design effect and interpolated ranks each lose a little coverage. In simulation,
# this nominal level keeps it at CONFIDENCE or a little above.
_NOMINAL_CONFIDENCE = 0.925
# With fewer positive patients, one odd case can drag the bound below nearly all negatives.
_FEW_PATIENTS = 75
_LOWEST_USEFUL_SPECIFICITY = 0.2
# From few patients, an estimated design effect is often far too low. Below `_FEW_PATIENTS` it
# counts for less, and from here down for nothing.
_VERY_FEW_PATIENTS = 25
_USUAL_TARGET = 0.9
_MISS_RATES = (0.1, 0.15, 0.2, 0.25, 0.3)


@dataclass(frozen=True)
class FittedThreshold:
    value: float
    supported_sensitivity: float
    """What new images reach with 90% confidence. It is below the target if cases were too few."""
    by_kind: dict[str, "FittedThreshold"] = field(default_factory=dict)
    """With several kinds of image. The two fields above then have the lowest of each."""

    @property
    def kind_values(self) -> dict[str, float]:
        return {kind: own.value for kind, own in self.by_kind.items()}

    @property
    def kind_supported(self) -> dict[str, float]:
        return {kind: own.supported_sensitivity for kind, own in self.by_kind.items()}


def _design_effect(scores: Floats, groups: Integers) -> float:
    """Of being missed. So few are missed that it is averaged over several cut-offs."""
    cuts = np.quantile(scores, _MISS_RATES, method="lower")
    residuals = (each - each.mean() for each in (scores <= cuts[:, None]).astype(np.float64))
    effects = [np.sum(np.bincount(groups, r) ** 2) / np.sum(r**2) for r in residuals if r.any()]
    sizes = np.bincount(groups)
    largest = float(np.sum(sizes**2) / np.sum(sizes))  # If each patient's images were identical.
    estimate = max(1.0, float(np.mean(effects))) if effects else largest
    patients = np.count_nonzero(sizes)
    return float(np.interp(patients, [_VERY_FEW_PATIENTS, _FEW_PATIENTS], [largest, estimate]))


def _miss_rate_shape(rank: float, count: int, effect: float) -> tuple[float, float]:
    """For a threshold at the score of this rank, counted from the lowest, which has rank 1.

    Even the lowest image stands for one whole patient.
    """
    return max(rank / effect, 1), (count + 1 - rank) / effect


def _score_at(rank: float, positives: Floats, every_score: Floats) -> float:
    """Never exactly an image's score, so that rounding cannot flip the image that set it."""
    below, above = positives[math.floor(rank) - 1], positives[math.ceil(rank) - 1]
    if below == above:
        return float(below + every_score[every_score < below].max(initial=0)) / 2
    ends = np.clip([below, above], 1e-12, 1 - 1e-12)
    return float(1 / (1 + np.exp(-np.interp(rank % 1, [0, 1], np.log(ends / (1 - ends))))))


def fit_threshold(sensitivity: float, probabilities: Floats, truth: Truth) -> FittedThreshold:
    """The highest threshold that finds this share of the positive images, with 90% confidence.

    Where there are too few positives for that, the margin is smaller, down to none. A higher
    target never finds fewer of them. An unusable photo is missed at any threshold.
    """
    scores = probabilities[:, truth.positive_index].astype(np.float64)
    reachable = np.where(truth.usable, scores, -1)[truth.positive]
    groups, positives = truth.groups[truth.positive], np.sort(reachable)
    count, effect = len(positives), _design_effect(reachable, groups)
    lowest_rank = int(np.sum(positives < 0)) + 1
    if lowest_rank > count:
        return FittedThreshold(0.5, 0.0)

    def without_margin(target: float) -> int:
        return max(count + 1 - math.ceil(round(target * count, 9)), lowest_rank)

    @cache
    def with_margin(target: float) -> float:
        """The rank of the tolerance bound, or 0 if even independent images would be too few."""

        def surplus(rank: float, effect: float = effect) -> float:
            confidence = beta_cdf(1 - target, *_miss_rate_shape(rank, count, effect))
            return confidence - _NOMINAL_CONFIDENCE

        if surplus(lowest_rank) < 0:
            return lowest_rank if surplus(lowest_rank, effect=1) >= 0 else 0
        return count if surplus(count) >= 0 else find_root(surplus, lowest_rank, count)

    def is_useful(rank: float) -> bool:
        specificity = float(np.mean(scores[~truth.positive] < _score_at(rank, positives, scores)))
        return len(np.unique(groups)) >= _FEW_PATIENTS or specificity >= _LOWEST_USEFUL_SPECIFICITY

    # No margin goes below this rank. It is the same for every target, which keeps them in order.
    floor: float = without_margin(_USUAL_TARGET)
    if (usual := with_margin(_USUAL_TARGET)) and is_useful(usual):
        floor = next(filter(is_useful, [*range(lowest_rank, math.ceil(usual)), usual]))
    rank = min(max(with_margin(sensitivity), floor), without_margin(sensitivity))
    supported = 1 - beta_quantile(_NOMINAL_CONFIDENCE, *_miss_rate_shape(rank, count, effect))
    is_supported = supported >= sensitivity - 1e-9
    return FittedThreshold(
        _score_at(rank, positives, scores), sensitivity if is_supported else supported
    )


def fit_thresholds(
    sensitivity: float, probabilities: Floats, truth: Truth, kinds: Mapping[str, Booleans]
) -> FittedThreshold:
    """A threshold for each of `kinds`, fitted on its images alone. With none, one for all."""
    by_kind = {
        kind: fit_threshold(sensitivity, probabilities[rows], truth.subset(rows))
        for kind, rows in kinds.items()
    }
    if not by_kind:
        return fit_threshold(sensitivity, probabilities, truth)
    return FittedThreshold(
        min(own.value for own in by_kind.values()),
        min(own.supported_sensitivity for own in by_kind.values()),
        by_kind,
    )


def shortfall(
    target: float, supported: float, cases: int, positive_class: str, kind: str = ""
) -> str:
    """What to say of a threshold whose images do not support its target."""
    return (
        f"The threshold{f' for {kind} images' if kind else ''} rests on few {positive_class} "
        f"cases ({cases:,} patients or lesions). With {CONFIDENCE:.0%} confidence they support a "
        f"sensitivity of {math.floor(100 * supported) / 100:.2f}, and not the target of {target:g}."
    )
