"""A smoothed curve with its intervals, or a surface by its contours."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np


def curve(
    at: np.ndarray,
    estimate: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    labels: tuple[str, str, str],
    log: bool,
    ax: Any,
) -> Any:
    """Draw a line in a shaded band, or error bars for a few points. The labels are x, y and the band's."""
    ax = ax or plt.subplots(layout="constrained")[1]
    order = np.argsort(at)
    at, estimate, low, high = at[order], estimate[order], low[order], high[order]
    few = len(at) < 20
    # On a linear axis, a long tail would leave no room for the bulk.
    if log and at[-1] > 10 * at[len(at) // 2] > 0:
        ax.set_xscale(
            **{"value": "log"} if at[0] > 0 else {"value": "asinh", "linear_width": at[len(at) // 2] / 10}
        )
    (line,) = ax.plot(at, estimate, "o" if few else "-", label="estimate")
    if few:
        ax.vlines(at, low, high, color=line.get_color(), label=labels[2])
    else:
        ax.fill_between(at, low, high, color=line.get_color(), alpha=0.25, linewidth=0, label=labels[2])
        ax.margins(x=0)
    ax.margins(y=0.16)
    ax.set_ylim(bottom=0, auto=None)
    ax.legend(frameon=False, loc="upper center", ncols=2)
    return _labelled(ax, labels)


def surface(
    at: np.ndarray,
    estimate: np.ndarray,
    low: np.ndarray,
    shape: tuple[int, ...],
    names: tuple[str, ...],
    ax: Any,
) -> Any:
    """Draw a grid as contours over the first two axes, and other points as coloured dots.

    A third axis is shown by its slice through the highest point. A dashed line encloses the places
    where the lower limit is above zero.
    """
    ax = ax or plt.subplots(layout="constrained")[1]
    if len(shape) == 1:
        drawn = ax.scatter(at[:, 0], at[:, 1], c=estimate, cmap="viridis")
    else:
        index = np.arange(len(at)).reshape(shape)
        if len(shape) == 3:
            index = index[..., np.unravel_index(estimate.argmax(), shape)[2]]
            ax.set_title(f"{names[2]} = {at[index[0, 0], 2]:.4g}", parse_math=False)
        x, y = at[index, 0], at[index, 1]
        drawn = ax.contourf(x, y, estimate[index], levels=10, cmap="Blues")
        if low[index].min() == 0 < low[index].max():
            ax.contour(x, y, low[index] > 0, levels=[0.5], colors="0.3", linestyles="dashed", linewidths=0.8)
    ax.figure.colorbar(drawn, ax=ax, label="density")
    return _labelled(ax, names)


def _labelled(ax: Any, labels: tuple[str, ...]) -> Any:
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    return ax
