"""Predictive distributions beside their data: the body on the left, and the tail on the right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from infogeo.plots.axes import axes_for, finish

_STYLES = ({"color": "0.25", "linestyle": "--"}, {"color": "C0", "linestyle": "-"})
_DATA = "0.6"
_MOST_MARKS = 2000


@dataclass(frozen=True)
class Curves:
    body: np.ndarray
    density: np.ndarray
    tail: np.ndarray
    survival: np.ndarray


@dataclass(frozen=True)
class Recorded:
    """The data, and the nonparametric estimate of their survival function at its steps."""

    values: np.ndarray
    counts: np.ndarray
    censored: np.ndarray | None  # None where the values are a plain sample
    steps: np.ndarray
    survival: np.ndarray


@dataclass(frozen=True)
class Panel:
    """One variable, with the curves of each distribution by its label."""

    name: str
    integer: bool
    data: Recorded | None
    curves: Mapping[str, Curves]
    linear_width: float | None = None  # a heavy tail is drawn on a logarithmic axis beyond this


@dataclass(frozen=True)
class Band:
    """A prediction along a covariate. A binary variable has its probability alone."""

    at: np.ndarray
    centre: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None = None
    far: np.ndarray | None = None


def _body(ax: Any, panel: Panel) -> None:
    x, data = next(iter(panel.curves.values())).body, panel.data
    if data and data.censored is not None:  # a histogram would count the censored rows as failures
        for chosen, mark, label in ((~data.censored, "|", "observed"), (data.censored, ">", "censored")):
            shown = np.unique(data.values[chosen])[:: 1 + chosen.sum() // _MOST_MARKS]
            height = np.full(len(shown), 0.03 if mark == "|" else 0.07)
            ax.plot(
                shown,
                height,
                mark,
                color=_DATA,
                markersize=5,
                label=label if len(shown) else None,
                transform=ax.get_xaxis_transform(),
            )
    elif data:
        edges = np.linspace(x[0], x[-1], int(np.clip(2.5 * np.sqrt(len(data.values)), 8, 60)))
        if panel.integer:
            edges = np.arange(x[0], x[-1] + 2, np.ceil((x[-1] - x[0] + 1) / 40)) - 0.5
        heights = np.histogram(data.values, edges, weights=data.counts)[0] / (
            data.counts.sum() * np.diff(edges)
        )
        ax.stairs(heights, edges, fill=True, color="0.85", label="data")
    for (label, curves), style in zip(panel.curves.items(), _STYLES, strict=False):
        mark = "o" if panel.integer and len(x) < 60 else ""
        ax.plot(curves.body, curves.density, marker=mark, markersize=4, label=label, **style)
    # A pole at an end is cut off a little above the rest.
    top = np.interp(np.linspace(x[0], x[-1], 50)[1:-1], curves.body, curves.density).max()
    ax.set_ylim(0, ax.get_ylim()[1] if panel.integer else min(ax.get_ylim()[1], 3 * top))
    ax.locator_params(axis="x", integer=panel.integer)
    finish(ax, panel.name, "probability" if panel.integer else "density")


def _tail(ax: Any, panel: Panel) -> None:
    x = next(iter(panel.curves.values())).tail
    if panel.data:
        at, beyond = panel.data.steps, panel.data.survival
        ranks = np.unique(np.geomspace(1, len(at), _MOST_MARKS).round().astype(int))
        shown = (len(at) - ranks)[(beyond[-ranks] > 0) & (at[-ranks] >= x[0])]
        ax.plot(at[shown], beyond[shown], "o", color=_DATA, markersize=4, label="data")
    for (label, curves), style in zip(panel.curves.items(), _STYLES, strict=False):
        shown = np.where(curves.survival > 0, curves.survival, np.nan)
        ax.plot(
            curves.tail, shown, drawstyle="steps-post" if panel.integer else "default", label=label, **style
        )
    ax.set_yscale("log" if curves.survival.min() < 0.05 else "linear")
    ax.locator_params(axis="x", integer=panel.integer)
    if panel.linear_width and x[0] > 0:
        ax.set_xscale("log")
    elif panel.linear_width:
        ax.set_xscale("symlog", linthresh=10 ** np.round(np.log10(panel.linear_width)))
    finish(ax, panel.name, "probability of exceeding")


def draw_distributions(panels: list[Panel], ax: Any) -> Any:
    """Draw a row for each variable."""
    result, grid = axes_for(ax, len(panels))
    for axes, panel in zip(grid, panels, strict=False):
        for one, draw in zip(axes, (_body, _tail), strict=False):
            draw(one, panel)
    return result


def draw_bands(
    bands: Mapping[str, Band], data: tuple[np.ndarray, np.ndarray], labels: tuple[str, str], ax: Any
) -> Any:
    """Draw each prediction with its 95% interval, beside a far quantile or the probability as odds."""
    result, ((main, *beside),) = axes_for(ax, 1)
    main.plot(*data, "o", color=_DATA, markersize=4, label="data")
    for (label, band), style in zip(bands.items(), _STYLES, strict=False):
        main.plot(band.at, band.centre, label=label, **style)
        for end in band.interval or ():
            main.plot(band.at, end, linewidth=0.8, **style)
        for one in beside:
            far = np.clip(band.centre, 1e-12, 1 - 1e-12) if band.far is None else band.far
            one.plot(band.at, far, label=label, **style)
    binary = band.far is None
    wide = (
        not binary
        and min(band.centre.min(), data[1].min()) > 0
        and band.centre.max() > 20 * band.centre.min()
    )
    main.set_yscale("log" if wide else "linear")
    finish(main, labels[0], f"mean of {labels[1]}" if binary else f"{labels[1]}, with its 95% interval")
    for one in beside:
        one.set_yscale("logit" if binary else main.get_yscale())
        finish(one, labels[0], f"mean of {labels[1]}" if binary else f"{labels[1]} exceeded once in 1000")
    return result
