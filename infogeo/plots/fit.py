"""A fit beside its data: probability paper, return levels and quantile residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter
from scipy.special import ndtri

from infogeo.plots.axes import axes_for, finish

_PERCENTS = (50, 10, 90, 1, 99, 0.1, 99.9, 0.01, 99.99, 0.001, 99.999, 5, 20, 30, 70, 2, 95, 80, 0.5, 0.2, 3)
_BAND = {"color": "C0", "alpha": 0.18, "linewidth": 0}
_DATA = {"marker": "o", "linestyle": "", "color": "0.25", "markersize": 4}


@dataclass(frozen=True)
class Quantiles:
    """Shares are of what lies beyond a value, and fall."""

    name: str
    shares: np.ndarray
    curve: np.ndarray
    band_shares: np.ndarray
    band: np.ndarray
    level: float
    values: np.ndarray
    positions: np.ndarray
    logarithmic: bool
    stepped: bool
    title: str


@dataclass(frozen=True)
class Residuals:
    name: str
    across: np.ndarray
    scores: np.ndarray
    censored: np.ndarray
    expected: np.ndarray  # the low end, the median and the high end of each ordered score
    level: float


def _plain_log(axis: Any, low: float, high: float) -> None:
    """Label a logarithmic axis in plain numbers, at 1, 2 and 5 if it is short."""
    plain = FuncFormatter(lambda value, _: f"{value:,.12g}" if 1e-4 <= value < 1e7 else f"{value:.0e}")
    axis.set_major_formatter(plain)
    some = FuncFormatter(
        lambda value, _: plain(value) if f"{value:e}"[0] in ("25" if high > 5 * low else "23456789") else ""
    )
    axis.set_minor_formatter(some if high < 300 * low else NullFormatter())


def _shown(found: Quantiles, logarithmic: bool) -> tuple[float, float]:
    """Return the range of the data and the curve, with as much of the band as leaves those their room."""
    scale, back = (np.log, np.exp) if logarithmic else (np.asarray, np.asarray)
    inner, outer = (
        scale(np.r_[found.curve, found.values]),
        scale(np.clip(found.band, 1e-300 if logarithmic else -np.inf, np.inf)),
    )
    room = np.ptp(inner) or 1.0
    low, high = (
        max(min(outer.min(), inner.min()), inner.min() - room / 4),
        min(max(outer.max(), inner.max()), inner.max() + room / 2),
    )
    return float(back(low - room / 40)), float(back(high + room / 40))


def draw_probability(found: Quantiles, ax: Any) -> Any:
    """The scale of probabilities is the one on which the fitted model is a straight line."""
    result, ((paper,),) = axes_for(ax, 1, 1)
    scores, straight = -ndtri(found.shares), np.log(found.curve) if found.logarithmic else found.curve

    def height(shares: np.ndarray) -> np.ndarray:
        return -ndtri(shares) if found.stepped else np.interp(-ndtri(shares), scores, straight)

    limits = _shown(found, found.logarithmic)
    band = np.clip(
        found.band,
        *(
            np.multiply(limits, [1e-3, 1e3])
            if found.logarithmic
            else np.add(limits, [-9 * np.ptp(limits), 9 * np.ptp(limits)])
        ),
    )
    paper.fill_betweenx(height(found.band_shares), *band, label=f"{found.level:.0%} band", **_BAND)
    paper.plot(found.curve, height(found.shares), color="C0", label="fit")
    paper.plot(found.values, height(found.positions), label="data", **_DATA)
    ticks: dict[float, float] = {}
    for percent in _PERCENTS:
        place, inside = (
            float(height(np.array(1 - percent / 100))),
            found.shares[-1] <= 1 - percent / 100 <= found.shares[0],
        )
        if inside and all(abs(place - other) > np.ptp(height(found.shares)) / 22 for other in ticks.values()):
            ticks[percent] = place
    paper.set_yticks(list(ticks.values()), [f"{percent:g}" for percent in ticks])
    if found.logarithmic:
        paper.set_xscale("log")
        _plain_log(paper.xaxis, *limits)
    paper.set_xlim(limits)
    paper.margins(y=0)
    paper.grid(which="both", color="0.92")
    paper.set_axisbelow(True)
    paper.set_title(found.title, fontsize="medium", parse_math=False)
    finish(paper, found.name, "percent at or below")
    return result


def draw_return_levels(found: Quantiles, ax: Any, rate: float | None = None, threshold: float = 0.0) -> Any:
    result, ((plot,),) = axes_for(ax, 1, 1)
    (low, high), each = _shown(found, False), rate or 1.0
    band = np.clip(found.band, low - 9 * (high - low), high + 9 * (high - low)) + threshold
    plot.fill_between(1 / (each * found.band_shares), *band, label=f"{found.level:.0%} band", **_BAND)
    plot.plot(periods := 1 / (each * found.shares), found.curve + threshold, color="C0", label="fit")
    plot.plot(1 / (each * found.positions), found.values + threshold, label="data", **_DATA)
    plot.set(xscale="log", xlim=(0.9 / each, periods[-1]), ylim=(low + threshold, high + threshold))
    _plain_log(plot.xaxis, 1, periods[-1] * each)
    plot.grid(which="both", color="0.92")
    plot.set_axisbelow(True)
    plot.set_title(found.title, fontsize="medium", parse_math=False)
    finish(plot, f"return period, in {'years' if rate else 'observations'}", found.name)
    return result


def draw_residuals(found: Residuals, ax: Any) -> Any:
    result, ((spread, *beside),) = axes_for(ax, 1)
    order, reach = np.argsort(found.scores), -ndtri((1 - found.level) / 2)
    spread.axhspan(-reach, reach, label=f"{found.level:.0%} of a true model's", **_BAND)
    for normal in beside:
        normal.fill_between(
            found.expected[1], found.expected[0], found.expected[2], label=f"{found.level:.0%} band", **_BAND
        )
        normal.axline((0, 0), slope=1, color="C0")
    for censored, label, fill in ((False, "data", "0.25"), (True, "censored, drawn from its range", "none")):
        if np.any(chosen := found.censored == censored):
            spread.plot(
                found.across[chosen], found.scores[chosen], label=label, markerfacecolor=fill, **_DATA
            )
            for normal in beside:
                normal.plot(
                    found.expected[1][chosen[order]],
                    found.scores[order][chosen[order]],
                    markerfacecolor=fill,
                    **_DATA,
                )
    if found.across.min() > 0 and found.across.max() > 20 * found.across.min() and found.name != "row":
        spread.set_xscale("log")
        _plain_log(spread.xaxis, found.across.min(), found.across.max())
    spread.set_ylim(np.add(spread.get_ylim(), [0, np.ptp(spread.get_ylim()) / 3]))  # room for the legend
    finish(spread, found.name, "quantile residual")
    for normal in beside:
        finish(normal, "normal score", "ordered residual")
    return result
