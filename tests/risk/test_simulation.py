"""What a study reports and what it refuses."""

import pickle
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import infogeo as ig
from infogeo.misspecification.truth import Truth
from infogeo.risk import repetition
from infogeo.risk.random_quadrature import rules
from infogeo.risk.tally import merge, tally

NORMAL, POISSON, EXPONENTIAL = map(ig.load, ("normal", "poisson", "exponential"))
STANDARD = {"mu": 0, "sigma": 1}


def counts(**changes):
    settings = {
        "at": {"lam": 1},
        "sizes": [20],
        "repetitions": 400,
        "resamples": 500,
        "sampling": "plain",
        "rng": 0,
    }
    return ig.simulate_risk(POISSON, **settings | changes)


def test_the_table_has_a_row_for_each_size_and_method_with_its_own_theory():
    table = counts(sizes=[10, 20], methods=["plugin", "nonparametric", "parametric"], repetitions=20).table
    assert list(table.columns[:5]) == ["size", "method", "improvement", "standard_error", "theory"]
    assert list(table["size"]) == [10, 10, 10, 20, 20, 20]
    shared = 1 / (4 * 20**2) - 1 / (2 * 20 * 500)
    assert list(table.theory[3:]) == pytest.approx([0, shared - 1 / (4 * 20**3), shared + 1 / (4 * 20**3)])
    assert table.improvement[3] == table.standard_error[3] == 0


def test_balanced_resamples_and_expansions_are_charged_nothing():
    methods = ["nonparametric", "parametric-expansion"]
    table = counts(methods=methods, sampling="balanced", repetitions=3).table
    assert list(table.theory) == pytest.approx([1 / 1600 - 1 / 32000, 1 / 1600])


def test_a_method_gives_the_same_numbers_whatever_is_run_beside_it():
    alone, together = counts(methods="parametric").table, counts(sizes=[10, 20]).table
    assert alone.improvement[0] == pytest.approx(together.improvement[3], rel=1e-12)


def test_an_unseeded_study_can_be_repeated_from_its_seed():
    first = counts(rng=None, repetitions=10)
    assert counts(rng=first.seed, repetitions=10).table.equals(first.table)
    assert counts(rng=None, repetitions=10).seed != first.seed


def test_samples_without_a_maximum_are_counted_and_left_out():
    study = counts(sizes=[2], repetitions=2000)
    row, chance = study.table.iloc[0], np.exp(-2)
    assert abs(row.no_maximum - 2000 * chance) < 4 * np.sqrt(2000 * chance * (1 - chance))
    assert row.repetitions + row.no_maximum == 2000
    assert f"{row.no_maximum} had no maximum" in repr(study)


def test_drawing_sums_gives_the_bootstrap_that_drawing_rows_does(monkeypatch):
    # With the same samples, only the resamples' noise is left: 1/(N√T) in one repetition.
    settings = {"sizes": [8], "repetitions": 25, "resamples": 40_000}
    by_sums = counts(**settings).table.improvement
    monkeypatch.setattr(repetition.sum_bootstrap, "bag", lambda *_: None)
    np.testing.assert_allclose(
        counts(**settings).table.improvement, by_sums, atol=4 * np.sqrt(2 / 25) / (8 * 200)
    )


@pytest.mark.parametrize(
    ("name", "values", "function", "expected"),
    [
        ("normal", (1.0, 2.0), lambda x: x**4, 73),
        ("exponential", (2.0,), np.log, -np.euler_gamma - np.log(2)),
        ("poisson", (3.0,), lambda x: x**3, 57),
    ],
)
def test_a_rule_integrates_smooth_functions_to_seven_digits(name, values, function, expected):
    nodes, weights = rules(Truth(ig.load(name), values, None), 3, np.random.default_rng(0))
    np.testing.assert_allclose((function(nodes["x"]) * weights).sum(axis=1), expected, rtol=1e-7)


def test_a_rule_is_unbiased_even_for_a_jump():
    nodes, weights = rules(Truth(NORMAL, (0.0, 1.0), None), 4000, np.random.default_rng(0))
    values = ((nodes["x"] > 0.3) * weights).sum(axis=1)
    assert abs(values.mean() - stats.norm.sf(0.3)) < 4 * stats.sem(values)


@pytest.mark.parametrize("sigma", [0.5, 1.25])
def test_a_wrong_mean_model_has_the_gain_of_its_exact_predictive(sigma):
    # The parametric bootstrap of a unit normal is N(x̄, 1 + 1/N), and x - x̄ has variance σ²(1 + 1/N).
    truth, size = NORMAL.fix({"mu": 0, "sigma": sigma}), 10
    exact = (sigma**2 / size - np.log1p(1 / size)) / 2
    settings = {"sizes": size, "methods": "parametric", "repetitions": 200, "resamples": 5000, "rng": 0}
    row = ig.simulate_risk(NORMAL.fix({"sigma": 1}), truth=truth, **settings).table.iloc[0]
    assert abs(row.improvement - exact) < 4 * row.standard_error < 0.1 * abs(exact)
    assert row.theory == pytest.approx((sigma**2 - 1) / (2 * size))


