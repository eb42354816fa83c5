"""Noise, throttling and energy, on made-up times."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_derm.devices.jetson import with_power
from edge_derm.devices.link import Finished
from edge_derm.devices.onboard.stopwatch import summarise
from edge_derm.devices.steadiness import slowdown, why_noisy
from edge_derm.runs.benchmarks import Timing


def timed(*factors, seed=0, usual_ms=1, **figures):
    """A thousand runs with 1% of jitter, in equal parts that are slower by these factors."""
    times = np.repeat(factors, 1000 // len(factors)) * np.random.default_rng(seed).normal(
        1, 0.01, 1000
    )
    return Timing(runtime="none", **summarise((usual_ms * times).tolist()), **figures)


@given(seed=st.integers(0, 1000), usual_ms=st.floats(0.01, 1000), stray=st.integers(0, 9))
def test_jitter_and_one_disturbance_are_neither_noise_nor_throttling(seed, usual_ms, stray):
    timing = timed(*(1.3 if i == stray else 1 for i in range(10)), seed=seed, usual_ms=usual_ms)
    assert (why_noisy(timing), slowdown(timing)) == (None, None)


@pytest.mark.parametrize(
    ("timing", "reason"),
    [
        (timed(1, 1.2, 1, 1.2, 1), "the median moved by up to 19%"),
        (timed(*[1, 1, 1, 1, 3] * 200), "one run in ten took 3.0 times"),
        (timed(1, other_load=0.5), "other programs took 50%"),
        (Timing(runtime="none", **summarise([1, 1, 1])), "only 3 times"),
    ],
)
def test_a_noisy_run_says_why(timing, reason):
    assert reason in why_noisy(timing)


def test_throttling_is_a_slow_end_and_not_a_slow_start():
    assert slowdown(timed(1, 1, 1.2, 1.4, 1.4)) == pytest.approx(0.4, abs=0.01)
    assert slowdown(timed(1.4, 1, 1, 1, 1)) is None


def test_energy_counts_only_the_samples_of_the_timed_runs():
    watts_by_second = {1: 2, 5: 3, 8.5: 10, 9.5: 12, 10.5: 4}
    samples = [(at, f"RAM 1/2MB VDD_IN {w}000/0") for at, w in watts_by_second.items()]
    timing = with_power(timed(1), Finished(0, [(0, "Start"), (10, "End")], samples), "End", 2)
    assert (timing.watts, timing.millijoules_per_image) == (11, 22)

    unknown = with_power(timed(1), Finished(0, [(10, "End")], [(9, "Usage: x")]), "End", 2)
    assert unknown.watts is None
    assert "Usage: x" in unknown.notes[0]
