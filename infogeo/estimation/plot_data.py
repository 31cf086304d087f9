"""The arrays behind a fit's plots: its quantiles with bands, the data's positions, and the residuals."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri

from infogeo.arguments.scalars import confidence_level, generator, one_of
from infogeo.distribution.univariate import Univariate
from infogeo.errors import ArgumentError, UnsupportedError
from infogeo.estimation.fit import Fit
from infogeo.estimation.intervals import confidence_intervals, level_texts
from infogeo.estimation.members import densities_at
from infogeo.estimation.quantity import quantities
from infogeo.estimation.residuals import survival_ranges
from infogeo.estimation.turnbull import turnbull
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.plots.fit import Quantiles, Residuals, draw_probability, draw_residuals, draw_return_levels

KINDS = ("probability", "return-level", "residuals")
_BAND_POINTS, _MOST_ROWS = 17, 3000


def is_binary(model: Model) -> bool:
    return all(domain.integer and domain.high - domain.low == 1 for domain in model.variables.values())


def _members(fit: Fit, columns: Any, rows: int) -> Univariate:
    return Univariate(densities_at(fit.model, columns, fit.estimate, rows))


def _ranges(fit: Fit, seen: Observations) -> np.ndarray:
    return survival_ranges(fit.likelihood, seen, fit.maximum.point[:, None])[:, 0]


def _positions(fit: Fit, member: Univariate) -> tuple[np.ndarray, np.ndarray]:
    """Return values and the share of the data beyond each, as if every row had the member's covariates."""
    seen = fit.likelihood.distinct.thinned(100 * _MOST_ROWS)

    def moved(ends: np.ndarray) -> np.ndarray:
        if not conditions(fit.model):
            return ends
        shares = np.clip(_ranges(fit, Observations(seen.columns, ends)), 1e-15, 1)
        found = member.quantile(np.zeros(shares.size, dtype=int), shares.ravel(), True).reshape(shares.shape)
        return np.where(
            np.isfinite(ends), np.where(ends[0] == ends[1], found[1], np.sort(found, axis=0)), ends
        )

    limits, window = moved(seen.bounds), seen.window if seen.truncation is None else moved(seen.window)
    steps = turnbull(Observations({"x": limits[1]}, limits, window, seen.counts))
    beyond = steps.survival + steps.mass / 2 * ((steps.lower == steps.upper) & (not fit.model.discrete))
    # What lay outside every row's truncation was never seen, so the model supplies its share.
    first, last = member.tail(np.zeros(2, dtype=int), np.array([window[0].min(), window[1].max()]), True)
    beyond = last + (first - last) * beyond
    kept = np.flatnonzero(np.isfinite(steps.upper) & (beyond > 0) & (beyond < 1))
    ranks = np.geomspace(1, max(len(kept), 1), _MOST_ROWS // 2).astype(int)
    kept = kept if len(kept) <= _MOST_ROWS else kept[np.unique(np.r_[ranks - 1, len(kept) - ranks])]
    return steps.upper[kept], beyond[kept]


def _title(row: Mapping[str, Any]) -> str:
    values = {name.removeprefix("[").removesuffix("]"): np.ravel(value)[0] for name, value in row.items()}
    said = ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, '.4g')}"
        for name, value in values.items()
    )
    return textwrap.shorten(f"All rows moved to {said}", 80, placeholder=" …") if row else ""


def quantile_curves(
    fit: Fit, given: Any, level: float, rng: Any, far: bool, name: str, peaks: int | None
) -> Quantiles:
    """Return the fitted quantiles at one row, over the data's range or `far` beyond it."""
    seen = fit.likelihood.distinct
    if given is None and conditions(fit.model):
        given = seen.take(np.argsort(seen.values)[[seen.rows // 2]])
    every, _ = quantities(fit.likelihood, "mean()", given)
    if len(every) != 1:
        raise ArgumentError("a plot is drawn at one row of covariates.")
    member = _members(fit, every[0].row, 1)
    values, beyond = _positions(fit, member)
    never = float(member.tail(np.zeros(1, dtype=int), np.full(1, np.finfo(float).max), True)[0])
    least, most = beyond.min(initial=0.5), beyond.max(initial=0.5)
    least = min(least / 10, 1e-3) if far else 1 - min(2.5 * (1 - least), 1 - least / 2)
    most = 0.9 if far else max(1 - (1 - most) / 3, 0.99)
    scores = np.linspace(logit(most), logit(max(least, 1.01 * never)), 8 * _BAND_POINTS - 7)
    shares = expit(scores)
    texts = level_texts(shares[::8], peaks)
    pooled = len(texts) // _BAND_POINTS
    band = confidence_intervals(fit, texts, level, "both", given, "calibrated", rng, pooled).reshape(-1, 2).T
    curve = member.quantile(np.zeros(len(shares), dtype=int), shares, True)
    positive = bool(
        fixed_ends(fit.model, every[0].row)[0][0] >= 0 and min(curve.min(), values.min(initial=1)) > 0
    )
    stepped = fit.model.discrete or bool(np.any(np.diff(curve) <= 0))
    return Quantiles(
        name,
        shares,
        curve,
        shares[::8],
        band,
        level,
        values,
        beyond,
        positive and not fit.model.discrete,
        stepped,
        _title(given if isinstance(given, Mapping) else every[0].row),
    )


def _residuals(fit: Fit, level: float, rng: np.random.Generator, name: str) -> Residuals:
    """Return Dunn and Smyth's residuals: a count's or a censored row's is drawn from its range."""
    seen = fit.observations.take(fit.observations.spread(_MOST_ROWS))
    high, low = _ranges(fit, seen)
    scores = -ndtri(np.clip(low + (high - low) * rng.random(seen.rows), 1e-15, 1 - 1e-15))
    across, label = np.arange(1.0, seen.rows + 1), "row"
    if conditions(fit.model):
        members, rows = _members(fit, seen.columns, seen.rows), np.arange(seen.rows)
        across = (
            members.means() if fit.model.discrete else members.quantile(rows, np.full(seen.rows, 0.5), False)
        )
        label = f"fitted {'mean' if fit.model.discrete else 'median'} of {name}"
    ranks = np.arange(1, seen.rows + 1)
    expected = ndtri(betaincinv(ranks, ranks[::-1], np.array([[(1 - level) / 2], [0.5], [(1 + level) / 2]])))
    return Residuals(label, across, scores, seen.censored, expected, level)


def picture(
    fit: Fit,
    kind: str,
    ax: Any,
    given: Any,
    level: float,
    rng: Any,
    name: str | None = None,
    rate: float | None = None,
    threshold: float | None = None,
) -> Any:
    """With a yearly `rate` of rows, return periods are in years. Rows may be excesses over a `threshold`."""
    one_of(kind, "kind", KINDS)
    level, rng, name = confidence_level(level), generator(rng), name or next(iter(fit.model.variables))
    if len(fit.model.variables) > 1:
        raise UnsupportedError(
            "these plots are for a model of one variable. A predictive draws each of several."
        )
    if kind != "residuals" and is_binary(fit.model):
        raise UnsupportedError("a variable of two values has no quantiles to draw. Use kind='residuals'.")
    if kind == "residuals":
        return draw_residuals(_residuals(fit, level, rng, name), ax)
    curves = quantile_curves(
        fit,
        given,
        level,
        rng,
        kind == "return-level",
        name,
        fit.size if rate and threshold is not None else None,
    )
    return (
        draw_probability(curves, ax)
        if kind == "probability"
        else draw_return_levels(curves, ax, rate, threshold or 0)
    )
