"""What random halves show of a statistic that small subsamples see badly.

A half's value varies about the estimate as the estimate does about the truth, with no rate to assume. So
halves show the steps of a statistic of tied data at their true size. They also show when the estimate
rests on a few observations: their law then ends in an atom, which those observations alone decide.
"""

import math
from dataclasses import replace

import numpy as np

from infogeo.errors import DataError
from infogeo.subsampling.scheme import Scheme, Values, evaluate
from infogeo.subsampling.statistic import Statistic

# An atom that k observations decide has the chance 2^-k. From k = 5 down it fills a 2.5% tail, so the
# limit on that side lies beyond anything that the data show.
_ATOM = 0.022
_ENOUGH = 10
_FEWEST, _MOST, _ROWS = 400, 1500, 40_000_000


def on_halves(statistic: Statistic, estimate: np.ndarray, scheme: Scheme) -> Values:
    """Evaluate on random halves, and refuse an estimate that rests on too few observations."""
    seed, count = scheme.rng.integers(2**63), int(np.clip(_ROWS // scheme.n, _FEWEST, _MOST))

    def halving() -> Scheme:
        return replace(scheme, replace=False, blocks=False, rng=np.random.default_rng(seed))

    found = evaluate([statistic], estimate.shape, halving(), scheme.n // 2, count)
    # With fewer halves in the atom, some observation would be in all of them by chance.
    fewest = max(_ATOM * count, math.log2(sum(scheme.lengths)) + 7)
    for values, whole in zip(found.every.reshape(-1, count), estimate.ravel(), strict=True):
        finite = values[found.succeeded]
        for end in (finite.min(), finite.max()) if finite.size else ():
            tolerance = 1e-9 * np.ptp(finite)
            atom = np.abs(values - end) <= tolerance
            # An extreme of the data is such an atom too, but it is the estimate, and has a law of its own.
            suspect = atom.sum() >= fewest and abs(end - whole) > tolerance
            if suspect and (deciding := _deciding(statistic, halving(), atom)):
                raise _too_few(deciding, scheme.n)
    return found


def _deciding(statistic: Statistic, scheme: Scheme, atom: np.ndarray) -> int:
    """Count the observations that are in all of the atom's halves, or in none."""
    tallies = [np.zeros(length, np.intp) for length in scheme.lengths[: 1 if scheme.paired else None]]
    done = 0
    for batch in scheme.batches(statistic, scheme.n // 2, len(atom)):
        chosen = atom[done : (done := done + len(batch[0]))]
        for tally, rows in zip(tallies, batch, strict=False):
            tally += np.bincount(rows[chosen].ravel(), minlength=len(tally))
    return sum(int(np.isin(tally, (0, atom.sum())).sum()) for tally in tallies)


def _too_few(deciding: int, n: int) -> DataError:
    needed = int(float(f"{n * max(_ENOUGH / deciding, 2):.2g}"))
    return DataError(
        f"the statistic rests on about {deciding} of the {n:,} observations, as a far quantile or the rate "
        "of a rare event does, so subsamples cannot show its error. "
        f"It would take about {needed:,} observations or more, or a model."
    )


def no_variation(n: int) -> DataError:
    """Return the refusal of a statistic that no subsample moves."""
    return DataError(
        "the statistic is the same on every subsample, as with heavy ties or an event that never occurred, "
        f"so they cannot show its error. An event too rare for these {n:,} observations would take "
        f"{_ENOUGH * n:,} or more, or a model."
    )
