"""Quantizes a run, and retries with longer QAT or float layers while it is over budget."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from edge_derm.data.samples import truth_of
from edge_derm.data.strata import thresholds_of
from edge_derm.metrics.gate import Budget
from edge_derm.metrics.scores import Scores, score
from edge_derm.models.classifier import Classifier
from edge_derm.models.registry import MODELS
from edge_derm.quantization.fake_quant import FakeQuantModel, cannot_be_int8
from edge_derm.quantization.pipeline import Quantization, QuantizationImages
from edge_derm.quantization.schemes import Scheme
from edge_derm.runs.folder import Run
from edge_derm.runs.run_images import find_pixels
from edge_derm.training.compute.hardware import choose_device

logger = logging.getLogger(__name__)

_QAT_EPOCHS, _LONGER_QAT_EPOCHS = 4, 12
_MOST_FLOAT_LAYERS = 4


@dataclass(frozen=True)
class Quantized:
    fake_quant: FakeQuantModel
    method: str
    """Is "qat" if QAT's weights were kept, and else "ptq"."""
    layer_errors: dict[str, float] | None


def quantization_images(run: Run, data: list[Path]) -> QuantizationImages:
    training, validation = run.samples_in("train"), run.samples_in("val")
    return QuantizationImages(
        training, find_pixels(training, run.record, data), find_pixels(validation, run.record, data)
    )


def _budget_check(
    run: Run, quantization: Quantization, budget: Budget, device: str
) -> Callable[[], str]:
    """The function gives what is over budget now, or nothing."""
    record = run.record
    samples = run.samples_in("val")
    truth = truth_of(samples, record.classes, record.positive_class)
    # The gate holds a file to its lowest threshold, and to each kind's own.
    each = thresholds_of(samples, record.threshold, record.thresholds)

    def scores(quantized: bool) -> list[Scores]:
        own = quantization.validation_probabilities(quantized, device)
        return [score(own, truth, record.threshold), score(own, truth, each)]

    fp32 = cache(partial(scores, quantized=False))

    def over_budget() -> str:
        pairs = list(zip(fp32(), scores(quantized=True), strict=True))
        drops = {
            name: max(getattr(before, name) - getattr(after, name) for before, after in pairs)
            for name in vars(budget)
        }
        exceeded = budget.exceeded(drops).items()
        return " and ".join(
            f"{name.replace('auc', 'AUC')} by {drop:.3f}" for name, drop in exceeded
        )

    return over_budget


def _require_convertible(
    run: Run,
    fake_quant: FakeQuantModel,
    allow_float: bool,
    convert: Callable[[FakeQuantModel], object],
) -> None:
    """Now, and not after the minutes of QAT. Our own models are known to convert."""
    if run.record.model in MODELS:
        return
    if fake_quant.float_operations and fake_quant.scheme.quantizes_every_output and not allow_float:
        raise cannot_be_int8(
            f"{', '.join(fake_quant.float_operations)} would stay in float",
            "Pass --allow-float to accept that, use a float --target",
        )
    convert(fake_quant)


def _train_within_budget(
    quantization: Quantization, over_budget: Callable[[], str], device: str
) -> str:
    """Run QAT, and give what is over budget after it."""
    quantization.train(_QAT_EPOCHS, device=device)
    if drop := over_budget():
        logger.info("On validation it drops %s, so QAT continues for longer.", drop)
        quantization.train(_LONGER_QAT_EPOCHS, seed=1, device=device)
        return over_budget()
    return drop


def quantize_run(
    run: Run,
    classifier: Classifier,
    data: list[Path],
    scheme: Scheme,
    budget: Budget,
    convert: Callable[[FakeQuantModel], object],
    *,
    device: str,
    ptq: bool,
    allow_float: bool,
    explain: bool,
) -> Quantized:
    qat_device = choose_device(device)
    quantization = Quantization(classifier, quantization_images(run, data), scheme)
    fake_quant = quantization.fake_quant
    _require_convertible(run, fake_quant, allow_float, convert)
    # Calibration sums in float64, which Apple's GPUs lack.
    device = "cuda" if qat_device == "cuda" else "cpu"
    quantization.calibrate(device)
    over_budget = _budget_check(run, quantization, budget, device)
    if ptq:
        # Scoring a large network takes minutes, and only float layers could follow from it.
        drop = over_budget() if allow_float else ""
    else:
        drop = _train_within_budget(quantization, over_budget, qat_device)

    errors = quantization.errors_by_layer() if explain or (drop and allow_float) else None
    for name in list(errors or ())[: _MOST_FLOAT_LAYERS if allow_float else 0]:
        if drop:
            logger.info("On validation it drops %s, so %s is left in float.", drop, name)
            fake_quant.leave_in_float(name)
            drop = over_budget()
    if drop:
        hint = "" if allow_float else " --allow-float may keep a few layers in float."
        logger.warning("On validation it still drops %s.%s", drop, hint)
    return Quantized(
        fake_quant, "qat" if quantization.kept_qat else "ptq", errors if explain else None
    )
