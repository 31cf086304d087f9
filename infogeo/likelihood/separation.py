"""A log-likelihood split by what each part depends on, so that each is computed as seldom as can be.

    l = u_0 + F(u_1, ..., u_r; x),    where each u_q = Σ_j a_qj(φ) t_qj(x).

The statistics t are computed once for the data, and the coefficients a once for each point φ. Only the
nonlinear part F and its derivatives in the few u are needed for each row at each point; the chain rule is
then matrix products. An exponential family has no F, and a regression has one u however many coefficients it
has.
"""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache, lru_cache

import sympy as sp

from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.likelihood.smoothing import SMOOTHING_WIDTH, UPPER, Smoothed
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.derivatives import partials
from infogeo.model.structure import is_mixture
from infogeo.model.sufficient_statistics import Terms, add, scaled_power, split

_ONE = sp.S.One


@dataclass(frozen=True)
class Entry:
    """∂²F/∂u_left ∂u_right, which is `factor` times an output of F's program. None is no derivative."""

    left: int | None
    right: int | None
    factor: float
    output: int


@dataclass(frozen=True)
class SeparatedLikelihood:
    """The programs of each stage. Settings are the centres of the leaves, the kinks' widths and τ."""

    spans: tuple[slice, ...]  # each u's place among all the coefficients
    constant: tuple[bool, ...]  # whether a u has no statistic but 1
    leaves: Program  # columns -> the statistics that are measured from a centre
    tables: Program  # columns, centres -> every t, and then the functions of the data that F uses
    coefficients: Program  # φ, settings -> every a, and then the size of the terms that cancel in u_0
    coefficient_derivatives: Program  # the same, and then the derivatives at the places below
    jacobian: tuple[tuple[int, int], ...]  # (coefficient, coordinate)
    second_derivatives: tuple[tuple[int, int, int], ...]
    nonlinear_part: Program  # u_1..., functions of the data -> F
    nonlinear_derivatives: Program
    entries: tuple[Entry, ...]  # F itself is first
    piecewise: bool
    mixture: bool
    linear_part: tuple[tuple[sp.Expr, ...], tuple[sp.Symbol, ...]]  # the a of u_0, in ω, and the centres


def _separate(
    smoothed: Smoothed, unknowns: Set[sp.Symbol], multiply_out: bool, whole: bool
) -> tuple[
    list[Terms], sp.Expr, sp.Basic, list[sp.Symbol], dict[sp.Expr, sp.Symbol], dict[sp.Expr, sp.Symbol]
]:
    """Return the u, F and its condition, and the symbols for the u, the data and the centres."""
    centres: dict[sp.Expr, sp.Symbol] = {}
    functions: dict[sp.Expr, sp.Symbol] = {}
    predictors: dict[sp.Expr, tuple[sp.Symbol, Terms]] = {}

    def centre(leaf: sp.Expr) -> sp.Expr:
        return centres.setdefault(leaf, sp.Dummy("centre", real=True))

    @cache
    def linear(node: sp.Basic) -> Terms | None:
        return split(node, unknowns, centre, multiply_out=False) if isinstance(node, sp.Expr) else None

    def visit(node: sp.Basic) -> sp.Basic:
        if not node.free_symbols:
            return node
        if isinstance(node, sp.Expr):
            number, core = node.as_coeff_Mul()
            if not node.free_symbols & unknowns:
                return number * functions.setdefault(core, sp.Dummy("data", real=True))
            if core not in predictors and -core in predictors:
                number, core = -number, -core
            if (terms := linear(core)) is not None:
                return number * predictors.setdefault(core, (sp.Dummy("u", real=True), terms))[0]
        if not (node.is_Add or node.is_Mul):
            return node.func(*map(visit, node.args))
        parts = scaled_power(list(node.args), unknowns) if node.is_Mul else node.args
        simple = [part for part in parts if part.free_symbols and linear(part) is not None]
        if linear(node.func(*simple)) is None:
            simple = []
        return node.func(visit(node.func(*simple)), *[visit(part) for part in parts if part not in simple])

    outer, inner = [], []
    for term in sp.Add.make_args(smoothed.expression):
        if whole or term.free_symbols & unknowns:
            terms = split(term, unknowns, centre, multiply_out)
            outer.append({t: a for t, a in (terms or {}).items() if whole or a.free_symbols & unknowns})
            inner.append(term if terms is None else sp.S.Zero)
    nonlinear_part, inside = visit(sp.Add(*inner)), visit(smoothed.inside)
    groups = [add(*outer) or {_ONE: sp.S.Zero}, *[terms for _, terms in predictors.values()]]
    return groups, nonlinear_part, inside, [symbol for symbol, _ in predictors.values()], functions, centres


