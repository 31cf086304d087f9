"""Normal forms of the special functions: one rule each, by which related values share a generator.

Γ(a + 2) is a(a + 1)Γ(a), I₂ is a combination of I₀ and I₁, and cosh is written in exponentials.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from typing import Any, Protocol

import sympy as sp

from infogeo.model.algebra.rational import Element, Generator, NoClosedFormError
from infogeo.model.special.classes import lowergamma, uppergamma

_MAX_SHIFT = 64
HALF = Fraction(1, 2)


class ElementaryField(Protocol):
    """The arithmetic, exponentials and logarithms in which the rules are written."""

    generators: list[Generator]
    global_sign: Callable[[sp.Expr], int]

    def __call__(self, value: Any, scope: dict[sp.Symbol, Element] | None = None) -> Element: ...
    def adjoin(self, generator: Generator) -> Element: ...
    def total(self, elements: Iterable[Element]) -> Element: ...
    def terms(self, element: Element) -> list[tuple[Fraction, Element]]: ...
    def constant_term(self, element: Element) -> Fraction: ...
    def sign(self, element: Element) -> int: ...
    def exp(self, element: Element) -> Element: ...
    def log(self, element: Element) -> Element: ...
    def power(self, base: Element, exponent: Any) -> Element: ...


def _value(field: ElementaryField, function: Any, *arguments: Element) -> Element:
    """Return the function's value as a generator, unless sympy knows it in other terms."""
    expr = function(*(argument.expr() for argument in arguments))
    return field.adjoin(Generator(expr)) if expr.func is function else field(expr)


def is_pole(z: Element) -> bool:
    """Return whether Γ has a pole at z."""
    return (value := z.rational) is not None and value.denominator == 1 and value <= 0


def _anchor(field: ElementaryField, z: Element) -> tuple[Element, list[Element], int]:
    """Return the argument that stands for all z + n, the values between it and z, and the direction to z."""
    if is_pole(z):
        raise NoClosedFormError
    shift = math.floor(field.constant_term(z))
    lowest = (z - shift).expr()
    shift -= not (lowest.is_positive or (not lowest.atoms(sp.Dummy) and field.global_sign(-lowest) < 0))
    shift *= abs(shift) <= _MAX_SHIFT
    return z - shift, [z - shift + j for j in range(min(shift, 0), max(shift, 0))], 1 if shift > 0 else -1


def _halves(field: ElementaryField, anchor: Element) -> list[Element]:
    """Return z/2 and (z + 1)/2 if Γ of both is in use already, for Legendre's duplication formula."""
    halves = [anchor / 2, (anchor + 1) / 2] if anchor.rational is None else []
    known = {generator.expr for generator in field.generators}
    return halves if all(sp.gamma(_anchor(field, half)[0].expr()) in known for half in halves) else []


def gamma(field: ElementaryField, z: Element) -> Element:
    anchor, between, direction = _anchor(field, z)
    if abs(z.rational or Fraction(0)) > _MAX_SHIFT + 1:
        return field.adjoin(Generator(sp.gamma(z.expr(), evaluate=False)))
    if halves := _halves(field, anchor):
        scale = field.power(field(2), anchor - 1) / field.power(field(sp.pi), HALF)
        value = math.prod((gamma(field, half) for half in halves), start=scale)
    else:
        value = _value(field, sp.gamma, anchor)
    return math.prod(between, start=field(1)) ** direction * value


def polygamma(field: ElementaryField, order: Any, z: Element) -> Element:
    n = int(field(order).rational or 0)
    anchor, between, direction = _anchor(field, z)
    steps = field.total(value ** (-n - 1) for value in between) * ((-1) ** n * math.factorial(n) * direction)
    if halves := _halves(field, anchor):
        steps += field.total(polygamma(field, n, half) for half in halves) / 2 ** (n + 1)
        return steps if n else steps + field.log(field(2))
    return _value(field, sp.polygamma, field(n), anchor) + steps


def _bessel(function: Any, side: int) -> Callable[[ElementaryField, Element, Element], Element]:
    """Both kinds obey f(ν + 1) = f(ν - 1) + side·(2ν/z)·f(ν)."""

    def rule(field: ElementaryField, order: Element, z: Element) -> Element:
        shift = math.floor(field.constant_term(order))
        if abs(shift) > _MAX_SHIFT:
            raise NoClosedFormError
        at = order - shift
        if side > 0 and at == HALF:
            low = field.power(field(sp.pi) / (2 * z), HALF) * field.exp(-z)
            high = low * (1 + 1 / z)
        else:
            low, high = (_value(field, function, at + j, z) for j in (0, 1))
        for _ in range(shift):
            at, low, high = at + 1, high, low + side * 2 * (at + 1) / z * high
        for _ in range(-shift):
            at, low, high = at - 1, high - side * 2 * at / z * low, low
        return low

    return rule


def _incomplete_gamma(function: Any, side: int) -> Callable[[ElementaryField, Element, Element], Element]:
    """Both kinds obey f(a + 1, z) = a·f(a, z) + side·z^a·exp(-z). Γ(0, z) is -Ei(-z)."""

    def rule(field: ElementaryField, order: Element, z: Element) -> Element:
        shift = math.floor(field.constant_term(order))
        if order.rational is None:
            shift -= not (order - shift).expr().is_positive
        else:
            shift -= order.rational >= 1 and order == shift
        at = order - (shift := shift * (abs(shift) <= _MAX_SHIFT))
        if not at and side < 0:
            raise NoClosedFormError
        value = _value(field, function, at, z) if at else -_value(field, sp.Ei, -z)
        for _ in range(shift):
            at, value = at + 1, at * value + side * field.power(z, at) * field.exp(-z)
        for _ in range(-shift):
            at, value = at - 1, (value - side * field.power(z, at - 1) * field.exp(-z)) / (at - 1)
        return value

    return rule


