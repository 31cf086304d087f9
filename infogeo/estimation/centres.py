"""Where to centre a posterior whose likelihood has no maximum."""

import numpy as np

from infogeo.estimation.continuation import WIDEST_SMOOTHING, against_edge, whitened
from infogeo.estimation.newton import Options, newton
from infogeo.estimation.prior import Prior
from infogeo.estimation.search import starting_points
from infogeo.estimation.step import whitening_basis
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import unconstrained


def _ways(
    likelihood: Likelihood, starts: np.ndarray, rounds: tuple[int, ...], corrections: int
) -> np.ndarray:
    """Return the starts, and then Newton's iterates after each round of so many short steps."""
    objective = likelihood.objective(starts[:, -1]).with_whitening(smoothing_width=WIDEST_SMOOTHING)
    longest, found = unconstrained(likelihood.model).longest_steps / 2, [starts]
    for iterations in rounds:
        options = Options(longest, iterations=iterations, corrections=corrections)
        found.append(newton(objective, found[-1], np.zeros(starts.shape[1], dtype=int), options).points)
    return np.hstack(found)


def candidates(likelihood: Likelihood) -> np.ndarray:
    """Return points on the way to where the likelihood levels off or grows without bound."""
    points = starting_points(likelihood, 8, 0)[:, :3]
    starts = np.hstack([np.zeros((len(likelihood.model.parameters), 1)), points])
    return _ways(likelihood, starts, (1, 1, 2, 3, 5), 0) if points.size else starts


def further_candidates(likelihood: Likelihood) -> np.ndarray:
    """Return points on longer ways from more starts, which follow a curved ridge."""
    starts = starting_points(likelihood, 16, 1)
    return _ways(likelihood, starts, (3, 5, 8, 13), 2) if starts.size else starts


def best_centre(
    likelihood: Likelihood, prior: Prior | None, trials: np.ndarray, rank: int = 0
) -> tuple[Objective, np.ndarray]:
    """Return the candidate with this rank in posterior density, after an objective that is whitened there."""
    objective = likelihood.objective(trials[:, -1])
    heights = objective.evaluate(trials, derivatives=False).value + (prior(trials) if prior else 0)
    # Against an end of the support the density can have no bound, though there is little mass.
    edge = against_edge(likelihood.model, objective, trials, np.zeros(len(heights), dtype=int))
    heights = np.where(edge & np.isfinite(heights[~edge]).any(), -np.inf, heights)
    order = np.argsort(-np.where(heights < np.inf, heights, -np.inf), kind="stable")
    centre = trials[:, order[min(rank, len(order) - 1)]]
    objective, rows = whitened(objective, centre), likelihood.distinct
    if rank:  # the scores' products do not vanish where the curvature happens to
        scores = np.nan_to_num(objective.scores(centre, rows.rows), posinf=0, neginf=0)
        change = whitening_basis(scores * rows.weights @ scores.T)
        objective = objective.with_whitening(basis=objective.whitening.basis @ change)
    return objective, centre
