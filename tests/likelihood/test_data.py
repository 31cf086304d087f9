import numpy as np
import pandas as pd
import pytest

import infogeo as ig

X = [1.0, 2.0, 6.0]
EXPONENTIAL, LOGISTIC = ig.load("exponential"), ig.load("logistic_regression")


@pytest.mark.parametrize(
    "data",
    [
        X,
        tuple(X),
        np.array(X, dtype=np.float32)[:, None],
        pd.Series(X, name="hours", dtype="Int64"),
        pd.DataFrame({"x": X, "note": list("abc")}),
        {"x": X},
        np.array([(value,) for value in X], dtype=[("x", float)]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_usual_container_is_read(data):
    assert ig.fit(EXPONENTIAL, data).parameters["rate"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (EXPONENTIAL, [1, np.nan, 2, None], "missing in rows 1, 3"),
        (EXPONENTIAL, pd.Series([1, None], dtype="Int64"), "missing in row 1"),
        (EXPONENTIAL, np.ma.masked_equal([1, 9, 2], 9), "missing in row 1"),
        (EXPONENTIAL, [1, np.inf], "infinite in row 1"),
        (EXPONENTIAL, [1, "two"], "not a number in row 1"),
        (EXPONENTIAL, pd.DataFrame({"x": [1, -1]}, index=["Ann", "Bo"]), "support, positive, in row Bo"),
        (EXPONENTIAL, -np.ones(1000), "8, 9 and 990 more"),
        (EXPONENTIAL, [], "no rows"),
        (EXPONENTIAL, "data.csv", "a table, a mapping by name or an array"),
        (EXPONENTIAL, np.ones((3, 2)), "one column"),
        (EXPONENTIAL, [[1, 2], [3]], "differ in length"),
        (EXPONENTIAL, [1j, 2], "complex"),
        (EXPONENTIAL, pd.to_timedelta([1, 2], unit="h"), "unit of your choice"),
        (EXPONENTIAL, {"X": X}, "no column 'x'"),
        (ig.load("poisson"), [1, 2.5], "not a whole number in row 1"),
        (ig.load("binomial"), {"x": [1, 7], "n": 5}, "outside its support, 0..n, in row 1"),
        (ig.load("binomial"), [1, 2], "Model.fix can set n"),
        (LOGISTIC, [0, 1], "needs the columns y, z"),
        (LOGISTIC, {"y": [0, 1], "z": X}, "y has 2, z has 3"),
        (LOGISTIC, {"y": pd.Series([0, 1, 0]), "z": pd.Series(X)[::-1]}, "different orders"),
    ],
)
def test_an_error_names_what_is_wrong_with_the_data(model, data, message):
    with pytest.raises(ig.DataError, match=message):
        ig.fit(model, data)


def test_a_constant_may_differ_between_rows():
    fit = ig.fit(ig.load("binomial"), {"x": [1, 7, 0], "n": [5, 20, 7]})
    assert fit.parameters["p"] == pytest.approx(8 / 32)
    assert fit.bias_corrected == pytest.approx(fit.parameters)


def test_a_row_of_zero_density_is_named_though_no_domain_excludes_it():
    density = "(n*r)^y*exp(-n*r)/factorial(y)"
    model = ig.Model(density, {"y": "0..oo"}, {"r": "positive"}, covariates={"n": "nonnegative"})
    assert ig.fit(model, {"y": [0, 3, 4], "n": [0, 1, 2]}).parameters["r"] == pytest.approx(7 / 3)
    with pytest.raises(ig.DataError, match="in row 0"):
        ig.fit(model, {"y": [1, 3, 4], "n": [0, 1, 2]})


def test_censoring_is_a_mask_or_a_columns_name_and_may_be_at_time_zero():
    table = {"x": [*X, 0], "running": [0, 0, 1, 1]}
    for censored in ("running", [False, False, True, True]):
        assert ig.fit(EXPONENTIAL, table, censored=censored).parameters["rate"] == pytest.approx(2 / 9)


@pytest.mark.parametrize(
    ("censored", "message"),
    [([0, 1], "each of the 3 rows"), ([0, 2, 1], "in row 1"), ([1, 1, 1], "every row"), ("gone", "'gone'")],
)
def test_wrong_censoring_flags_are_refused(censored, message):
    with pytest.raises(ig.DataError, match=message):
        ig.fit(EXPONENTIAL, {"x": X}, censored=censored)
