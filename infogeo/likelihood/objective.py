"""What an optimiser sees: a signed sum of terms, for many samples at once, with two derivatives.

Points are in the unconstrained coordinates φ, and arrays have the samples along their last axis. Terms in the
data alone may be left out.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np


class Derivatives(NamedTuple):
    """Values, with the size of their numerical errors, and their derivatives if asked for."""

    value: np.ndarray
    noise: np.ndarray
    gradient: Any = 0.0
    hessian: Any = 0.0


class Whitening(NamedTuple):
    """Derivatives are in ψ, where φ = basis·ψ, and of the objective with its kinks smoothed this much.

    A basis that whitens the Hessian is applied before any product is formed, so correlated parameters, such
    as an intercept and the slope on a timestamp, lose no digits.
    """

    basis: np.ndarray
    smoothing_width: float = 0.0


class Penalty(Protocol):
    """A function of the parameters that is added to the rows' terms."""

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives: ...


class Term(Penalty, Protocol):
    """A weighted sum over rows that enter in one way, such as the exact values or the censored times."""

    def weighted(self, weights: np.ndarray) -> "Term": ...

    def scores(self, point: np.ndarray, whitening: Whitening) -> np.ndarray: ...


class Part(NamedTuple):
    """A term, with its sign and the rows of the data that it covers."""

    term: Term
    rows: Any
    sign: int = 1
    runs: np.ndarray | None = None  # where rows that are alike share one of the term's: the start of each run
    mask: np.ndarray | None = None  # where samples have rows of their own: which rows each has in this term

    def weighted(self, weights: np.ndarray) -> "Part":
        own = weights[:, self.rows] if self.mask is None else weights[:, self.rows] * self.mask
        return self._replace(
            term=self.term.weighted(own if self.runs is None else np.add.reduceat(own, self.runs, axis=1))
        )


@dataclass(frozen=True)
class Objective:
    parts: tuple[Part, ...]
    whitening: Whitening
    size: float  # the number of observations in a sample
    penalties: tuple[Penalty, ...] = ()

    def weighted(self, weights: np.ndarray) -> "Objective":
        """Return the objectives of samples that take the rows with these weights, (samples, rows)."""
        return replace(
            self, parts=tuple(part.weighted(weights) for part in self.parts), size=float(weights[0].sum())
        )

    def with_whitening(self, **changes: Any) -> "Objective":
        return replace(self, whitening=self.whitening._replace(**changes))

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray | None = None, derivatives: bool = True
    ) -> Derivatives:
        """Evaluate each sample at its point, or all at one point. A failure is a value that is not finite."""
        chosen = np.zeros(points.shape[1], dtype=int) if samples is None else samples
        terms = [
            *[(part.term, part.sign) for part in self.parts],
            *[(penalty, 1) for penalty in self.penalties],
        ]
        with np.errstate(all="ignore"):
            found = [
                (term.evaluate(points, chosen, self.whitening, derivatives), sign) for term, sign in terms
            ]
            if len(found) == 1 and found[0][1] > 0:
                return found[0][0]
            value, noise, m = np.zeros(len(chosen)), np.zeros(len(chosen)), len(points)
            gradient, hessian = (
                np.zeros((m,) * rank + value.shape) if derivatives else 0.0 for rank in (1, 2)
            )
            for each, sign in found:
                value += sign * each.value
                noise += each.noise
                gradient += sign * each.gradient
                hessian += sign * each.hessian
            return Derivatives(value, noise, gradient, hessian)

    def scores(self, point: np.ndarray, count: int) -> np.ndarray:
        """Return the gradient of each of the `count` rows, as (coordinates, rows)."""
        found = np.zeros((len(point), count))
        with np.errstate(all="ignore"):
            for term, rows, sign, runs, _ in self.parts:
                own = sign * term.scores(point, self.whitening)
                found[:, rows] += (
                    own if runs is None else np.repeat(own, np.diff(runs, append=len(rows)), axis=1)
                )
        return found
