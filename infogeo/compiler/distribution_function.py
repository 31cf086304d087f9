"""log P(lower < X ≤ upper) in closed form, where the declaration or the density's own terms give it.

Atoms are left out. A declared function comes first. Otherwise, with nothing integrated, each term suggests a
few candidates for the log-survival function, and one is taken only if, at several points, its derivative is
the density and it falls to zero at the upper end. A mixture is taken one component at a time.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.declared_tails import complement, declared_components
from infogeo.compiler.log_density import compile_for, positive_under, stable_log_density
from infogeo.compiler.log_space import call, stabilise
from infogeo.model import Model
from infogeo.model.logarithm import logarithm, signs
from infogeo.model.probes import probes
from infogeo.model.structure import gap, moving_conditions


class Component(NamedTuple):
    log_weight: sp.Expr
    log_survival: sp.Expr


def _candidates(model: Model, log_density: sp.Expr) -> Iterator[sp.Expr]:
    (x,), (domain,) = model.variable_symbols, model.variables.values()

    def measured_from(end: sp.Expr, guess: sp.Expr) -> list[sp.Expr]:
        there = guess.xreplace({x: end}) if not end.is_infinite else sp.nan
        return [] if there.has(sp.zoo, sp.nan, sp.oo, -sp.oo) else [guess - there]

    if not log_density.has(x):
        yield from measured_from(domain.low, sp.log(domain.high - x))
    for term in sp.Add.make_args(log_density):
        if not term.has(x):
            continue
        coefficient, core = term.as_independent(x, as_Add=False)
        for guess in (term, (coefficient + 1) * core):  # from exp(-H), and from a power
            yield guess
            yield call("log1mexp", guess)
            yield from measured_from(domain.low, guess)
            yield from (call("log1mexp", log_cdf) for log_cdf in measured_from(domain.high, guess))
        if core.is_Pow and core.exp == 2 and positive_under(model)(-coefficient):
            standard = sp.sqrt(-2 * coefficient) * core.base
            yield call("log_ndtr", -standard)
            yield call("log_ndtr", standard)


def _component(model: Model, log_density: sp.Expr, arrays: list[list[float]]) -> Component | None:
    """Return the survival function of a density whose mass is a fixed fraction, with that mass."""
    (x,), (domain,) = model.variable_symbols, model.variables.values()
    density, low, high = compile_for(model, [log_density, domain.low, domain.high]).fast(*arrays)
    end = np.where(np.isfinite(high), high, 1e300)
    for guess in _candidates(model, log_density):
        candidate = stabilise(guess)
        compiled = compile_for(model, [candidate, candidate.diff(x)])
        value, slope = compiled.fast(*arrays)
        with np.errstate(all="ignore"):
            masses = np.exp(density - value - np.log(-slope))[density > -30]
        if len(masses) < 4 or not np.all((masses > 1e-6) & (masses < 1e6)):
            continue
        mass = Fraction(masses[0]).limit_denominator(1000)
        if np.allclose(masses, float(mass), 1e-7, 0) and not np.any(compiled.fast(end, *arrays[1:])[0] > -20):
            start = np.exp(compiled.fast(np.maximum(low, -1e300), *arrays[1:])[0][0])
            share = sp.Rational(Fraction(start).limit_denominator(1000) if 1e-3 < start < 1e3 else 1)
            return Component(sp.log(sp.Rational(mass) * share), candidate - sp.log(share))
    return None


def _weighted_terms(model: Model, whole: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield the logarithms of each term's weight, whose parameters it has nowhere else, and of the rest."""
    (x,), positive = model.variable_symbols, positive_under(model)
    sums = [f for f in sp.Mul.make_args(whole) if f.is_Add and all(t.has(x) for t in f.args)]
    for term in sums[0].args if len(sums) == 1 and all(map(positive, sums[0].args)) else ():
        factors = sp.Mul.make_args(term * (whole / sums[0]))
        shaping = set().union(*[factor.free_symbols for factor in factors if factor.has(x)])
        weights, rest = sp.sift(
            factors, lambda f, s=shaping: bool(f.free_symbols and not f.free_symbols & s), binary=True
        )
        weight, density = (
            stabilise(logarithm(sp.Mul(*part), signs(model)), positive) for part in (weights, rest)
        )
        yield weight, density


def _guessed(model: Model, arrays: list[list[float]]) -> list[tuple[sp.Expr, sp.Expr]]:
    share = 1 - sp.Add(*model.atoms.values())
    conditional = model.density / share
    log_share, log_density = (
        stabilise(logarithm(part, signs(model)), positive_under(model)) for part in (share, conditional)
    )
    whole = [(sp.S.Zero, log_density if model.atoms else stable_log_density(model))]
    for terms in (whole, _weighted_terms(model, conditional)):
        found = [(log_share + weight, _component(model, term, arrays)) for weight, term in terms]
        parts = [(weight + part.log_weight, part.log_survival) for weight, part in found if part]
        # The weights add up only if every survival function starts at 1.
        total = sp.Add(*(sp.exp(weight - log_share) for weight, _ in parts))
        if len(parts) == len(found) and np.allclose(compile_for(model, [total]).fast(*arrays)[0], 1, 1e-9, 0):
            return parts
    return []


@lru_cache(maxsize=128)
def components(model: Model) -> tuple[Component, ...]:
    """Return the components of a model of one continuous variable, or none if there is no closed form.

    Their weights add up to the mass that the atoms leave.
    """
    fixed = (
        sp.And.make_args(model.support) if model.support is not sp.true and model.survival is not None else ()
    )
    moving = tuple(dict.fromkeys([*moving_conditions(model), *fixed]))
    points = [point for spread in (0.2, 0.5) for point in islice(probes(model, spread), 8)]
    if model.discrete or not points or not all(condition.is_Relational for condition in moving):
        return ()
    (x,) = model.variable_symbols
    arrays = [
        [float(point[s]) for point in points] for s in (*model.column_symbols, *model.parameter_symbols)
    ]
    # Short of a threshold everything survives; beyond an upper end nothing does.
    outside = [(sp.Piecewise((0, each.diff(x) > 0), (-sp.oo, True)), each <= 0) for each in map(gap, moving)]
    found = declared_components(model, arrays) or _guessed(model, arrays)
    return tuple(Component(weight, sp.Piecewise(*outside, (tail, True))) for weight, tail in found)


def log_probability(model: Model, lower: sp.Expr | None, upper: sp.Expr | None) -> sp.Expr:
    """Return log P(lower < X ≤ upper) for a model that has components. None is an open end."""
    (x,) = model.variable_symbols

    def of(log_survival: sp.Expr) -> sp.Expr:
        if lower is None:
            return complement(log_survival).xreplace({x: upper})
        beyond = log_survival.xreplace({x: lower})
        return (
            beyond if upper is None else beyond + call("log1mexp", log_survival.xreplace({x: upper}) - beyond)
        )

    terms = [part.log_weight + of(part.log_survival) for part in components(model)]
    return reduce(lambda a, b: call("logaddexp", a, b), terms)
