"""A model's mean and mean square as compiled formulas, where they have closed forms."""

from functools import lru_cache

import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.errors import InfogeoError
from infogeo.expectation import expect_formula
from infogeo.model import Model


@lru_cache(maxsize=128)
def moment_formula(model: Model, power: int) -> CheckedProgram | None:
    """Return E[x^power] and whether the formula holds, as functions of the covariates and the parameters."""
    try:
        formula, rows = expect_formula(model, [model.variable_symbols[0] ** power]), model.column_symbols[1:]
        if formula.closed:
            parts = [formula.value[0], sp.sympify(formula.condition, strict=True)]
            return compile_expressions([*rows, *model.parameter_symbols], parts, rows)
    except InfogeoError:
        pass
    return None
