"""Tails and quantiles of mixtures whose members have a distribution function in closed form.

A quantile is found by Newton's method on the normal score of the tail, against the coordinate of a sinh map,
in which most tails are nearly straight. What these cannot vouch for is NaN, and is left to the tables.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp
from scipy.special import ndtri

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.design import base_parameters
from infogeo.compiler.distribution_function import components, log_probability
from infogeo.compiler.log_density import Columns, compile_for, stable_log_density
from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.compiler.survival import SHARE, quantile_function
from infogeo.distribution.mixture import Mixture, blocks
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import moving_conditions
from infogeo.quadrature.integrand import ends_and_breakpoints, member_densities
from infogeo.quadrature.mode import locate
from infogeo.quadrature.sinh_map import SinhMap

SMALLEST = 1e-7  # a formula may have a smaller tail only as 1 minus the other, without its digits
_TERMS = 2**15
_FEW_MEMBERS = 64  # so many stand for a mixture while its quantile is still far off
_MOST_STEPS = 100
_AGREES = 1e-10  # a tail at the quantile that a formula gives, relative to the one that was asked for


@lru_cache(maxsize=256)
def _program(model: Model, upper: bool, density: bool) -> CheckedProgram:
    (x,) = model.variable_symbols
    outputs = [log_probability(model, *((x, None) if upper else (None, x)))]
    if density:
        outputs.append(
            sp.Piecewise((stable_log_density(model), sp.And(*moving_conditions(model))), (-sp.oo, True))
        )
    return compile_for(model, outputs)


@lru_cache(maxsize=128)
def _inverse(model: Model) -> Program | None:
    """Return the quantile function, with the probability in the place of the variable."""
    formula = quantile_function(model)
    arguments = (SHARE, *model.column_symbols[1:], *model.parameter_symbols)
    return None if formula is None else assemble(arguments, [stabilise(formula)])


@dataclass(frozen=True)
class ClosedTails:
    """A mixture at each of some rows. `parameters(rows, members)` gives arrays of that shape."""

    model: Model
    columns: Columns
    parameters: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
    members: np.ndarray  # their numbers, a central one first
    weights: np.ndarray
    alike: bool = False  # whether one row's location and width will do for all
    strict: bool = True  # otherwise a tail that is lost in extended precision too, below 1e-100, is 0

    def _arguments(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return the covariates and the parameters, as (rows, members)."""
        given = [self.columns[s.name][rows, None] for s in self.model.column_symbols[1:]]
        return [*given, *self.parameters(rows, self.members)]

    def _sums(self, rows: np.ndarray, x: np.ndarray, upper: bool, density: bool) -> np.ndarray:
        found = np.empty((1 + density, len(rows)))
        for block in blocks(len(rows), _TERMS // len(self.members)):
            some = rows[block]
            logs = _program(self.model, upper, density).program.run([x[block, None], *self._arguments(some)])
            for total, each in zip(found, logs, strict=True):
                total[block] = np.broadcast_to(np.exp(each), (len(some), len(self.members))) @ self.weights
        return found

    def _ends(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        name, low, high = next(iter(self.model.variables)), np.empty(len(rows)), np.empty(len(rows))
        members = self.members if moving_conditions(self.model) else self.members[:1]
        for block in blocks(len(rows), _TERMS // len(members)):
            given = {key: column[rows[block], None] for key, column in self.columns.items()}
            lows, highs, *_ = ends_and_breakpoints(
                self.model, name, given, self.parameters(rows[block], members)
            )
            low[block], high[block] = lows.min(axis=-1), highs.max(axis=-1)
        return low, high

    @np.errstate(all="ignore")
    def tail(self, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
        (found,), (low, high) = self._sums(rows, x, upper, False), self._ends(rows)
        inside, trusted = (x > low) & (x < high), found > SMALLEST
        if len(self.members) == 1 and len(small := np.flatnonzero(inside & ~trusted)):
            # Each row would need tables of its own, so the formula's rounding error is checked instead.
            logs = _program(self.model, upper, False)(x[small, None], *self._arguments(rows[small]))[0][:, 0]
            found[small], trusted[small] = np.exp(logs), np.isfinite(logs) if self.strict else logs < 0
        return np.where(inside & trusted, np.minimum(found, 1), np.nan)

    @np.errstate(all="ignore")
    def quantile(self, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray:
        found = np.full(len(rows), np.nan)
        if len(self.members) == 1 and (inverse := _inverse(self.model)):
            arrays = [(1 - share if upper else share)[:, None], *self._arguments(rows)]
            x = np.broadcast_to(inverse.run(arrays)[0], (len(rows), 1))[:, 0]
            for above in np.unique(side := (share > 0.5) != upper):
                ratios = self._sums(rows, x, above, False)[0] / np.minimum(share, 1 - share)
                found = np.where((side == above) & (np.abs(ratios - 1) < _AGREES), x, found)
        if (left := np.isnan(found)).any():
            found[left] = self._searched(rows[left], share[left], upper)
        return found

    def _searched(self, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray:
        small, side, found = np.minimum(share, 1 - share), (share > 0.5) != upper, np.full(len(rows), np.nan)
        distinct, which = np.unique([0] if self.alike else rows, return_inverse=True)
        central = np.column_stack(
            [np.broadcast_to(p, (len(distinct), 1)) for p in self.parameters(distinct, self.members[:1])]
        )
        given = {name: column[distinct] for name, column in self.columns.items()}
        located, which = (
            locate(member_densities(self.model, central, given)),
            np.broadcast_to(which, rows.shape),
        )
        low, high = self._ends(rows)
        centre = located.centre[which]
        centre = np.where(
            (centre > low) & (centre < high),
            centre,
            np.fmin(np.fmax(low + located.scale[which], -np.inf), (low + high) / 2),
        )
        centre = np.where(np.isfinite(centre), centre, high - located.scale[which])
        sinh_map = SinhMap(centre, located.scale[which], low, high, False)
        picks = np.searchsorted(np.cumsum(self.weights), (np.arange(_FEW_MEMBERS) + 0.5) / _FEW_MEMBERS)
        few = replace(self, members=self.members[picks], weights=np.full(_FEW_MEMBERS, 1 / _FEW_MEMBERS))
        for above in (False, True):
            if len(chosen := np.flatnonzero((side == above) & (small > SMALLEST))):
                u = np.zeros(len(chosen))
                if len(self.members) > 4 * _FEW_MEMBERS:
                    u = np.nan_to_num(few._solve(sinh_map, chosen, rows, small, above, u, 0.03))
                found[chosen] = sinh_map.position(
                    chosen, self._solve(sinh_map, chosen, rows, small, above, u, 2e-6)
                )[0]
        return found

    def _solve(
        self,
        sinh_map: SinhMap,
        chosen: np.ndarray,
        rows: np.ndarray,
        share: np.ndarray,
        upper: bool,
        u: np.ndarray,
        near: float,
    ) -> np.ndarray:
        """Return the coordinates. A normal score that is `near` its target gets one more step."""
        sign, roots, live = -1 if upper else 1, np.full(len(u), np.nan), np.arange(len(u))
        target, low, high = ndtri(share[chosen]), np.full(len(u), -np.inf), np.full(len(u), np.inf)
        for _ in range(_MOST_STEPS):
            x, stretch = sinh_map.position(chosen[live], u)
            tail, density = self._sums(rows[chosen[live]], x, upper, True)
            score = ndtri(np.minimum(tail, 1))
            excess = sign * (score - target[live])
            step = -excess / (density * np.exp(stretch + score**2 / 2) * np.sqrt(2 * np.pi))
            done = np.abs(excess) < near
            roots[live[done]] = (u + step)[done]
            low, high, longest = (
                np.where(excess < 0, u, low),
                np.where(excess > 0, u, high),
                1 + np.abs(u) / 2,
            )
            trial = u + np.where(np.isnan(step), -np.sign(excess) * longest, np.clip(step, -longest, longest))
            u = np.where((trial > low) & (trial < high), trial, (low + high) / 2)
            going = ~done & np.isfinite(u) & (high - low > 1e-14)
            if not going.any():
                break
            live, u, low, high = live[going], u[going], low[going], high[going]
        return roots


def log_tails(model: Model, columns: Columns, members: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
    """Return the logarithm of each member's tail at a point inside its support, however small it is."""
    given = [columns[symbol.name] for symbol in model.column_symbols[1:]]
    return _program(model, upper, False)(x, *given, *members.T)[0]


def of_mixture(source: Mixture, columns: Columns) -> ClosedTails | None:
    """Return a mixture's tails at rows of covariates, if they have a closed form."""
    base = base_of(source.model)
    if source.log_factor or len(base.variables) > 1 or base.atoms or not components(base):
        return None

    def parameters(rows: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
        some = source.members if len(members) == len(source.members) else source.members[members]
        return base_parameters(source.model, {name: column[rows] for name, column in columns.items()}, some)

    own = {symbol.name: columns[symbol.name] for symbol in base.column_symbols[1:]}
    return ClosedTails(base, own, parameters, np.arange(len(source.weights)), source.weights)


def of_members(model: Model, members: np.ndarray, columns: Columns, strict: bool) -> ClosedTails | None:
    """Return the tails of one member at each row, if they have a closed form. The first is a central one."""
    if model.atoms or not components(model):
        return None
    return ClosedTails(
        model,
        columns,
        lambda rows, _: list(members[rows].T[..., None]),
        np.zeros(1, dtype=int),
        np.ones(1),
        True,
        strict,
    )
