"""Maximum likelihood for any declared model, with standard errors and the bias-corrected estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.arguments.columns import refuse_rows
from infogeo.arguments.scalars import read_only
from infogeo.compiler.log_density import log_density
from infogeo.errors import ArgumentError, DataError, IrregularModelError, UnsupportedError
from infogeo.estimation.continuation import WIDEST_SMOOTHING, whitened
from infogeo.estimation.search import Maximum, NoStartError, maximise
from infogeo.expectation import check_density
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.data import observe
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model, require_model
from infogeo.model.formulas import Regression
from infogeo.model.linked import base_of
from infogeo.model.structure import hard_boundaries, kinks, moving_conditions
from infogeo.results import by_fields, figures
from infogeo.theory import misspecification

_DIFFERENCE = 2e-3  # in standard errors


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A verified maximum of the likelihood. Matrices are in the order of the model's parameters."""

    likelihood: Likelihood
    maximum: Maximum

    __reduce__ = by_fields

    @property
    def model(self) -> Model:
        return self.likelihood.model

    @property
    def observations(self) -> Observations:
        return self.likelihood.observations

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
        if kinks(self.likelihood.base):
            return self._by_name(np.sqrt(np.diag(self.covariance)))
        self._require_interior("standard errors")
        return self._by_name(np.hypot.reduce(np.abs(self.root), axis=1))

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse of the observed information or, where the density has a kink, of the expected."""
        self._require_interior("a covariance")
        if kinks(self.likelihood.base):
            return read_only(self.root @ np.linalg.inv(self._information_at_kinks()) @ self.root.T)
        return read_only(self.root @ self.root.T)

    @cached_property
    def robust_covariance(self) -> np.ndarray:
        """The sandwich s̄/N, which holds when the model is wrong."""
        self._require_smooth("the sandwich covariance")
        scores = self._scores(self.maximum.point) * np.sqrt(self.likelihood.distinct.weights)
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
        weighted = scores * self.likelihood.distinct.weights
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
        if not self.observations.complete:
            raise UnsupportedError(
                "the bias of a censored or truncated fit depends on how the censoring or truncation came "
                "about, which the data do not say. The nonparametric bootstrap's estimates show it instead."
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
        """The objective over the distinct rows, whitened at the maximum."""
        objective = self.likelihood.objective(self.maximum.point, self.maximum.extended)
        return objective.with_whitening(basis=self.maximum.basis, smoothing_width=WIDEST_SMOOTHING)

    @cached_property
    def root(self) -> np.ndarray:
        """∂ω/∂ψ for the whitened coordinates ψ: a square root of the covariance."""
        return read_only(unconstrained(self.model).jacobian(self.maximum.point) @ self.maximum.basis)

    def _scores(self, point: np.ndarray) -> np.ndarray:
        return self.objective.scores(point, self.likelihood.distinct.rows)

    def _information_at_kinks(self) -> np.ndarray:
        if self.observations.complete:
            return self.size * self.root.T @ np.asarray(self.geometry.metric, dtype=float) @ self.root
        scores = self.objective.with_whitening(smoothing_width=1e-6).scores(
            self.maximum.point, self.likelihood.distinct.rows
        )
        return (scores * self.likelihood.distinct.weights) @ scores.T

    @cached_property
    def geometry(self) -> Any:
        """The model's geometry at the estimate, with the sample's covariates as the design."""
        from infogeo.derivation.derivation import derive_weighted

        model, columns = self.model, self.observations.columns
        if model.constants:  # read from the data, they are covariates
            model = Model(
                model.density,
                model.variables,
                model.parameters,
                covariates={**model.constants, **model.covariates},
                support=model.support,
            )
        return derive_weighted(model, columns, self.observations.counts).at(self.parameters)

    def _require_interior(self, what: str) -> None:
        if edges := hard_boundaries(self.likelihood.base):
            raise IrregularModelError(
                f"the estimate can lie where the support ends ({edges[0]} = 0) and is not asymptotically "
                f"normal, so there is no meaning to {what}. For an interval on an endpoint, "
                "see infogeo.subsample."
            )

    def _require_smooth(self, what: str) -> None:
        self._require_interior(what)
        if found := kinks(self.likelihood.base):
            raise IrregularModelError(
                f"the density has a kink where {found[0]} = 0, so the second derivatives that "
                f"{what} needs do not exist. The nonparametric bootstrap's estimates show it instead."
            )

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.model.parameters, values.tolist(), strict=True))

    @property
    def heading(self) -> str:
        return f"{self.model.name or 'the model'} to {self.observations}"

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates must know."""
        if (gap := self.maximum.shortfall) > 1e-3:
            return [f"a local maximum: toward an edge of the parameters it levels off {gap:.2g} higher"]
        return []

    def estimate_lines(self) -> list[str]:
        errors = {} if hard_boundaries(self.likelihood.base) else self.standard_errors
        width, lines = max(map(len, self.parameters), default=0), []
        for name, value in self.parameters.items():
            error = errors.get(name)
            shown = f"{figures(value, error / 10)} ± {error:.3g}" if error else f"{value:.6g}"
            lines.append(f"{name:<{width}}  {shown}")
        return lines

    def __repr__(self) -> str:
        lines = [*self.estimate_lines(), f"log-likelihood {self.log_likelihood:.10g}", *self.notes]
        return "\n  ".join([f"Fit of {self.heading}", *lines])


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


