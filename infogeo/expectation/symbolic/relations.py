"""Linear relations among functions of one variable, so that only independent integrals are named.

Each function has a known mean: a formula, or a combination of named integrals. A new one that is a linear
combination of them, with coefficients in the parameters, has that combination of the means.
"""

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import BUDGET, Element, NoClosedFormError

_LONGEST_FUNCTION, _LONGEST_MEAN = 300, 60  # terms: beyond these, one more name is the shorter answer

Key = tuple[tuple[int, int], ...]


class Relations:
    """Functions over one denominator, in echelon form by their leading monomials."""

    def __init__(self, field: Field, variable: sp.Symbol) -> None:
        self.field, self.variables = field, {variable}
        self.below = field(1)
        self.rows: dict[Key, tuple[Element, Element, Element]] = {}  # numerator, leading coefficient, mean
        self.budget = BUDGET // 2  # for all of them: once it is spent, every integral is named

    def _reduced(self, function: Element, mean: Element) -> tuple[Element, Element]:
        """Return the numerator and the mean, less the multiples of rows that remove leading terms."""
        if (more := self.field.split(function * self.below, self.variables)[1]) != 1:
            widened = [(row * more, known) for row, _, known in self.rows.values()]
            leads = [self.field.leading(row, self.variables) for row, _ in widened]
            self.rows = {
                key: (row, lead, known) for (key, lead), (row, known) in zip(leads, widened, strict=True)
            }
            self.below *= more
        rest = function * self.below
        while rest and (found := self.field.leading(rest, self.variables))[0] in self.rows:
            row, lead, known = self.rows[found[0]]
            rest, mean = rest - found[1] / lead * row, mean - found[1] / lead * known
        return rest, mean

    def add(self, function: Element, mean: Element) -> Element | None:
        """Record a function's mean. If earlier ones imply it in short form, return that instead."""
        if function.size > _LONGEST_FUNCTION or self.budget < 0:
            return None
        field = self.field
        spare, field.budget = field.budget, self.budget
        try:
            rest, gap = self._reduced(function, mean)
            if rest:
                key, lead = field.leading(rest, self.variables)
                self.rows[key] = (rest, lead, gap)
                return None
            return implied if (implied := mean - gap).size <= _LONGEST_MEAN else None
        except NoClosedFormError:
            return None
        finally:
            self.budget, field.budget = field.budget, spare
