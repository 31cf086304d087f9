import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import infogeo as ig
from infogeo.subsampling import draws
from tests.benchmarks import coverage

X, Y = np.random.default_rng(0).normal(size=(2, 1000))
TABLE = pd.DataFrame({"a": X, "b": X + Y})


def half_width(result, **options):
    low, high = result.confidence_interval(**options)
    return (high - low) / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", coverage.STATISTICS)
def test_symmetric_intervals_cover(name):
    symmetric, _ = coverage.general(name, 300, resamples=300)
    assert symmetric >= coverage.UNTIDY_TARGET - coverage.allowance(coverage.UNTIDY_TARGET, 300)


@pytest.mark.parametrize(
    "options",
    [{}, {"size": 700}, {"replace": True}, {"rate": np.sqrt}, {"standard_error": stats.sem, "size": 500}],
)
@pytest.mark.parametrize("kind", ["symmetric", "equal-tailed"])
def test_a_mean_gets_the_classical_interval(options, kind):
    result = ig.subsample(X, np.mean, resamples=8000, rng=0, **options)
    assert half_width(result, kind=kind) == pytest.approx(1.96 * stats.sem(X), rel=0.04)


def test_an_equal_tailed_interval_for_a_maximum_lies_above_it():
    data = np.random.default_rng(1).random(1000)
    result = ig.subsample(data, np.max, rate=1, rng=0)
    low, high = result.confidence_interval(kind="equal-tailed")
    assert result.size == 100
    assert data.max() == low < high


@pytest.mark.parametrize(("statistic", "rate"), [(np.mean, 0.5), (np.max, 1)])
def test_the_rate_is_estimated(statistic, rate):
    data = np.random.default_rng(2).random(20_000)
    assert ig.subsample(data, statistic, "estimate", rng=0).rate == pytest.approx(rate, rel=0.12)


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        (TABLE, lambda rows: (rows["a"] * rows["b"]).mean()),
        (TABLE, lambda columns, axis=-1: np.mean(columns[0] * columns[1], axis=axis)),
        (dict(TABLE), lambda rows, axis=-1: (rows["a"] * rows["b"]).mean()),
        (TABLE.to_numpy(), lambda rows: np.mean(rows[:, 0] * rows[:, 1])),
        (TABLE.to_numpy(), lambda rows, axis=-1: np.mean(rows[..., 0] * rows[..., 1], axis=axis)),
        ((X, X + Y), lambda a, b, axis=-1: np.mean(a * b, axis=axis)),
        (X * (X + Y), lambda sample, axis=-1: sample.mean()),
        (TABLE["a"] * TABLE["b"], lambda series: series.agg("mean")),
    ],
)
def test_every_way_to_write_a_statistic_gives_the_same_roots(data, statistic):
    expected = ig.subsample(X * (X + Y), np.mean, resamples=50, rng=0)
    found = ig.subsample(data, statistic, resamples=50, rng=0, paired=True)
    assert found.distribution == pytest.approx(expected.distribution)


def test_a_vectorised_statistic_is_called_on_blocks():
    calls = []
    ig.subsample(X, lambda sample, axis=-1: calls.append(1) or sample.mean(axis), rng=0)
    assert len(calls) < 30


def test_independent_samples_add_their_variances():
    result = ig.subsample((X, Y[:250]), lambda a, b, axis=-1: a.mean(axis) - b.mean(axis), rng=0)
    assert half_width(result) == pytest.approx(1.96 * np.hypot(stats.sem(X), stats.sem(Y[:250])), rel=0.06)


def test_each_value_of_a_statistic_gets_its_own_interval():
    assert half_width(ig.subsample(TABLE, np.mean, rng=0)) == pytest.approx(
        1.96 * TABLE.sem().array, rel=0.06
    )


def test_a_result_is_repeatable_and_stays_read_only_through_a_pickle():
    result = pickle.loads(pickle.dumps(ig.subsample(X, np.median, rng=3)))
    assert repr(result) == repr(ig.subsample(X, np.median, rng=np.random.default_rng(3)))
    assert not result.distribution.flags.writeable


def test_the_summary_warns_of_ties_and_of_drift():
    assert "tied" in repr(ig.subsample(X.round(), np.median, rng=0))
    assert "drifts" in repr(ig.subsample(X + 1, np.sum, 0.5, rng=0))
    assert not ig.subsample(np.tanh(X), np.max, rng=0).notes


@pytest.mark.parametrize(
    ("data", "statistic", "options", "error", "message"),
    [
        ([1, 2], np.mean, {}, ig.DataError, "at least 3"),
        (np.append(X, np.nan), np.mean, {}, ig.DataError, "missing"),
        (X, "mean", {}, ig.ArgumentError, "function"),
        (X, lambda sample: sample[0], {}, ig.ArgumentError, "reordered"),
        (X, np.sort, {"resamples": 5}, ig.ArgumentError, "as many numbers"),
        (X, np.mean, {"size": 1000}, ig.ArgumentError, "between 1 and 999"),
        (X, np.mean, {"rate": -1}, ig.ArgumentError, "exponent"),
        (X, np.mean, {"rate": lambda n: 1 / n}, ig.ArgumentError, "grow"),
        (X + 1, np.sum, {}, ig.DataError, "shrink"),
        (X, np.mean, {"replace": "no"}, ig.ArgumentError, "True or False"),
        (X, np.mean, {"rng": "seed"}, ig.ArgumentError, "rng"),
        (X, np.mean, {"resamples": 10**9}, ig.LimitError, "limit"),
        ((X, Y[:9]), np.dot, {"paired": True}, ig.DataError, "same length"),
    ],
)
def test_bad_input_is_refused(data, statistic, options, error, message):
    with pytest.raises(error, match=message):
        ig.subsample(data, statistic, **options)


def test_a_level_beyond_the_resamples_is_refused():
    with pytest.raises(ig.ArgumentError, match="at least 999"):
        ig.subsample(X, np.mean, resamples=100).confidence_interval(0.999)


def test_a_subsample_without_replacement_repeats_nothing_and_favours_nothing():
    rows = draws.indices(10, 3, 4000, False, np.random.default_rng(0))
    assert (np.diff(np.sort(rows)) > 0).all()
    assert stats.chisquare(np.bincount(rows[:, 0])).pvalue > 0.001


def test_halves_are_binomial_on_both_sides_of_a_machine_word():
    counts = np.array([1, 7, 63, 64, 65, 300])
    kept = draws.halves(counts, 20_000, np.random.default_rng(0))
    assert (np.abs(kept.mean(axis=1) - counts / 2) < 4 * np.sqrt(counts / 4 / 20_000)).all()
    assert kept.var(axis=1) == pytest.approx(counts / 4, rel=0.04)
