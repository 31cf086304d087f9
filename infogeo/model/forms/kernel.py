"""The normalising constant of a kernel: integrated out one variable after another, the last first.

A closed form is derived at one point, and holds wherever the signs that it trusted do. So it is taken only
if it agrees with quadrature at several others. Otherwise the integral is named.
"""

from itertools import islice

import sympy as sp

from infogeo.errors import LimitError
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import BUDGET
from infogeo.model.axes import Axis, axes_of
from infogeo.model.balls import balls, evaluate
from infogeo.model.integrals.search import FAILURES, Task, pieces, search
from infogeo.model.integrals.standard_form import StandardForm, standard_form
from infogeo.model.logarithm import logarithm, signs
from infogeo.model.named_integrals import definitions, named_integral
from infogeo.model.probes import Declared, probes

MAX_NAMED = 2  # integrals within one another: each multiplies the work by some hundreds
_LONGEST = 150  # operations in a closed form: a longer one, such as a sum written out, is better named


def _closed(model: Declared, weight: sp.Expr, axis: Axis, support: sp.Basic) -> sp.Expr | None:
    reference = {s: value for s, value in next(probes(model), {}).items() if s != axis.symbol}
    samples = list(islice(probes(model, 0.5, reference), 8))

    def new_field() -> Field:
        field = Field(samples)
        field.budget = BUDGET // 20
        return field

    # A count that is positive at every probe may still be 0, where x·Γ(x) is not Γ(x + 1).
    sign, declared = signs(model), {s for name, s in model.symbols.items() if not model.domains[name].integer}
    field = Field(samples, lambda value: sign(value) if value.free_symbols <= declared else 0)
    try:
        changes = [search(Task(new_field, axis, weight, []), route) for route in pieces(field, axis, support)]
        branches = [branch for change in changes for branch in change(field)]
        found = [b.integrate(field(weight, {axis.symbol: b.x}) * b.jacobian) for b in branches]
        return None if any(one.left for one in found) else field.total(one.value for one in found).expr()
    except FAILURES:
        return None


def agree(model: Declared, closed: sp.Expr, named: sp.Expr) -> bool:
    """Tell whether a closed form has the integral's value at points spread over the domains."""
    for spread, count in ((0.5, 8), (1.5, 3)):
        for point in islice(probes(model, spread), count):
            exact, measured = evaluate([closed, named], balls(point))
            if measured.is_finite() and exact.is_finite() and abs(exact - measured) > 1e-7 * measured:
                return False
            if spread < 1 and not (measured.is_finite() and exact.is_finite()):
                return False
    return True


def _named_in_standard_form(model: Declared, form: StandardForm, name: str, x: sp.Symbol) -> sp.Expr:
    z, sign = form.axis.symbol, signs(model)
    log_core = logarithm(form.core, lambda part: sign(part.xreplace({z: (x - form.location) / form.scale})))
    return form.constant * named_integral(name, form.core, log_core, form.axis, list(model.symbols.values()))


def integrated(model: Declared, weight: sp.Expr, support: sp.Basic, letter: str) -> sp.Expr:
    """Return the integral over all the variables, within the support. `letter` names what has no formula."""
    order = list(model.symbols.values())
    for depth, axis in reversed(list(enumerate(axes_of(model, weight)))):
        integrand = sp.Piecewise((weight, support), (0, True))
        name = f"{letter}{depth or ''}"
        named = named_integral(name, integrand, logarithm(integrand, signs(model)), axis, order)
        closed = _closed(model, weight, axis, support)
        short = closed is not None and sp.count_ops(closed) <= _LONGEST
        if not (short and agree(model, closed, named)):
            form = standard_form(weight, axis) if support is sp.true else None
            closed = _named_in_standard_form(model, form, name, axis.symbol) if form else named
        weight, support = closed, sp.true
        if len(definitions(weight)) > MAX_NAMED:
            raise LimitError(
                f"a kernel is normalised by quadrature in at most {MAX_NAMED} variables. Declare its density."
            )
    return weight
