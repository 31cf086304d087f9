"""The quantities of a derivation: how each follows from the moments, and how it is shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ArgumentError
from infogeo.expectation.regularity import spelled
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import partials, smooth
from infogeo.model.grammar import parse
from infogeo.model.logarithm import logarithm, signs
from infogeo.model.probes import probes
from infogeo.model.structure import switches, without_zero_pieces
from infogeo.theory import geometry, priors

if TYPE_CHECKING:
    from infogeo.latex.formulas import Symmetry


@dataclass(frozen=True, eq=False)
class Quantity:
    """`title` names it in an error, and `heading`, `latex` and `text` show it in a report.

    Those two name the report's letters, as `contractions` does, and `script` is how an entry's indices stand.

    It has a `formula` over moments, or else is written in another quantity, `source`, and holds where that
    does. `indices` has +1 for each lower index and -1 for each upper one. `needs` names the moments that must
    converge, and "mean" stands for the quantity's own fourth moment. A scalar has no `symmetry`.
    `third` says that this moment holds l_abc. `smooth_where` is what the formula itself asks of the
    parameters.
    """

    title: str = ""
    formula: Callable[[Any], Any] | None = None
    source: str | None = None
    indices: tuple[int, ...] = ()
    symmetry: "Symmetry | None" = None
    needs: tuple[str, ...] = ()
    third: bool = False
    smooth_where: sp.Basic = sp.true
    heading: str = ""
    latex: str = ""
    script: str = ""
    text: str = ""

    @property
    def upper(self) -> bool:
        return -1 in self.indices

    @property
    def order(self) -> int:
        """That of the highest derivative of the log-density in it, or in the check of its quadrature."""
        return 1 + bool(self.needs) + self.third

    @property
    def power(self) -> int:
        """That of the highest moment of the score in it."""
        return 2 + bool(self.needs) + ("mean" in self.needs)

    def from_moments(self, moments: Any) -> Any:
        assert self.formula, "a quantity with a source is derived from that"
        return self.formula(moments)

    def natural_size(self, metric: np.ndarray) -> np.ndarray:
        """Return the size of each entry in the parameters' own units."""
        size = np.ones(())
        for index in self.indices:
            size = np.multiply.outer(size, np.diagonal(metric) ** (index / 2))
        return size


_BOTH = ("skewness", "e_connection")
QUANTITIES = {
    "metric": Quantity(
        "the Fisher information",
        lambda m: m.metric,
        indices=(1, 1),
        symmetry="full",
        heading="Fisher metric",
        latex="$g",
        text="The information in one observation.",
    ),
    "inverse_metric": Quantity(
        "the inverse metric",
        lambda m: m.inverse_metric,
        indices=(-1, -1),
        symmetry="full",
        heading="Inverse metric",
        latex="$g",
    ),
    "determinant": Quantity("the Jeffreys prior", lambda m: m.determinant),
    "skewness": Quantity(
        "the skewness tensor",
        lambda m: m.skewness,
        indices=(1, 1, 1),
        symmetry="full",
        needs=("skewness",),
        heading="Skewness tensor",
        latex="$T",
    ),
    "e_connection": Quantity(
        "the e-connection",
        lambda m: m.e_connection,
        indices=(1, 1, 1),
        symmetry="pair",
        needs=("e_connection",),
        heading="Exponential connection",
        latex=r"\overset{e}{\Gamma}{}",
    ),
    "m_connection": Quantity(
        "the m-connection",
        geometry.m_connection,
        indices=(1, 1, 1),
        symmetry="pair",
        needs=_BOTH,
        heading="Mixture connection",
        latex=r"\overset{m}{\Gamma}{}",
    ),
    "bias": Quantity(
        "the bias",
        geometry.bias,
        indices=(-1,),
        symmetry="none",
        needs=_BOTH,
        heading="Bias of the maximum-likelihood estimate",
        latex="${k2}_{2}",
        script=r"(\hat{#})",
        text="From $N observations, the bias is ${k2}₂/$N + O($N⁻²).",
    ),
    "risk_improvement": Quantity(
        "the risk improvement",
        geometry.risk_improvement,
        needs=(*_BOTH, "mean"),
        heading="Gain from bagging",
        latex="$c",
        text="Bootstrap prediction lowers the plug-in's Kullback–Leibler risk by $c/$N². "
        "Stopping at $B plain resamples gives back $m/(2$N$B), with $m = $count, "
        "so that bagging pays from $B = $m$N/(2$c).",
    ),
    "bayes_improvement": Quantity(
        "the gain of Jeffreys' prior",
        priors.jeffreys_improvement,
        needs=(*_BOTH, "mean"),
        heading="Gain from Jeffreys' prior",
        latex=r"${c}_{\mathrm{J}}",
        text="The Bayesian predictive of Jeffreys' prior lowers the same risk by this over $N².",
    ),
    "bartlett": Quantity(
        "Bartlett's correction",
        geometry.bartlett,
        needs=(*_BOTH, "mean"),
        heading="Bartlett correction",
        latex="$eps",
        text="The likelihood-ratio statistic has the mean $m + $eps/$N, with $m = $count.",
    ),
    "curvature_coefficient": Quantity("the curvature", geometry.curvature_coefficient, needs=("skewness",)),
    "scalar_curvature": Quantity(
        "the scalar curvature",
        geometry.scalar_curvature,
        needs=(*_BOTH, "mean"),
        heading="Scalar curvature",
        latex="$R",
    ),
    "efron_curvature": Quantity(
        "Efron's curvature",
        geometry.efron_curvature,
        needs=("e_connection", "mean"),
        heading="Efron's curvature",
        latex=r"\gamma^{2}_{\mathrm{Efron}}",
    ),
    "jeffreys_prior": Quantity(
        source="determinant",
        heading="Jeffreys prior",
        latex=r"\pi_{\mathrm{J}}",
        text="The square root of the metric's determinant, not normalised.",
    ),
    "expansion": Quantity(
        source="bias",
        heading="Parametric bootstrap predictive",
        latex=r"$p^{\dagger}",
        text="Through order 1/$N, with the parameters at their estimates.",
    ),
    "nonparametric_expansion": Quantity(
        source="bias",
        heading="Nonparametric bootstrap predictive",
        latex="$p^{*}",
        text="Through order 1/$N, with the sample's sandwich covariance s̄ and bias k̄₂.",
    ),
}
REPORTED = tuple(name for name, quantity in QUANTITIES.items() if quantity.heading)
# These are in a report only if they are asked for, or needed.
QUANTITIES |= {
    "score": Quantity(heading="Log-density", text="A subscript on ℓ is a derivative in that parameter."),
    "cumulants": Quantity(
        "the bias",
        geometry.cumulants,
        indices=(1, 1, 1),
        symmetry="full",
        needs=_BOTH,
        heading="Expected third derivatives of the log-density",
        latex="$kappa",
    ),
    "cumulant_slopes": Quantity(
        "the bias",
        geometry.cumulant_slopes,
        indices=(1, 1, 1),
        symmetry="pair",
        needs=_BOTH,
        heading="Derivatives of the expected Hessian",
        latex="$kappa",
        script="_{#}^{(#)}",
    ),
    "cox_snell": Quantity(
        heading="The bias in Cox and Snell's notation",
        text="Each $kappa is for one observation. From $N of them, the bias is ${k2}₂/$N + O($N⁻²).",
    ),
    "third_order": Quantity(
        heading="Third order", text="The gain from bagging is $c/$N² + ${c}₃/$N³ + O($N⁻⁴)."
    ),
}
# These decide whether a derivation is in closed form.
FROM_MOMENTS = (
    *("metric", "inverse_metric", "determinant", "skewness", "e_connection", "m_connection", "bias"),
    *("risk_improvement", "scalar_curvature", "efron_curvature"),
)
NUMERICAL = tuple(name for name in REPORTED if not name.endswith("expansion"))