def _lerch(field: ElementaryField, z: Element, s: Element, a: Element) -> Element:
    """Φ(z, s, a) = a^-s + z·Φ(z, s, a + 1). It is rational at s = 0, -1, …, and a polylogarithm at a = 1."""
    if not z:
        return field.power(a, -s)
    if is_pole(s):
        formula = 1 / (1 - _ARGUMENTS[0])
        for _ in range(-int(s.rational or 0)):
            formula = _ARGUMENTS[1] * formula + _ARGUMENTS[0] * formula.diff(_ARGUMENTS[0])
        return field(formula, dict(zip(_ARGUMENTS, (z, a), strict=True)))
    anchor, between, direction = _anchor(field, a)
    if anchor != 1:
        value = field.adjoin(Generator(sp.lerchphi(z.expr(), s.expr(), anchor.expr())))
    elif s == 1:
        value = -field.log(1 - z) / z
    elif z == -1 and s.rational is not None:
        value = field((1 - 2 ** (1 - s.expr())) * sp.zeta(s.expr()))
    else:
        value = field.adjoin(Generator(sp.polylog(s.expr(), z.expr(), evaluate=False))) / z
    for at in between[::direction]:
        value = (value - field.power(at, -s)) / z if direction > 0 else field.power(at, -s) + z * value
    return value


def _circular(field: ElementaryField, z: Element) -> tuple[Element, Element]:
    """Return cos z and sin z, by the addition formulas over z's terms."""
    cosine, sine = field(1), field(0)
    for multiple, unit in field.terms(z):
        whole = multiple.denominator == 1 and abs(multiple) <= 8
        angle = unit if whole else unit * abs(multiple)
        c = _value(field, sp.cos, angle)
        if isinstance(expr := sp.sin(angle.expr()), sp.sin):
            s = field.adjoin(Generator(expr, root=(2, 1 - c * c)))
        else:
            s = field(expr)
        s = s if multiple > 0 else -s
        for _ in range(int(abs(multiple)) if whole else 1):
            cosine, sine = cosine * c - sine * s, sine * c + cosine * s
    return cosine, sine


def erf(field: ElementaryField, z: Element) -> Element:
    if not z:
        return z
    side = 1 if z.num.leading_coefficient() > 0 else -1
    return side * field.adjoin(Generator(sp.erf((side * z).expr(), evaluate=False)))


def _as(formula: Callable[..., sp.Expr]) -> Callable[..., Element]:
    """Return the rule that writes a function in terms of others."""

    def rule(field: ElementaryField, *arguments: Element) -> Element:
        names = _ARGUMENTS[: len(arguments)]
        return field(formula(*names), dict(zip(names, arguments, strict=True)))

    return rule


def _asinh(field: ElementaryField, z: Element) -> Element:
    return field.log(z + field.power(z * z + 1, HALF))


_ARGUMENTS = sp.symbols("a b", cls=sp.Dummy)
RULES: dict[Any, Callable[..., Element]] = {
    sp.exp: lambda field, z: field.exp(z),
    sp.log: lambda field, z: field.log(z),
    sp.Abs: lambda field, z: z * field.sign(z),
    sp.sign: lambda field, z: field(field.sign(z)),
    sp.Max: lambda field, *zs: reduce(lambda a, b: a if field.sign(a - b) > 0 else b, zs),
    sp.Min: lambda field, *zs: reduce(lambda a, b: a if field.sign(a - b) < 0 else b, zs),
    sp.gamma: gamma,
    sp.polygamma: polygamma,
    sp.loggamma: lambda field, z: field.log(gamma(field, z)),
    sp.factorial: lambda field, z: gamma(field, z + 1),
    sp.beta: _as(lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)),
    sp.binomial: _as(lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))),
    sp.besseli: _bessel(sp.besseli, -1),
    sp.besselk: _bessel(sp.besselk, 1),
    **dict.fromkeys((uppergamma, sp.uppergamma), _incomplete_gamma(uppergamma, 1)),
    **dict.fromkeys((lowergamma, sp.lowergamma), _incomplete_gamma(lowergamma, -1)),
    sp.expint: lambda field, n, z: field.power(z, n - 1) * RULES[uppergamma](field, 1 - n, z),
    sp.lerchphi: _lerch,
    sp.polylog: lambda field, s, z: z * _lerch(field, z, s, field(1)),
    sp.erf: erf,
    sp.erfc: lambda field, z: 1 - erf(field, z),
    sp.cos: lambda field, z: _circular(field, z)[0],
    sp.sin: lambda field, z: _circular(field, z)[1],
    sp.tan: lambda field, z: _circular(field, z)[1] / _circular(field, z)[0],
    sp.cot: lambda field, z: _circular(field, z)[0] / _circular(field, z)[1],
    **{f: _as(lambda z, f=f: f(z).rewrite(sp.exp)) for f in (sp.cosh, sp.sinh, sp.tanh, sp.coth)},
    sp.atanh: _as(lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2),
    sp.asinh: _asinh,
}
