"""Formulas gathered by powers of their symbols, and with decimals for their awkward constants."""

from collections import defaultdict
from collections.abc import Iterable

import sympy

from infogeo.latex.nodes import LEFTOVER, is_special, nodes, size

_LONGEST = 90  # symbols and numbers in a formula that is gathered
_LONGEST_DECIMAL = 16
_DIGITS, _DIGITS_ALONE = 4, 6


def _split(term: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    constants, rest = sympy.sift(sympy.Mul.make_args(term), lambda factor: factor.is_number, binary=True)
    return sympy.Mul(*constants), sympy.Mul(*rest)


def _coefficients(terms: Iterable[sympy.Expr]) -> dict[sympy.Expr, sympy.Expr]:
    found: dict[sympy.Expr, list[sympy.Expr]] = defaultdict(list)
    for constant, rest in map(_split, terms):
        found[rest].append(constant)
    return {rest: sympy.Add(*constants) for rest, constants in found.items()}


def _tidy(constant: sympy.Expr) -> sympy.Expr:
    """Return a constant over one denominator, with a sum in it made positive."""
    factors = list(sympy.Mul.make_args(sympy.factor_terms(sympy.together(constant), clear=True)))
    signs = [-1 if factor.is_Add and factor.is_negative else 1 for factor in factors]
    return sympy.Mul(*signs, *(sign * factor for sign, factor in zip(signs, factors, strict=True)))


def gathered(expr: sympy.Basic) -> sympy.Basic:
    """Return s(A/k² - B/k) for a formula whose one sum is a polynomial with irrational coefficients."""
    if not isinstance(expr, sympy.Expr) or size(expr) > _LONGEST or expr.has(*LEFTOVER) or expr.is_number:
        return expr
    constant, rest = _split(expr)
    sums, others = sympy.sift(sympy.Mul.make_args(rest), lambda factor: factor.is_Add, binary=True)
    if len(sums) != 1 or not sums[0].is_polynomial(*(symbols := sums[0].free_symbols)):
        return expr
    terms = sympy.Add.make_args(sympy.expand_mul(sums[0]))
    coefficients = _coefficients(terms)
    if not any(c.is_Add for c in coefficients.values()):
        return expr
    inside, outside = sympy.sift(
        others, lambda f: f.as_base_exp()[0] in symbols and f.as_base_exp()[1].is_Integer, binary=True
    )
    total = sympy.Add(*(sympy.Mul(_tidy(constant * c), power, *inside) for power, c in coefficients.items()))
    return sympy.Mul(*outside, total)


def _rounded(number: sympy.Expr, digits: int) -> sympy.Expr:
    return number if number.is_Rational else sympy.Float(f"{float(number.evalf(20)):.{digits}g}", 15)


def _in_decimals(node: sympy.Basic) -> sympy.Basic:
    if node.is_number:
        return _rounded(node, _DIGITS)
    if node.is_Add or node.is_Mul:
        groups = _coefficients(sympy.Add.make_args(node)).items()
        return sympy.Add(
            *(
                sympy.Mul(_rounded(c, _DIGITS), *map(_in_decimals, sympy.Mul.make_args(rest)))
                for rest, c in groups
            )
        )
    return node.func(*map(_in_decimals, node.args)) if node.is_Pow else node


def decimal(expr: sympy.Basic) -> sympy.Basic | None:
    """Return the formula with its irrational constants rounded, if it has a sum of them or is one."""
    if isinstance(expr, sympy.MatrixBase):
        return expr.applyfunc(_in_decimals) if any(map(_is_awkward, expr)) else None
    if not _is_awkward(expr):
        return None
    found = _rounded(expr, _DIGITS_ALONE) if expr.is_number else _in_decimals(expr)
    return found if size(found) <= _LONGEST_DECIMAL else None


def _is_awkward(expr: sympy.Basic) -> bool:
    if not isinstance(expr, sympy.Expr) or expr.has(*LEFTOVER, sympy.Float, sympy.core.function.AppliedUndef):
        return False
    if expr.is_number:
        return not expr.is_Rational and bool(expr.evalf().is_Float)
    constants = [node for node in nodes([expr], lambda node: node.is_number) if node.is_number]
    return (
        size(expr) <= 2 * _LONGEST
        and any(c.is_Add or is_special(c) for c in constants)
        and all(c.evalf().is_real for c in constants)
    )
