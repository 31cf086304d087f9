"""A change of coordinates that straightens a posterior's thin, curved ridge.

The data fix the probability below their middle value far better than any one parameter. So a rate inside a
power, or a location on the way to a limit of the model, must follow the other coordinates along an
exponential curve, which no mixture of Student laws can. It is measured instead from where it keeps that
probability, in units of the ridge's width there. In a regression, all its coefficients may be.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from infogeo.estimation.balances import Balance, across_design, at_middle
from infogeo.estimation.shifts import shifts
from infogeo.estimation.support_limits import SupportLimits, Threshold
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import unconstrained

_WIDEST = 1.5  # a first standard deviation in a logarithmic coordinate, however flat the likelihood is
_THIN = 2.0  # along a ridge, some bounded parameter's error is so many times that with the others known
_CHECKED, _REACH = 256, 30  # points, out to so many standard errors
_PLAUSIBLE = 8  # below the centre's log-likelihood
# Least ratios of plausible points: the curve's to the plane's, and a whole predictor's to a coefficient's.
_GAIN, _WHOLE_GAIN = 1.04, 1.15
_TOLERANCE = 0.01  # of a root, in widths of the ridge


def narrowed(basis: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
    """Return a whitening basis under which these coordinates have moderate standard errors."""
    weak = basis[logarithmic] / _WIDEST
    values, vectors = np.linalg.eigh(np.eye(len(basis)) + weak.T @ weak)
    return basis @ (vectors / np.sqrt(np.maximum(values, 1)) @ vectors.T)


@dataclass(frozen=True)
class Ridge:
    """The curve on which each balance is 0. The `coordinates`, one for each, follow the others along it."""

    coordinates: list[int]
    balances: list[Balance]
    centre: np.ndarray
    basis: np.ndarray
    threshold: Threshold | None
    _last: list[np.ndarray] = field(default_factory=list)  # a sampler asks for the same points several times

    @cached_property
    def slopes(self) -> np.ndarray:
        """The balances' gradients at the centre, as rows."""
        return np.hstack([each.gradient(self.centre[:, None]) for each in self.balances]).T

    @cached_property
    def _directions(self) -> np.ndarray:
        """As columns, the moves of the coordinates that each change one balance, by 1 at the centre."""
        own = np.eye(len(self.centre))[:, self.coordinates]
        return own @ np.linalg.pinv(self.slopes @ own, rtol=0)

    def _to_curve(self, which: int, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the steps to a balance's root, if any, and the ridge's width there over the centre's."""
        from scipy.optimize.elementwise import bracket_root, find_root

        balance, direction = self.balances[which], self._directions[:, [which]]
        width = np.linalg.norm(self.slopes[which] @ self.basis)

        def excess(steps: np.ndarray, places: np.ndarray) -> np.ndarray:
            found = balance.excess(feet[:, places.ravel()] + direction * width * steps.ravel()) / width
            return np.arcsinh(found.clip(-1e5, 1e5)).reshape(steps.shape)

        places = (np.arange(feet.shape[1]),)
        bracket = bracket_root(excess, -2.0, 2.0, factor=4, args=places, maxiter=8).bracket
        roots = find_root(excess, bracket, args=places, tolerances={"fatol": _TOLERANCE}, maxiter=40)
        steps = np.where(roots.success, roots.x * width, 0)
        stretch = 1 / (direction[:, 0] @ balance.gradient(feet + direction * steps))
        return steps, np.where(roots.success & (stretch > 0) & (stretch < np.inf), stretch, 1)

    def bent(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points that lie to the curve as these do to its tangent, and log det of that map."""
        if not self._last or not np.array_equal(self._last[0], points):
            offsets, log_slope = self.slopes @ (points - self.centre[:, None]), np.zeros(1)
            feet = points - self._directions @ offsets
            if self.threshold:
                feet[self.threshold.coordinate], log_slope = self.threshold.logarithmic(points)
            steps, stretch = np.stack([self._to_curve(which, feet) for which in range(len(offsets))], axis=1)
            moved = feet + self._directions @ (steps + offsets * stretch)
            self._last[:] = points, moved, log_slope + np.log(stretch).sum(axis=0)
        return self._last[1], self._last[2]


def _candidates(
    likelihood: Likelihood, centre: np.ndarray, basis: np.ndarray, limits: SupportLimits | None
) -> list[Ridge]:
    """Return the ridges along a shift, along the end of a moving support, and along a whole predictor."""
    shifting, threshold = shifts(likelihood, centre).nearest, limits and limits.threshold(centre)
    ends = [own for own in shifting if limits and own == limits.coordinate]
    others = [own for own in shifting if own not in ends][:1]
    if not ends + others:
        return []
    bounded = np.isfinite(unconstrained(likelihood.model).longest_steps)
    bounded[(others + ends)[0]] = False  # a rate's logarithm may well have a standard error of 100
    basis, middle = narrowed(basis, bounded), at_middle(likelihood, centre)
    found = [
        Ridge([own], [middle], centre, basis, None if own in ends else threshold) for own in others + ends
    ]
    names = [name.partition(":")[0] for name in likelihood.model.parameters]
    whole = [own for own, name in enumerate(names) if name == names[(others + ends)[0]]]
    if len(whole) > 1 and (balances := across_design(likelihood, centre, whole)):
        found.append(Ridge(whole, balances, centre, basis, None))
    return found


def curved_ridge(
    objective: Objective,
    likelihood: Likelihood,
    centre: np.ndarray,
    basis: np.ndarray,
    limits: SupportLimits | None,
    at_maximum: bool,
) -> Ridge | None:
    """Return the ridge that the likelihood follows furthest, if that is further than a straight one.

    The curvature at a maximum shows whether there may be one. That at another centre does not.
    """
    m, bounded = len(centre), np.isfinite(unconstrained(likelihood.model).longest_steps)
    widths = 1 / np.linalg.norm(np.linalg.inv(basis), axis=0)  # of each coordinate, with the others known
    if at_maximum and not np.any((np.linalg.norm(basis, axis=1) > _THIN * widths)[bounded]):
        return None
    least = objective.evaluate(centre[:, None], derivatives=False).value - _PLAUSIBLE

    def plausible(points: np.ndarray) -> int:
        if limits and limits.jumps:  # the curve keeps the median, and so crosses such an end
            moves = limits.squeezed(points, widths[limits.coordinate])[0]
            points = points + np.outer(np.eye(m)[limits.coordinate], moves)
        return int(np.sum(objective.evaluate(points, derivatives=False).value > least))

    # With two coordinates, a ridge that is straight for three standard errors needs no more.
    axis = basis @ np.linalg.svd(basis).Vh[0]
    if m == 2 and plausible(centre[:, None] + np.outer(axis, [-3, 3])) == 2:
        return None
    if not (ridges := _candidates(likelihood, centre, basis, limits)):
        return None
    steps = np.random.default_rng(0).standard_normal((m, _CHECKED)) * np.geomspace(1, _REACH, _CHECKED)
    across = np.linalg.qr((ridges[-1].slopes @ (basis := ridges[0].basis)).T).Q
    plane = centre[:, None] + basis @ (steps - across @ across.T @ steps)
    # Each further coordinate costs a root for every draw.
    counts = [plausible(each.bent(plane)[0]) / _WHOLE_GAIN ** (len(each.coordinates) > 1) for each in ridges]
    return ridges[np.argmax(counts)] if max(counts) > _GAIN * plausible(plane) else None
