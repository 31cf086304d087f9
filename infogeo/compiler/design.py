"""From a regression's formulas and a table to the columns of its design."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import combinations, product
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.columns import (
    as_array,
    by_name,
    column,
    lookup,
    of_one_length,
    refuse_rows,
    row_labels,
)
from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.compiler.log_space import call
from infogeo.compiler.program import Program, assemble
from infogeo.errors import ArgumentError, DataError, LimitError, ModelError
from infogeo.model import Model
from infogeo.model.bijections import bijection
from infogeo.model.derivatives import partials
from infogeo.model.formulas import Factor, Regression, Term, terms
from infogeo.model.linked import DesignColumn, LinkedModel, Predictor

MAX_COEFFICIENTS = 2000
MAX_DESIGN_VALUES = 500_000_000
_ALIASED = 1e-10  # the share of a column's length that the earlier ones must leave unexplained
_INTERCEPT = DesignColumn("Intercept", ())

Levels = Mapping[Factor, tuple[Any, ...]]


@lru_cache(maxsize=1024)
def _compiled(factor: Factor) -> CheckedProgram:
    value = factor.value if isinstance(factor.value, sp.Expr) else sp.Piecewise((1, factor.value), (0, True))
    return compile_expressions([sp.Symbol(name, real=True) for name in factor.columns], [value])


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _numbers(factor: Factor, table: Mapping[str, Any], labels: Any) -> np.ndarray:
    arrays = [column(lookup(table, name), name, labels, copy=False) for name in factor.columns]
    if factor.value.is_Symbol:
        return arrays[0]
    (values,) = _compiled(factor).fast(
        *of_one_length(dict(zip(factor.columns, arrays, strict=True))).values()
    )
    refuse_rows(
        ~np.isfinite(values), labels, f"{factor.text} has no finite value", "Correct or remove such rows."
    )
    return values if any(array.ndim for array in arrays) else values[0]


def categories(factor: Factor, table: Mapping[str, Any], labels: Any) -> tuple[list[Any], np.ndarray]:
    """Return a factor's distinct values in order, and the number of each row's."""
    import pandas as pd

    raw = lookup(table, factor.columns[0]) if factor.value.is_Symbol else _numbers(factor, table, labels)
    array = as_array(raw, factor.text)
    codes, found = pd.factorize(array.ravel())
    values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found.tolist()]
    blank = np.array([not str(value).strip() for value in values] + [True])
    refuse_rows(blank[codes], labels, f"{factor.columns[0]} is missing", "Fill in or remove such rows.")
    declared = list(getattr(getattr(raw, "dtype", None), "categories", ()))
    numeric = not any(isinstance(value, str) for value in values)
    order = sorted(values, key=declared.index if declared else None if numeric else str)
    places = {value: place for place, value in enumerate(order)}
    return order, np.array([places[value] for value in values], dtype=int)[codes].reshape(array.shape)


def _levels(factor: Factor, table: Mapping[str, Any], labels: Any) -> tuple[Any, ...] | None:
    """Return the levels of what is in C(), or of a bare column of text."""
    if factor.role != "levels":
        raw = lookup(table, factor.columns[0])
        categorical = hasattr(getattr(raw, "dtype", None), "categories")
        array = as_array(raw, factor.text)
        if (
            factor.role == "offset"
            or not factor.value.is_Symbol
            or (array.dtype.kind not in "OUS" and not categorical)
        ):
            return None
        if not categorical and not any(isinstance(value, str) for value in array.flat):
            return None
    found, codes = categories(factor, table, labels)
    words = np.array([not _is_number(value) for value in found])
    if factor.role != "levels" and not categorical and words[codes].mean() < 0.5:
        way = f"If these are the names of groups, write C({factor.text}); otherwise convert or correct them."
        refuse_rows(words[codes], labels, f"{factor.text} is not a number", way)
        raise DataError(f"{factor.text} holds numbers as text. {way}")
    if len(found) < 2:
        raise DataError(f"{factor.text} has only one level, {found[0]!r}. Take it out of the formula.")
    return tuple(found)


def _codings(term: Term, levels: Levels, spanned: set[frozenset[Factor]]) -> list[dict[Factor, bool]]:
    """Return the parts of a term that no earlier one spans, each as whether its factors keep their baselines.

    A part with a factor's contrasts and the same part without that factor make one with all its levels.
    """
    grouping = [factor for factor in term if factor in levels]
    numeric, parts = frozenset(term) - set(grouping), []
    for subset in (each for size in range(len(grouping) + 1) for each in combinations(grouping, size)):
        if (key := numeric | set(subset)) not in spanned:
            spanned.add(key)
            parts.append(dict.fromkeys(subset, False))
    for factor in grouping:
        for part in [part for part in parts if part.get(factor) is False]:
            if (without := {f: full for f, full in part.items() if f != factor}) in parts:
                parts.remove(without)
                part[factor] = True
    return parts


def _columns(term: Term, coding: dict[Factor, bool], levels: Levels) -> Iterator[DesignColumn]:
    choices = [
        [
            (f"{f.text}[{'' if coding[f] else 'T.'}{level}]", (f, level))
            for level in levels[f][not coding[f] :]
        ]
        if f in coding
        else [(f.text, (f, None))]
        for f in term
        if f in coding or f not in levels
    ]
    if np.prod([float(len(each)) for each in choices]) > MAX_COEFFICIENTS:
        written = ":".join(factor.text for factor in term)
        raise LimitError(
            f"{written} has too many levels: a regression may have {MAX_COEFFICIENTS:,} coefficients."
        )
    for parts in (each[::-1] for each in product(*choices[::-1])):
        yield (
            DesignColumn(":".join(name for name, _ in parts), tuple(part for _, part in parts))
            if parts
            else _INTERCEPT
        )


@lru_cache(maxsize=64)
def _linked(regression: Regression, settled: tuple[tuple[Factor, tuple[Any, ...]], ...]) -> LinkedModel:
    formulas, levels = dict(regression.formulas), dict(settled)
    predictors: list[Predictor] = []
    for name, domain in regression.base.parameters.items():
        # A domain that moves with a varying parameter can hold no one value for all the rows.
        if name in formulas or {s.name for s in domain.free_symbols} & {
            each.parameter for each in predictors
        }:
            spanned: set[frozenset[Factor]] = set()
            columns, offsets = [], []
            for term in terms(formulas.get(name, "1"), name):
                if term and term[0].role == "offset":
                    offsets.append(DesignColumn(term[0].text, ((term[0], None),)))
                else:
                    columns += [
                        c
                        for coding in _codings(term, levels, spanned)
                        for c in _columns(term, coding, levels)
                    ]
            predictors.append(Predictor(name, tuple(columns), tuple(offsets)))
    model = LinkedModel(regression, tuple(predictors), settled)
    if len(model.parameters) > MAX_COEFFICIENTS:
        raise LimitError(
            f"a regression may have {MAX_COEFFICIENTS:,} coefficients, not {len(model.parameters):,}."
        )
    if not model.parameters:
        raise ModelError("the formulas leave no coefficient to estimate.")
    return model


def link(regression: Regression, table: Mapping[str, Any], labels: Any = None) -> LinkedModel:
    """Return the regression with the levels that its factors have in this table."""
    factors = dict.fromkeys(
        f for name, text in regression.formulas for term in terms(text, name) for f in term
    )
    found = {factor: _levels(factor, table, labels) for factor in factors}
    return _linked(regression, tuple((factor, levels) for factor, levels in found.items() if levels))


def design(model: LinkedModel, table: Mapping[str, Any], labels: Any = None) -> dict[str, np.ndarray]:
    """Return the design's columns at these rows, under their names as covariates."""
    columns = {c.key: c for each in model.predictors for c in (*each.columns, *each.offsets) if c.parts}
    levels, values = dict(model.levels), {}
    for factor in dict.fromkeys(factor for each in columns.values() for factor, _ in each.parts):
        if factor not in levels:
            values[factor] = _numbers(factor, table, labels)
            continue
        found, codes = categories(factor, table, labels)
        known = {key: place for place, level in enumerate(levels[factor]) for key in (str(level), level)}
        for place, level in enumerate(found):
            if level not in known:
                seen = ", ".join(map(str, levels[factor][:20]))
                fault = f"{factor.text} has the unseen level {level!r}"
                refuse_rows(codes == place, labels, fault, f"The fit knows: {seen}.")
        values[factor] = np.array([known[level] for level in found], dtype=int)[codes]
    if any(np.ndim(each) for each in values.values()):
        rows = len(
            next(iter(of_one_length({f.text: np.asarray(each) for f, each in values.items()}).values()))
        )
        if rows * len(columns) > MAX_DESIGN_VALUES:
            raise LimitError(
                f"a design may hold {MAX_DESIGN_VALUES:,} values, and this has {rows:,} × {len(columns):,}."
            )

    def multiplied(parts: tuple[tuple[Factor, Any], ...]) -> np.ndarray:
        first, *rest = (
            values[f] if f not in levels else values[f] == levels[f].index(level) for f, level in parts
        )
        return np.prod(np.broadcast_arrays(first, *rest), axis=0) if rest else first

    # One allocation for all the columns is several times as quick as one for each.
    matrix = np.empty((len(columns), *np.broadcast_shapes(*map(np.shape, values.values()))))
    for place, each in enumerate(columns.values()):
        matrix[place] = multiplied(each.parts)
    return {key: matrix[place, ...] for place, key in enumerate(columns)}