@pytest.mark.parametrize(
    ("name", "at", "design"),
    [
        ("weibull", {"k": 2, "s": 1}, None),
        ("trinomial", {"n": 5, "p": 0.2, "q": 0.3}, None),
        ("poisson_regression", {"b0": 1, "b1": 0.3}, {"z": [-1, 0, 1, 2]}),
    ],
)
def test_an_expansion_gains_what_its_bootstrap_does(name, at, design):
    methods = ["nonparametric", "nonparametric-expansion"]
    study = ig.simulate_risk(
        ig.load(name), at, design=design, sizes=100, methods=methods, repetitions=30, rng=0
    )
    gap = study.difference(*methods).iloc[0]
    assert abs(gap.difference) < 4 * gap.standard_error + 0.1 / 100**2
    assert gap.standard_error < study.table.standard_error.min()


def test_a_model_with_a_kink_is_simulated_without_a_theory():
    study = ig.simulate_risk(
        ig.load("laplace"), {"mu": 0, "s": 1}, sizes=21, repetitions=3, resamples=20, rng=0
    )
    assert study.table.theory.isna().all()
    assert np.isfinite(study.table.improvement).all()
    assert "kink" in study.notes[0]


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        (ig.Model("1/t", {"x": "(0, t)"}, {"t": "positive"}), {"at": {"t": 1}}, "support moves"),
        (ig.load("generalized_extreme_value"), {"at": {"mu": 0, "sigma": 1, "xi": 0.1}}, "support moves"),
        (NORMAL, {"at": STANDARD, "sizes": [3]}, "heavy a tail"),
        (EXPONENTIAL, {"at": {"rate": 1}, "sizes": [1]}, "heavy a tail"),
        (NORMAL, {"truth": ig.load("cauchy").fix({"mu": 0, "s": 1})}, "too heavy"),
        (EXPONENTIAL, {"truth": NORMAL.fix(STANDARD)}, "wider support"),
        (
            ig.Model("r*exp(r - r*x)", {"x": "real"}, {"r": "positive"}, support="x > 1"),
            {"truth": NORMAL.fix({"mu": 9, "sigma": 1})},
            "wider support",
        ),
    ],
)
def test_an_infinite_risk_is_refused(model, settings, words):
    with pytest.raises(ig.IrregularModelError, match=words):
        ig.simulate_risk(model, **settings)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"at": None}, ig.ArgumentError),
        ({"at": {"lam": -1}}, ig.ArgumentError),
        ({"truth": POISSON.fix({"lam": 1})}, ig.ArgumentError),
        ({"at": None, "truth": POISSON}, ig.ArgumentError),
        ({"sizes": []}, ig.ArgumentError),
        ({"sizes": [2.5]}, ig.ArgumentError),
        ({"sizes": [np.nan]}, ig.ArgumentError),
        ({"sizes": [10**7]}, ig.LimitError),
        ({"sizes": range(1, 10**12)}, ig.LimitError),
        ({"methods": ["bagging"]}, ig.ArgumentError),
        ({"repetitions": 1}, ig.ArgumentError),
        ({"resamples": 0}, ig.ArgumentError),
        ({"sampling": "even"}, ig.ArgumentError),
        ({"rng": -1}, ig.ArgumentError),
        ({"n_jobs": 0}, ig.ArgumentError),
        ({"design": {"z": [1]}}, ig.ArgumentError),
        ({"checkpoint": 3}, ig.ArgumentError),
        ({"scheduler": 8786}, ig.ArgumentError),
        ({"at": {"lam": 1e-9}}, ig.FitError),
    ],
)
def test_bad_arguments_get_a_clear_error(changes, error):
    with pytest.raises(error):
        counts(**changes)


def test_pooled_tallies_are_the_tally_of_all():
    outcomes = np.random.default_rng(0).normal(1e6, 1, (30, 2))
    pooled, whole = (
        merge(merge(tally(outcomes[:0]), tally(outcomes[:7])), tally(outcomes[7:])),
        tally(outcomes),
    )
    for name in ("count", "mean", "scatter", "low", "high"):
        np.testing.assert_allclose(getattr(pooled, name), getattr(whole, name), rtol=1e-8)
    assert whole.standard_error(np.array([1, -1])) == pytest.approx(stats.sem(outcomes @ [1, -1]))


def test_memory_does_not_grow_with_the_repetitions():
    def peak(repetitions):
        tracemalloc.start()
        counts(methods="plugin", repetitions=repetitions)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(400)
    assert peak(12_000)[0] < 1.5 * peak(400)[0]


def test_a_study_plots_pickles_and_shows_its_progress(capsys):
    study = pickle.loads(pickle.dumps(counts(sizes=[10, 20], repetitions=50, progress=True)))
    assert "samples" in capsys.readouterr().err
    ax = study.plot(Figure().subplots())
    drawn = ax.containers[0][0].get_ydata()
    np.testing.assert_allclose(drawn.astype(float), study.table.improvement[::2] * [100, 400])
    assert "N⁻² term alone" in ax.get_legend_handles_labels()[1]


def test_an_atom_in_the_model_or_the_truth_is_refused():
    mixed = ig.Model("(1 - p)*exp(-x)", {"x": "positive"}, {"p": "(0, 1)"}, atoms={"0": "p"})
    for model, truth in ((EXPONENTIAL, mixed.fix({"p": 0.3})), (mixed, EXPONENTIAL.fix({"rate": 1}))):
        with pytest.raises(ig.UnsupportedError, match="no atoms"):
            ig.simulate_risk(model, truth=truth, sizes=[40], repetitions=20, rng=1)
