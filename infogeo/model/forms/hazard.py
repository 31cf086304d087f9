"""The survival function of a hazard: exp(-H), where H is the hazard's integral from the start of the domain.

A count's hazard is P(X = x)/P(X ≥ x), and its H is the sum of -log(1 - hazard). A closed form for H is taken
if it agrees with quadrature, and otherwise H is named.
"""

from dataclasses import replace
from itertools import islice, pairwise

import sympy as sp

from infogeo.errors import ModelError
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import NoClosedFormError
from infogeo.model.arithmetic import substitute
from infogeo.model.axes import Axis, axes_of
from infogeo.model.calculus import in_pieces
from infogeo.model.forms.kernel import agree
from infogeo.model.integrals.antiderivative import antiderivative, partial_sum
from infogeo.model.integrals.branches import sampled
from infogeo.model.integrals.search import pieces
from infogeo.model.logarithm import logarithm, signs
from infogeo.model.named_integrals import named_integral
from infogeo.model.probes import Declared, probes

_SWITCHES = (sp.Abs, sp.sign, sp.Min, sp.Max)
_UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.Limit, sp.AccumBounds)


def _value_at(formula: sp.Expr, x: sp.Symbol, end: sp.Expr) -> sp.Expr:
    """Return the limit from above at an end."""
    if not (value := formula.xreplace({x: end})).has(*_UNDEFINED):
        return value
    try:
        return sp.limit(formula, x, end)
    except (NotImplementedError, ValueError, TypeError, sp.PoleError):
        return sp.nan


def _integrated(model: Declared, hazard: sp.Expr, axis: Axis) -> sp.Expr | None:
    x = axis.symbol
    reference = {s: value for s, value in next(probes(model), {}).items() if s != x}
    samples, sign = list(islice(probes(model, 0.5, reference), 8)), signs(model)
    found, reached = [], sp.S.Zero
    for route in pieces(Field(samples), axis, model.support):
        field = Field(samples, lambda value: sign(value) if value.free_symbols <= {*reference, x} else 0)
        inside = sampled(field, route.low, route.high)
        for sample in field.samples:
            sample[x] = sample[inside]
        if (primitive := antiderivative(field, hazard, x)) is None:
            return None
        own = reached + primitive - _value_at(primitive, x, route.low)
        found.append((own, route.high))
        reached = own.xreplace({x: route.high})
    if not found or any(value.has(*_UNDEFINED) for value, _ in found):
        return None
    return sp.Piecewise(*((value, x < end) for (value, end), _ in pairwise(found)), (found[-1][0], True))


def _named(model: Declared, integrand: sp.Expr, axis: Axis) -> sp.Expr:
    x = axis.symbol
    name = next((name for name in "tuvw" if name not in model.symbols), f"{x.name}'")
    inner = {x: sp.Symbol(name, **x.assumptions0)}
    body = sp.Piecewise((integrand, model.support), (0, True))
    upto = Axis(inner[x], replace(axis.domain, high=x), axis.cuts)
    log_body = logarithm(body, signs(model)).xreplace(inner)
    return named_integral(
        "H", body.xreplace(inner), log_body, upto, [x, *(s for s in model.symbols.values() if s != x)]
    )


def from_hazard(model: Declared, hazard: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return the density and the survival function."""
    variables = [model.symbols[name] for name in model.variables]
    hazard = hazard.replace(lambda node: isinstance(node, _SWITCHES) and node.has(*variables), in_pieces)
    axis, *others = axes_of(model, hazard)
    x, low = axis.symbol, axis.domain.low
    if others or (axis.domain.integer and low.is_infinite):
        raise ModelError("a hazard is for one variable, which if it is a count has a least value.")
    if not axis.domain.integer:
        named = _named(model, hazard, axis)
        try:
            closed = _integrated(model, hazard, axis)
        except (NoClosedFormError, ZeroDivisionError):
            closed = None
        survival = sp.exp(-(closed if closed is not None and agree(model, closed, named) else named))
        return hazard * survival, survival
    step = -logarithm(sp.factor(1 - hazard) if hazard.is_rational_function(x) else 1 - hazard, signs(model))
    if (closed := partial_sum(step, x, low)) is None or closed.has(*_UNDEFINED):
        survival = sp.exp(-_named(model, step, axis))
        return hazard / (1 - hazard) * survival, survival
    factors = (
        term.as_independent(sp.log, sp.loggamma, as_Add=False)
        for term in sp.Add.make_args(sp.expand_mul(-closed, deep=False))
    )
    survival = sp.Mul(*(_exponential(*pair) for pair in factors))
    before = substitute(survival, {x: x - 1})
    return hazard * before, survival


def _exponential(multiple: sp.Expr, core: sp.Expr) -> sp.Expr:
    if isinstance(core, sp.log | sp.loggamma):
        return (core.args[0] if isinstance(core, sp.log) else sp.gamma(core.args[0])) ** multiple
    return sp.exp(multiple * core)
