"""Smooth approximations to a log-likelihood that has kinks or a hard boundary.

|u| becomes √(u² + (τw)²), where w is the typical size of u, and a hard boundary gets a barrier τ
log(distance). The pieces of a formula are blended. The maximum is then followed as the smoothing width τ
falls to zero.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

import numpy as np
import sympy as sp

from infogeo.compiler.distribution_function import log_probability
from infogeo.compiler.log_density import positive_under, stable_log_density
from infogeo.compiler.log_space import call, stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.model import Model
from infogeo.model.structure import (
    INEQUALITIES,
    gap,
    hard_boundaries,
    linear_root,
    moving_conditions,
    support_conditions,
    switches,
    unenforced_conditions,
    without_zero_pieces,
)

SMOOTHING_WIDTH = sp.Dummy("smoothing_width", positive=True)
NO_SMOOTHING = 1e-100  # not 0, which leaves 0/0 on a kink itself
UPPER = sp.Dummy("upper", real=True)  # beside a model's columns: an interval's upper limit, or its length


@dataclass(frozen=True)
class Smoothed:
    """One row's smooth log-likelihood, in τ and the w too. It is -∞ or has no value unless `inside` holds."""

    expression: sp.Expr
    inside: sp.Basic = sp.true
    kinks: tuple[tuple[sp.Expr, sp.Symbol], ...] = ()  # each u, and the symbol for its w
    barrier: sp.Expr = sp.S.Zero

    @property
    def unbarred(self) -> sp.Expr:
        return self.expression - self.barrier


def _bound(distance: sp.Expr, x: sp.Symbol) -> tuple[bool, sp.Expr] | None:
    """Return whether a positive distance bounds x from below, and the bound; if both can be read off."""
    root = linear_root(distance, x)
    return (
        (bool(root[0].is_positive), root[1])
        if root and (root[0].is_positive or root[0].is_negative)
        else None
    )


def smoothed(expression: sp.Expr, unknowns: Set[sp.Symbol], support: Sequence[sp.Expr] = ()) -> Smoothed:
    """Return the expression with its kinks in the unknowns smoothed. Most have none, and are unchanged.

    `support` holds the distance to each end of the support.
    """
    kinks: dict[sp.Expr, sp.Symbol] = {}

    def size(u: sp.Expr) -> sp.Expr:
        u = -u if u.could_extract_minus_sign() else u
        width = kinks.setdefault(u, sp.Dummy("width", positive=True))
        return sp.sqrt(u**2 + (SMOOTHING_WIDTH * width) ** 2)

    def share(where: sp.Basic) -> sp.Expr:
        if where.free_symbols & unknowns:
            if isinstance(where, INEQUALITIES):
                distance = visit(gap(where))
                return (1 + distance / size(distance)) / 2
            if isinstance(where, sp.And):
                return sp.Mul(*map(share, where.args))
            if isinstance(where, sp.Or):
                return 1 - sp.Mul(*[1 - share(part) for part in where.args])
        return sp.Piecewise((1, where), (0, True))

    def confined(value: sp.Expr, where: sp.Basic) -> sp.Expr:
        """Move a row into the piece's own range, since beyond it the formula may be unbounded, or complex."""
        if not (isinstance(where, INEQUALITIES) and where.free_symbols & unknowns) or switches(gap(where)):
            return value
        distance, target = gap(where), sp.Dummy(real=True)
        for x in sp.ordered(distance.free_symbols - unknowns):
            if not (root := _bound(distance - target, x)):
                continue
            cut, moved = (
                root[1].xreplace({target: to}) for to in (sp.S.Zero, (distance + size(distance)) / 2)
            )
            for side, end in filter(None, (_bound(each, x) for each in support)):
                if side != root[0]:  # shrink toward that end of the support, which a shift could pass
                    return value.xreplace({x: end + (x - end) * (cut - end) / (cut - end + x - moved)})
            return value.xreplace({x: moved})
        return value

    def visit(node: sp.Expr) -> sp.Expr:
        if not (node.free_symbols & unknowns and node.free_symbols - unknowns and node.args):
            return node
        if isinstance(node, sp.Piecewise):
            conditions = [where for _, where in node.args[:-1]]
            *pieces, result = (
                reduce(confined, [where, *[~before for before in conditions[:index][::-1]]], visit(value))
                for index, (value, where) in enumerate(node.args)
            )
            for piece, where in zip(pieces[::-1], conditions[::-1], strict=True):
                if where.free_symbols & unknowns:
                    result = share(where) * piece + (1 - share(where)) * result
                else:
                    result = sp.Piecewise((piece, where), (result, True))
            return result
        parts = [visit(part) for part in node.args]
        if isinstance(node, sp.Abs):
            return size(parts[0])
        if isinstance(node, sp.sign):
            return parts[0] / size(parts[0])
        if isinstance(node, sp.Max | sp.Min):
            side = 1 if isinstance(node, sp.Max) else -1
            return reduce(lambda a, b: (a + b + side * size(a - b)) / 2, parts)
        return node if tuple(parts) == node.args else node.func(*parts)

    return Smoothed(visit(expression), sp.true, tuple(kinks.items()))


