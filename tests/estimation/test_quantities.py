"""Any quantity has its true value and range, wherever doubles or a search would lose them."""

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, special, stats

import infogeo as ig
from infogeo.compiler.checked import compile_expressions
from infogeo.estimation.fitting import read
from infogeo.estimation.quantity import quantities

X = {"x": "positive"}
LIVES = [2500, 742, 1200, 697, 136, 91.6, 416, 584, 234, 1450, 249, 141, 584, 2110, 726]
DIAMETERS = [10.02, 9.95, 10.11, 9.87, 10.05, 9.98, 10.08, 9.91, 10.14, 10.0, 9.93, 10.06]
LINEAR_HAZARD = ig.Model(hazard="a + b*x", variables=X, parameters=dict.fromkeys("ab", "positive"))
MANY_DOMAINS = ig.Model(
    "exp(-(x - m - a - b - p - r)^2/(2*s^2))/(s*sqrt(2*pi))",
    {"x": "real"},
    {"m": "real", "s": "positive", "a": "positive", "b": "(a, oo)", "p": "(0, 1)", "r": "(-1, 1)"},
)
INF = np.inf


def quantity(text):
    likelihood = read(MANY_DOMAINS, DIAMETERS)[0]
    return quantities(likelihood, text, None)[0][0]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("s^2 + (m - 10)^2", (0, INF)),
        ("min(10.3 - m, m - 9.85)/(3*s)", (-INF, INF)),
        ("Phi((10 - m)/s)", (0, 1)),
        ("100*a/(a + s)", (0, 100)),
        ("exp(m)/(1 + exp(m))", (0, 1)),
        ("b - a", (0, INF)),
        ("1/m", (-INF, INF)),
        ("1/p", (1, INF)),
        ("-log(p)", (0, INF)),
        ("1 - r^2", (0, 1)),
        ("p^s", (0, 1)),
        ("hazard(3)", (0, INF)),
        ("1 - sf(3)^4", (0, 1)),
        ("s*gamma(1 + 1/a)", (0, INF)),
        ("Piecewise((p, m > 0), (2, True))", (0, 2)),
    ],
)
def test_a_quantitys_range(text, ends):
    assert quantity(text).limits == ends


def test_the_range_of_a_random_formula_holds_its_values():
    rng = np.random.default_rng(0)
    shapes = (
        "{}+{} {}-{} {}*{} {}/{} {}^2 {}^3 1/{} exp({}) abs({}) sqrt({}) log({}) max({},{}) cos({}) Phi({})"
    )

    def formula(depth):
        if not depth:
            return str(rng.choice([*"msabpr", "2"]))
        return "(" + rng.choice(shapes.split()).format(formula(depth - 1), formula(rng.integers(depth))) + ")"

    points = rng.standard_normal((6, 400)) * rng.choice([0.1, 1, 4], (6, 400))
    for text in [f"m*0 + {formula(3)}" for _ in range(60)]:
        try:
            each = quantity(text)
        except ig.ParseError:  # a constant with no real value
            continue
        values, (low, high) = each.at_points(points, strict=False), each.limits
        values = values[np.isfinite(values)]
        assert np.all((values >= low - 1e-9 * abs(low)) & (values <= high + 1e-9 * abs(high))), text


@pytest.mark.parametrize("method", ["calibrated", "profile", "wald"])
def test_a_yield_has_the_same_bounds_however_it_is_written(method):
    fitted = ig.fit(ig.load("normal"), DIAMETERS)
    written, called = (
        fitted.confidence_interval(text, side="lower", method=method, rng=0)
        for text in ("Phi((10.15 - mu)/sigma) - Phi((9.85 - mu)/sigma)", "cdf(10.15) - cdf(9.85)")
    )
    assert written == pytest.approx(called, rel=1e-5)
    assert 0.7 < written[0] < written[1] == 1


