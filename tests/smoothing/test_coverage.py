"""Small seeded runs of the coverage study."""

import numpy as np
import pytest

from infogeo.smoothing.smoother import Smoother
from tests.benchmarks import coverage
from tests.benchmarks.coverage import TARGETS, allowance
from tests.benchmarks.shapes import DENSITIES, HARDER, INTENSITIES, Case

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


def density_at_the_mode(repetitions):
    case = Case(DENSITIES["normal"].law, (0,))
    return coverage.pointwise(case, 2000, repetitions, bandwidth=0.35, **QUICK)[0][0]


def intensity_at_the_peak(repetitions):
    rate = INTENSITIES["two rush hours"]
    return coverage.periodic(rate, 100, repetitions, False, bandwidth=0.022, **QUICK)[0][0]


def place_of_a_skewed_peak(repetitions, bandwidth=0.055):
    def rate(phase):
        return 100 * np.exp(np.sin(2 * np.pi * phase) + 0.4 * np.sin(4 * np.pi * phase))

    return coverage.periodic(rate, 100, repetitions, bandwidth=bandwidth, **QUICK)[1]


@pytest.mark.parametrize(
    "study",
    [
        density_at_the_mode,
        pytest.param(intensity_at_the_peak, marks=pytest.mark.slow),
        pytest.param(place_of_a_skewed_peak, marks=pytest.mark.slow),
    ],
)
def test_debiased_intervals_cover_95_percent_where_the_bias_is_large(study):
    assert abs(study(1500) - 0.95) <= allowance(0.95, 1500)


@pytest.mark.slow
def test_the_place_of_a_skewed_peak_is_covered_95_percent_at_the_default_bandwidth():
    assert abs(place_of_a_skewed_peak(1500, bandwidth=None) - 0.95) <= allowance(0.95, 1500)


@pytest.mark.parametrize("study", [density_at_the_mode, intensity_at_the_peak, place_of_a_skewed_peak])
@pytest.mark.slow
def test_coverage_rests_on_the_debiasing(study, monkeypatch):
    debiased = study(100)
    monkeypatch.setattr(Smoother, "debiased", lambda smoother, ratio: smoother)
    assert study(100) < 0.75 < floor(0.935, 100) <= debiased


@pytest.mark.parametrize("name", INTENSITIES)
@pytest.mark.slow
def test_intensity_and_peak_intervals_cover_in_a_ragged_window(name):
    phases, peak = coverage.periodic(INTENSITIES[name], 30.5, 200, **QUICK)
    assert min(phases.min(), peak) >= floor(0.935, 200)
    assert phases.mean() <= 0.98
