"""Formulas on any parameter, against linear algebra, SciPy's optimiser and published fits."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import infogeo as ig

NORMAL = ig.load("normal")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"u": rng.uniform(1, 3, 90), "lot": np.tile(["a", "b", "c"], 30), "n days": rng.integers(1, 5, 90)}
    )
    return rows.assign(x=rows.u + (rows.lot == "b") + rng.normal(size=90))


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("log(u) + lot", lambda t: [1 + 0 * t.u, np.log(t.u), t.lot == "b", t.lot == "c"]),
        ("0 + lot", lambda t: [t.lot == level for level in "abc"]),
        ("u + I(u^2)", lambda t: [1 + 0 * t.u, t.u, t.u**2]),
        (
            "u*lot",
            lambda t: [
                1 + 0 * t.u,
                t.u,
                t.lot == "b",
                t.lot == "c",
                t.u * (t.lot == "b"),
                t.u * (t.lot == "c"),
            ],
        ),
        ("C(`n days`)", lambda t: [1 + 0 * t.u, *[t["n days"] == n for n in (2, 3, 4)]]),
    ],
)
def test_a_normal_regression_is_least_squares(table, formula, columns):
    design = np.column_stack(columns(table)).astype(float)
    beta, (squares,), *_ = np.linalg.lstsq(design, table.x)
    fitted = ig.fit(NORMAL.regress({"mu": formula}), table)
    np.testing.assert_allclose(fitted.estimate, [*beta, np.sqrt(squares / 90)], rtol=1e-7)
    np.testing.assert_allclose(
        fitted.covariance[:-1, :-1], np.linalg.inv(design.T @ design) * squares / 90, atol=1e-8
    )
    np.testing.assert_allclose(fitted.value("mean()", table.head()), design[:5] @ beta, rtol=1e-7)
    bias = -(2 * len(beta) + 1) / (4 * 90)  # of the estimate of sigma, relative to it
    assert fitted.bias_corrected["sigma"] == pytest.approx(fitted.parameters["sigma"] * (1 - bias))


def negative_binomial(t, rng):
    x = rng.negative_binomial(3, special.expit(1 - t.u))
    return (
        "negative_binomial",
        {"p": "u"},
        {"x": x},
        {},
        lambda b: stats.nbinom.logpmf(x, np.exp(b[0]), special.expit(b[1] + b[2] * t.u)),
    )


def exposure(t, rng):
    x = rng.poisson(t.u * t["n days"])
    return (
        "poisson",
        {"lam": "u + offset(log(`n days`))"},
        {"x": x},
        {},
        lambda b: stats.poisson.logpmf(x, t["n days"] * np.exp(b[0] + b[1] * t.u)),
    )


def detection_limit(t, rng):
    def logs(b):
        law = stats.norm(b[0] + b[1] * t.u, np.exp(b[2]))
        return np.where(t.x < 2, law.logcdf(2), law.logpdf(t.x))

    return (
        "normal",
        {"mu": "u"},
        {},
        {"lower": np.where(t.x < 2, np.nan, t.x), "upper": np.maximum(t.x, 2)},
        logs,
    )


def trend_and_spread(t, rng):
    x = stats.genextreme(-0.1, t.u, t.u).rvs(random_state=rng)
    return (
        "gev",
        {"mu": "u", "sigma": "u"},
        {"x": x},
        {},
        lambda b: stats.genextreme.logpdf(x, -b[2] / 10, b[0] + b[1] * t.u, np.exp(b[3] + b[4] * t.u)),
    )


@pytest.mark.parametrize("case", [negative_binomial, exposure, detection_limit, trend_and_spread])
def test_any_parameter_reaches_the_maximum_that_scipy_finds(table, case):
    name, formulas, values, recording, logs = case(table, np.random.default_rng(1))
    fitted = ig.fit(ig.load(name).regress(formulas), table.assign(**values), **recording)
    peer = optimize.minimize(
        lambda b: -logs(b).sum(),
        np.full(len(fitted.estimate), 0.3),
        method="Nelder-Mead",
        options={"fatol": 1e-9, "maxfev": 5000},
    )
    assert fitted.log_likelihood == pytest.approx(-peer.fun, abs=1e-6)


def test_an_accelerated_life_test_agrees_with_survreg():
    motors = pd.read_excel(
        Path(__file__).parents[2] / "examples/motors.xlsx",
        names=["unit", "t", "hours", "state"],
        engine="openpyxl",
    )
    model = ig.load("weibull").regress({"s": "I(11604.5/(t + 273.15))"})
    fitted = ig.fit(model, motors, response="hours", censored=motors.state == "running")
    # R's survival 3.5-3
    assert fitted.log_likelihood == pytest.approx(-146.254296075, abs=1e-7)
    assert fitted.value("quantile(0.1)", {"t": 130}) == pytest.approx(22796.9504635, rel=1e-7)


@pytest.mark.parametrize(
    "method",
    [
        "calibrated",
        "plugin",
        "nonparametric",
        "parametric",
        "nonparametric-expansion",
        "parametric-expansion",
    ],
)
def test_every_predictive_equals_that_of_the_density_typed_out(table, method):
    typed = ig.Model(
        "exp(-(x - a - b*u)^2/(2*s^2))/(s*sqrt(2*pi))",
        {"x": "real"},
        {"a": "real", "b": "real", "s": "positive"},
        covariates={"u": "real"},
    )
    ours, theirs = (
        ig.predictive(model, table.head(20), method, rng=0) for model in (NORMAL.regress({"mu": "u"}), typed)
    )
    levels = pickle.loads(pickle.dumps(ours)).given(u=4).isf([0.5, 0.01])
    np.testing.assert_allclose(levels, theirs.given(u=4).isf([0.5, 0.01]), rtol=5e-3)


def test_a_design_gives_a_regression_its_geometry(table):
    at = ig.derive(ig.load("poisson").regress({"lam": "u"}), design=table[["u"]]).at(
        {"lam:Intercept": 0, "lam:u": 0.5}
    )
    design = np.c_[np.ones(90), table.u]
    np.testing.assert_allclose(
        np.array(at.metric, float), design.T * np.exp(table.u.to_numpy() / 2) @ design / 90
    )


def test_faults_in_the_rows_are_named(table):
    model = NORMAL.regress({"mu": "u + lot"})
    with pytest.raises(ig.InfogeoError, match=r"lot.*'d'|'d'.*lot"):
        ig.fit(model, table).value("mean()", {"u": 1, "lot": "d"})
    with pytest.raises(ig.DataError, match=r"lot.*row 7"):
        ig.fit(model, table.assign(lot=table.lot.mask(table.index == 7)))
    with pytest.raises(ig.DataError, match="twice"):
        ig.fit(NORMAL.regress({"mu": "u + twice"}), table.assign(twice=2 * table.u))
    with pytest.raises(ig.DataError, match=r"log\(u - 2\)"):
        ig.fit(NORMAL.regress({"mu": "log(u - 2)"}), table)


@pytest.mark.parametrize(
    "code",
    [
        "open('{}', 'w')",
        "{{open('{}', 'w')}}",
        "I(__import__('os').mkdir('{}'))",
        "C(u, open('{}', 'w'))",
        "u.tofile('{}')",
    ],
)
def test_python_in_a_formula_is_refused_and_never_runs(table, tmp_path, code):
    with pytest.raises(ig.ParseError):
        ig.fit(NORMAL.regress({"mu": "u + " + code.format(tmp_path / "ran")}), table)
    assert not list(tmp_path.iterdir())


def test_firths_estimate_has_its_closed_forms(table):
    x = table.u.to_numpy()[:7]
    assert ig.fit(NORMAL, x, estimator="firth").parameters["sigma"] ** 2 == pytest.approx(x.var() * 7 / 5.5)
    assert ig.fit(ig.load("exponential"), x, estimator="firth").estimate[0] == pytest.approx(6 / x.sum())


def test_firths_estimate_for_separated_classes_maximises_the_penalised_likelihood(table):
    design, y = np.c_[np.ones(20), table.u[:20]], table.u.to_numpy()[:20] > 2

    def penalised(beta):
        p = special.expit(design @ beta)
        return (
            -stats.bernoulli.logpmf(y, p).sum() - np.linalg.slogdet(design.T * (p * (1 - p)) @ design)[1] / 2
        )

    model, data = ig.load("bernoulli").regress({"p": "u"}), {"x": y, "u": design[:, 1]}
    with pytest.raises(ig.FitError, match="firth"):
        ig.fit(model, data)
    peer = optimize.minimize(penalised, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-14})
    np.testing.assert_allclose(ig.fit(model, data, estimator="firth").estimate, peer.x, rtol=1e-5)


def test_a_long_table_has_its_exact_maximum_and_no_false_one():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"u": rng.normal(size=30_000), "lot": np.repeat(["a", "b"], [29_997, 3])})
    design, x = np.c_[np.ones(30_000), rows.u, rows.lot == "b"], rows.u + rng.normal(size=30_000)
    beta, (squares,), *_ = np.linalg.lstsq(design, x)
    fitted = ig.fit(NORMAL.regress({"mu": "u + lot"}), rows.assign(x=x))
    np.testing.assert_allclose(fitted.estimate[:3], beta, atol=1e-8)
    np.testing.assert_allclose(
        fitted.covariance[:3, :3], np.linalg.inv(design.T @ design) * squares / 30_000, 1e-5, 1e-10
    )
    with pytest.raises(ig.FitError, match="lot"):
        ig.fit(
            ig.load("poisson").regress({"lam": "u + lot"}),
            rows.assign(x=rng.poisson(2.0 * (rows.lot == "a"))),
        )


@pytest.mark.parametrize("name", ["bernoulli", "poisson"])
def test_firths_estimate_does_not_take_the_domains_edge_for_a_root(name):
    model = ig.load(name)
    with pytest.raises(ig.FitError, match="no root"):
        ig.fit(model, [0] * 20, estimator="firth")
    fitted = ig.fit(model.regress(dict.fromkeys(model.parameters, "1")), {"x": [0] * 20}, estimator="firth")
    assert fitted.value("mean()") == pytest.approx(0.5 / (20 + (name == "bernoulli")))


def test_an_angle_with_a_declared_covariate_and_a_formula_has_a_posterior():
    model = ig.Model(
        "exp(k*cos(x - m - b*t))/(2*pi*besseli(0, k))",
        {"x": "[0, 2*pi)"},
        {"m": "(0, 2*pi)", "b": "real", "k": "positive"},
        covariates={"t": "real"},
    )
    rng = np.random.default_rng(0)
    t, u = rng.uniform(0, 2, (2, 40))
    table = {"x": rng.vonmises(2 + t / 2, 8) % (2 * np.pi), "t": t, "u": u}
    assert ig.predictive(model.regress({"k": "u"}), table, rng=0).calibrated
