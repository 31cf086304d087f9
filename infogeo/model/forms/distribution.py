"""The density of a distribution function or a survival function, as a product whose logarithm splits.

A derivative is a sum of terms that share most of their factors and may cancel in the rest. It is taken with
the formula's own parts held as symbols, and factored in those, so that they stay as the user wrote them.
"""

from functools import cache
from itertools import islice

import sympy as sp

from infogeo.errors import ModelError
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import NoClosedFormError
from infogeo.model.arithmetic import substitute
from infogeo.model.calculus import in_pieces
from infogeo.model.probes import Declared, probes

_MOST_FACTORED = 200  # operations in a sum: factoring a longer one may take minutes


def _derivative(formula: sp.Expr, x: sp.Symbol) -> sp.Expr:
    if isinstance(formula, sp.Piecewise):
        return sp.Piecewise(*((_derivative(value, x), where) for value, where in formula.args))
    names: dict[sp.Expr, sp.Symbol] = {}
    sums: dict[sp.Symbol, sp.Expr] = {}

    def name(part: sp.Expr) -> sp.Symbol:
        return names.setdefault(part, sp.Symbol(f"part {len(names)}"))

    @cache
    def held(node: sp.Expr) -> sp.Expr:
        if node.is_Symbol or node.is_Rational:
            return node
        if node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return node.func(*map(held, node.args))
        if node.is_Add:
            sums[name(node)] = sp.Add(*map(held, node.args))
        return name(node)

    @cache
    def slope(node: sp.Expr) -> sp.Expr:
        if not node.has(x) or node == x:
            return sp.Integer(int(node == x))
        if node.is_Add:
            return sp.Add(*map(slope, node.args))
        if node.is_Mul:
            return sp.Add(*(held(node) / held(factor) * slope(factor) for factor in node.args))
        if node.is_Pow or isinstance(node, sp.exp):
            base, exponent = node.as_base_exp()
            growth = held(sp.log(base)) * slope(exponent) if exponent.has(x) else 0
            return held(node) * (growth + held(exponent) * slope(base) / held(base))
        moving = [(place, part) for place, part in enumerate(node.args, 1) if part.has(x)]
        try:
            return sp.Add(*(held(node.fdiff(place)) * slope(part) for place, part in moving))
        except sp.core.function.ArgumentIndexError:
            return name(sp.Derivative(node, x))

    def written(value: sp.Expr) -> sp.Expr:
        return value.xreplace({symbol: part for part, symbol in names.items()})

    def shortest(total: sp.Expr) -> sp.Expr:
        """Return a new sum with the sums inside it opened, level by level, if terms then cancel."""
        ways, opened = [total], total
        while opened.has(*sums) and sp.count_ops(opened := opened.xreplace(sums)) < _MOST_FACTORED:
            ways.append(sp.factor(opened))
        return min(ways, key=lambda way: sp.count_ops(written(way)))

    whole = sp.factor_terms(slope(formula), fraction=True)
    density = sp.Mul(*(shortest(factor) if factor.is_Add else factor for factor in sp.Mul.make_args(whole)))
    if written(density).has(sp.Derivative, sp.Subs, sp.meijerg):
        raise ModelError(f"the formula has no derivative in {x} in closed form. Declare the density.")
    return _joined(written(density))


def _joined(product: sp.Expr) -> sp.Expr:
    """Return b^a/b as b^(a - 1), which has a value where b is 0, and a sum with the sign that leads it."""
    coefficient, rest = product.as_coeff_Mul()
    exponents: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(rest)):
        exponents[base] = exponents.get(base, 0) + exponent
    odd = [base for base, exponent in exponents.items() if base.is_Add and exponent.is_odd]
    if coefficient < 0 and odd:
        turned = max(odd, key=lambda base: sum(term.could_extract_minus_sign() for term in base.args))
        exponent = exponents.pop(turned)
        coefficient, exponents[-turned] = -coefficient, exponents.get(-turned, 0) + exponent
    return sp.Mul(coefficient, *(base**exponent for base, exponent in exponents.items()))


def _ratio(model: Declared, above: sp.Expr, below: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Return 1 - above/below, if that is a rational function of x."""
    field = Field(list(islice(probes(model), 1)))
    try:
        found = (1 - field(above) / field(below)).expr()
    except (NoClosedFormError, ZeroDivisionError):
        return None
    return found if found.is_rational_function(x) else None


def _difference(model: Declared, formula: sp.Expr, x: sp.Symbol, rising: bool, start: sp.Expr) -> sp.Expr:
    """Return the mass at x, from P(X ≤ x) if `rising` or P(X > x). That is `start` before the domain."""
    low, before = model.variables[x.name].low, substitute(formula, {x: x - 1})
    mass = formula - before if rising else before - formula
    remaining = 1 - before if rising else before
    if len(model.variables) == 1 and (hazard := _ratio(model, remaining - mass, remaining, x)) is not None:
        mass = _joined(hazard * remaining)
        if not low.is_infinite and sp.cancel(substitute(remaining, {x: low})) == 1:
            return mass
    if low.is_infinite:
        return mass
    first = (substitute(formula, {x: low}) - start) * (1 if rising else -1)
    if first == 0:
        kind = "P(X ≤ x), not P(X < x)" if rising else "P(X > x), not P(X ≥ x)"
        raise ModelError(
            f"the formula leaves {x} = {low} no mass. It must be {kind}: put {x} + 1 for {x}, "
            f"or start the domain at {low + 1}."
        )
    return sp.Piecewise((first, sp.Eq(x, low)), (mass, True))


def differentiated(model: Declared, formula: sp.Expr, rising: bool, start: sp.Expr) -> sp.Expr:
    """Return the density of P(X ≤ x) if `rising`, or of P(X > x). Before a count, that is `start`."""
    if not rising and len(model.variables) > 1 and any(d.integer for d in model.variables.values()):
        raise ModelError("a survival function of several variables is for continuous ones. Declare the cdf.")
    for name, domain in model.variables.items():
        x = model.symbols[name]
        if domain.integer:
            formula = _difference(model, formula, x, rising, start)
        else:
            formula = _derivative(sp.piecewise_fold(in_pieces(formula if rising else -formula)), x)
    return formula
