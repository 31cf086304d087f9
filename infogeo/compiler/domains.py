"""The check of columns against the domains and the support that a model declares."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.columns import refuse_rows
from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import compile_for
from infogeo.model import Model


@lru_cache(maxsize=1024)
def _compiled_bounds(model: Model, name: str) -> CheckedProgram:
    return compile_for(model, [model.domains[name].low, model.domains[name].high])


def _arguments(model: Model, columns: Mapping[str, np.ndarray]) -> list[Any]:
    return [columns.get(symbol.name, np.nan) for symbol in (*model.column_symbols, *model.parameter_symbols)]


def bounds(model: Model, name: str, columns: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Return the two ends of a domain in each row: NaN where an end names what the columns do not hold."""
    return _compiled_bounds(model, name).fast(*_arguments(model, columns))


def check_domains(model: Model, columns: Mapping[str, np.ndarray], labels: Any = None) -> None:
    """Refuse the rows that break a condition which these columns settle by themselves. NaN breaks none."""
    for name, values in columns.items():
        domain = model.domains[name]
        if domain.integer:
            refuse_rows(
                values > np.floor(values), labels, f"{name} is not a whole number", f"Its domain is {domain}."
            )
        low, high = bounds(model, name, columns)
        below = (values < low) | ((values == low) & (not (domain.integer or domain.closed[0])))
        above = (values > high) | ((values == high) & (not (domain.integer or domain.closed[1])))
        what = "support" if name in model.variables else "domain"
        remedy = "Correct or remove such rows, or choose a model that allows them."
        refuse_rows(below | above, labels, f"{name} is outside its {what}, {domain},", remedy)
    unknowns = {symbol for name, symbol in model.symbols.items() if name not in columns}
    fixed = sp.And(*[part for part in sp.And.make_args(model.support) if not part.free_symbols & unknowns])
    if fixed is not sp.true:
        (inside,) = compile_for(model, [fixed]).fast(*_arguments(model, columns))
        outside = ~inside & ~np.isnan(sum(columns.values()))
        refuse_rows(
            outside, labels, f"the support, {model.support}, does not hold", "Correct or remove such rows."
        )
