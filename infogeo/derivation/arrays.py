"""A derivation's quantities as functions of arrays, with each quantity's own axes last."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only, suggestion
from infogeo.derivation.compiled import compiled
from infogeo.derivation.engine import DETERMINANT, Engine
from infogeo.derivation.estimand import EstimandAt
from infogeo.derivation.quantities import NUMERICAL, QUANTITIES, Quantity, improvement, numerical
from infogeo.errors import ArgumentError, PrecisionError
from infogeo.model.grammar import parse


def _arrays(engine: Engine, values: Mapping[Any, Any]) -> list[np.ndarray]:
    names, given = (
        [symbol.name for symbol in compiled(engine).symbols],
        {str(k): v for k, v in values.items()},
    )
    if unknown := [name for name in given if name not in names]:
        raise ArgumentError(
            f"{unknown[0]!r} cannot be set.{suggestion(unknown[0], names)} "
            f"The model takes: {', '.join(names)}."
        )
    if missing := [name for name in names if name not in given]:
        raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
    try:
        numbers = (parse(given[name], {}) if isinstance(given[name], str) else given[name] for name in names)
        return list(
            np.broadcast_arrays(
                *(
                    np.asarray(number).astype(float, casting="unsafe" if np.isrealobj(number) else "safe")
                    for number in numbers
                )
            )
        )
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"the values must be real numbers, in arrays that broadcast together: {error}"
        ) from None


def _evaluated(engine: Engine, quantity: Quantity, arrays: list[np.ndarray]) -> np.ndarray:
    (found,), rank = compiled(engine)([quantity], arrays), len(quantity.indices)
    found = np.moveaxis(found, range(rank), range(-rank, 0))
    return np.sqrt(found) if quantity is DETERMINANT else found


def lambdify(engine: Engine, name: str) -> Callable[..., Any]:
    """Return a function of the parameters and constants, by name or in order."""
    quantity, names = numerical(name), [symbol.name for symbol in compiled(engine).symbols]
    engine.admit(quantity)

    def function(*in_order: Any, **by_name: Any) -> Any:
        if len(in_order) > len(names) or set(names[: len(in_order)]) & set(by_name):
            raise ArgumentError(f"give one value for each of {', '.join(names)}.")
        return _evaluated(
            engine, quantity, _arrays(engine, dict(zip(names, in_order, strict=False)) | by_name)
        )[()]

    function.__name__ = name
    function.__doc__ = f"Return {quantity.title} at arrays of {', '.join(names)}."
    return function


@dataclass(frozen=True, eq=False)
class Geometries:
    """What `.at()` gives for arrays: the attributes of a Geometry, with the arrays' own axes first."""

    derivation: Any
    values: Mapping[str, np.ndarray]

    def _point(self, index: tuple[int, ...]) -> Any:
        return self.derivation.at({name: array[index].item() for name, array in self.values.items()})

    def _value(self, quantity: Quantity) -> np.ndarray:
        found = np.asarray(_evaluated(self.derivation.engine, quantity, list(self.values.values())))
        for index in np.argwhere(np.isnan(found))[:1]:  # the point by itself says what is wrong with it
            point = self._point(tuple(index[: found.ndim - len(quantity.indices)]))
            point.number(quantity)
            raise PrecisionError(f"{quantity.title} is beyond the range of doubles at one of the points.")
        return read_only(found)

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in NUMERICAL:
            raise AttributeError(f"for arrays, .at() gives {', '.join(NUMERICAL)}, and not {name!r}")
        return self.__dict__.setdefault(name, self._value(numerical(name)))

    def connection(self, alpha: float) -> np.ndarray:
        return self.e_connection + self.skewness * ((1 - alpha) / 2)

    def curvature(self, alpha: float = 0) -> np.ndarray:
        return self.scalar_curvature + (
            alpha**2 * self._value(QUANTITIES["curvature_coefficient"]) if alpha else 0
        )

    def bayes_improvement(self, prior: str = "jeffreys") -> np.ndarray:
        return self._value(improvement(self.derivation.model, prior))

    def _each(self, ask: Callable[[Any], Any]) -> np.ndarray:
        shape = next(iter(self.values.values())).shape
        found = np.array([ask(self._point(index)) for index in np.ndindex(shape)])
        return found.reshape(*shape, *found.shape[1:])

    def quantity(self, text: str, given: Mapping[str, Any] | None = None) -> EstimandAt:
        return EstimandAt(*np.moveaxis(self._each(lambda point: point.quantity(text, given)), -1, 0))

    def expectation(self, text: str) -> np.ndarray:
        return self._each(lambda point: point.expectation(text))

    def __repr__(self) -> str:
        shape = next(iter(self.values.values())).shape
        return f"Geometry of {self.derivation.model.name or 'a model'} at points of shape {shape}"


def geometries(derivation: Any, values: Mapping[str, Any]) -> Geometries:
    """Return the geometry at arrays of values. The mass is checked wherever one of them is extreme."""
    engine, arrays = derivation.engine, _arrays(derivation.engine, values)
    named = {
        symbol.name: read_only(array.copy())
        for symbol, array in zip(compiled(engine).symbols, arrays, strict=True)
    }
    found = Geometries(derivation, named)
    for place in sorted(
        {int(pick(array)) for array in arrays if array.size for pick in (np.argmin, np.argmax)}
    ):
        derivation.check_point(
            engine.model.point({name: array.flat[place].item() for name, array in named.items()})
        )
    found.metric  # noqa: B018 (a point with no metric is refused here, not later)
    return found
