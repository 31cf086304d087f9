"""A table of covariates, as the distribution that gives each distinct row its share of the counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sympy as sp

from infogeo.arguments.columns import distinct_rows


@dataclass(frozen=True, eq=False)
class Table:
    """Distinct rows, with a column for each symbol, and how often each occurs."""

    symbols: tuple[sp.Symbol, ...]
    rows: np.ndarray
    counts: np.ndarray


NO_COVARIATES = Table((), np.empty((1, 0)), np.ones(1))


def tabulated(columns: Mapping[sp.Symbol, np.ndarray], counts: np.ndarray | None = None) -> Table:
    """Return the table of these columns. Each row occurs once, or as often as `counts` says."""
    rows, places = distinct_rows(list(columns.values()))
    totals = np.bincount(places, weights=counts).astype(np.int64)
    return Table(tuple(columns), rows[totals > 0], totals[totals > 0])
