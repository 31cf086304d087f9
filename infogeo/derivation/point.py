"""A derivation's quantities at one point, as numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import flint
import mpmath
import numpy as np
import sympy as sp

from infogeo.arguments.scalars import read_only
from infogeo.derivation.engine import QUADRATURE, Engine
from infogeo.derivation.quantities import QUANTITIES
from infogeo.errors import IrregularModelError
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS, to_mpf
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.regularity import spelled
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.probes import Point
from infogeo.results import by_fields


class Formulas(Protocol):
    """What a geometry evaluates: the engine's quantities, and the two expansions that are built on them."""

    @property
    def model(self) -> Model: ...
    @property
    def engine(self) -> Engine: ...
    @property
    def third_order(self) -> dict[str, sp.Expr]: ...
    def expansion_at(self, point: Point, inverse: np.ndarray, bias: np.ndarray, digits: int) -> sp.Expr: ...


def _quantity(name: str) -> Any:
    return cached_property(lambda self: self._rounded(self._raw(name)))


@dataclass(frozen=True, eq=False)
class Geometry:
    """Floats and arrays, or with `digits` mpmath numbers. Each is worked out when it is first asked for.

    A closed form is right to the last digit. Quadrature gives 8 to 10 digits of an entry's natural size.
    """

    derivation: Formulas
    point: Point
    digits: int | None

    metric = _quantity("metric")
    inverse_metric = _quantity("inverse_metric")
    skewness = _quantity("skewness")
    e_connection = _quantity("e_connection")
    m_connection = _quantity("m_connection")
    bias = _quantity("bias")
    risk_improvement = _quantity("risk_improvement")
    scalar_curvature = _quantity("scalar_curvature")
    efron_curvature = _quantity("efron_curvature")

    @cached_property
    def _known(self) -> dict[str, tuple[np.ndarray, str]]:
        return {}

    def _raw(self, name: str) -> np.ndarray:
        if name not in self._known:
            value, method = self.derivation.engine.numbers(name, self.point, self.digits)
            if (
                method == QUADRATURE and name != "determinant"
            ):  # far below its error, a value is no more than 0
                metric = doubles(value if name == "metric" else self._raw("metric"))
                with np.errstate(all="ignore"):
                    size = QUANTITIES[name].natural_size(metric)
                noise = np.abs(doubles(value)) < 10.0 ** -((self.digits or DOUBLE_DIGITS) + 3) * size
                value = np.where(noise & np.isfinite(size), 0, value)
            self._known[name] = value, method
        return self._known[name][0]

    def _rounded(self, value: Any) -> Any:
        digits = self.digits
        array = (
            doubles(value)
            if digits is None
            else np.vectorize(lambda v: to_mpf(v, digits), otypes=[object])(value)
        )
        return read_only(array) if array.ndim else array.item()

    @cached_property
    def jeffreys_prior(self) -> Any:
        with flint.ctx.workprec(4 * (self.digits or 17)):
            return self._rounded(np.sqrt(self._raw("determinant")))

    def connection(self, alpha: Any) -> Any:
        """Return Γ^(α)_ab,c."""
        share = (1 - exact(alpha)) / 2
        with mpmath.workdps((self.digits or 15) + 3):
            weight = float(share) if self.digits is None else mpmath.mpf(share.evalf(self.digits + 3))
            return self.e_connection + self.skewness * weight

    @cached_property
    def third_order(self) -> dict[str, Any]:
        self._raw("risk_improvement")
        point = {self.derivation.model.own_symbols.get(s, s): value for s, value in self.point.items()}
        return {
            method: self._rounded(value_at(np.array(term), point, self.digits or 17, "the third-order term"))
            for method, term in self.derivation.third_order.items()
        }

    @cached_property
    def expansion(self) -> sp.Expr:
        """The parametric bootstrap predictive through 1/N, with numbers for the parameters."""
        return self.derivation.expansion_at(self.point, self.inverse_metric, self.bias, self.digits or 15)

    @property
    def method(self) -> str:
        """How the numbers asked for so far were found: "closed form", "quadrature", or both."""
        self._raw("metric")
        return " and ".join(sorted({method for _, method in self._known.values()}))

    __reduce__ = by_fields

    def __repr__(self) -> str:
        lines = [f"Geometry of {self.derivation.model.name or 'a model'} at {spelled(self.point)}"]
        for name in ("metric", "bias", "risk_improvement"):
            try:
                shown = np.array2string(doubles(getattr(self, name)), precision=6, prefix=" " * 20)
            except IrregularModelError as error:
                shown = f"none: {error}"
            lines.append(f"  {name:<18}{shown}")
        return "\n".join([*lines, f"  {'method':<18}{self.method}"])