def _nonlinear_entries(
    nonlinear_part: sp.Expr, inside: sp.Basic, predictors: list[sp.Symbol]
) -> tuple[tuple[Entry, ...], list[sp.Expr]]:
    number, core = nonlinear_part.as_coeff_Mul() if nonlinear_part != 0 else (_ONE, nonlinear_part)
    derivatives: dict[tuple[int | None, int | None], sp.Expr] = {}
    derivatives[None, None] = number * sp.Piecewise((core, inside), (sp.nan, True))
    found = partials(nonlinear_part, predictors, 2)
    for left in range(len(predictors)):
        derivatives[left + 1, None] = found[left,]
        derivatives |= {(left + 1, right + 1): found[right, left] for right in range(left + 1)}
    outputs: dict[sp.Expr, int] = {}
    entries = []
    for place, derivative in derivatives.items():
        if derivative != 0:
            number, core = derivative.as_coeff_Mul()
            entries.append(Entry(*place, float(number), outputs.setdefault(core, len(outputs))))
    return tuple(entries), list(outputs)


@lru_cache(maxsize=128)
def separate_likelihood(model: Model, smoothed: Smoothed, whole: bool = False) -> SeparatedLikelihood:
    """Return the stages of a row's log-likelihood.

    Terms in the data alone are dropped, unless it is to be `whole`: they may cancel most of the rest.
    """
    coordinates, columns = unconstrained(model), (*model.column_symbols, UPPER)
    widths = dict(smoothed.kinks)
    settings = (*widths.values(), SMOOTHING_WIDTH)
    # Multiplying out a regression's square would lose digits wherever it fits well.
    groups, nonlinear_part, inside, predictors, functions, centres = _separate(
        smoothed, {*model.parameter_symbols, *settings}, multiply_out=not model.covariates, whole=whole
    )
    ends = [sum(map(len, groups[:index])) for index in range(len(groups) + 1)]
    coefficients = [stabilise(a.xreplace(coordinates.parameters)) for group in groups for a in group.values()]
    cancelling = sp.Add.make_args(coefficients[list(groups[0]).index(_ONE)]) if _ONE in groups[0] else ()
    values = [*coefficients, sp.Add(*[sp.Abs(term, evaluate=False) for term in cancelling])]
    first, second = {}, {}
    for j, coefficient in enumerate(coefficients):
        own = [a for a, phi in enumerate(coordinates.symbols) if coefficient.has(phi)]
        for index, derivative in partials(coefficient, [coordinates.symbols[a] for a in own], 2).items():
            if len(index) == 1:
                first[j, own[index[0]]] = derivative
            elif index and derivative != 0:
                second[j, own[index[1]], own[index[0]]] = derivative
    entries, outputs = _nonlinear_entries(nonlinear_part, inside, predictors)
    constant = tuple(list(group) == [_ONE] for group in groups)
    along_rows = [
        *functions.values(),
        *[u for u, fixed in zip(predictors, constant[1:], strict=True) if not fixed],
    ]
    points = (*coordinates.symbols, *centres.values(), *settings)
    return SeparatedLikelihood(
        tuple(map(slice, ends, ends[1:])),
        constant,
        assemble(columns, centres),
        assemble((*columns, *centres.values()), [*[t for group in groups for t in group], *functions]),
        assemble(points, values),
        assemble(points, [*values, *first.values(), *second.values()]),
        tuple(first),
        tuple(second),
        assemble((*predictors, *functions.values()), outputs[:1], along_rows),
        assemble((*predictors, *functions.values()), outputs, along_rows),
        entries,
        nonlinear_part.has(sp.Piecewise),
        is_mixture(model),
        (tuple(groups[0].values()), tuple(centres.values())),
    )
