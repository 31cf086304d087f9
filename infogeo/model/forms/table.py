"""The ways to declare a distribution: one entry each, from the formula to the density and P(X > x).

A distribution function or a survival function is that of the whole distribution, atoms included. A hazard is
that of the continuous part, given survival so far. A kernel shares out the mass that the atoms leave.
"""

from collections.abc import Callable

import sympy as sp

from infogeo.errors import ModelError
from infogeo.model.atoms import Atoms
from infogeo.model.forms.distribution import differentiated
from infogeo.model.forms.hazard import from_hazard
from infogeo.model.forms.kernel import integrated
from infogeo.model.probes import Declared

Derived = tuple[sp.Expr, sp.Expr | None]


def _mass_before(model: Declared, atoms: Atoms, passes_atoms: bool) -> sp.Expr:
    """Return the mass of the atoms before the domain. Unless the form `passes_atoms`, none may lie inside."""
    domain, *_ = model.variables.values()
    inside = [
        place
        for place in atoms
        if place.is_finite
        and (domain.holds(place) if domain.integer else (place > domain.low) & (place < domain.high))
        is not sp.false
    ]
    if inside and not passes_atoms:
        raise ModelError(
            f"the atom at {inside[0]} lies inside the domain. Put it into a cdf or a survival function"
            f"{', and leave it out of atoms' if domain.integer else ' as a jump'}; or declare the density."
        )
    return sp.Add(*(mass for place, mass in atoms.items() if (place <= domain.low) is sp.true))


def _distribution(model: Declared, formula: sp.Expr, atoms: Atoms, rising: bool) -> Derived:
    before = _mass_before(model, atoms, not any(domain.integer for domain in model.variables.values()))
    density = differentiated(model, formula, rising, before if rising else 1 - before)
    return density, None if len(model.variables) > 1 else 1 - formula if rising else formula


def _hazard(model: Declared, formula: sp.Expr, atoms: Atoms) -> Derived:
    share, (density, survival) = 1 - _mass_before(model, atoms, False), from_hazard(model, formula)
    return share * density, share * survival


FORMS: dict[str, Callable[[Declared, sp.Expr, Atoms], Derived]] = {
    "density": lambda model, formula, atoms: (formula, None),
    "cdf": lambda model, formula, atoms: _distribution(model, formula, atoms, rising=True),
    "survival": lambda model, formula, atoms: _distribution(model, formula, atoms, rising=False),
    "hazard": _hazard,
    "kernel": lambda model, formula, atoms: (
        (1 - sp.Add(*atoms.values())) * formula / integrated(model, formula, model.support, "Z"),
        None,
    ),
}
