"""Type I censoring as a model: the density up to the limit, and one atom for all that is beyond."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.survival import survival
from infogeo.derivation.rows import holds_in_all_rows
from infogeo.errors import ArgumentError, UnsupportedError
from infogeo.expectation.regularity import spelled
from infogeo.expectation.table import Table
from infogeo.model import Domain, Model
from infogeo.model.arithmetic import exact
from infogeo.model.grammar import NAME, parse
from infogeo.model.linked import LinkedModel, base_of
from infogeo.model.probes import Point, standing_conditions


def _range(model: Model) -> Domain:
    """Return where a limit may lie: between the ends that are numbers, and above the atoms there."""
    (domain,) = model.variables.values()
    low, high = (end if end.is_number else far for end, far in ((domain.low, -sp.oo), (domain.high, sp.oo)))
    return Domain(
        sp.Max(low, *(place for place in model.atoms if place < high)),
        high - int(domain.integer),
        domain.integer,
    )


def _inside(model: Model, limit: sp.Expr, own: Domain) -> sp.Basic:
    """Return the condition that the limit is inside the support, less what its `own` domain ensures."""
    ((x, domain),) = zip(model.variable_symbols, model.variables.values(), strict=True)
    above = limit >= domain.low if domain.integer else limit > domain.low
    return sp.And(
        model.support.xreplace({x: limit}),
        bool((own.low - domain.low).is_extended_nonnegative) or above,
        bool((domain.high - int(domain.integer) - own.high).is_extended_nonnegative) or limit < domain.high,
    )


def limit_of(model: Model, given: Any) -> sp.Expr:
    """Return the limit: a number, a constant or a covariate of the model, or a new symbol."""
    model, name = base_of(model), str(given).strip()
    if len(model.variables) > 1:
        raise UnsupportedError("censored_at is for a model of one variable.")
    if isinstance(given, str | sp.Symbol) and re.fullmatch(NAME, name) and name not in ("pi", "oo", "inf"):
        if name in model.parameters or name in model.variables:
            raise ArgumentError(
                f"{name} is already a name in the model. Censor at a number, or at a new name."
            )
        return model.symbols[name] if name in model.symbols else _range(model).symbol(name)
    limit, (domain,) = (
        exact(parse(given, {}, "censored_at") if isinstance(given, str) else given),
        model.variables.values(),
    )
    limit = sp.floor(limit) if domain.integer else limit
    if (limit - domain.high).is_extended_nonnegative or replace(domain, closed=(False, False)).holds(
        limit
    ) is sp.false:
        raise ArgumentError(
            f"censored_at must lie inside the variable's domain, {domain}, and {given} does not."
        )
    return limit


@lru_cache(maxsize=128)
def censored(model: Model, limit: sp.Expr) -> Model:
    """Return the model of what is observed. The limit must lie inside the support."""
    if isinstance(model, LinkedModel):
        return LinkedModel(
            replace(model.regression, base=censored(model.base, limit)), model.predictors, model.levels
        )
    ((name, domain),), (x,) = model.variables.items(), model.variable_symbols
    new = {limit.name: _range(model)} if limit.is_Symbol and limit.name not in model.symbols else {}
    if (
        limit.is_Symbol
        and not new
        and any(place.is_finite and (limit - place).is_nonnegative is None for place in model.atoms)
    ):
        raise UnsupportedError(f"the model's atoms may lie on either side of {limit}. Censor at a number.")
    bound = _range(model).low if limit.is_Symbol else limit
    seen = {place: mass for place, mass in model.atoms.items() if place <= bound}
    sides = {sp.Lt(x, place): sp.sympify(place not in seen) for place in model.atoms}
    beyond = (
        survival(model).xreplace({k: v for k, v in sides.items() if k.is_Relational}).xreplace({x: limit})
    )
    own = {**model.domains, **new}.get(str(limit), Domain(-sp.oo, sp.oo))
    if (inside := _inside(model, limit, own)) is sp.false:
        raise ArgumentError(f"the censoring limit, {limit}, is outside the support.")
    return model.redeclared(
        density=model.density,
        variables={name: replace(domain, high=limit)},
        constants={**new, **model.constants},
        atoms={**seen, sp.oo: beyond},
        support=sp.And(model.support, inside),
    )


def require_inside(model: Model, table: Table | None, point: Point) -> None:
    """Refuse a point at which a censored model's limit is outside the support, in any row of the table."""
    given = {symbol: np.array([float(value)]) for symbol, value in point.items()}
    for condition in standing_conditions(model):
        if condition.free_symbols <= {*point, *(table.symbols if table else ())} and not holds_in_all_rows(
            condition, table, given
        ):
            where = f"at {spelled(point)} " if point else ""
            rows = "" if condition.free_symbols <= set(point) else " in every row of the design"
            raise ArgumentError(
                f"{where}the censoring limit is outside the support: it needs {condition}{rows}."
            )
