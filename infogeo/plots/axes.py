"""The Axes that a plot is drawn on, and its labels."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from infogeo.errors import ArgumentError


def axes_for(ax: Any, rows: int, columns: int = 2) -> tuple[Any, np.ndarray]:
    """Return what the caller gets back, and the rows of one or two Axes."""
    if ax is None:
        return plt.subplots(
            rows,
            columns,
            figsize=(10, 1 + 3 * rows) if columns > 1 else (6.5, 5),
            layout="constrained",
            squeeze=False,
        )
    if not all(isinstance(one, plt.Axes) for one in np.ravel(ax)) or np.size(ax) not in (
        1,
        rows,
        columns * rows,
    ):
        raise ArgumentError(
            f"ax must be one matplotlib Axes, or {columns * rows} of them for all the panels."
        )
    return ax, np.reshape(ax, (min(rows, np.size(ax)), -1))


def finish(ax: Any, across: str, up: str) -> None:
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.legend(frameon=False)
