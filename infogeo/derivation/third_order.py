"""Exact N⁻³ terms, for a model whose log-likelihood is linear in finitely many statistics.

A full exponential family needs only the cumulants of its scores. For a curved one, the statistics are
replaced by uncorrelated combinations that span the log-density's derivatives, scores first, which keeps the
series sparse. The parametric bootstrap of a conditional model holds the covariates as observed.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import sympy as sp

from infogeo.derivation.engine import Engine
from infogeo.derivation.exact import written
from infogeo.derivation.products import exactly
from infogeo.errors import LimitError, PrecisionError, UnsupportedError
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.arithmetic import substitute
from infogeo.model.derivatives import derivatives
from infogeo.model.probes import probes
from infogeo.model.sufficient_statistics import Separation, separate
from infogeo.theory.full_family import full_gain
from infogeo.theory.jets import Indices, Jet, dot, monomial, monomials, substitution, taylor, total
from infogeo.theory.third_order import (
    EMBEDDING_ORDER,
    MOMENT_ORDER,
    Cumulants,
    Gain,
    cumulant_function,
    curved_gain,
)

MAX_FULL_PARAMETERS, MAX_CURVED_STATISTICS = 6, 10
_SHORT_RESULT = 1500  # terms; a longer one is left as a composition of the cumulants
_FULL_BUDGET, _CURVED_BUDGET = 3 * 10**7, 10**9  # products of terms

# Random variables' moment generating function, to an order.
Generating = Callable[[Sequence[sp.Expr], int], Jet]


@lru_cache(maxsize=64)
def third_order(model: Model, engine: Engine) -> dict[str, sp.Expr]:
    """Return c₃ for each bootstrap, where plug-in risk - bootstrap risk = c/N² + c₃/N³ + O(N⁻⁴)."""
    if engine.model.atoms:
        raise UnsupportedError("third-order terms are derived for a model with no atoms and no censoring.")
    field = Field([point for spread in (0.5, 1.5) for point in islice(probes(engine.model, spread), 4)])
    conditions = []

    def generating(variables: Sequence[sp.Expr], order: int) -> Jet:
        jet, holds = _generating(engine.model, engine.table, field, variables, order)
        conditions.append(holds)
        return jet

    c = engine.formula("risk_improvement").value.item()
    try:
        if _vanishes(field, engine.formula("efron_curvature").value.item()):
            gain = _full(model, engine, field, generating)
        else:
            gain = _curved(model, field, generating)
    except NoClosedFormError:
        raise LimitError(
            "the third-order terms cannot be written as one formula. Set some parameters with fix()."
        ) from None
    # The N⁻² term comes out of the same expansion, and has been derived in another way.
    if any(gap.is_finite() and not gap.contains(0) for gap in field.values(gain.second - c)):
        raise PrecisionError(
            "the third-order expansion does not reproduce c, so its other terms are not trusted."
        )
    holds = sp.And(*conditions)
    terms = {"parametric": gain.parametric, "nonparametric": gain.nonparametric}
    return {
        name: term if holds is sp.true else sp.Piecewise((term, holds), (sp.nan, True))
        for name, term in terms.items()
    }


def _generating(
    model: Model, table: Table | None, field: Field, variables: Sequence[sp.Expr], order: int
) -> tuple[Jet, sp.Basic]:
    """Return the moment generating function, and the condition under which its moments converge."""
    indices = monomials(len(variables), range(order + 1))
    found = exactly(model, table, variables, indices, "a moment in the third-order term")
    if not found.closed:
        raise UnsupportedError(
            "third-order terms need the statistics' moments in closed form, and none was found."
        )
    return taylor(zip(indices, map(field, found.value), strict=True), order), found.condition


def _vanishes(field: Field, expression: sp.Expr) -> bool:
    """Judge by value, since special functions obey relations that a formula need not show."""
    return expression == 0 or all(
        value.is_finite() and value.contains(0) for value in field.values(expression)
    )


def _full(model: Model, engine: Engine, field: Field, generating: Generating) -> Gain:
    m = len(model.parameters)
    if m > MAX_FULL_PARAMETERS:
        raise LimitError(
            f"third-order terms are derived for at most {MAX_FULL_PARAMETERS} parameters, not {m}."
        )
    cgf = cumulant_function(generating(list(derivatives(model)[0]), MOMENT_ORDER))
    raised = engine.formula("inverse_metric").value
    field.budget = _FULL_BUDGET
    try:
        gain = full_gain(cgf.derivative, np.vectorize(field, otypes=[object])(raised))
        if max(term.size for term in gain) <= _SHORT_RESULT:
            return Gain(*(term.expr() for term in gain))
    except NoClosedFormError:
        field.budget = _FULL_BUDGET
    return full_gain(lambda index: field(cgf.derivative(index)).expr(), raised)


class _Basis(NamedTuple):
    """Uncorrelated combinations of statistics, as rows. `dual` gives any combination's coordinates."""

    rows: np.ndarray
    dual: np.ndarray


