"""The members of the base model that a point gives to the rows, and the check that their mass is 1."""

from functools import lru_cache

import numpy as np
import sympy as sp

from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import Columns
from infogeo.expectation import check_mass_at
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import switches
from infogeo.quadrature.integrand import DensityBatch, member_densities

_LARGEST_PLAIN_NUMBER = 4
_MOST_CHECKED = 6


def densities_at(model: Model, columns: Columns, parameters: np.ndarray, rows: int) -> DensityBatch:
    """Return the base model's density in each of these rows of covariates."""
    base, own = base_of(model), base_parameters(model, columns, parameters[None])
    members = np.column_stack([np.broadcast_to(each[:, 0], rows) for each in own])
    return member_densities(base, members, {name: columns[name] for name in conditions(base)})


def extreme_members(likelihood: Likelihood, point: np.ndarray) -> list[dict[str, float]]:
    """Return the base model's parameters and covariates by name, in rows where one is least or greatest."""
    base, columns = likelihood.base, likelihood.distinct.columns
    parameters = unconstrained(likelihood.model).to_parameters(point)
    own = base_parameters(likelihood.model, columns, parameters[None])
    values = dict(zip(base.parameters, map(np.ravel, own), strict=True))
    values |= {name: columns[name] for name in (*base.covariates, *base.constants)}
    varying = [each for each in values.values() if len(each) > 1]
    rows = dict.fromkeys(int(row) for each in varying for row in (each.argmax(), each.argmin())) or [0]
    return [
        {name: float(each[row % len(each)]) for name, each in values.items()}
        for row in list(rows)[:_MOST_CHECKED]
    ]


@lru_cache(maxsize=128)
def _mass_is_settled(model: Model) -> bool:
    """Tell whether the mass, which is known to be 1 at parameters near 1, is so everywhere.

    With no switch and fixed ends it is analytic in the parameters, and it takes a large or a small number in
    the declaration to hide a departure from 1.
    """
    ends = sp.Tuple(*[end for domain in model.domains.values() for end in (domain.low, domain.high)])
    if switches(model.density, model.support) or ends.free_symbols - set(model.variable_symbols):
        return False
    formulas = sp.Tuple(model.density, *model.atoms.values())
    numbers = {node for node in sp.preorder_traversal(formulas) if getattr(node, "is_number", False)}
    return (
        not ends.atoms(sp.NumberSymbol, sp.Function)
        and ends.atoms(sp.Number) <= {0, 1, -1, sp.oo, -sp.oo}
        and all(
            n == 0 or abs(np.log(abs(complex(n)))) < np.log(_LARGEST_PLAIN_NUMBER) + 1e-9 for n in numbers
        )
    )


def check_mass(likelihood: Likelihood, point: np.ndarray) -> None:
    """Refuse a density whose mass is not 1 at this point, though it may be at parameters near 1."""
    if _mass_is_settled(likelihood.base):
        return
    for member in extreme_members(likelihood, point):
        check_mass_at(likelihood.base, member)
