"""The default points of evaluation: a grid that resolves the bulk, whatever the outliers do."""

import math

import numpy as np

_POINTS_PER_AXIS = {1: 512, 2: 48, 3: 16}
_MARGIN = 3
_LONGEST = {1: 384, 2: 96, 3: 48}
_TRIMS = (0, 0.0001, 0.001, 0.005, 0.01)


def axis_grid(ordered: np.ndarray, bandwidth: float, bounds: np.ndarray, dimension: int) -> np.ndarray:
    """Return increasing points along one axis, from its sorted data.

    The grid is even and spans the data if that leaves it fine enough. Otherwise it leaves out up to 1%
    of the data on each side. If that is not enough, it skips the empty gaps between clusters, and
    crowds half of its points where the data are.
    """
    count, margin = _POINTS_PER_AXIS[dimension], _MARGIN * bandwidth
    for trim in _TRIMS:
        cut = min(math.ceil(trim * len(ordered)), (len(ordered) - 1) // 4)
        kept = ordered[cut : len(ordered) - cut]
        if kept[-1] - kept[0] <= _LONGEST[dimension] * bandwidth:
            gaps = np.empty(0, np.intp)
            break
    else:
        gaps = np.flatnonzero(np.diff(kept) > 3 * margin)
    starts = np.maximum(kept[np.append(0, gaps + 1)] - margin, bounds[0])
    ends = np.minimum(kept[np.append(gaps, -1)] + margin, bounds[1])
    covered = np.append(0, np.cumsum(ends - starts))
    along = np.linspace(0, covered[-1], count)
    if covered[-1] > (_LONGEST[dimension] + 2 * _MARGIN) * bandwidth:
        marks = kept[:: max(1, len(kept) // (8 * count))]
        home = np.searchsorted(starts, marks, side="right") - 1
        places = np.concatenate([[0], covered[home] + (marks - starts[home]), covered[-1:]])
        shares = places / covered[-1] + np.linspace(0, 1, len(places))
        along = np.unique(np.interp(np.linspace(0, 2, count), shares, places))
    stretch = np.minimum(np.searchsorted(covered, along, side="right") - 1, len(starts) - 1)
    return np.minimum(starts[stretch] + (along - covered[stretch]), ends[stretch])
