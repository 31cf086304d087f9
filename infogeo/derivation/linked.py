"""The information and the bias of a whole sample, by the chain rule over a base model's tensors.

Each row's tensors are moved to its predictors, which are linear in the parameters. No tensor with three
indices over the parameters is formed, so a regression may have hundreds.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from infogeo.compiler.design import link_program
from infogeo.derivation.compiled import tensors
from infogeo.derivation.engine import MAX_FORMULA_PARAMETERS, METRIC, QUADRATURE, Engine, engine_of
from infogeo.derivation.quantities import QUANTITIES, Quantity
from infogeo.errors import IrregularModelError, LimitError
from infogeo.expectation import check_density, check_mass_at
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.linked import LinkedModel, base_of
from infogeo.model.probes import Point

_TERMS = 2**21
_WHITENED = 0.1  # how far from the identity rounding may leave a whitened metric


def _slopes(model: Model, columns: Mapping[str, np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the predictors' slopes, (base parameters, rows, parameters), and their offsets."""
    base, names = base_of(model), list(model.parameters)
    varying = {each.parameter: each for each in model.predictors} if isinstance(model, LinkedModel) else {}
    slopes, offsets = (
        np.zeros((len(base.parameters), rows, len(names))),
        np.zeros((len(base.parameters), rows)),
    )
    for a, name in enumerate(base.parameters):
        if (each := varying.get(name)) is None:
            slopes[a, :, names.index(name)] = 1
            continue
        for place, column in enumerate(
            each.columns, names.index(each.coefficients[0]) if each.columns else 0
        ):
            slopes[a, :, place] = columns[column.key] if column.parts else 1
        offsets[a] = sum(columns[column.key] for column in each.offsets)
    return slopes, offsets


def _row_tensors(
    model: Model, predictors: np.ndarray, columns: Mapping[str, np.ndarray], metric_only: bool
) -> list[np.ndarray]:
    """Return each row's metric and m-connection in its predictors."""
    base, (m, rows) = base_of(model), predictors.shape
    varying = tuple(each.parameter for each in model.predictors) if isinstance(model, LinkedModel) else ()
    outputs = np.array(
        [np.broadcast_to(each, rows) for each in link_program(base, varying, 2).run(predictors)]
    ).reshape(m, -1, rows)
    jacobian, second = outputs[:, 1 : m + 1], np.empty((m, m, m, rows))
    for place, (a, b) in enumerate(combinations_with_replacement(range(m), 2), m + 1):
        second[:, a, b] = second[:, b, a] = outputs[:, place]
    given = {symbol.name: columns[symbol.name] for symbol in base.column_symbols[len(base.variables) :]}
    found = tensors(base, metric_only)(list(outputs[:, 0]), given)
    lowered = np.einsum("der,ecr->dcr", found.metric, jacobian)
    metric = np.einsum("dar,dcr->acr", jacobian, lowered)
    if found.e_connection is None or found.skewness is None:
        return [metric]
    connection = found.e_connection + found.skewness
    for _ in range(3):
        connection = np.einsum("dbcr,dar->bcar", connection, jacobian)
    return [metric, connection + np.einsum("dabr,dcr->abcr", second, lowered)]


