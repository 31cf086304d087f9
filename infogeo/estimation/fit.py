"""Maximum likelihood for any declared model, with standard errors and the bias-corrected estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only
from infogeo.compiler.log_density import log_density
from infogeo.errors import ArgumentError, IrregularModelError, UnsupportedError
from infogeo.estimation.continuation import WIDEST_SMOOTHING, whitened
from infogeo.estimation.search import Maximum, NoStartError, maximise
from infogeo.expectation import check_density
from infogeo.likelihood.data import check, refuse_impossible_rows
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model, require_model
from infogeo.model.structure import hard_boundaries, kinks, moving_conditions
from infogeo.theory import misspecification

_DIFFERENCE = 2e-3  # in standard errors


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A verified maximum of the likelihood. Matrices are in the order of the model's parameters."""

    likelihood: Likelihood
    maximum: Maximum

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.likelihood, self.maximum)

    @property
    def model(self) -> Model:
        return self.likelihood.model

    @property
    def size(self) -> int:
        return self.likelihood.size

    @cached_property
    def estimate(self) -> np.ndarray:
        """The parameters as an array."""
        return read_only(unconstrained(self.model).to_parameters(self.maximum.point))

    @property
    def parameters(self) -> dict[str, float]:
        return self._by_name(self.estimate)

    @cached_property
    def log_likelihood(self) -> float:
        return self.likelihood.log_likelihood(self.maximum.point)

    @property
    def aic(self) -> float:
        return 2 * len(self.estimate) - 2 * self.log_likelihood

    @property
    def standard_errors(self) -> dict[str, float]:
        if kinks(self.model):
            return self._by_name(np.sqrt(np.diag(self.covariance)))
        self._require_interior("standard errors")
        return self._by_name(np.hypot.reduce(np.abs(self.root), axis=1))

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse of the observed information or, where the density has a kink, of the expected."""
        self._require_interior("a covariance")
        if kinks(self.model):
            return read_only(self.root @ np.linalg.inv(self._information_at_kinks()) @ self.root.T)
        return read_only(self.root @ self.root.T)

    @cached_property
    def robust_covariance(self) -> np.ndarray:
        """The sandwich s̄/N, which holds when the model is wrong."""
        self._require_smooth("the sandwich covariance")
        scores = self._scores(self.maximum.point) * np.sqrt(self.likelihood.distinct[1])
        return read_only(self.root @ (scores @ scores.T) @ self.root.T)

    @cached_property
    def sample_bias(self) -> np.ndarray:
        """The sample's own k̄₂: the mean of the resampled estimates is about ω̂ + k̄₂/N."""
        self._require_smooth("the bias")
        coordinates, (point, basis), size = (
            unconstrained(self.model),
            (self.maximum.point, self.maximum.basis),
            self.size,
        )
        scores = self._scores(point)
        weighted = scores * self.likelihood.distinct[1]
        connection, third, bends = [], [], []
        # A logarithm bends a narrow ridge, which a step must not leave.
        bend = (
            (basis**2).sum(axis=1) * np.linalg.norm(np.linalg.inv(basis), axis=0) / coordinates.longest_steps
        )
        step = _DIFFERENCE / np.clip(bend.max(), 1, 200)
        for move in step * basis.T:
            up, down = point + move, point - move
            connection.append((self._scores(up) - self._scores(down)) @ weighted.T)
            third.append(self.objective.evaluate(np.column_stack([up, down])).hessian @ [1.0, -1.0])
            bends.append((coordinates.jacobian(up) - coordinates.jacobian(down)) @ basis)
        spread, width = scores @ weighted.T, 2 * step
        # Sums in place of means give k̄₂/N, here in the whitened coordinates.
        shift = misspecification.bias(
            spread, np.eye(len(point)), np.array(third) / width, np.array(connection) / width
        )
        return read_only(size * (self.root @ shift + np.einsum("cab,bc->a", bends, spread) / (2 * width)))

    @property
    def bias_corrected(self) -> dict[str, float]:
        """ω̂ - k₂(ω̂)/N, whose bias is of order N⁻² if the model is right."""
        return self._by_name(self._corrected)

    @cached_property
    def _corrected(self) -> np.ndarray:
        self._require_smooth("the bias")
        if self.likelihood.censored is not None:
            raise UnsupportedError(
                "the bias of a censored fit depends on how the censoring came about, which the data do "
                "not say. The nonparametric bootstrap's estimates show it instead."
            )
        coordinates = unconstrained(self.model)
        point = coordinates.from_parameters(
            self.estimate - np.asarray(self.geometry.bias, dtype=float) / self.size
        )
        if not np.isfinite(point).all():
            names = ", ".join(np.array(list(self.model.parameters))[~np.isfinite(point)])
            raise UnsupportedError(
                f"the bias correction would take {names} outside its domain: "
                f"{self.size} rows are too few for it."
            )
        return coordinates.to_parameters(point)

    @cached_property
    def objective(self) -> Objective:
        """The likelihood over the sample's distinct rows, in the frame that is white at the maximum."""
        objective = self.likelihood.objective(self.maximum.point, self.maximum.extended)
        return objective.with_whitening(basis=self.maximum.basis, smoothing_width=WIDEST_SMOOTHING)

    @cached_property
    def root(self) -> np.ndarray:
        """∂ω/∂ψ for the whitened coordinates ψ: a square root of the covariance."""
        return read_only(unconstrained(self.model).jacobian(self.maximum.point) @ self.maximum.basis)

    def _scores(self, point: np.ndarray) -> np.ndarray:
        return self.objective.scores(point, self.likelihood.distinct[0].size)

    def _information_at_kinks(self) -> np.ndarray:
        if self.likelihood.censored is None:
            return self.size * self.root.T @ np.asarray(self.geometry.metric, dtype=float) @ self.root
        scores = self.objective.with_whitening(smoothing_width=1e-6).scores(
            self.maximum.point, self.likelihood.distinct[0].size
        )
        return (scores * self.likelihood.distinct[1]) @ scores.T

    @cached_property
    def geometry(self) -> Any:
        """The model's geometry at the estimate, with the sample's covariates as the design."""
        from infogeo.derivation import derive

        model, columns = self.model, self.likelihood.columns
        if model.constants:  # read from the data, they are covariates
            model = Model(
                model.density,
                model.variables,
                model.parameters,
                covariates={**model.constants, **model.covariates},
                support=model.support,
            )
        design = {name: columns[name] for name in model.covariates}
        return derive(model, design=design or None).at(self.parameters)

    def _require_interior(self, what: str) -> None:
        if edges := hard_boundaries(self.model):
            raise IrregularModelError(
                f"the estimate can lie where the support ends ({edges[0]} = 0) and is not asymptotically "
                f"normal, so there is no meaning to {what}. For an interval on an endpoint, "
                "see infogeo.subsample."
            )

    def _require_smooth(self, what: str) -> None:
        self._require_interior(what)
        if found := kinks(self.model):
            raise IrregularModelError(
                f"the density has a kink where {found[0]} = 0, so the second derivatives that "
                f"{what} needs do not exist. The nonparametric bootstrap's estimates show it instead."
            )

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.model.parameters, values.tolist(), strict=True))

    def __repr__(self) -> str:
        censored = (
            "" if self.likelihood.censored is None else f", {self.likelihood.censored.sum():,} censored"
        )
        lines = [f"Fit of {self.model.name or 'the model'} to {self.size:,} rows{censored}"]
        errors = {} if hard_boundaries(self.model) else self.standard_errors
        width = max(map(len, self.parameters), default=0)
        for name, value in self.parameters.items():
            error = errors.get(name)
            digits = int(np.clip(np.log10(abs(value) / error) + 4, 4, 16)) if error and value else 6
            lines.append(f"  {name:<{width}}  {value:.{digits}g}" + (f" ± {error:.3g}" if error else ""))
        lines.append(f"  log-likelihood {self.log_likelihood:.10g}")
        if (gap := self.maximum.shortfall) > 1e-3:
            lines.append(
                f"  a local maximum: toward an edge of the parameters it levels off {gap:.2g} higher"
            )
        return "\n".join(lines)


