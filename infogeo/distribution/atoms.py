"""Tails, quantiles and moments of a distribution with point masses, from those of the rest of it."""

from collections.abc import Callable

import numpy as np

from infogeo.quadrature.integrand import Atoms

Query = Callable[[np.ndarray, np.ndarray, bool], np.ndarray]  # rows, values or shares, and whether from above


def tail(atoms: Atoms, of_rest: Query, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
    beyond = (atoms.places > x[:, None]) == upper
    return np.minimum(atoms.rest[rows] * of_rest(rows, x, upper) + np.vecdot(atoms.masses[rows], beyond), 1)


def quantile(
    atoms: Atoms, tail_of_rest: Query, of_rest: Query, rows: np.ndarray, share: np.ndarray, upper: bool
) -> np.ndarray:
    """Pass the atoms in turn, from the end that the share is measured from."""
    every, rest = np.arange(len(atoms.masses)), atoms.rest[rows]
    found, left = np.full(len(rows), np.nan), share.copy()
    for place, masses in list(zip(atoms.places, atoms.masses.T, strict=True))[:: -1 if upper else 1]:
        before, mass = rest * tail_of_rest(every, np.full(len(every), place), upper)[rows], masses[rows]
        # The least x with P(X > x) ≤ share, or with P(X ≤ x) ≥ share.
        reached, passed = (
            (left >= before, left >= before + mass)
            if upper
            else ((left > before) | (left + before == 0), left > before + mass)
        )
        found[np.isnan(found) & reached & ~passed] = place
        left -= mass * passed
    between = np.isnan(found)
    found[between] = of_rest(rows[between], np.clip(left / rest, 0, 1)[between], upper)
    return found


def moment(
    atoms: Atoms, of_rest: np.ndarray, about: np.ndarray, power: int, kept: np.ndarray | bool = True
) -> np.ndarray:
    """Return the mean of (x - about)^power, with only the `kept` atoms."""
    terms = np.where(kept & (atoms.masses > 0), atoms.masses * (atoms.places - about[:, None]) ** power, 0)
    return atoms.rest * of_rest + terms.sum(axis=1)
