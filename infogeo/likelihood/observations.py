"""A checked sample, and its likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only
from infogeo.compiler.distribution_function import log_survival
from infogeo.compiler.log_density import compile_for, log_density
from infogeo.errors import UnsupportedError
from infogeo.likelihood.interval_rows import tails
from infogeo.likelihood.objective import Objective, Part, Whitening, formula
from infogeo.likelihood.separation import separate_likelihood
from infogeo.likelihood.smoothing import Smoothed, smooth_log_density
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import hard_boundaries, kinks


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood:
    """Columns of floats by name, for the variables and then any covariates and constants."""

    model: Model
    columns: Mapping[str, np.ndarray]
    censored: np.ndarray | None = None  # None if no row is

    def __post_init__(self) -> None:
        columns = MappingProxyType({name: read_only(column) for name, column in self.columns.items()})
        self.__dict__.update(
            columns=columns, censored=None if self.censored is None else read_only(self.censored)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, (self.model, dict(self.columns), self.censored)

    def __repr__(self) -> str:
        return f"Sample of {self.size:,} rows: {', '.join(self.columns)}"

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, rows: Any) -> "Likelihood":
        censored = None if self.censored is None or not self.censored[rows].any() else self.censored[rows]
        return Likelihood(self.model, {name: column[rows] for name, column in self.columns.items()}, censored)

    def thinned(self, size: int) -> "Likelihood":
        """Return this many rows, spread evenly through the order of the first variable, ends included."""
        if self.size <= size:
            return self
        order = np.argsort(next(iter(self.columns.values())), kind="stable")
        return self.take(order[np.linspace(0, self.size - 1, size).astype(int)])

    @cached_property
    def distinct(self) -> tuple["Likelihood", np.ndarray]:
        """The distinct rows and how often each occurs; or, where few rows repeat, all rows once each."""
        codes = np.zeros(self.size, dtype=int) if self.censored is None else self.censored.astype(int)
        for column in self.columns.values():
            values = np.unique(column)
            if len(values) > 0.75 * self.size or (codes.max() + 1) > 0.75 * self.size:
                return self, np.ones(self.size)
            codes = codes * len(values) + np.searchsorted(values, column)
            _, firsts, codes, counts = np.unique(
                codes, return_index=True, return_inverse=True, return_counts=True
            )
        return self.take(firsts), counts.astype(float)

    @property
    def separable(self) -> bool:
        """Whether the likelihood needs only the sums of a few statistics."""
        return (
            self.censored is None
            and not separate_likelihood(self.model, smooth_log_density(self.model)).entries
        )

    @property
    def needs_quadrature(self) -> bool:
        return self.censored is not None and log_survival(self.model) is None

    def at_risk(self) -> np.ndarray:
        """Return the censored rows that say something: one censored at the support's very start does not."""
        assert self.censored is not None
        ((name, domain),) = self.model.variables.items()
        start = float(domain.low) if domain.low.is_number and not domain.integer else -np.inf
        return np.flatnonzero(self.censored & (self.columns[name] > start))

    def objective(self, near: np.ndarray | None = None, extended: bool = False) -> Objective:
        """Return the likelihood over the distinct rows. Quadrature and kinks suit the point `near`."""
        model, (rows, counts) = self.model, self.distinct
        seen: Any = slice(None) if rows.censored is None else np.flatnonzero(~rows.censored)
        parts: list[tuple[Part, Any]] = []
        if rows.censored is None or len(seen):
            parts.append(
                (formula(model, smooth_log_density(model), rows.take(seen).columns, near, extended), seen)
            )
        if rows.censored is not None and len(unseen := rows.at_risk()):
            parts.append((rows._censored_part(unseen, near, extended), unseen))
        return Objective(tuple(parts), Whitening(np.eye(len(model.parameters))), self.size).weighted(
            counts[None]
        )

    def _censored_part(self, rows: np.ndarray, near: np.ndarray | None, extended: bool) -> Part:
        model, columns = self.model, self.take(rows).columns
        if (survival := log_survival(model)) is not None:
            return formula(model, Smoothed(survival), columns, near, extended)
        if kinks(model) or hard_boundaries(model):
            raise UnsupportedError(
                "censored rows need a survival function in closed form, or else a density that is smooth "
                "in its parameters. This one has a kink or a moving edge."
            )
        assert near is not None
        times = self.columns[next(iter(model.variables))]
        width = float(np.median(np.abs(times - np.median(times))) or np.ptp(times) or abs(times[0]) or 1)
        return tails(model, columns, unconstrained(model).to_parameters(near), width)

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return the whole log-likelihood, with its terms in the data alone, at a point φ."""
        model, (rows, counts) = self.model, self.distinct
        parameters = list(unconstrained(model).to_parameters(point))
        if rows.censored is None:
            return float(counts @ log_density(model)(rows.columns, parameters))
        seen, unseen = ~rows.censored, rows.at_risk()
        total = counts[seen] @ log_density(model)(rows.take(seen).columns, parameters)
        if (survival := log_survival(model)) is not None:
            total += (
                counts[unseen]
                @ compile_for(model, [survival])(*rows.take(unseen).columns.values(), *parameters)[0]
            )
        elif len(unseen):
            total += (
                replace(whole := self.objective(point), parts=whole.parts[1:])
                .evaluate(point[:, None])
                .value[0]
            )
        return float(total)
