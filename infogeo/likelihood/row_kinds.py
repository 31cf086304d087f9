"""The ways in which rows enter a likelihood: by a density, a mass, or the probability of an interval."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.distribution_function import components
from infogeo.compiler.log_density import atom_places
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.smoothing import (
    UPPER,
    Smoothed,
    smooth_log_density,
    smooth_log_mass,
    smooth_log_probability,
)
from infogeo.model import Model
from infogeo.quadrature.integrand import rough_log_density

# An interval over which log f changes by less than this is its length times the density at its middle, to
# about the square. Over any other, a difference of two tails loses no more than four digits.
_NARROW = 1e-4


class Rows(NamedTuple):
    """Rows that enter in one way. With no formula, their probabilities are taken by quadrature."""

    places: Any
    sign: int
    formula: Smoothed | None
    first: np.ndarray  # the value, the middle or the lower limit
    second: np.ndarray  # the length or the upper limit
    mask: np.ndarray | None = (
        None  # where samples have rows of their own: which of these each has in this way
    )

    def take(self, some: Any, places: Any) -> "Rows":
        first, second = self.first[..., some], self.second[..., some]
        return Rows(
            places, self.sign, self.formula, first, second, None if self.mask is None else self.mask[:, some]
        )


def _chosen(
    mask: np.ndarray, sign: int, formula: Smoothed | None, first: np.ndarray, second: np.ndarray
) -> Iterator[Rows]:
    if len(places := np.flatnonzero(np.atleast_2d(mask).any(axis=0))):
        yield Rows(..., sign, formula, first, second, mask if mask.ndim > 1 else None).take(places, places)


@lru_cache(maxsize=128)
def _narrow_interval(model: Model) -> Smoothed:
    density = smooth_log_density(model)
    return replace(density, expression=density.expression + sp.log(UPPER))


def row_kinds(model: Model, seen: Observations, near: list[np.ndarray] | None) -> Iterator[Rows]:
    """Yield the rows of each kind. `near` holds parameters by which to judge which intervals are narrow."""
    x, density = seen.values, smooth_log_density(model)
    exact = ~seen.censored
    for place, mass in model.atoms.items():
        at_atom = exact & (x == float(place))
        yield from _chosen(at_atom, 1, smooth_log_mass(model, mass), *[np.zeros(seen.rows)] * 2)
        exact = exact & ~at_atom
    if model.atoms and exact.any():  # a row that a sample has in another way still needs a finite value
        x = np.where(exact | seen.censored, x, x[exact][0])
    if exact.all():
        yield Rows(slice(None), 1, density, x, np.broadcast_to(0.0, seen.rows))
    else:
        yield from _chosen(exact, 1, density, x, x)
    if seen.limits is not None:
        narrow = _narrow(model, seen, near) & ~_atoms_within(model, seen.limits).any(axis=-1)
        yield from _chosen(narrow, 1, _narrow_interval(model), x, np.where(narrow, seen.lengths, 1))
        yield from _intervals(model, seen.limits, seen.censored & ~narrow, 1, x)
    if seen.truncation is not None:
        yield from _intervals(model, seen.truncation, seen.truncated, -1, x)


def _intervals(
    model: Model, limits: np.ndarray, chosen: np.ndarray, sign: int, x: np.ndarray
) -> Iterator[Rows]:
    finite = np.isfinite(limits) & chosen
    if not components(model):
        yield from _chosen(
            finite.any(axis=0),
            sign,
            None,
            *np.where(finite, limits, np.full_like(limits.T, [-np.inf, np.inf]).T),
        )
        return
    within = _atoms_within(model, limits)
    subsets: Any = (
        np.unique(within[np.broadcast_to(chosen, within.shape[:-1])], axis=0) if model.atoms else [[]]
    )
    for (has_lower, has_upper), atoms in product(((True, False), (False, True), (True, True)), subsets):
        mask = (finite[0] == has_lower) & (finite[1] == has_upper) & (within == atoms).all(axis=-1)
        if mask.any():
            ends = limits[1 - has_lower], limits[int(has_upper)]
            if mask.ndim > 1:
                ends = np.where(mask, ends[0], x), np.where(mask, ends[1], x + np.ptp(x) * has_lower)
            formula = smooth_log_probability(model, has_lower, has_upper, tuple(map(bool, atoms)))
            yield from _chosen(mask, sign, formula, *ends)


def _atoms_within(model: Model, limits: np.ndarray) -> np.ndarray:
    places = atom_places(model)
    return (limits[0][..., None] < places) & (places <= limits[1][..., None])


@np.errstate(all="ignore")
def _narrow(model: Model, seen: Observations, near: list[np.ndarray] | None) -> np.ndarray:
    assert seen.limits is not None
    narrow = seen.censored & (seen.lengths < np.inf) & (not model.discrete)
    if not narrow.any():
        return narrow
    if near is None:
        return narrow & (seen.lengths < _NARROW * np.median(np.abs(seen.values - np.median(seen.values))))
    columns = {**seen.columns, next(iter(model.variables)): np.array([*seen.limits, seen.values])}
    low, high, middle = rough_log_density(model)(columns, near)
    straight = np.abs(high + low - 2 * middle) < _NARROW**2 + 1e-14 * np.abs(middle)
    flat = np.abs(high - middle) + np.abs(low - middle) < np.where(straight, 2 * _NARROW, _NARROW / 10)
    return narrow & flat & (seen.lengths * np.exp(middle) < _NARROW)
