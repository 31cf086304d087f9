"""Draws in several variables, by rejection from an envelope that is fitted to the density.

Each variable is mapped onto the whole line, given those before it, and an integer is spread over its cell.
There the envelope is a mixture of Student's t, some with very heavy tails, moved and shaped by importance
sampling. The same weights check that it has found all the mass. Where the mass lies along a curve, as for y
near b·x with x positive, a variable is measured from one of its breakpoints, which straightens the curve.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
from scipy import special

from infogeo.distribution.mixture import Mixture
from infogeo.errors import PrecisionError
from infogeo.quadrature.integrand import DensityBatch, ends_and_breakpoints
from infogeo.quadrature.mode import locate

_FREEDOMS, _SHARES = np.array([8.0, 2.0, 0.4]), np.array([0.75, 0.2, 0.05])
_PILOT = 1000  # points for each variable
_MOST_ROUNDS = 300
_BLOCK = 2**15
_RAREST = 1e-4  # the least share of proposals that must be accepted
_GOOD_RATE, _MOST_ANCHORINGS = 0.1, 16


def _from_line(v: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the point between the ends, and log dx/dv."""
    above, below = np.isfinite(low), np.isfinite(high)
    if not (above.any() or below.any()):
        return v, np.zeros(len(v))
    width, near = high - low, special.expit(-np.abs(v))
    between = np.where(v < 0, low + width * near, high - width * near)
    x = np.select([above & below, above, below], [between, low + np.exp(v), high - np.exp(v)], v)
    return x, np.select([above & below, above | below], [np.log(width * near * (1 - near)), v], 0.0)


