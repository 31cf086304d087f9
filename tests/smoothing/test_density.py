import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import infogeo as ig
from infogeo.kernels import KERNELS
from infogeo.smoothing import METHODS
from infogeo.smoothing.smoother import Smoother
from tests.benchmarks.coverage import two_stage_plug_in

X, Y, Z = np.random.default_rng(0).normal(size=(3, 1500))
AT = np.array([-1.5, 0, 0.7])
PROFILES = {"gaussian": stats.norm.pdf, "epanechnikov": lambda u: np.maximum(0.75 * (1 - u * u), 0)}


def unbinned(data, at, bandwidth, kernel="gaussian"):
    data, at = data.reshape(len(data), -1), at.reshape(len(at), -1)
    r = 2 ** (-1 / (data.shape[1] + 4))

    def plain(h):
        return (PROFILES[kernel]((at[:, None] - data) / h) / h).prod(axis=-1)

    weights = (plain(bandwidth) - r**2 * plain(bandwidth / r)) / (1 - r**2)
    return weights.mean(axis=1), stats.sem(weights, axis=1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1, 2, 3])
def test_binning_error_is_far_below_the_width_even_with_heavy_tails(d, kernel):
    rng = np.random.default_rng(d)
    data, at = rng.standard_cauchy((20_000, d)), rng.uniform(-1, 1, (20, d))
    data[0] = 1e15
    band = ig.density(data, at, kernel=kernel, resamples=200, rng=0)
    estimate, error = unbinned(data, at, band.bandwidth, kernel)
    assert (np.abs(band.estimate - estimate) < 0.03 * (band.high - band.low)).all()
    assert band.standard_error == pytest.approx(error, rel=0.03)


@pytest.mark.parametrize("data", [X, np.exp(X / 2)])
def test_the_bandwidth_is_the_two_stage_plug_in(data):
    found = ig.density(data, 1, method="naive", rng=0).bandwidth
    assert found == pytest.approx(two_stage_plug_in(data), rel=0.01)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_far_clusters_are_smoothed_like_one(d):
    cluster = np.column_stack([X, Y, Z])[:, :d]
    one, two = (ig.density(data, np.zeros(d)).bandwidth for data in (cluster, np.r_[cluster, cluster + 1e6]))
    assert (two < 2 * np.asarray(one)).all()


def test_the_bandwidth_does_not_collapse_in_small_samples():
    samples = np.random.default_rng(0).normal(size=(100, 12))
    assert min(ig.density(sample, 0).bandwidth for sample in samples) > 0.05


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e9), (3600, -1.7e9)])
def test_units_and_offsets_change_nothing(scale, shift):
    plain, moved = ig.density(X, AT, rng=0), ig.density(X * scale + shift, AT * scale + shift, rng=0)
    for name in ("estimate", "low", "high"):
        assert getattr(moved, name) * scale == pytest.approx(getattr(plain, name), rel=0.01)
    assert (moved.peak().estimate - shift) / scale == pytest.approx(plain.peak().estimate, abs=0.01)


@pytest.mark.parametrize("kernel", KERNELS)
def test_rounded_data_give_no_ripple(kernel):
    data, at = np.random.default_rng(0).normal(size=50_000).round(1), np.linspace(-1, 1, 81)
    band = ig.density(data, at, kernel=kernel, rng=0)
    assert (np.abs(band.estimate - stats.norm.pdf(at)) < 4 * band.standard_error).all()


@pytest.mark.parametrize("data", [np.append(X, [1e300, -1e12]), np.r_[X, Y + 1e9], X / Y])
def test_the_default_grid_resolves_the_bulk(data):
    band = ig.density(data, rng=0)
    assert (np.diff(band.at) > 0).all()
    assert np.diff(band.at[np.abs(band.at) < 1]).max() < band.bandwidth


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("point", [(0, 0), (0.3, 3), (1.5, 0.7)])
def test_near_a_bound_the_weights_reproduce_a_quadratic(kernel, point):
    smoother = Smoother(KERNELS[kernel], np.array([[0, 8.0], [0, 3.0]])).debiased(2 ** (-1 / 6))
    x, y = np.reshape(np.meshgrid(np.arange(0.005, 8, 0.01), np.arange(0.005, 3, 0.01)), (2, -1))
    here = np.array(point, float)[:, None]
    weights = smoother.weights(here, np.array([x, y]))[0]

    def quadratic(x, y):
        return 2 + x - y + x * y / 2 + x * x / 4 - y * y / 3

    assert weights @ quadratic(x, y) * 1e-4 == pytest.approx(quadratic(*point), abs=5e-3)
    assert weights @ weights * 1e-4 == pytest.approx(smoother.roughness(here)[0], rel=5e-3)


def test_a_clear_jump_at_a_bound_does_not_narrow_the_bandwidth():
    half = np.abs(np.r_[X, Y, Z])
    bounded, found = (ig.density(half, 1, bounds=bounds).bandwidth for bounds in ((0, None), None))
    assert bounded == pytest.approx(found, rel=0.01)
    assert bounded > 1.5 * ig.density(half, 1, method="naive").bandwidth


