"""Where a density ends and where it is not smooth, and which of those places move with the parameters.

All of it is read off the declaration. A switch is an expression at whose zero the density changes from one
formula to another. A kink is a switch that moves, and a hard boundary is a moving end of the support at which
the density stays positive.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import flint
import sympy as sp
from flint import arb

from infogeo.model.atoms import off_atoms
from infogeo.model.axes import Axis, axes_of, switches
from infogeo.model.balls import balls, evaluate
from infogeo.model.calculus import partials, smooth
from infogeo.model.declaration import Model
from infogeo.model.derivatives import derivatives
from infogeo.model.level_sets import alike, approach
from infogeo.model.probes import Point, probes

INEQUALITIES = (sp.Gt, sp.Ge, sp.Lt, sp.Le)


def gap(inequality: sp.Basic) -> sp.Expr:
    """Return the expression that is positive where the inequality holds."""
    return inequality.gts - inequality.lts


def support_conditions(model: Model) -> list[sp.Basic]:
    """Return all that the variables must satisfy, but for being finite and whole."""
    conditions = list(sp.And.make_args(model.support))
    for name, domain in model.variables.items():
        symbol = model.symbols[name]
        for end, closed, relations in zip(
            (domain.low, domain.high), domain.closed, ((sp.Gt, sp.Ge), (sp.Lt, sp.Le)), strict=True
        ):
            if not end.is_infinite:  # unevaluated, since the symbol itself claims to be positive
                conditions.append(relations[domain.integer or closed](symbol, end, evaluate=False))
    return [condition for condition in conditions if condition != sp.true]


def without_zero_pieces(expression: sp.Expr, unknowns: Set[sp.Symbol]) -> tuple[sp.Expr, list[sp.Basic]]:
    """Turn the pieces where the density is zero into conditions on the support."""
    conditions = []
    for pieces in expression.atoms(sp.Piecewise):
        kept = [(value, where) for value, where in pieces.args if not value.is_infinite]
        if len(kept) == len(pieces.args) or not any(w.free_symbols & unknowns for _, w in pieces.args):
            continue
        ways = [
            sp.And(where, *[~before for value, before in pieces.args[:index] if value.is_infinite])
            for index, (value, where) in enumerate(pieces.args)
            if not value.is_infinite
        ]
        conditions += sp.And.make_args(sp.Or(*ways).to_nnf())
        expression = expression.xreplace({pieces: sp.Piecewise(*kept[:-1], (kept[-1][0], True))})
    return expression, conditions


@lru_cache(maxsize=128)
def support_moves(model: Model) -> bool:
    """Tell whether a declared end of the support depends on a parameter."""
    return any(condition.has(*model.parameter_symbols) for condition in support_conditions(model))


@lru_cache(maxsize=128)
def moving_conditions(model: Model) -> tuple[sp.Basic, ...]:
    """Return the conditions for a positive density that involve a parameter."""
    unknowns = set(model.parameter_symbols)
    implied = without_zero_pieces(model.log_density, unknowns)[1]
    return tuple(c for c in (*support_conditions(model), *implied) if c.free_symbols & unknowns)


@lru_cache(maxsize=128)
def unenforced_conditions(model: Model) -> tuple[sp.Basic, ...]:
    """Return the moving conditions, but for those outside which a logarithm has no value anyway."""
    enforced = [] if model.log_density.has(sp.Piecewise) else _under_logarithms(model.log_density)
    return tuple(
        c for c in moving_conditions(model) if not (isinstance(c, INEQUALITIES) and gap(c) in enforced)
    )


def _under_logarithms(expression: sp.Expr) -> list[sp.Expr]:
    return [node.args[0] for node in expression.atoms(sp.log)]


def _terms_in_the_data(model: Model) -> sp.Expr:
    """Return the log-density without its normaliser, which may be slow to evaluate."""
    log_density = without_zero_pieces(model.log_density, set(model.parameter_symbols))[0]
    return log_density.as_independent(*model.column_symbols, as_Add=True)[1]


def _stays_positive(model: Model, distance: sp.Expr) -> bool:
    """Tell whether the density can stay finite and positive as the distance falls to zero."""
    symbols, log_density = (
        (*model.variable_symbols, *sp.ordered(distance.free_symbols)),
        _terms_in_the_data(model),
    )
    approaches = (approach(distance, 1, [log_density], point, symbols) for point in islice(probes(model), 3))
    return any(found and alike(*found[0]) for found in approaches)


@lru_cache(maxsize=128)
def hard_boundaries(model: Model) -> tuple[sp.Expr, ...]:
    """Return the distance to each end of the support on which a maximum of the likelihood can lie."""
    distances = [gap(c) for c in moving_conditions(model) if isinstance(c, INEQUALITIES)]
    return tuple(distance for distance in distances if _stays_positive(model, distance))


@lru_cache(maxsize=128)
def kinks(model: Model) -> tuple[sp.Expr, ...]:
    """Return the switches inside the support that involve both a parameter and the data."""
    unknowns = set(model.parameter_symbols)
    found = switches(without_zero_pieces(model.log_density, unknowns)[0])
    return tuple(u for u in found if u.free_symbols & unknowns and u.free_symbols - unknowns)


@lru_cache(maxsize=128)
def jumps(model: Model) -> tuple[sp.Expr, ...]:
    """Return the kinks across which the density itself jumps, as at a change point."""

    def jumps_at(kink: sp.Expr, point: Point) -> bool:
        below, above = (
            approach(
                kink,
                side,
                [_terms_in_the_data(model)],
                point,
                (*model.column_symbols, *model.parameter_symbols),
            )
            for side in (-1, 1)
        )
        return bool(below and above and not alike(below[0][1], above[0][1]))

    if not model.log_density.has(sp.Piecewise, sp.sign, sp.Heaviside):
        return ()
    points = list(islice(probes(model), 16))  # at many, one change point may hide another
    return tuple(kink for kink in kinks(model) if any(jumps_at(kink, point) for point in points))


def score_is_lipschitz(model: Model, point: Point) -> bool:
    """Tell whether at every kink the log-density and the score are continuous, and the Hessian is bounded."""
    found = partials(smooth(_terms_in_the_data(model)), model.parameter_symbols, 2)
    for kink in kinks(model):
        below, above = (
            approach(kink, side, [*found.values()], point, model.column_symbols) for side in (-1, 1)
        )
        if not (below and above and all(abs(near) < 2 * abs(far) + 1e-4 for far, near in (*below, *above))):
            return False
        if not all(
            len(index) > 1 or alike(a[1], b[1]) for index, a, b in zip(found, below, above, strict=True)
        ):
            return False
    return True


def is_smooth(model: Model) -> bool:
    return not (kinks(model) or hard_boundaries(model))


def linear_root(gap: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the slope and the zero of an expression that is linear in x or in its logarithm."""
    u = sp.Dummy(real=True)
    for inner, undo in ((x, sp.Id), (sp.log(x), sp.exp)):
        line = gap.xreplace({inner: u})
        if not line.has(x) and line.is_polynomial(u) and (slope := line.diff(u)) != 0 and not slope.has(u):
            return slope, undo(-line.xreplace({u: sp.S.Zero}) / slope)
    return None


