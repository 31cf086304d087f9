"""A model's quantities under another truth: how they follow from four tensors, and how they are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.declared import declaration
from infogeo.latex import Formula, Section, components
from infogeo.latex.formulas import index_labels
from infogeo.model import Model
from infogeo.results import by_fields, freeze
from infogeo.theory import misspecification
from infogeo.theory.jets import Indices
from infogeo.theory.tensors import Tensor, contract

_SHOWN = 300  # characters of one formula in a summary


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """ω₀, I, J, K, Γ, s and k₂, with the coefficients of each bootstrap's 1/N gain and 1/(NT) cost."""

    closest: dict[str, Any]
    score_covariance: Tensor
    sensitivity: Tensor
    third_derivatives: Tensor
    connection: Tensor
    covariance: Tensor
    bias: Tensor
    risk_improvement: Any
    parametric_risk_improvement: Any
    resampling_cost: dict[str, Any]

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    def converted(self, convert: Callable[[Any, str], Any]) -> "Moments":
        """Apply a function to each quantity and its name. A mapping is passed as the array of its values."""

        def each(name: str, value: Any) -> Any:
            if isinstance(value, dict):
                return dict(zip(value, convert(np.array(list(value.values())), name), strict=True))
            return convert(value, name)

        return Moments(**{name: each(name, value) for name, value in vars(self).items()})

    def __repr__(self) -> str:
        lines = []
        for name in ("closest", "covariance", "bias", "risk_improvement", "parametric_risk_improvement"):
            value = getattr(self, name)
            text = str(np.squeeze(np.array(value)).tolist())
            lines.append(f"  {name:<29}{text if len(text) < _SHOWN else f'(long: see .{name})'}")
        return "\n".join(lines)


def tensors(
    derivatives: Mapping[Indices, sp.Expr], mean: Callable[[list[sp.Expr], list[Indices]], Any]
) -> list[Tensor]:
    """Return I, J, K and Γ. `mean` takes factors, and products of them as tuples of their places."""
    places = {index: place for place, index in enumerate(derivatives)}
    m = sum(len(index) == 1 for index in places)

    def spelled(*ranks: int) -> list[Indices]:
        groups = product(*(product(range(m), repeat=rank) for rank in ranks))
        return [tuple(sorted(places[tuple(sorted(index))] for index in group)) for group in groups]

    wanted = {ranks: spelled(*ranks) for ranks in ((1, 1), (2,), (3,), (2, 1))}
    distinct = sorted(set().union(*wanted.values()))
    means = dict(zip(distinct, mean(list(derivatives.values()), distinct), strict=True))
    found = [
        np.reshape([means[each] for each in entries], (m,) * sum(ranks)) for ranks, entries in wanted.items()
    ]
    return [found[0], -found[1], *found[2:]]


def moments(closest: dict[str, Any], *given: Tensor) -> Moments:
    """Return every quantity, from I, J, K, Γ and the model's own inverse metric at ω₀.

    A bootstrap whose estimates have the covariance v/N adds v^ab (l_ab + l_a l_b)/(2N) to the log-density,
    whose mean under the truth is v^ab (I_ab - J_ab)/(2N). The noise of T of them costs v^ab I_ab/(2NT).
    """
    spread, sensitivity, third, connection, inverse_metric = given
    covariance = misspecification.covariance(spread, sensitivity)
    bias = misspecification.bias(spread, sensitivity, third, connection)
    resampled = {"nonparametric": covariance, "parametric": inverse_metric}
    gains = [contract("ab,ab->", each, spread - sensitivity) / 2 for each in resampled.values()]
    costs = {method: contract("ab,ab->", each, spread) / 2 for method, each in resampled.items()}
    return Moments(
        closest, spread, sensitivity, third, connection, covariance, bias, gains[0], gains[1], costs
    )


def sections(
    model: Model, truth: Model, found: Moments, equations: tuple[sp.Expr, ...], holds: sp.Basic
) -> list[Section]:
    """Return the report."""
    names = model.parameter_symbols
    declared = [declaration(model), declaration(truth, "p_{0}")]
    closest = [
        Formula(rf"\omega_{{0}}^{{{label}}}", value, stem=r"\omega_{0}^{#}", index=(name,))
        for name, label, value in zip(names, _labels(model), found.closest.values(), strict=True)
    ]
    gains = {"nonparametric": found.risk_improvement, "parametric": found.parametric_risk_improvement}
    return [
        Section("Model", declared[0].formulas, declared[0].text),
        Section("Truth", declared[1].formulas, declared[1].text),
        Section(
            "Closest member",
            [*closest, *(Formula("0", equation) for equation in equations)],
            "The member of the model at the least Kullback–Leibler distance from the truth.",
        ),
        Section("Covariance of the score", components("I", found.score_covariance, names, condition=holds)),
        Section("Sensitivity", components("J", found.sensitivity, names)),
        Section("Third derivatives", components("K", found.third_derivatives, names)),
        Section("Connection", components(r"\Gamma", found.connection, names, "pair")),
        Section(
            "Moments of the maximum-likelihood estimate",
            components("s", found.covariance, names, upper=True)
            + components("k_{2}", found.bias, names, "none", script=r"(\hat{#})"),
            "From N observations, it has the covariance s/N and the mean ω₀ + k₂/N.",
        ),
        Section(
            "Gain from bagging",
            [
                Formula(rf"{letter}^{{\mathrm{{{method}}}}}", value)
                for letter, values in (("A", gains), ("B", found.resampling_cost))
                for method, value in values.items()
            ],
            "With T plain resamples, bagging lowers the risk by A/N − B/(NT), which may be negative.",
        ),
    ]


def _labels(model: Model) -> list[str]:
    return index_labels(model.parameter_symbols) or [str(place + 1) for place in range(len(model.parameters))]
