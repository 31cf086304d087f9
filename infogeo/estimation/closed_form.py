"""Maxima from the likelihood equations themselves, where elimination solves them.

In a full exponential family l = Σ_j a_j(ω) S_j, for sums S of a few statistics, and its one stationary point
is the maximum. An equation that is linear in a parameter is solved for it, and that is put in the others. The
last may be linear in a power of a positive parameter. One equation may be left, as for a gamma's shape, and
its root needs none of the safeguards of a search.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.polys.fields import FracField
from sympy.polys.rings import PolyElement

from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.estimation.continuation import is_concave
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.separated_term import SeparatedTerm
from infogeo.likelihood.separation import SeparatedLikelihood, separate_likelihood
from infogeo.likelihood.smoothing import smooth_log_density
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.derivatives import partials

_MOST_PARAMETERS = 3  # with more, elimination seldom succeeds, and is slow to fail
_QUIET_PER_ROW = 1e-9  # a rounding error in the likelihood that leaves the equations their digits
_MOST_STEPS = 8
_SETTLED = 1e-3  # a step, in standard errors, that leaves an error of about its square


class _Solution(NamedTuple):
    """The programs take the coordinate that is kept, the sums, and the centres of the statistics."""

    estimate: Program
    kept: int | None  # the parameter whose equation is left
    score: Program  # that equation, and its derivative in the coordinate


def _separated(model: Model) -> SeparatedLikelihood:
    return separate_likelihood(model, smooth_log_density(model))


def _essential(equation: PolyElement, parameters: int, sums: int) -> PolyElement | None:
    """Return the one factor that holds both a parameter and a sum. The ring has them first, in that order."""
    factors = [
        factor
        for factor, _ in equation.factor_list()[1]
        if any(factor.degrees()[:parameters]) and any(factor.degrees()[parameters : parameters + sums])
    ]
    return factors[0] if len(factors) == 1 else None


def _root(equation: PolyElement, place: int) -> tuple[int, PolyElement, PolyElement] | None:
    """Return k, p and q, if the equation says that the k-th power of this generator is p/q."""
    powers = {monomial[place] for monomial in equation.monoms()}
    if len(powers) != 2 or min(powers):
        return None
    return max(powers), -equation.coeff_wrt(place, 0), equation.coeff_wrt(place, max(powers))


def _substituted(equation: PolyElement, place: int, above: PolyElement, below: PolyElement) -> PolyElement:
    degree = equation.degree(place)
    terms = (equation.coeff_wrt(place, k) * above**k * below ** (degree - k) for k in range(degree + 1))
    return sum(terms, equation.ring.zero)


def _eliminate(
    equations: list[PolyElement], unknowns: Sequence[sp.Symbol], sums: int, kept: sp.Symbol | None
) -> dict[sp.Symbol, sp.Expr] | None:
    """Return each unknown but the one that is kept, in that one and the sums."""
    if not equations:
        return {}
    for index, equation in enumerate(equations):
        essential = _essential(equation, len(unknowns), sums)
        for place, unknown in enumerate(unknowns if essential else ()):
            root = None if unknown == kept else _root(essential, place)
            if root is None or (root[0] > 1 and (len(equations) > 1 or not unknown.is_positive)):
                continue
            power, above, below = root
            others = [
                _substituted(e, place, above, below) for e in equations[:index] + equations[index + 1 :]
            ]
            if (found := _eliminate(others, unknowns, sums, kept)) is not None:
                value = (above.as_expr() / below.as_expr()) ** sp.Rational(1, power)
                return found | {unknown: value.xreplace(found)}
    return None


def _numerator(field: FracField, equation: sp.Expr) -> PolyElement | None:
    try:
        return field.from_expr(equation).numer
    except ValueError:  # it is not rational
        return None


@lru_cache(maxsize=128)
def _solution(model: Model) -> _Solution | None:
    unknowns, coordinates = model.parameter_symbols, unconstrained(model)
    if len(unknowns) > _MOST_PARAMETERS or not is_concave(model):
        return None
    natural, centres = _separated(model).linear_part
    sums = sp.symbols(f"S:{len(natural)}", cls=sp.Dummy, real=True)
    field = sp.field([*unknowns, *sums, *centres], sp.QQ)[0]
    scores = {w: sp.Add(*(a.diff(w) * s for a, s in zip(natural, sums, strict=True))) for w in unknowns}
    numerators = {w: _numerator(field, score) for w, score in scores.items()}
    for place, kept in ((None, None), *enumerate(unknowns)):
        equations = [equation for w, equation in numerators.items() if w != kept]
        if not all(equations) or (found := _eliminate(equations, unknowns, len(sums), kept)) is None:
            continue
        phi = coordinates.symbols[place or 0]
        own = {} if kept is None else {kept: coordinates.parameters[kept]}
        values = [found.get(w, w).xreplace(own) for w in unknowns]
        if sp.Tuple(*values).free_symbols <= {*(arguments := (phi, *sums, *centres))}:
            score = stabilise(scores.get(kept, sp.S.Zero).xreplace(found).xreplace(own))
            return _Solution(
                assemble(arguments, values), place, assemble(arguments, partials(score, [phi], 1).values())
            )
    return None


def _last_root(
    score: Program, sums: np.ndarray, centres: Sequence[float], start: float, error: float, longest: float
) -> np.ndarray:
    """Return where the score falls through 0, or NaN. `error` is about the root's standard error."""
    roots, live = np.full(sums.shape[1], np.nan), np.arange(sums.shape[1])
    phi = np.array([start])
    for _ in range(_MOST_STEPS):
        value, slope = score.run([phi, *sums, *centres])
        step = np.clip(-value / slope, -longest / 2, longest / 2)
        phi, done = phi + step, (np.abs(step) < _SETTLED * error) & (slope < 0)
        if done.any():
            roots[live[done]] = phi[done]
            live, phi, sums = live[~done], phi[~done], sums.compress(~done, axis=1)
        if not len(live):
            break
    return roots


def closed_maxima(model: Model, objective: Objective, start: np.ndarray, count: int) -> np.ndarray | None:
    """Return the maximum of each sample, as a column, or None where elimination does not apply.

    A sample on an edge of the parameter space has sums that cancel, and so may seem to be just inside it. A
    column is therefore NaN if it is more than one longest step from `start`.
    """
    (part, *others), coordinates = objective.parts, unconstrained(model)
    term, longest = part.term, coordinates.longest_steps
    if others or objective.penalties or not isinstance(term, SeparatedTerm) or term.blocks[0].extended:
        return None
    if not (solution := _solution(model)) or term.separated is not _separated(model):
        return None
    if not objective.evaluate(start[:, None], None, False).noise[0] < _QUIET_PER_ROW * objective.size:
        return None
    sums, centres, phi = term.sufficient, term.settings, np.zeros(1)
    if (kept := solution.kept) is not None:
        error = float(np.linalg.norm(objective.whitening.basis[kept]))
        phi = _last_root(solution.score, sums, centres, start[kept], error, longest[kept])
    estimates = np.empty((len(start), count))
    for row, value in zip(estimates, solution.estimate.run([phi, *sums, *centres]), strict=True):
        row[:] = value
    points = coordinates.from_parameters(estimates)
    near = (np.abs(points - start[:, None]) < longest[:, None]).all(axis=0)
    return points if near.all() else np.where(near, points, np.nan)
