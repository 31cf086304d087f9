"""P(X > x) as a formula, for any model of one variable."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from infogeo.errors import UnsupportedError
from infogeo.model.declaration import Model
from infogeo.model.forms.kernel import integrated
from infogeo.model.probes import Space


@lru_cache(maxsize=128)
def survival_function(model: Model) -> sp.Expr:
    """Return the declared one, or a closed form, or else a named integral. It holds in the support."""
    if model.survival is not None:
        return model.survival
    if len(model.variables) > 1:
        raise UnsupportedError("a survival function is for a model of one variable.")
    ((name, domain),), (x,) = model.variables.items(), model.variable_symbols
    inner = next((letter for letter in "tuvw" if letter not in model.symbols), f"{name}'")
    t = sp.Symbol(inner, **x.assumptions0)
    beyond = {inner: replace(domain, low=x + int(domain.integer))}
    support = model.support.xreplace({x: t})
    space = Space(
        model.support & support, {**model.symbols, inner: t}, beyond, {}, {**model.domains, **beyond}
    )
    atoms = (sp.Piecewise((mass, x < place), (0, True)) for place, mass in model.atoms.items())
    return sp.Add(integrated(space, model.density.xreplace({x: t}), support, "S"), *atoms)
