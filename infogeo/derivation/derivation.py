"""`derive`: a model's information geometry, the bias of its estimate, and the risk that bagging saves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.scalars import whole_number
from infogeo.compiler.design import with_design
from infogeo.derivation import expansions, export, report
from infogeo.derivation.arrays import geometries, lambdify
from infogeo.derivation.censoring import censored, limit_of, require_inside
from infogeo.derivation.design import covariate_columns, joint, row_counts, table
from infogeo.derivation.engine import Engine, engine_of
from infogeo.derivation.estimand import Estimand, expectation
from infogeo.derivation.geodesic import Geodesic, geodesic
from infogeo.derivation.linked import LinkedEngine
from infogeo.derivation.point import Geometry
from infogeo.derivation.quantities import FROM_MOMENTS, QUANTITIES, REPORTED, improvement
from infogeo.derivation.replay import Replay
from infogeo.derivation.summary import Conditions, summary
from infogeo.derivation.symbols import number, published, simplified
from infogeo.errors import ArgumentError, IrregularModelError
from infogeo.model import Model, require_model
from infogeo.model.atoms import off_atoms
from infogeo.model.derivatives import derivatives
from infogeo.model.linked import LinkedModel
from infogeo.model.probes import Point

MAX_DIGITS = 1000


def _alpha(given: Any) -> sp.Expr:
    return given if isinstance(given, sp.Symbol) else number(given)


def _quantity(name: str, doc: str) -> Any:
    def value(self: "Derivation") -> Any:
        return published(self.model, self.engine.formula(name).value)

    value.__doc__ = doc
    return cached_property(value)


@dataclass(frozen=True, eq=False)
class Derivation:
    """A model's formulas, each derived when it is first asked for and then kept.

    Indices follow the order of the model's parameters. `conditions` says where each formula holds.
    """

    model: Model
    design: Model | Mapping[str, np.ndarray] | None = None
    counts: np.ndarray | None = None  # how often each row of a table occurs
    censored_at: sp.Expr | None = None
    replayed: "Derivation | None" = None  # for a report: the one whose work is used where it fits

    metric = _quantity("metric", "The Fisher information of one observation, g_ab.")
    inverse_metric = _quantity("inverse_metric", "g^ab.")
    skewness = _quantity("skewness", "T_abc = E[l_a l_b l_c].")
    e_connection = _quantity("e_connection", "[a, b, c] is Γᵉ_ab,c = E[l_ab l_c].")
    m_connection = _quantity("m_connection", "[a, b, c] is Γᵐ_ab,c = Γᵉ_ab,c + T_abc.")
    bias = _quantity("bias", "k₂, where E[ω̂] = ω + k₂/N + O(N⁻²).")
    risk_improvement = _quantity(
        "risk_improvement", "c, where plug-in risk - bootstrap risk = c/N² + o(N⁻²)."
    )
    scalar_curvature = _quantity("scalar_curvature", "The Levi-Civita scalar curvature.")
    efron_curvature = _quantity("efron_curvature", "The squared norm of the e-embedding curvature.")
    bartlett = _quantity("bartlett", "ε, where E[2(l(ω̂) - l(ω))] = m + ε/N, for m parameters.")

    @property
    def uncensored(self) -> "Derivation":
        return self if self.censored_at is None else _made(self.model, self.design, self.counts, None)

    @property
    def _observed(self) -> Model:
        return self.model if self.censored_at is None else censored(self.model, self.censored_at)

    @cached_property
    def engine(self) -> Engine:
        model = self._observed
        if self.replayed:
            return Replay(self.replayed.engine)
        if isinstance(self.design, Model):
            return engine_of(joint(model, self.design))
        if self.design is None:
            return engine_of(model)
        rows = table(model, self.design, self.counts)
        if self.censored_at is not None:
            require_inside(model, rows, {})
        return (LinkedEngine if isinstance(model, LinkedModel) else Engine)(model, rows)

    def check_point(self, point: Point) -> None:
        """Refuse a point at which the model of what is observed is no distribution."""
        if self.censored_at is not None:
            require_inside(self.engine.model, self.engine.table, point)
        self.engine.check_mass(point)

    def connection(self, alpha: Any) -> Any:
        """Return Γ^(α)_ab,c: Γᵉ at α = 1, Levi-Civita's at 0 and Γᵐ at -1. α may be a sympy symbol."""
        if (alpha := _alpha(alpha)) in (1, -1):
            return self.e_connection if alpha == 1 else self.m_connection
        return (self.e_connection + self.skewness * ((1 - alpha) / 2)).applyfunc(sp.factor_terms)

    def curvature(self, alpha: Any = 0) -> sp.Expr:
        """Return the scalar curvature of the α-connection, R + α²(T_a T^a - T_abc T^abc)/4."""
        if (alpha := _alpha(alpha)) == 0:
            return self.scalar_curvature
        flat, coefficient = (
            self.engine.formula(name).value.item() for name in ("scalar_curvature", "curvature_coefficient")
        )
        return published(self.model, simplified(self.engine.model, flat + alpha**2 * coefficient))

    def bayes_improvement(self, prior: str = "jeffreys") -> sp.Expr:
        """Return N² times the plug-in's risk less that of the prior's Bayesian predictive.

        The prior is "jeffreys", or a density in the parameters such as "1/sigma". It need not be proper.
        """
        return published(self.model, self.engine.formula(improvement(self.model, prior)).value)

    def prior_condition(self, prior: str) -> sp.Basic:
        """Return where that gain's expectations converge."""
        return published(self.model, self.engine.formula(improvement(self.model, prior)).condition)

    def quantity(self, text: str) -> Estimand:
        """Return a function of the parameters, such as "quantile(0.1)", with its bias and variance."""
        found = Estimand(self, text)
        found.functional  # noqa: B018 (a mistake in the text is refused here, not later)
        return found

    def expectation(self, text: str) -> sp.Expr:
        """Return the mean of a function of the variables, or the probability of a condition."""
        return published(self.model, expectation(self.uncensored.engine, text).value[0])

    def expectation_condition(self, text: str) -> sp.Basic:
        """Return where that mean converges."""
        return published(self.model, expectation(self.uncensored.engine, text).condition)

    def geodesic(self, a: Mapping[str, Any], b: Mapping[str, Any], alpha: Any = 0) -> Geodesic:
        """Return the α-connection's geodesic from a to b, as a function of t in [0, 1]."""
        return geodesic(
            self.engine, self.engine.model.point(a), self.engine.model.point(b), float(number(alpha))
        )

    def distance(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
        """Return the Fisher–Rao distance."""
        return self.geodesic(a, b).length

    def lambdify(self, name: str) -> Callable[..., Any]:
        """Return a quantity as a function of arrays, which broadcast. Its own axes come last."""
        return lambdify(self.engine, name)

    def code(self, name: str | Sequence[str], language: str = "python") -> str:
        """Return the source of a function `name`, or of several. It needs only base R, or NumPy and SciPy."""
        return export.code(self.engine, name, language)

    @cached_property
    def jeffreys_prior(self) -> sp.Expr:
        """√det g, not normalised."""
        return published(self.model, sp.sqrt(self.engine.formula("determinant").value.item()))

    @property
    def score(self) -> sp.ImmutableMatrix:
        """l_a, the derivatives of the log-density."""
        return published(
            self.model, np.vectorize(off_atoms, otypes=[object])(derivatives(self.engine.model)[0])
        )

    @property
    def cox_snell(self) -> dict[str, Any]:
        """κ_ab = E[l_ab], κ_abc = E[l_abc], and at [a, b, c] the derivative κ_ab^(c)."""
        third, slopes = (
            published(self.model, self.engine.formula(name).value)
            for name in ("cumulants", "cumulant_slopes")
        )
        return {"kappa_ab": -self.metric, "kappa_abc": third, "kappa_ab_c": slopes}

    @property
    def sample_size(self) -> sp.Symbol:
        return expansions.sample_size(self._observed)

    @cached_property
    def expansion(self) -> sp.Expr:
        """The parametric bootstrap predictive through 1/N, at the estimated parameters."""
        inverse, bias = (self.engine.formula(name).value for name in ("inverse_metric", "bias"))
        return published(self.model, expansions.expansion(self._observed, inverse, bias))

    @cached_property
    def nonparametric_expansion(self) -> sp.Expr:
        """The nonparametric one, in the symbols `sample_covariance` (s̄) and `sample_bias` (k̄₂)."""
        self.engine.formula("bias")
        return published(
            self.model, expansions.expansion(self._observed, *expansions.sample_moments(self.model))
        )

    @property
    def sample_covariance(self) -> sp.ImmutableMatrix:
        return published(self.model, expansions.sample_moments(self.model)[0])

    @property
    def sample_bias(self) -> sp.ImmutableMatrix:
        return published(self.model, expansions.sample_moments(self.model)[1])

    def expansion_at(self, point: Point, inverse: np.ndarray, bias: np.ndarray, digits: int) -> sp.Expr:
        floats = np.vectorize(lambda value: sp.Float(value, digits), otypes=[object])
        formula = expansions.expansion(self._observed, floats(inverse), floats(bias))
        return published(
            self.model, formula.xreplace({symbol: value.evalf(digits) for symbol, value in point.items()})
        )

    @property
    def third_order(self) -> dict[str, sp.Expr]:
        """The N⁻³ terms of the improvement, for the parametric and the nonparametric bootstrap."""
        from infogeo.derivation.third_order import third_order

        terms = third_order(self.model, (self.replayed or self).engine)
        return {method: published(self.model, term) for method, term in terms.items()}

    def has(self, name: str) -> bool:
        """Return whether the quantity exists for some parameter values."""
        try:
            self.engine.formula(QUANTITIES[name].source or name)
        except IrregularModelError:
            return False
        return True

    @property
    def conditions(self) -> Mapping[str, sp.Basic]:
        """Where each quantity's expectations converge, by its name."""
        return Conditions(self)

    @property
    def closed_form(self) -> bool:
        """False where an Integral or a Sum is left in a tensor, the bias, c or a curvature."""
        self.engine.formula("metric")
        return all(self.engine.formula(name).closed for name in FROM_MOMENTS if self.has(name))

    @property
    def method(self) -> str:
        """How the expectations were taken."""
        formula = self.engine.formula("bias" if self.has("bias") else "metric")
        left = () if formula.closed else ("integrals left for quadrature",)
        return ", and ".join(dict.fromkeys((*formula.methods, *left)))

    def at(self, values: Mapping[str, Any], digits: int | None = None) -> Any:
        """Return the same quantities as numbers, at these values of the parameters and constants.

        Values may be arrays, which broadcast. A quantity's own axes then come last.
        """
        if hasattr(values, "items") and any(
            isinstance(v, list | tuple | range) or getattr(v, "ndim", 0) for _, v in values.items()
        ):
            if digits is not None:
                raise ArgumentError("digits= goes with one point, not with arrays.")
            return geometries(self, values)
        digits = None if digits is None else whole_number(digits, "digits", 1, MAX_DIGITS)
        found = Geometry(self, self.engine.model.point(values), digits)
        self.check_point(found.point)
        found.metric  # noqa: B018 (a model with no metric at this point is refused here, not later)
        return found

    def latex(self, standalone: bool = False, third_order: bool = False, sections: Any = None) -> str:
        """Return the report, as a fragment or as a document of its own.

        `sections` are named as the attributes are. The definitions that they need come along.
        """
        names = REPORTED if sections is None else report.section_names(sections)
        return report.report(self, standalone, [*names, *["third_order"] * third_order])

    def _repr_latex_(self) -> str:
        return report.display(self)

    def __reduce__(self) -> tuple[Any, ...]:
        design = dict(self.design) if isinstance(self.design, Mapping) else self.design
        return _made, (self.model, design, self.counts, self.censored_at)

    def __repr__(self) -> str:
        return summary(self)


_derive_once = lru_cache(maxsize=128)(Derivation)


def _made(model: Model, design: Any, counts: np.ndarray | None, limit: sp.Expr | None) -> Derivation:
    if isinstance(design, Mapping):
        return Derivation(model, MappingProxyType(dict(design)), counts, limit)
    return _derive_once(model, design, None, limit)


def derive(model: Model, design: Any = None, *, censored_at: Any = None) -> Derivation:
    """Return a model's formulas. `design` is the covariates' law: a Model, or a table of their values.

    With `censored_at`, a number or a name, they are for observations that are censored on the right there.
    """
    model, design = with_design(model, design)
    if not require_model(model).parameters:
        raise ArgumentError("the model has no free parameter, so there is nothing to derive.")
    if model.covariates and design is None:
        raise ArgumentError(
            f"the geometry depends on how {', '.join(model.covariates)} is distributed. "
            "Give design=, a Model of the covariates or a table of their values."
        )
    if design is not None and not model.covariates:
        raise ArgumentError("design= is the law of the covariates, and the model has none.")
    columns = design if design is None or isinstance(design, Model) else covariate_columns(model, design)
    return _made(model, columns, None, None if censored_at is None else limit_of(model, censored_at))


def derive_weighted(
    model: Model, columns: Mapping[str, np.ndarray], counts: Any, *, censored_at: Any = None
) -> Derivation:
    """Return the formulas for a table whose rows occur `counts` times each, or once if that is None.

    Columns that are not covariates are passed over, so a model with none gives `derive(model)`.
    """
    model, columns = with_design(model, columns)
    found = derive(model, columns if model.covariates else None, censored_at=censored_at)
    if counts is None or not isinstance(found.design, Mapping):
        return found
    return replace(found, counts=row_counts(counts, found.design))
