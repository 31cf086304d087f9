"""What the model itself expects at an estimate, for the sample's covariates: its information and its bias."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mpmath
import numpy as np

from infogeo.errors import IrregularModelError, UnsupportedError
from infogeo.likelihood.build import Likelihood

_SPARE_DIGITS = 7  # whitening may cancel so many of the metric's digits before more are asked for


@dataclass(frozen=True, eq=False)
class Expected:
    likelihood: Likelihood
    estimate: np.ndarray
    root: np.ndarray  # ∂ω/∂ψ, for the coordinates ψ that whiten the observed information

    @property
    def _parameters(self) -> dict[str, float]:
        return dict(zip(self.likelihood.model.parameters, self.estimate.tolist(), strict=True))

    @cached_property
    def geometry(self) -> Any:
        from infogeo.derivation.derivation import derive_weighted

        model, columns = self.likelihood.model, self.likelihood.observations.columns
        if model.constants and model is self.likelihood.base:  # read from the data, they are covariates
            model = model.redeclared(constants={}, covariates={**model.constants, **model.covariates})
        found = derive_weighted(
            model, columns, self.likelihood.observations.counts, censored_at=self._stopping_time
        )
        return found.at(self._parameters)

    @cached_property
    def bias(self) -> np.ndarray:
        """k₂/N."""
        if not self.likelihood.observations.complete and self._stopping_time is None:
            raise UnsupportedError(
                "the bias of a censored or truncated fit depends on how the censoring or truncation came "
                "about, which the data do not say unless all were stopped at one time. The nonparametric "
                "bootstrap's estimates show it instead."
            )
        if self.likelihood.base is not self.likelihood.model:
            return self.root @ self._by_chain_rule(False)[1]
        return np.asarray(self.geometry.bias, dtype=float) / self.likelihood.size

    @cached_property
    def _stopping_time(self) -> float | None:
        """The one time at which every censored row was stopped, if no row was followed beyond it.

        A failure at that very time suggests that the test ended with it, which gives another bias.
        """
        seen = self.likelihood.observations
        if seen.limits is None or seen.truncation is not None:
            return None
        (lower, upper), last = seen.limits[:, seen.censored], seen.limits[0].max()
        alike = np.all((lower == last) & (upper == np.inf)) and np.all(seen.values[~seen.censored] < last)
        return float(last) if alike else None

    def _by_chain_rule(self, metric_only: bool) -> tuple[np.ndarray, np.ndarray]:
        from infogeo.derivation.censoring import censored, limit_of
        from infogeo.derivation.linked import information_and_bias

        model, rows = self.likelihood.model, self.likelihood.distinct
        if self._stopping_time is not None:
            model = censored(model, limit_of(model, self._stopping_time))
        found = information_and_bias(model, rows.columns, rows.weights, self.estimate, self.root, metric_only)
        if not np.isfinite(found[not metric_only]).all():
            raise IrregularModelError(
                f"the {'information' if metric_only else 'bias'} diverges at the estimate, in some row."
            )
        return found

    @cached_property
    @np.errstate(all="ignore")
    def white_metric(self) -> np.ndarray:
        """N times the metric, in the whitened coordinates."""
        if self.likelihood.base is not self.likelihood.model:
            return self._by_chain_rule(True)[0]
        metric, root = np.asarray(self.geometry.metric, dtype=float), self.root
        cancelled = np.log10((np.abs(root).T @ np.abs(metric) @ np.abs(root)).max() * self.likelihood.size)
        if cancelled < _SPARE_DIGITS and metric.diagonal().min() > np.finfo(float).tiny:
            return self.likelihood.size * root.T @ metric @ root
        with mpmath.workdps(digits := int(np.clip(np.nan_to_num(cancelled), 0, 40)) + 12):
            metric = self.geometry.derivation.at(self._parameters, digits=digits).metric
            return self.likelihood.size * (root.T @ metric @ root).astype(float)

    @property
    def covariance_root(self) -> np.ndarray:
        """A matrix whose product with its transpose is g⁻¹/N."""
        return self.root @ np.linalg.inv(np.linalg.cholesky(self.white_metric)).T
