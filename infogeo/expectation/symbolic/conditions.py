"""Conditions for convergence, said as briefly as the domains allow: ξ > -1/3, not 1/ξ + 3 > 0 or ξ > 0."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import flint
import sympy as sp

from infogeo.model import Domain, Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.logarithm import signs
from infogeo.model.probes import probes

Case = Iterable[sp.Expr]
_MOST_COMPARED = 20  # needs that are compared in pairs; a table may give one for each row
_BESIDE_END = 2**100  # the reciprocal of a distance from a finite end, and what stands for an infinite one


def condition(model: Model, cases: Sequence[Case]) -> sp.Basic:
    """Return the condition that in some case, every one of its expressions is positive."""
    needs = [{_sign_of(need) for need in case if not need.is_positive} for case in cases]
    needs = [case for case in needs if not any(need.is_nonpositive for need in case)]
    if not needs:
        return sp.false
    common = set.intersection(*needs)
    rest = [case - common for case in needs]
    symbols = {symbol for case in rest for need in case for symbol in need.free_symbols}
    if len(symbols) == 1 and all(_solvable(need) for case in rest for need in case):
        alone = {need for need in common if need.free_symbols == symbols and _solvable(need)}
        return sp.And(
            _all_of(model, common - alone), _solve(model, symbols.pop(), [case | alone for case in rest])
        )
    return sp.And(_all_of(model, common), sp.Or(*(_all_of(model, case) for case in rest)))


def _sign_of(need: sp.Expr) -> sp.Expr:
    """Return the expression without the factors that are known to be positive."""
    return sp.Mul(*(factor for factor in sp.Mul.make_args(need) if not factor.is_positive))


def _solvable(need: sp.Expr) -> bool:
    if len(need.free_symbols) != 1 or not need.is_rational_function():
        return False
    return all(
        c.is_Rational for side in need.as_numer_denom() for c in sp.Poly(side, *need.free_symbols).coeffs()
    )


def always_positive(model: Model, need: sp.Expr) -> bool:
    """Tell whether it is positive at the probes, and beside the domains' ends, which probes keep clear of."""
    if not need.free_symbols <= set(model.symbols.values()) or signs(model)(need) < 1:
        return False
    point = next(probes(model))
    for symbol in need.free_symbols:
        domain = model.domains[symbol.name]
        for end, inward in ((domain.low, 1), (domain.high, -1)):
            step = sp.Rational(0 if domain.integer else inward, _BESIDE_END)
            place = sp.Integer(-inward * _BESIDE_END) if end.is_infinite else end.xreplace(point) + step
            with flint.ctx.workprec(512):
                if evaluate([need], balls(point | {symbol: place}))[0] < 0:
                    return False
    return True


def _all_of(model: Model, needs: set[sp.Expr]) -> sp.Basic:
    alone = {need for need in needs if _solvable(need)}
    symbols = {symbol for need in alone for symbol in need.free_symbols}
    parts = [_solve(model, symbol, [{need for need in alone if need.has(symbol)}]) for symbol in symbols]
    others = needs - alone
    for need in others:
        rivals = others - {need} if len(others) <= _MOST_COMPARED else ()
        implied = any(sp.factor(need - other).is_nonnegative for other in rivals)
        if not implied and not always_positive(model, need):
            top, bottom = sp.factor(need).as_numer_denom()
            gap = (
                sp.Mul(*(f for f in sp.Mul.make_args(top) if not f.is_positive))
                if bottom.is_positive
                else need
            )
            terms = sp.Add.make_args(sp.expand(gap))
            below = sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
            parts.append(sp.Gt(sp.expand(gap) - below, -below))
    return sp.And(*parts)


def _solve(model: Model, symbol: sp.Symbol, cases: list[set[sp.Expr]]) -> sp.Basic:
    """Return the union of intervals on which some case holds. A point between two of them is removable."""
    domain = model.domains.get(symbol.name) or Domain(sp.S.Zero if symbol.is_positive else -sp.oo, sp.oo)
    low, high = (
        end if end.is_number else default for end, default in ((domain.low, -sp.oo), (domain.high, sp.oo))
    )
    sides = [sp.Poly(side, symbol) for case in cases for need in case for side in need.as_numer_denom()]
    ends = [low, *sorted({root for side in sides for root in side.real_roots() if low < root < high}), high]

    def holds(span: tuple[sp.Expr, sp.Expr]) -> bool:
        start, stop = span
        finite = [end for end in span if end.is_finite]
        inside = (start + stop) / 2 if len(finite) == 2 else sum(finite) + (1 if stop is sp.oo else -1)
        return any(all(need.xreplace({symbol: sp.S(inside)}) > 0 for need in case) for case in cases)

    runs = [list(run) for good, run in groupby(pairwise(ends), holds) if good]
    return sp.Or(
        *(
            sp.And(run[0][0] == low or symbol > run[0][0], run[-1][1] == high or symbol < run[-1][1])
            for run in runs
        )
    )
