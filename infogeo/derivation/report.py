"""A derivation's report: the model, each quantity that exists, and why any other does not.

A quantity that is short is multiplied out. A long one is written as its contraction, and the quantities in
that come along. The tensors are listed entry by entry for as long as the report stays within a few pages.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy

from infogeo.arguments.scalars import suggestion
from infogeo.derivation.contractions import (
    CONTRACTIONS,
    COX_SNELL_DEFINITIONS,
    FROM_THE_OTHERS,
    Contraction,
    Letters,
)
from infogeo.derivation.declared import declaration, legend, title
from infogeo.derivation.quantities import QUANTITIES, REPORTED
from infogeo.derivation.symbols import simplified
from infogeo.errors import ArgumentError, IrregularModelError, LimitError, PrecisionError, UnsupportedError
from infogeo.expectation.checked import replaced
from infogeo.latex import Formula, Section, components, document, notebook
from infogeo.latex.formulas import as_matrix, independent
from infogeo.latex.nodes import LEFTOVER, Mean, nodes, rebuilt, size
from infogeo.latex.pages import page_counts
from infogeo.latex.text import italic
from infogeo.model import Model
from infogeo.model.derivatives import derivatives

HEADLINE = ("metric", "bias", "risk_improvement")
SECTIONS = ("score", *REPORTED, "cox_snell", "third_order")
_ORDER = (*SECTIONS[:-2], "cumulants", "cumulant_slopes", *SECTIONS[-2:])
_TENSORS = ("score", "metric", "skewness", "e_connection", "m_connection", "cumulants", "cumulant_slopes")

# In symbols and numbers: one entry of a derived quantity that is multiplied out, all of it, and a tensor.
_SHORT_ENTRY, _SHORT_QUANTITY, _LONGEST_TENSOR = 60, 130, 2500
_FEW_PAGES, _ALL_PAGES = 2.8, 5.6  # for two sections and for the whole report, with up to three parameters
_BRIEF = 120  # distinct parts, in all the formulas
_LIKE_THE_GAIN = ("bayes_improvement", "bartlett", "scalar_curvature", "efron_curvature")
_ABSENT = (IrregularModelError, LimitError, PrecisionError, UnsupportedError)


def section_names(given: Any) -> list[str]:
    """Return the sections that a user asked for, checked."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names or [""]:
        if not isinstance(name, str) or name not in SECTIONS:
            hint = suggestion(str(name), SECTIONS)
            raise ArgumentError(f"{name!r} is not a section.{hint} Choose from: {', '.join(SECTIONS)}.")
    return names


