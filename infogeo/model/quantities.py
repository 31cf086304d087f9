"""A quantity: a function of the parameters, as text in the model's grammar.

It may also call the functions of the model's own distribution, such as quantile(0.1). Those stay unevaluated
here, for formulas and for numbers to work out in their own ways.
"""

from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from infogeo.errors import ArgumentError
from infogeo.model.declaration import Model
from infogeo.model.grammar import Parser, Token
from infogeo.model.linked import base_of

QUANTILE, CDF, SF, PDF, MEAN, VARIANCE = (
    sp.Function(name, real=True) for name in ("quantile", "cdf", "sf", "pdf", "mean", "var")
)
_CALLS: dict[str, tuple[int, Any]] = {
    "quantile": (1, QUANTILE),
    "cdf": (1, CDF),
    "sf": (1, SF),
    "pdf": (1, PDF),
    "hazard": (1, None),
    "mean": (0, MEAN),
    "var": (0, VARIANCE),
    "median": (0, lambda: QUANTILE(sp.S.Half)),
    "std": (0, lambda: sp.sqrt(VARIANCE())),
}


def _hazard(model: Model, x: sp.Expr) -> sp.Expr:
    """Return the density over P(X > x), or for a count and at an atom, P(X = x)/P(X ≥ x)."""
    if x in model.atoms and x.is_finite:
        return model.atoms[x] / (model.atoms[x] + SF(x))
    return PDF(x) / SF(x - int(model.discrete))


class _QuantityParser(Parser):
    def __init__(self, text: str, model: Model) -> None:
        every = {**base_of(model).symbols, **model.symbols}
        symbols = {name: symbol for name, symbol in every.items() if name not in model.variables}
        for place, name in enumerate(
            sorted((name for name in model.parameters if ":" in name), key=len, reverse=True)
        ):
            # A regression's, such as s:log(voltage).
            symbols[alias := f"_coefficient{place}_"] = symbols.pop(name)
            text = text.replace(f"`{name}`", alias).replace(name, alias)
        super().__init__(text, symbols, "the quantity")
        self.model = base_of(model)

    def call(self, token: Token) -> Any:
        if token.text not in _CALLS:
            return super().call(token)
        if len(self.model.variables) > 1:
            self.fail(f"{token.text} is for a model of one variable.", token)
        arity, build = _CALLS[token.text]
        arguments = [self.typed(self.sum) for _ in range(arity)]
        self.expect(")")
        if build is QUANTILE and arguments[0].is_number and not 0 < arguments[0] < 1:
            self.fail("quantile takes a probability between 0 and 1.", token)
        return _hazard(self.model, *arguments) if build is None else build(*arguments)


def parse_quantity(model: Model, text: Any) -> sp.Expr:
    """Return the quantity, in the model's parameters, constants and covariates and the calls above."""
    if not isinstance(text, str):
        raise ArgumentError(
            f"a quantity is text, such as a parameter's name or 'quantile(0.1)', not {text!r}."
        )
    return _parsed(model, text)


@lru_cache(maxsize=256)
def _parsed(model: Model, text: str) -> sp.Expr:
    if text.strip() in model.parameters:
        return model.symbols[text.strip()]
    parser = _QuantityParser(text, model)
    value = parser.typed(parser.condition)
    parser.expect("")
    return value


@lru_cache(maxsize=256)
def calls(quantity: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return the calls on the distribution, each after those in its own argument."""
    return tuple(
        dict.fromkeys(node for node in sp.postorder_traversal(quantity) if isinstance(node, AppliedUndef))
    )
