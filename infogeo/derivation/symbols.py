"""The symbols that users see: their own, and new ones that keep clear of those."""

from typing import Any

import numpy as np
import sympy as sp

from infogeo.expectation.checked import replaced
from infogeo.model import Model


def unused(model: Model, name: str, suffix: str = "_") -> str:
    while name in model.symbols:
        name += suffix
    return name


def published(model: Model, value: Any) -> Any:
    """Return an array of expressions as sympy's own type, in the symbols that the user declared."""
    array = replaced(np.asarray(value, dtype=object), dict(model.own_symbols))
    if array.ndim == 0:
        return array.item()
    return (sp.ImmutableMatrix if array.ndim < 3 else sp.ImmutableDenseNDimArray)(array.tolist())