def numerical(name: Any) -> Quantity:
    """Return the quantity that is a function of the parameters alone, by its attribute's name."""
    if not isinstance(name, str) or name not in NUMERICAL:
        raise ArgumentError(
            f"{name!r} is not a quantity.{suggestion(str(name), NUMERICAL)} "
            f"Choose from: {', '.join(NUMERICAL)}."
        )
    return QUANTITIES[QUANTITIES[name].source or name]


def improvement(model: Model, prior: Any) -> Quantity:
    """Return the gain of a prior: "jeffreys", or a density in the parameters, of any mass."""
    if not isinstance(prior, str):
        raise ArgumentError(f"a prior is text, such as '1/sigma' or 'jeffreys', not {prior!r}.")
    if prior.strip().lower() == "jeffreys":
        return QUANTITIES["bayes_improvement"]
    symbols = {name: model.symbols[name] for name in (*model.parameters, *model.constants)}
    return _improvement(model, parse(prior, symbols, "the prior"))


@lru_cache(maxsize=128)
def _improvement(model: Model, prior: sp.Expr) -> Quantity:
    for point in (point for spread in (0.5, 1.5) for point in islice(probes(model, spread), 12)):
        if not evaluate([prior], balls(point))[0] > 0:
            shown = {symbol: point[symbol] for symbol in prior.free_symbols}
            raise ArgumentError(
                f"the prior must be positive, and is not{' at ' * bool(shown)}{spelled(shown)}."
            )
    m, log_prior = len(model.parameters), logarithm(prior, signs(model))
    found = partials(smooth(log_prior), model.parameter_symbols, 2)
    smooth_where = sp.And(
        *(sp.Ne(u, 0) for u in switches(prior) if u.has(*model.parameter_symbols)),
        *without_zero_pieces(log_prior, prior.free_symbols)[1],
    )
    gradient = np.array([found[a,] for a in range(m)], dtype=object)
    hessian = np.array([[found[min(a, b), max(a, b)] for b in range(m)] for a in range(m)], dtype=object)
    formula = partial(priors.bayes_improvement, gradient=gradient, hessian=hessian)
    return replace(
        QUANTITIES["bayes_improvement"],
        title="the gain of the prior",
        formula=formula,
        third=True,
        smooth_where=smooth_where,
    )
