"""log P(lower < X ≤ upper) and its derivatives by quadrature, where there is no closed form.

The derivatives are moments of the score over the interval. One rule, made near the estimate, serves every
point at which its own error check passes, and the other points get rules of their own.

Where an end of the support or a kink c(φ) moves, so do the nodes: x = x₀ + β(x₀)·Δc, with β linear between
neighbouring limits and cuts, 1 at c and 0 at the others. The integrand is then smooth in φ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import Columns, atom_places, compile_for
from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.distribution.univariate import groups
from infogeo.likelihood.objective import Derivatives
from infogeo.likelihood.smoothing import NO_SMOOTHING, SMOOTHING_WIDTH, smooth_log_density
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.derivatives import partials
from infogeo.model.structure import axes, ends, kinks
from infogeo.quadrature.gauss import GaussRule, gauss_rule
from infogeo.quadrature.integrand import member_densities

_TABLE_ERROR = 1e-10  # relative, of a rule that was made for its own density
_LARGEST_ERROR, _LARGEST_ROUGH_ERROR = 3e-8, 1e-3  # relative, of a rule that is reused
_GRADING = 6.0 ** np.arange(4)  # edges around a smoothed kink, in smoothing widths
_MEMBERS = 400  # densities that are tabulated together


@lru_cache(maxsize=128)
def _cuts(model: Model) -> tuple[CheckedProgram, list[sp.Expr]]:
    """Return the program for the ends and cuts of the variable, and those of them, the first, that move."""
    (axis,) = axes(model)
    every = dict.fromkeys([*[zero for _, zero in ends(model, axis.symbol.name)], *axis.cuts])
    moving, fixed = sp.sift(
        every, lambda cut: cut.has(*model.parameter_symbols) and not model.discrete, binary=True
    )
    return compile_for(model, [stabilise(cut) for cut in (*moving, *fixed)]), moving


@lru_cache(maxsize=128)
def _integrand(model: Model, order: int) -> Program:
    """Return the program for the log-integrand and its derivatives in φ, and last whether it is positive."""
    coordinates, (x, *_), smoothed = unconstrained(model), model.column_symbols, smooth_log_density(model)
    moving = [stabilise(cut.xreplace(coordinates.parameters)) for cut in _cuts(model)[1]]
    hats, slopes, here = ([sp.Dummy(real=True) for _ in moving] for _ in range(3))
    shifts = [cut - at for cut, at in zip(moving, here, strict=True)]
    moved = {x: x + sp.Add(*map(sp.Mul, hats, shifts))} | coordinates.parameters
    value = stabilise(smoothed.unbarred.xreplace(moved)) + sp.log(1 + sp.Add(*map(sp.Mul, slopes, shifts)))
    at_rest = dict(zip(here, moving, strict=True))
    outputs = [each.xreplace(at_rest) for each in partials(value, coordinates.symbols, order).values()]
    rows = (*model.column_symbols, *hats, *slopes)
    arguments = (*rows, *coordinates.symbols, *[width for _, width in smoothed.kinks], SMOOTHING_WIDTH)
    return assemble(arguments, [*outputs, smoothed.inside.xreplace(coordinates.parameters)], rows)


@lru_cache(maxsize=128)
def _atom_program(model: Model, order: int) -> Program:
    """Return the program for the mass of an interval's atoms and its derivatives, given which it holds."""
    coordinates, within = unconstrained(model), [sp.Dummy(real=True) for _ in model.atoms]
    mass = stabilise(sp.Add(*map(sp.Mul, within, model.atoms.values())).xreplace(coordinates.parameters))
    return assemble(
        (*within, *model.column_symbols[1:], *coordinates.symbols),
        partials(mass, coordinates.symbols, order).values(),
    )


