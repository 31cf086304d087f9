"""Small seeded runs of the coverage study."""

import numpy as np
import pytest

from infogeo.smoothing.smoother import Smoother
from tests.benchmarks import coverage
from tests.benchmarks.coverage import DENSITIES, HARDER, INTENSITIES, TARGETS, Case, allowance

QUICK = {"resamples": 400}


def floor(target, repetitions):
    return target - allowance(target, repetitions)


@pytest.mark.parametrize("name", DENSITIES)
@pytest.mark.parametrize("n", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_intervals_cover_at_every_point(name, n):
    assert coverage.pointwise(DENSITIES[name], n, 250, **QUICK)[0].min() >= floor(TARGETS[n], 250)


@pytest.mark.parametrize("name", ["lognormal, σ = 0.6", "clusters 50σ apart"])
def test_intervals_cover_at_a_steep_foot_and_between_far_clusters(name):
    assert coverage.pointwise(HARDER[name], 2000, 250, **QUICK)[0].min() >= floor(TARGETS[2000], 250)


def test_intervals_are_not_much_wider_than_robust_bias_correction():
    widths = coverage.pointwise(DENSITIES["bimodal"], 200, 100)[1]
    assert coverage.width_ratio(DENSITIES["bimodal"], 200, 100, widths) <= coverage.WIDTH_TARGET


@pytest.mark.parametrize("name", ["gamma, 4", "exponential, with bounds"])
def test_bands_cover_everywhere_at_once(name):
    assert coverage.simultaneous(DENSITIES[name], 500, 150, **QUICK) >= floor(coverage.BAND_TARGET, 150)


def density_at_the_mode():
    return coverage.pointwise(Case(DENSITIES["normal"].law, (0,)), 2000, 200, bandwidth=0.35, **QUICK)[0][0]


def intensity_at_the_peak():
    return coverage.periodic(INTENSITIES["two rush hours"], 100, 100, bandwidth=0.022, **QUICK)[0][0]


def place_of_a_skewed_peak():
    def rate(phase):
        return 100 * np.exp(np.sin(2 * np.pi * phase) + 0.4 * np.sin(4 * np.pi * phase))

    return coverage.periodic(rate, 100, 100, bandwidth=0.055, **QUICK)[1]


@pytest.mark.parametrize("study", [density_at_the_mode, intensity_at_the_peak, place_of_a_skewed_peak])
def test_coverage_rests_on_the_debiasing(study, monkeypatch):
    assert study() >= floor(0.935, 100)
    monkeypatch.setattr(Smoother, "debiased", lambda smoother, ratio: smoother)
    assert study() < 0.75


@pytest.mark.parametrize("name", INTENSITIES)
def test_intensity_and_peak_intervals_cover_in_a_ragged_window(name):
    phases, peak = coverage.periodic(INTENSITIES[name], 30.5, 200, **QUICK)
    assert min(phases.min(), peak) >= floor(0.935, 200)
    assert phases.mean() <= 0.98
