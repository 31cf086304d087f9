"""Maximum likelihood for any declared model, with standard errors and the bias-corrected estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only
from infogeo.errors import InfogeoError, IrregularModelError, UnsupportedError
from infogeo.estimation.continuation import WIDEST_SMOOTHING
from infogeo.estimation.expected import Expected
from infogeo.estimation.intervals import confidence_intervals
from infogeo.estimation.members import extreme_members
from infogeo.estimation.posterior import Posterior
from infogeo.estimation.posterior_search import posterior
from infogeo.estimation.quantity import Quantity, quantities
from infogeo.estimation.sample_bias import sample_bias
from infogeo.estimation.verification import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.quantities import QUANTILE
from infogeo.model.structure import hard_boundaries, jumps, kinks, score_is_lipschitz
from infogeo.results import by_fields, figures

_DIFFERENCE = 0.02  # in standard errors
_SHARP = 1e-6  # a smoothing width that changes no derivative but at a kink itself


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """What data say of a model's parameters, whether or not their likelihood has a maximum."""

    likelihood: Likelihood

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

    @property
    def heading(self) -> str:
        return f"{self.model.name or 'the model'} to {self.observations}"

    @cached_property
    def posterior(self) -> Posterior | None:
        return posterior(self.likelihood, None)

    @property
    def fit(self) -> "Fit":
        raise NotImplementedError

    def regular(self, what: str) -> tuple[Maximum, np.ndarray]:
        """Return the maximum and the covariance in its basis, or raise if there is no meaning to `what`."""
        return self.fit.regular(what)

    def confidence_interval(
        self,
        quantity: str,
        level: float = 0.95,
        side: str = "both",
        given: Any = None,
        method: str = "calibrated",
        rng: Any = None,
    ) -> tuple[Any, Any]:
        """Return the limits (low, high) for a quantity, as in `value`.

        `side` is "both", "lower" or "upper"; an end that is not asked for, or does not exist, is the
        quantity's own limit. `method` is "calibrated", "profile" or "wald".
        """
        ((low, high),) = confidence_intervals(self, [quantity], level, side, given, method, rng)
        return (low, high) if low.ndim else (float(low), float(high))


