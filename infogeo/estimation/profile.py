"""Limits of the profile likelihood of any quantity ψ.

The likelihood is maximised with a penalty -K(ψ - target)²/2. Whatever K is, that maximum lies on the profile,
at its own ψ, and the penalty's slope there is the profile's. The target is moved out by Newton's method on
the signed root of the deviance. Where that fails or stops short, the region above the level is searched.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from infogeo.errors import FitError
from infogeo.estimation.change_points import change_points
from infogeo.estimation.continuation import local_maxima
from infogeo.estimation.likelihood_region import Region
from infogeo.estimation.newton import Iterates, Options, Status
from infogeo.estimation.quantity import Quantity, onto_line
from infogeo.estimation.search import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives, Objective, Whitening
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model

_DIFFERENCE = 4e-3  # in standard errors: a quantity from quadrature has about nine digits
_STIFFNESS = 30  # K, in units of the profile's own curvature
_MOST_STEPS, _MOST_FAILURES, _MOST_SPIKES = 120, 12, 4
_LEVEL, _LONG = 1e-4, 4  # a change in log-likelihood, over a step of so many standard errors
# A limit that is further than this does not exist: along the profile, and in a search of the region.
_FARTHEST_LOGARITHMS, _FARTHEST_ERRORS = np.array([200, 12.0]), np.array([1e9, 1e6])


@dataclass(frozen=True)
class Differenced:
    """A function of k combinations y = `onto`·φ, which `moves` change by one each, with its derivatives."""

    function: Callable[[np.ndarray], np.ndarray]
    onto: np.ndarray
    moves: np.ndarray

    @cached_property
    def _steps(self) -> np.ndarray:
        """No step, and then each way along the k axes and along their pairs."""
        unit = np.eye(len(self.onto))
        ways = np.column_stack([unit, *map(sum, combinations(unit, 2))])
        return _DIFFERENCE * self.moves @ np.column_stack([np.zeros(len(unit)), ways, -ways])

    def __call__(self, points: np.ndarray, basis: np.ndarray) -> Derivatives:
        k, steps = len(self.onto), self._steps
        values = self.function((points[:, None] + steps[..., None]).reshape(len(points), -1)).reshape(
            -1, points.shape[1]
        )
        up, down = np.split(values[1:] - values[0], 2)
        second, hessian = (up + down) / _DIFFERENCE**2, np.empty((k, k, points.shape[1]))
        hessian[range(k), range(k)] = second[:k]
        for (a, b), both in zip(combinations(range(k), 2), second[k:], strict=True):
            hessian[a, b] = hessian[b, a] = (both - second[a] - second[b]) / 2
        turn = self.onto @ basis
        gradient = turn.T @ (up - down)[:k] / (2 * _DIFFERENCE)
        return Derivatives(
            values[0], 0 * values[0], gradient, np.einsum("ai,ajt->ijt", turn, turn.T @ hessian)
        )


def differenced(
    quantity: Quantity, function: Callable[[np.ndarray], np.ndarray], basis: np.ndarray
) -> Differenced:
    """Return a function of the quantity, to be differenced in steps that suit the errors in this basis."""
    spanned = quantity.directions @ basis
    _, sizes, right = np.linalg.svd(
        spanned / np.linalg.norm(spanned, axis=1, keepdims=True), full_matrices=False
    )
    right = right[sizes > 1e-12]
    return Differenced(function, np.linalg.solve(basis.T, right.T).T, basis @ right.T)


@dataclass(frozen=True)
class Restriction:
    """The penalty that holds a quantity near a target."""

    quantity: Differenced
    target: float
    stiffness: float

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        found = self.quantity(points, whitening.basis)
        pull = self.stiffness * (self.target - found.value)
        value, noise = -(pull**2) / (2 * self.stiffness), 1e-9 * np.abs(pull) / np.sqrt(self.stiffness)
        if not derivatives:
            return Derivatives(value, noise)
        curvature = pull * found.hessian - self.stiffness * found.gradient * found.gradient[:, None]
        return Derivatives(value, noise, pull * found.gradient, curvature)


def _restricted_fit(model: Model, restricted: Objective, starts: np.ndarray) -> Iterates:
    """Return the maximum from the better of the starts."""
    tried = restricted.evaluate(starts)
    best = [np.nan_to_num(tried.value, nan=-np.inf).argmax()]
    options = Options(unconstrained(model).longest_steps, tolerance=1e-5, level=1e-7, iterations=60)
    known = Derivatives(*[each[..., best] for each in tried])
    return local_maxima(model, restricted, starts[:, best], np.zeros(1, dtype=int), options, known)


def _followed(
    region: Region, psi: Differenced, local: Derivatives, farthest: float, half_turns: np.ndarray
) -> float | None:
    """Return the greatest ψ in the region, ∞ if it has none, or None if the profile cannot be followed."""
    objective, maximum, wanted = region.objective, region.maximum, np.sqrt(2 * region.fall)
    point, error = maximum.point[:, None], float(np.linalg.norm(local.gradient))
    top, start = objective.evaluate(point, derivatives=False).value[0], local.value[0]
    value, reached, slope, longest = start, 0.0, 1 / error, 2.2 * error
    tangent, failures, spikes, level, receding = maximum.basis @ local.gradient / error**2, 0, 0, False, False
    for _ in range(_MOST_STEPS):
        step = float(np.clip((wanted - reached) / slope if slope > 0 else np.inf, -longest, longest))
        if abs(wanted - reached) < 3e-4 and slope > 0:
            # Newton's method stops short on a curved ridge toward a limit, and at a change point's own peaks.
            short = change_points(region.likelihood) or (receding and region.curved)
            return max(value + step, region.greatest(psi.function, error)[0] if short else -np.inf)
        stiffness = _STIFFNESS * max(slope, 1 / longest) ** 2
        target = value + step + max(slope, 0) * (reached + slope * step) / stiffness
        restricted = replace(objective, penalties=(Restriction(psi, target, stiffness),))
        points, (height,), (status,) = _restricted_fit(
            region.likelihood.model, restricted, point + tangent * step * np.array([1, 0])
        )
        new, fall = psi.function(points)[0], top - objective.evaluate(points, derivatives=False).value[0]
        failed = status > Status.LEVELS_OFF or not np.isfinite(new + fall)
        if level and reached < wanted and (failed or new - value < step / 4) and not fall > region.fall:
            return np.inf  # it has levelled off, as far as doubles can follow it
        if failed:
            # It grows without bound on this side, unless a shorter step keeps clear of the spike.
            spikes += bool(status == Status.NO_MAXIMUM and height > top - region.fall + 1e-3 and fall < 0)
            if spikes > _MOST_SPIKES:
                return np.inf
            longest, failures = abs(step) / 3, failures + 1
            if failures > _MOST_FAILURES:
                break
            continue
        level = abs(fall - reached**2 / 2) < _LEVEL and new - value > max(_LONG * error, (value - start) / 3)
        tangent, reached = (points - point) / (new - value), float(np.sqrt(2 * max(fall, 0)))
        point, value, longest, receding = (
            points,
            new,
            max(longest, 2 * abs(step)),
            status == Status.LEVELS_OFF,
        )
        slope = stiffness * (target - value) / max(reached, 1e-3)
        if reached < wanted and (
            value - start > farthest or (abs(point.T - maximum.point) > half_turns).any()
        ):
            return np.inf
    level = reached < wanted and reached * slope * (value - start) < 1e-3 * (wanted**2 - reached**2)
    return np.inf if level else None


@np.errstate(all="ignore")
def profile_limit(likelihood: Likelihood, maximum: Maximum, quantity: Quantity, root: float) -> float:
    """Return the value at which the signed root of the deviance is `root`, or else the quantity's limit."""
    sign, limits, (forward, backward) = np.sign(root), quantity.limits, onto_line(*quantity.limits)
    psi = differenced(
        quantity, lambda points: sign * forward(quantity.at_points(points, strict=False)), maximum.basis
    )
    local = psi(maximum.point[:, None], maximum.basis)
    if not (np.isfinite(start := local.value[0]) and (error := float(np.linalg.norm(local.gradient))) > 0):
        raise FitError(
            "the quantity is at its own limit at the estimate, and has no profile. Use method='calibrated'."
        )
    half_turns = np.full(len(maximum.point), np.inf)  # of the angles that the quantity depends on
    for index, (_, period) in unconstrained(likelihood.model).turns.items():
        half_turns[index] = period / 2 if quantity.directions[:, index].any() else np.inf
    objective = likelihood.objective(maximum.point).with_whitening(basis=maximum.basis)
    region = Region(likelihood, objective, maximum, root**2 / 2)
    farthest, enough = error * _FARTHEST_ERRORS if np.isinf(limits).all() else _FARTHEST_LOGARITHMS
    if (value := _followed(region, psi, local, farthest, half_turns)) is None:
        value, sure = region.greatest(psi.function, error, start + enough)
        if not sure:
            raise FitError(
                "the profile likelihood could not be followed to its limit. Use method='calibrated'."
            )
    return limits[int(sign > 0)] if value == np.inf else float(backward(sign * value))
