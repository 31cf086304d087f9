"""The places of jumps, and of kinks in a covariate, as functions of the parameters; and a prior for them."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.estimation.prior import Prior, Rule, with_known
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import jumps, kinks, linear_root
from infogeo.model.substitutions import zeros

_NUDGE = 1e-5


class ChangePoint(NamedTuple):
    coordinate: int  # which moves it, once those of the earlier ones are set
    column: str
    stepwise: bool  # whether it is a jump in a covariate, so that no row moves with it
    place: CheckedProgram  # from the parameters
    value: CheckedProgram  # of its own parameter, from a place and the parameters


@lru_cache(maxsize=128)
def _declared(model: Model) -> list[ChangePoint]:
    base, symbols = base_of(model), model.parameter_symbols
    places: dict[tuple[sp.Symbol, sp.Expr], bool] = {}
    for kink in kinks(base):
        x, *others = kink.free_symbols - set(symbols)
        if not others and x in base.column_symbols and (root := linear_root(kink, x)):
            places[x, root[1]] = places.get((x, root[1]), False) or kink in jumps(base)
    found: list[ChangePoint] = []
    for (x, place), jump in sorted(
        places.items(), key=lambda each: (len(each[0][1].free_symbols), str(each))
    ):
        own = place.free_symbols - {symbols[each.coordinate] for each in found}
        in_covariate, at = x.name not in base.variables, sp.Dummy(real=True)
        if (in_covariate or jump) and len(own) == 1 and len(values := zeros(place - at, *own)) == 1:
            programs = compile_expressions(symbols, [place]), compile_expressions([at, *symbols], values)
            found.append(ChangePoint(symbols.index(*own), x.name, in_covariate and jump, *programs))
    return found


@dataclass(frozen=True)
class ChangePoints:
    model: Model
    each: list[ChangePoint]
    rows: list[np.ndarray]  # the distinct values of each one's column

    def places(self, points: np.ndarray) -> np.ndarray:
        values = unconstrained(self.model).to_parameters(points)
        return np.array([each.place.fast(*values)[0] for each in self.each])

    def placed(self, point: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the point, or each, with them at a column of places: not finite outside the domains."""
        coordinates = unconstrained(self.model)
        values = coordinates.to_parameters(point).reshape(len(point), -1) + np.zeros(places.shape[1])
        for each, own in zip(self.each, places, strict=True):
            values[each.coordinate] = each.value.fast(own, *values)[0]
        return coordinates.from_parameters(values)


def change_points(likelihood: Likelihood) -> ChangePoints | None:
    if not (found := _declared(likelihood.model)):
        return None
    rows = [np.unique(likelihood.distinct.columns[each.column]) for each in found]
    return ChangePoints(likelihood.model, found, rows) if min(map(len, rows)) > 1 else None


def over_gaps(likelihood: Likelihood, rule: Rule) -> Rule:
    """Return the rule with each gap between rows equally likely for a stepwise change point.

    No row moves with such a parameter, so the rule itself would give it no mass.
    """
    if not (changes := change_points(likelihood)):
        return rule
    steps = {which: each.coordinate for which, each in enumerate(changes.each) if each.stepwise}

    def log_prior(others: Prior, points: np.ndarray) -> np.ndarray:
        found, places = others(points), changes.places(points)
        for which, index in steps.items():
            nudged, nudges, rows = points.copy(), _NUDGE * (1 + np.abs(points[index])), changes.rows[which]
            nudged[index] += nudges
            gaps = np.diff(np.r_[-np.inf, rows, np.inf])[np.searchsorted(rows, places[which])]
            found = found + np.log(np.abs(changes.places(nudged) - places)[which] / nudges / gaps)
        return found

    return (lambda basis: partial(log_prior, with_known(rule, basis, [*steps.values()]))) if steps else rule
