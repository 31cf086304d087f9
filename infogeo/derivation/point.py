"""A derivation's quantities at one point, as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import flint
import mpmath
import numpy as np
import sympy as sp

from infogeo.arguments.scalars import read_only
from infogeo.derivation import symbols
from infogeo.derivation.engine import DETERMINANT, METRIC, QUADRATURE, Engine
from infogeo.derivation.estimand import EstimandAt, expectation_at, functional, with_covariates
from infogeo.derivation.quantities import QUANTITIES, Quantity, improvement
from infogeo.errors import IrregularModelError, LimitError
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS, to_mpf
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.regularity import spelled
from infogeo.model import Model
from infogeo.model.balls import evaluate
from infogeo.model.linked import base_of
from infogeo.model.probes import Point
from infogeo.model.structure import flaw
from infogeo.results import by_fields
from infogeo.theory.geometry import delta_bias, delta_variance


class Formulas(Protocol):
    """What a geometry evaluates: the engine's quantities, and the two expansions that are built on them."""

    @property
    def model(self) -> Model: ...
    @property
    def engine(self) -> Engine: ...
    @property
    def uncensored(self) -> "Formulas": ...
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
    bartlett = _quantity("bartlett")

    @cached_property
    def _known(self) -> dict[Quantity, tuple[np.ndarray, str]]:
        return {}

    def _raw(self, which: str | Quantity) -> np.ndarray:
        quantity = QUANTITIES[which] if isinstance(which, str) else which
        if quantity not in self._known:
            value, method = self.derivation.engine.numbers(quantity, self.point, self.digits)
            if method == QUADRATURE and quantity is not DETERMINANT:  # far below its error, a value is 0
                metric = doubles(value if quantity is METRIC else self._raw(METRIC))
                with np.errstate(all="ignore"):
                    size = quantity.natural_size(metric)
                noise = np.abs(doubles(value)) < 10.0 ** -((self.digits or DOUBLE_DIGITS) + 3) * size
                value = np.where(noise & np.isfinite(size), 0, value)
            self._known[quantity] = value, method
        return self._known[quantity][0]

    def number(self, quantity: Quantity) -> Any:
        return self._rounded(self._raw(quantity))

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
        share = (1 - symbols.number(alpha)) / 2
        with mpmath.workdps((self.digits or 15) + 3):
            weight = float(share) if self.digits is None else mpmath.mpf(share.evalf(self.digits + 3))
            return self.e_connection + self.skewness * weight

    def curvature(self, alpha: Any = 0) -> Any:
        """Return the scalar curvature of the α-connection."""
        if (alpha := symbols.number(alpha)) == 0:
            return self.scalar_curvature
        flat, coefficient = self._raw("scalar_curvature"), self._raw("curvature_coefficient")
        with flint.ctx.workprec(4 * (self.digits or 17)):
            return self._rounded(flat + evaluate([alpha**2], {})[0] * coefficient[()])

    def bayes_improvement(self, prior: str = "jeffreys") -> Any:
        """Return N² times what the prior's Bayesian predictive gains over the plug-in."""
        return self.number(improvement(self.derivation.model, prior))

    def quantity(self, text: str, given: Mapping[str, Any] | None = None) -> EstimandAt:
        """Return a function of the parameters, with N times its estimate's bias and variance."""
        found, digits = functional(self.derivation.model, text), self.digits or 15
        value, gradient, hessian = found.at(with_covariates(found, self.point, given), digits)
        inverse = self._raw("inverse_metric").astype(object)
        bias = gradient * np.nan if flaw(base_of(self.derivation.model)) else self._raw("bias").astype(object)
        with flint.ctx.workprec(4 * digits + 64):
            numbers = value, delta_bias(gradient, hessian, inverse, bias), delta_variance(gradient, inverse)
            return EstimandAt(*map(self._rounded, numbers))

    def expectation(self, text: str) -> Any:
        """Return the mean of a function of the variables, or the probability of a condition."""
        engine = self.derivation.uncensored.engine
        point = {symbol: value for symbol, value in self.point.items() if symbol.name in engine.model.symbols}
        return self._rounded(expectation_at(engine, text, point, self.digits or 15))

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
            except (IrregularModelError, LimitError) as error:
                shown = f"none: {error}"
            lines.append(f"  {name:<18}{shown}")
        return "\n".join([*lines, f"  {'method':<18}{self.method}"])