@pytest.mark.parametrize("method", ["calibrated", "profile", "wald"])
def test_an_angles_bounds_pass_the_cut_in_any_unit(method):
    model = ig.Model(
        "exp(k*cos(x - m))/(2*pi*besseli(0, k))", {"x": "[0, 2*pi)"}, {"m": "(0, 2*pi)", "k": "positive"}
    )
    fitted = ig.fit(model, [0.1, 6.1, 0.5, 5.9, 0.3, 0.05, 6.2, 0.7, 0.2, 5.8])
    radians, degrees = (fitted.confidence_interval(each, method=method, rng=0) for each in ("m", "m*180/pi"))
    assert np.mean(radians) == pytest.approx(fitted.parameters["m"], abs=0.005)
    assert radians[0] < -0.1
    assert np.degrees(radians) == pytest.approx(degrees, rel=1e-3)


@pytest.mark.parametrize(("shape", "value"), [(1, 1 / np.mean(LIVES)), (1.01, 0), (0.99, INF)])
def test_a_hazard_at_the_start_is_its_limit(shape, value):
    assert ig.fit(ig.load("weibull").fix({"k": shape}), LIVES).value("hazard(0)") == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "formula"),
    [("hazard(130)", "a*exp(130*b)"), ("log(sf(130.01)/sf(130))", "a*(exp(130*b) - exp(130.01*b))/b")],
)
def test_a_ratio_of_tails_outlasts_their_underflow(text, formula):
    model = ig.Model(hazard="a*exp(b*x)", variables=X, parameters=dict.fromkeys("ab", "positive"))
    fitted = ig.fit(model, [68, 72, 75, 77, 79, 80, 82, 85, 86, 90])
    assert fitted.value(text) == pytest.approx(fitted.value(formula), rel=1e-8)
    one, other = (fitted.confidence_interval(each, rng=0) for each in (text, formula))
    assert one == pytest.approx(other, rel=1e-6)


def test_a_hazard_beyond_the_reach_of_quadrature_is_refused():
    fitted = ig.fit(ig.Model(kernel="exp(-(x/s)^4 - x/s)", variables=X, parameters={"s": "positive"}), LIVES)
    with pytest.raises(ig.IrregularModelError, match="no real value"):
        fitted.value("hazard(5.2*s)")


