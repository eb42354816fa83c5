from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, ndtr
from scipy.stats import binom

from edge_derm.metrics.scores import Truth
from edge_derm.metrics.threshold import fit_threshold

SEPARATION = 1.7  # An AUC of 0.885.


def drawn(random, sizes, correlation=0.0, others=60):
    """Logits of unit variance. The images of one patient share that part of it."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shared, own = random.normal(size=len(sizes))[groups], random.normal(size=len(groups))
    positives = SEPARATION + np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    p = expit(np.r_[positives, random.normal(size=others)])
    labels = np.repeat([1, 0], [len(groups), others])
    return np.c_[1 - p, p], Truth(labels, np.r_[groups, len(sizes) + np.arange(others)], 1)


def true_sensitivity(threshold):
    return ndtr(SEPARATION - logit(threshold))


@pytest.mark.parametrize(
    ("patients", "most_images", "correlation"),
    [(75, 1, 0), (75, 3, 0.5), (75, 5, 0.9), (120, 5, 0), (300, 4, 0.7)],
)
def test_the_true_sensitivity_reaches_the_target_in_nine_draws_of_ten(
    patients, most_images, correlation
):
    random = np.random.default_rng(0)
    draws = (
        drawn(random, random.integers(1, most_images + 1, patients), correlation)
        for _ in range(1000)
    )
    reached = [true_sensitivity(fit_threshold(0.9, *draw).value) >= 0.9 for draw in draws]
    assert 0.88 <= np.mean(reached) <= 0.96


@pytest.mark.parametrize("count", [60, 100, 250])
def test_independent_images_miss_as_many_as_the_binomial_tolerance_bound_allows(count):
    probabilities, truth = drawn(np.random.default_rng(count), np.ones(count, int))
    fitted = fit_threshold(0.9, probabilities, truth)
    allowed = max(k for k in range(count) if binom.cdf(k, count, 0.1) <= 0.1)
    assert np.sum(probabilities[truth.positive, 1] < fitted.value) in (allowed, allowed + 1)
    assert fitted.supported_sensitivity == 0.9


def test_with_few_melanomas_it_just_reaches_the_target_and_says_what_they_support():
    random, held = np.random.default_rng(0), []
    for _ in range(500):
        probabilities, truth = drawn(random, np.ones(20, int))
        fitted = fit_threshold(0.9, probabilities, truth)
        assert np.sum(probabilities[truth.positive, 1] >= fitted.value) == 18
        held.append(true_sensitivity(fitted.value) >= fitted.supported_sensitivity)
    assert 0.7 < fitted.supported_sensitivity < 0.8
    assert 0.88 <= np.mean(held) <= 0.96


def test_with_many_images_of_too_few_patients_it_keeps_the_widest_margin():
    probabilities, truth = drawn(np.random.default_rng(1), np.full(20, 3), 0.5)
    probabilities[~truth.positive] = 0.999, 0.001
    fitted = fit_threshold(0.9, probabilities, truth)
    assert truth.flagged(probabilities, fitted.value)[truth.positive].all()
    assert fitted.supported_sensitivity < 0.9


def test_one_odd_melanoma_among_few_does_not_make_it_flag_everything():
    probabilities, truth = drawn(np.random.default_rng(0), np.ones(26, int))
    probabilities[0] = 1 - 1e-9, 1e-9
    fitted = fit_threshold(0.9, probabilities, truth)
    assert np.mean(probabilities[~truth.positive, 1] < fitted.value) > 0.3
    assert fitted.supported_sensitivity < 0.9


@pytest.mark.parametrize(("unusable", "supports_the_target"), [(5, True), (30, False)])
def test_an_unusable_melanoma_counts_as_missed(unusable, supports_the_target):
    probabilities, truth = drawn(np.random.default_rng(0), np.ones(200, int))
    checked = replace(truth, unusable=np.arange(len(probabilities)) < unusable)
    fitted = fit_threshold(0.9, probabilities, checked)
    assert 0 < fitted.value < fit_threshold(0.9, probabilities, truth).value
    assert (fitted.supported_sensitivity == 0.9) == supports_the_target


@given(st.integers(0, 1000), st.floats(0.01, 1), st.integers(1, 120))
def test_it_reaches_the_target_on_its_own_images_and_is_no_images_score(seed, target, count):
    random = np.random.default_rng(seed)
    probabilities, truth = drawn(random, random.integers(1, 4, count), 0.5)
    probabilities = expit(np.round(logit(probabilities), 1))  # Tied, as those of int8 are.
    fitted = fit_threshold(target, probabilities, truth)
    assert truth.flagged(probabilities, fitted.value)[truth.positive].mean() >= target - 1e-9
    assert fitted.value not in probabilities[:, 1]
    assert 0 <= fitted.supported_sensitivity <= target


@given(st.integers(0, 1000), st.integers(1, 120), st.integers(1, 8), st.sampled_from([0, 3]))
def test_a_higher_target_never_finds_fewer_melanomas(seed, patients, most_images, odd_cases):
    random = np.random.default_rng(seed)
    probabilities, truth = drawn(random, random.integers(1, most_images + 1, patients), 0.5)
    probabilities[:odd_cases] = 1 - 1e-9, 1e-9
    fitted = [fit_threshold(each / 100, probabilities, truth) for each in range(70, 101, 2)]
    found = [truth.flagged(probabilities, each.value)[truth.positive].sum() for each in fitted]
    assert found == sorted(found)


@pytest.mark.parametrize("correlation", [0.5, 0.9])
@pytest.mark.parametrize("patients", [8, 25, 40])
def test_many_images_of_few_patients_claim_only_what_those_patients_support(patients, correlation):
    random = np.random.default_rng(0)
    draws = (drawn(random, random.integers(1, 13, patients), correlation) for _ in range(300))
    fitted = [fit_threshold(0.9, *draw) for draw in draws]
    assert max(each.supported_sensitivity for each in fitted) < 0.075 ** (1 / patients) + 0.01
    assert np.mean([true_sensitivity(f.value) >= f.supported_sensitivity for f in fitted]) >= 0.88