def _hat_functions(rule: GaussRule, cuts: np.ndarray, count: int) -> list[np.ndarray]:
    """Return β for each of the first `count` cuts, and then each dβ/dx. `cuts` is panels × J."""
    middle = rule.nodes.mean(axis=1, keepdims=True)
    below = np.column_stack([rule.limits[0], np.where(cuts <= middle, cuts, -np.inf)])
    above = np.column_stack([rule.limits[1], np.where(cuts > middle, cuts, np.inf)])
    low, high = below.max(axis=1, keepdims=True), above.min(axis=1, keepdims=True)
    slope = 1 / (high - low)
    rising = np.where(np.isinf(low), 1.0, (rule.nodes - low) * slope)
    falling = np.where(np.isinf(high), 1.0, (high - rule.nodes) * slope)
    starts, stops = (
        [side[:, None] == j + 1 for j in range(count)]
        for side in (below.argmax(axis=1), above.argmin(axis=1))
    )
    hats = [
        np.where(start, falling, 0) + np.where(stop, rising, 0)
        for start, stop in zip(starts, stops, strict=True)
    ]
    return hats + [slope * (1.0 * stop - start) for start, stop in zip(starts, stops, strict=True)]


@dataclass(frozen=True)
class _Integrals:
    """A rule, with what the integrand needs beside its nodes."""

    rule: GaussRule
    inputs: list[np.ndarray]
    limits: np.ndarray
    given: list[np.ndarray]  # the covariates of each interval