def _orthogonal(field: Field, candidates: Iterable[np.ndarray], covariance: np.ndarray) -> _Basis:
    rows: list[np.ndarray] = []
    duals: list[np.ndarray] = []
    for row in candidates:
        for earlier, dual in zip(rows, duals, strict=True):
            row = row - earlier * (dual @ row)
        if (variance := row @ (pulled := covariance @ row)) and not _vanishes(field, variance.expr()):
            rows.append(row)
            duals.append(pulled / variance)
    return _Basis(np.array(rows), np.array(duals))


def _derivatives(
    field: Field, element: Element, symbols: Sequence[sp.Symbol]
) -> Callable[[Indices], Element]:
    @cache
    def derivative(index: Indices) -> Element:
        return field.diff(derivative(index[:-1]), symbols[index[-1]]) if index else element

    return derivative


def _by_outcome(model: Model) -> Separation | None:
    """With finitely many outcomes, any log-density is linear in their indicators."""
    (x, *others), domain = model.variable_symbols, next(iter(model.variables.values()))
    count = domain.high - domain.low
    if (
        others
        or model.covariates
        or model.support is not sp.true
        or not (domain.integer and count.is_Integer)
    ):
        return None
    outcomes = [domain.low + step for step in range(min(count, MAX_CURVED_STATISTICS + 1) + 1)]
    first, *logs = (sp.log(substitute(model.density, {x: each})) for each in outcomes)
    indicators = (sp.Piecewise((1, sp.Eq(x, each)), (0, True)) for each in outcomes[1:])
    return Separation(tuple(each - first for each in logs), tuple(indicators), sp.S.Zero, -first)


def _curved(model: Model, field: Field, generating: Generating) -> Gain:
    if (parts := separate(model) or _by_outcome(model)) is None:
        raise UnsupportedError(
            "third-order terms need a log-likelihood that is linear in finitely many statistics, as "
            "an exponential family's is, curved or not. This one is not: simulate_risk measures its risk."
        )
    if len(parts.statistics) > MAX_CURVED_STATISTICS:
        raise LimitError(
            f"a curved family has third-order terms derived for at most {MAX_CURVED_STATISTICS} statistics."
        )
    field.budget, m = _CURVED_BUDGET, len(model.parameters)
    given, functions = _given_covariates(model, field, parts.statistics) if model.covariates else (None, [])
    statistics = [*parts.statistics, *(function.expr() for function in functions)]
    axes = range(len(statistics))
    moments = cumulant_function(generating(statistics, 2))
    means = np.array([field(moments.derivative((i,))) for i in axes])
    covariance = np.array([[field(moments.derivative(tuple(sorted((i, j))))) for j in axes] for i in axes])

    natural = [*parts.natural, *[0] * len(functions)]
    slopes = [_derivatives(field, field(each), model.parameter_symbols) for each in natural]
    spans = {
        index: np.array([slope(index) for slope in slopes])
        for index in monomials(m, range(1, EMBEDDING_ORDER + 1))
    }
    units = np.eye(len(statistics), dtype=int).astype(object)[len(parts.statistics) :] * field(1)
    basis = _orthogonal(field, [*spans.values(), *units], covariance)
    embedding = [
        taylor(((index, dual @ row) for index, row in spans.items()), EMBEDDING_ORDER) for dual in basis.dual
    ]
    # The statistics stay outside the field, which would settle an indicator's condition once and for all.
    mgf = generating(list(written(basis.rows) @ statistics - written(basis.rows @ means)), MOMENT_ORDER)
    refit = _refit(model, field, given, functions, basis, means) if given else None
    return Gain(*(field(term).expr() for term in curved_gain(mgf, embedding, m, refit)))


