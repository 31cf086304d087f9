"""Operations on FLINT's polynomials that need no knowledge of what their generators stand for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress, count

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

SHORT = 8  # terms: printing more costs more than comparing the few elements that share a hash

Factored = tuple[fmpq, list[tuple[fmpq_mpoly, int]]]


@cache
def one(context: fmpq_mpoly_ctx) -> fmpq_mpoly:
    return context.constant(1)


@dataclass(frozen=True)
class _Short:
    """A polynomial that is compared by its text, so that rings can share its factors."""

    text: str
    context: fmpq_mpoly_ctx
    polynomial: fmpq_mpoly = field(compare=False)


@lru_cache(maxsize=2**12)
def _factors(short: _Short) -> Factored:
    return short.polynomial.factor()


def short_factors(polynomial: fmpq_mpoly) -> Factored:
    """Factor a polynomial of at most SHORT terms, once for all rings."""
    return _factors(_Short(str(polynomial), polynomial.context(), polynomial))


def places(polynomial: fmpq_mpoly) -> list[int]:
    """Return the generators that occur."""
    return [] if polynomial.is_constant() else list(compress(count(), polynomial.degrees()))


def collect(polynomial: fmpq_mpoly, chosen: Iterable[int]) -> dict[tuple[tuple[int, int], ...], fmpq_mpoly]:
    """Return the coefficient of each monomial in the chosen generators, by (generator, power) pairs."""
    chosen, context = sorted(set(chosen) & set(places(polynomial))), polynomial.context()
    groups: dict[tuple[tuple[int, int], ...], fmpq_mpoly] = {(): polynomial} if polynomial else {}
    for place in chosen:
        generator, whole, groups = context.gen(place), groups, {}
        for key, rest in whole.items():
            power = 0
            while rest:
                rest, part = divmod(rest, generator)
                if part:
                    groups[(*key, (place, power)) if power else key] = part
                power += 1

    def leading(key: tuple[tuple[int, int], ...]) -> list[int]:
        powers = list(groups[key].monomial(0))
        for place, power in key:
            powers[place] = power
        return powers

    return (
        {key: groups[key] for key in sorted(groups, key=leading, reverse=True)} if len(groups) > 1 else groups
    )


def cancelled(a: fmpq_mpoly, b: fmpq_mpoly) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    return (a, b) if a.is_constant() or (common := a.gcd(b)).is_one() else (a / common, b / common)


def product(a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
    return a if b.is_one() else b if a.is_one() else a * b


def summary(polynomial: fmpq_mpoly) -> str:
    """Return text that is the same for equal polynomials, however many generators their ring has."""
    if (length := len(polynomial)) <= SHORT:
        return str(polynomial)
    context, ends = polynomial.context(), (0, length // 2, length - 1)
    return str([length, *(context.term(polynomial.coefficient(i), polynomial.monomial(i)) for i in ends)])
