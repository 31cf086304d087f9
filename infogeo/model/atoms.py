"""Point masses beside a density.

A function of the outcome, such as the score, may take a formula of its own at each atom. It is written with
`atom_number(x)`, which counts the atoms from 1 and is 0 on the continuous part. A plain x = 0 would not do:
the symbol x knows that it is positive, and finite.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from infogeo.errors import IrregularModelError, ModelError
from infogeo.model.arithmetic import substitute
from infogeo.model.domains import Domain

Atoms = Mapping[sp.Expr, sp.Expr]


class atom_number(sp.Function):
    is_real = True


def piece_by_piece(x: sp.Symbol, continuous: sp.Expr, at_atoms: Sequence[sp.Expr]) -> sp.Expr:
    """Return the function of the outcome that has these values."""
    pieces = [(value, sp.Eq(atom_number(x), number)) for number, value in enumerate(at_atoms, 1)]
    return sp.Piecewise(*pieces, (continuous, True)) if pieces else continuous


def off_atoms(expression: sp.Expr) -> sp.Expr:
    """Return a function of the outcome on the continuous part."""
    return expression.xreplace(dict.fromkeys(expression.atoms(atom_number), sp.S.Zero))


def at_atom(expression: sp.Expr, x: sp.Symbol, number: int, place: sp.Expr) -> sp.Expr:
    """Return a function of the outcome at one atom, where it must be finite."""
    own = expression.xreplace({atom_number(x): sp.Integer(number)})
    try:
        value = own.xreplace({x: place})
    except TypeError:  # a comparison with what has no value there
        value = sp.nan
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        try:
            value = sp.limit(own, x, place)
        except (NotImplementedError, ValueError, TypeError, sp.PoleError):
            value = sp.nan
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.Limit, sp.AccumBounds):
        raise IrregularModelError(f"{own} has no mean: it has no finite value at the atom {x} = {place}.")
    return value


def folded(density: sp.Expr, x: sp.Symbol, domain: Domain, atoms: Atoms) -> tuple[sp.Expr, Domain]:
    """Return a count's mass function with the atoms added to it, and a domain that holds them."""
    if broken := [place for place in atoms if not place.is_integer]:
        raise ModelError(f"{x} is a count, so it cannot have an atom at {broken[0]}.")
    outside = [place for place in atoms if domain.holds(place) is sp.false]
    wider = replace(domain, low=sp.Min(domain.low, *outside), high=sp.Max(domain.high, *outside))
    y = wider.symbol(x.name)
    added = (domain.low - wider.low if domain.low != wider.low else 0) + (
        wider.high - domain.high if domain.high != wider.high else 0
    )
    rest = density.xreplace({x: y})
    pieces = []
    for place, mass in atoms.items():
        there = sp.S.Zero if place in outside else substitute(density, {x: place})
        pieces.append((mass + (rest if there.has(sp.nan, sp.zoo) else there), sp.Eq(y, place)))
    return sp.Piecewise(*pieces, (rest, added == len(outside) or domain.holds(y)), (0, True)), wider
