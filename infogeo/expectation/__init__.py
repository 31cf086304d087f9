"""E[f] under a model: exact where a master integral applies, and by checked quadrature everywhere."""

from infogeo.expectation.checked import expect, expect_formula
from infogeo.expectation.numerical.adaptive import expect_at
from infogeo.expectation.regularity import check_density, check_mass_at

__all__ = ["check_density", "check_mass_at", "expect", "expect_at", "expect_formula"]