def _to_line(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the place on the line of a point between the ends, and zero for any other."""
    above, below = np.isfinite(low), np.isfinite(high)
    v = np.where(above, np.log(x - low), 0) - np.where(below, np.log(high - x), 0)
    return np.nan_to_num(np.where(above | below, v, x), posinf=0, neginf=0)


@dataclass(frozen=True)
class Envelope:
    """The proposal v = centre + root · t for one row of covariates. No log p/q was seen above `bound`."""

    source: Mixture
    given: Mapping[str, float]
    centre: np.ndarray
    root: np.ndarray
    bound: float = np.inf
    log_mass: float = 0.0
    anchors: tuple[tuple[str, int], ...] = ()  # variables, each with the breakpoint that it is measured from

    @property
    def rate(self) -> float:
        """The share of proposals that are accepted."""
        return float(np.exp(self.log_mass - self.bound))

    def target(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variables at d × n points of the line, and the log-density there."""
        columns, stretch = {name: np.full(v.shape[1], value) for name, value in self.given.items()}, 0.0
        for (name, domain), line in zip(self.source.model.variables.items(), v, strict=True):
            low, high = self.source.ends(name, columns, len(line))
            if (anchor := dict(self.anchors).get(name)) is not None:
                line = line + _to_line(
                    _breakpoints(self.source, name, columns)[:, anchor], low, high + domain.integer
                )
            x, slope = _from_line(line, low, high + domain.integer)
            columns[name], stretch = np.floor(x) if domain.integer else x, stretch + slope
        x = np.array([columns[name] for name in self.source.model.variables])
        logs, tame = np.full(v.shape[1], -np.inf), (np.abs(x) < 1e100).all(axis=0)
        logs[tame] = self.source.log_density({name: column[tame] for name, column in columns.items()})
        return x, np.where(logs + stretch < np.inf, logs + stretch, -np.inf)

    def weigh(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variables for d × n standard proposals, and log p/q."""
        d, nu = len(t), _FREEDOMS[:, None]
        heights = _SHARES[:, None] * special.poch(nu / 2, d / 2) / (nu * np.pi) ** (d / 2)
        proposal = np.log((heights * (1 + (t * t).sum(axis=0) / nu) ** (-(nu + d) / 2)).sum(axis=0))
        x, logs = self.target(self.centre[:, None] + self.root @ t)
        return x, np.where(logs > -np.inf, logs - proposal + np.linalg.slogdet(self.root)[1], -np.inf)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return d × count draws. If the bound proves too low, those accepted are thinned to the new one."""
        bound, held, points, heights = self.bound, 0, [], []
        with np.errstate(all="ignore"):
            while held < count:
                if (rate := np.exp(self.log_mass - bound)) < _RAREST:
                    raise PrecisionError(_LOST)
                size = int(min(1.1 * (count - held) / rate + 20, _BLOCK))
                x, ratios = self.weigh(_proposals(len(self.centre), size, rng))
                height = ratios + rng.exponential(size=size)
                points.append(x[:, height > bound])
                heights.append(height[height > bound])
                held += len(heights[-1])
                if ratios.max() > bound:
                    bound = ratios.max()
                    held = sum(int((height > bound).sum()) for height in heights)
        return np.hstack(points)[:, np.concatenate(heights) > bound][:, :count]


_LOST = (
    "the joint density cannot be followed: it has modes far apart, a pole, or a total mass other than 1. "
    "Check its normalising constant. The nonparametric bootstrap's pdf needs none of this."
)


def _breakpoints(source: Mixture, name: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return rows × breakpoints of the central member, given the earlier variables."""
    return ends_and_breakpoints(source.model, name, columns, list(source.members[0]))[2]


def _anchorings(source: Mixture, given: Mapping[str, float]) -> Iterator[tuple[tuple[str, int], ...]]:
    """Yield no anchors, then the choices among the breakpoints that move with earlier variables."""
    yield ()
    names, choices = list(source.model.variables), []
    trial = np.random.default_rng(0).random((len(names), 8))
    columns = dict(zip(names, trial, strict=True)) | {name: np.full(8, x) for name, x in given.items()}
    for name in names[1:]:
        moving = np.flatnonzero(np.ptp(_breakpoints(source, name, columns), axis=0) > 0)
        choices.append([*[(name, int(index)) for index in moving], None])
    yield from islice(
        filter(None, (tuple(filter(None, each)) for each in product(*choices))), _MOST_ANCHORINGS
    )


def _proposals(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    nu = _FREEDOMS[np.searchsorted(np.cumsum(_SHARES[:-1]), rng.random(count))]
    return rng.standard_normal((dimension, count)) * np.sqrt(nu / np.maximum(rng.chisquare(nu), 1e-60))


def proposals_at(u: np.ndarray) -> np.ndarray:
    """Return d × n standard proposals for (d + 2) × n uniforms."""
    nu = _FREEDOMS[np.searchsorted(np.cumsum(_SHARES[:-1]), u[-1])]
    return special.ndtri(u[1:-1]) * np.sqrt(nu / (2 * special.gammaincinv(nu / 2, u[0])))


def _along_axes(guess: Envelope) -> Envelope:
    """Return the envelope after searching each axis in turn, over all its decades."""
    centre, scale, whole = guess.centre.copy(), np.ones(len(guess.centre)), np.full(1, np.inf)
    for axis in [*range(len(centre))] * 2:

        def along(_: np.ndarray, v: np.ndarray, axis: int = axis) -> np.ndarray:
            return guess.target(np.where(np.arange(len(centre))[:, None] == axis, v, centre[:, None]))[1][
                None
            ]

        sinh_map = locate(DensityBatch(along, along, -whole, whole, np.zeros((1, 1)), False, False))
        if 0 < sinh_map.scale[0] < 1e100:
            centre[axis], scale[axis] = sinh_map.centre[0], sinh_map.scale[0]
    return replace(guess, centre=centre, root=np.diag(scale))


def tempered(ratios: np.ndarray, least: float) -> tuple[np.ndarray, bool]:
    """Return weights flattened until they count as `least` points, and whether they needed no flattening."""
    for power in 0.5 ** np.arange(200):
        weights = special.softmax(power * ratios)
        if weights @ weights * least < 1:
            break
    return weights, power == 1


def _adapted(fitted: Envelope, t: np.ndarray) -> Envelope:
    d, settled = len(t), 0
    discount = (_FREEDOMS[0] + d) / (_FREEDOMS[0] + (t * t).sum(axis=0))  # Student's t discounts far points
    for _ in range(_MOST_ROUNDS):
        ratios = fitted.weigh(t)[1]
        if not (seen := np.isfinite(ratios)).any():
            break
        weights, plain = tempered(ratios, seen.sum() / 20)
        weights = weights * discount / (weights @ discount)
        shift = t @ weights
        spread = (t - shift[:, None]) * weights @ (t - shift[:, None]).T + (not plain) * np.outer(
            shift, shift
        )
        root = fitted.root @ np.linalg.cholesky(spread + 1e-3 * np.eye(d))
        fitted = replace(fitted, centre=fitted.centre + fitted.root @ shift, root=root)
        if (settled := settled + plain) == 3:
            break
    return fitted


def _fitted(source: Mixture, given: Mapping[str, float], anchors: tuple[tuple[str, int], ...]) -> Envelope:
    """Return an envelope, whose bound is infinite if it did not find all the mass."""
    d, rng = len(source.model.variables), np.random.default_rng(0)
    central = Mixture(source.model, source.members[:1], np.ones(1))
    t = _proposals(d, _PILOT * d, rng)
    fitted = _adapted(_along_axes(Envelope(central, given, np.zeros(d), np.eye(d), anchors=anchors)), t)
    if len(source.weights) > 1 or source.log_factor:
        fitted = _adapted(replace(fitted, source=source), t)
    ratios = fitted.weigh(_proposals(d, 4 * _PILOT * d, rng))[1]
    mass, error = np.exp(ratios).mean(), np.exp(ratios).std() / np.sqrt(len(ratios))
    if not (error < 0.1 * mass and (abs(mass - 1) < 5 * error or (source.log_factor and mass > 1))):
        return fitted
    return replace(fitted, bound=ratios.max() + 0.1, log_mass=np.log(mass))


@np.errstate(all="ignore")
def envelope(source: Mixture, given: Mapping[str, float]) -> Envelope:
    """Return the envelope of a mixture at one row of covariates. It depends on no seed."""
    central, tried = Mixture(source.model, source.members[:1], np.ones(1)), []
    for anchors in _anchorings(central, given):
        tried.append(_fitted(central, given, anchors))
        if tried[-1].rate > _GOOD_RATE:
            break
    best = max(tried, key=lambda each: each.rate)
    if len(source.weights) > 1 or source.log_factor:
        best = _fitted(source, given, best.anchors)
    if not best.rate:
        raise PrecisionError(_LOST)
    return best
