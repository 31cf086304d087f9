"""An expression as a straight line of array operations, each distinct one done once.

No source text is generated, so a symbol's name is never executed. The same steps run in three ways: in
doubles, in doubles beside a bound on their rounding error, and in extended precision.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.operations import EXTENDED, OPERATIONS, Operation
from infogeo.errors import UnsupportedError

_ROUNDING = np.finfo(float).eps / 2
_ELEMENTARY = {
    np.add,
    np.subtract,
    np.multiply,
    np.negative,
    np.abs,
    np.reciprocal,
    np.sqrt,
    np.exp,
    np.log,
    np.log1p,
}


@dataclass(frozen=True)
class Step:
    """One operation. Slots hold the arguments first, then constants and results as they were met."""

    operation: Operation
    operands: tuple[int, ...]
    result: int
    finished: tuple[int, ...]  # slots that no later step reads: freeing them keeps the work in the cache


@dataclass(frozen=True)
class Program:
    """Steps from arguments to outputs. An output has the shape of just the arguments that it depends on."""

    steps: tuple[Step, ...]
    doubles: tuple[Any, ...]  # the slots after the arguments, with the constants filled in
    exact: tuple[Any, ...]
    outputs: tuple[int, ...]

    def run(self, arrays: Iterable[Any], extended: bool = False) -> list[Any]:
        """Evaluate on float arrays, or on arrays of mpmath numbers. The caller silences NumPy's warnings."""
        slots = [*arrays, *(self.exact if extended else self.doubles)]
        for function, operands, result, finished in self._extended_steps if extended else self._double_steps:
            if len(operands) == 2:
                slots[result] = function(slots[operands[0]], slots[operands[1]])
            elif len(operands) == 1:
                slots[result] = function(slots[operands[0]])
            else:
                slots[result] = function(*[slots[index] for index in operands])
            for index in finished:
                slots[index] = None
        return [slots[index] for index in self.outputs]

    def run_in_place(self, tables: Sequence[np.ndarray], arrays: Iterable[Any]) -> list[Any]:
        """Evaluate in doubles, writing over the first arguments, which have the shape of the result.

        Fewer large arrays then pass through the cache.
        """
        slots, spare = [*tables, *arrays, *self.doubles], set(range(len(tables)))
        for step in self.steps:
            function, operands = step.operation.double, [slots[index] for index in step.operands]
            if function not in _ELEMENTARY:
                spare.difference_update(step.operands)  # its result may be a view of one
            if free := spare.intersection(step.finished):
                slots[step.result] = function(*operands, out=slots[free.pop()])
                spare.add(step.result)
            else:
                slots[step.result] = function(*operands)
            for index in step.finished:
                slots[index] = None
        return [slots[index] for index in self.outputs]

    @cached_property
    def _double_steps(self) -> list[tuple[Any, ...]]:
        """On small arrays, looking up a step's fields would cost as much as its operation."""
        return [(s.operation.double, s.operands, s.result, s.finished) for s in self.steps]

    @cached_property
    def _extended_steps(self) -> list[tuple[Any, ...]]:
        return [(s.operation.extended, s.operands, s.result, s.finished) for s in self.steps]

    def run_with_errors(self, arrays: Iterable[Any]) -> tuple[list[Any], list[Any], Any]:
        """Return the outputs, their rounding errors to first order, and where any step was infinite."""
        slots = [*arrays, *self.doubles]
        errors: list[Any] = [None] * len(slots)
        overflowed: Any = False
        for step in self.steps:
            operands = [slots[index] for index in step.operands]
            value = slots[step.result] = step.operation.double(*operands)
            if value.dtype != bool:
                inherited = _inherited(step.operation, operands, [errors[i] for i in step.operands], value)
                errors[step.result] = _ROUNDING * np.abs(value) + inherited
                if (infinite := np.isinf(value)).any():
                    overflowed = overflowed | infinite
            for index in step.finished:
                slots[index] = errors[index] = None
        bounds = [0.0 if errors[index] is None else errors[index] for index in self.outputs]
        return [slots[index] for index in self.outputs], bounds, overflowed


def _inherited(operation: Operation, operands: list[Any], errors: list[Any], value: Any) -> Any:
    """Return the error that a result takes over from its operands, of which None marks the exact ones."""
    function = operation.double
    if function is np.where:
        return np.where(operands[0], *[0.0 if error is None else error for error in errors[1:]])
    total: Any = 0.0
    for index, error in enumerate(errors):
        if error is None:
            continue
        if function is np.multiply:
            error = error * np.abs(operands[1 - index])
        elif function not in (np.add, np.subtract, np.negative):
            moved = function(*operands[:index], operands[index] + 2 * error, *operands[index + 1 :])
            error = np.abs(moved - value) / 2
        total = total + error
    return total


