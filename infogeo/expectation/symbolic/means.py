"""What an integrator is: it writes functions of the outcome as elements, and gives them their exact means.

A random variable is an array of elements, one for each branch of the map and each atom, so it multiplies like
an array of values at quadrature nodes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import sympy as sp

from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.atoms import at_atom, off_atoms
from infogeo.model.axes import switches


@dataclass(frozen=True)
class Mean:
    """An expectation, and what must be positive for it to converge."""

    value: Element
    needs: tuple[Element, ...] = ()


class Integrator(Protocol):
    method: str

    def convert(self, expression: sp.Expr) -> np.ndarray: ...
    def mean(self, random: np.ndarray) -> Mean: ...


def refuse_switches(
    expression: sp.Expr, variables: Collection[sp.Symbol], cut: Sequence[sp.Expr] = ()
) -> None:
    """Refuse a switch at which the range is not `cut`: the field reads its side off a few samples."""
    for switch in switches(expression):
        if switch.has(*variables) and all(sp.cancel(switch / known).has(*variables) for known in cut):
            raise NoClosedFormError


def continuous_share(model: Model) -> sp.Expr:
    return 1 - sp.Add(*model.atoms.values())


class WithAtoms:
    """Adds a model's atoms to an integrator, whose means are those given that the outcome is none of them."""

    def __init__(self, model: Model, field: Field, continuous: Integrator) -> None:
        self.model, self.field, self.continuous, self.method = model, field, continuous, continuous.method

    def convert(self, expression: sp.Expr) -> np.ndarray:
        (x,) = self.model.variable_symbols
        values = [self.field(at_atom(expression, x, *atom)) for atom in enumerate(self.model.atoms, 1)]
        return np.array([*values, *self.continuous.convert(off_atoms(expression))], dtype=object)

    def mean(self, random: np.ndarray) -> Mean:
        rest = self.continuous.mean(random[len(self.model.atoms) :])
        terms = [
            self.field(mass) * value for mass, value in zip(self.model.atoms.values(), random, strict=False)
        ]
        return Mean(
            self.field.total([*terms, self.field(continuous_share(self.model)) * rest.value]), rest.needs
        )