@dataclass(frozen=True, eq=False, repr=False)
class NoMaximum(Inference):
    """Data for which the search found no maximum, with the reason."""

    error: InfogeoError

    @property
    def fit(self) -> "Fit":
        raise type(self.error)(*self.error.args)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Inference):
    """A verified maximum of the likelihood. Matrices are in the order of the model's parameters."""

    maximum: Maximum

    @property
    def fit(self) -> "Fit":
        return self

    @cached_property
    def posterior(self) -> Posterior | None:
        return posterior(self.likelihood, self.maximum)

    def regular(self, what: str) -> tuple[Maximum, np.ndarray]:
        self._require_interior(what)
        if kinks(self.likelihood.base):
            return self.maximum, np.linalg.inv(self._information_at_kinks)
        return self.maximum, np.eye(len(self.estimate))

    def value(self, quantity: str, given: Any = None, *, bias_corrected: bool = False) -> Any:
        """Return a quantity at the estimate, or with its bias of order 1/N taken off.

        It is a parameter's name, or a formula in the parameters, which may call quantile(p), cdf(x), sf(x),
        pdf(x), hazard(x), mean(), median(), var() and std(). `given` holds one row of covariates, or many.
        """
        every, shape = quantities(self.likelihood, quantity, given)
        found = np.array(
            [each(self.estimate[None])[0] - (self._bias_of(each) if bias_corrected else 0) for each in every]
        )
        if np.isnan(found).any():
            raise IrregularModelError(f"{quantity} has no real value at the estimate.")
        return found.reshape(shape) if shape else float(found[0])

    def _bias_of(self, quantity: Quantity) -> float:
        """Return (ψ_a k₂^a + ψ_ab g^ab/2)/N, by differences along the bias and along a root of g⁻¹."""
        if self.model.discrete and quantity.expression.has(QUANTILE):
            raise UnsupportedError("a count's quantile moves in steps, and has no bias of order 1/N.")
        bias, root = self._bias, self.expected.covariance_root
        moves = _DIFFERENCE * np.vstack([bias, root.T])
        values = quantity(self.estimate + np.vstack([0 * bias, moves, -moves]))
        up, down = np.split((values[1:] - values[0]) / _DIFFERENCE, 2)
        return float((up[0] - down[0]) / 2 + (up[1:] + down[1:]).sum() / (2 * _DIFFERENCE))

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
            return read_only(self.root @ np.linalg.inv(self._information_at_kinks) @ self.root.T)
        return read_only(self.root @ self.root.T)

    @cached_property
    def robust_covariance(self) -> np.ndarray:
        """The sandwich s̄/N, which holds when the model is wrong."""
        self._require_interior("the sandwich covariance")
        objective, point, rows = self.objective, self.maximum.point, self.likelihood.distinct
        left = self.root
        if kinks(base := self.likelihood.base):
            members = extreme_members(self.likelihood, point)
            values = {name: rows.columns[name][0] for name in base.variables}
            points = (
                {base.symbols[name]: exact(float(v)) for name, v in (each | values).items()}
                for each in members
            )
            if not all(score_is_lipschitz(base, each) for each in points):
                self._require_smooth("the sandwich covariance")
            objective = objective.with_whitening(smoothing_width=_SHARP)
            left = left @ np.linalg.inv(-objective.evaluate(point[:, None]).hessian[..., 0])
        scores = left @ objective.scores(point, rows.rows) * np.sqrt(rows.weights)
        return read_only(scores @ scores.T)

    @cached_property
    def sample_bias(self) -> np.ndarray:
        """The sample's own k̄₂: the mean of the resampled estimates is about ω̂ + k̄₂/N."""
        self._require_smooth("the bias")
        return sample_bias(self.likelihood, self.maximum, self.objective, self.root)

    @property
    def bias_corrected(self) -> dict[str, float]:
        """ω̂ - k₂(ω̂)/N, whose bias is of order N⁻² if the model is right."""
        return self._by_name(self._corrected)

    @property
    def _bias(self) -> np.ndarray:
        self._require_smooth("the bias")
        return self.expected.bias

    @cached_property
    def expected(self) -> Expected:
        return Expected(self.likelihood, self.estimate, self.root)

    @cached_property
    def _corrected(self) -> np.ndarray:
        coordinates = unconstrained(self.model)
        point = coordinates.from_parameters(self.estimate - self._bias)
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

    @cached_property
    def _information_at_kinks(self) -> np.ndarray:
        if self.observations.complete:
            return self.expected.white_metric
        scores = self.objective.with_whitening(smoothing_width=_SHARP).scores(
            self.maximum.point, self.likelihood.distinct.rows
        )
        return (scores * self.likelihood.distinct.weights) @ scores.T

    @property
    def geometry(self) -> Any:
        """The model's geometry at the estimate, with the sample's covariates and its stopping time."""
        return self.expected.geometry

    def _require_interior(self, what: str) -> None:
        if edges := hard_boundaries(self.likelihood.base):
            raise IrregularModelError(
                f"the estimate can lie where the support ends ({edges[0]} = 0) and is not asymptotically "
                f"normal, so there is no meaning to {what}. For an interval on an endpoint, "
                "see infogeo.subsample."
            )
        if found := jumps(self.likelihood.base):
            raise IrregularModelError(
                f"the density jumps where {found[0]} = 0, and the estimate is not asymptotically normal, so "
                f"there is no meaning to {what}."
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
    def notes(self) -> list[str]:
        """What a reader of the estimates must know."""
        notes = []
        if (gap := self.maximum.shortfall) > 1e-3:
            notes.append(f"a local maximum: toward an edge of the parameters it levels off {gap:.2g} higher")
        if (gap := self.maximum.passed_over) > 1e-3:
            notes.append(f"the local maximum of most posterior mass: a narrower one is {gap:.2g} higher")
        return notes

    def estimate_lines(self) -> list[str]:
        try:
            errors = self.standard_errors
        except IrregularModelError:
            errors = {}
        width, lines = max(map(len, self.parameters), default=0), []
        for name, value in self.parameters.items():
            error = errors.get(name)
            shown = f"{figures(value, error / 10)} ± {error:.3g}" if error else f"{value:.6g}"
            lines.append(f"{name:<{width}}  {shown}")
        return lines

    def __repr__(self) -> str:
        lines = [*self.estimate_lines(), f"log-likelihood {self.log_likelihood:.10g}", *self.notes]
        return "\n  ".join([f"Fit of {self.heading}", *lines])