def read(model: Model | Regression, data: Any, **recording: Any) -> tuple[Likelihood, Any]:
    """Return the likelihood of a user's data under a checked model, and the labels of the rows."""
    if not require_model(model.base if isinstance(model, Regression) else model).parameters:
        raise ArgumentError("the model has no parameters left to fit.")
    likelihood, labels = observe(model, data, **recording)
    check_density(likelihood.base)
    return likelihood, labels


def fit_likelihood(likelihood: Likelihood, labels: Any, start: Any) -> Fit:
    model, limits = likelihood.model, likelihood.observations.limits
    point = _start(model, start)
    if limits is not None and np.isinf(limits).all(axis=1).any():
        side = "only a lower" if np.isinf(limits[1]).all() else "only an upper"
        raise DataError(
            f"every row is censored, with {side} limit, so the likelihood has no maximum. "
            "censored is true where the event was not seen."
        )
    try:
        found = Fit(likelihood, maximise(likelihood, point))
    except NoStartError:
        if not moving_conditions(base_of(model)):
            _check_rows(likelihood, np.random.default_rng(0).normal(size=(len(model.parameters), 4)), labels)
        raise
    if not np.isfinite(found.log_likelihood):  # the search leaves out the terms in the data alone
        _check_rows(likelihood, found.maximum.point[:, None], labels)
    return found


def fit(
    model: Model | Regression,
    data: Any = None,
    start: Mapping[str, float] | None = None,
    censored: Any = None,
    *,
    response: Any = None,
    lower: Any = None,
    upper: Any = None,
    truncated: tuple[Any, Any] | None = None,
    counts: Any = None,
) -> Fit:
    """Return the maximum-likelihood fit of a model to data.

    `data` is a table or a mapping by name, an array for a single variable, or a scipy.stats.CensoredData.
    No `start` is needed; one that is given, for some parameters or all, selects the local maximum to which it
    leads. Each of the rest is a column's name or an array:

    response      the model's one variable, where its column has another name
    censored      true where only X > x is known
    lower, upper  in place of the variable, lower < X ≤ upper; equal ends are exact, a missing end is open
    truncated     (low, high): the row could be seen only if low < X ≤ high; each may be None or a number
    counts        how many times each row occurred
    """
    recording = {
        "censored": censored,
        "lower": lower,
        "upper": upper,
        "truncated": truncated,
        "counts": counts,
    }
    return fit_likelihood(*read(model, data, response=response, **recording), start)


def _check_rows(likelihood: Likelihood, points: np.ndarray, labels: Any) -> None:
    """Refuse the exact rows that have no finite log-density at any of the points."""
    seen, parameters = likelihood.observations, unconstrained(likelihood.model).to_parameters(points)
    possible = np.isfinite(log_density(likelihood.model)(seen.columns, list(parameters[..., None]))).any(
        axis=0
    )
    fault = "the model's density is zero, infinite or undefined"
    refuse_rows(~possible & ~seen.censored, labels, fault, "Check its support against them.")


def fit_at(model: Model, columns: Mapping[str, np.ndarray], estimate: Sequence[float]) -> Fit:
    """Return the fit for columns that are known to be valid, and whose estimate is known."""
    likelihood = Likelihood(model, Observations(columns))
    point = unconstrained(model).from_parameters(np.asarray(estimate, dtype=float))
    return Fit(likelihood, Maximum(point, whitened(likelihood.objective(point), point).whitening.basis))
