"""The search for a change of variable that turns a density into a master's kernel.

Every part of the density suggests one: u = (x/s)^k for the Weibull, u = 1 + e^-z for the logistic. Where
none is enough, the parts of the density so transformed suggest a second. Each attempt has a field of its
own, so that the one that counts holds no trace of the failures.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cmp_to_key, partial
from itertools import islice, pairwise

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import NoClosedFormError
from infogeo.model.axes import Axis
from infogeo.model.integrals.branches import Branch, Route, advance, compare, sampled
from infogeo.model.integrals.masters import MASTERS
from infogeo.model.integrals.sums import GENERATING_FUNCTION
from infogeo.model.special.classes import lowergamma, uppergamma
from infogeo.model.substitutions import Chain, chain, mobius

MAX_ATTEMPTS = 120
_PATIENCE = 25  # further attempts, once the density itself has been integrated
_FEW_ATTEMPTS = 6  # further attempts, once every integrand has
MAX_POINTS = 300
_FEW_POINTS = 12
_SHORT_INTEGRAND = 6  # terms, whose sixth power has a few hundred
_RARER = (sp.polylog, sp.lerchphi, sp.uppergamma, sp.lowergamma, sp.Ci)
# No step undoes these functions, and no master has them among its atoms.
_NO_ATOMS = (
    sp.besseli,
    sp.besselj,
    sp.besselk,
    sp.erf,
    sp.Ei,
    sp.uppergamma,
    sp.lowergamma,
    uppergamma,
    lowergamma,
)
FAILURES = (NoClosedFormError, ZeroDivisionError)

ChangeOfVariable = Callable[[Field], list[Branch]]


@dataclass(frozen=True)
class Task:
    """The integrals of `density`, and of its products with the integrands, over one variable.

    Where high powers of the integrands will be `multiplied` out, it pays to have them short.
    """

    new_field: Callable[[], Field]
    axis: Axis
    density: sp.Expr
    integrands: Sequence[sp.Expr]
    multiplied: bool = False


def pieces(field: Field, axis: Axis, support: sp.Basic) -> list[Route]:
    """Return the stretches of the axis, between its cuts, that lie in the support."""
    low, high, whole = axis.domain.low, axis.domain.high, axis.domain.integer
    order = partial(compare, field)
    cuts = [field(cut).expr() for cut in axis.cuts if all(value.is_finite() for value in field.values(cut))]
    if whole:  # in half-open runs, with an integer at a cut standing alone
        pairs = [(sp.ceiling(cut), sp.floor(cut) + 1) if cut.is_number else (cut, cut + 1) for cut in cuts]
        cuts, high = [cut for pair in pairs for cut in pair], high + 1
    inner = sorted({cut for cut in cuts if order(cut, low) > 0 > order(cut, high)}, key=cmp_to_key(order))
    routes = [Route(start, stop - int(whole)) for start, stop in pairwise([low, *inner, high])]
    inside = (
        field.holds(support, {axis.symbol: field(sampled(field, r.low, r.high, whole))}) for r in routes
    )
    return (
        routes if support is sp.true else [route for route, keep in zip(routes, inside, strict=True) if keep]
    )


def _suggestions(expression: sp.Expr, x: sp.Symbol) -> list[Chain]:
    """Return the changes of variable that the expression's parts suggest, the simplest first."""
    spelled = expression.rewrite([sp.cosh, sp.sinh, sp.tanh, sp.coth], sp.exp)
    parts = [part for part in sp.preorder_traversal(spelled) if isinstance(part, sp.Expr) and part.has(x)]
    for part in list(parts):
        if part.is_Add or part.is_Mul:  # log x - log(1 - x) and x^k/(1 - x)^k each hide a single part
            moving = part.func(*(argument for argument in part.args if argument.has(x)))
            parts += [sp.logcombine(moving, force=True) if part.is_Add else _joined_powers(moving)]
    chains = [found for part in parts if (found := chain(part, x)) is not None]
    prefixes = dict.fromkeys(found[:length] for found in chains for length in range(len(found) + 1))
    return sorted(prefixes or [()], key=lambda steps: (any(step.even for step in steps), len(steps)))


def _joined_powers(product: sp.Expr) -> sp.Expr:
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(product)]
    ratios = [sp.cancel(exponent / powers[0][1]) for _, exponent in powers]
    if len(powers) != 2 or ratios[1] != -1:
        return product
    return sp.Pow(powers[0][0] / powers[1][0], powers[0][1])


def _branches(route: Route, steps: Chain, master: int, choice: int, field: Field) -> list[Branch]:
    found = []
    for reached in advance(field, route, steps):
        maps = MASTERS[master].standardise(reached.low, reached.high)
        if choice >= len(maps) or len(final := advance(field, reached, maps[choice])) != 1:
            raise NoClosedFormError
        found.append(Branch(field, final[0], MASTERS[master]))
    return found


