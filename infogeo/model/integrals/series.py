"""Short power series: those of the gamma function, and those that show how an integrand ends."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element
from infogeo.model.algebra.special import gamma, is_pole, polygamma

_DEEPEST_CANCELLATION = 12


def gamma_coefficient(field: Field, z: Element, n: int, power: int = 1) -> Element:
    """Return the coefficient of sⁿ in Γ(z + s)^±1. At a pole of Γ it is a Laurent series, from n = -1."""

    def compute() -> Element:
        if n < -1:
            return field(0)
        if is_pole(z) and power < 0:
            return z * gamma_coefficient(field, z + 1, n, -1) + gamma_coefficient(field, z + 1, n - 1, -1)
        if is_pole(z):
            if not z:
                return gamma_coefficient(field, z + 1, n + 1)
            return (gamma_coefficient(field, z + 1, n) - gamma_coefficient(field, z, n - 1)) / z
        if n <= 0:
            return gamma(field, z) ** power if n == 0 else field(0)
        slopes = (polygamma(field, k, z) / math.factorial(k) for k in range(n))
        terms = (slope * gamma_coefficient(field, z, n - 1 - k, power) for k, slope in enumerate(slopes))
        return field.total(terms) * Fraction(power, n)

    return field.remember(("gamma series", z, n, power), compute)


def far_end_coefficient(field: Field, exponent: Element, logs: int, n: int) -> Element:
    """Return the coefficient of εⁿ in (1 - ε)^exponent · log(1 - ε)^logs."""

    def compute() -> Element:
        if logs:
            return -field.total(
                far_end_coefficient(field, exponent, logs - 1, n - j) / j for j in range(1, n + 1)
            )
        return far_end_coefficient(field, exponent, 0, n - 1) * (n - 1 - exponent) / n if n else field(1)

    return field.remember(("end series", exponent, logs, n), compute)


End = tuple[Element, int, Element, Callable[[int], Element]]


def _whole_part(field: Field, exponent: Element) -> int:
    return math.floor(field.constant_term(exponent))


def convergence(field: Field, terms: Iterable[End]) -> list[Element]:
    """Return what must be positive for a sum of terms to be integrable at ε = 0.

    A term (a, m, c, series) is c·ε^(a - 1)·log(ε)^m·Σ series(n)εⁿ. Terms that diverge alone can cancel,
    so those whose exponents differ by whole numbers are expanded together until something is left.
    """
    families: dict[Element, list[tuple[int, End]]] = defaultdict(list)
    for term in terms:
        whole = field.remember(("whole", term[0]), partial(_whole_part, field, term[0]))
        families[term[0] - whole].append((whole, term))
    needed = []
    for base, family in families.items():
        order = lowest = min(whole for whole, _ in family)
        while not (base + order).expr().is_positive:
            left = defaultdict(list)
            for whole, (_, logs, coefficient, series) in family:
                if whole <= order:
                    left[logs].append(coefficient * series(order - whole))
            if any(field.total(parts) for parts in left.values()) or order > lowest + _DEEPEST_CANCELLATION:
                needed.append(base + order)
                break
            order += 1
    return needed
