"""The region that a model's variables range over, cut wherever its density is not smooth."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import sympy as sp

from infogeo.model import Domain, Model
from infogeo.model.substitutions import zeros


@dataclass(frozen=True)
class Axis:
    """One variable. Its domain and its cuts may depend on the variables before it."""

    symbol: sp.Symbol
    domain: Domain
    cuts: tuple[sp.Expr, ...]


@lru_cache(maxsize=256)
def axes(model: Model) -> tuple[Axis, ...]:
    """Return the model's variables, outermost first."""
    whole = sp.Tuple(model.density, model.support)
    switches = {relation.lhs - relation.rhs for relation in whole.atoms(sp.core.relational.Relational)}
    switches |= {kink.args[0] for kink in whole.atoms(sp.Abs, sp.sign)}
    switches |= {a - b for kink in whole.atoms(sp.Min, sp.Max) for a, b in combinations(kink.args, 2)}
    found = []
    for name, domain in reversed(list(model.variables.items())):
        x = model.symbols[name]
        here = sorted((switch for switch in switches if switch.has(x)), key=sp.default_sort_key)
        cuts = dict.fromkeys(zero for switch in here for zero in zeros(switch, x))
        switches -= set(here)
        # Where a cut meets an end of this variable, the integral over it has a kink in the earlier ones.
        switches |= {cut - end for cut in cuts for end in (domain.low, domain.high) if not end.is_infinite}
        inner = tuple(cut for cut in cuts if domain.integer or cut not in (domain.low, domain.high))
        found.append(Axis(x, domain, inner))
    return tuple(reversed(found))
