"""Formulas as users see them: simplified, in their own symbols and in new ones that keep clear of those."""

from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from infogeo.expectation.checked import parts, replaced
from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import BUDGET, NoClosedFormError
from infogeo.model.arithmetic import exact
from infogeo.model.grammar import parse
from infogeo.model.probes import probes

_LONGEST_SIMPLIFIED = 600  # distinct parts of an expression


def number(given: Any) -> sp.Expr:
    """Return a number, or text such as "1/2", exactly."""
    return exact(parse(given, {}) if isinstance(given, str) else given)


def unused(model: Model, name: str, suffix: str = "_") -> str:
    while name in model.symbols:
        name += suffix
    return name


def published(model: Model, value: Any) -> Any:
    """Return an array of expressions as sympy's own type, in the symbols that the user declared."""
    array = replaced(np.asarray(value, dtype=object), dict(model.own_symbols))
    if array.ndim == 0:
        return array.item()
    if array.ndim < 3:
        return sp.ImmutableMatrix(array.tolist())
    return sp.ImmutableDenseNDimArray(list(array.flat), array.shape)


def simplified(model: Model, expression: sp.Expr) -> sp.Expr:
    """Return the expression in normal form, unless that is longer, or holds only for some signs."""
    size = len(parts(np.array(expression)))
    if size > _LONGEST_SIMPLIFIED:
        return expression
    # The field would write log(10/9) over its primes.
    names = {n: sp.Dummy("u", positive=True) for n in expression.atoms(sp.log) if n.args[0].is_Rational}
    sizes = {name: sp.log(max(n.args[0], 1 / n.args[0])) for n, name in names.items()}
    field = Field([point | sizes for spread in (0.5, 1.5, 2.5) for point in islice(probes(model, spread), 6)])
    field.budget = BUDGET // 20
    try:
        element = field(expression.xreplace({n: sp.sign(n) * name for n, name in names.items()}))
        if element.size > 4 * size:
            return expression
        tidy = element.expr().xreplace(sizes)
    except (NoClosedFormError, ZeroDivisionError):
        return expression
    return tidy if len(parts(np.array(tidy))) <= 1.5 * size else expression
