"""The bias, variance and best bandwidth of a kernel estimate of a declared density."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo import expectation
from infogeo.derivation.declared import declaration
from infogeo.derivation.symbols import unused
from infogeo.errors import ArgumentError, InfogeoError, IrregularModelError, UnsupportedError
from infogeo.expectation.limits import value_at
from infogeo.kernels import kernel_named
from infogeo.latex import Formula, Section, document, notebook
from infogeo.model import Model, require_model
from infogeo.model.arithmetic import exact
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import smooth
from infogeo.model.structure import axes
from infogeo.theory import kernel_error as theory


@dataclass(frozen=True)
class KernelErrorAt:
    """The pointwise quantities of a KernelError, as numbers."""

    bias: float
    variance: float
    standardized_bias: float
    bandwidth: float


@dataclass(frozen=True, repr=False)
class KernelError:
    """The leading error of a kernel estimate f̂ with bandwidth h, inside the support, where f is smooth.

    E f̂ - f ≈ h² `bias` and var f̂ ≈ `variance`/(n h^d). `sample_size` is the symbol n, and `constant` is
    the symbol c in h = c n^(-1/(d+4)).
    """

    model: Model
    kernel: str

    @property
    def sample_size(self) -> sp.Symbol:
        return self._unused("n")

    @property
    def constant(self) -> sp.Symbol:
        return self._unused("c")

    @cached_property
    def bias(self) -> sp.Expr:
        """B_x."""
        return self._relative_bias * self.model.density

    @cached_property
    def variance(self) -> sp.Expr:
        """V_x."""
        return theory.variance(self.model.density, self._constants[1], self._dimension)

    @cached_property
    def standardized_bias(self) -> sp.Expr:
        """γ_f: the studentised estimate tends to a normal law with this mean and variance 1."""
        return _merged(theory.standardized_bias(self.bias, self.variance, self.constant, self._dimension))

    @cached_property
    def bandwidth(self) -> sp.Expr:
        """The bandwidth with the least mean squared error at x. It is infinite where B_x = 0."""
        if self.bias == 0:
            return sp.oo
        return _merged(theory.best_bandwidth(self.bias**2, self.variance, self.sample_size, self._dimension))

    @cached_property
    def global_bandwidth(self) -> sp.Expr:
        """The bandwidth with the least integrated error, where `global_condition` holds.

        If the density does not fade out at an edge, it is that of a boundary-corrected estimate.
        """
        if self.bias == 0:
            return sp.oo
        total_variance = theory.variance(sp.S.One, self._constants[1], self._dimension)
        return theory.best_bandwidth(self._squared_bias[0], total_variance, self.sample_size, self._dimension)

    @property
    def global_condition(self) -> sp.Basic:
        """The condition on the parameters under which ∫B_x² converges."""
        return sp.true if self.bias == 0 else self._squared_bias[1]

    def at(self, values: Mapping[str, Any], n: float = 1, c: float = 1) -> KernelErrorAt:
        """Evaluate at values of the variables and of all other names. `n` and `c` are as in the formulas."""
        model = self.model
        point = model.numbers(values, list(model.domains))
        if missing := [name for name, symbol in model.symbols.items() if symbol not in point]:
            raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
        if not all(isinstance(value, Real) and 0 < value < math.inf for value in (n, c)):
            raise ArgumentError(f"n and c must be positive numbers, not {n!r} and {c!r}.")
        breaks = [
            axis.symbol - cut
            for axis in axes(model)
            for cut in (*axis.cuts, axis.domain.low, axis.domain.high)
        ]
        with flint.ctx.workprec(256):
            inside, *distances = evaluate([model.support, *breaks], balls(point))
        if inside and not any(distance.is_finite() and distance.contains(0) for distance in distances):
            point |= {self.sample_size: exact(n), self.constant: exact(c)}
            bias, variance = value_at(np.array([self.bias, self.variance]), point, 17, "the kernel error")
            if variance > 0 and bias == 0:
                return KernelErrorAt(0.0, float(variance), 0.0, math.inf)
            if variance > 0:
                rest = value_at(
                    np.array([self.standardized_bias, self.bandwidth]), point, 17, "the kernel error"
                )
                return KernelErrorAt(float(bias), float(variance), *map(float, rest))
        raise IrregularModelError(
            "the formulas hold where the density is positive and smooth, and this point is at a join or an "
            "edge, or outside the support."
        )

    def latex(self, standalone: bool = False) -> str:
        """Return the formulas as a LaTeX fragment, or as a whole document."""
        return document(self._title, self.sections(), standalone)

    def _repr_latex_(self) -> str:
        return notebook(self._title, self.sections())

    def __repr__(self) -> str:
        rows = {
            "B_x": self.bias,
            "V_x": self.variance,
            "γ_f": self.standardized_bias,
            "best h": self.bandwidth,
        }
        return "\n".join([self._title, *(f"  {name:<7} {formula}" for name, formula in rows.items())])

    @property
    def _dimension(self) -> int:
        return len(self.model.variables)

    @property
    def _title(self) -> str:
        subject = f" of {self.model.name}" if self.model.name else ""
        return f"Error of a kernel estimate{subject}: {self.kernel.capitalize()} kernel"

    @cached_property
    def _constants(self) -> tuple[sp.Expr, sp.Expr]:
        return theory.kernel_constants(kernel_named(self.kernel))

    @cached_property
    def _relative_bias(self) -> sp.Expr:
        """B_x/f. Through the logarithm, f factors out of its own derivatives."""
        variables = self.model.variable_symbols
        laplacian = sp.piecewise_fold(theory.relative_laplacian(smooth(self.model.log_density), variables))
        pieces = laplacian.args if isinstance(laplacian, sp.Piecewise) else [(laplacian, True)]
        tidied = sp.Piecewise(*((_factored(piece), where) for piece, where in pieces))
        return theory.bias(tidied, self._constants[0])

    @cached_property
    def _squared_bias(self) -> tuple[sp.Expr, sp.Basic]:
        """∫B_x² = E[B_x²/f], with the condition under which it converges."""
        joins = smooth(self.model.density).atoms(sp.core.relational.Relational)
        if any(join.has(*self.model.variable_symbols) for join in joins):
            raise IrregularModelError(
                "the density is defined in pieces, and a kink between them would dominate the integrated "
                "error. Use bandwidth, which holds at each point away from the joins."
            )
        found = expectation.expect_formula(self.model, [self._relative_bias**2 * self.model.density])
        return _merged(found.value[0]), found.condition

    def _unused(self, name: str) -> sp.Symbol:
        return sp.Symbol(unused(self.model, name, "_h"), positive=True)

    def sections(self) -> list[Section]:
        """Return the report, the model first."""
        d, n, c = self._dimension, self.sample_size, self.constant
        volume = "h" if d == 1 else f"h^{d}"
        sections = [
            declaration(self.model),
            Section(
                "Bias and variance",
                [Formula("B_{x}", self.bias), Formula("V_{x}", self.variance)],
                f"With bandwidth h, the bias is h²B and the variance is V/({n} {volume}), to leading order.",
            ),
            Section(
                "Mean of the studentised estimate",
                [Formula(r"\gamma_{f}", self.standardized_bias)],
                f"In the limit, with h = {c} {n}^(−1/{d + 4}).",
            ),
            Section("Best bandwidth at a point", [Formula("h_{x}", self.bandwidth)]),
        ]
        try:
            best, text = [Formula("h", self.global_bandwidth, self.global_condition)], ""
        except InfogeoError as error:
            best, text = [], f"There is none: {error}"
        return [*sections, Section("Best bandwidth overall", best, text)]


def _merged(expression: sp.Expr) -> sp.Expr:
    """Join the powers of one base."""
    return sp.powsimp(expression, combine="exp").replace(sp.exp, lambda z: sp.exp(sp.factor(z)))


def _factored(expression: sp.Expr) -> sp.Expr:
    factored = sp.factor(expression)
    return factored if sp.count_ops(factored) <= 30 + 2 * sp.count_ops(expression) else expression


def derive_kernel_error(model: Model, kernel: str = "gaussian") -> KernelError:
    """Derive B_x, V_x, γ_f and the best bandwidth for a kernel estimate of the model's density.

    With several variables, the kernel is a product with one bandwidth for all of them.
    """
    model, name = require_model(model), kernel_named(kernel).name
    if counts := [variable for variable, domain in model.variables.items() if domain.integer]:
        raise UnsupportedError(
            f"a kernel estimate needs continuous variables, and {counts[0]} takes whole values."
        )
    if model.atoms:
        raise UnsupportedError("a kernel estimate needs a density with no atoms.")
    expectation.check_density(model)
    return KernelError(model, name)
