"""Forms that only a report has: a mean, a ratio of special values, and a derivative in a function's order."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import sympy


class Name(sympy.Symbol):
    """The name of a part. It comes last in a product, where G₁(ξ + 1) would read as a function's value."""

    @property
    def parts(self) -> tuple[str, list[str]]:
        """The name itself, and those of the variables that it is a function of."""
        stem, _, arguments = self.name.removesuffix(")").partition("(")
        return stem, arguments.split(",") if arguments else []

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, cls.__name__


class Mean(sympy.Function):
    """E[f], under the model."""

    is_real = True


class Ratio(sympy.Function):
    """A quotient that is named whole."""


class Partial(sympy.Function):
    """A call, and then how often it is differentiated in each of its arguments."""


LEFTOVER = (sympy.Integral, sympy.Sum, Mean)
_ELEMENTARY = "sympy.functions.elementary"


def is_special(node: sympy.Basic) -> bool:
    """Tell whether the node is the value of a special function."""
    return isinstance(node, sympy.Function) and not (
        isinstance(node, Mean) or str(type(node).__module__).startswith(_ELEMENTARY)
    )


@lru_cache(maxsize=2**16)
def size(node: sympy.Basic) -> int:
    """Return the number of symbols and numbers that are written, once special values have names."""
    if node.is_Atom or is_special(node) or isinstance(node, (*LEFTOVER, sympy.Derivative, sympy.Subs)):
        return 1
    return sum(map(size, node.args)) - (node.is_Mul and node.args[0] == -1)


def rebuilt(expression: sympy.Basic, change: Callable[[sympy.Basic], sympy.Basic | None]) -> sympy.Basic:
    """Return the expression with each outermost part replaced for which `change` gives something."""
    known: dict[sympy.Basic, sympy.Basic] = {}

    def visit(node: sympy.Basic) -> sympy.Basic:
        if node not in known:
            if (new := change(node)) is None:
                arguments = tuple(map(visit, node.args))
                new = node if arguments == node.args else node.func(*arguments)
            known[node] = new
        return known[node]

    return visit(expression)


def nodes(expressions: Iterable[sympy.Basic], closed: Callable[[sympy.Basic], bool]) -> list[sympy.Basic]:
    """Return each distinct part once, in the order of writing, but for the insides of `closed` ones."""
    seen: dict[sympy.Basic, None] = {}
    stack = list(expressions)[::-1]
    while stack:
        if (node := stack.pop()) not in seen:
            seen[node] = None
            stack += () if closed(node) else node.args[::-1]
    return list(seen)


def as_partial(node: sympy.Basic) -> sympy.Basic | None:
    """Return sympy's Derivative of a call, alone or inside Subs, as a Partial."""
    places: dict[sympy.Symbol, sympy.Expr] = {}
    while isinstance(node, sympy.Subs):
        node, places = node.expr, places | dict(zip(node.variables, node.point, strict=True))
    if not (isinstance(node, sympy.Derivative) and node.expr.is_Function):
        return None
    call, orders = node.expr, dict(node.variable_count)
    if any(
        sum(argument.has(symbol) for argument in call.args) != 1 or symbol not in call.args
        for symbol in orders
    ):
        return None
    placed = call.func(*(argument.xreplace(places) for argument in call.args), evaluate=False)
    return Partial(placed, *(orders.get(argument, 0) for argument in call.args))


def without_sign(node: sympy.Basic) -> sympy.Basic | None:
    """Return an integral or a mean with its integrand's minus sign outside."""
    if not isinstance(node, LEFTOVER):
        return None
    negative = node.args[0].is_Mul and node.args[0].could_extract_minus_sign()
    return -node.func(-node.args[0], *node.args[1:]) if negative else node


def with_powers_joined(node: sympy.Basic) -> sympy.Basic | None:
    """Return s·s^a as one power."""
    bases = [factor.as_base_exp()[0] for factor in node.args] if node.is_Mul else []
    if len(set(bases)) == len(bases):
        return None
    return sympy.powsimp(
        node.func(*(rebuilt(factor, with_powers_joined) for factor in node.args)), combine="exp"
    )


def _kind(node: sympy.Basic) -> str:
    return type(node.args[0] if isinstance(node, Partial) else node).__name__


def in_ratios(expression: sympy.Expr) -> sympy.Expr:
    """Where only ratios of one function's values matter, as with a normaliser, write it in those."""
    found = nodes([expression], lambda node: is_special(node) or isinstance(node, LEFTOVER))
    divisors = [node.base for node in found if node.is_Pow and node.exp.is_negative and is_special(node.base)]
    if len(set(divisors)) != 1:
        return expression
    divisor = divisors[0]
    family = {node for node in found if is_special(node) and _kind(node) == _kind(divisor)}

    def degree(node: sympy.Basic) -> sympy.Expr:
        if node in family or not node.has(*family):
            return sympy.Integer(node in family)
        degrees = [degree(argument) for argument in node.args]
        if node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return sum(degrees) * (node.exp if node.is_Pow else 1)
        return degrees[0] if node.is_Add and len(set(degrees)) == 1 else sympy.nan

    if degree(expression) != 0:
        return expression
    return rebuilt(expression, ({node: Ratio(node, divisor) for node in family} | {divisor: sympy.S.One}).get)