def test_outside_the_bounds_the_density_is_zero():
    band = ig.density(np.abs(X), [-0.01, 0], bounds=(0, None), rng=0)
    assert band.high[0] == 0
    assert band.low[1] < 2 * stats.norm.pdf(0) < band.high[1]


def test_an_empty_tail_gets_the_exact_poisson_limit():
    band = ig.density(X, 50, rng=0)
    assert band.sparse[0]
    assert band.low[0] == 0
    assert band.high[0] == pytest.approx(-np.log(0.025) / (2 * band.bandwidth * len(X)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "data", [X[:2], X[:9], np.exp(X), np.c_[X, Y][:300] ** 2], ids=["2", "9", "1d", "2d"]
)
def test_every_method_gives_ordered_finite_limits(method, data):
    bounds = (0, None) if data.min() >= 0 else None
    band = ig.density(data, method=method, bounds=bounds, simultaneous=True, resamples=60, rng=0)
    assert ((band.low >= 0) & (band.low <= band.high) & (band.high < np.inf)).all()


@pytest.mark.parametrize("method", ["subsampling", "m-out-of-n", "smoothed"])
def test_the_other_bias_aware_methods_move_the_interval_toward_the_mode(method):
    data = stats.norm.ppf((np.arange(5000) + 0.5) / 5000)
    naive, other = (ig.density(data, 0, method=name, bandwidth=0.3, rng=0) for name in ("naive", method))
    assert naive.low + naive.high == pytest.approx(2 * naive.estimate, rel=0.005)
    moved = ((other.low + other.high) / 2 - other.estimate) / (stats.norm.pdf(0) - other.estimate)
    assert 0.3 < moved[0] < 1


def test_a_band_holds_the_pointwise_intervals():
    narrow, wide = (ig.density(X, simultaneous=flag, rng=0) for flag in (False, True))
    assert ((wide.low <= narrow.low) & (narrow.high < wide.high)).all()
    assert np.trapezoid(narrow.estimate, narrow.at) == pytest.approx(1, abs=0.005)


def test_points_are_matched_to_columns_by_name():
    table = pd.DataFrame({"a": X, "b": 10 * Y})
    band = ig.density(table, pd.DataFrame({"b": [5], "a": [0]}), rng=0)
    assert band.table.loc[0, ["a", "b"]].tolist() == [0, 5]


def test_a_result_survives_a_pickle_and_shares_nothing_with_its_input():
    data, at = X.copy(), AT.copy()
    band = ig.density(data, at, rng=0)
    at[0] = 9
    copy = pickle.loads(pickle.dumps(band))
    assert (data == X).all()
    assert (copy.at == AT).all()
    assert copy.peak() == band.peak()
    assert not copy.low.flags.writeable


@pytest.mark.parametrize(
    ("data", "word"), [(np.abs(X), "jump"), (np.maximum(X, 0), "point mass"), (X.round(), "rounded")]
)
def test_the_summary_says_what_breaks_smoothness(data, word):
    assert word in repr(ig.density(data, 1, rng=0))
    assert not ig.density(X, 1, rng=0).notes


@pytest.mark.parametrize(("d", "at"), [(1, None), (1, AT), (2, None), (2, [[0, 0], [1, 1]]), (3, None)])
def test_a_plot_keeps_a_column_name_as_text(d, at):
    table = pd.DataFrame({r"$\oops$": X, "y": Y, "$z^$": Z}).iloc[:, :d]
    ax = ig.density(table, at, resamples=50, rng=0).plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() == r"$\oops$"


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        ([1.0], {}, ig.DataError, "at least 2"),
        ([1, 1, 1], {}, ig.DataError, "equal"),
        ([1, np.nan, 3], {}, ig.DataError, "missing in row 1"),
        (["1", "two"], {}, ig.DataError, "not a number in row 1"),
        (np.array([X, Y]), {}, ig.DataError, "row"),
        (np.c_[X, 2 * X + 1], {}, ig.DataError, "line"),
        (X, {"bounds": (0, None)}, ig.DataError, "outside the bounds"),
        (X, {"bounds": 0}, ig.ArgumentError, "bounds"),
        (X, {"bandwidth": 0}, ig.ArgumentError, "positive"),
        (X, {"level": 95}, ig.ArgumentError, "between 0 and 1"),
        (X, {"level": 0.9999}, ig.ArgumentError, "resamples"),
        (X, {"method": "best"}, ig.ArgumentError, "debiased"),
        (X, {"size": 10}, ig.ArgumentError, "size applies"),
        (X, {"at": []}, ig.ArgumentError, "at must"),
        (X, {"at": np.zeros(10**6 + 1)}, ig.LimitError, "limit"),
    ],
)
def test_bad_input_is_refused(data, options, error, message):
    with pytest.raises(error, match=message):
        ig.density(data, **options)