def test_a_mean_whose_formula_cancels_keeps_its_digits():
    (each,), _ = quantities(ig.fit(LINEAR_HAZARD, LIVES).likelihood, "mean()", None)
    b = np.geomspace(1, 1e-9, 600)
    exact = np.sqrt(np.pi / (2 * b)) * special.erfcx(1 / np.sqrt(2 * b))
    np.testing.assert_allclose(each(np.column_stack([np.ones(600), b]), strict=False), exact, rtol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_complement_of_an_error_function_keeps_its_digits(sign):
    z, x = sp.Symbol("z", real=True), np.array([1.0, 8, 40, 300])
    (found,) = compile_expressions([z], [(1 - sign * sp.erf(z)) * sp.exp(z**2)])(sign * x)
    np.testing.assert_allclose(found, special.erfcx(x), rtol=1e-8)


def test_walds_limits_of_an_infinite_median_are_refused():
    cure = ig.Model("p*exp(-x/s)/s", X, {"p": "(0, 1)", "s": "positive"}, atoms={"oo": "1 - p"})
    fitted = ig.fit(cure, [120, 340, 410, 560, 3000], counts=[1, 1, 1, 1, 10], censored=[False] * 4 + [True])
    with pytest.raises(ig.FitError, match="not finite around the estimate"):
        fitted.confidence_interval("median()", method="wald")


def test_a_profile_reaches_the_end_of_a_bounded_range():
    x = np.array([1, 5, 1, 2, 9, 6, 4, 3, 2, 1, 3, 7, 6, 5, 7, 2, 3, 5, 1, 6, 5, 1, 4, 2, 5])
    fitted = ig.fit(ig.load("negative_binomial"), x)
    low, high = fitted.confidence_interval("p", method="profile")
    best = optimize.minimize_scalar(lambda r: -stats.nbinom(r, low).logpmf(x).sum(), bounds=(0.1, 50))
    assert 2 * (fitted.log_likelihood + best.fun) == pytest.approx(stats.chi2(1).ppf(0.95), rel=1e-3)
    assert high == 1
    assert fitted.confidence_interval("var()/mean()", method="profile")[1] == pytest.approx(1 / low, rel=1e-3)


@pytest.mark.parametrize("shift", [0, 0.1])
def test_the_profile_of_a_square_follows_from_that_of_its_root(shift):
    z = np.arange(8.0)
    table = {"z": z, "x": np.array([1.2, 0.4, 2.5, 1.4, 1.9, 3.1, 1.6, 2.9]) - shift * z}
    fitted = ig.fit(ig.load("normal").regress({"mu": "z"}), table)
    slope = list(fitted.parameters)[1]
    low, high = fitted.confidence_interval(slope, method="profile")
    found = fitted.confidence_interval(f"`{slope}`^2", method="profile")
    assert found == pytest.approx((max(low, 0) ** 2, high**2), rel=2e-3)


def test_a_profile_limit_at_the_models_limit_is_that_of_the_limiting_model():
    x = 10 + 20 * stats.weibull_min(6).ppf((np.arange(30) + 0.5) / 30)
    fitted, smallest = ig.fit(ig.load("three_parameter_weibull"), x), np.log(-np.log(0.99))
    low = fitted.confidence_interval("quantile(0.01)", method="profile")[0]
    best = optimize.minimize_scalar(
        lambda s: -stats.gumbel_l(low - s * smallest, s).logpdf(x).sum(), bounds=(0.5, 50)
    )
    assert 2 * (fitted.log_likelihood + best.fun) == pytest.approx(stats.chi2(1).ppf(0.95), rel=5e-3)


def test_a_mixtures_profile_keeps_clear_of_spikes():
    rng = np.random.default_rng(2)
    rng.normal(size=47)
    x = np.round(np.r_[rng.normal(10, 1, 18), rng.normal(13, 1.5, 12)], 1)
    low = ig.fit(ig.load("two_normal_mixture"), x).confidence_interval("quantile(0.95)", method="profile")[0]
    assert 12.4 < low < 12.8  # where SciPy's deviances, with both spreads above 0.1, are 8.5 and 3.07


@pytest.mark.parametrize(("shape", "expected"), [(0.99, INF), (1, 1), (1.01, 0)])
@pytest.mark.parametrize("cdf", ["1 - exp(-((x - {0})/s)^k)", "1/(1 + ((x - {0})/s)^(-k))"])
@pytest.mark.parametrize("start", [0, 100])
def test_the_hazard_at_the_start_is_its_limit(start, cdf, shape, expected):
    variables, parameters = {"x": f"({start}, oo)"}, dict.fromkeys("sk", "positive")
    model = ig.Model(cdf=cdf.format(start), variables=variables, parameters=parameters).fix({"k": shape})
    assert ig.fit(model, np.add(LIVES, start)).value(f"s*hazard({start})") == pytest.approx(expected)


def test_an_atom_outside_the_densitys_domain_widens_the_means_range():
    parameters = {"p": "(0, 1)", "a": "positive"}
    model = ig.Model("(1 - p)*a*x^(-a - 1)", {"x": "(1, oo)"}, parameters, atoms={0: "p"})
    fitted = ig.fit(model, np.r_[1 + np.random.default_rng(0).pareto(4, 20), [0] * 40])
    low, high = fitted.confidence_interval("mean()", method="wald")
    assert low < fitted.value("mean()") < high < 1


def test_a_ratio_of_tails_is_not_zero_because_one_underflowed():
    fitted = ig.fit(ig.load("poisson"), [2, 3, 4])
    assert fitted.value("sf(300)") == 0
    with pytest.raises(ig.InfogeoError):
        fitted.value("sf(206)/sf(203)")


def test_the_pdf_at_an_atom_is_its_mass():
    model = ig.Model("(1 - p)*exp(-x/s)/s", X, {"p": "(0, 1)", "s": "positive"}, atoms={0: "p"})
    fitted = ig.fit(model, [0, 0, 0, 1, 2, 3, 4, 5, 6, 7])
    assert fitted.value("pdf(0)") == pytest.approx(0.3)
    assert fitted.value("pdf(1)") == pytest.approx(0.7 * np.exp(-1 / 4) / 4)
