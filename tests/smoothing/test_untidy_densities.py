"""Edges, log scales, rounding, heaps and point masses."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import infogeo as ig
from infogeo.smoothing import jumps
from tests.benchmarks import coverage
from tests.benchmarks.shapes import STEPS, UNTIDY, Case, Rounded

N = 4000
AGE = stats.norm(40, 12)


def draw(law, n=N):
    return law.rvs(size=n, random_state=np.random.default_rng(0))


def assert_close(band, truth):
    assert (np.abs(band.estimate - truth) < 4 * band.standard_error).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", [*UNTIDY, *list(STEPS)[1:]])
def test_intervals_cover_at_every_point(name):
    found = coverage.pointwise((UNTIDY | STEPS)[name], 2000, 200, resamples=300)[0]
    assert found.min() >= coverage.UNTIDY_TARGET - coverage.allowance(coverage.UNTIDY_TARGET, 200)


@pytest.mark.parametrize(
    ("law", "edges"),
    [
        (stats.halfnorm(), (0,)),
        (stats.uniform(-3, 5), (-3, 2)),
        (stats.pareto(2), (1,)),
        (UNTIDY["two uniforms with a gap"].law, (0, 1, 1.5, 2.5)),
        (stats.rv_histogram(([4, 1], [0, 1, 2])), (0, 1, 2)),
        (stats.norm(), ()),
    ],
)
def test_edges_are_found_and_the_estimate_keeps_its_height_there(law, edges):
    band = ig.density(draw(law), law.ppf([0.002, 0.02, 0.33, 0.34, 0.99]), rng=0)
    assert band.edges == (pytest.approx(edges, abs=0.005),)
    assert_close(band, law.pdf(band.at))


def test_a_point_that_may_lie_on_either_side_of_an_edge_has_an_interval_for_both():
    band = ig.density(draw(stats.expon()), [-0.1, 0], rng=0)
    assert band.high[0] < 0.02
    assert band.low[1] == 0 < 0.8 < band.estimate[1] < 1.2
    assert band.peak().low <= 0 <= band.peak().high


@pytest.mark.parametrize("n", [15, 40, 150])
@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(4)])
def test_small_smooth_samples_seldom_show_a_jump(law, n):
    samples = law.rvs(size=(100, n), random_state=np.random.default_rng(0))
    assert sum(bool(ig.density(sample, 1, resamples=40, rng=0).notes) for sample in samples) <= 3


def test_the_longest_spacing_of_many_values_is_no_gap():
    samples = np.sort(np.random.default_rng(0).random((20, 200_000)))
    assert not any(jump.sure for phases in samples for jump in jumps.on_a_circle(phases, 1, 0))


def test_an_edge_that_is_only_likely_is_not_stated_but_the_interval_reaches_its_height():
    band = ig.density((np.arange(40) + 0.5) / 40, 0, rng=0)
    assert band.edges == ((),)
    assert band.estimate[0] < 0.6 < 1 < band.high[0]
    assert band.peak().low <= 0


def test_a_step_on_a_slope_is_found():
    law = STEPS["normal, with a step of 1 to 3"].law
    band = ig.density(draw(law), [0.95, 1.05], rng=0)
    assert band.edges == (pytest.approx((1,), abs=0.01),)
    assert_close(band, law.pdf(band.at))


def test_the_low_edge_of_a_cut_tail_is_covered():
    case = Case(stats.truncnorm(-2, 9), (-2,))
    found = coverage.pointwise(case, 1000, 300, resamples=100)[0]
    assert found.min() >= coverage.UNTIDY_TARGET - coverage.allowance(coverage.UNTIDY_TARGET, 300)


@pytest.mark.parametrize(("n", "members", "distance"), [(40, 7, 50), (40, 10, 15), (60, 14, 15)])
def test_a_small_far_cluster_is_no_pole(n, members, distance):
    samples = np.random.default_rng(0).normal(size=(30, n)) + distance * (np.arange(n) < members)
    assert not any(ig.density(sample, 0, resamples=40, rng=0).log_scale[0] for sample in samples)


def test_values_that_are_even_on_a_log_scale_start_at_an_edge_and_not_a_pole():
    band = ig.density(draw(stats.loguniform(1, 1e4), 1000), 1, rng=0)
    assert band.edges[0][0] == pytest.approx(1, abs=0.05)
    assert band.low[0] <= 1 / np.log(1e4) <= band.high[0] < 0.3


def test_a_stray_value_does_not_hide_an_edge():
    assert ig.density(np.append(draw(stats.uniform()), -5), 0.5, rng=0).edges == ((0, 1),)


def test_each_axis_has_its_own_edges_and_scale():
    rng = np.random.default_rng(0)
    band = ig.density(np.c_[rng.random(N), rng.lognormal(0, 2, N)], [[0.01, 0.1], [0.5, 20]], rng=0)
    assert (band.edges[0], band.log_scale) == ((0, 1), (False, True))
    assert_close(band, stats.lognorm(2).pdf([0.1, 20]))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("law", [stats.lognorm(2), stats.gamma(0.4), stats.loguniform(1, 1e5)])
def test_data_that_span_orders_of_magnitude_have_intervals_narrower_than_the_density(law, sign):
    at = law.ppf([0.1, 0.5, 0.9])
    band = ig.density(sign * draw(law, 1000), sign * at, rng=0)
    assert_close(band, law.pdf(at))
    assert (band.high - band.low < law.pdf(at)).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("start", [100, -30, 1e9])
def test_a_long_tail_is_smoothed_on_a_log_scale_wherever_it_starts(start, sign):
    law = stats.lognorm(1.5, loc=start)
    at = law.ppf([0.05, 0.5, 0.95])
    band = ig.density(sign * draw(law), sign * at, rng=0)
    assert_close(band, law.pdf(at))
    assert (band.high - band.low < law.pdf(at)).all()


def test_a_curve_from_a_log_scale_integrates_to_one_and_has_the_peak_of_the_data():
    band = ig.density(draw(stats.lognorm(1.2), 20_000), rng=0)
    assert np.trapezoid(band.estimate, band.at) == pytest.approx(1, abs=0.005)
    assert 0.1 < band.peak().low < np.exp(-(1.2**2)) < band.peak().high < 0.4
    assert band.plot(Figure().subplots()).get_xscale() == "log"


def test_a_pole_has_no_upper_limit_and_is_the_peak():
    band = ig.density(draw(stats.gamma(0.4)), [-1, 0], rng=0)
    assert band.high.tolist() == [0, np.inf]
    assert band.peak().estimate == 0


@pytest.mark.parametrize("options", [{"bandwidth": 0.5}, {"method": "subsampling"}])
def test_a_given_bandwidth_and_the_papers_method_keep_the_datas_scale(options):
    assert ig.density(draw(stats.lognorm(2)), 1, rng=0, **options).log_scale == (False,)


@pytest.mark.parametrize("unit", [1, 0.45359237])
@pytest.mark.parametrize(
    ("steps", "heaps"),
    [
        ({0: 0.4, 1: 0.3, 5: 0.3}, [1, 5]),
        ({1: 0.75, 5: 0.25}, [5]),
        ({1: 0.5, 5: 0.25, 10: 0.25}, [5, 10]),
        ({0: 0.6, 10: 0.4}, [10]),
    ],
)
def test_heaped_values_give_the_density_before_rounding(steps, heaps, unit):
    at = np.arange(25, 56)
    band = ig.density(unit * draw(Rounded(AGE, steps), 20_000), unit * at, rng=0)
    assert_close(band, AGE.pdf(at) / unit)
    assert f"heaped on steps of {' and '.join(f'{unit * each:.3g}' for each in heaps)}." in band.notes[0]
    assert not band.masses


def test_coarse_rounding_does_not_flatten_the_density():
    band = ig.density(draw(stats.norm(), 10_000).round(), [0, 0.5, 1, 2], rng=0)
    assert_close(band, stats.norm.pdf(band.at))


@pytest.mark.parametrize("law", [stats.lognorm(1), stats.lognorm(2), stats.gamma(0.5, scale=10)])
def test_beside_zero_the_intervals_allow_for_detail_within_one_step(law):
    band = ig.density(draw(law).round(), [-0.6, 0.1, 0.25, 0.5, 1], rng=0)
    assert ((band.low <= law.pdf(band.at)) & (law.pdf(band.at) <= band.high)).all()
    assert band.estimate[0] == 0


def test_a_point_mass_at_an_end_bounds_the_rest():
    band = ig.density(np.minimum(draw(stats.norm()), 0.5), [0.49, 0.51], rng=0)
    assert band.edges == ((),)
    assert band.high[1] == 0 < band.low[0] < stats.norm.pdf(0.49) < band.high[0]


@pytest.mark.parametrize("law", [stats.expon(), stats.lognorm(2), Rounded(AGE, {1: 0.75, 5: 0.25})])
def test_a_point_mass_is_reported_and_the_curve_integrates_to_the_rest(law):
    band = ig.density(np.append(draw(law, 1000), np.zeros(4000)), rng=0)
    (mass,) = band.masses
    exact = stats.binomtest(4000, 5000).proportion_ci()
    assert mass[1:] == pytest.approx((0, 0.8, *exact), abs=1e-3)
    assert np.trapezoid(band.estimate, band.at) == pytest.approx(0.2, abs=0.003)
    assert ("rounded" in repr(band)) <= isinstance(law, Rounded)


def test_a_point_mass_among_rounded_values_leaves_no_hole():
    band = ig.density(np.append(draw(AGE).round(), np.full(N, 40)), [38, 40, 42], rng=0)
    assert band.masses[0].estimate == pytest.approx(0.5, abs=0.01)
    assert_close(band, AGE.pdf(band.at) / 2)


def test_nothing_but_a_point_mass_is_refused():
    with pytest.raises(ig.DataError, match=r"point masses, at 5 \(99 times\)"):
        ig.density([5] * 99 + [6])