def _standardised(columns: list[np.ndarray], centred: bool) -> np.ndarray:
    matrix = np.array(columns)
    if centred:
        matrix -= matrix[:, :1].copy()  # exact for a constant column, as a mean is not
        matrix -= matrix.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.vecdot(matrix, matrix))
    return matrix / np.where(lengths > 0, lengths, 1)[:, None]


def check_rank(model: LinkedModel, columns: Mapping[str, np.ndarray]) -> None:
    """Refuse the first column of each predictor that is a combination of those before it."""
    rows = len(next(iter(columns.values())))
    for each in model.predictors:
        named = [c for c in each.columns if c.parts]
        if not named:
            continue
        for stride in (1 + rows // (100 * len(named)), 1):  # some of the rows mostly settle it
            matrix = _standardised([columns[c.key][::stride] for c in named], len(named) < len(each.columns))
            if independent := np.linalg.eigvalsh(matrix @ matrix.T)[0] > 1e-8:
                break
        if independent:
            continue
        upper: Any = np.linalg.qr(np.pad(matrix.T, [(0, max(len(named) - rows, 0)), (0, 0)]), mode="r")
        for j in np.flatnonzero(np.abs(upper.diagonal()) < _ALIASED)[:1]:
            shares = np.abs(np.linalg.solve(upper[:j, :j], upper[:j, j]))
            others = ", ".join(c.name for c, share in zip(named, shares, strict=False) if share > 1e-6)
            cause = f"is a combination of {others}" if others else "has one value in every row"
            raise DataError(
                f"in the formula for {each.parameter}, {named[j].name} is aliased: it {cause}, so its "
                "coefficient cannot be estimated. Take it out, or merge levels."
            )


def with_design(model: Any, table: Any) -> tuple[Any, Any]:
    """Return a regression settled by a table of raw rows, and its design. Other models pass through."""
    if not isinstance(model, Regression):
        return model, table
    if (named := by_name(table)) is None:
        raise ArgumentError(
            f"a regression needs design=, a table with the columns {', '.join(model.columns)}."
        )
    linked = link(model, named, row_labels(table))
    columns = design(linked, named, row_labels(table))
    check_rank(linked, of_one_length(columns))
    return linked, (named | columns if linked.covariates else None)


@lru_cache(maxsize=128)
def link_program(base: Model, varying: tuple[str, ...], order: int = 0) -> Program:
    """Return the program for the base's parameters, from a predictor or a value for each.

    Each is followed by its derivatives in those, through this order.
    """
    inputs = {symbol: sp.Dummy(real=True) for symbol in base.parameter_symbols}
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, given in inputs.items():
        linked = (
            bijection(base, symbol, given, partial(call, "expit")).value if symbol.name in varying else given
        )
        found[symbol] = linked.xreplace(found)
    arguments = list(inputs.values())
    return assemble(
        arguments, [each for value in found.values() for each in partials(value, arguments, order).values()]
    )


def base_parameters(model: Model, columns: Mapping[str, np.ndarray], members: np.ndarray) -> list[np.ndarray]:
    """Return the base model's parameters for T × m members, as (rows, T), or (1, T) if they do not vary."""
    values = dict(zip(model.parameters, members.T[:, None], strict=True))
    if not isinstance(model, LinkedModel):
        return list(values.values())
    for each in model.predictors:
        table = np.broadcast_arrays(
            *[np.atleast_1d(columns[c.key] if c.parts else 1.0) for c in (*each.columns, *each.offsets)]
        )
        weights = [
            *[values[name][0] for name in each.coefficients],
            *[np.ones(len(members))] * len(each.offsets),
        ]
        values[each.parameter] = np.transpose(table) @ np.array(weights)
    varying = tuple(each.parameter for each in model.predictors)
    return link_program(model.base, varying).run([values[name] for name in model.base.parameters])
