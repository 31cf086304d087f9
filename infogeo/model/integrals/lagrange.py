"""Lagrangian sums, such as the generalised Poisson distribution's: Σ (t + lv)^(v + m) z^v/v! over v ≥ 0.

Where z = w·exp(-lw) and lw < 1, Lagrange's inversion gives the sum at m = 0 as exp(tw)/(1 - lw). A higher m
follows by differentiating in z, and a lower one from the sums at t and t + l.
"""

import math
from functools import cache

import sympy as sp

from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.integrals.monomials import Monomial, Span

_T, _L, _W = sp.symbols("t l w", cls=sp.Dummy)
_LONGEST_HEAD, _HIGHEST = 4, 16  # terms left out at the start, as by truncation; and |m|


@cache
def _scaled(m: int) -> sp.Expr:
    """Return the sum over exp(tw)."""
    if not m:
        return 1 / (1 - _L * _W)
    if m < 0:
        above = _scaled(m + 1)
        return sp.factor((above - _L * _W * above.xreplace({_T: _T + _L})) / _T)
    below = _scaled(m - 1)
    return sp.factor((_T * below + _L * _W * below.diff(_W)) / (1 - _L * _W))


def _base(span: Span, term: Monomial) -> Element:
    """Return the f, linear in u, whose power f^u is a factor."""
    field = span.field
    for factor, power in term.rest:
        if power == 1 and (lone := field.lone(factor)) and lone.logarithm is not None:
            inner = field.lone(lone.logarithm / field(span.symbol))
            if inner and inner.argument is not None:
                return inner.argument
    raise NoClosedFormError


def lagrangian(span: Span, term: Monomial) -> Element:
    field, symbol, u, f = span.field, span.symbol, span.field(span.symbol), _base(span, term)
    slope = field.diff(f, symbol)
    if span.high is not None or symbol in slope.free_symbols:
        raise NoClosedFormError
    w = (
        -field.total(
            unit * c
            for c, unit in field.terms(term.rates[0])
            if not (lone := field.lone(unit)) or lone.argument is None
        )
        / slope
    )
    if (
        not w
        or field.log(w) - slope * w != term.rates[0]
        or field.sign(w) < 0
        or field.sign(1 - slope * w) < 1
    ):
        raise NoClosedFormError
    summand = math.prod((factor**power for factor, power in term.rest), start=u ** term.powers[0])
    name, z = sp.Dummy("f", positive=True), field.exp(term.rates[0])
    for head in range(_LONGEST_HEAD + 1):  # v = u + head
        t = f - slope * (u + head)
        ratio = summand * field(sp.gamma(symbol + head + 1)) / field.power(f, u + head)
        if any(symbol in field.symbols[place] for place in ratio.places - u.places):
            break
        parts, below = field.split(
            field.substitute(ratio, {symbol: (field(name) - t) / slope - head}), {name}
        )
        if len(below.num) > 1:
            continue
        total = []
        for key, coefficient in parts.items():
            m = sum(power for _, power in key) - int(sum(below.num.degrees()))
            if abs(m) > _HIGHEST:
                raise NoClosedFormError
            first = field.total((t + slope * v) ** (v + m) * z**v / math.factorial(v) for v in range(head))
            whole = field(_scaled(m), {_T: t, _L: slope, _W: w}) * field.exp(t * w)
            total.append(coefficient * (whole - first))
        return field.total(total) / below.num.leading_coefficient() / z**head
    raise NoClosedFormError