def _start(model: Model, start: Any) -> np.ndarray | None:
    if start is None:
        return None
    names = list(model.parameters)
    if isinstance(start, Sequence | np.ndarray) and not isinstance(start, str) and np.ndim(start) == 1:
        if len(start) != len(names):
            raise ArgumentError(f"start needs a value for each of {', '.join(names)}, but has {len(start)}.")
        start = dict(zip(names, start, strict=True))
    given = model.numbers(start, names)
    values = np.array([float(given.get(symbol, np.nan)) for symbol in model.parameter_symbols])
    return unconstrained(model).from_parameters(values)


def fit(model: Model, data: Any, start: Mapping[str, float] | None = None, censored: Any = None) -> Fit:
    """Return the maximum-likelihood fit of a model to data.

    `data` is a DataFrame or a mapping by name, or an array for a single variable. `censored` is true in the
    rows whose value is only a lower bound, or names such a column. No `start` is needed; one that is given,
    for some parameters or all, selects the local maximum to which it leads.
    """
    if not require_model(model).parameters:
        raise ArgumentError("the model has no parameters left to fit.")
    likelihood = check(model, data, censored)
    point = _start(model, start)
    check_density(model)
    try:
        found = Fit(likelihood, maximise(likelihood, point))
    except NoStartError:
        if not moving_conditions(model):
            points = np.random.default_rng(0).normal(size=(len(model.parameters), 4, 1))
            _check_rows(likelihood, unconstrained(model).to_parameters(points), data)
        raise
    if not np.isfinite(found.log_likelihood):  # the search leaves out the terms in the data alone
        _check_rows(likelihood, found.estimate[:, None, None], data)
    return found


def _check_rows(likelihood: Likelihood, parameters: np.ndarray, data: Any) -> None:
    """Refuse the rows that have no finite log-density at any of the parameters, (parameters, tries, 1)."""
    possible = np.isfinite(log_density(likelihood.model)(likelihood.columns, list(parameters))).any(axis=0)
    refuse_impossible_rows(
        ~possible if likelihood.censored is None else ~possible & ~likelihood.censored, data
    )


def fit_at(model: Model, columns: Mapping[str, np.ndarray], estimate: Sequence[float]) -> Fit:
    """Return the fit for columns that are known to be sound, and whose estimate is known."""
    likelihood = Likelihood(model, columns)
    point = unconstrained(model).from_parameters(np.asarray(estimate, dtype=float))
    return Fit(likelihood, Maximum(point, whitened(likelihood.objective(point), point).whitening.basis))