def assemble(
    arguments: Sequence[sp.Symbol], expressions: Iterable[sp.Basic], rows: Collection[sp.Symbol] = ()
) -> Program:
    """Return the program for the expressions, as they are written.

    `rows` are the arguments that vary along another axis than the rest. Sums and products join their parts
    of either kind alone first, so that few operations are on the full table.
    """
    slots: dict[Any, int] = {symbol: index for index, symbol in enumerate(arguments)}
    kinds = [2 if symbol in rows else 1 for symbol in arguments]  # bits: which axes a slot varies along
    constants: dict[int, sp.Basic] = {}
    steps: list[tuple[Operation, tuple[int, ...], int]] = []

    def apply(what: str | Operation, *operands: int) -> int:
        if (what, operands) not in slots:
            slots[what, operands] = len(kinds)
            steps.append((OPERATIONS[what] if isinstance(what, str) else what, operands, len(kinds)))
            kinds.append(reduce(int.__or__, [kinds[index] for index in operands]))
        return slots[what, operands]

    def chain(name: str, operands: Iterable[int]) -> int:
        return reduce(lambda left, right: apply(name, left, right), operands)

    def product(factors: list[int]) -> int:
        groups = ([i for i in sorted(factors) if max(kinds[i], 1) == kind] for kind in (1, 2, 3))
        return chain("multiply", [chain("multiply", group) for group in groups if group])

    def signed_sum(terms: list[tuple[bool, int]]) -> tuple[bool, int]:
        (negative, total), *rest = sorted(terms)
        for sign, term in rest:
            total = apply("add" if sign == negative else "subtract", total, term)
        return negative, total

    def total(node: sp.Expr) -> int:
        signs = [bool(term.as_coeff_Mul()[0].is_negative) and not term.is_number for term in node.args]
        terms = [(sign, visit(-term if sign else term)) for sign, term in zip(signs, node.args, strict=True)]
        groups = ([term for term in terms if max(kinds[term[1]], 1) == kind] for kind in (1, 2, 3))
        negative, result = signed_sum([signed_sum(group) for group in groups if group])
        return apply("negative", result) if negative else result

    def power(base: sp.Expr, exponent: sp.Expr) -> int:
        if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= 16):
            return apply("Pow", visit(base), visit(exponent))
        root = visit(base) if exponent.q == 1 else apply("sqrt", visit(base))
        return repeated(root if exponent > 0 else apply("reciprocal", root), abs(exponent.p))

    def repeated(factor: int, times: int) -> int:
        if times == 1:
            return factor
        return apply("multiply", repeated(factor, times // 2), repeated(factor, times - times // 2))

    def translate(node: sp.Basic) -> int:
        name = type(node).__name__
        if node.is_Symbol:
            raise UnsupportedError(f"{node} has no value here. Give it one, for example with Model.fix.")
        if not node.args or (node.is_number and not node.has(sp.Function)):
            constants[len(kinds)] = node
            kinds.append(0)
            return len(kinds) - 1
        if node.is_Add:
            return total(node)
        if node.is_Mul:
            return product([visit(factor) for factor in node.args])
        if node.is_Pow:
            return power(*node.args)
        if name == "Piecewise":
            result = visit(sp.nan)
            for value, where in reversed(node.args):
                result = (
                    visit(value) if where == sp.true else apply("where", visit(where), visit(value), result)
                )
            return result
        if hasattr(node, "operation"):  # a stable function
            return apply(node.operation, *map(visit, node.args))
        if name not in OPERATIONS:
            raise UnsupportedError(f"the function {name} cannot be evaluated on arrays. Write it in others.")
        operands = [visit(argument) for argument in node.args]
        return chain(name, operands) if name in ("And", "Or", "Max", "Min") else apply(name, *operands)

    def visit(node: sp.Basic) -> int:
        if node not in slots:
            slots[node] = translate(node)
        return slots[node]

    outputs = tuple(visit(expression) for expression in expressions)
    last_read = {index: result for _, operands, result in steps for index in operands if index not in outputs}
    exact = tuple(_constant(constants.get(index)) for index in range(len(arguments), len(kinds)))
    return Program(
        tuple(
            Step(operation, operands, result, tuple(i for i in operands if last_read.get(i) == result))
            for operation, operands, result in steps
        ),
        tuple(
            value if value is None or isinstance(value, np.bool_) else np.float64(value) for value in exact
        ),
        exact,
        outputs,
    )


def _constant(node: sp.Basic | None) -> Any:
    if node is None:
        return None
    if node in (sp.true, sp.false):
        return np.bool_(node)
    if node.is_infinite:  # zoo is sympy's log 0
        return EXTENDED.inf if node is sp.oo else -EXTENDED.inf
    return EXTENDED.convert(node.evalf(EXTENDED.dps)) if node.is_extended_real else EXTENDED.nan
