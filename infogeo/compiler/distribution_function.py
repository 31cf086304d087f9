"""The log-survival function log P(X > x) in closed form, where one of the density's own terms gives it.

Nothing is integrated. Each term suggests a few candidates, and one is taken only if, at several points, its
derivative is the density and it falls to zero at the upper end.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
import sympy as sp

from infogeo.compiler.log_density import compile_for, positive_under, stable_log_density
from infogeo.compiler.log_space import call, stabilise
from infogeo.model import Model
from infogeo.model.probes import probes
from infogeo.model.structure import support_conditions


def _candidates(model: Model, x: sp.Symbol) -> Iterator[sp.Expr]:
    low = model.variables[x.name].low
    for term in sp.Add.make_args(stable_log_density(model)):
        if not term.has(x):
            continue
        coefficient, core = term.as_independent(x, as_Add=False)
        for guess in (term, (coefficient + 1) * core):  # from exp(-H), and from a power
            yield guess
            yield call("log1mexp", guess)
            if low.is_finite and not (start := guess.xreplace({x: low})).has(sp.zoo, sp.nan):
                yield guess - start
        if core.is_Pow and core.exp == 2 and positive_under(model)(-coefficient):
            standard = sp.sqrt(-2 * coefficient) * core.base
            yield call("log_ndtr", -standard)
            yield call("log_ndtr", standard)


@lru_cache(maxsize=128)
def log_survival(model: Model) -> sp.Expr | None:
    """Return log P(X > x) for a model of one continuous variable, or None if no candidate passes."""
    (x,) = model.variable_symbols
    unknowns = set(model.parameter_symbols)
    moving = [condition for condition in support_conditions(model) if condition.free_symbols & unknowns]
    points = [point for spread in (0.2, 0.5) for point in islice(probes(model, spread), 8)]
    if model.discrete or not points or not all(condition.is_Relational for condition in moving):
        return None
    arrays = [
        [float(point[s]) for point in points] for s in (*model.column_symbols, *model.parameter_symbols)
    ]
    density, high = compile_for(model, [stable_log_density(model), model.variables[x.name].high]).fast(
        *arrays
    )
    end = np.where(np.isfinite(high), high, 1e300)
    for guess in _candidates(model, x):
        candidate = stabilise(guess)
        compiled = compile_for(model, [candidate, candidate.diff(x)])
        value, slope = compiled.fast(*arrays)
        with np.errstate(all="ignore"):
            errors = np.abs(value + np.log(-slope) - density)[density > -30]
        if (
            len(errors) >= 4
            and np.all(errors < 1e-7)
            and not np.any(compiled.fast(end, *arrays[1:])[0] > -20)
        ):
            gaps = [condition.gts - condition.lts for condition in moving]
            # Short of a threshold everything survives; beyond an upper end nothing does.
            outside = [(sp.Piecewise((0, gap.diff(x) > 0), (-sp.oo, True)), gap <= 0) for gap in gaps]
            return sp.Piecewise(*outside, (candidate, True))
    return None
