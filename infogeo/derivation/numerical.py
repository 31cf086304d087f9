"""A model's moments at one point, by quadrature, checked against the Bartlett identities."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numbers import doubles
from infogeo.expectation.quadrature import DOUBLE_DIGITS, Quadrature, Table
from infogeo.expectation.regularity import spelled
from infogeo.expectation.scores import derivatives
from infogeo.model import Model
from infogeo.model.probes import Point
from infogeo.theory.geometry import Scalar
from infogeo.theory.tensors import Tensor, eliminate, inverse

_MOST_DIGITS_LOST = 60


def unidentified(model: Model, null: np.ndarray, where: str) -> IrregularModelError:
    """Return the error for a metric that is singular along the direction marked by `null`."""
    names = [name for name, involved in zip(model.parameters, null, strict=True) if involved]
    return IrregularModelError(
        f"the Fisher information is singular{where}: {' and '.join(names)} cannot be identified, since "
        f"{'a change in it' if len(names) == 1 else 'some joint change in them'} leaves the density as it is."
    )


class NumericalMoments:
    """Implements `Moments` in balls or doubles. Combine its results within `quadrature.arithmetic()`."""

    def __init__(self, model: Model, point: Point, digits: int, table: Table | None = None) -> None:
        self.model, self.point, self.digits, self.table = model, point, digits, table
        self.score, self.hessian = derivatives(model)
        self.quadrature = Quadrature(model, point, digits, table)

    @cached_property
    def metric(self) -> Tensor:
        """The metric, with the digits raised until the quadrature can bear its inversion."""
        while True:
            metric = self.quadrature.mean(lambda at: (at(self.score),) * 2, "the Fisher information")
            with self.quadrature.arithmetic():
                self._scale = np.sqrt(np.diagonal(metric))
                if not (seen := (self._scale > 0).astype(bool)).all():
                    raise unidentified(self.model, ~seen, f" at {spelled(self.point)}")
                correlation = metric / np.outer(self._scale, self._scale)
                try:
                    lost = float(np.log10(np.abs(doubles(inverse(correlation))).max()))
                except (ZeroDivisionError, np.linalg.LinAlgError):
                    lost = np.inf
            digits, exact = self.quadrature.digits, self.quadrature.effort.bits is not None
            # Quadrature is a positive measure near the true one, so only rounding feels the full condition number.
            if (digits - lost >= self.digits - 2) if exact else lost < 6:
                return metric
            if (
                digits >= self.digits + _MOST_DIGITS_LOST
                or not exact
                and self.table
                and len(self.quadrature.rows) > 300
            ):
                null = np.abs(np.linalg.eigh(doubles(correlation))[1][:, 0]) > 1e-4
                if lost < 12:
                    raise PrecisionError(
                        "the Fisher information is nearly singular. Centre and scale the covariates."
                    )
                raise unidentified(self.model, null, f" at {spelled(self.point)}")
            wanted = self.digits + (int(lost) + 1 if lost < digits - 2 else _MOST_DIGITS_LOST)
            self.quadrature = Quadrature(self.model, self.point, max(wanted, DOUBLE_DIGITS + 1), self.table)

    @cached_property
    def inverse_metric(self) -> Tensor:
        metric = self.metric
        with self.quadrature.arithmetic():
            return inverse(metric)

    @property
    def determinant(self) -> Any:
        metric = self.metric
        return eliminate(metric)[1] if metric.dtype == object else np.linalg.det(metric)

    @cached_property
    def _third(self) -> Tensor:
        metric = self.metric

        def integrand(at: Any) -> tuple[Tensor, Tensor]:
            score = at(self.score)
            return np.stack([score[:, None] * score[None, :], at(self.hessian)]), np.vstack(
                [score, at([sp.S.One])]
            )

        moments = self.quadrature.mean(integrand, "a third moment of the score")
        mean_score = self.quadrature.mean(lambda at: (at(self.score), at(sp.S.One)), "the mean score")
        with self.quadrature.arithmetic():
            first = doubles(mean_score / self._scale)
            second = doubles((moments[1, :, :, -1] + metric) / np.outer(self._scale, self._scale))
        if not max(np.abs(first).max(), np.abs(second).max()) < 10.0 ** (3 - self.digits):
            raise IrregularModelError(
                f"E[l_a] = 0 and E[l_ab] = -g_ab do not hold at {spelled(self.point)}, so the model is not regular there."
            )
        return moments[..., :-1]

    @property
    def skewness(self) -> Tensor:
        return self._third[0]

    @property
    def e_connection(self) -> Tensor:
        return self._third[1]

    def mean(self, scalar: Scalar) -> Any:
        raised = self.inverse_metric

        def integrand(at: Any) -> tuple[Tensor, Tensor]:
            return scalar(at(self.score), at(self.hessian), raised), at(sp.S.One)

        return self.quadrature.mean(integrand, "a fourth moment of the score", floor=1)
