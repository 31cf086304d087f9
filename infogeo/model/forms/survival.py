"""P(X > x) as a formula, for any model of one variable."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from infogeo.errors import UnsupportedError
from infogeo.model.axes import axes_of
from infogeo.model.declaration import Model
from infogeo.model.domains import Domain
from infogeo.model.forms.kernel import integrated
from infogeo.model.integrals.standard_form import standard_form
from infogeo.model.probes import Space


def _beyond(model: Model, density: sp.Expr, x: sp.Symbol, domain: Domain) -> sp.Expr:
    """Return the integral from x upward, where x takes the place of the model's variable."""
    inner = next((letter for letter in "tuvw" if letter not in model.symbols), f"{x.name}''")
    t, given = (
        sp.Symbol(inner, **x.assumptions0),
        [name for name in model.symbols if name not in model.variables],
    )
    variables = {inner: replace(domain, low=x + int(domain.integer))}
    symbols = {name: model.symbols[name] for name in given} | {x.name: x, inner: t}
    domains = {name: model.domains[name] for name in given} | {x.name: domain} | variables
    support = model.support.xreplace({x: t})
    space = Space(model.support & support, symbols, variables, {}, domains)
    return integrated(space, density.xreplace({x: t}), support, "S")


@lru_cache(maxsize=128)
def survival_function(model: Model) -> sp.Expr:
    """Return the declared one, or a closed form, or else a named integral. It holds in the support."""
    if model.survival is not None:
        return model.survival
    if len(model.variables) > 1:
        raise UnsupportedError("a survival function is for a model of one variable.")
    (axis,), (x,) = axes_of(model, model.density), model.variable_symbols
    if model.support is sp.true and (form := standard_form(model.density, axis)):
        z = form.axis.symbol
        tail = form.constant * _beyond(model, form.core, z, form.axis.domain)
        tail = tail.xreplace({z: (x - form.location) / form.scale})
    else:
        tail = _beyond(model, model.density, x, axis.domain)
    return sp.Add(tail, *(sp.Piecewise((mass, x < place), (0, True)) for place, mass in model.atoms.items()))
