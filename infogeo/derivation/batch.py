"""A model's moments at many points at once, by Gauss rules along its one variable.

The points run along the last axis of every tensor. One whose quadrature cannot be trusted is NaN.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.compiler.log_density import derivatives, log_density
from infogeo.derivation.quantities import Quantity
from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.model.atoms import at_atom
from infogeo.model.derivatives import log_derivatives
from infogeo.model.linked import LinkedModel
from infogeo.model.structure import axes
from infogeo.quadrature.gauss import GaussRule, gauss_rule
from infogeo.quadrature.integrand import DensityBatch, member_densities
from infogeo.theory.geometry import Scalar
from infogeo.theory.tensors import Tensor, contract, determinants, scaled_inverse

# Relative to a moment's natural size: the gaps in Bartlett's identities, and the rule's estimated error.
_GAP, _ESTIMATE = 1e-8, 1e-7
_GRADING = np.r_[0.125:4:0.125, 4:16:0.5]  # a fine rule's further edges, in widths from each breakpoint


@lru_cache(maxsize=256)
def _compiled(model: Model, expressions: tuple[sp.Expr, ...]) -> CheckedProgram:
    return compile_expressions([*model.parameter_symbols, *model.column_symbols[1:]], expressions)


@lru_cache(maxsize=64)
def _at_atoms(model: Model, order: int) -> list[np.ndarray]:
    """Return l_a, l_ab and so on, with the atoms along a last axis."""
    found, (x,), m = log_derivatives(model, order), model.variable_symbols, len(model.parameters)
    return [
        np.reshape(
            [
                [at_atom(found[tuple(sorted(index))], x, *atom) for atom in enumerate(model.atoms, 1)]
                for index in np.ndindex(shape)
            ],
            (*shape, -1),
        )
        for shape in ((m,) * rank for rank in range(1, order + 1))
    ]


@lru_cache(maxsize=64)
def _relaxed(model: Model) -> Model:
    """Return a count's formula between the integers too, where the nodes of a long run lie."""
    ((name, domain),) = model.variables.items()
    if isinstance(model, LinkedModel) and domain.integer:
        raise UnsupportedError("a regression's tensors follow from those of its base model.")
    between = replace(domain, integer=False, closed=(True, True))
    return model.redeclared(density=model.density, variables={name: between}) if domain.integer else model


def _rule(densities: DensityBatch, share: np.ndarray, cuts: np.ndarray, fine: bool) -> GaussRule:
    """Return the rule for each whole density, whose mass is `share`."""
    count, shift = len(share), np.log(share)[:, None]
    whole = np.repeat([[-np.inf], [np.inf]], count, axis=1)
    unit = replace(densities, log_density=lambda rows, x: densities.log_density(rows, x) - shift[rows])
    if fine or densities.has_breaks:  # a mixture's score turns sharply where its density does not
        return gauss_rule(
            unit, np.arange(count), whole, np.hstack([cuts, densities.breakpoints]), True, _GRADING
        )
    return gauss_rule(unit, np.arange(count), whole, cuts, True, _GRADING[:0])