@lru_cache(maxsize=128)
def smooth_log_density(model: Model) -> Smoothed:
    unknowns = set(model.parameter_symbols)
    conditions = (*moving_conditions(model), *support_conditions(model))
    support = [gap(each) for each in conditions if isinstance(each, INEQUALITIES)]
    found = smoothed(without_zero_pieces(stable_log_density(model), unknowns)[0], unknowns, support)
    barrier = SMOOTHING_WIDTH * sp.Add(
        *[sp.log(distance, evaluate=False) for distance in hard_boundaries(model)]
    )
    inside = [
        sp.Gt(gap(c), 0, evaluate=False) if isinstance(c, INEQUALITIES) else c
        for c in unenforced_conditions(model)
    ]
    return replace(found, expression=found.expression + barrier, inside=sp.And(*inside), barrier=barrier)


@lru_cache(maxsize=128)
def smooth_log_probability(
    model: Model, has_lower: bool, has_upper: bool, atoms: tuple[bool, ...]
) -> Smoothed:
    """Return log P(x < X ≤ UPPER) with the `atoms` within. A hard boundary makes a kink at each limit."""
    (x,) = model.variable_symbols
    limits = [x, UPPER]
    for from_below, end in filter(None, (_bound(distance, x) for distance in hard_boundaries(model))):
        limits = [(sp.Max if from_below else sp.Min)(limit, end, evaluate=False) for limit in limits]
    wanted = [limit if has else sp.S.Zero for limit, has in zip(limits, (has_lower, has_upper), strict=True)]
    found = smoothed(sp.Tuple(*wanted), set(model.parameter_symbols))
    lower, upper = found.expression
    value = log_probability(model, lower if has_lower else None, upper if has_upper else None)
    if masses := [mass for mass, within in zip(model.atoms.values(), atoms, strict=True) if within]:
        value = call("logaddexp", value, smooth_log_mass(model, sp.Add(*masses)).expression)
    return replace(found, expression=value)


@lru_cache(maxsize=128)
def smooth_log_mass(model: Model, mass: sp.Expr) -> Smoothed:
    return Smoothed(stabilise(sp.log(mass), positive_under(model)))


@lru_cache(maxsize=128)
def _distances(model: Model, formula: Smoothed) -> Program:
    sharp = {width: sp.S.Zero for _, width in formula.kinks}
    arguments = (*model.column_symbols, UPPER, *model.parameter_symbols)
    return assemble(arguments, [stabilise(u.xreplace(sharp)) for u, _ in formula.kinks])


@np.errstate(all="ignore")
def kink_widths(
    model: Model, formula: Smoothed, arrays: Sequence[np.ndarray], near: Sequence[np.ndarray]
) -> list[float]:
    """Return each w: the median of |u| over the rows, at the parameters `near`."""
    sizes = map(np.abs, _distances(model, formula).run([*arrays, *near]))
    return [float(np.median(size[size > 0])) if np.any(size > 0) else 1.0 for size in sizes]