@dataclass(frozen=True, eq=False)
class IntervalRows:
    """The rows' probabilities, as a row function."""

    model: Model
    covariates: Columns  # by name, a value for each row
    design: Sequence[np.ndarray]  # a regression's columns: rows that differ in them differ in φ
    limits: np.ndarray  # (2, rows), or (2, samples, rows)
    widths: Sequence[float]  # of the kinks
    near: Sequence[np.ndarray] | None  # coordinates, one value or a value for each row
    rough: bool = False  # whether three digits will do, for which one rule serves far more points

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of each row's density among the distinct ones, and a row that has each."""
        keys = [*self.covariates.values(), *self.design]
        numbers = np.broadcast_to(distinct_rows(keys)[1], self.limits.shape[-1:])
        return numbers, np.unique(numbers, return_index=True)[1]

    @cached_property
    def _shared(self) -> _Integrals | None:
        if self.near is None or _cuts(self.model)[1] or self.limits.ndim > 2:
            return None
        numbers, firsts = self._members
        points = np.array([np.broadcast_to(phi, numbers.shape)[firsts] for phi in self.near])
        return self._integrals(points, firsts, numbers, self.limits, True, 0.0)

    @property
    def cost(self) -> int:
        return (
            self._shared.rule.nodes.size
            if self._shared
            else 25 * len(self._members[1]) + 2 * self.limits.shape[-1]
        )

    def _integrals(
        self,
        points: np.ndarray,
        rows: np.ndarray,
        members: np.ndarray,
        limits: np.ndarray,
        reused: bool,
        smoothing_width: float,
    ) -> _Integrals:
        """Return the rule for the densities at these points and rows. `members` numbers each interval's."""
        model, (program, moving) = self.model, _cuts(self.model)
        parameters = unconstrained(model).to_parameters(points)
        given = {name: column[rows] for name, column in self.covariates.items()}
        cuts = np.reshape(program.fast(0.0, *given.values(), *parameters), (-1, len(rows))).T
        grading = smoothing_width * _GRADING if smoothing_width and kinks(model) else _GRADING[:0]
        densities = member_densities(model, parameters.T, given, checks=False)
        rule = gauss_rule(
            densities, members, limits, cuts, reused, grading[grading < 1], reused and self.rough
        )
        hats = _hat_functions(rule, cuts[rule.row], len(moving)) if moving else []
        return _Integrals(
            rule,
            [rule.nodes, *[column[rule.row, None] for column in given.values()], *hats],
            limits,
            [column[members] for column in given.values()],
        )

    def _moments(
        self,
        integrals: _Integrals,
        phi: Sequence[np.ndarray],
        smoothing_width: float,
        order: int,
        check: bool,
    ) -> Derivatives:
        """Evaluate at coordinates that broadcast against (points, panels, nodes)."""
        rule, m = integrals.rule, len(phi)
        inputs = [
            *integrals.inputs,
            *phi,
            *[width or 1.0 for width in self.widths],
            smoothing_width or NO_SMOOTHING,
        ]
        value, *rest, inside = _integrand(self.model, order).run(inputs)
        masses = np.exp(value + rule.log_weights) + np.zeros((len(phi[0]), 1, 1))
        if not (masses.min(initial=1) > 0 and np.all(inside)):
            empty = (
                (masses == 0)
                | ~inside
                | (rule.log_weights == -np.inf)
                | (rule.outermost[:, None] & np.isnan(value))
            )
            masses = np.where(empty & ~np.isnan(rule.log_weights), 0.0, masses)
            rest = [
                np.where(empty, 0.0, each) if np.shape(each)[-1:] == masses.shape[-1:] else each
                for each in rest
            ]
        ones = np.ones(masses.shape[-1])
        sums = [masses @ ones]

        def moment(left: np.ndarray, total: np.ndarray, right: np.ndarray) -> np.ndarray:
            if np.shape(right)[-1:] == ones.shape:
                return np.vecdot(left, right)
            return total * (right[..., 0] if np.ndim(right) else right)

        pairs = list(combinations_with_replacement(range(m), 2)) if order > 1 else []
        weighted = [masses * slope for slope in rest[:m]]
        sums += [each @ ones for each in weighted]
        for (a, b), second in zip(pairs, rest[m:], strict=True):
            sums.append(moment(masses, sums[0], second) + moment(weighted[a], sums[1 + a], rest[b]))
        totals = rule.totals(np.array([*sums, rule.errors(masses, sums[0])] if check else sums))
        if self.model.atoms:
            places, (lower, upper) = atom_places(self.model)[:, None], integrals.limits
            panel = np.minimum(rule.first, len(rule.row) - 1)
            at = [each[:, panel if each.shape[1] > 1 else [0], 0] for each in phi]
            found_masses = _atom_program(self.model, order).run(
                [*(1.0 * (lower < places) * (places <= upper)), *integrals.given, *at]
            )
            for total, mass in zip(totals, found_masses, strict=False):
                total += mass
        means = totals[1:] / totals[0]
        found = Derivatives(
            np.log(totals[0]), means[-1] + 1e-15 if check else np.full(totals[0].shape, _TABLE_ERROR)
        )
        if order < 2:
            return found._replace(gradient=means[: m * order])
        hessian = np.empty((m, m, *totals[0].shape))
        for (a, b), mean in zip(pairs, means[m:], strict=False):
            hessian[a, b] = hessian[b, a] = mean - means[a] * means[b]
        return found._replace(gradient=means[:m], hessian=hessian)

    def __call__(
        self, phi: Sequence[np.ndarray], order: int, smoothing_width: float = 0.0, samples: Any = None
    ) -> Derivatives:
        (numbers, firsts), m = self._members, len(phi)
        limits = self.limits[:, None] if self.limits.ndim == 2 else self.limits[:, samples]
        shape = np.broadcast_shapes((len(phi[0]), 1), limits.shape[1:])
        if shared := self._shared:
            at_panels = [
                (each if each.shape[1] == 1 else each[:, firsts[shared.rule.row]])[..., None] for each in phi
            ]
            found = self._moments(shared, at_panels, smoothing_width, order, True)
        else:
            blank = np.where(np.isfinite(limits).any(axis=0), np.nan, 0.0)
            found = Derivatives(
                *[blank + np.zeros((m,) * rank + shape) for rank in (0, 0, 1, 2)[: 2 + order]]
            )
        every, limits = [np.broadcast_to(each, shape) for each in phi], np.broadcast_to(limits, (2, *shape))
        accurate = found.noise < (_LARGEST_ROUGH_ERROR if self.rough else _LARGEST_ERROR)
        points, rows = np.nonzero(~accurate & np.isfinite(sum(every)))
        pairs, members = np.unique(points * len(firsts) + numbers[rows], return_inverse=True)
        for block, chosen in groups(members // _MEMBERS):
            some, place = pairs[block * _MEMBERS :][:_MEMBERS], (points[chosen], rows[chosen])
            own = firsts[some % len(firsts)]
            at = np.array([each[some // len(firsts), own] for each in every])
            integrals = self._integrals(
                at, own, members[chosen] % _MEMBERS, limits[:, *place], False, smoothing_width
            )
            fresh = self._moments(
                integrals, list(at[:, None, integrals.rule.row, None]), smoothing_width, order, False
            )
            for old, new in zip(found[: 2 + order], fresh, strict=False):
                old[..., *place] = new[..., 0, :]
        return found
