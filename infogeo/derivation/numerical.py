"""A model's moments at one point, by quadrature, checked against the Bartlett identities.

They are taken in a frame of parameters in which the metric is nearly the identity, so that strongly
correlated parameters cost few digits, and every entry's error can be judged against 1.
"""

from functools import cached_property, lru_cache
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.quantities import Quantity
from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS, Evaluate, Quadrature
from infogeo.expectation.numerical.arithmetic import Numbers, doubles
from infogeo.expectation.regularity import spelled
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.calculus import derivative
from infogeo.model.derivatives import derivatives
from infogeo.model.probes import Point
from infogeo.theory.geometry import Scalar
from infogeo.theory.tensors import Tensor, eliminate, inverse

_MOST_DIGITS_LOST = 60
_MOST_LOST_IN_DOUBLES = 7.5
_MOST_ROWS_IN_BALLS = 1000
_INFORMATION = "the Fisher information"


def unidentified(model: Model, null: np.ndarray, where: str) -> IrregularModelError:
    """Return the error for a metric that is singular along the direction marked by `null`."""
    names = [name for name, involved in zip(model.parameters, null, strict=True) if involved]
    return IrregularModelError(
        f"the Fisher information is singular{where}: {' and '.join(names)} cannot be identified, since "
        f"{'a change in it' if len(names) == 1 else 'some joint change in them'} leaves the density as it is."
    )


def is_conditional(model: Model, table: Table | None) -> bool:
    """Tell whether covariates are held fixed. One row's metric may then be singular with nothing amiss."""
    return bool(model.covariates) and table is None


@lru_cache(maxsize=64)
def third_derivatives(model: Model) -> np.ndarray:
    """Return l_abc as an array of expressions."""
    hessian, symbols = derivatives(model)[1], model.parameter_symbols
    third = np.empty((len(symbols),) * 3, dtype=object)
    for index in np.ndindex(third.shape):
        a, b, c = ordered = tuple(sorted(index))
        third[index] = derivative(hessian[a, b], symbols[c]) if index == ordered else third[ordered]
    return third


def _cholesky(matrix: Tensor) -> Tensor | None:
    """Return L with L·Lᵀ = matrix, in balls or doubles, or None if it is not clearly positive definite."""
    lower = matrix * 0
    for j in range(len(matrix)):
        column = matrix[j:, j] - (lower[j:] * lower[j]).sum(axis=1)
        if not column[0] > 0:
            return None
        lower[j:, j] = column / np.sqrt(column[0])
    return lower


def _along(matrix: Tensor, tensor: Tensor, axis: int) -> Tensor:
    return np.moveaxis(np.tensordot(matrix, tensor, (1, axis)), 0, axis)