def _roots(model: Model, name: str, candidates: Iterable[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    x, *later = model.variable_symbols[list(model.variables).index(name) :]
    found = {linear_root(each, x) for each in candidates if each.has(x) and not each.has(*later)}
    return list(sp.ordered(pair for pair in found if pair))


def ends(model: Model, name: str) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return a slope and a zero for each bound on a variable: a lower bound where the slope is positive."""
    distances = [gap(c) for c in support_conditions(model) if isinstance(c, INEQUALITIES)]
    if not model.log_density.has(sp.Piecewise):
        distances += _under_logarithms(model.log_density)
    return _roots(model, name, distances)


def has_breaks(model: Model, name: str) -> bool:
    """Tell whether the density may have a kink or a second mode along a variable."""
    x, density = model.symbols[name], model.log_density
    sums = [part for part in _under_logarithms(density) if part.is_Add]
    return (
        any(switch.has(x) for switch in switches(density))
        or any(sum(term.has(x) for term in total.args) > 1 for total in sums)
        or model.support.has(sp.Or, sp.Not, sp.Abs)
    )


@lru_cache(maxsize=128)
def is_mixture(model: Model) -> bool:
    """Tell whether the density has a factor that is a sum of several functions of the variables."""
    factors = [term.as_coeff_Mul() for term in sp.Add.make_args(model.log_density)]
    sums = [factor.args[0] for power, factor in factors if power > 0 and isinstance(factor, sp.log)]
    return any(
        sum(term.has(*model.variable_symbols) for term in total.args) > 1
        for total in sums
        if total.is_Add and total.has(*model.parameter_symbols)
    )


def breakpoints(model: Model, name: str) -> list[sp.Expr]:
    """Return the values of a variable at which a mode, a kink or a jump is likely."""
    density = model.log_density
    parts = [*density.atoms(sp.Add) - {density}, *switches(density, model.support)]
    found = [zero for _, zero in _roots(model, name, parts)]
    # A component's mode is often at a parameter's own value.
    return list(dict.fromkeys([*found, *(model.parameter_symbols if has_breaks(model, name) else ())]))


@lru_cache(maxsize=256)
def axes(model: Model) -> tuple[Axis, ...]:
    """Return the model's variables, outermost first."""
    return axes_of(model, model.density)


@dataclass(frozen=True)
class Flaw:
    """A break in the density that moves with a parameter. At a kink the metric still exists."""

    kink: bool
    message: str


def _jumps(expressions: list[sp.Expr], model: Model, point: Point, x: sp.Symbol, cut: sp.Expr) -> list[bool]:
    """Return which expressions, taken as 0 outside the support, fail to close their gap across the cut."""
    gaps = []
    inside = sp.And(model.support, model.variables[x.name].holds(side := sp.Dummy(real=True)))
    with flint.ctx.workprec(4000):
        values = balls(point)
        place = evaluate([cut], values)[0]
        for distance in (arb(2) ** -100, arb(2) ** -1500):
            sides = []
            for near in (place - distance, place + distance):
                holds, *found = evaluate([inside, *expressions], values | {x: near, side: near})
                sides.append([value if holds else arb(0) for value in found])
            gaps.append([abs(above - below) for below, above in zip(*sides, strict=True)])
        return [bool(close > 0 and 2 * close > far) for far, close in zip(*gaps, strict=True)]


def flaw_at(model: Model, point: Point) -> Flaw | None:
    """Return the worst break that moves with the parameters, at a point of all the symbols."""
    flaws = []
    for axis in axes(model):
        x, bounds = axis.symbol, (axis.domain.low, axis.domain.high)
        for cut in (*bounds, *axis.cuts):
            if not (moving := ", ".join(s.name for s in model.parameter_symbols if cut.has(s))):
                continue
            jump, *bends = _jumps(
                [model.density, *(model.density * off_atoms(score) for score in derivatives(model)[0])],
                model,
                point,
                x,
                cut,
            )
            edge = cut in bounds or model.support.has(x)
            if axis.domain.integer or jump:
                what = f"the support of {x} has an edge" if edge else "the density has a jump"
                flaws.append(Flaw(False, (
                    f"{what} at {x} = {cut}, which moves with {moving}, so the Fisher information does not "
                    f"exist. Declare {moving} under constants, or for an interval on an endpoint, see "
                    "infogeo.subsample."
                )))  # fmt: skip
            elif any(bends) and not edge:
                flaws.append(Flaw(True, (
                    f"the density has a kink at {x} = {cut}, which moves with {moving}. "
                    "Such a model has a metric, and no connection, bias or risk term."
                )))  # fmt: skip
    return min(flaws, key=lambda flaw: flaw.kink, default=None)


@lru_cache(maxsize=256)
def flaw(model: Model) -> Flaw | None:
    """Return the mildest flaw that the model has at every parameter value tried."""
    found = [flaw_at(model, point) for spread in (0.5, 1.5) for point in islice(probes(model, spread), 6)]
    flaws = [one for one in found if one]
    return max(flaws, key=lambda one: one.kink) if len(flaws) == len(found) else None
