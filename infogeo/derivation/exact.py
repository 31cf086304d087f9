"""A model's moments as exact elements, and the quantities made of them.

Where it stays short, a quantity is multiplied out and factored. Otherwise it is left as a composition of the
tensors' entries, which a report then names.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.numerical import is_conditional, third_derivatives, unidentified
from infogeo.derivation.quantities import Quantity
from infogeo.errors import LimitError
from infogeo.expectation.checked import replaced
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.symbolic.exact import Exact, Random
from infogeo.model.algebra.rational import BUDGET, Element, NoClosedFormError
from infogeo.model.algebra.tidy import length
from infogeo.model.derivatives import derivatives
from infogeo.model.structure import flaw
from infogeo.theory.geometry import Scalar
from infogeo.theory.tensors import Tensor, eliminate

_SHORT_INVERSE, _SHORT_RESULT = 60, 700  # terms in one entry

written = np.vectorize(lambda entry: entry.expr() if isinstance(entry, Element) else entry, otypes=[object])


def _longest(array: Any) -> int:
    return max(length(entry) if entry.size < 20 * _SHORT_RESULT else entry.size for entry in np.ravel(array))


class ExactMoments:
    """Implements `Moments` in the engine's field, and notes what each moment needs to converge."""

    def __init__(self, engine: Exact) -> None:
        self.engine, self.field = engine, engine.field
        self.score, self.hessian = derivatives(engine.model)
        self.needs: dict[str, set[sp.Expr]] = {}

    def _means(self, name: str, random: Random) -> Tensor:
        values, self.needs[name] = self.engine.means(random)
        return values

    def _left(self, array: Any) -> set[sp.Symbol]:
        return set().union(*(entry.free_symbols for entry in np.ravel(array))) & set(
            self.engine.unevaluated.integrals
        )

    @cached_property
    def metric(self) -> Tensor:
        metric = self._means(
            "metric", lambda convert: (score := convert(self.score))[:, None] * score[None, :]
        )
        if self._left(metric) and not flaw(
            self.engine.model
        ):  # -E[l_ab] often closes where E[l_a l_b] does not
            other = -self.engine.means(lambda convert: convert(self.hessian))[0]
            for index in np.ndindex(metric.shape):
                if self._length(other[index]) < self._length(metric[index]):
                    metric[index] = other[index]
        return metric

    def _length(self, entry: Any) -> int:
        return sum(sp.count_ops(self.engine.unevaluated.means_of[name]) + 1 for name in self._left(entry))

    @cached_property
    def skewness(self) -> Tensor:
        def cube(convert: Any) -> Tensor:
            score = convert(self.score)
            return _symmetric(len(score), lambda a, b, c: score[a] * score[b] * score[c])

        return self._means("skewness", cube)

    @cached_property
    def e_connection(self) -> Tensor:
        # The score has mean 0, so the terms of l_ab that do not vary drop out.
        variables = self.engine.model.variable_symbols
        varying = [
            [entry.as_independent(*variables, as_Add=True)[1] for entry in row] for row in self.hessian
        ]
        return self._means("e_connection", lambda convert: convert(varying)[:, :, None] * convert(self.score))

    @cached_property
    def short_inverse(self) -> tuple[Tensor, Element] | None:
        """The inverse and the determinant multiplied out, unless that makes them long."""
        metric = self.metric
        try:
            inverse, determinant = eliminate(metric)
        except NoClosedFormError:
            return None
        except ZeroDivisionError:
            at = doubles([[self.field.values(entry)[0] for entry in row] for row in written(metric)])
            null = np.abs(np.linalg.eigh(at)[1][:, 0]) > 1e-8
            raise unidentified(self.engine.model, null, "") from None
        return (
            (inverse, determinant)
            if _longest(inverse) <= _SHORT_INVERSE // (3 if self._left(metric) else 1)
            else None
        )

    @property
    def inverse_metric(self) -> Tensor:
        if self.short_inverse is None:
            raise NoClosedFormError
        return self.short_inverse[0]

    @property
    def determinant(self) -> Element:
        if self.short_inverse is None:
            raise NoClosedFormError
        return self.short_inverse[1]

    def mean(self, scalar: Scalar, order: int = 2, inverse: Tensor = None) -> Any:
        if inverse is None and self._left(inverse := self.inverse_metric):  # no integral goes inside another
            raise NoClosedFormError
        higher = [third_derivatives(self.engine.model)] if order == 3 else []
        values, needs = self.engine.means(
            lambda convert: scalar(convert(self.score), convert(self.hessian), inverse, *map(convert, higher))
        )
        self.needs["mean"] |= needs
        return values[()]

    def lift(self, expressions: Tensor) -> Tensor:
        return np.vectorize(self.field, otypes=[object])(expressions)

    def hidden(self, array: Tensor) -> tuple[Tensor, dict[sp.Dummy, sp.Expr]]:
        """Return the array with a new symbol for each distinct entry, and what the symbols stand for."""
        names = {entry: sp.Dummy("g", real=True) for entry in array.flat if entry != 0}
        self.engine.unevaluated.apart |= set(names.values())
        symbols = [self.field(names.get(entry, 0)) for entry in array.flat]
        meanings = {name: entry for entry, name in names.items()}
        return np.array(symbols, dtype=object).reshape(array.shape), meanings

    @cached_property
    def composed(self) -> "Composed":
        self.field.budget = BUDGET
        if self.short_inverse is not None:
            return Composed(self, *map(written, self.short_inverse))
        metric = written(self.metric)
        if len(metric) > 5:
            return Composed(self, *eliminate(metric))
        symbols, meanings = self.hidden(metric)
        return Composed(self, *(replaced(written(part), meanings) for part in eliminate(symbols)))

    def derive(self, quantity: Quantity) -> tuple[np.ndarray, set[sp.Expr]]:
        """Return a quantity as expressions, and what must be positive for it to exist."""
        self.field.budget, self.needs["mean"] = BUDGET, set()
        try:
            if not is_conditional(self.engine.model, self.engine.table):
                self.short_inverse  # noqa: B018 (a singular metric is refused for every quantity)
            self.field.budget = BUDGET
            value = quantity.from_moments(self)
            if quantity.indices[:1] != (1,) and _longest(value) > (
                _SHORT_INVERSE if self._left(value) else _SHORT_RESULT
            ):
                raise NoClosedFormError
        except (NoClosedFormError, LimitError):
            value = quantity.from_moments(self.composed)
        self.field.budget = BUDGET
        return written(value), set().union(*(self.needs[name] for name in ("metric", *quantity.needs)))


@dataclass(frozen=True)
class Composed:
    """Implements `Moments` in sympy expressions, which are not multiplied out."""

    exact: ExactMoments
    inverse_metric: Tensor
    _determinant: Any

    @property
    def determinant(self) -> Any:
        return np.asarray(self._determinant)[()]

    @property
    def metric(self) -> Tensor:
        return written(self.exact.metric)

    @property
    def skewness(self) -> Tensor:
        return written(self.exact.skewness)

    @property
    def e_connection(self) -> Tensor:
        return written(self.exact.e_connection)

    def mean(self, scalar: Scalar, order: int = 2) -> Any:
        symbols, meanings = self.exact.hidden(self.inverse_metric)
        return replaced(written(self.exact.mean(scalar, order, symbols)), meanings)[()]

    def lift(self, expressions: Tensor) -> Tensor:
        return expressions


def _symmetric(size: int, entry: Any) -> Tensor:
    known = cache(entry)
    return np.reshape(
        [known(*sorted(index)) for index in np.ndindex(size, size, size)], (size, size, size, -1)
    )