def _in_covariates(model: Model, field: Field, element: Element) -> dict[Element, Element]:
    """Return the element as a sum of functions of the covariates, each with its coefficient."""
    parts, below = field.split(element, set(model.covariate_symbols))
    return {field.monomial(key) / below: part for key, part in parts.items()}


def _given_covariates(
    model: Model, field: Field, statistics: Sequence[sp.Expr]
) -> tuple[dict[Element, Jet], list[Element]]:
    """Return the statistics' cumulant function given the covariates, as Σ f(z)·K_f, and the f that vary."""
    pieces = sp.Tuple(*statistics).atoms(sp.Piecewise, sp.Abs, sp.sign, sp.Min, sp.Max)
    if any(piece.has(*model.covariate_symbols) for piece in pieces):
        raise UnsupportedError(
            "third-order terms need smooth functions of the covariates. Declare each piece as a covariate."
        )
    cgf = cumulant_function(_generating(model, None, field, statistics, 3)[0])
    parts: dict[Element, list[Jet]] = {}
    for index, coefficient in cgf.items():
        for function, part in _in_covariates(model, field, coefficient).items():
            parts.setdefault(function, []).append(monomial(index, part))
    if any(function.free_symbols & set(model.parameter_symbols) for function in parts):
        raise UnsupportedError(
            "third-order terms need the statistics' moments to separate in the covariates too."
        )
    return {function: total(terms) for function, terms in parts.items()}, [
        each for each in parts if each != 1
    ]


def _refit(
    model: Model,
    field: Field,
    given: dict[Element, Jet],
    functions: list[Element],
    basis: _Basis,
    means: np.ndarray,
) -> Callable[[Sequence[Jet]], Cumulants]:
    """Return the resampled cumulants: those given z, at ω̂(u), with each f(z) replaced by its sample mean."""
    own, m = len(means) - len(functions), len(model.parameters)

    def linear(coefficients: np.ndarray) -> Jet:
        return total(monomial((i,), value) for i, value in enumerate(coefficients))

    to_basis = substitution([linear(column) for column in basis.rows.T], 3)
    # Each term is a power of ω̂, times a series in u, times a cumulant function.
    terms: list[tuple[Indices, Jet, Jet]] = [((), monomial((), field(-1)), linear(basis.rows @ means))]
    for function, cgf in given.items():
        sample_mean = monomial((), field(1))
        if function != 1:
            place = own + functions.index(function)
            sample_mean = monomial((), means[place]) + linear(basis.dual[:, place])
            terms.append(((), sample_mean, linear(basis.rows[:, place])))
        slopes = {index: _derivatives(field, value, model.parameter_symbols) for index, value in cgf.items()}
        for power in monomials(m, range(5)):
            moved = total(monomial(index, slope(power)) for index, slope in slopes.items())
            terms.append((power, sample_mean, to_basis(moved)))

    def refit(estimate: Sequence[Jet]) -> Cumulants:
        at = substitution(estimate, 4)
        factors = [at(taylor([(power, field(1))], 4)) * sample_mean for power, sample_mean, _ in terms]
        return lambda indices: dot(factors, (cgf.derivative(indices) for *_, cgf in terms))

    return refit