def _beyond_masters(task: Task, route: Route) -> bool:
    """Return whether the density has a special function of the variable, which every change would keep."""
    if not any(call.has(task.axis.symbol) for call in task.density.atoms(*_NO_ATOMS)):
        return False
    field = task.new_field()
    u = sampled(field, route.low, route.high)
    try:
        density = field(task.density, {task.axis.symbol: field(u)})
    except FAILURES:  # a sign that varies over the range, which a change may split
        return False
    used = (field.generators[place].expr for place in density.places)
    return any(generator.has(u) and isinstance(generator, _NO_ATOMS) for generator in used)


def _continuous_changes(task: Task, route: Route) -> Iterator[ChangeOfVariable]:
    if _beyond_masters(task, route):
        return
    x = task.axis.symbol
    first = _suggestions(task.density, x)

    def changes(steps: Chain) -> Iterator[ChangeOfVariable]:
        try:
            reached = advance(task.new_field(), route, steps)[0]
        except FAILURES:
            return
        for index, master in enumerate(MASTERS):
            for choice in range(len(master.standardise(reached.low, reached.high))):
                yield partial(_branches, route, steps, index, choice)

    for steps in first:
        yield from changes(steps)
    for steps in first:
        if steps and not steps[-1].forward.is_rational_function():
            try:
                field = task.new_field()
                branch = Branch(field, advance(field, route, steps)[0], None)
                weight = (field(task.density, {x: branch.x}) * branch.jacobian).expr()
            except FAILURES:
                continue
            for more in _suggestions(weight, branch.symbol)[1:]:
                yield from changes(steps + more)


def _discrete_changes(route: Route) -> Iterator[ChangeOfVariable]:
    count = route.high - route.low + 1
    step = mobius(-sp.S.One, route.high) if route.low.is_infinite else mobius(sp.S.One, -route.low)
    shifted = replace(route, low=sp.S.Zero, high=count - 1, steps=((step, 1),))
    if not (route.low.is_infinite and route.high.is_infinite) and not (
        count.is_Integer and count <= _FEW_POINTS
    ):
        yield lambda field: [Branch(field, shifted, GENERATING_FUNCTION, whole=True)]
    if count.is_Integer and count <= MAX_POINTS:
        points = [route.low + j for j in range(count)]
        yield lambda field: [Branch(field, Route(point, point), None, whole=True) for point in points]


def _closed(task: Task, change: ChangeOfVariable) -> float:
    """Return how many of the integrands the change closes, or -1 if it leaves the density's own mass.

    Half is taken off if that needs a rarer function, which another change may avoid. Where integrals are
    left, a little is added for keeping symbols out of them.
    """
    field = task.new_field()
    try:
        weighted = [(b, field(task.density, {task.axis.symbol: b.x}) * b.jacobian) for b in change(field)]
        values = [branch.integrate(weight) for branch, weight in weighted]
        if any(value.left for value in values):
            return -1
        closed = 0
        for f in task.integrands:
            found = [b.integrate(weight * field(f, {task.axis.symbol: b.x})) for b, weight in weighted]
            if not any(one.left for one in found):
                closed, values = closed + 1, values + found
    except FAILURES:
        return -1
    used = (field.generators[place].expr for one in values for place in one.value.places)
    score = closed - any(isinstance(generator, _RARER) for generator in used) / 2
    if closed == len(task.integrands):
        return score
    inside: set[sp.Symbol] = set()
    for branch, weight in weighted:
        moving = (factor for factor, _ in weight.factors()[1] if branch.symbol in factor.free_symbols)
        inside.update(*(part.free_symbols for part in (*moving, branch.route.low, branch.route.high)))
    return score + 1 / (4 + 4 * len(inside))


def _length(task: Task, change: ChangeOfVariable) -> float:
    """Return the number of terms in the longest integrand."""
    field, x = task.new_field(), task.axis.symbol
    try:
        return max((field(f, {x: b.x}).size for b in change(field) for f in task.integrands), default=0)
    except FAILURES:
        return math.inf


def _shortest(task: Task, best: ChangeOfVariable, others: Iterator[ChangeOfVariable]) -> ChangeOfVariable:
    """Return the first change that closes every integrand and halves the longest, or else the given one."""
    if (length := _length(task, best)) <= _SHORT_INTEGRAND:
        return best
    shorter = (change for change in islice(others, _FEW_ATTEMPTS) if 2 * _length(task, change) <= length)
    return next((change for change in shorter if _closed(task, change) == len(task.integrands)), best)


def search(task: Task, route: Route) -> ChangeOfVariable:
    """Return the first change of variable that closes every integrand, or else the one that closes most."""
    changes = _discrete_changes(route) if task.axis.domain.integer else _continuous_changes(task, route)
    best, most, last = None, -1.0, MAX_ATTEMPTS
    for attempt, change in enumerate(changes, 1):
        if (closed := _closed(task, change)) > most:
            best, most, last = change, closed, min(last, attempt + _PATIENCE)
        if most == len(task.integrands) or attempt >= last:
            break
    if best is None or most < 0.5 < len(task.integrands):
        raise NoClosedFormError
    return _shortest(task, best, changes) if task.multiplied and most == len(task.integrands) else best
