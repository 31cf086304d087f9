"""Models with point masses beside a density."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

DRY = ig.Model("(1 - p)*exp(-x/s)/s", {"x": "positive"}, {"p": "(0, 1)", "s": "positive"}, atoms={0: "p"})
CURED = ig.Model("p*exp(-x/s)/s", {"x": "positive"}, {"p": "(0, 1)", "s": "positive"}, atoms={"oo": "1 - p"})
RAIN = np.array([0, 0, 0, 1.5, 0, 4, 0.5, 0, 0, 2])


def test_an_atoms_mass_is_its_share_of_the_rows():
    fitted = ig.fit(DRY, RAIN)
    assert fitted.parameters == pytest.approx({"p": 0.6, "s": 2})
    assert fitted.log_likelihood == pytest.approx(6 * np.log(0.6) + 4 * np.log(0.4 / 2) - 4)
    assert fitted.value("mean()") == pytest.approx(RAIN.mean())


def test_the_plug_in_has_the_atom_in_every_function():
    p = ig.predictive(DRY, RAIN, "plugin")
    assert [p.pdf(0), p.cdf(0), p.cdf(-1), p.sf(2)] == pytest.approx([0.6, 0.6, 0, 0.4 / np.e])
    assert p.ppf([0.3, 0.8]) == pytest.approx([0, 2 * np.log(2)])
    assert np.mean(p.rvs(4000, rng=0) == 0) == pytest.approx(0.6, abs=4 * np.sqrt(0.24 / 4000))


def test_the_calibrated_predictive_keeps_the_atom_and_has_the_exact_tail():
    p = ig.predictive(DRY, RAIN, rng=0)
    assert p.cdf(0) == pytest.approx(6.5 / 11, rel=0.002)  # the mean under Jeffreys' prior
    assert p.sf(10) / p.sf(0) == pytest.approx(stats.lomax(4, scale=8).sf(10), rel=0.02)


def test_units_that_never_fail_are_an_atom_at_infinity():
    x = np.r_[1.0, 2, 3, np.full(17, 500)]
    p = ig.predictive(CURED, x, "plugin", censored=x == 500)
    assert p.fit.parameters == pytest.approx({"p": 0.15, "s": 2})
    assert p.ppf([0.075, 0.5]) == pytest.approx([2 * np.log(2), np.inf])
