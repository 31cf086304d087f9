"""A model's variables as axes of integration, each cut where a formula changes."""

from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from infogeo.model.domains import Domain
from infogeo.model.probes import Declared
from infogeo.model.substitutions import zeros


def switches(*expressions: sp.Basic) -> list[sp.Expr]:
    whole = sp.Tuple(*expressions)
    found = {relation.lhs - relation.rhs for relation in whole.atoms(sp.Rel)}
    found |= {node.args[0] for node in whole.atoms(sp.Abs, sp.sign)}
    found |= {a - b for node in whole.atoms(sp.Min, sp.Max) for a, b in combinations(node.args, 2)}
    return sorted(found, key=sp.default_sort_key)


@dataclass(frozen=True)
class Axis:
    """One variable. Its domain and its cuts may depend on the variables before it."""

    symbol: sp.Symbol
    domain: Domain
    cuts: tuple[sp.Expr, ...]


def axes_of(model: Declared, formula: sp.Expr) -> tuple[Axis, ...]:
    """Return the model's variables, outermost first, with the cuts of this formula and of the support."""
    left, found = set(switches(formula, model.support)), []
    for name, domain in reversed(list(model.variables.items())):
        x = model.symbols[name]
        here = sorted((switch for switch in left if switch.has(x)), key=sp.default_sort_key)
        cuts = dict.fromkeys(zero for switch in here for zero in zeros(switch, x))
        left -= set(here)
        # Where a cut meets an end of this variable, the integral over it has a kink in the earlier ones.
        left |= {cut - end for cut in cuts for end in (domain.low, domain.high) if not end.is_infinite}
        inner = tuple(cut for cut in cuts if domain.integer or cut not in (domain.low, domain.high))
        found.append(Axis(x, domain, inner))
    return tuple(reversed(found))
