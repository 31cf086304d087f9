"""A reparametrised model's formulas, from those of the model that it came from.

With θ the old parameters and J = ∂θ/∂ω, a tensor takes one J for each lower index, a connection gains a term
in ∂²θ, and a scalar stays as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp

from infogeo.derivation.quantities import QUANTITIES, Quantity
from infogeo.derivation.symbols import simplified
from infogeo.errors import UnsupportedError
from infogeo.expectation.checked import Formula, parts, replaced
from infogeo.model import Model
from infogeo.theory.tensors import Tensor, contract, eliminate


@dataclass(frozen=True)
class Transformed:
    """`base` gives the formulas in the old parameters, which `mapping` writes in the model's."""

    model: Model
    mapping: dict[sp.Symbol, sp.Expr]
    base: Callable[[Quantity], Formula]

    def _tidy(self, array: Tensor) -> Tensor:
        return np.vectorize(partial(simplified, self.model), otypes=[object])(array)

    def _derivatives(self, array: Tensor) -> Tensor:
        return np.stack(
            [np.vectorize(sp.diff, [object])(array, s) for s in self.model.parameter_symbols], axis=-1
        )

    @cached_property
    def _jacobian(self) -> Tensor:
        return self._derivatives(np.array(list(self.mapping.values()), dtype=object))

    @cached_property
    def _inverse_jacobian(self) -> tuple[Tensor, sp.Expr]:
        inverse, determinant = eliminate(self._jacobian)
        if (determinant := simplified(self.model, determinant)) == 0:
            raise ZeroDivisionError
        return self._tidy(inverse), determinant

    def _old(self, quantity: Quantity) -> Tensor:
        value = self.base(quantity).value
        bound = {
            v.name for node in parts(value) if isinstance(node, sp.Integral | sp.Sum) for v in node.variables
        }
        if bound & set(self.model.parameters) or any(
            isinstance(node, sp.Derivative) for node in parts(value)
        ):
            raise UnsupportedError("the old parameters cannot be replaced in this formula.")
        return replaced(value, self.mapping)

    def _as_tensor(self, quantity: Quantity) -> Tensor:
        tensor = self._old(quantity)
        for axis, index in enumerate(quantity.indices):
            matrix = self._jacobian.T if index > 0 else self._inverse_jacobian[0]
            tensor = np.moveaxis(np.tensordot(matrix, tensor, (1, axis)), 0, axis)
        return tensor

    def formula(self, quantity: Quantity) -> Formula:
        """Return the formula. It raises UnsupportedError if that must be derived afresh."""
        name = next((name for name, each in QUANTITIES.items() if each is quantity), "")
        if not name or name.startswith("cumulant"):
            raise UnsupportedError("the quantity has no law of transformation here.")
        (inverse, determinant), value = self._inverse_jacobian, self._as_tensor(quantity)
        second = self._derivatives(self._jacobian)
        if name == "determinant":
            value = value * determinant**2
        elif name.endswith("connection"):
            value = value + contract(
                "dab,de,ec->abc", second, self._old(QUANTITIES["metric"]), self._jacobian
            )
        elif name == "bias":
            raised = self._tidy(self._as_tensor(QUANTITIES["inverse_metric"]))
            value = value - contract("ad,dbc,bc->a", inverse, second, raised) / 2
        found = self.base(quantity)
        return Formula(self._tidy(value), found.condition.xreplace(self.mapping), found.methods)
