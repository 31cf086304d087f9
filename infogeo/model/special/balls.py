"""Special functions in ball arithmetic, where Arb's own method needs help."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from flint import acb, arb, ctx

_MOST_BITS = 6000  # a value that has no digits by then is taken to have none


def sharp(ball: Callable[..., arb], arguments: Sequence[Any], bits: int) -> arb:
    """Return a function of exact numbers to this many bits, with the working precision raised as needed."""
    working = bits + 24
    while True:
        with ctx.workprec(working):
            value = ball(*map(arb, arguments))
        if value.rel_accuracy_bits() >= bits or working > (_MOST_BITS if value.is_finite() else 4 * bits):
            return value
        working *= 3


def polygamma(order: arb, z: arb) -> arb:
    n = round(float(order))
    if not order.contains(n):
        return arb.nan()
    return z.digamma() if n == 0 else (-1) ** (n + 1) * arb.fac_ui(n) * arb(n + 1).zeta(z)


def bessel_k(order: arb, z: arb) -> arb:
    """Arb's series cancels on an inexact z, so it is summed at the midpoint, where more bits cure that."""
    if not z > 0 or z.rel_accuracy_bits() < 20:
        return arb.nan()
    wanted = bits = ctx.prec
    while bits < 8 * wanted:
        with ctx.workprec(bits):
            # At a real z and a whole order Arb may integrate, which is twenty times slower than its series.
            near = acb(z.mid(), arb(0, z.mid() * arb(2) ** (-2 * bits)))
            value = near.bessel_k(order.mid()).real
        if value.rel_accuracy_bits() > wanted - 40:
            break
        bits = 3 * bits // 2 + 3 * round(min(float(z), wanted))
    # log K changes by at most 1 + (|ν| + 1)/z with z, and by at most log(2 + 2(|ν| + 1)/z) with ν.
    slope = 1 + (abs(order) + 1) / z
    return value * arb(0, (slope * z.rad() + (2 * slope).log() * order.rad()).abs_upper()).exp()


def beta(a: arb, b: arb) -> arb:
    return a.gamma() * b.gamma() * (a + b).rgamma()


def binomial(n: arb, k: arb) -> arb:
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def lower_gamma(a: arb, z: arb) -> arb:
    return arb.nan() if a < 0 else z.gamma_lower(a)


def lower_share(a: arb, z: arb) -> arb:
    return lower_gamma(a, z) * a.rgamma()


def upper_share(a: arb, z: arb) -> arb:
    return arb.nan() if a < 0 else z.gamma_upper(a) * a.rgamma()


def regularized_beta(a: arb, b: arb, x: arb) -> arb:
    return arb.nan() if a < 0 or b < 0 else x.beta_lower(a, b, regularized=1)


def hyp2f1(a: arb, b: arb, c: arb, z: arb) -> arb:
    return z.hypgeom_2f1(a, b, c)


def lerch(z: arb, s: arb, a: arb) -> arb:
    if not (z <= 1 and a > 0):
        return arb.nan()
    if z == 1:
        return s.zeta(a) if s > 1 else arb.nan()
    return _lerch(ctx.prec, *((part.mid().man_exp(), part.rad().man_exp()) for part in (z, s, a)))


@lru_cache(maxsize=4096)  # near |z| = 1, Arb integrates a contour, which takes milliseconds
def _lerch(bits: int, *parts: Any) -> arb:
    z, s, a = (acb(arb(*part)) for part in parts)
    return z.lerch_phi(s, a).real
