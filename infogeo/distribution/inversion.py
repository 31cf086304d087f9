"""Random draws from any declared density, by inverting its `PiecewiseCdf`.

For many draws from one row, the inverse is itself tabulated on the log-odds of the probability. Each piece is
checked, and draws that fall in a doubtful one are inverted exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.rejection import Envelope, envelope
from infogeo.distribution.univariate import FLOORS, Univariate, groups
from infogeo.model import Model
from infogeo.quadrature.integrand import covariate_shift, member_densities

_REACH, _PIECES, _DEGREE = 14.4, 48, 6
_NODES = np.r_[(np.polynomial.chebyshev.chebpts1(_DEGREE + 1) + 1) / 2, 0.0]  # the last one is the check
_TO_POWERS = np.linalg.inv(np.vander(_NODES[:-1]))
_WORTH_TABULATING = 2 * _PIECES * len(_NODES)  # draws from each row
_ACCURACY, _TAIL_ACCURACY = 1e-8, 1e-4  # in probability, and relative to that of the nearer tail
_BLOCK = 2**14
_KEPT_ENVELOPES = 100_000


def uniforms(shape: tuple[int, ...], rng: np.random.Generator, balanced: bool = False) -> np.ndarray:
    """Return uniforms in (0, 1). Balanced ones are a Latin hypercube along the first axis."""
    u = rng.random(shape)
    if balanced and shape:
        strata = np.tile(np.arange(shape[0]), (u.size // max(shape[0], 1), 1))
        u += rng.permuted(strata, axis=1, out=strata).T.reshape(shape)
        u /= max(shape[0], 1)
    return np.clip(u, 2.0**-54, 1 - 2.0**-53, out=u if shape else None)


def _exact(univariate: Univariate, rows: np.ndarray, u: np.ndarray) -> np.ndarray:
    x = univariate.quantile_at(FLOORS[0], rows, u, False)
    low, high = univariate.densities.low, univariate.densities.high
    if univariate.densities.integer:
        return np.clip(np.floor(x), low[rows], high[rows])
    return np.clip(x, np.nextafter(low, np.inf)[rows], np.nextafter(high, -np.inf)[rows])


def _inverse(univariate: Univariate) -> np.ndarray:
    """Return powers × (rows · pieces) coefficients, NaN in the doubtful pieces and in one beyond each end."""
    count = len(univariate.densities.low)
    u = expit(np.add.outer(np.arange(_PIECES), _NODES) * (2 * _REACH / _PIECES) - _REACH)
    x = _exact(univariate, np.repeat(np.arange(count), u.size), np.tile(u.ravel(), count)).reshape(
        count, *u.shape
    )
    powers = (x[..., :-1] - x[..., -1:]) @ _TO_POWERS.T
    slope = (x[..., 0] - x[..., -1]) / (u[:, 0] - u[:, -1])
    accuracy = np.minimum(_ACCURACY, _TAIL_ACCURACY * np.minimum(u, 1 - u).min(axis=1))
    converged = np.abs(powers[..., -1]) <= accuracy * slope + 4 * np.spacing(np.abs(x[..., -1]))
    converged &= (x[..., -1] - univariate.densities.low[:, None] > 1e-3 * (x[..., 0] - x[..., -1])) & (
        slope > 0
    )
    converged &= univariate.densities.high[:, None] - x[..., -2] > x[..., -2] - x[..., -4]
    powers[..., -1] += x[..., -1]
    padded = np.pad(
        np.where(converged[..., None], powers, np.nan), ((0, 0), (1, 1), (0, 0)), constant_values=np.nan
    )
    return np.ascontiguousarray(padded.reshape(-1, _DEGREE + 1).T)


@dataclass(frozen=True)
class Inverter:
    """Turns uniforms into draws from the rows of a `Univariate`."""

    univariate: Univariate
    _state: dict[str, Any] = field(default_factory=lambda: {"drawn": 0})

    def __call__(self, rows: np.ndarray, u: np.ndarray) -> np.ndarray:
        count, flat = len(self.univariate.densities.low), u.ravel()
        row = int(np.ravel(rows)[0]) if np.size(rows) == 1 else 0 if count == 1 else None
        rows = np.broadcast_to(rows, u.shape).ravel() if row is None else np.broadcast_to(row, flat.shape)
        # Where the rows are asked for in turn, each will be asked for as many.
        self._state["drawn"] += flat.size * (1 if row is None else count)
        if self.univariate.densities.atoms:
            return self.univariate.quantile(rows, flat, False).reshape(u.shape)
        with np.errstate(all="ignore"):
            if self.univariate.densities.integer or self._state["drawn"] < _WORTH_TABULATING * count:
                return _exact(self.univariate, rows, flat).reshape(u.shape)
            if "powers" not in self._state:
                self._state["powers"] = _inverse(self.univariate)
            x, powers = np.empty(flat.size), self._state["powers"][:, (row or 0) * (_PIECES + 2) :]
            for first in range(0, flat.size, _BLOCK):
                block = slice(first, first + _BLOCK)
                t = np.log(flat[block] / (1 - flat[block])) * (_PIECES / (2 * _REACH)) + (_PIECES / 2 + 1)
                piece = np.clip(t, 0, _PIECES + 1, out=t).astype(np.intp)
                t -= piece
                if row is None:
                    piece += rows[block] * (_PIECES + 2)
                value = powers[0].take(piece, out=x[block], mode="wrap")  # the quickest mode
                for coefficients in powers[1:]:
                    value *= t
                    value += coefficients.take(piece, mode="wrap")
            if len(doubtful := np.flatnonzero(np.isnan(x))):
                x[doubtful] = _exact(self.univariate, rows[doubtful], flat[doubtful])
        return x.reshape(u.shape)


@dataclass(frozen=True)
class Sampler:
    """Draws from a batch of a model's members. `rows` numbers the distinct ones across the batch."""

    model: Model
    rows: np.ndarray
    source: Any
    shift: Any = 0.0

    def __call__(self, shape: Any, rng: Any = None, balanced: bool = False) -> dict[str, np.ndarray]:
        """Return an array of this shape for each variable. The batch's shape must broadcast to it.

        With `balanced`, the slices along the first axis are each an independent sample, and together cover
        the distribution evenly. It has no effect with several variables.
        """
        shape = np.broadcast_shapes(shape, self.rows.shape, np.shape(self.shift))
        rng = np.random.default_rng(rng)
        if len(self.model.variables) > 1:
            drawn = draw_rows(self.source, np.broadcast_to(self.rows, shape), len(self.model.variables), rng)
            return dict(zip(self.model.variables, drawn, strict=True))
        drawn = self.source(self.rows, uniforms(shape, rng, balanced))
        return dict.fromkeys(self.model.variables, drawn + self.shift if np.ndim(self.shift) else drawn)


