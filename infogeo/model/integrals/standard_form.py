"""Location and scale, taken out of an integrand by a change of variable x = location + scale·z."""

from dataclasses import dataclass, replace

import sympy as sp

from infogeo.model.axes import Axis


@dataclass(frozen=True)
class StandardForm:
    """The integrand, with the Jacobian, is constant·core along the new axis."""

    location: sp.Expr
    scale: sp.Expr
    constant: sp.Expr
    core: sp.Expr
    axis: Axis

    @property
    def symbols(self) -> set[sp.Symbol]:
        return self.core.free_symbols | self.axis.domain.free_symbols | {self.axis.symbol}


def _tidied(expression: sp.Expr) -> sp.Expr:
    """Return the expression with common factors drawn out of sums, powers and logarithms, inmost first."""
    if not expression.args or not isinstance(expression, sp.Expr) or isinstance(expression, sp.Piecewise):
        return expression
    node = expression.func(*map(_tidied, expression.args))
    if node.is_Add:
        common = sp.factor_terms(node, clear=False, fraction=False)
        return common if len(common.as_coeff_Mul()[1].args) > 1 and common.as_coeff_Mul()[1].is_Mul else node
    return (
        sp.expand_log(node, deep=False)
        if isinstance(node, sp.log)
        else sp.expand_power_base(node, deep=False)
    )


def _changed(integrand: sp.Expr, axis: Axis, location: sp.Expr, scale: sp.Expr) -> StandardForm:
    low, high, *cuts = (
        end if end.is_infinite else sp.cancel((end - location) / scale)
        for end in (axis.domain.low, axis.domain.high, *axis.cuts)
    )
    domain = replace(axis.domain, low=low, high=high)
    z = domain.symbol(f"{axis.symbol.name}'")
    constant, core = _tidied(integrand.xreplace({axis.symbol: location + scale * z})).as_independent(
        z, as_Add=False
    )
    return StandardForm(location, scale, constant * scale, core, Axis(z, domain, tuple(cuts)))


def standard_form(integrand: sp.Expr, axis: Axis) -> StandardForm | None:
    """Return the change that leaves the fewest symbols under the integral, if any leaves fewer."""
    x = axis.symbol
    if axis.domain.integer:
        return None
    sums = (part for part in integrand.atoms(sp.Add) if part.has(x) and part.is_polynomial(x))
    locations = [
        sp.cancel(x - part / slope) for part in sums if (slope := part.diff(x)) != 0 and not slope.has(x)
    ]
    sizes = [symbol for symbol in sp.ordered(integrand.free_symbols - {x}) if symbol.is_positive]
    scales = [size**power for power in (1, -1, sp.S.Half, -sp.S.Half) for size in sizes]
    best = first = _changed(integrand, axis, sp.S.Zero, sp.S.One)
    for location in sp.ordered(set(locations)):
        best = min(best, _changed(integrand, axis, location, sp.S.One), key=lambda form: len(form.symbols))
    for scale in scales:
        best = min(best, _changed(integrand, axis, best.location, scale), key=lambda form: len(form.symbols))
    return None if best is first else best
