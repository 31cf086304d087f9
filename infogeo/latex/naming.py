"""Short names for leftover integrals and for subexpressions that are repeated."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import sympy

Definitions = dict[sympy.Symbol, sympy.Expr]

_LEFTOVER = (sympy.Integral, sympy.Sum)
_SMALLEST = 6  # size of a sum that is worth a name: one for each atom, and two for each function
_OFTEN = 8  # uses of a function of a sum, such as ψ′(a + b), in one formula that earn it a name
_SAVING = 12  # the size that a name has to save


def fresh_symbols(letters: str, taken: Iterable[sympy.Symbol]) -> Iterator[sympy.Symbol]:
    """Yield A₁, A₂ and so on, with the first of `letters` that begins no name in `taken`."""
    names = {symbol.name for symbol in taken}
    letter = min(letters, key=lambda letter: any(name.startswith(letter) for name in names))
    for index in count(1):
        if not names & {f"{letter}{index}", f"{letter}_{index}"}:
            yield sympy.Symbol(f"{letter}_{index}")


def abbreviate(expressions: Sequence[sympy.Basic]) -> tuple[list[sympy.Basic], Definitions]:
    """Return the expressions in terms of new symbols, and what each of those stands for."""
    uses: Counter[sympy.Basic] = Counter()
    for expression in expressions:
        _count(expression, uses)
    taken = set().union(*(expression.atoms(sympy.Symbol) for expression in expressions))
    sums, calls, integrals = (fresh_symbols(letters, taken) for letters in ("ABCD", "PFHL", "MQS"))
    definitions: Definitions = {}
    done: dict[sympy.Basic, sympy.Basic] = {}

    def name(value: sympy.Expr, symbols: Iterator[sympy.Symbol]) -> sympy.Symbol:
        symbol = next(symbols)
        definitions[symbol] = value
        return symbol

    def shorten(node: sympy.Basic) -> sympy.Basic:
        if node.is_Atom:
            return node
        if node not in done:
            short = node
            if not isinstance(node, _LEFTOVER):
                arguments = tuple(map(shorten, node.args))
                short = node if arguments == node.args else node.func(*arguments)
            if isinstance(node, _LEFTOVER) and node not in expressions:
                short = name(short, integrals)
            elif short.is_Add and (size := _size(short)) >= _SMALLEST and size * (uses[node] - 1) >= _SAVING:
                negative = all(term.could_extract_minus_sign() for term in short.args)
                short = -name(-short, sums) if negative else name(short, sums)
            done[node] = short
        return done[node]

    named_calls: dict[sympy.Basic, sympy.Symbol] = {}

    def name_calls(expression: sympy.Basic) -> sympy.Basic:
        """A short formula keeps its functions in view, whatever a long one makes of them."""
        if expression.has(*_LEFTOVER):
            return expression
        found = Counter(part for part in sympy.preorder_traversal(expression) if part.is_Function)
        often = [call for call in found if found[call] >= _OFTEN and any(part.is_Add for part in call.args)]
        for call in often:
            if call not in named_calls:
                named_calls[call] = name(call, calls)
        return expression.xreplace({call: named_calls[call] for call in often})

    return [name_calls(shorten(expression)) for expression in expressions], definitions


def needed(expressions: Iterable[sympy.Basic], pending: Definitions) -> Definitions:
    """Take from `pending` the definitions that the expressions rest on, in the order of their making."""
    wanted = set().union(*(expression.free_symbols for expression in expressions))
    for name in reversed(pending):
        if name in wanted:
            wanted |= pending[name].free_symbols
    return {name: pending.pop(name) for name in list(pending) if name in wanted}


def _count(node: sympy.Basic, uses: Counter[sympy.Basic]) -> None:
    uses[node] += 1
    if uses[node] == 1 and not isinstance(node, _LEFTOVER):
        for argument in node.args:
            _count(argument, uses)


def _size(node: sympy.Basic) -> int:
    return sum(part.is_Atom + 2 * part.is_Function for part in sympy.preorder_traversal(node))