def draw_rows(
    envelope_at: Callable[[int], Envelope], rows: np.ndarray, dimension: int, rng: np.random.Generator
) -> np.ndarray:
    """Return, for each of several variables, a draw from the row that each element names."""
    drawn = np.empty((dimension, rows.size))
    for row, places in groups(rows.ravel()):
        drawn[:, places] = envelope_at(row).draw(len(places), rng)
    return drawn.reshape(dimension, *rows.shape)


def draw_mixture(source: Mixture, columns: Columns, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a draw in one variable at each of the rows: first a member, and then a value from it."""
    count = len(source.weights)
    pairs, which = np.unique(
        rows * count + rng.choice(count, rows.shape, p=source.weights), return_inverse=True
    )
    given = {name: column[pairs // count] for name, column in columns.items()}
    univariate = Univariate(member_densities(source.model, source.members[pairs % count], given))
    return Inverter(univariate)(which.reshape(rows.shape), uniforms(rows.shape, rng))


def sampler(model: Model, parameters: Sequence[Any], covariates: Columns | None = None) -> Sampler:
    """Return draw(shape, rng) for m parameters and the covariates by name, arrays that broadcast together."""
    names = [symbol.name for symbol in model.column_symbols[len(model.variables) :]]
    given, shift = [np.asarray((covariates or {})[name], dtype=float) for name in names], np.zeros(())
    if not model.atoms and (place := covariate_shift(model)):  # one table then serves all the rows
        first = [column.flat[0] for column in given]
        shift, given = place.fast(0, *given, *parameters)[0] - place.fast(0, *first, *parameters)[0], first
    table, rows = distinct_rows([*parameters, *given])
    members, columns = table[:, : len(parameters)], dict(zip(names, table.T[len(parameters) :], strict=True))
    if len(model.variables) > 1:

        @lru_cache(maxsize=_KEPT_ENVELOPES)
        def envelope_at(row: int) -> Envelope:
            member = Mixture(model, members[row : row + 1], np.ones(1))
            return envelope(member, {name: column[row] for name, column in columns.items()})

        return Sampler(model, rows, envelope_at)
    return Sampler(model, rows, Inverter(Univariate(member_densities(model, members, columns))), shift)
