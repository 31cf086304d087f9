"""How far a predictive's numbers would move with another seed."""

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import log_density
from infogeo.likelihood.observations import Observations
from infogeo.prediction.ensemble import Ensemble

_ROWS = 200


@np.errstate(all="ignore")
@one_thread()
def density_error(ensemble: Ensemble, seen: Observations) -> float:
    """Return the relative standard error of the density, as a root mean square over the data."""
    logs = log_density(ensemble.model)(
        seen.take(seen.spread(_ROWS)).columns, list(ensemble.members.T[..., None])
    )
    logs = logs[:, np.isfinite(logs.max(axis=0))]
    return float(np.sqrt(np.mean(ensemble.relative_error(np.exp(logs - logs.max(axis=0))) ** 2)))
