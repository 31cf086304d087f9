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
from infogeo.estimation.newton import Options, Status
from infogeo.estimation.quantity import Quantity, onto_line
from infogeo.estimation.search import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives, Whitening
from infogeo.likelihood.unconstrained import unconstrained

_DIFFERENCE = 4e-3  # in standard errors: a quantity from quadrature has about nine digits
_STIFFNESS = 30  # K, in units of the profile's own curvature
_MOST_STEPS, _MOST_FAILURES, _MOST_SPIKES = 120, 12, 4
_SEARCHED_LOGARITHM, _SEARCHED_ERRORS = 12.0, 1e6  # the same, for a search with no derivatives
_LEVEL, _LONG = 1e-4, 4  # a change in log-likelihood, over a step of so many standard errors
_FARTHEST_LOGARITHM, _FARTHEST_ERRORS = 200.0, 1e9  # a limit that is further still does not exist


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


@np.errstate(all="ignore")
def profile_limit(likelihood: Likelihood, maximum: Maximum, quantity: Quantity, root: float) -> float:
    """Return the value at which the signed root of the deviance is `root`, or else the quantity's limit."""
    model, sign, wanted, first = likelihood.model, np.sign(root), abs(root), np.zeros(1, dtype=int)
    coordinates, limits = unconstrained(model), quantity.limits
    forward, backward = onto_line(*limits)

    def end_at(value: float) -> float:
        return limits[int(sign > 0)] if value == np.inf else float(backward(sign * value))

    half_turns = np.full(len(maximum.point), np.inf)  # of the angles that the quantity depends on
    for index, (_, period) in coordinates.turns.items():
        half_turns[index] = period / 2 if quantity.directions[:, index].any() else np.inf
    psi = differenced(
        quantity, lambda points: sign * forward(quantity.at_points(points, strict=False)), maximum.basis
    )
    objective = likelihood.objective(maximum.point).with_whitening(basis=maximum.basis)
    point = maximum.point[:, None]
    top, local = objective.evaluate(point, derivatives=False).value[0], psi(point, maximum.basis)
    start = value = local.value[0]
    error = float(np.linalg.norm(local.gradient))
    if not (np.isfinite(start) and error > 0):
        raise FitError(
            "the quantity is at its own limit at the estimate, and has no profile. Use method='calibrated'."
        )
    farthest = _FARTHEST_ERRORS * error if np.isinf(limits).all() else _FARTHEST_LOGARITHM
    tangent, reached, slope, longest, failures = (
        maximum.basis @ local.gradient / error**2,
        0.0,
        1 / error,
        2.2 * error,
        0,
    )
    options = Options(coordinates.longest_steps, tolerance=1e-5, level=1e-7, iterations=60)
    region, level, receding, spikes = Region(likelihood, objective, maximum, wanted**2 / 2), False, False, 0
    for _ in range(_MOST_STEPS):
        step = float(np.clip((wanted - reached) / slope if slope > 0 else np.inf, -longest, longest))
        if abs(wanted - reached) < 3e-4 and slope > 0:
            # Newton's method stops short on a curved ridge toward a limit, and at a change point's own peaks.
            short = change_points(likelihood) or (receding and region.curved)
            return end_at(max(value + step, region.greatest(psi.function, error)[0] if short else -np.inf))
        stiffness = _STIFFNESS * max(slope, 1 / longest) ** 2
        target = value + step + max(slope, 0) * (reached + slope * step) / stiffness
        restricted = replace(objective, penalties=(Restriction(psi, target, stiffness),))
        starts = point + tangent * step * np.array([1, 0])
        tried = restricted.evaluate(starts)
        best = [np.nan_to_num(tried.value, nan=-np.inf).argmax()]
        known = Derivatives(*[each[..., best] for each in tried])
        found = local_maxima(model, restricted, starts[:, best], first, options, known)
        new = psi.function(found.points)[0]
        fall = top - objective.evaluate(found.points, derivatives=False).value[0]
        failed = found.statuses[0] > Status.LEVELS_OFF or not np.isfinite(new + fall)
        if level and (failed or new - value < step / 4) and not fall > wanted**2 / 2:
            return end_at(np.inf)  # it has levelled off, as far as doubles can follow it
        if failed:
            # It grows without bound on this side, unless a shorter step keeps clear of the spike.
            spikes += bool(
                found.statuses[0] == Status.NO_MAXIMUM
                and found.values[0] > top - wanted**2 / 2 + 1e-3
                and fall < 0
            )
            if spikes > _MOST_SPIKES:
                return end_at(np.inf)
            longest, failures = abs(step) / 3, failures + 1
            if failures > _MOST_FAILURES:
                break
            continue
        level = abs(fall - reached**2 / 2) < _LEVEL and new - value > max(_LONG * error, (value - start) / 3)
        tangent, reached = (found.points - point) / (new - value), float(np.sqrt(2 * max(fall, 0)))
        receding = found.statuses[0] == Status.LEVELS_OFF
        point, value, longest = found.points, new, max(longest, 2 * abs(step))
        slope = stiffness * (target - value) / max(reached, 1e-3)
        if reached < wanted and (
            value - start > farthest or (np.abs(point.T - maximum.point) > half_turns).any()
        ):
            return end_at(np.inf)
    if reached < wanted and reached * slope * (value - start) < 1e-3 * (wanted**2 - reached**2):
        return end_at(np.inf)
    enough = start + (_SEARCHED_ERRORS * error if np.isinf(limits).all() else _SEARCHED_LOGARITHM)
    value, whole = region.greatest(psi.function, error, enough)
    if whole:
        return end_at(value)
    raise FitError("the profile likelihood could not be followed to its limit. Use method='calibrated'.")
