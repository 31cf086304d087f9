"""What a derivation says of itself: its printed summary, and where each quantity holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from infogeo.derivation.quantities import QUANTITIES, REPORTED
from infogeo.derivation.symbols import published
from infogeo.errors import IrregularModelError, LimitError
from infogeo.expectation.checked import parts

_SHOWN = 300  # characters of one formula in a summary


def summary(derivation: Any) -> str:
    lines = [
        f"Derivation for {derivation.model.name or 'a model'}, in {', '.join(derivation.model.parameters)}"
    ]
    for name in ("metric", "bias", "risk_improvement"):
        try:
            formula = derivation.engine.formula(name)
        except (IrregularModelError, LimitError) as error:
            return "\n".join([*lines, f"  {name:<18}none: {error}"])
        short = len(parts(formula.value)) < _SHOWN // 3 and len(text := str(formula.value.tolist())) < _SHOWN
        where = "" if formula.condition is sp.true else f"  if {formula.condition}"
        lines.append(f"  {name:<18}{text if short else f'(long: see .{name} or .latex())'}{where}")
    return "\n".join([*lines, f"  {'method':<18}{derivation.method}"])


@dataclass(frozen=True)
class Conditions(Mapping[str, sp.Basic]):
    derivation: Any

    def __getitem__(self, name: str) -> sp.Basic:
        if name not in (*REPORTED, "determinant") or not self.derivation.has(name):
            raise KeyError(name)
        return published(
            self.derivation.model, self.derivation.engine.formula(QUANTITIES[name].source or name).condition
        )

    def __iter__(self) -> Iterator[str]:
        return (name for name in REPORTED if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
