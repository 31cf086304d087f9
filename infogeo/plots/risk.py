"""Simulated gains in risk, with their series drawn over them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Points = tuple[np.ndarray, np.ndarray, np.ndarray]  # sizes, gains, standard errors
Curve = tuple[np.ndarray, np.ndarray]


def plot_gains(
    points: Mapping[str, Points],
    curves: Mapping[str, Curve],
    leading: Curve | None,
    power: int,
    ax: Any = None,
) -> Any:
    """Draw N^power times each method's gain with two standard errors, its own curve, and the shared term."""
    from matplotlib import pyplot, ticker

    if ax is None:
        ax = pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
    for (method, (sizes, gains, errors)), marker in zip(points.items(), "os^vD", strict=False):
        scale = sizes.astype(float) ** power
        drawn = ax.errorbar(sizes, gains * scale, 2 * errors * scale, fmt=marker, capsize=3, label=method)
        if method in curves:
            grid, values = curves[method]
            ax.plot(grid, values * grid**power, color=drawn[0].get_color(), label=f"{method}, theory")
    if leading is not None:
        ax.plot(leading[0], leading[1] * leading[0] ** power, "--", color="0.4", label="N⁻² term alone")
    ticks = np.unique(np.concatenate([sizes for sizes, _, _ in points.values()]))
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.FixedLocator(list(ticks), nbins=10))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set_xlabel("sample size N")
    ax.set_ylabel(f"N{'²' if power == 2 else ''} × (plug-in risk − method's risk)")
    ax.legend(frameon=False, fontsize="small")
    return ax