@np.errstate(all="ignore")
def information_and_bias(
    model: Model,
    columns: Mapping[str, np.ndarray],
    counts: np.ndarray,
    parameters: np.ndarray,
    root: np.ndarray,
    metric_only: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return N·g and k₂/N for rows of covariates that occur so often, in ψ where ω = parameters + root·ψ.

    Entries are NaN where they do not exist.
    """
    if len(model.column_symbols) == len(model.variables):
        counts = counts.sum(keepdims=True)
    size, stride = len(parameters), max(1, _TERMS // (len(parameters) * len(base_of(model).parameters)))
    information, adjustment, kept = np.zeros((size, size)), np.zeros(size), []

    def block(first: int) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        some = {name: column[first : first + stride] for name, column in columns.items()}
        return *_slopes(model, some, len(counts[first : first + stride])), some

    for first in range(0, len(counts), stride):
        slopes, offsets, some = block(first)
        metric, *connection = (
            each * counts[first : first + stride]
            for each in _row_tensors(model, slopes @ parameters + offsets, some, metric_only)
        )
        turned = slopes @ root
        information += turned.reshape(-1, size).T @ np.einsum("abr,brp->arp", metric, turned).reshape(
            -1, size
        )
        kept += connection
    if metric_only or not np.isfinite(information).all() or np.linalg.slogdet(information)[0] <= 0:
        return information, adjustment + np.nan
    inverse = np.linalg.inv(information)
    for first, connection_of_rows in zip(range(0, len(counts), stride), kept, strict=True):
        turned = block(first)[0] @ root
        leverages = np.einsum("arp,brp->abr", turned @ inverse, turned)
        adjustment += np.einsum("cr,crp->p", np.einsum("abr,abcr->cr", leverages, connection_of_rows), turned)
    return information, -inverse @ adjustment / 2


class LinkedEngine(Engine):
    """A regression's engine. The metric, its inverse and the bias in doubles come from the base model."""

    model: LinkedModel
    table: Table

    def admit(self, quantity: Quantity | None) -> None:
        engine_of(self.model.base).admit(quantity)

    def _columns(self, point: Point) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        columns = {
            symbol.name: column for symbol, column in zip(self.table.symbols, self.table.rows.T, strict=True)
        }
        columns |= {
            s.name: np.full(len(self.table.rows), float(point[s])) for s in self.model.constant_symbols
        }
        return np.array([float(point[symbol]) for symbol in self.model.parameter_symbols]), columns

    def check_mass(self, point: Point) -> None:
        """Check the base model at the rows where a predictor is extreme."""
        (parameters, columns), base = self._columns(point), self.model.base
        check_density(base)
        slopes, offsets = _slopes(self.model, columns, len(self.table.rows))
        predictors, varying = (
            slopes @ parameters + offsets,
            tuple(each.parameter for each in self.model.predictors),
        )
        for row in {*predictors.argmin(axis=1), *predictors.argmax(axis=1)}:
            with np.errstate(all="ignore"):
                values = np.reshape(
                    link_program(base, varying, 2).run(predictors[:, row]), (len(predictors), -1)
                )[:, 0]
            check_mass_at(
                base,
                {name: each[row] for name, each in columns.items()}
                | dict(zip(base.parameters, values, strict=True)),
            )

    def numbers(self, which: str | Quantity, point: Point, digits: int | None) -> tuple[np.ndarray, str]:
        quantity = QUANTITIES[which] if isinstance(which, str) else which
        if digits is not None or quantity not in map(QUANTITIES.get, ("metric", "inverse_metric", "bias")):
            if len(self.model.parameters) > MAX_FORMULA_PARAMETERS:
                raise LimitError(
                    f"a regression with over {MAX_FORMULA_PARAMETERS} coefficients has only the metric, "
                    "its inverse and the bias, in doubles."
                )
            return super().numbers(quantity, point, digits)
        self.admit(quantity)
        (parameters, columns), shares = self._columns(point), self.table.counts / self.table.counts.sum()
        moments = partial(information_and_bias, self.model, columns, shares, parameters)
        metric = moments(np.eye(len(parameters)), metric_only=True)[0]
        method = (
            "closed form"
            if engine_of(self.model.base).closed_form(QUANTITIES["skewness" if quantity.needs else "metric"])
            else QUADRATURE
        )
        if quantity is METRIC and np.isfinite(metric).all():
            return metric, method
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            root = np.linalg.inv(np.linalg.cholesky(metric)).T  # in which the metric is nearly the identity
            whitened, bias = moments(root, metric_only=not quantity.needs)
            found = root @ bias if quantity.needs else root @ np.linalg.solve(whitened, root.T)
            if np.isfinite(found).all() and np.allclose(whitened, np.eye(len(root)), atol=_WHITENED):
                return found, method
        raise IrregularModelError(
            f"{quantity.title} diverges at some row of the design, or the metric is singular."
        )
