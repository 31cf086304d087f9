"""A geodesic between two members of a model."""

from collections.abc import Callable
from typing import Any

import numpy as np

_POINTS, _MARK_EVERY = 401, 40


def plot_geodesic(path: Callable[[np.ndarray], dict[str, np.ndarray]], label: str, ax: Any = None) -> Any:
    """Draw two parameters in their plane, with a mark at each tenth of t, and any other number against t."""
    from matplotlib import pyplot

    if ax is None:
        ax = pyplot.subplots(figsize=(5.6, 4.2), layout="constrained")[1]
    times = np.linspace(0, 1, _POINTS)
    values = path(times)
    if len(values) == 2:
        ax.plot(*values.values(), marker="o", markersize=3, markevery=_MARK_EVERY, label=label)
        ax.plot(*(each[[0, -1]] for each in values.values()), "o", color="0.15")
        names = list(values)
    else:
        for name, each in values.items():
            ax.plot(times, each, label=f" {name}")  # a leading underscore would hide it
        ax.set_title(label, fontsize="medium")
        names = ["t", "parameter"]
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)
    return ax