class NumericalMoments:
    """Implements `Moments`, in its own frame; `value` turns a quantity back into the declared parameters."""

    def __init__(self, model: Model, point: Point, digits: int, table: Table | None = None) -> None:
        self.model, self.point, self.digits, self.table = model, point, digits, table
        self.score, self.hessian = derivatives(model)
        self.quadrature = Quadrature(model, point, digits, table)

    @cached_property
    def _frame(self) -> tuple[Tensor, Tensor]:
        """L and its inverse, where L·Lᵀ is the metric; the digits are raised until they can bear that."""
        where = f" at {spelled(self.point)}"
        while True:
            quadrature = self.quadrature
            squares = quadrature.mean(
                lambda at: ((score := at(self.score)) * score, at(sp.S.One)), _INFORMATION
            )
            seen = (squares > 0).astype(bool)
            if is_conditional(self.model, self.table):
                sizes = np.where(seen, np.sqrt(doubles(squares)), 1)
                frame = Numbers(self.model, quadrature.effort.bits is not None).lift(np.diag(sizes))
                with quadrature.arithmetic():
                    return frame, inverse(frame)
            if not seen.all():
                raise unidentified(self.model, ~seen, where)
            scale = np.sqrt(doubles(squares))
            if not np.all((scale > 1e-100) & (scale < 1e100)):
                raise PrecisionError(f"the Fisher information{where} is beyond 1e±200. Change the unit.")
            sizes = np.outer(scale, scale)
            metric = quadrature.mean(lambda at: (at(self.score),) * 2, _INFORMATION, floor=sizes)
            with quadrature.arithmetic():
                lower = _cholesky(metric)
                lost = (
                    np.inf if lower is None else 2 * np.log10(np.abs(doubles(inverse(lower) * scale)).max())
                )
                in_balls = quadrature.effort.bits is not None
                if (
                    (quadrature.digits - lost >= self.digits - 2)
                    if in_balls
                    else lost < _MOST_LOST_IN_DOUBLES
                ):
                    lower = np.vectorize(flint.arb.mid)(lower) if in_balls else lower
                    return lower, inverse(lower)
            if (
                quadrature.digits >= self.digits + _MOST_DIGITS_LOST
                or len(quadrature.table.rows) > _MOST_ROWS_IN_BALLS
            ):
                if not in_balls:
                    raise PrecisionError(
                        f"{_INFORMATION} is singular or nearly so. Centre and scale the covariates."
                    )
                raise unidentified(
                    self.model, np.abs(np.linalg.eigh(doubles(metric) / sizes)[1][:, 0]) > 1e-4, where
                )
            more = int(lost) + 1 if lost < quadrature.digits - 2 else 2 * quadrature.digits - self.digits
            wanted = max(self.digits + min(more, _MOST_DIGITS_LOST), quadrature.digits + 1, DOUBLE_DIGITS + 1)
            self.quadrature = Quadrature(self.model, self.point, wanted, self.table)

    def _framed(self, at: Evaluate, partials: np.ndarray) -> Tensor:
        tensor = at(partials)
        for axis in range(partials.ndim):
            tensor = _along(self._frame[1], tensor, axis)
        return tensor

    def _mean(self, integrand: Any, what: str) -> Tensor:
        self._frame  # noqa: B018 (this settles which quadrature is used)
        return self.quadrature.mean(integrand, what, floor=1)

    @cached_property
    def metric(self) -> Tensor:
        return self._mean(lambda at: (self._framed(at, self.score),) * 2, _INFORMATION)

    @cached_property
    def inverse_metric(self) -> Tensor:
        return inverse(self.metric)

    @property
    def determinant(self) -> Any:
        return eliminate(self.metric)[1] * np.prod(np.diagonal(self._frame[0])) ** 2

    @cached_property
    def _third(self) -> Tensor:
        def integrand(at: Evaluate) -> tuple[Tensor, Tensor]:
            score, one = self._framed(at, self.score), at([sp.S.One])
            pairs = np.concatenate(
                [score[:, None] * score[None, :], self._framed(at, self.hessian), score[None]]
            )
            return pairs, np.vstack([score, one])

        size = len(self.score)
        moments = self._mean(integrand, "a third moment of the score")
        gaps = np.vstack([moments[size:-1, :, -1] + self.metric, moments[-1:, :, -1]])
        if not np.abs(doubles(gaps)).max() < 10.0 ** (3 - self.digits):
            raise IrregularModelError(
                f"E[l_a] = 0 and E[l_ab] = -g_ab do not hold at {spelled(self.point)}, "
                "so the model is not regular there."
            )
        return moments[:-1, :, :-1].reshape(2, size, size, size)

    @property
    def skewness(self) -> Tensor:
        return self._third[0]

    @property
    def e_connection(self) -> Tensor:
        return self._third[1]

    def mean(self, scalar: Scalar, order: int = 2) -> Any:
        raised = self.inverse_metric
        wanted = [self.score, self.hessian, *([third_derivatives(self.model)] if order == 3 else [])]

        def integrand(at: Evaluate) -> tuple[Tensor, Tensor]:
            score, hessian, *higher = (self._framed(at, each) for each in wanted)
            return scalar(score, hessian, raised, *higher), at(sp.S.One)

        return self._mean(integrand, "a fourth moment of the score")

    def lift(self, expressions: Tensor) -> Tensor:
        in_balls = self._frame[0].dtype == object

        def at(array: Tensor) -> Tensor:
            values = np.array(evaluate(array.flat, balls(self.point)), dtype=object).reshape(array.shape)
            return values if in_balls else doubles(values)

        return self._framed(at, expressions)

    def value(self, quantity: Quantity) -> np.ndarray:
        lower, raised = self._frame
        with flint.ctx.workprec(4 * self.quadrature.digits + 200), np.errstate(all="ignore"):
            tensor = np.asarray(quantity.from_moments(self))
            for axis, index in enumerate(quantity.indices):
                tensor = _along(lower if index > 0 else raised.T, tensor, axis)
            return tensor