def gather(source: object, names: Iterable[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the quantities that can be given, and why the others cannot. If none can, that is an error."""
    values, errors = {}, []
    for name in names:
        try:
            found = getattr(source, name)
            values[name] = found() if name == "bayes_improvement" else found
        except _ABSENT as error:
            if name == "third_order":
                raise
            errors.append(error)
    if not values:
        raise errors[0]
    return values, [reason[0].upper() + reason[1:] for reason in dict.fromkeys(map(str, errors))]


def too_long(derivation: Any, names: Iterable[str]) -> list[str]:
    """Return the scalars that can only be contractions, so that deriving them would be long work for nothing.

    Like the gain from bagging they are fourth moments, and the inverse metric is long and not closed.
    """
    if not (scalars := [name for name in names if name in _LIKE_THE_GAIN]):
        return []
    try:
        inverse, _ = (derivation.engine.formula(name) for name in ("inverse_metric", "risk_improvement"))
    except _ABSENT:
        return []
    return scalars if not inverse.closed and max(map(size, inverse.value.flat)) > _SHORT_ENTRY / 3 else []


def explanation(name: str, value: Any, model: Model) -> str:
    """Return what a quantity means, and for the gain from bagging, what it takes to have it."""
    if name == "risk_improvement" and isinstance(value, sympy.Basic | float) and value == 0:
        return "Bootstrap prediction gains nothing over the plug-in at order 1/$N²."
    count = len(model.parameters)
    return QUANTITIES[name].text.replace("$count", f"{count} parameter{'s' * (count > 1)}")


def third_order_formulas(letters: Letters, terms: Mapping[str, Any]) -> list[Formula]:
    return [
        Formula(letters.math(rf"${{c}}_{{3}}^{{\mathrm{{{method}}}}}"), term)
        for method, term in terms.items()
    ]


def _as_mean(model: Model, node: sympy.Basic) -> sympy.Basic | None:
    """Return an integral against the density over all the variables as E[f], where that is shorter."""
    if not isinstance(node, sympy.Integral | sympy.Sum):
        return None
    body = node
    limits: set[tuple[sympy.Expr, ...]] = set()
    while isinstance(body, sympy.Integral | sympy.Sum):
        body, limits = body.function, limits | set(map(tuple, body.limits))
    if isinstance(body, sympy.Piecewise) and body.args == ((body.args[0].expr, model.support), (0, True)):
        body = body.args[0].expr
    elif model.support is not sympy.true:
        return node
    own = {symbol: model.symbols[symbol.name] for symbol, *_ in limits if symbol.name in model.variables}
    whole = {(model.symbols[name], domain.low, domain.high) for name, domain in model.variables.items()}
    if model.atoms or {(own.get(symbol), *ends) for symbol, *ends in limits} != whole:
        return node
    top, bottom = (
        each.rewrite((sympy.factorial, sympy.beta), sympy.gamma)
        for each in (body.xreplace(own), model.density)
    )
    quotient = top / bottom
    function = min(quotient, sympy.powsimp(quotient, combine="exp"), key=sympy.count_ops)
    return Mean(function) if sympy.count_ops(function) < sympy.count_ops(body) else node


@dataclass(eq=False)
class _Writer:
    derivation: Any
    contracted: set[str] = field(default_factory=set)  # what there is no room to list
    known: dict[str, list[Formula] | None] = field(default_factory=dict)

    @cached_property
    def model(self) -> Model:
        return self.derivation.engine.model

    @cached_property
    def letters(self) -> Letters:
        return Letters(self.model.symbols)

    def shown(self, value: Any) -> np.ndarray:
        """Return an array of formulas in the model's own symbols, with means written as such."""
        derivation, array = (
            self.derivation,
            np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=object),
        )
        names = {theirs: own for own, theirs in derivation.model.own_symbols.items()}
        names[derivation.sample_size] = sympy.Symbol(self.letters.plain["N"], positive=True)
        whole = sympy.Tuple(*replaced(array, names).flat)
        return np.array([*rebuilt(whole, lambda node: _as_mean(self.model, node))], dtype=object).reshape(
            array.shape
        )

    def condition(self, name: str) -> sympy.Basic:
        if too_long(self.derivation, [name]):
            name = "risk_improvement"
        source = {"cox_snell": "bias"}.get(name, QUANTITIES[name].source or name)
        return (
            sympy.true
            if name in ("score", "third_order")
            else self.derivation.engine.formula(source).condition
        )

    def _listed(self, name: str) -> list[Formula] | None:
        """Return the entries of a quantity, unless they are long."""
        quantity, parameters = QUANTITIES[name], self.model.parameter_symbols
        if name == "score":
            if self.model.atoms or not self.derivation.has("e_connection"):
                return None
            score, hessian = map(
                np.vectorize(partial(simplified, self.model), otypes=[object]), derivatives(self.model)
            )
            return components(r"\ell", score, parameters, "none") + components(r"\ell", hessian, parameters)
        if name == "cox_snell" or too_long(self.derivation, [name]):
            return None
        value = (
            self.derivation.engine.formula(name).value if quantity.formula else getattr(self.derivation, name)
        )
        sizes = [size(entry) for _, entry in independent(value, quantity.symmetry or "none")]
        room = max(len(parameters) / 3, 1) ** len(quantity.indices)
        if sum(sizes) > room * (_LONGEST_TENSOR if name in _TENSORS else _SHORT_QUANTITY) or (
            name not in _TENSORS and max(sizes, default=0) > _SHORT_ENTRY
        ):
            return None
        value, symbol, condition = self.shown(value), self.letters.math(quantity.latex), self.condition(name)
        if not quantity.symmetry:
            return [Formula(symbol, value.item(), condition)]
        formulas = components(
            symbol,
            value,
            parameters,
            quantity.symmetry,
            upper=quantity.upper,
            condition=condition,
            script=quantity.script,
        )
        matrix = as_matrix(symbol + "^{-1}" * quantity.upper, value, condition) if value.ndim == 2 else None
        if name == "inverse_metric":  # a terminal has no raised indices
            formulas = [replace(formula, stem=symbol + "^{-1}_{#}") for formula in formulas]
        return [matrix] if matrix else formulas

    def listed(self, name: str) -> list[Formula] | None:
        if name not in self.known:
            self.known[name] = self._listed(name)
        return None if name in self.contracted else self.known[name]

    def contraction(self, name: str, among: set[str]) -> Contraction | None:
        """Return the form that stands in for a quantity's entries, if one does."""
        if name in ("score", "third_order"):
            return None
        if name == "m_connection" and set(FROM_THE_OTHERS.uses) <= among:
            short = (found := self.listed(name)) and sum(size(f.expr) for f in found) <= _SHORT_QUANTITY
            return None if short else FROM_THE_OTHERS
        return None if self.listed(name) else CONTRACTIONS[name]

    def written(self, form: Contraction, condition: sympy.Basic = sympy.true) -> Formula:
        return Formula(self.letters.math(form.left), tuple(map(self.letters.math, form.lines)), condition)

    def section(self, name: str, asked: set[str], among: set[str]) -> Section:
        letters, value = self.letters, None
        if name == "third_order":
            terms = {method: self.shown(term).item() for method, term in self.derivation.third_order.items()}
            formulas = third_order_formulas(letters, terms)
        elif name == "score":
            formulas = [
                self.written(Contraction(r"\ell", (r"\log $p",))),
                *((name in asked and self.listed(name)) or []),
            ]
        elif form := self.contraction(name, among):
            formulas = [self.written(each) for each in COX_SNELL_DEFINITIONS if name == "cox_snell"]
            formulas.append(self.written(form, self.condition(name)))
        else:
            formulas = self.listed(name) or []
            value = formulas[0].expr
        return Section(QUANTITIES[name].heading, formulas, letters.text(explanation(name, value, self.model)))

    def sections(self, asked: Sequence[str]) -> dict[str, Section]:
        """Return the sections asked for and those that they need, in the report's order."""
        among: set[str] = set()
        forms = [Contraction("", (), tuple(asked))]
        while not among.issuperset(wanted := {name for form in forms for name in form.uses}):
            among |= wanted
            forms = [form for name in among if (form := self.contraction(name, among))]
        return {name: self.section(name, set(asked), among) for name in _ORDER if name in among}


def indices(model: Model, parts: Iterable[Section]) -> str:
    """Return the convention for indices, if a contraction needs it."""
    if not any(formula.is_text for section in parts for formula in section.formulas):
        return ""
    opening = Letters(model.symbols).text("An index $i, $j, … runs over the $m parameters $omega")
    return f"{opening} = ({', '.join(map(italic, model.parameters))}), and one that is repeated is summed."


def _is_brief(found: Mapping[str, Section]) -> bool:
    """Tell, without setting them, whether the formulas are sure to fit."""
    exact = [f.expr for section in found.values() for f in section.formulas if not f.is_text]
    distinct = nodes(exact, lambda _: False)
    return len(distinct) < _BRIEF and not any(isinstance(node, LEFTOVER) for node in distinct)


@lru_cache(maxsize=16)
def _afresh(derivation: Any, names: tuple[str, ...]) -> Any:
    """Return the derivation for a report of these sections, which nothing derived before can change."""
    return replace(derivation, replayed=derivation)


def sections(derivation: Any, names: Sequence[str] = REPORTED) -> list[Section]:
    """Return the model and the named quantities, with the reason for any that is left out."""
    derivation = _afresh(derivation, tuple(names))
    writer, whole = _Writer(derivation), set(names) >= set(REPORTED)
    long = too_long(derivation, names)
    values, absent = gather(derivation, [name for name in names if name not in long] or ["metric"])
    asked, opening = (
        [name for name in names if name in values or name in long],
        declaration(derivation.model, limit=derivation.censored_at),
    )
    room = (
        min(_ALL_PAGES, _FEW_PAGES * max(len(asked) / 2, 1)) * max(len(writer.model.parameters) / 3, 1) ** 3
    )
    while not _is_brief(found := writer.sections(asked)):
        pages = dict(zip(["", *found], page_counts([opening, *found.values()]), strict=True))
        # A quantity that is asked for by name is listed to the last, and so is the metric.
        listed = [
            name for name in found if name != "third_order" and pages[name] > 0.2 and writer.listed(name)
        ]
        if sum(pages.values()) - pages.get("third_order", 0) <= room or not listed:
            break
        writer.contracted.add(
            max(listed, key=lambda name: (name != "metric", whole or name not in asked, pages[name]))
        )
    opening = replace(opening, text=f"{opening.text} {indices(writer.model, found.values())}".strip())
    return [opening, *found.values(), *(Section("Left out", [], reason) for reason in absent)]


def report(derivation: Any, standalone: bool = False, names: Sequence[str] = REPORTED) -> str:
    """Return the named sections as LaTeX."""
    parts = sections(derivation, names)
    return document(
        title(derivation.model), [*parts, Section("", [], legend(derivation.model, parts))], standalone
    )


def display(derivation: Any) -> str:
    """Return the report as a notebook shows it."""
    return notebook(title(derivation.model), sections(derivation))
