"""Short names for leftover integrals, and for special values and other parts that are repeated."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import sympy
from sympy.logic.boolalg import Boolean

from infogeo.latex.nodes import LEFTOVER, Name, Partial, Ratio, is_special, nodes, without_sign

Definitions = dict[sympy.Symbol, sympy.Expr]

_SMALLEST = 5  # size of a part that is worth a name: one for each atom, and two for each function
_SAVING = 12  # the size that the name of a sum has to save; that of an elementary function, twice as much
_OFTEN = 2  # uses of a special value, such as ψ′(a + b), that earn it a name
# The letters that each kind of part may have, best first.
_LETTERS = {
    "sum": "ADHWYZ",
    "elementary": "LFHWYZ",
    "gamma": "GHWYZ",
    "polygamma": "PFHWYZ",
    "ratio": "QDHWYZ",
}
_LETTERS |= {"special": "FHWYZ", "leftover": "MJHWYZ"}


def fresh_symbols(letters: str, taken: Iterable[sympy.Symbol]) -> Iterator[sympy.Symbol]:
    """Yield A₁, A₂ and so on, with the first of `letters` that begins no name in `taken`."""
    names = {symbol.name for symbol in taken}
    letter = min(letters, key=lambda letter: any(name.startswith(letter) for name in names))
    for index in count(1):
        if not names & {f"{letter}{index}", f"{letter}_{index}"}:
            yield Name(f"{letter}_{index}")


def _parts(node: sympy.Basic) -> tuple[sympy.Basic, ...]:
    """Return what may be named in the node. A name in an integral may hold its variable."""
    if isinstance(node, sympy.Derivative | sympy.Subs | Boolean) or type(node) is sympy.Tuple:
        return ()
    return node.args[0].args if isinstance(node, Partial) else node.args


def _kind(node: sympy.Basic, uses: int, whole: bool) -> str | None:
    """Return the kind of name that the node earns, if any. It is `whole` if it is a formula by itself."""
    if isinstance(node, LEFTOVER):
        return None if whole and uses == 1 else "leftover"
    if isinstance(node, Ratio):
        return "ratio"
    if not isinstance(node, sympy.Expr) or node.is_number or isinstance(node, sympy.Piecewise):
        return None
    if is_special(node):
        name = type(node).__name__
        plain = all(part.is_Atom for part in node.args) and name in (
            "gamma",
            "polygamma",
            "factorial",
            "beta",
        )
        return None if plain or uses < _OFTEN else name if name in _LETTERS else "special"
    size = _size(node)
    if node.is_Add:
        smallest = 2 * _SMALLEST + 2 if node.is_polynomial() and not node.has(Name) else _SMALLEST
        return "sum" if size >= smallest and size * (uses - 1) >= _SAVING else None
    elementary = node.is_Function or (node.is_Pow and not node.exp.is_number)
    return "elementary" if elementary and size >= _SMALLEST - 1 and size * (uses - 1) >= 2 * _SAVING else None


def abbreviate(
    expressions: Sequence[sympy.Basic], reserved: Iterable[sympy.Symbol] = ()
) -> tuple[list[sympy.Basic], Definitions]:
    """Return the expressions in terms of new symbols, and what each of those stands for."""
    uses, seen = Counter(expressions), set(expressions)
    stack = list(seen)
    while stack:
        uses.update(parts := _parts(stack.pop()))
        stack += set(parts) - seen
        seen.update(parts)
    taken = {node for node in nodes(expressions, lambda _: False) if node.is_Symbol}.union(reserved)
    # A part of an integrand is named as a function of the integral's variable.
    variables = {
        v: [v.name] for node in seen if isinstance(node, sympy.Integral | sympy.Sum) for v in node.variables
    }
    supplies: dict[str, Iterator[sympy.Symbol]] = {}
    definitions: Definitions = {}
    done: dict[sympy.Basic, sympy.Basic] = {}

    def name(value: sympy.Expr, kind: str) -> sympy.Symbol:
        supply = supplies.setdefault(kind, fresh_symbols(_LETTERS[kind], taken | set(definitions)))
        stems = {symbol.parts[0] for symbol in definitions}
        stem = next(symbol.name for symbol in supply if symbol.name not in stems)
        own = set() if kind == "leftover" else value.free_symbols
        arguments = sorted({variable for each in own for variable in variables.get(each, ())})
        symbol = Name(f"{stem}({','.join(arguments)})" if arguments else stem)
        variables[symbol] = arguments
        definitions[symbol] = value
        return symbol

    def shorten(node: sympy.Basic) -> sympy.Basic:
        if node not in done:
            short, arguments = node, tuple(map(shorten, _parts(node)))
            if arguments != _parts(node) and isinstance(node, Partial):
                short = Partial(node.args[0].func(*arguments, evaluate=False), *node.args[1:])
            elif arguments != _parts(node):
                short = node.func(*arguments)
            if not short.is_Atom and (kind := _kind(short, uses[node], node in expressions)):
                negative = short.is_Add and all(term.could_extract_minus_sign() for term in short.args)
                signed = without_sign(short) if kind == "leftover" else None
                if signed is not None and signed.is_Mul:
                    short = -name(-signed, kind)
                else:
                    short = -name(-short, kind) if negative else name(short, kind)
            done[node] = short
        return done[node]

    return list(map(shorten, expressions)), definitions


def needed(expressions: Iterable[sympy.Basic], pending: Definitions) -> Definitions:
    """Take from `pending` the definitions that the expressions rest on, in the order of their making."""
    wanted = set().union(*(expression.free_symbols for expression in expressions))
    for name in reversed(pending):
        if name in wanted:
            wanted |= pending[name].free_symbols
    return {name: pending.pop(name) for name in list(pending) if name in wanted}


def _size(node: sympy.Basic) -> int:
    return sum(part.is_Atom + 2 * part.is_Function for part in sympy.preorder_traversal(node))
