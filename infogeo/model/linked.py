"""A regression whose design is settled: θ = link⁻¹(Σ β_j z_j + offset) for each parameter θ that varies.

It is a model like any other, with the β as parameters and the design's columns as covariates. Its density is
written out only on demand, since a likelihood needs just the base model and the chain rule.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

import sympy as sp

from infogeo.errors import UnsupportedError
from infogeo.model.bijections import bijection
from infogeo.model.declaration import Model
from infogeo.model.domains import Domain
from infogeo.model.formulas import Factor, Regression

_REAL = Domain(-sp.oo, sp.oo)


class DesignColumn(NamedTuple):
    """A product of factors, each a number or else the indicator of one level. The intercept has none."""

    name: str
    parts: tuple[tuple[Factor, Any], ...]

    @property
    def key(self) -> str:
        """Its name among a model's covariates, which no declared name can be."""
        return f"[{self.name}]"


@dataclass(frozen=True)
class Predictor:
    parameter: str
    columns: tuple[DesignColumn, ...]
    offsets: tuple[DesignColumn, ...] = ()

    @property
    def coefficients(self) -> list[str]:
        return [f"{self.parameter}:{column.name}" for column in self.columns]


class LinkedModel(Model):
    regression: Regression
    base: Model
    predictors: tuple[Predictor, ...]
    levels: tuple[tuple[Factor, tuple[Any, ...]], ...]

    def __init__(self, regression: Regression, predictors: tuple[Predictor, ...], levels: Any) -> None:
        base, varying = regression.base, {predictor.parameter: predictor for predictor in predictors}
        parameters: dict[str, Domain] = {}
        for name, domain in base.parameters.items():
            parameters |= (
                dict.fromkeys(varying[name].coefficients, _REAL) if name in varying else {name: domain}
            )
        design = {c.key: _REAL for each in predictors for c in (*each.columns, *each.offsets) if c.parts}
        symbols = {
            name: base.symbols.get(name, sp.Symbol(name, real=True)) for name in chain(parameters, design)
        }
        self.__dict__.update(
            regression=regression,
            base=base,
            predictors=predictors,
            levels=levels,
            parameters=MappingProxyType(parameters),
            covariates=MappingProxyType({**base.covariates, **design}),
            constants=base.constants,
            symbols=MappingProxyType({n: s for n, s in base.symbols.items() if n not in varying} | symbols),
            own_symbols=base.own_symbols,
            name=regression.name,
            description=base.description,
        )

    def links(self, **expit: Callable[[sp.Expr], sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """Return each varying parameter in the coefficients and the design's columns."""
        found: dict[sp.Symbol, sp.Expr] = {}
        for each in self.predictors:
            values = [self.symbols[c.key] if c.parts else sp.S.One for c in (*each.columns, *each.offsets)]
            weights = [*[self.symbols[name] for name in each.coefficients], *[sp.S.One] * len(each.offsets)]
            symbol, eta = self.base.symbols[each.parameter], sp.Add(*map(sp.Mul, weights, values))
            found[symbol] = bijection(self.base, symbol, eta, **expit).value.xreplace(found)
        return found

    @cached_property
    def _links(self) -> dict[sp.Symbol, sp.Expr]:
        return self.links()

    @cached_property
    def density(self) -> sp.Expr:
        return self.base.density.xreplace(self._links)

    @cached_property
    def log_density(self) -> sp.Expr:
        return self.base.log_density.xreplace(self._links)

    @cached_property
    def support(self) -> sp.Basic:
        return self.base.support.xreplace(self._links)

    @cached_property
    def variables(self) -> Any:  # type: ignore[override]
        def linked(domain: Domain) -> Domain:
            if not any(symbol.name not in self.symbols for symbol in domain.free_symbols):
                return domain
            ends = (end.xreplace(self._links) for end in (domain.low, domain.high))
            return Domain(next(ends), next(ends), domain.integer, domain.closed)

        return MappingProxyType({name: linked(domain) for name, domain in self.base.variables.items()})

    @cached_property
    def atoms(self) -> Any:  # type: ignore[override]
        return MappingProxyType(
            {place: mass.xreplace(self._links) for place, mass in self.base.atoms.items()}
        )

    def fix(self, values: Any) -> Model:
        raise UnsupportedError("fix a parameter before regress(). A known coefficient is an offset(...).")

    @cached_property
    def _state(self) -> tuple[Any, ...]:
        return self.regression, self.predictors, self.levels

    def __reduce__(self) -> tuple[Any, ...]:
        return LinkedModel, self._state

    def __repr__(self) -> str:
        return repr(self.regression)


def base_of(model: Model) -> Model:
    return model.base if isinstance(model, LinkedModel) else model
