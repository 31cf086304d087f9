"""A declared distribution function, as log-survival functions that keep their digits in both tails.

A mixture is taken one component at a time. Each component can be written in a few ways, and the one is taken
whose rounding error stays small farthest out.
"""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from infogeo.compiler.log_density import compile_for, positive_under
from infogeo.compiler.log_space import call, stabilise
from infogeo.model import Model
from infogeo.model.calculus import in_pieces
from infogeo.model.logarithm import logarithm, signs

Arrays = list[list[float]]  # probes: a list of values for each column, and then for each parameter

_DISTANCES = np.array([1e-24, 1e-12, 1e-8, 1e-4, 0.01, 0.3, 1, 3, 10, 30, 100, 300, 1e4, 1e8, 1e12, 1e24])
_FAR = 1e150


def complement(log_share: sp.Expr) -> sp.Expr:
    """Return log(1 - p) from log p."""
    name = type(log_share).__name__
    if name == "Piecewise":
        return sp.Piecewise(*((complement(value), where) for value, where in log_share.args))
    if name == "log_ndtr":
        return call(name, -log_share.args[0])
    if name == "log_cloglog":
        return -sp.exp(log_share.args[0])
    if log_share in (0, -sp.oo):
        return -sp.oo if log_share == 0 else sp.S.Zero
    return log_share.args[0] if name == "log1mexp" else call("log1mexp", log_share)


def _log(model: Model, value: sp.Expr) -> sp.Expr:
    return stabilise(logarithm(value, signs(model)), positive_under(model)) if value != 0 else -sp.oo


def _ends(model: Model, arrays: Arrays) -> list[np.ndarray]:
    (domain,) = model.variables.values()
    return compile_for(model, [domain.low, domain.high]).fast(*arrays)


def _ways(model: Model, survival: sp.Expr) -> Iterator[sp.Expr]:
    """Yield forms of log S: as it stands, from 1 - S, and over one denominator if that leaves one term."""
    yield _log(model, survival)
    yield complement(_log(model, 1 - survival))
    parts = [*survival.atoms(sp.Function), *(p for p in survival.atoms(sp.Pow) if not p.exp.is_Integer)]
    names = {part: sp.Dummy() for part in parts}
    top, bottom = survival.xreplace(names).as_numer_denom()
    if not (top := sp.factor_terms(sp.expand_mul(top))).is_Add:
        yield _log(model, (top / bottom).xreplace({name: part for part, name in names.items()}))


def _best(model: Model, survival: sp.Expr, arrays: Arrays, where: sp.Basic = sp.true) -> sp.Expr:
    if isinstance(survival, sp.Piecewise):
        return sp.Piecewise(*((_best(model, value, arrays, when), when) for value, when in survival.args))
    if isinstance(survival, sp.exp) or survival.is_number:
        return _log(model, survival)
    low, high = (end[:, None] for end in _ends(model, arrays))
    steps = _DISTANCES / (1 + _DISTANCES / (high - low))
    x = np.hstack(
        [np.where(np.isinf(low), -steps, low + steps), np.where(np.isinf(high), steps, high - steps)]
    )

    def accurate(way: sp.Expr) -> tuple[int, int]:
        """Count the points with nine digits: those of the upper tail, where censoring is usual, and all."""
        program = compile_for(model, [way, where]).program
        (value, inside), (error, _), _ = program.run_with_errors([x, *np.array(arrays[1:])[..., None]])
        good = inside & (error < 1e-9 * -value) & (value > -np.inf)
        return int(np.sum(good & (value < -1))), int(np.sum(good))

    return max(dict.fromkeys(_ways(model, survival)), key=accurate)


def _mixture(model: Model, survival: sp.Expr, arrays: Arrays) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return a weight and a survival function for each term, if each runs between two whole numbers."""
    (x,) = model.variable_symbols
    factor, total = survival.as_independent(x, as_Add=False)
    terms = [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(total) if term.has(x)]
    found = []
    for coefficient, core in terms if len(terms) > 1 else ():
        compiled = compile_for(model, [stabilise(core, positive_under(model))])
        limits = [compiled.fast(np.clip(end, -_FAR, _FAR), *arrays[1:])[0] for end in _ends(model, arrays)]
        if not all(np.all(np.abs(limit - np.round(limit[0])) < 1e-12) for limit in limits):
            return []
        start, stop = (sp.Integer(round(limit[0])) for limit in limits)
        if start == stop or not positive_under(model)(weight := factor * coefficient * (start - stop)):
            return []
        found.append((weight, (core - stop) / (start - stop)))
    return found


def declared_components(model: Model, arrays: Arrays) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return the logarithms of each component's weight and survival function, leaving out the atoms."""
    if model.survival is None:
        return []
    (x,), (domain,) = model.variable_symbols, model.variables.values()
    share = 1 - sp.Add(*model.atoms.values())
    steps = [
        sp.Piecewise((0, place <= domain.low), (mass, (place >= domain.high) | (x < place)), (0, True))
        for place, mass in model.atoms.items()
    ]
    rest = in_pieces(model.survival) - sp.Add(*steps)
    whole = min(rest / share, 1 - (share - rest) / share, sp.factor_terms(rest) / share, key=sp.count_ops)
    with np.errstate(all="ignore"):
        parts = [] if whole.has(sp.Piecewise) else _mixture(model, model.survival, arrays)
        parts = parts or [(share, sp.piecewise_fold(whole))]
        return [(_log(model, weight), _best(model, survival, arrays)) for weight, survival in parts]
