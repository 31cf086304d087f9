"""A log-density at many points and many parameters, as matrix products and few operations besides.

Each largest part of the expression that separates is one product of statistics by coefficients. Statistics
are measured from a point where the density is large, so that no offset cancels. Results have error bounds.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

import numpy as np
import sympy as sp

from infogeo.compiler.log_density import stable_log_density
from infogeo.compiler.log_space import call, can_underflow
from infogeo.compiler.program import Program, assemble
from infogeo.model import Model
from infogeo.model.structure import is_smooth, support_moves, unenforced_conditions
from infogeo.model.sufficient_statistics import Terms, scaled_power, split

_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Factorisation:
    """`rest` takes the products, the columns, the parameters and `fixed`. With none, one product is all."""

    statistics: Program  # of the columns and the origin
    coefficients: Program  # of the parameters and the origin
    spans: tuple[slice, ...]
    fixed: Program  # the functions of the parameters alone in `rest`, which serve for every block of points
    rest: Program | None
    moving: bool  # whether the support depends on the parameters
    guarded: bool  # whether a logarithm has no value wherever the parameters put a point outside the support
    fragile: bool  # whether -inf can come from underflow


@dataclass(frozen=True)
class Factors:
    """The points × J and J × members matrices, with a bound on the products' error at each point."""

    statistics: np.ndarray
    coefficients: np.ndarray
    error: np.ndarray


def _sharpened(statistic: sp.Expr) -> sp.Expr:
    """Return log a - log b in a form that keeps its digits when a is near b."""
    logs = statistic.atoms(sp.log)
    for one, other in permutations(logs, 2) if len(logs) == 2 else ():
        if statistic == one - other:
            change = (one.args[0] - other.args[0]) / other.args[0]
            return sp.Piecewise((call("log1p", change), change > -sp.S.Half), (statistic, True))
    return statistic


@lru_cache(maxsize=256)
def factorisation(model: Model, multiply_out: bool) -> Factorisation:
    """Factorise the log-density. Multiplying powers out saves work, and loses digits far from the origin."""
    columns, unknowns = model.column_symbols, set(model.parameter_symbols)
    origin = {symbol: sp.Dummy(real=True) for symbol in columns}
    products: dict[sp.Expr, tuple[sp.Dummy, Terms]] = {}
    fixed: dict[sp.Basic, sp.Dummy] = {}

    def visit(node: sp.Basic, outermost: bool) -> sp.Basic:
        def terms(part: sp.Expr) -> Terms | None:
            # Inside a function, an error could be magnified past its bound.
            return split(part, unknowns, lambda t: t.xreplace(origin), multiply_out and outermost)

        symbols = node.free_symbols
        if node.args and symbols and symbols <= unknowns and isinstance(node, sp.Expr):
            return fixed.setdefault(node, sp.Dummy(real=True))
        if not (symbols & unknowns and symbols - unknowns) or isinstance(node, sp.Piecewise):
            return node
        if node not in products and (found := terms(node)):
            products[node] = sp.Dummy(real=True), found
        if node in products:
            return products[node][0]
        if node.is_Add:
            apart, tangled = sp.sift(node.args, lambda term: terms(term) is not None, binary=True)
            joined = visit(sp.Add(*apart), outermost) if tangled else sp.Add(*apart)
            return sp.Add(joined, *[visit(term, False) for term in tangled])
        parts = scaled_power(list(node.args), unknowns) if node.is_Mul else node.args
        return node.func(*[visit(part, False) for part in parts], evaluate=False)

    rest = visit(stable_log_density(model), True)
    names, parts = [name for name, _ in products.values()], [part for _, part in products.values()]
    stops = np.cumsum([len(part) for part in parts]).tolist()
    moving = support_moves(model)
    return Factorisation(
        assemble([*columns, *origin.values()], [_sharpened(t) for part in parts for t in part]),
        assemble([*model.parameter_symbols, *origin.values()], [a for part in parts for a in part.values()]),
        tuple(slice(stop - len(part), stop) for stop, part in zip(stops, parts, strict=True)),
        assemble(model.parameter_symbols, fixed),
        None
        if rest in names and not moving
        else assemble([*names, *columns, *model.parameter_symbols, *fixed.values()], [rest], columns),
        moving,
        moving and is_smooth(model) and not unenforced_conditions(model),
        can_underflow(stable_log_density(model)),
    )


def _stacked(arrays: list[np.ndarray], count: int) -> np.ndarray:
    stack = np.empty((len(arrays), count))
    for row, array in zip(stack, arrays, strict=True):
        row[...] = array
    return stack


def factors(
    factorisation: Factorisation,
    points: np.ndarray,
    members: np.ndarray,
    place: int,
    heights: np.ndarray | None,
) -> Factors:
    """Return the factors for columns × points and m × members, with the point at `place` as the origin.

    Where one product is all, `heights` holds the members' log-densities at the origin, and the product is
    l(x; ω) - l(x; ω₀) for the first member ω₀. The large terms in x alone or in ω alone then never enter.
    """
    origin, count = list(points[:, place]), members.shape[1]
    values, errors, _ = factorisation.statistics.run_with_errors([*points, *origin])
    statistics, slack = _stacked(values, points.shape[1]), _stacked(errors, points.shape[1])
    if heights is None:
        values, errors, _ = factorisation.coefficients.run_with_errors([*members, *origin])
        coefficients = _stacked(values, count)
        doubt = _stacked(errors, count).max(axis=1, initial=0)
    else:
        coefficients = _stacked([*factorisation.coefficients.run([*members, *origin]), heights], count)
        doubt = _EPSILON * np.abs(coefficients).max(axis=1) * (np.ptp(coefficients, axis=1) > 0)
        coefficients -= coefficients[:, :1].copy()
        statistics = np.vstack([statistics - statistics[:, place, None], np.ones(points.shape[1])])
        slack = np.vstack([slack, np.zeros(points.shape[1])])
    sizes = np.abs(coefficients).max(axis=1, initial=0)
    error = (doubt + _EPSILON * sizes) @ np.abs(statistics) + sizes @ slack
    return Factors(statistics.T, coefficients, error)
