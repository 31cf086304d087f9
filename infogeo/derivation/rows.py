"""A condition that every row of a table of covariates must meet, as a formula and in doubles."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from infogeo.compiler.program import assemble
from infogeo.expectation.table import NO_COVARIATES, Table
from infogeo.model.arithmetic import exact


def _columns(condition: sp.Basic, table: Table | None) -> dict[sp.Symbol, np.ndarray]:
    table, used = table or NO_COVARIATES, condition.free_symbols
    return {s: column for s, column in zip(table.symbols, table.rows.T, strict=True) if s in used}


def in_all_rows(condition: sp.Basic, table: Table | None) -> sp.Basic:
    """Return the condition on the symbols that are not the table's."""
    if not (columns := _columns(condition, table)):
        return condition
    rows = set(zip(*columns.values(), strict=True))
    return sp.And(*(condition.xreplace(dict(zip(columns, map(exact, row), strict=True))) for row in rows))


@np.errstate(all="ignore")
def holds_in_all_rows(
    condition: sp.Basic, table: Table | None, points: Mapping[sp.Symbol, np.ndarray]
) -> np.ndarray:
    """Return its truth at points, which are given as a column for each of the other symbols."""
    columns = _columns(condition, table)
    program, arrays = assemble([*points, *columns], [condition]), list(points.values())
    if not columns:
        return np.asarray(program.run(arrays)[0])
    each = zip(*arrays, strict=True) if points else [()]
    return np.array([np.all(program.run([*point, *columns.values()])[0]) for point in each], dtype=bool)
