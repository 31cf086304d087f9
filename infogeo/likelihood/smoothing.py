"""Smooth stand-ins for a log-likelihood that has kinks, or whose maximum can lie on the support's edge.

|u| becomes √(u² + (τw)²), where w is the typical size of u, and an edge at which the density stays positive
gets a barrier τ log(distance). The maximum is then followed as the softness τ falls to zero.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import lru_cache, reduce

import sympy as sp

from infogeo.compiler.log_density import stable_log_density, support_conditions
from infogeo.model import Model

SMOOTHING_WIDTH = sp.Dummy("softness", positive=True)
_INEQUALITIES = (sp.Gt, sp.Ge, sp.Lt, sp.Le)


@dataclass(frozen=True)
class Smoothed:
    """A smooth log-likelihood for one row, in the softness and the widths too, valid where `inside` holds."""

    expression: sp.Expr
    inside: sp.Basic = sp.true
    kinks: tuple[
        tuple[sp.Expr, sp.Symbol], ...
    ] = ()  # what vanishes at each kink, and the symbol for its width
    edges: tuple[sp.Expr, ...] = ()  # the distances that have a barrier


def _gap(inequality: sp.Basic) -> sp.Expr:
    return inequality.gts - inequality.lts


def unenforced(smoothed: Smoothed) -> sp.Basic:
    """Return the conditions on the support, but for those outside which a logarithm has no value anyway."""
    if smoothed.expression.has(sp.Piecewise):
        return smoothed.inside
    enforced = _under_logarithms(smoothed.expression)
    return sp.And(
        *[c for c in sp.And.make_args(smoothed.inside) if not (isinstance(c, sp.Gt) and c.lhs in enforced)]
    )


def _without_void(expression: sp.Expr, unknowns: Set[sp.Symbol]) -> tuple[sp.Expr, list[sp.Basic]]:
    """Turn the pieces where the density is zero into conditions on the support."""
    conditions = []
    for pieces in expression.atoms(sp.Piecewise):
        kept = [(value, where) for value, where in pieces.args if not value.is_infinite]
        if len(kept) == len(pieces.args) or not any(w.free_symbols & unknowns for _, w in pieces.args):
            continue
        ways = [
            sp.And(where, *[~before for value, before in pieces.args[:index] if value.is_infinite])
            for index, (value, where) in enumerate(pieces.args)
            if not value.is_infinite
        ]
        conditions += sp.And.make_args(sp.Or(*ways).to_nnf())
        expression = expression.xreplace({pieces: sp.Piecewise(*kept[:-1], (kept[-1][0], True))})
    return expression, conditions


def _under_logarithms(expression: sp.Expr) -> list[sp.Expr]:
    """Return the parts whose vanishing makes a logarithm infinite."""
    parts = {"log": lambda u: u, "log1p": lambda u: 1 + u, "log1mexp": lambda u: -u}
    nodes = [node for node in expression.atoms(sp.Function) if type(node).__name__ in parts]
    return [parts[type(node).__name__](*node.args) for node in nodes]


def _is_wall(gap: sp.Expr, expression: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Tell whether the density stays finite and positive as the gap closes."""
    for symbol in (*variables, *sorted(gap.free_symbols, key=str)):
        slope = gap.diff(symbol)
        if slope != 0 and not slope.has(symbol):
            edge = {symbol: sp.cancel(symbol - gap / slope)}
            return all(
                sp.cancel(part.xreplace(edge)) != 0
                for part in _under_logarithms(expression)
                if part.has(symbol)
            )
    return False


@lru_cache(maxsize=128)
def smooth_log_density(model: Model) -> Smoothed:
    """Return the smooth form of the model's log-density, which for most models is the log-density itself."""
    unknowns = set(model.parameter_symbols)
    kinks: dict[sp.Expr, sp.Symbol] = {}

    def size(u: sp.Expr) -> sp.Expr:
        u = -u if u.could_extract_minus_sign() else u
        width = kinks.setdefault(u, sp.Dummy("width", positive=True))
        return sp.sqrt(u**2 + (SMOOTHING_WIDTH * width) ** 2)

    def share(where: sp.Basic) -> sp.Expr:
        if where.free_symbols & unknowns:
            if isinstance(where, _INEQUALITIES):
                gap = visit(_gap(where))
                return (1 + gap / size(gap)) / 2
            if isinstance(where, sp.And):
                return sp.Mul(*map(share, where.args))
            if isinstance(where, sp.Or):
                return 1 - sp.Mul(*[1 - share(part) for part in where.args])
        return sp.Piecewise((1, where), (0, True))

    def visit(node: sp.Expr) -> sp.Expr:
        if not (node.free_symbols & unknowns and node.free_symbols - unknowns and node.args):
            return node
        if isinstance(node, sp.Piecewise):
            result = visit(node.args[-1][0])
            for value, where in reversed(node.args[:-1]):
                if where.free_symbols & unknowns:
                    result = share(where) * visit(value) + (1 - share(where)) * result
                else:
                    result = sp.Piecewise((visit(value), where), (result, True))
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

    expression, conditions = _without_void(stable_log_density(model), unknowns)
    moving = [c for c in (*support_conditions(model), *conditions) if c.free_symbols & unknowns]
    gaps = [_gap(condition) for condition in moving if isinstance(condition, _INEQUALITIES)]
    edges = tuple(gap for gap in gaps if _is_wall(gap, expression, model.variable_symbols))
    barrier = SMOOTHING_WIDTH * sp.Add(*[sp.log(gap, evaluate=False) for gap in edges])
    inside = [sp.Gt(_gap(c), 0, evaluate=False) if isinstance(c, _INEQUALITIES) else c for c in moving]
    smooth = visit(expression) + barrier
    return Smoothed(smooth, sp.And(*inside), tuple(kinks.items()), edges)
