"""How far a predictive's numbers would move with another seed."""

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import Columns, log_density
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.prediction.ensemble import Ensemble

_ROWS, _TERMS = 200, 1_000_000


@np.errstate(all="ignore")
@one_thread()
def density_error(ensemble: Ensemble, seen: Observations) -> float:
    """Return the relative standard error of the density, as a root mean square over the data."""
    seen = seen if seen.censored.all() else seen.take(~seen.censored)
    rows = seen.take(seen.spread(min(_ROWS, max(_TERMS // len(ensemble.members), 8))))
    logs = log_density(ensemble.model)(rows.columns, list(ensemble.members.T[..., None]))
    logs = logs[:, np.isfinite(logs.max(axis=0))]
    return float(np.sqrt(np.mean(ensemble.mean_and_error(np.exp(logs - logs.max(axis=0)))[1] ** 2)))


@np.errstate(all="ignore")
@one_thread()
def tail_error(ensemble: Ensemble, likelihood: Likelihood, columns: Columns, upper: np.ndarray) -> np.ndarray:
    """Return the standard error of the probability on the `upper` side of each point, or else the lower."""
    x, coordinates = next(iter(columns.values())), unconstrained(ensemble.model)
    limits = np.where(upper, [x, np.full(len(x), np.inf)], [np.full(len(x), -np.inf), x])
    near = coordinates.from_parameters(ensemble.mixture.members[0])
    points = np.nan_to_num(coordinates.from_parameters(ensemble.members.T), posinf=40, neginf=-40)
    tails = np.exp(likelihood.row_evaluator(Observations(columns, limits), near)(points)[0])
    mean, error = ensemble.mean_and_error(np.nan_to_num(tails))
    return np.where(mean > 0, mean * error, 0)
