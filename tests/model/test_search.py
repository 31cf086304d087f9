import pytest
import sympy as sp

import infogeo as ig
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import NoClosedFormError
from infogeo.model.integrals.branches import Route
from infogeo.model.integrals.search import Task, search
from infogeo.model.structure import axes

NORMAL = ig.load("normal")
(AXIS,), (MU, SIGMA) = axes(NORMAL), NORMAL.parameter_symbols
X, LINE = AXIS.symbol, Route(-sp.oo, sp.oo)


def new_field():
    return Field([{MU: sp.Rational(1, 3), SIGMA: sp.Rational(5, 4)}] * 8)


def test_no_change_is_tried_on_a_special_function_of_the_variable():
    fields = []

    def counted():
        fields.append(new_field())
        return fields[-1]

    with pytest.raises(NoClosedFormError):
        search(Task(counted, AXIS, NORMAL.density * sp.besselk(1, 1 + X**2), [X]), LINE)
    assert len(fields) == 1


def test_special_functions_that_cancel_do_not_end_the_search():
    density = NORMAL.density * (sp.erf(X) + sp.erfc(X))
    assert search(Task(new_field, AXIS, density, [X]), LINE)(new_field())


def test_integrands_to_be_multiplied_are_made_short():
    field, integrand = new_field(), (X - MU) ** 6
    (branch,) = search(Task(new_field, AXIS, NORMAL.density, [integrand], multiplied=True), LINE)(field)
    assert len(field(integrand, {X: branch.x}).num) == 1