class BatchMoments:
    """Implements `Moments`. `order` is that of the highest derivative of the log-density that is needed.

    The sample space is the nodes, point after point, and then each atom at all the points.
    """

    def __init__(self, model: Model, points: Mapping[sp.Symbol, np.ndarray], order: int, fine: bool) -> None:
        self.model, (axis,) = model, axes(model)
        parameters = np.array([points[symbol] for symbol in model.parameter_symbols])
        given = {symbol.name: points[symbol] for symbol in model.column_symbols[1:]}
        self.arguments, self.count = [*parameters, *given.values()], parameters.shape[1]
        cuts, atoms = (
            self.lift(np.array([*each], dtype=object)) for each in (axis.cuts, model.atoms.values())
        )
        self.rule = rule = _rule(
            member_densities(model, parameters.T, given), 1 - atoms.sum(axis=0), cuts.T, fine
        )
        columns = {name: column[rule.row, None] for name, column in given.items()}
        columns[axis.symbol.name], at = rule.nodes, list(parameters[:, rule.row, None])
        masses = np.exp(log_density(_relaxed(model))(columns, at) + rule.log_weights)
        masses[rule.log_weights == -np.inf] = 0
        # A node with no mass is moved out of the support, where derivatives are zero and cost nothing.
        columns[axis.symbol.name] = np.where(masses > 0, rule.nodes, np.nan)
        self.derivatives = [
            d.reshape(*d.shape[:-2], -1) for d in derivatives(_relaxed(model), order)(columns, at)
        ]
        if model.atoms:
            pairs = zip(self.derivatives, map(self.lift, _at_atoms(model, order)), strict=True)
            self.derivatives = [np.concatenate([d, a.reshape(*d.shape[:-1], -1)], axis=-1) for d, a in pairs]
        owner, everyone = np.repeat(rule.row, rule.nodes.shape[1]), np.arange(self.count)
        self.masses, self.owner = (
            np.r_[masses.ravel(), atoms.ravel()],
            np.r_[owner, np.tile(everyone, len(atoms))],
        )
        self.starts = np.r_[np.searchsorted(owner, everyone), len(owner) + np.arange(atoms.size)]

    def _total(self, values: Tensor) -> Tensor:
        sums = np.add.reduceat(values, self.starts, axis=-1)
        return sums.reshape(*values.shape[:-1], -1, self.count).sum(axis=-2)

    def _mean(self, values: Tensor) -> Tensor:
        return self._total(values * self.masses)

    def _with_score(self, values: Tensor) -> Tensor:
        return np.stack([self._total(values * each) for each in self.derivatives[0] * self.masses], axis=-2)

    @cached_property
    def metric(self) -> Tensor:
        return self._with_score(self.derivatives[0])

    @cached_property
    def inverse_metric(self) -> Tensor:
        return scaled_inverse(self.metric)

    @property
    def determinant(self) -> Tensor:
        return determinants(self.metric)

    @cached_property
    def skewness(self) -> Tensor:
        score = self.derivatives[0]
        return np.array([self._with_score(each * score) for each in score])

    @cached_property
    def e_connection(self) -> Tensor:
        return self._with_score(self.derivatives[1])

    def mean(self, scalar: Scalar, order: int = 2) -> Any:
        score, hessian, *higher = self.derivatives[:order]
        return self._mean(scalar(score, hessian, self.inverse_metric[..., self.owner], *higher))

    def lift(self, expressions: Tensor) -> Tensor:
        values = _compiled(self.model, tuple(expressions.flat))(*self.arguments)
        return np.reshape(values, (*expressions.shape, self.count))

    def _trusted(self, power: int) -> np.ndarray:
        """Tell where the Bartlett identities hold, and the rule resolves this power of the score."""
        scale = np.sqrt(np.diagonal(self.metric).T)
        scale[scale == 0] = 1
        score = self.derivatives[0] / scale[:, self.owner]
        gaps, square = [self._mean(score)], 1 + contract("an,an->n", score, score)
        if power > 2:
            sizes = scale[:, None] * scale[None]
            hessian = self.derivatives[1] / sizes[..., self.owner]
            size = np.sqrt(1 + self._mean(contract("abn,abn->n", hessian, hessian)))
            gaps += list((self._mean(hessian) + self.metric / sizes) / size)
        nodes = self.rule.nodes
        masses = (self.masses * square ** (power / 2))[: nodes.size].reshape(nodes.shape)
        sums = masses.sum(axis=1)
        errors = self.rule.errors(masses, sums) / _ESTIMATE
        resolved = np.bincount(self.rule.row, errors) < np.bincount(self.rule.row, sums)
        return resolved & (np.abs(np.vstack(gaps)).max(axis=0) < _GAP)

    def value(self, quantity: Quantity) -> np.ndarray:
        return np.where(self._trusted(quantity.power), quantity.from_moments(self), np.nan)
