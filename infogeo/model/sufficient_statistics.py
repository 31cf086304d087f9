"""Sufficient statistics, read off the expression.

An expression separates if it is a sum of products a_j(ω) t_j(x), each of a coefficient in the parameters
alone and a statistic of the data alone.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import lru_cache, reduce

import sympy as sp

from infogeo.model import Model

Terms = dict[sp.Expr, sp.Expr]  # statistic -> coefficient

_MOST_TERMS = 60
_ONE = sp.S.One


@dataclass(frozen=True)
class Separation:
    """l = Σ_j natural[j] statistics[j] + base - normaliser. The family may be curved."""

    natural: tuple[sp.Expr, ...]
    statistics: tuple[sp.Expr, ...]
    base: sp.Expr
    normaliser: sp.Expr


def add(*parts: Terms) -> Terms:
    gathered: dict[sp.Expr, list[sp.Expr]] = {}
    for part in parts:
        for statistic, coefficient in part.items():
            number, statistic = statistic.as_coeff_Mul()
            gathered.setdefault(statistic, []).append(number * coefficient)
    return {statistic: total for statistic, terms in gathered.items() if (total := sp.Add(*terms)) != 0}


def _multiply(left: Terms, right: Terms) -> Terms:
    return add(*({s * t: a * b} for s, a in left.items() for t, b in right.items()))


def scaled_power(factors: list[sp.Expr], unknowns: Set[sp.Symbol]) -> list[sp.Expr]:
    """Write c·v² as (√c·v)², and c·|v| as |c·v|, so that c joins the coefficients of v."""
    mixed = [f for f in factors if f.free_symbols - unknowns]
    scales = [f for f in factors if f.free_symbols and f not in mixed and f.is_positive]
    if len(mixed) != 1 or not scales:
        return factors
    if isinstance(mixed[0], sp.Abs):
        scaled = sp.Abs(sp.Mul(mixed[0].args[0], *scales), evaluate=False)
    elif mixed[0].is_Pow and mixed[0].exp.is_Integer:
        base, exponent = mixed[0].args
        scaled = sp.Pow(
            sp.Mul(base, *[scale ** (1 / exponent) for scale in scales]), exponent, evaluate=False
        )
    else:
        return factors
    return [*[f for f in factors if f not in (*mixed, *scales)], scaled]


def split(
    expression: sp.Expr,
    unknowns: Set[sp.Symbol],
    centre: Callable[[sp.Expr], sp.Expr] | None = None,
    multiply_out: bool = True,
) -> Terms | None:
    """Return the expression as statistics and coefficients, or None if it does not separate.

    With `centre`, each statistic is measured from the symbol that this gives for it, so that the terms of
    (x - μ)² stay small at any offset. Without `multiply_out`, products of two such sums are left alone.
    """

    def varies(node: sp.Basic) -> bool:
        return bool(node.free_symbols - unknowns)

    def leaf(node: sp.Expr) -> Terms:
        number, node = node.as_coeff_Mul()
        return (
            {node: number}
            if centre is None
            else add({node - centre(node): number, _ONE: number * centre(node)})
        )

    def of_product(node: sp.Expr) -> Terms | None:
        data = sp.Mul(*[f for f in node.args if varies(f) and not f.free_symbols & unknowns])
        mixed = [visit(f) for f in node.args if varies(f) and f.free_symbols & unknowns]
        parts = [part for part in mixed if part is not None]
        if len(parts) < len(mixed) or (len(mixed) > 1 and not multiply_out):
            return None
        coefficient = {_ONE: sp.Mul(*[f for f in node.args if not varies(f)])}
        return reduce(_multiply, [*parts, {data: _ONE} if mixed else leaf(data), coefficient])

    def of_shifted(node: sp.Expr) -> Terms | None:
        """Apply the addition theorem to a function of c(ω) + d(x)."""
        inner = visit(node.args[0])
        if inner is None or any(t != 1 and a.free_symbols for t, a in inner.items()):
            return None
        c = inner.get(_ONE, sp.S.Zero)
        d = sp.Add(*[a * t for t, a in inner.items() if t != 1])
        if isinstance(node, sp.exp):
            return None if centre else {sp.exp(d): sp.exp(c)}
        even, odd = (sp.cos(c), -sp.sin(c)) if isinstance(node, sp.cos) else (sp.sin(c), sp.cos(c))
        cosine = {_ONE: even, sp.sin(d / 2) ** 2: -2 * even} if centre else {sp.cos(d): even}
        return add(cosine, {sp.sin(d): odd})

    def of_pieces(node: sp.Piecewise) -> Terms | None:
        parts = []
        for index, (value, where) in enumerate(node.args):
            if where.free_symbols & unknowns or (terms := visit(value)) is None:
                return None
            earlier = [(0, before) for _, before in node.args[:index]]
            parts.append({sp.Piecewise(*earlier, (t, where), (0, True)): a for t, a in terms.items()})
        return None if node.has(-sp.oo) else add(*parts)

    def visit(node: sp.Expr) -> Terms | None:
        if not varies(node):
            return {_ONE: node}
        if not node.free_symbols & unknowns:
            return leaf(node)
        if node.is_Add:
            parts = [part for part in map(visit, node.args) if part is not None]
            return add(*parts) if len(parts) == len(node.args) else None
        if node.is_Mul:
            return of_product(node)
        if node.is_Pow and node.exp.is_Integer and 1 < node.exp <= 6 and multiply_out:
            base = visit(node.base)
            if base is None or sp.binomial(len(base) + node.exp - 1, node.exp) > _MOST_TERMS:
                return None
            return reduce(_multiply, [base] * int(node.exp))
        if isinstance(node, sp.cos | sp.sin | sp.exp):
            return of_shifted(node)
        return of_pieces(node) if isinstance(node, sp.Piecewise) else None

    return visit(expression)


@lru_cache(maxsize=128)
def separate(model: Model) -> Separation | None:
    """Return the log-density in its sufficient statistics, or None if it has no finite set of them.

    Constants and covariates go with the data. Statistics with proportional coefficients are joined.
    """
    unknowns = set(model.parameter_symbols)
    terms = split(model.log_density, unknowns)
    if terms is None:
        return None
    normaliser = -terms.pop(_ONE, sp.S.Zero)
    joined: Terms = {}
    for statistic, coefficient in terms.items():
        offset, coefficient = coefficient.as_independent(*unknowns, as_Add=True)
        factor, natural = coefficient.as_independent(*unknowns, as_Add=False)
        joined[_ONE] = joined.get(_ONE, 0) + offset * statistic
        if coefficient != 0:
            joined[natural] = joined.get(natural, 0) + factor * statistic
    base = joined.pop(_ONE, sp.S.Zero)
    return Separation(tuple(joined), tuple(joined.values()), base, normaliser)
